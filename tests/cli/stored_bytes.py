"""Searches a folder's files for text, through every compression that a table uses."""

import re
import zlib
from base64 import b64encode

import pyarrow as pa
import pyarrow.parquet as pq


def zstd_frame(data, start):
    """The frame that starts there, as RFC 8878 lays it out."""
    flags = data[start + 4]
    single = flags >> 5 & 1
    at = start + 5 + (1 - single) + (0, 1, 2, 4)[flags & 3] + (single, 2, 4, 8)[flags >> 6]
    while True:
        header = int.from_bytes(data[at : at + 3], "little")
        at += 3 + (1 if header >> 1 & 3 == 1 else header >> 3)
        if header & 1 or at >= len(data):
            return data[start : at + (4 if flags & 4 else 0)]


def decoded(data):
    """The bytes, and those of all that is packed in them: also dictionaries that no row uses."""
    yield data
    for found in re.finditer(rb"\x28\xb5\x2f\xfd", data):
        frame = pa.BufferReader(zstd_frame(data, found.start()))
        yield pa.CompressedInputStream(frame, "zstd").read()
    for found in re.finditer(b"\x1f\x8b\x08\x00", data):
        yield zlib.decompressobj(31).decompress(data[found.start() :])
    if data.startswith(b"PAR1"):
        yield repr(pq.read_table(pa.BufferReader(data)).to_pylist()).encode()


def files_with(folder, *texts):
    """The paths below `folder` whose name or content holds one of the texts."""
    wanted = [text.encode() for text in texts]
    wanted += [b64encode(text).rstrip(b"=")[:-1] for text in wanted]
    found = []
    for path in sorted(folder.rglob("*")):
        name = str(path.relative_to(folder))
        parts = [name.encode(), *(decoded(path.read_bytes()) if path.is_file() else ())]
        if any(text in part for part in parts for text in wanted):
            found.append(name)
    return found
