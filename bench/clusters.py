"""A Spark and a Ray cluster of two workers each, in processes of their own on loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

LOOPBACK = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def descendants(pid: int) -> list[int]:
    return [child.pid for child in psutil.Process(pid).children(recursive=True)]


@contextmanager
def spark_cluster(folder: Path, settings: dict[str, str] | None = None) -> Iterator[Any]:
    """It has no Hudi jar."""
    import pyspark
    from pyspark.sql import SparkSession

    # The workers keep their logs in Spark's home.
    home = folder / "spark-home"
    home.mkdir(parents=True)
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.12",
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    options = {
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.locality.wait": "0",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.execution.arrow.pyspark.enabled": "true",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.default.parallelism": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
    }
    builder = SparkSession.builder.master("local-cluster[2,1,1024]")
    with patch.dict(os.environ, environment):
        session = builder.config(map=options | (settings or {})).getOrCreate()
        gateway = session.sparkContext._gateway
        try:
            yield session
        finally:
            session.stop()
            gateway.shutdown()
            gateway.proc.stdin.close()
            gateway.proc.wait()
            pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None


RAY_ENVIRONMENT = {
    # Otherwise Ray swaps the loopback address for the one that would reach the internet.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "2000",
}
RAY_NODE = {"node_ip_address": LOOPBACK, "object_store_memory": 300 << 20}


@contextmanager
def ray_cluster() -> Iterator[Any]:
    with (
        tempfile.TemporaryDirectory(prefix="") as folder,
        patch.dict(os.environ, RAY_ENVIRONMENT, RAY_TMPDIR=folder),
    ):
        import ray
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            # Even when it is not wanted, the dashboard's process asks the clouds' metadata
            # services where it runs.
            with patch("ray._private.node.Node.start_api_server"):
                head = {"num_cpus": 0, "no_monitor": True, "include_dashboard": False}
                cluster.add_node(**RAY_NODE, **head)
            for _ in range(2):
                cluster.add_node(**RAY_NODE, num_cpus=1)
            ray.init(address=cluster.address, _node_ip_address=LOOPBACK, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()
