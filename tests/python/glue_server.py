"""Glue on loopback: moto, behind a front that counts calls, injects faults, and keeps the rules of
the service that moto does not."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.session import get_session
from botocore.validate import ParamValidator
from moto.glue.models import glue_backends
from moto.moto_server.werkzeug_app import create_backend_app

MODEL = get_session().get_service_model("glue")
MOTO = create_backend_app("glue")
KEY, SECRET, REGION = "test-key", "test-secret", "eu-west-1"


def error(code, status=400):
    return status, {"__type": code, "Message": "as the test asked"}


def is_signed(headers, body, account):
    given = headers["Authorization"]
    names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    request = AWSRequest("POST", "/", {name: headers[name] for name in names}, body)
    request.context["timestamp"] = headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(*account), "glue", REGION)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    return given.endswith("Signature=" + signer.signature(text, request))


def is_valid(operation, request):
    """By AWS's own model of the API, which also has the batch limits."""
    shape = MODEL.operation_model(operation).input_shape
    return not ParamValidator().validate(request, shape).has_errors() and all(
        len(value) <= shape.members[name].metadata.get("max", len(value))
        for name, value in request.items()
        if isinstance(value, list)
    )


class Glue:
    def __init__(self):
        self.account = KEY, SECRET
        self.calls = []
        self.page_size = 1000
        #: Gets each operation and request first. It may answer with a status and a body.
        self.fault = lambda operation, request: None
        self._lock = threading.Lock()

    def moto(self, operation, **request):
        scope = f"20260101/{REGION}/glue/aws4_request"
        headers = {
            "X-Amz-Target": f"AWSGlue.{operation}",
            "Content-Type": "application/x-amz-json-1.1",
            "Authorization": f"AWS4-HMAC-SHA256 Credential={KEY}/{scope}",
        }
        reply = MOTO.test_client().post("/", data=json.dumps(request), headers=headers)
        return reply.status_code, json.loads(reply.data or "{}")

    def table(self, name, database="lake"):
        return self.moto("GetTable", DatabaseName=database, Name=name)[1].get("Table")

    def tables(self, database="lake"):
        found = self.moto("GetTables", DatabaseName=database)[1].get("TableList", [])
        return sorted(table["Name"] for table in found)

    def partitions(self, name, database="lake"):
        request = {"DatabaseName": database, "TableName": name, "MaxResults": 1000}
        found = self.moto("GetPartitions", **request)[1]["Partitions"]
        return {"/".join(one["Values"]): one["StorageDescriptor"] for one in found}

    def take_calls(self):
        calls, self.calls = self.calls, []
        return calls

    def answer(self, operation, request):
        self.calls.append(operation)
        if not is_valid(operation, request):
            return error("ValidationException")
        if injected := self.fault(operation, request):
            return injected
        with self._lock:
            if "VersionId" in request:
                stored = self.table(request["TableInput"]["Name"], request["DatabaseName"])
                if stored["VersionId"] != request["VersionId"]:
                    return error("ConcurrentModificationException")
            if operation == "GetPartitions":
                request["MaxResults"] = min(request["MaxResults"], self.page_size)
            keys = request.get("PartitionsToGet", [])
            unprocessed, keys[self.page_size :] = keys[self.page_size :], []
            status, reply = self.moto(operation, **request)
        if unprocessed:
            reply["UnprocessedKeys"] = unprocessed
        return status, reply

    @contextmanager
    def running(self):
        """Yields the environment that leads to it."""
        glue = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                operation = self.headers["X-Amz-Target"].removeprefix("AWSGlue.")
                status, reply = (
                    glue.answer(operation, json.loads(body))
                    if is_signed(self.headers, body, glue.account)
                    else error("InvalidSignatureException", 403)
                )
                text = json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            def log_message(self, *_):
                pass

        glue_backends.reset()
        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield {
                    "AWS_ENDPOINT_URL_GLUE": f"http://127.0.0.1:{server.server_port}",
                    "AWS_ACCESS_KEY_ID": KEY,
                    "AWS_SECRET_ACCESS_KEY": SECRET,
                    "AWS_REGION": REGION,
                    "AWS_EC2_METADATA_DISABLED": "true",
                    "AWS_MAX_ATTEMPTS": "3",
                }
            finally:
                server.shutdown()
