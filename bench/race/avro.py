"""Avro records to rows with meta columns: parka's columns against Java's generic records."""

from importlib.util import find_spec
from pathlib import Path

import fastavro
from harness import BUILD, HERE, Bench, measure, require
from report import Report
from workload import Dice

ROWS = 200_000
AVRO_TYPES = {"int32": "int", "int64": "long", "double": "double", "string": "string"}


def against_java(bench: Bench, report: Report) -> None:
    trips, source = Dice(ROWS, 8).trips(), bench.scratch / "trips.avro"
    time = {"type": "long", "logicalType": "timestamp-micros"}
    fields = [
        {"name": field.name, "type": ["null", AVRO_TYPES.get(str(field.type), time)]}
        for field in trips.schema
    ]
    with source.open("wb") as file:
        schema = {"type": "record", "name": "trip", "fields": fields}
        fastavro.writer(file, schema, trips.to_pylist(), sync_interval=1 << 20)

    spark = find_spec("pyspark")
    require(spark is not None, "pyspark holds the Java Avro that Hudi runs on")
    jars = Path(str(spark and spark.origin)).parent / "jars" / "*"
    java = measure("java", "-cp", jars, HERE / "race" / "GenericRecords.java", source).summary
    own = measure(BUILD / "stamp_bench", source, bench.fresh("stamped")).summary
    require(java["rows"] == own["rows"] == ROWS, f"wrong counts: {java}, {own}")
    ratio = own["ns_per_row"] / java["ns_per_row"]
    print(f"\nAvro with meta columns: {own['ns_per_row']:.0f} ns a row, ", end="")
    print(f"{ratio:.2f} x Java's {java['ns_per_row']:.0f}, {report.verdict(ratio, 0.2)}")
