"""The engine's messages name the command line's flags and commands. These are Python's."""

import re

_SWITCHES = (
    "evolve|cdc|meta|read-optimized|allow-empty|sanitize-names|round-timestamps|exact-text"
    "|per-chunk|reconfigure|execute-only"
)
_KEYWORDS = (
    "key|order-by|partition-by|type|table-version|as-of|since|until|limit|memory|spill-dir|sort-by"
    "|delimiter|encoding|date-order|decimal-mark|catalog|database|embed-[a-z-]+|vector-column"
    "|(?:ignore-)?checkpoint|format|source-table|source|schema|op|slot"
)
_METHODS = (
    "adopt|config|verify|timeline|files|sync|savepoint|restore|rollback|compact|cluster|clean"
)
_FLAG = r"(?<![\w`-])--"

# In order. A path in a command is the table's own.
_RULES = [
    (r"`parka index [^`]*--drop ([^`]+)`", r'table.drop_index("\1")'),
    (r"`--drop all`", 'table.drop_index("all")'),
    (r"`parka index`", "table.indexes()"),
    (r"`parka verify --repair`", "table.rebuild_indexes()"),
    (r"`parka verify --repair (-c [^`]+)`", r"table.rebuild_indexes() and \1"),
    (r"`parka savepoint TABLE (\d+) --release`", r'table.release_savepoint("\1")'),
    (r"`parka rollback [^`]* (\d+) --yes`", r'table.rollback("\1")'),
    (r"`parka upgrade [^`]*--to (\d)`", r"table.upgrade(\1)"),
    (r"`parka (\w+) --execute-only`", r"table.\1(execute_only=True)"),
    (r"`parka read --format arrow`", "parka.Table(…).read()"),
    (rf"`parka ({_METHODS}|upgrade|erase|revert|show)`", r"table.\1()"),
    (r"(?<!\S)-c ([a-z]+\.[\w.]+)=([^\s,;]*[^\s,;.])", r'settings={"\1": "\2"}'),
    (_FLAG + r"column-type '?([\w.]+)=(decimal\(\d+,\d+\)|\w+)'?", r'column_types={"\1": "\2"}'),
    (_FLAG + r"column-type\b", "column_types="),
    (_FLAG + r"null-value ('[^']*')", r"null_values=\1"),
    (_FLAG + r"input-format\b", "format="),
    (
        _FLAG + r"(date-order|decimal-mark|catalog) (dmy|glue|thrift://\S+|[.,](?= to))",
        r'--\1="\2"',
    ),
    (_FLAG + rf"({_SWITCHES})(?![\w-])", r"--\1=True"),
]
_NAME = re.compile(_FLAG + rf"({_SWITCHES}|{_KEYWORDS})(?![\w-])=?")


def respelled(message: str) -> str:
    for pattern, replacement in _RULES:
        message = re.sub(pattern, replacement, message)
    return _NAME.sub(lambda flag: flag[1].replace("-", "_") + "=", message)
