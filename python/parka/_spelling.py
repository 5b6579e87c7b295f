"""The engine's messages name the command line's flags and commands. These are Python's.

A message also holds its user's paths, names and values. So what is quoted stays as it is, and a
flag is respelled only between words that the engine puts around one.
"""

import json
import re
from collections.abc import Callable

_SWITCHES = (
    "evolve|cdc|meta|read-optimized|allow-empty|sanitize-names|round-timestamps|exact-text"
    "|per-chunk|reconfigure|execute-only|keep-bad-records"
)
_KEYWORDS = (
    "key|order-by|partition-by|type|table-version|as-of|since|until|limit|memory|spill-dir|sort-by"
    "|delimiter|encoding|date-order|decimal-mark|catalog|database|job|run|vector-column|embed-model"
    "|embed-url|embed-key-env|embed-column|checkpoint|ignore-checkpoint|format|source|source-table"
    "|source-limit|source-file-column|schema|op|slot|sql|chunk-column|error-table|max-bad-share"
    "|metrics-address|min-sync-interval-seconds"
)
_RENAMED = {
    "column-type": "column_types",
    "null-value": "null_values",
    "input-format": "format",
    "hivevar": "settings",
}
_METHODS = (
    "adopt|config|verify|timeline|files|sync|savepoint|restore|rollback|compact|cluster|clean"
    "|upgrade|erase|revert|show"
)

# No method of a table takes these.
_OF_A_SESSION = re.compile(r"(settings|memory|spill_dir|catalog|database)=")
_WHERE_TO_PASS = " (parka.Table, write, ingest and SqlSession take {})"

_BEFORE = re.compile(
    r"(?:^|[;:.,(] ?|\b(?:pass|with|without|or|nor|neither|and|and no|lower|higher|beyond|is over"
    r"|name, from|under this|check|give|another|needs?(?: an?| its)?|table a|as in|rules out"
    r"|add|job's|pass its|, which|BUCKET|TEXT|evolve) )$"
)
_AFTER = re.compile(
    r"$|[,;:)]|\.(?: |$)| (?:--|-c |(?:to|or|and|nor|so|if|for|with|of|is|it|once|that|needs(?! a "
    r"value)|takes|names|adds|goes|go|exclude|embeds|alone|cannot|chooses|widens|promotes|another"
    r"|writes)\b)"
)

_Rule = tuple[str, Callable[..., str]]


def _text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _keyword(flag: str) -> str:
    return _RENAMED.get(flag, flag.replace("-", "_")) + "="


def _types(column: str, kind: str) -> str:
    return f"column_types={{{_text(column)}: {_text(kind)}}}"


def _settings(flags: str) -> str:
    pairs = (entry.partition("=") for entry in f" {flags}".split(" -c ")[1:])
    return "settings={" + ", ".join(f"{_text(k)}: {_text(v)}" for k, _, v in pairs) + "}"


_SETTINGS = r"(-c (?:hoodie|parka)\.[\w.]+=.*?)"

# The first that fits, here and below. A path in a command is the table's own.
_COMMANDS: list[_Rule] = [
    (r"(?:parka index .*)?--drop (.+)", lambda name: f"table.drop_index({_text(name)})"),
    (r"parka index", lambda: "table.indexes()"),
    (r"parka checkpoint", lambda: "table.checkpoints()"),
    (r"parka verify --repair", lambda: "table.rebuild_indexes()"),
    (
        rf"parka verify --repair {_SETTINGS}",
        lambda flags: f"table.with_options({_settings(flags)}).rebuild_indexes()",
    ),
    (r"parka savepoint .+ (\d+) --release", lambda at: f'table.release_savepoint("{at}")'),
    (r"parka rollback .+ (\d+) --yes", lambda at: f'table.rollback("{at}")'),
    (r"parka upgrade .*--to (\d)", lambda to: f"table.upgrade({to})"),
    (r"parka read --format arrow", lambda: "parka.Table(…).read()"),
    (r"parka read --as-of", lambda: "table.read(as_of=…)"),
    (r"parka overwrite --evolve", lambda: "table.overwrite(…, evolve=True)"),
    (
        rf"parka ({_METHODS}) --(execute-only|archived)",
        lambda method, flag: f"table.{method}({_keyword(flag)}True)",
    ),
    (rf"parka ({_METHODS})", lambda method: f"table.{method}()"),
]

_FLAGS: list[_Rule] = [
    (r"(-c parka\.source\.moved\.from=.*)(?= if (?:it was moved|this is that))", _settings),
    (_SETTINGS + r"(?=$|[,;] | (?:to|if|for|with|once|writes)\b)", _settings),
    (r"--column-type '(.+?)=([\w(), ]+)'", _types),
    (
        r"--column-type (.+?)=long or \1=timestamp",
        lambda column: f"{_types(column, 'long')} or {_types(column, 'timestamp')}",
    ),
    (r"--column-type (?!takes |needs )([^;=]+)=(string)", _types),
    (r'--column-type ([^;=]+) "([^"]+)"', _types),
    (r"--column-type ([^;]+)(?= names no)", lambda column: f"{_text(column)} in column_types="),
    (r"--null-value '(.*?)'", lambda text: f"null_values={_text(text)}"),
    (rf'--({_SWITCHES})(?: "true")?', lambda flag: _keyword(flag) + "True"),
    (rf'--({_KEYWORDS}) ("(?:\\.|[^"\\])*")', lambda flag, text: _keyword(flag) + text),
    (r"--(checkpoint) '([^']*)'", lambda flag, text: _keyword(flag) + _text(text)),
    (
        r"--(date-order|decimal-mark|catalog|source|source-table|format|op|(?:ignore-)?checkpoint) "
        r"(dmy|[.,]|glue|\w+://[\w:.]+|SCHEMA\.NAME|documents|TEXT|\d+|upsert|delete\w*|\w*insert\w*)",
        lambda flag, text: _keyword(flag) + _text(text),
    ),
    (r"--encoding (\S+)(?= is unknown)", lambda name: f"encoding={_text(name)}"),
    (
        r'--(source-class|transformer-class|target-base-path)(?: ("[^"]*"))?',
        lambda flag, text: f'streamer=["--{flag}", {text or "…"}]',
    ),
    (rf"--({_KEYWORDS}|{'|'.join(_RENAMED)})(?![\w-])", _keyword),
]

# An apostrophe within a word neither opens nor closes.
_START = re.compile(
    r"""(?<!\w)(?:"(?:\\.|[^"\\])*"|'.*?'(?!\w))|`(?P<command>[^`]*)`"""
    r"|(?P<flag>(?<![^ (])(?:--[a-z]|-c ))|(?P<create>\(parka create --schema\))"
)


def _respelled_at(start: re.Match[str]) -> tuple[str, int]:
    """Python's words, or none, and where in the message those that they replace end."""
    if start["create"]:
        return "(parka.Table.create)", start.end()
    for pattern, words in _COMMANDS if start["command"] else ():
        if found := re.fullmatch(pattern, start["command"]):
            return words(*found.groups()), start.end()
    message, at = start.string, start.start()
    if start["flag"] and _BEFORE.search(message, max(0, at - 20), at):
        for pattern, words in _FLAGS:
            found = re.compile(pattern).match(message, at)
            if found and _AFTER.match(message, found.end()):
                return words(*found.groups()), found.end()
    return "", start.end()


def respelled(message: str) -> str:
    text, at = "", 0
    of_a_session: set[str] = set()
    while start := _START.search(message, at):
        words, end = _respelled_at(start)
        text += message[at : start.start()] + (words or start[0])
        at = end
        if keyword := _OF_A_SESSION.match(words):
            of_a_session.add(keyword[0])
    text += message[at:]
    if not of_a_session:
        return text
    return text + _WHERE_TO_PASS.format(" and ".join(sorted(of_a_session)))


def without_sql(message: str) -> str:
    """For a method that runs one SQL statement, before which its caller can run no SET."""
    for sql, flags in (("run SET", "pass -c"), ("and SET", "-c"), ("SET", "-c")):
        message = re.sub(rf"\b{sql}(?= (?:hoodie|parka)\.[\w.]+=)", flags, message)
    return respelled(message)
