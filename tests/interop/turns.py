"""A random history of one table, in which a coin decides whether parka or Hudi takes each step."""

import random
from dataclasses import dataclass

import pyarrow as pa
from tables import assert_rows, plain, user_columns

CITIES = ("oslo", "lima", "san josé")
# Reads go through the metadata table, and fail where Hudi would fall back on the files.
SKIPPING = {
    "hoodie.metadata.enable": "true",
    "hoodie.enable.data.skipping": "true",
    "hoodie.fileIndex.dataSkippingFailureMode": "strict",
}
# With the default retention, no history of this length is ever cleaned much or archived.
SHORT_MEMORY = {
    "hoodie.cleaner.commits.retained": "2",
    "hoodie.keep.min.commits": "4",
    "hoodie.keep.max.commits": "5",
    "hoodie.commits.archival.batch": "1",
    "hoodie.metadata.compact.max.delta.commits": "3",
}
VALUES = {
    pa.int32(): lambda n: n,
    pa.int64(): lambda n: n << 33,
    pa.float32(): lambda n: n / 4,
    pa.float64(): lambda n: n / 10,
    pa.string(): lambda n: f"é{n}",
}
PROMOTIONS = {pa.int32(): pa.int64(), pa.float32(): pa.float64()}
FIXED = ("id", "ts", "city")


@dataclass
class Savepoint:
    commit: int
    schema: pa.Schema


class Turns:
    def __init__(self, table, parka, spark, seed):
        self.table, self.parka, self.spark = table, parka, spark
        self.random = random.Random(seed)
        self.clock = 0
        self.ids = 0
        self.columns = 0
        self.gone = []
        self.savepoint = None

    def run(self, creator, count):
        self.write(creator, "upsert", self.new_rows(8))
        # Steps are dealt like cards, so that a short history has every kind too.
        deck = []
        for number in range(count):
            while True:
                deck = deck or self.random.sample(self.steps(), len(self.steps()))
                step, engine = deck.pop(), self.random.choice((self.parka, self.spark))
                commits = len(self.table.commits)
                print(f"Step {number}: {step.__name__} by {engine}")
                if step(engine) is not False:
                    break
                print("It does not apply.")
            self.check(wrote=len(self.table.commits) > commits)

    def steps(self):
        """Each takes the engine, and returns False if it does not apply now."""
        writes = [*[self.upsert] * 4, self.insert, self.delete, self.replace, self.forget]
        services = [self.plan_compaction, self.compact, self.cluster, self.save, self.restore]
        return [*writes, *services, self.add_column, self.promote_column]

    def check(self, wrote):
        table, rows = self.table, self.table.model.rows()
        table.check(self.parka, self.spark)
        self.parka.run("verify", table.path)
        least = self.random.choice(rows)["ts"]
        where, expected = f"ts >= {least}", [row for row in rows if row["ts"] >= least]
        assert_rows(self.parka.read(table, where=where), expected, self.parka)
        if self.random.random() < 0.3:
            assert_rows(self.spark.read(table, where=where, options=SKIPPING), expected, self.spark)
        if wrote:
            self.check_increment(len(table.commits) - 2)

    def check_increment(self, since):
        """Hudi may stamp a row anew when an update loses against it, so more rows may come."""
        model = self.table.model
        found = map(user_columns, self.parka.read(self.table, since=since).to_pylist())
        least, found, most = (
            set(map(repr, plain(list(rows))))
            for rows in (model.changed(since), found, model.rows())
        )
        assert least <= found <= most

    # Rows

    def row(self, id, city, ts=None):
        self.clock += 10
        row = {"id": id, "ts": ts or self.clock, "city": city}
        for field in self.table.schema:
            if field.name not in FIXED:
                value = VALUES[field.type](self.random.randrange(-99, 100))
                row[field.name] = None if self.random.random() < 0.2 else value
        return row

    def new_rows(self, count, cities=CITIES):
        self.ids += count
        numbers = range(self.ids - count, self.ids)
        return [self.row(f"k{'é' * (n % 3)}{n}", cities[n % len(cities)]) for n in numbers]

    def some_stored(self, most):
        rows = self.table.model.rows()
        return self.random.sample(rows, self.random.randint(1, min(most, len(rows))))

    def changes(self, engine):
        first, *others = self.some_stored(5)
        rows = self.new_rows(self.random.randrange(3))
        # One key twice, and the same id in a partition that may not have it.
        rows += [self.row(first["id"], first["city"]) for _ in range(2)]
        places = [(first["id"], self.random.choice(CITIES)), *self.gone[-2:]]
        if self.table.type == "mor" and repr(engine) == "Hudi 1.0.2":
            # It could not read its own log afterwards, as test_limits.py shows.
            places = [place for place in places if place not in self.gone]
        taken = {(row["id"], row["city"]) for row in others}
        rows += [self.row(*place) for place in places if place not in taken]
        for row in others:
            ts = self.random.choice((None, None, row["ts"], row["ts"] - 1))
            rows.append(self.row(row["id"], row["city"], ts if self.takes_late_rows() else None))
        self.random.shuffle(rows)
        return rows

    def takes_late_rows(self):
        """Under the default of 0.x, a late row's fate in a log depends on when it is compacted."""
        return self.table.type == "cow" or not self.table.model.last_commit_wins

    # Writes

    def write(self, engine, operation, rows, **options):
        self.table.write(engine, operation, rows, **options)

    def upsert(self, engine):
        self.write(engine, "upsert", self.changes(engine))

    def insert(self, engine):
        self.write(engine, self.random.choice(("insert", "bulk-insert")), self.new_rows(4))

    def delete(self, engine):
        if len(self.table.model.rows()) < 5:
            return False
        places = [(row["id"], row["city"]) for row in self.some_stored(3)]
        self.write(engine, "delete", [self.row(*place) for place in places])
        self.gone += places

    def replace(self, engine):
        operation = self.random.choice(("overwrite-dynamic", "drop-partition", "overwrite"))
        cities = sorted({row["city"] for row in self.table.model.rows()})
        # Hudi drops no partition that a pending plan names.
        if self.table.pending() or len(cities) < 2:
            return False
        chosen = CITIES if operation == "overwrite" else [self.random.choice(cities)]
        self.write(engine, operation, self.new_rows(4, chosen))

    def forget(self, engine):
        """A write after which its engine cleans, archives and compacts the metadata table."""
        if engine is self.spark and self.table.type == "mor" and self.table.completed("restore"):
            return False  # It would then read old logs again, as test_limits.py shows.
        self.write(engine, "upsert", self.changes(engine), settings=SHORT_MEMORY)

    # Services

    def plan_compaction(self, engine):
        """The plan stays pending, until a later step or some write's own compaction runs it."""
        if self.table.type == "cow" or self.table.pending():
            return False
        engine.schedule_compaction(self.table)

    def compact(self, engine):
        if not self.table.pending():
            return False
        engine.run_compaction(self.table)
        assert not self.table.pending()

    def cluster(self, engine):
        if self.table.pending():
            return False
        engine.schedule_clustering(self.table, "ts")
        assert self.table.pending()
        runner = self.random.choice((self.parka, self.spark))
        print(f"The plan is run by {runner}")
        runner.run_clustering(self.table)
        assert not self.table.pending()

    def save(self, engine):
        if self.savepoint or self.table.pending():
            return False
        self.savepoint = Savepoint(len(self.table.commits) - 1, self.table.schema)
        engine.savepoint(self.table, self.savepoint.commit)

    def restore(self, engine):
        if not self.savepoint or self.savepoint.commit == len(self.table.commits) - 1:
            return False
        saved, self.savepoint = self.savepoint, None
        if self.table.version == 6 and self.is_before_metadata(saved.commit):
            engine = self.parka  # Hudi 0.15 would fail halfway, as test_limits.py shows.
        engine.restore(self.table, saved.commit)
        self.table.forget_after(saved.commit)
        self.table.schema = saved.schema
        if engine is self.spark and self.table.pending():
            # It leaves the clusterings that it undid as plans, as test_limits.py shows.
            self.parka.run_clustering(self.table)
        assert not self.table.pending()
        if self.table.completed("savepoint"):
            time = self.table.commits[-1].requested
            self.parka.change("savepoint", self.table, time, "--release")

    def is_before_metadata(self, commit):
        """Whether Hudi deletes its metadata table to go back to that commit."""
        folder = self.table.path / ".hoodie/metadata/.hoodie"
        time = self.table.commits[commit].requested
        compactions, writes = (
            [path.stem for path in folder.glob(pattern)] for pattern in ("*.commit", "*commit")
        )
        return time <= min(compactions, default="") or time < min(writes, default="")

    # Changes of schema

    def add_column(self, engine):
        self.columns += 1
        field = pa.field(f"c{self.columns}", self.random.choice([*PROMOTIONS, pa.string()]))
        self.table.schema = self.table.schema.append(field)
        self.write(engine, "upsert", self.changes(engine), evolve=True)

    def promote_column(self, engine):
        schema = self.table.schema
        narrow = [n for n, field in enumerate(schema) if field.type in PROMOTIONS]
        if not narrow:
            return False
        at = self.random.choice(narrow)
        self.table.schema = schema.set(at, schema[at].with_type(PROMOTIONS[schema[at].type]))
        self.write(engine, "upsert", self.changes(engine), evolve=True)


class TurnsWithAlter(Turns):
    """For schema-on-read. Names are few, so that a column often takes one that another had."""

    def steps(self):
        return [*super().steps(), *[self.rename_column] * 2, self.drop_column, self.retype_column]

    def some_column(self, types=VALUES):
        fields = [f for f in self.table.schema if f.name not in FIXED and f.type in types]
        return self.random.choice(fields) if fields else None

    def free_name(self):
        taken = self.table.schema.names
        names = [name for name in ("fare", "seats", "note", "tag") if name not in taken]
        self.columns += 1
        return names[0] if names else f"c{self.columns}"

    def alter(self, engine, clause, old, new, convert=lambda value: value):
        """The field `new` replaces `old`. Either may be None."""
        fields = [new if old and field == old else field for field in self.table.schema]
        schema = pa.schema([field for field in fields + [new] * (old is None) if field])

        def change(row):
            row = dict(row)
            value = row.pop(old.name, None) if old else None
            return row | {new.name: convert(value)} if new and value is not None else row

        self.table.alter(engine, clause, schema, change)
        if engine is self.spark:
            # It leaves the statistics of the old column, as test_schema_on_read.py shows.
            self.parka.change("verify", self.table, "--repair")

    def add_column(self, engine):
        field = pa.field(self.free_name(), pa.int32())
        self.alter(engine, f"ADD COLUMNS ({field.name} int)", None, field)

    def rename_column(self, engine):
        old, name = self.some_column(), self.free_name()
        self.alter(engine, f"RENAME COLUMN {old.name} TO {name}", old, old.with_name(name))

    def drop_column(self, engine):
        if len(self.table.schema) < len(FIXED) + 2:
            return False
        old = self.some_column()
        self.alter(engine, f"DROP COLUMN {old.name}", old, None)

    def retype_column(self, engine):
        if not (old := self.some_column((pa.int32(), pa.int64()))):
            return False
        name, new, convert = self.random.choice(
            [("double", pa.float64(), float), ("string", pa.string(), str)]
        )
        self.alter(engine, f"ALTER COLUMN {old.name} TYPE {name}", old, old.with_type(new), convert)
