"""Azure and GCS through the commands, and the ways of signing in to them."""

import base64
import hmac
import json
import os
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from emulators import GCS, answering, clean_environment, emulated, only_long

SECRET = "c2VjcmV0c2VjcmV0"


def account_signature(key):
    fields = {"sp": "rwdlac", "ss": "b", "srt": "co", "se": "2999-01-01T00:00:00Z"}
    fields["sv"] = "2019-12-12"
    text = "test\n{sp}\n{ss}\n{srt}\n\n{se}\n\n\n{sv}\n".format(**fields)
    signature = hmac.digest(base64.b64decode(key), text.encode(), "sha256")
    return urlencode(fields | {"sig": base64.b64encode(signature)})


@pytest.mark.parametrize("store", ["azure", GCS])
def test_sources_input_files_and_a_warehouse(parka, store):
    with emulated(store, parka.folder) as place:
        table, secrets = f"{place.uri}/t", []
        if store == "azure":
            key = os.environ["AZURITE_ACCOUNTS"].removeprefix("test:")
            token = account_signature(key)
            secrets = [key, token.rpartition("sig=")[2]]
            del os.environ["AZURE_STORAGE_CONNECTION_STRING"]
            os.environ["AZURE_STORAGE_ACCOUNT"] = "test"
            os.environ["AZURE_STORAGE_SERVICE_ENDPOINT"] = f"http://{place.address}/test"
            os.environ["AZURE_STORAGE_SAS_TOKEN"] = "?" + token
        place.files.create_dir("in/day=mon")
        for n in range(2):
            place.put(f"in/day=mon/{n}.json", b'{"id": %d}' % n)
            parka("ingest", table, "--source", f"{place.uri}/in", "--op", "insert")
        rows = [{"id": n, "day": "mon"} for n in range(2)]
        assert parka.rows(table) == rows
        parka("upsert", "copy", f"{place.uri}/in/*/*.json", "--key", "id")
        assert parka.rows("copy") == [{"id": 0}, {"id": 1}]
        for path in place.paths("t", least_size=1):
            with place.files.open_input_stream(path) as file:
                content = file.read()
            assert not any(secret.encode() in content for secret in secrets), path

        sql = ("sql", "--warehouse", f"{place.uri}/w", "--format", "csv", "-e")
        parka(*sql, f"create table a using hudi as select id from hudi.`{table}`")
        assert parka(*sql, "select sum(id) s from a; drop table a purge").split()[:2] == ["s", "1"]
        assert not [path for path in place.paths("w") if path.endswith(".parquet")]


@only_long
def test_writers_race_on_gcs_at_one_write_a_second_to_a_name(parka):
    written, refused, lock = {}, [], threading.Lock()

    def limit(request, forward):
        [name] = parse_qs(urlsplit(request.path).query).get("name", [None])
        with lock:
            if name and time.monotonic() - written.get(name, -1) < 1:
                refused.append(name)
                return 429, b""
            status, content = forward()
            if status == 200:
                written[name] = time.monotonic()
            return status, content

    with emulated("gcs", parka.folder) as place, answering(limit, place.address) as url:
        table = f"{place.uri}/t"
        variables = {"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": url}
        env = clean_environment(variables | {"CLOUDSDK_AUTH_ACCESS_TOKEN": "test"})

        def write(n):
            parka("upsert", table, "-", "--key", "id", stdin=f"id\n{n}\n", env=env)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(write, range(3)))
        assert parka.rows(table) == [{"id": n} for n in range(3)]
        parka("verify", table)
    assert "t/.hoodie/.locks/table_lock.json" in refused


def test_errors_hold_no_secret(parka):
    with answering(lambda *_: (403, b"")) as url:
        account = {"AZURE_STORAGE_ACCOUNT": "test", "AZURE_STORAGE_SERVICE_ENDPOINT": url}
        for variables in (
            account | {"AZURE_STORAGE_KEY": SECRET},
            account | {"AZURE_STORAGE_SAS_TOKEN": f"sv=1&sig={SECRET}"},
            {"AZURE_STORAGE_CONNECTION_STRING": f"AccountName=a;BlobEndpoint={url}?sig={SECRET}"},
        ):
            error = parka("read", "az://c/t", code=1, env=clean_environment(variables))
            assert "HTTP 403" in error and SECRET not in error
        env = clean_environment(account | {"AZURE_STORAGE_KEY": SECRET})
        for uri in (f"az://c/t?sv=1&sig={SECRET}", f"az://c:{SECRET}@test/t"):
            for words in (
                ("read", uri),
                ("upsert", "t", uri, "--key", "id"),
                ("ingest", "t", "--source", uri),
                ("sql", "--warehouse", uri, "-e", "show tables"),
            ):
                assert SECRET not in parka(*words, code=2, env=env), words


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A private key, and its certificate for loopback."""
    folder = tmp_path_factory.mktemp("keys")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "key.pem", folder / "cert.pem"


def granted(token):
    return 200, json.dumps({"access_token": token, "expires_in": 3600}).encode()


def test_azure_takes_a_token_from_the_default_chain(parka, keys):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(keys[1], keys[0])
    forms, headers = [], set()

    def answer(request, _forward):
        if request.path.startswith("/tenant/"):
            forms.append(parse_qs(request.body.decode()))
            return granted("granted") if len(forms) == 1 else (401, b"{}")
        headers.add(request.headers["Authorization"])
        return 403, b""

    with answering(answer, tls=tls) as url:
        env = clean_environment(
            {
                "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
                "AZURE_AUTHORITY_HOST": url,
                "AZURE_TENANT_ID": "tenant",
                "AZURE_CLIENT_ID": "client",
                "AZURE_CLIENT_SECRET": SECRET,
                "AZURE_STORAGE_SERVICE_ENDPOINT": url,
                "SSL_CERT_FILE": str(keys[1]),
            }
        )
        assert "HTTP 403" in parka("read", "az://c@test/t", code=1, env=env)
        error = parka("read", "az://c@test/t", code=1, env=env)
    assert "no Azure credentials" in error and SECRET not in error
    assert forms[0]["client_secret"] == [SECRET] and headers == {"Bearer granted"}


def check_assertion(assertion, keys, folder):
    text, _, signature = assertion.rpartition(".")
    (folder / "signature").write_bytes(base64.urlsafe_b64decode(signature + "=="))
    command = ["openssl", "dgst", "-sha256", "-prverify", keys[0], "-signature", "signature"]
    subprocess.run(command, input=text.encode(), cwd=folder, check=True)
    claims = json.loads(base64.urlsafe_b64decode(text.split(".")[1] + "=="))
    assert claims["iss"] == "robot" and claims["aud"].endswith("/token")
    assert claims["exp"] - claims["iat"] == 3600


@pytest.mark.parametrize("kind", ["key", "user", "impersonation", "federation", "machine"])
def test_gcs_takes_application_default_credentials(parka, keys, kind):
    forms, headers = [], []

    def answer(request, _forward):
        if request.path.startswith("/storage") or request.path.startswith("/download"):
            headers.append(request.headers["Authorization"])
            if request.headers["Authorization"].endswith(" t"):
                return 401, b""
            return (200, b"{}") if "prefix=" in request.path else (404, b"")
        if request.path == "/impersonate":
            own = request.headers["Authorization"].removeprefix("Bearer ")
            return 200, json.dumps({"accessToken": f"through {own}"}).encode()
        assert kind != "machine" or request.headers["Metadata-Flavor"] == "Google"
        forms.append({name: value for name, [value] in parse_qs(request.body.decode()).items()})
        return granted(len(forms) * "t") if len(forms) < 3 else (400, b'{"error": "invalid_grant"}')

    with answering(answer) as url:
        user = {"type": "authorized_user", "refresh_token": SECRET, "token_uri": f"{url}/token"}
        subject = parka.file("subject.json", json.dumps({"value": SECRET}))
        account = {
            "key": user
            | {"type": "service_account", "client_email": "robot", "private_key_id": "1"}
            | {"private_key": keys[0].read_text()},
            "user": user,
            "impersonation": {
                "type": "impersonated_service_account",
                "source_credentials": user,
                "service_account_impersonation_url": f"{url}/impersonate",
            },
            "federation": {
                "type": "external_account",
                "token_url": f"{url}/token",
                "credential_source": {
                    "file": subject,
                    "format": {"type": "json", "subject_token_field_name": "value"},
                },
            },
        }.get(kind)
        variables = {
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": url,
            "CLOUDSDK_CONFIG": str(parka.folder),
            "GCE_METADATA_HOST": url.removeprefix("http://"),
        }
        if kind == "user":
            parka.file("application_default_credentials.json", json.dumps(account))
        elif account:
            variables["GOOGLE_APPLICATION_CREDENTIALS"] = parka.file("a.json", json.dumps(account))
        env = clean_environment(variables)
        assert "no Hudi table" in parka("read", "gs://b/t", code=1, env=env)
        error = parka("read", "gs://b/t", code=1, env=env)
    assert "invalid_grant" in error and SECRET not in error
    # The first token is refused, and one renewal serves all the requests that were under way.
    bearer = "Bearer through " if kind == "impersonation" else "Bearer "
    assert headers[0] == bearer + "t" and set(headers) == {bearer + "t", bearer + "tt"}
    if kind == "key":
        check_assertion(forms[0]["assertion"], keys, parka.folder)
    elif account:
        assert forms[0]["subject_token" if kind == "federation" else "refresh_token"] == SECRET
