"""S3, Azure and GCS on loopback, each with one empty bucket."""

import base64
import http.client
import os
import secrets
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import pytest
from minio_server import BUCKET, minio
from pyarrow import fs

LONG = bool(os.environ.get("PARKA_LONG"))
only_long = pytest.mark.skipif(not LONG, reason="set PARKA_LONG")
# Its emulator takes long to build.
GCS = pytest.param("gcs", marks=only_long)


@dataclass
class Place:
    uri: str
    files: fs.FileSystem  # Below the URI, through Arrow's client and not parka's.
    address: str = ""

    def put(self, path, content):
        with self.files.open_output_stream(path) as file:
            file.write(content)

    def paths(self, folder, least_size=0):
        found = self.files.get_file_info(fs.FileSelector(folder, True, recursive=True))
        return {entry.path for entry in found if entry.is_file and entry.size >= least_size}


def clean_environment(variables):
    """With nothing left of this machine's own accounts."""
    theirs = ("AZURE_", "GOOGLE_", "CLOUDSDK_", "GCE_", "STORAGE_EMULATOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"no_proxy": "127.0.0.1"} | variables


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, variables):
    with (
        patch.dict(os.environ, clean_environment(variables), clear=True),
        subprocess.Popen(command, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            while True:
                assert server.poll() is None, f"{command[0]} did not start"
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


@contextmanager
def azurite(_folder):
    port, key = free_port(), base64.b64encode(secrets.token_bytes()).decode()
    address = f"127.0.0.1:{port}"
    command = f"azurite-blob --blobHost 127.0.0.1 --blobPort {port} --silent --disableTelemetry"
    command += " --inMemoryPersistence --skipApiVersionCheck"
    variables = {
        "AZURITE_ACCOUNTS": f"test:{key}",
        "AZURE_STORAGE_CONNECTION_STRING": (
            f"AccountName=test;AccountKey={key};BlobEndpoint=http://{address}/test"
        ),
    }
    with serving(command.split(), port, variables):
        client = fs.AzureFileSystem(
            "test",
            account_key=key,
            blob_storage_authority=address,
            dfs_storage_authority=address,
            blob_storage_scheme="http",
            dfs_storage_scheme="http",
        )
        client.create_dir(BUCKET)
        yield Place(f"az://{BUCKET}", fs.SubTreeFileSystem(BUCKET, client), address)


@contextmanager
def fake_gcs(folder):
    port = free_port()
    address = f"127.0.0.1:{port}"
    (folder / BUCKET).mkdir(parents=True)
    command = f"fake-gcs-server -scheme=http -host=127.0.0.1 -port={port} -backend=memory".split()
    command += ["-log-level=error", f"-data={folder}"]
    with serving(command, port, {"STORAGE_EMULATOR_HOST": address}):
        client = fs.GcsFileSystem(anonymous=True, endpoint_override=address, scheme="http")
        yield Place(f"gs://{BUCKET}", fs.SubTreeFileSystem(BUCKET, client), address)


@contextmanager
def emulated(store, folder):
    """Points this process's children at `store`: "s3", "azure", "gcs", or "disk" for `folder`."""
    if store == "disk":
        yield Place(str(folder), fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem()))
    elif store == "s3":
        with minio(folder / store):
            address = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
            client = fs.S3FileSystem(endpoint_override=address, scheme="http")
            yield Place(f"s3://{BUCKET}", fs.SubTreeFileSystem(BUCKET, client), address)
    else:
        with {"azure": azurite, "gcs": fake_gcs}[store](folder / store) as place:
            yield place


@contextmanager
def answering(answer, behind=None, tls=None):
    """Yields the address of a server that replies with the status and body from `answer`, which
    gets the request and a function that passes it on to the address `behind`."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = []

            def forward():
                connection = http.client.HTTPConnection(behind)
                connection.request(self.command, self.path, self.body, dict(self.headers))
                reply = connection.getresponse()
                headers.extend(reply.getheaders())
                return reply.status, reply.read()

            status, content = answer(self, forward)
            self.send_response_only(status)
            framing = () if self.command == "HEAD" else ("content-length", "transfer-encoding")
            for name, value in headers:
                if name.lower() not in (*framing, "connection"):
                    self.send_header(name, value)
            if framing:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
