"""Messages are written with the command line's flags, and respelled for Python and for SQL."""

import json
import re
import runpy

import pytest
from conftest import ROOT

SPELLING = runpy.run_path(str(ROOT / "python/parka/_spelling.py"))
respelled = SPELLING["respelled"]
OPTION = re.compile(r"(?<![^ (`])(?:--[a-z][a-z-]*|-c(?= ))|(?<=`)parka [a-z]+")
STRING = r'"((?:\\.|[^"\\\n])*)"'

# The command line itself, the report's commands for a shell, and a line of a stored file.
ONLY_FOR_A_SHELL = re.compile(r"cli/(?!operations)|services/table_health|timeline/table_settings")
# Python takes these in `streamer=`.
STREAMERS_OWN = {"--hoodie-conf", "--filter-dupes", "--source-class", "--target-base-path"}
STREAMERS_OWN |= {"--transformer-class"}
# No statement ingests, erases, reverts, upgrades or verifies, or passes a read's own options.
NOT_FROM_SQL = re.compile(
    r"(cli|ingest)/|engine/table_undo|scan/read_range|input/folder_columns"
    r"|services/(erasure|revert|upgraded|verification|table_stats)|.*: --(limit|cdc) "
    r"|.*: write the files one by one"
)
# Those of a session, and commands that no statement stands for.
THE_SAME_IN_SQL = re.compile(
    r"--(memory|spill-dir|catalog|hivevar)|\(parka create --schema\)"
    r"|`parka (adopt|verify|sync|upgrade|index --drop all)[^`]*`"
)


def strings_in(path):
    """Adjacent literals are joined."""
    tokens = rf"//.*|'(?:\\.|[^\\'\n])'|(?P<run>(?:{STRING}\s*)+)"
    runs = (token["run"] for token in re.finditer(tokens, path.read_text()) if token["run"])
    return ["".join(re.findall(STRING, run)) for run in runs]


def as_read(text):
    """A literal with its blanks filled. One that is only part of a message gets the rest."""
    text = re.sub(r"-c \{\d?\}", "-c hoodie.x", text)
    text = re.sub(r"\{[^{}]*\}", "1", text.replace("'{}'{}", "'{}'"))
    for end, value in {"--op ": "insert", "-type ": 'a "long"', "-value ": "'NA'"}.items():
        text += value if text.endswith(end) else ""
    if re.fullmatch(r"--[a-z-]+", text):
        return f"{text} is given as '1'"
    return "with" + text if text.startswith(" -c") else text


@pytest.fixture(scope="module")
def messages():
    """Each that names a flag or a command, after its file's name."""
    found = []
    for path in [*(ROOT / "src").rglob("*.*"), *(ROOT / "python/native").iterdir()]:
        name = str(path.relative_to(ROOT)).removeprefix("src/")
        if ONLY_FOR_A_SHELL.match(name) or path.stem == "sql_words":
            continue
        texts = strings_in(path)
        if path.stem == "streamer_flags":
            texts = [text for text in texts if text.startswith("--") and " " in text]
        found += [f"{name}: {as_read(text)}" for text in texts if OPTION.search(text)]
    assert len(found) > 200
    return found


def test_the_command_line_has_what_messages_name(messages):
    grammar = strings_in(ROOT / "src/cli/arguments.cc")
    grammar += strings_in(ROOT / "src/ingest/streamer_flags.cc")
    known = {name for names in grammar for name in names.split(",")}
    named = {name.removeprefix("parka ") for text in messages for name in OPTION.findall(text)}
    assert named - known == set()


def test_python_has_a_spelling_for_each(messages):
    package = "".join(path.read_text() for path in (ROOT / "python/parka").glob("_[!_]*.py"))
    keywords = set(re.findall(r"(?:^ +|[(,] ?)(\w+): ", package, re.MULTILINE))
    methods = set(re.findall(r"def (\w+)", (ROOT / "python/parka/_table.py").read_text()))
    for message in messages:
        text = respelled(message)
        assert set(OPTION.findall(text)) <= STREAMERS_OWN, f"add to _spelling.py: {text}"
        named = [set(re.findall(r"(?<![\w.])([a-z_]+)=", one)) for one in (text, message)]
        assert named[0] - named[1] <= keywords, text
        assert set(re.findall(r"(?:table|\))\.(\w+)\(", text)) <= methods, text


def test_sql_has_a_spelling_for_each(messages):
    source = (ROOT / "src/sql/session/sql_words.cc").read_text()
    pairs = re.findall(rf"\{{{STRING},\s+{STRING}\}}", source)
    phrases = [re.escape(phrase).replace(r"\*", ".*?") for phrase, _ in pairs]
    for message in messages:
        if not NOT_FROM_SQL.match(message):
            left = re.sub("|".join([*phrases, THE_SAME_IN_SQL.pattern]), "", message)
            assert not OPTION.search(left), f"add to sql_words.cc: {message}"

    words = " ".join(words for _, words in pairs)
    procedures = strings_in(ROOT / "src/sql/statements/procedures.cc")
    assert set(re.findall(r"CALL (\w+)", words)) <= set(procedures)
    options = strings_in(ROOT / "src/sql/session/plain_files.cc")
    assert set(re.findall(r"the option (\w+)", words.lower())) <= set(options)


@pytest.mark.parametrize(
    ("message", "python"),
    [
        (
            "the job's options, or pass -c hoodie.a=B -c hoodie.n=N, and Hudi's default",
            'the job\'s options, or pass settings={"hoodie.a": "B", "hoodie.n": "N"}, and Hudi\'s '
            "default (parka.Table, write, ingest and SqlSession take settings=)",
        ),
        ('pass --column-type my "zip=string', r'pass column_types={"my \"zip": "string"}'),
        ("as with --evolve --column-type 'a=int'", 'as with evolve=True column_types={"a": "int"}'),
        ("pass --null-value '\\N'", r'pass null_values="\\N"'),
        (
            "rebuild with --ignore-checkpoint TEXT --op insert_overwrite_table, or",
            'rebuild with ignore_checkpoint="TEXT" op="insert_overwrite_table", or',
        ),
        ('ingested with --sql "SELECT 1 --key"; pass', 'ingested with sql="SELECT 1 --key"; pass'),
        ("with `parka savepoint /a b 2026 --release`", 'with table.release_savepoint("2026")'),
    ],
)
def test_values_become_pythons(message, python):
    assert respelled(message) == python


@pytest.mark.parametrize(
    "message",
    [
        'row 1, column a: "say \\"pass --evolve\\" or `parka index`" is not a number',
        "'it's -c hoodie.a=1, or --key' is not a partition path",
        "there is no column --key",
        "/in/run with --evolve.csv does not exist",
        "/in/run with --memory 2G/a.csv does not exist",
        "Hudi Streamer has no flag --key",
        "--op needs a value",
    ],
)
def test_python_leaves_its_users_text(message):
    assert respelled(message) == message


@pytest.mark.parametrize(
    ("files", "rows"),
    [
        ([b"a\n01/02/2024\n"], [{"a": "2024-02-01"}]),
        ([b"a,b\n1,2\n", b"a\n3\n"], [{"a": 1, "b": 2}, {"a": 3, "b": None}]),
        ([b"a,2024\n1,2\n"], [{"a": 1, "_2024": 2}]),
    ],
)
def test_the_option_that_sql_names_reads_the_files(parka, files, rows):
    (parka.folder / "in").mkdir()
    for number, content in enumerate(files):
        (parka.folder / f"in/{number}.csv").write_bytes(content)
    script = "CREATE TEMPORARY VIEW v USING csv OPTIONS (path 'in'{}); SELECT * FROM v ORDER BY a"
    advice = re.search(r"the option (\w+ '\w+')", parka("sql", "-e", script.format(""), code=1))
    out = parka("sql", "-e", script.format(f", {advice[1]}"), "--format", "jsonl")
    assert [json.loads(line) for line in out.splitlines() if line.startswith("{")] == rows


def test_the_statements_that_sql_names_run(parka):
    def follow(statement):
        message = parka("sql", "-e", statement, code=1)
        advice = re.search(r"CALL \w+\(.*\)|DROP INDEX \w+ ON …", message)[0]
        parka("sql", "-e", f"{advice.replace('ON …', 'ON t').replace('…', repr('t'))}; {statement}")

    script = """CREATE TABLE t (id INT, a INT) USING hudi TBLPROPERTIES (primaryKey = 'id');
        INSERT INTO t VALUES (1, 1); CREATE INDEX record_index ON t (id);
        INSERT INTO t VALUES (2, 2); CALL create_savepoint('t')"""
    parka("sql", "-e", script)
    saved = next(i for i in parka.json("timeline", "t") if i["action"] == "savepoint")
    follow(f"CALL rollback_to_instant('t', '{saved['requested']}')")
    follow("ALTER TABLE t SET TBLPROPERTIES ('hoodie.metadata.record.index.enable' = 'false')")
    other = "CREATE TABLE u USING hudi TBLPROPERTIES (primaryKey = 'a') LOCATION 't'"
    assert "primaryKey is given as 'a'" in parka("sql", "-e", other, code=1)


def test_sql_leaves_its_users_text(parka):
    text = "pass --evolve to allow `parka index`"
    parka.file("a --delimiter --evolve.csv", f"a\n{text}\n")
    view = "USING csv OPTIONS (path 'a --delimiter --evolve.csv', columnType 'a=long')"
    message = parka("sql", "-e", f"CREATE TEMPORARY VIEW v {view}; SELECT * FROM v", code=1)
    assert "a --delimiter --evolve.csv" in message
    assert text in message


def test_ingestion_takes_the_flags_that_it_names(parka):
    (parka.folder / "in").mkdir()
    (parka.folder / "in/a.csv").write_bytes(b"id~name\n1~Jos\xe9\n")
    ingest = ("ingest", "t", "--source", "in", "--key", "id", "--delimiter", "~")
    assert "--encoding" in parka(*ingest, code=1)
    parka(*ingest, "--encoding", "windows-1252")
    assert parka.rows("t") == [{"id": 1, "name": "José"}]
