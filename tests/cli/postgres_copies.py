"""Tables in PostgreSQL, and the comparison of their copies with them."""

import json
import os
import time

import pyarrow as pa
import pytest

LONG = bool(os.environ.get("PARKA_LONG"))
slow = pytest.mark.skipif(not LONG, reason="it takes many rounds")
# Too random to compress, so PostgreSQL stores it outside the row.
LARGE = "(SELECT string_agg(md5(random()::text || n), '') FROM generate_series(1, 100) n)"
ORDERS = f"""
    CREATE TABLE orders (id int PRIMARY KEY, town text, n bigint, note text);
    ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
    INSERT INTO orders SELECT i, 't' || i % 3, i, i || {LARGE} FROM generate_series(1, 9) i;
"""
SECRETS = """
    CREATE TABLE u (id int PRIMARY KEY, pw text); INSERT INTO u VALUES (1, 'secret');
    CREATE TABLE audit (id int PRIMARY KEY);
"""
SALES = """
    CREATE TABLE sales (id int, year int, note text, PRIMARY KEY (id, year))
        PARTITION BY LIST (year);
    CREATE TABLE sales1 PARTITION OF sales FOR VALUES IN (1);
    CREATE TABLE sales2 (note text, year int NOT NULL, id int NOT NULL);
    ALTER TABLE sales ATTACH PARTITION sales2 FOR VALUES IN (2);
    INSERT INTO sales SELECT i, 1 + i % 2, 'n' FROM generate_series(1, 6) i;
"""


class Copy:
    """One table of the database, and the job that copies it."""

    def __init__(self, parka, db, name, *flags):
        self.parka, self.db, self.name = parka, db, name
        self.job = ("ingest", "copy", "--source", db.uri, "--source-table", name, *flags)

    def run(self, *flags):
        """The round, with what it warned of."""
        job = self.parka.start(*self.job, *flags, "--json")
        out, err = job.communicate(timeout=120)
        assert job.returncode == 0, err
        return json.loads(out) | {"warned": err}

    def follow(self, sql="", *flags, again=""):
        """Checks the copy after the statements, and that it was made again only for this reason."""
        self.db(sql)
        result = self.run(*flags)
        assert again in result["warned"] if again else not result["warned"]
        assert_same(self.parka, "copy", self.db, self.name)
        return result

    def refusal(self, *flags, code=1):
        return self.parka(*self.job, *flags, code=code)


def assert_same(parka, table, db, name):
    def plain(rows):
        # The copy keeps a dropped column, as null.
        kept = ({key: value for key, value in row.items() if value is not None} for row in rows)
        return sorted(json.dumps(row, sort_keys=True) for row in kept)

    expected = map(json.loads, db(f"SELECT row_to_json(t) FROM {name} t").splitlines())
    assert plain(parka.rows(table)) == plain(expected)


def arrow_of(parka, table):
    out, _ = parka.start("read", table, "--format", "arrow", text=False).communicate()
    return pa.ipc.open_stream(out).read_all().sort_by("id")


def slot_of(parka, db):
    [slot] = parka.json("slot", "--source", db.uri)
    return slot


def has_passed(db, lsn):
    query = "SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots WHERE database = {}"
    return db(query.format(lsn, "current_database()")) == "t"


def eventually(test):
    for _ in range(1200):
        if test():
            return
        time.sleep(0.05)
    pytest.fail("it never came to that")
