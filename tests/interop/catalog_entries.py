"""What a catalog holds, read with a client that is neither parka's nor Hudi's."""

import json
from contextlib import closing
from urllib.parse import urlsplit

SCHEMA = "spark.sql.sources.schema."
# The catalog's own notes, and the release of whoever synced.
NOT_COMPARED = {
    *("transient_lastDdlTime", "numFiles", "numFilesErasureCoded", "totalSize"),
    "spark.sql.create.version",
}


def properties(stored):
    """Spark's schema is joined and parsed."""
    found = {key: value for key, value in (stored or {}).items() if key not in NOT_COMPARED}
    parts = [found.pop(f"{SCHEMA}part.{n}") for n in range(int(found.pop(f"{SCHEMA}numParts", 0)))]
    return found | ({"schema": json.loads("".join(parts))} if parts else {})


def metastore_entries(address, database):
    from pymetastore.hive_metastore import ThriftHiveMetastore, ttypes
    from thrift.protocol.TBinaryProtocol import TBinaryProtocol
    from thrift.transport.TSocket import TSocket
    from thrift.transport.TTransport import TBufferedTransport

    def columns(fields):
        return [(field.name, field.type, field.comment or "") for field in fields]

    def storage(held):
        return {
            "columns": columns(held.cols),
            "location": held.location,
            "formats": (held.inputFormat, held.outputFormat, held.serdeInfo.serializationLib),
            "serde": held.serdeInfo.parameters,
        }

    def entry(name):
        table = client.get_table_req(ttypes.GetTableRequest(database, name)).table
        partitions = client.get_partitions(database, name, -1)
        return storage(table.sd) | {
            "type": table.tableType,
            "keys": columns(table.partitionKeys),
            "properties": properties(table.parameters),
            "partitions": {tuple(held.values): storage(held.sd) for held in partitions},
        }

    url = urlsplit(address)
    with closing(TBufferedTransport(TSocket(url.hostname, url.port))) as transport:
        transport.open()
        client = ThriftHiveMetastore.Client(TBinaryProtocol(transport))
        return {name: entry(name) for name in client.get_all_tables(database)}


def glue_entries(client, database):
    def columns(fields):
        return [(field["Name"], field["Type"], field.get("Comment") or "") for field in fields]

    def storage(held):
        serde = held["SerdeInfo"]
        return {
            "columns": columns(held["Columns"]),
            "location": held["Location"],
            "formats": (held["InputFormat"], held["OutputFormat"], serde["SerializationLibrary"]),
            "serde": serde["Parameters"],
        }

    def entry(table):
        found = client.get_partitions(DatabaseName=database, TableName=table["Name"])["Partitions"]
        return storage(table["StorageDescriptor"]) | {
            "type": table["TableType"],
            "keys": columns(table["PartitionKeys"]),
            "properties": properties(table["Parameters"]),
            "partitions": {tuple(p["Values"]): storage(p["StorageDescriptor"]) for p in found},
        }

    return {t["Name"]: entry(t) for t in client.get_tables(DatabaseName=database)["TableList"]}


def differences(ours, theirs, ignored=(), path=()):
    """A line for each value that differs, but for those under a key in `ignored`."""
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return [] if ours == theirs else [f"{path}: {ours!r} != {theirs!r}"]
    return [
        line
        for key in sorted({*ours, *theirs} - {*ignored})
        for line in differences(ours.get(key), theirs.get(key), ignored, (*path, key))
    ]
