import socket

import parka
import pytest


@pytest.fixture
def unreachable():
    """The URI of a port that is taken, and accepts nothing."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"thrift://127.0.0.1:{taken.getsockname()[1]}"


def test_a_failed_sync_has_its_own_error_and_the_commit_stands(unreachable):
    with pytest.raises(parka.SyncError, match=r"commit \d+ stands"):
        parka.write(
            "t", {"id": [1], "day": ["a"]}, partition_by="day", key="id", catalog=unreachable
        )
    table = parka.Table("t")
    with pytest.raises(parka.SyncError):
        table.sql("INSERT INTO t VALUES (2, 'b')")
    assert len(table.read().to_pylist()) == 2
    with pytest.raises(parka.SyncError, match="cannot connect"):
        table.sync(dry_run=True)
    assert [fault.kind for fault in table.verify().faults] == ["catalog behind"]
    assert "PARTITION (`day`='b')" in table.sync_statements()[-1]
    with pytest.raises(parka.StorageError, match="cannot connect"):
        parka.SqlSession(catalog=unreachable).execute("SHOW DATABASES")
