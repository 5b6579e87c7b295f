import threading
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from parka._rows import Data, Rows, Source
from parka._session import JobRun, Location, Running, Session, check_keywords, job_fields
from parka.results import WriteResult, _made


class SqlResult(Rows):
    """The rows of a script's last statement."""

    def __init__(self, rows: Any, fields: dict[str, Any]) -> None:
        super().__init__(rows)
        #: The statement's leading keywords, such as "MERGE" or "CREATE TABLE".
        self.statement: str = fields["statement"]
        #: What it wrote, if it writes rows.
        self.write: WriteResult | None = fields["write"] and _made(WriteResult, fields["write"])

    def _title(self) -> str:
        if (wrote := self.write) is None:
            return self.statement
        counts = (
            f"{wrote.inserted:,} inserted, {wrote.updated:,} updated, {wrote.deleted:,} deleted"
        )
        return f"{self.statement}: {counts}"


class SqlSession:
    """Runs Hudi's Spark SQL, keeping SET values and temporary views.

    `warehouse` holds the tables without a LOCATION, and remembers all tables by name. With None, it
    is a temporary folder that goes away with the session. With a `catalog`, "glue" or
    "thrift://HOST:PORT", the names are that catalog's. `database` is the one to start in.
    """

    def __init__(
        self,
        warehouse: Location | None = ".",
        *,
        catalog: str | None = None,
        database: str | None = None,
        **options: Unpack[Running],
    ) -> None:
        check_keywords(options, Running)
        self._session = Session({**options, "catalog": catalog, "database": database})
        self._lock = threading.RLock()
        self._scratch = Path(self._session.call("scratch").value)
        self._warehouse = self._scratch if warehouse is None else warehouse

    def register(self, name: str, data: Data) -> None:
        """Makes a temporary view of a parka.Table, or of a temporary copy of any other rows."""
        from parka._table import Table

        with self._lock:
            if isinstance(data, Table):
                kind, path = "hudi", data.uri
            else:
                kind, path = "parquet", str(self._scratch / f"{uuid.uuid4()}.parquet")
                with Source(data) as stream:
                    self._session.call("save", stream, path=path)
            source = f"USING {kind} OPTIONS (path {quoted(path)})"
            self.execute(f"CREATE OR REPLACE TEMPORARY VIEW {identifier(name)} {source}")

    def execute(self, script: str, /, **views: Data) -> SqlResult:
        """Registers each keyword's data, and runs the script up to its first error.

        If `job` is a name, then it, `run` and `watermark` make the script one run of that job.
        """
        is_job = isinstance(views.get("job"), str) or isinstance(views.get("run"), int)
        job = job_fields({key: views.pop(key, None) for key in JobRun.__annotations__ if is_job})
        return self._execute(script, views, **job)

    def _execute(self, script: str, views: Mapping[str, Data], **fields: object) -> SqlResult:
        with self._lock:
            for name, data in views.items():
                self.register(name, data)
            reply = self._session.call("sql", warehouse=self._warehouse, script=script, **fields)
        return SqlResult(reply.rows, reply.value)


def sql(script: str, /, warehouse: Location = ".", **views: Data) -> SqlResult:
    """Runs a script in a session of its own. hudi.`path` names any table."""
    return SqlSession(warehouse).execute(script, **views)


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
