"""Real Hudi on Spark in local mode. Each release and zone gets a process and a JVM of its own."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from multiprocessing import current_process
from multiprocessing.managers import BaseManager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from private_network import only_loopback, private_network
from releases import ZONE, start_spark

# For machines with no private network, because the server listens on every interface.
NO_TIMELINE_SERVER = {
    "hoodie.embed.timeline.server": "false",
    "hoodie.write.markers.type": "DIRECT",
}


class HudiError(Exception):
    """What the JVM threw, as text, because py4j's own errors cannot leave their process."""


@contextmanager
def jvm_errors():
    try:
        yield
    except Exception as error:
        lines = str(error).splitlines()
        frames = [n for n, line in enumerate(lines) if line.lstrip().startswith(("at ", "... "))]
        deep = {n for n in frames if set(range(n - 6, n)) <= set(frames)}
        raise HudiError("\n".join(s for n, s in enumerate(lines) if n not in deep)) from None


def plain(value):
    """Structs as dicts, at any depth."""
    if hasattr(value, "asDict"):
        value = value.asDict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


class Session:
    def __init__(self, release, zone, folder, always, jars, options):
        """`always` holds the options of every write."""
        self.release, self.folder, self.always = release, Path(folder), always
        self.spark = start_spark(release, zone, folder, jars=jars, more_options=options)

    def _new_job(self, timeline_zone="LOCAL"):
        """Makes the JVM forget its last instant and that table's zone, as a new job would have.

        After an instant in UTC, Hudi would wait hours for a later one in the local zone.
        """
        jvm = self.spark.sparkContext._jvm
        name = "org.apache.hudi.common.table.timeline.HoodieInstantTimeGenerator"
        field = jvm.java.lang.Class.forName(name).getDeclaredField(
            "lastInstantTime" if self.release.startswith("0.") else "LAST_INSTANT_TIME"
        )
        field.setAccessible(True)
        field.get(None).set("0")
        zones = jvm.org.apache.hudi.common.model.HoodieTimelineTimeZone
        getattr(jvm, name).setCommitTimeZone(zones.valueOf(timeline_zone))

    def write(self, table, source, options):
        self._new_job()
        with jvm_errors():
            writer = self.spark.read.parquet(str(source)).write.format("hudi")
            writer.options(**self.always | options).mode("append").save(str(table))

    def read(self, table, options, where=None):
        with jvm_errors():
            frame = self.spark.read.format("hudi").options(**options).load(str(table))
            if "cdc" in options.values():
                # Hudi 0.15 skips a change when asked hasNext twice, as Spark's writers do.
                return pa.Table.from_pylist([row.asDict() for row in frame.collect()])
            return self._collect(frame.where(where) if where else frame)

    def sql(self, statement, options, by_position=False, timeline_zone="LOCAL"):
        self._new_job(timeline_zone)
        settings = self.always | options
        for key, value in settings.items():
            self.spark.conf.set(key, value)
        try:
            with jvm_errors():
                rows = self.spark.sql(statement).collect()
                if by_position:
                    return [plain(list(row)) for row in rows]
                return [row.asDict() for row in rows]
        finally:
            for key in settings:
                self.spark.conf.unset(key)

    def _java_words(self, words):
        gateway = self.spark.sparkContext._gateway
        array = gateway.new_array(gateway.jvm.String, len(words))
        for at, word in enumerate(words):
            array[at] = str(word)
        return array

    def streamer(self, words):
        """One round of Hudi Streamer, which is given its command line."""
        self._new_job()
        with jvm_errors():
            context = self.spark.sparkContext
            streamer = context._jvm.org.apache.hudi.utilities.streamer.HoodieStreamer
            config = streamer.Config()
            context._jvm.com.beust.jcommander.JCommander(config).parse(self._java_words(words))
            streamer(config, context._jsc).sync()

    def _java_properties(self, options):
        properties = self.spark.sparkContext._jvm.java.util.Properties()
        for key, value in options.items():
            properties.setProperty(key, str(value))
        return properties

    def sync(self, tool, table, options):
        """Runs a sync tool of Hudi. Like a writer, it gives the tool the table's properties."""
        with jvm_errors():
            context = self.spark.sparkContext
            stored = dict(self._meta_client(table).getTableConfig().getProps())
            properties = self._java_properties(stored | options)
            properties.setProperty("hoodie.datasource.meta.sync.base.path", f"file:{table}")
            running = getattr(context._jvm, tool)(properties, context._jsc.hadoopConfiguration())
            try:
                running.syncHoodieTable()
            finally:
                running.close()

    def try_storage_lock(self, table):
        """One attempt by Hudi's own provider. A lock that it gets is held until `unlock`."""
        with jvm_errors():
            hudi = self.spark.sparkContext._jvm.org.apache.hudi
            properties = self._java_properties({"hoodie.base.path": table})
            self.lock = hudi.client.transaction.lock.StorageBasedLockProvider(
                hudi.common.config.LockConfiguration(properties), None
            )
            return self.lock.tryLock()

    def unlock(self):
        with jvm_errors():
            self.lock.close()

    def _meta_client(self, table):
        context = self.spark.sparkContext
        hudi = context._jvm.org.apache.hudi
        storage = context._jsc.hadoopConfiguration()
        if not self.release.startswith(("0.12", "0.14")):
            storage = hudi.hadoop.fs.HadoopFSUtils.getStorageConf(storage)
        builder = hudi.common.table.HoodieTableMetaClient.builder().setConf(storage)
        return builder.setBasePath(str(table)).build()

    def checkpoint(self, table):
        """What Streamer's own calls find in the last commit."""
        with jvm_errors():
            timeline = self._meta_client(table).getActiveTimeline()
            commit = timeline.getLastCommitMetadataWithValidSchema().get().getRight()
            if self.release.startswith("0."):
                return commit.getMetadata("deltastreamer.checkpoint.key")
            checkpoints = self.spark.sparkContext._jvm.org.apache.hudi.common.table.checkpoint
            return checkpoints.CheckpointUtils.getCheckpoint(commit).getCheckpointKey()

    def archived_instants(self, table):
        """Loads the history with Hudi's own reader, the instants' contents included."""
        with jvm_errors():
            history = self._meta_client(table).getArchivedTimeline()
            history.loadCompletedInstantDetailsInMemory()
            return [re.search(r"\d{17}", i.toString())[0] for i in history.getInstants()]

    def clean(self, table, options, only_schedule, timeline_zone):
        """Goes through the write client, because no SQL procedure only schedules a clean."""
        self._new_job(timeline_zone)
        with jvm_errors():
            context = self.spark.sparkContext
            hudi = context._jvm.org.apache.hudi
            config = hudi.config.HoodieWriteConfig.newBuilder().withPath(str(table))
            engine = hudi.client.common.HoodieSparkEngineContext(context._jsc)
            client = hudi.client.SparkRDDWriteClient(
                engine, config.withProps(self.always | options).build()
            )
            try:
                if only_schedule:
                    kind = hudi.common.model.TableServiceType.CLEAN
                    client.scheduleTableService(hudi.common.util.Option.empty(), kind)
                else:
                    client.clean()
            finally:
                client.close()

    def _collect(self, frame):
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            frame.coalesce(1).write.parquet(f"{folder}/rows")
            return pq.read_table(f"{folder}/rows")

    def stop(self):
        self.spark.stop()


class Host(BaseManager):
    pass


Host.register("Session", Session)


def serve():
    """The main function of a session's process. It ends when its standard input does."""
    key = bytes.fromhex(input())
    server = Host(sys.argv[1], key).get_server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("listening", flush=True)
    os.dup2(2, 1)
    sys.stdin.read()


class Sessions:
    """Starts each release in each zone when it is first asked for, and keeps it."""

    def __init__(self, folder, jars=(), options=None):
        """`jars` and `options` are for Spark, beyond the usual ones."""
        self.folder, self.jars, self.options = Path(folder), jars, options
        self.sockets = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self.running = {}

    def get(self, release, zone=ZONE):
        """`zone` is that of the JVM, in which Hudi names the instants of a LOCAL timeline."""
        if (release, zone) not in self.running:
            self.running[release, zone] = self._start(release, zone)
        return self.running[release, zone][1]

    def _start(self, release, zone):
        folder = self.folder / f"{release}-{zone.replace('/', '-')}"
        folder.mkdir(parents=True, exist_ok=True)
        address = f"{self.sockets.name}/{len(self.running)}"
        program = [sys.executable, "-c", "import spark_hudi; spark_hudi.serve()", address]
        with open(folder / "spark.log", "a") as log:
            process = subprocess.Popen(
                ([] if only_loopback() else private_network()) + program,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        print(current_process().authkey.hex(), file=process.stdin, flush=True)
        assert process.stdout.readline(), f"Hudi {release} did not start: see {log.name}"
        host = Host(address)
        host.connect()
        always = {} if only_loopback() or private_network() else NO_TIMELINE_SERVER
        return process, host.Session(release, zone, folder, always, self.jars, self.options)

    def close(self):
        for process, session in self.running.values():
            session.stop()
            process.communicate()
        self.sockets.cleanup()
