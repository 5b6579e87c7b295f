"""Lists and uploads to MinIO on the calling thread.

pyarrow does both on threads of its own, which stay in the network of the module that began them.
"""

import os

import boto3
from minio_server import BUCKET


def client():
    return boto3.Session().client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])


def files_under(s3, folder):
    """Their paths from that folder of the bucket."""
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{folder}/")
    keys = (entry["Key"] for page in pages for entry in page.get("Contents", []))
    return {key.removeprefix(f"{folder}/") for key in keys if not key.endswith("/")}


def upload(source, folder):
    s3 = client()
    for path in source.rglob("*"):
        if path.is_file():
            key = f"{folder}/{path.relative_to(source)}"
            s3.put_object(Bucket=BUCKET, Key=key, Body=path.read_bytes())
