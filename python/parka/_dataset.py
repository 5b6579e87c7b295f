"""Rows as a pyarrow dataset whose scanners pass their columns and filters on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from parka._pushdown import ArrowExpression, arrow_kinds, covering
from parka._session import Session

if TYPE_CHECKING:
    from parka._rows import Rows


class _AsOneFile(pyarrow.fs.FileSystemHandler):  # type: ignore[misc]
    """Joins and sorts bypass `scanner`, and read the dataset's files. They find every row here."""

    def __init__(self, rows: "Rows") -> None:
        self._rows = rows

    def open_input_file(self, path: str) -> Any:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, self._rows.schema) as writer:
            for batch in self._rows.batches():
                writer.write_batch(batch)
        return pa.BufferReader(sink.getvalue())

    def get_type_name(self) -> str:
        return "parka"

    def normalize_path(self, path: str) -> str:
        return path

    def _refuse(self, *_: object, **__: object) -> None:
        raise NotImplementedError("parka's rows are no files")

    copy_file = create_dir = delete_dir = delete_dir_contents = delete_file = move = _refuse
    delete_root_dir_contents = get_file_info = get_file_info_selector = _refuse
    open_append_stream = open_input_stream = open_output_stream = _refuse


def _entries_of(constants: Any) -> list[list[str]]:
    """pyarrow shows metadata as a dict, which loses the keys that repeat."""
    return list(Session({}).call("metadata", constants.__arrow_c_stream__()).value)


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    def __init__(self, rows: "Rows", kept: Any = None) -> None:
        files = pyarrow.fs.PyFileSystem(_AsOneFile(rows))
        fragment = ds.IpcFileFormat().make_fragment("rows", files)
        super().__init__([fragment], rows.schema, ds.IpcFileFormat(), files)
        self._rows, self._kept = rows, kept
        if kept is not None:
            self._scan_options = {"filter": kept}

    def filter(self, expression: Any) -> "Dataset":
        return Dataset(self._rows, expression if self._kept is None else self._kept & expression)

    def scanner(self, columns: Any = None, filter: Any = None, **options: Any) -> Any:
        if self._kept is not None:
            filter = self._kept if filter is None else self._kept & filter
        needed, where = set(self.schema.names if columns is None else columns), None
        try:
            if isinstance(columns, Mapping):
                computed = (ArrowExpression(value, _entries_of) for value in columns.values())
                needed = {name for value in computed for name in value.columns}
            if filter is not None:
                tested = ArrowExpression(filter, _entries_of)
                needed |= tested.columns
                where = covering(tested.root, arrow_kinds(self.schema))
        except NotImplementedError:
            needed = set(self.schema.names)
        rows = self._rows._narrowed([name for name in self.schema.names if name in needed], where)
        reader = pa.RecordBatchReader.from_stream(rows)
        return ds.Scanner.from_batches(reader, columns=columns, filter=filter, **options)
