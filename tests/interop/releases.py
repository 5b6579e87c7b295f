"""The releases of Hudi that serve as judges, and the Spark session that each runs in."""

import os
import subprocess
import sys
from pathlib import Path

STATE = Path(__file__).resolve().parents[2] / ".dev"

# The release that introduced, or last defaulted to, each table version.
RELEASES = {9: "1.1.1", 8: "1.0.2", 6: "0.15.0"}
# The others run on the Spark 3.5 of the tests' own Python environment.
OTHER_SPARKS = {"0.12.2": "spark3.3", "0.14.0": "spark3.3", "1.2.1": "spark4.0"}
# Behind parka's UTC: a commit that parka named by its own clock would hide Hudi's next one.
ZONE = "America/Los_Angeles"

SESSION = {
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
    "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
    # For the text of timestamps in SQL, as in parka's sessions. Hudi itself goes by the JVM's zone.
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # The tables are tiny: compiling code for them costs more than it saves.
    "spark.sql.shuffle.partitions": "1",
    "spark.default.parallelism": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}
JVM_FLAGS = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
    " -Xmn600m -XX:MetaspaceSize=512m -XX:+DisableExplicitGC"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
    # Without its native library, Hadoop starts chmod for each file.
    " -Djdk.lang.Process.launchMechanism=VFORK"
    " -Djol.skipDynamicAttach=true -Djol.skipHotspotSAAttach=true"
    # The bloom index broadcasts a file system view, locks and all.
    " --add-opens=java.base/java.util.concurrent.locks=ALL-UNNAMED"
    " -XX:+IgnoreUnrecognizedVMOptions"
)


def bundle(release):
    (jar,) = STATE.glob(f"maven/org/apache/hudi/hudi-spark*-bundle_*/{release}/*{release}.jar")
    return jar


def classpath(name):
    """The jars of `name`.xml."""
    return (STATE / f"{name}.classpath").read_text()


def compiled(source, jars, folder):
    """Compiles a Java file that lies beside this one. Returns its entry of a class path."""
    javac = ["javac", "-proc:none", "-cp", ":".join(map(str, jars)), "-d", folder / "classes"]
    subprocess.run([*javac, Path(__file__).with_name(source)], check=True)
    return folder / "classes"


def s3a_settings(endpoint):
    """For Hadoop's S3 client, whose jars are those of s3a.xml."""
    return {
        "fs.s3a.endpoint": endpoint,
        "fs.s3a.path.style.access": "true",
        "fs.s3a.aws.credentials.provider": (
            "com.amazonaws.auth.EnvironmentVariableCredentialsProvider"
        ),
    }


def start_spark(release, zone, folder, cores=2, jars=(), more_options=None):
    """Call it once in a process that has not imported pyspark."""
    if release in OTHER_SPARKS:
        packages = STATE / OTHER_SPARKS[release]
        sys.path.insert(0, str(packages))
        os.environ["SPARK_HOME"] = str(packages / "pyspark")
    os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    from pyspark.sql import SparkSession

    options = SESSION | {
        "spark.driver.extraClassPath": ":".join(map(str, [bundle(release), *jars])),
        "spark.driver.extraJavaOptions": f"{JVM_FLAGS} -Duser.timezone={zone}",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(Path(folder) / "warehouse"),
    }
    if OTHER_SPARKS.get(release) == "spark3.3":
        del options["spark.sql.codegen.wholeStage"]  # Hudi 0.14 reads copy-on-write only with it.
    if release == "0.12.2":
        del options["spark.kryo.registrator"]  # It came with 0.13.
        # Spark's Parquet reader needs it since 3.3.2, and this release does not pass it on.
        options["spark.hadoop.spark.sql.legacy.parquet.nanosAsLong"] = "false"
    builder = SparkSession.builder.master(f"local[{cores}]")
    for key, value in (options | (more_options or {})).items():
        builder.config(key, value)
    return builder.getOrCreate()
