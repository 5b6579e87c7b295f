"""Tables whose ordering field is not an integer."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from tables import MARKED, trips

RANKS = {
    "string": (pa.string(), lambda n: f"2024-01-{n:02} 12:00"),
    "timestamp": (pa.timestamp("us", "UTC"), lambda n: datetime(2024, 1, n, tzinfo=UTC)),
    "date": (pa.date32(), lambda n: date(2024, 1, n)),
    "decimal": (pa.decimal128(7, 2), lambda n: Decimal(f"{n}.50")),
}


def write_ranked(new_table, writer, name):
    """An update and a delete that win, and one of each that loses."""
    rank_type, rank = RANKS[name]
    table = new_table(schema=MARKED.insert(4, pa.field("rank", rank_type)), order_by=("rank",))

    def ranked(numbers, n, deleted=False):
        return trips(numbers, n, rank=rank(n), _hoodie_is_deleted=deleted)

    table.write(writer, "upsert", ranked(range(6), 5))
    changes = ranked([0], 6) + ranked([1], 4) + ranked([2], 6, True) + ranked([3], 4, True)
    table.write(writer, "upsert", changes)
    return table
