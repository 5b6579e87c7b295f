"""Hudi reads a table after a revert and after an erase, and goes on writing it."""

from cases import cases
from tables import WRITES, assert_changes, assert_rows, trips
from test_services import ARCHIVES_UNCLEANED


def note_commit(table, state):
    table.commits.append(table.completed(*WRITES)[-1])
    table.model.states.append(state)


@cases(("parka+hudi",))
def test_hudi_goes_on_after_a_revert_and_an_erase(new_table, writers, parka, spark):
    table = new_table(
        settings={"hoodie.table.cdc.enabled": "true", "hoodie.compact.inline": "false"}
    )
    table.write(next(writers), "insert", trips(range(8), 1))
    table.write(next(writers), "upsert", trips([0, 1, 8], 5) + trips([9], 5, city="hideout"))
    table.write(parka, "delete", trips([2, 3], 6))

    parka.change("revert", table, "--to", table.commits[0].requested, "--yes")
    then, now = table.model.states[0], table.model.states[-1]
    note_commit(
        table, {at: (row, 0 if now.get(at) == (row, 0) else 3) for at, (row, _) in then.items()}
    )
    table.check(parka, spark)
    for reader in (parka, spark):
        assert_rows(reader.read(table, since=2), table.model.changed(2), reader)
        assert_changes(reader.read(table, since=2, view="cdc"), table, [3], reader)
    # These lose to the rows that were reverted, and win against those that came back.
    table.write(spark, "upsert", trips([0, 2], 2) + trips([9], 2, city="hideout"))
    table.check(parka, spark)

    parka.change("archive", table, settings=ARCHIVES_UNCLEANED)
    archived = spark.archived_instants(table)
    assert table.commits[1].requested in archived
    parka.change("erase", table, "--where", "city = 'hideout' or id = 't000'", "--yes")
    left = table.model.states[-1].items()
    note_commit(
        table, {at: r for at, r in left if r[0]["city"] != "hideout" and r[0]["id"] != "t000"}
    )
    files = [path for path in table.path.rglob("*") if path.is_file()]
    assert [path for path in files if b"hideout" in bytes(path) + path.read_bytes()] == []
    table.check(parka, spark)
    assert spark.archived_instants(table) == archived
    cleans = {**ARCHIVES_UNCLEANED, "hoodie.clean.automatic": "true"}
    table.write(spark, "upsert", trips([0, 1, 20], 7), cleans)
    table.check(parka, spark)
    parka.run("verify", table.path)
