"""Awkward values for SQL expressions, as SQL text, by the name that a template gives them."""

import struct


def quoted(text):
    """One line of ASCII and visible letters, whatever the text holds."""
    escaped = (c if c.isprintable() and c not in "'\\$" else f"\\u{ord(c):04X}" for c in text)
    return f"'{''.join(escaped)}'"


def spaced(text):
    return text.split()


def texts(*values):
    return [*map(quoted, values), "CAST(NULL AS STRING)"]


def words(line):
    return texts(*line.split())


def typed(name, line):
    return [*(f"CAST('{value}' AS {name})" for value in line.split()), f"CAST(NULL AS {name})"]


# Around the clock changes of ZONES, and at the ends of months, years and calendars.
LOCAL_TIMES = spaced("""
    2024-11-03T01:30:00 2024-11-03T00:30:00 2024-11-02T01:30:00 2024-11-04T01:30:00
    2024-03-10T02:30:00 2024-03-09T02:30:00 2024-03-10T03:00:00 2024-02-10T02:30:00
    2024-04-07T01:45:00 2024-10-06T02:15:00 2018-11-04T00:30:00 2018-02-17T23:30:00
    2024-01-31T23:59:59.999999 2024-02-29T12:00:00.5 2023-02-28T00:00:00 2024-03-31T10:00:00
    2024-04-30T09:00:00 2024-04-30T11:00:00 2020-12-31T12:05:09.012 2021-01-03T00:00:00
    1969-12-31T23:59:59.25 1970-01-01T00:00:00 1582-10-10T06:00:00 1883-11-18T12:02:00
    0001-01-01T00:00:00 9999-12-31T23:59:59 2100-07-04T13:14:15 2011-12-30T12:00:00
""")
INSTANTS = spaced("""
    2024-11-03T05:30:00Z 2024-11-03T06:30:00Z 2024-11-03T06:00:00Z 2024-03-10T07:00:00Z
    2024-04-06T14:45:00Z 2024-04-06T15:15:00Z 2018-02-18T01:30:00Z 2018-02-18T02:30:00Z
    2018-11-04T03:00:00Z 2024-10-03T05:30:00Z 2024-12-03T06:30:00Z
""")
ZONES = ["America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo", "+05:45", "UTC"]

DATES = """2024-01-31 2024-02-29 2023-02-28 2024-03-31 2024-04-30 2024-12-30 2021-01-03 1969-12-31
    2024-03-10 2024-11-03 2018-11-04 1582-10-10 0001-01-01 9999-12-31 0099-06-15 -0044-03-15"""

REGEXES = [
    *spaced(r"""
        ^[a-z]+$ .* . ^ $ \w+ \W \d+ \s+ \S+ \b \B \b\w+\b [a-z&&[^b]] [^a-c] [[:alpha:]] (?i)É
        (?iu)É (?i)[a-c]+ (?i)STRASSE (?iu)ß (?m)^ (?m)$ (?m)^.+$ (?s).+ (?d).+ (?dm)$ (?U)\w+
        (?U)\b (?<=a). (?<!a)b a(?=b) (?!a). (.)\1 (?<n>.)\k<n> (a)|(b) (a*)(b*) a*? a++ (?>a+)b
        a{2} a{1,2}? \p{L}+ \p{Lu} \P{L} \p{Alpha}+ \p{Punct} \p{IsGreek} \p{InBasicLatin} \pN
        (?i)\p{Lower} \h \v \R \Z \z \A. \G. \x41 \x{1F600} \u00e9 \0141 \cJ \t \Q.\E \Qa.b
        [\Q.-\E] [a-] []a] [\w-] [^\d\s] [a[b]] [^a[b]] [.] \. , \| | (,) \s*,\s* [,;] (?=,) a|
        () (a|ab)(c|bcd)? 😀 [😀-😎] \X ] } ( [a *a a{ \y (?<=a|bc). (?i:A)b [a-z&&b-y&&[^c]]
        (\d+)-(\d+) \\ \p{javaLowerCase}+
    """),
    *("", " ", "(?x) a b # c", "[ ]"),
]

JSON = [
    '{"a":12345678.9,"b":1.0,"c":1e3,"d":-0,"e":0.00001}',
    '{"a":{"b":[1,2.50,{"c":"x"}],"c":null},"b":"é\\n\\u00e9\\ud83d\\ude00\\/"}',
    '{"a":[{"b":1},{"b":"two"},{"c":3},{"b":[4,5]}],"b":[[1,2],[3,[4]]]}',
    '{"a":1,"a":2}',
    '{"a":null,"a":2}',
    '{ "a" : [ "😀" , "\\u001f\\t" , true ] , "a b" : 1 , "A" : 2 }',
    '{"a":123456789012345678901234567890,"b":1E400,"c":0.1234567890123456789}',
    '{"a":"1","b":"2024-01-31","c":"2024-11-03T01:30:00","d":"QUI="}',
    '{"a":"line\nbreak"}',
    *spaced("""
        [1,[2,3],null] [] {} [{"a":1},{"a":2}] "text" 12 null {'a':'q'} {"a":1,} {"a":01}
        {"a":1}x {"a":NaN} {"a": {a:1} {"a":true,"b":false} {"a":7,"b":[1,null],"c":{"x":1.5}}
        {"a":[]} {"a":2147483648} {"a":""}
    """),
    "",
]

TIME_PATTERNS = [
    *spaced("""
        yyyy-MM-dd yyyyMMdd M/d/yyyy M/d/yy d.M.y yyyy-DDD yyyy-MM yyyyMMddHHmmss HH:mm yyyy
        yyyyMMddHHmmssSSS dd-MMM-yyyy yyyy-MM-dd'T'HH:mm:ssXXX yyyy-MM-dd'T'HH:mm:ss.SSSZ MM/dd
        yyyy-MM-dd['T'HH:mm[:ss]] yyyy-MM-dd'T'HH:mm:ss.SSSSSSx yyyy-MM-dd'T'kk:mmX
    """),
    *("yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd HH:mm:ss.SSS", "MMMM d, yyyy h:mm a", "yyyy-MM-dd hh:mm"),
    *("yyyy-MM-dd K:m:s a", "G yyyy LLL", "yyyy-M-d H:m:s.S", "'o''clock' HH a ''"),
]
FORMAT_PATTERNS = [
    *spaced("""
        E EEEE Q QQ QQQ QQQQ q D DD F G GGGG yyy yyyyy SSSSSSSSS VV O OOOO X XX XXXX XXXXX xxx
        ZZZZ ZZZZZ LLLL k Y w u MMMMM z yyyy% é{
    """),
    "",
]

VALUES = {
    "s": texts(
        *(
            "",
            " ",
            "a",
            "abc",
            "abc\n",
            "aaa",
            "abab",
            "ab cd  ef",
            " a\tb ",
            "Hello World",
            "a_%b",
        ),
        *(
            "a,b,,c,",
            "a.b.c",
            "a\r\nb\nc\r",
            "a\x0bb\x0cc\u2028d\x85",
            "straße",
            "ǆa ǅb ŉ ﬁ",
            "ΟΔΟΣ Σ",
        ),
        *(
            "İı éÉ",
            "e\u0301a",
            "😀a😎",
            "👩\u200d👧",
            "日本語",
            "٣4 12-34",
            "\u00a0x\u3000",
            "a\0b",
        ),
        *("o'neil mc-x", "\\", '"q"\x1f\x7f', "a:1,b:2", "abcdefghij" * 12),
    ),
    "part": texts("", " ", "a", "b", "aa", "ab", ",", ".", "é", "e", "😀", "xy", "ß", "aba", "\0"),
    "n": [
        *spaced("0 1 1 2 2 3 4 7 -1 -1 -2 -3 -9 12"),
        "CAST(NULL AS INT)",
    ],
    "i": [
        *spaced("0 1 -1 2 7 -7 25 -25 255 1000 65 2147483647 -2147483648"),
        "CAST(NULL AS INT)",
    ],
    "l": spaced("""
        0L 3L -3L 5Y -128Y 300S 15 -15 1730611800L -86401L 4294967296L 9007199254740993L
        9223372036854775807L -9223372036854775808L
    """),
    "d": [
        *spaced("""
            0D 1D -1D 0.5D -0.5D 1.5D 2.5D -2.5D 1.005D 0.1D 100D 1e7 1.0E-4 0.001D 12345678.9D
            2e23 1e23 4.35D 0.285D 1e300 4.9E-324 9.223372036854775807E18 2147483647.5D -0.04D
            1234.5D 0.1F 1.5F 16777217F 2147483647F 3.4E38F 1.0E-10F
        """),
        *typed("DOUBLE", "NaN Infinity -Infinity -0.0"),
    ],
    "m": [
        *spaced("""
            0.0 1.5 -2.5 0.125 1.005 99.995 -0.05 0.00000001 12345.678 1234567890123456.789
        """),
        *typed("DECIMAL(38,18)", "1234.567890123456789012 -0.000000000000000005"),
        *typed("DECIMAL(38,0)", "99999999999999999999999999999999999999 7"),
        *typed("DECIMAL(10,2)", "15 -99999999.99"),
    ],
    "b": ["true", "false", "CAST(NULL AS BOOLEAN)"],
    "x": [
        *(f"X'{h}'" for h in ("", "41", "C3A9C3A9", "00FF80", "2041", "61" * 60)),
        "binary(NULL)",
    ],
    "D": typed("DATE", DATES),
    "T": [*(f"TIMESTAMP '{time}'" for time in LOCAL_TIMES + INSTANTS), "CAST(NULL AS TIMESTAMP)"],
    "L": [f"TIMESTAMP_NTZ '{time}'" for time in LOCAL_TIMES],
    "time_text": texts(*LOCAL_TIMES[:16], *INSTANTS[:3], "2024-02-29", "2024-1-5 1:2:3"),
    "loose_time": texts(
        *spaced("""
            2024 2024-2 2024-1-5 24-01-05 2024-02-30 2024-13-01 2024-01-05T 2024-01-05Tx
            20240105 2024/01/05 +12345-01-05 -0001-01-05 2024-01-05T24:00:00 2024-01-05T10
            2024-01-05T10:5 2024-01-05T10:05Z 2024-01-05T10:05:60 2024-01-05T10:05:01.1234567
            2024-01-05T10:05:01. 2024-01-05T10:05:01+5:30 2024-01-05T10:05:01-0800
            2024-01-05T10:05:01UTC+3 infinity 2024-01-05T10:05:01+19:00 2024-01-05t10:05:01
            2024-01-05Z
        """),
        *("", " 2024-01-05\t", "2024-01-05 10:05:01 Asia/Tokyo", "2024-01-05 10:05:01 PST"),
        *("2024-01-05 10:05:01 Mars", "2024-01-05  10:05:01", "2024-01-05 (BC)", "2024-01 10:00"),
    ),
    "numeral": texts(
        *spaced("""
            0 -0 +7 007 12 128 -129 2.7 2. .5 1e3 1E-2 1e400 1e-400 1.5d 2f 0x10 0x1p4 1_000
            1,000 NaN nan -nan inf -Infinity +INF 2147483648 9223372036854775808 ١٢ - . 1e --1
            0.995 -0.004 16777217.0000001 true T yes N off
        """),
        *("", " 12 ", "\t1\n", "\x011", "\u00a01", "1 2"),
    ),
    "interval": [
        f"INTERVAL {span}"
        for span in (
            *("1 DAY", "-1 DAY", "24 HOURS", "25 HOURS", "1 HOUR", "-90 MINUTES", "1.5 SECONDS"),
            *("2 WEEKS", "1 MONTH", "-1 MONTH", "13 MONTHS", "1 YEAR", "'1-2' YEAR TO MONTH"),
            *("'1 02:03' DAY TO MINUTE", "1 DAY 1 MICROSECOND", "'-02:03:04.5' HOUR TO SECOND"),
        )
    ],
    "unit": spaced("""
        YEAR QUARTER MONTH MONTH WEEK DAY DAY HOUR MINUTE SECOND MILLISECOND
    """),
    "field": spaced("YEAR QUARTER MONTH WEEK DAY DOW DOY HOUR MINUTE SECOND"),
    "level": spaced("""
        'year' 'QUARTER' 'mon' 'week' 'DD' 'hour' 'minute' 'second' 'millisecond'
    """),
    "weekday": words("MO tue Wednesday SUN fr x"),
    "zone": words(
        """America/New_York Australia/Lord_Howe America/Sao_Paulo Asia/Kolkata Pacific/Apia UTC Z
        Europe/Dublin Europe/London +05:30 -8 GMT+8 UTC-03:30 Etc/GMT+5 PST EST CET asia/tokyo"""
    ),
    "time_pattern": [*map(quoted, TIME_PATTERNS)],
    "format_pattern": [*map(quoted, TIME_PATTERNS + FORMAT_PATTERNS)],
    "written_time": [
        f"{quoted(text)}, {quoted(pattern)}"
        for pattern, line in {
            "M/d/yyyy": "1/5/24|1/5/2024|01/05/2024|13/5/2024|2/30/2024|1/5/2024 |1/5/20245",
            "M/d/yy": "1/5/24|1/5/99|1/5/2024",
            "yyyy-MM-dd": "2024-1-5| 2024-01-05|2024-01-05 10:00|+12024-01-05|0000-01-01",
            "yyyyMMdd": "20240105|2024015|202401050",
            "dd-MMM-yyyy": "05-jan-2024|05-JANUARY-2024|5-Jan-2024|05-Sep-2024",
            "yyyy-MM-dd HH:mm:ss": "2024-11-03 01:30:00|2024-03-10 02:30:00|2024-01-05 24:00:00",
            "yyyy-MM-dd hh:mm a": "2024-01-05 12:30 am|2024-01-05 13:30 PM|2024-01-05 00:30 AM",
            "yyyy-MM-dd ss.SSS": "2024-01-05 01.5|2024-01-05 01.1234|2024-01-05 01.",
            "yyyy-MM-dd HHXXX": "2024-01-05 10Z|2024-01-05 10+05:30|2024-01-05 10+0530",
            "yyyy-DDD": "2023-366|2024-366|2024-60",
            "MM-dd": "02-29|12-31",
        }.items()
        for text in line.split("|")
    ],
    "regex": texts(*REGEXES),
    "replacement": texts(
        "", "X", "<$0>", "$1", "$2$1", "$10", "\\$", "\\\\", "$", "\\", "\\n", "é"
    ),
    "like": texts(
        *spaced(r"% a% %c _ ___ a_c %a%b% a\_% a_\%b \\ \a a\ _a_ %É STRA_E a#_%"),
        "",
    ),
    "json": texts(*JSON),
    "path": words(
        """$ $.a $.a $.b $.c $.d $.e $.a.b $.a.c $.a.b[1] $.a.b[2].c $['a'] $.A $[0] $[1][1] $[2]
        $.a[*] $.a[*].b $.b[*][*] $[*].a $.b[1][*] $.* a /a $.a[-1] $."a" $..a $.a[0]"""
    ),
    "schema": [
        quoted(schema)
        for schema in """a INT|a STRING, b STRING|a DOUBLE, b FLOAT|a BIGINT, b ARRAY<INT>|a BOOLEAN
        |MAP<STRING, STRING>|ARRAY<STRING>|a DECIMAL(10, 2)|b DATE, c TIMESTAMP, d BINARY
        |a STRUCT<b: ARRAY<STRING>>|ARRAY<STRUCT<a: INT>>""".replace("\n        ", "").split("|")
    ],
    "digits": spaced("0 0 1 2 2 5 -1 -2 20"),
    "code": texts("", "41", "4", "c3a9", "zz", "QUI=", "QUI", "QQ", "Q", "QU I=\n", "QQ=", "w6k="),
    "A": [
        *spaced("""
            array(1,2,3) array(3,1,NULL,1) array(NULL,2,NULL) array(2) array(-1,7,7,2)
            array(1,NULL) array(1,2)
        """),
        *("CAST(array() AS ARRAY<INT>)", "CAST(NULL AS ARRAY<INT>)", "array(CAST(NULL AS INT))"),
    ],
    "S": [
        *[
            "array('b','a','B','é','')",
            "array('a',NULL,'a')",
            "array('😀','\uff5a','z')",
            "array('')",
        ],
        *("CAST(array() AS ARRAY<STRING>)", "CAST(NULL AS ARRAY<STRING>)", "array(string(NULL))"),
    ],
    "F": [
        "array(1D, double('NaN'), NULL, -1D)",
        "array(double('NaN'), double('NaN'))",
        "array(1D)",
    ],
    "M": [
        *["map('a',1,'b',NULL)", "map('é',2)", "map('b',3,'aa',4)"],
        *("CAST(map() AS MAP<STRING, INT>)", "CAST(NULL AS MAP<STRING, INT>)"),
    ],
    "R": [
        *(
            f"named_struct('a', {a}, 'b', {b})"
            for a in (1, "int(NULL)")
            for b in ("'x'", "string(NULL)")
        ),
        "CAST(NULL AS STRUCT<a: INT, b: STRING>)",
    ],
    "type": spaced("""
        BOOLEAN TINYINT INT BIGINT FLOAT DOUBLE DECIMAL(5,2) DECIMAL(38,10) DECIMAL(20,0) STRING
    """),
    "time_type": ["DATE", "TIMESTAMP", "TIMESTAMP_NTZ"],
    "number_format": words(
        """999 000 9,999.99 0,000.0 S999.9 999.99S MI990.00 99MI 999PR 9G999D9pr $99.99 S$9,999 .99
        99. 999,999,999.999999"""
    ),
    "number_text": texts(
        *spaced("1 123 1234 007 1,234 1,234.5 12,34 -12 +12 12- <12> <12"),
        *spaced("$1.5 -$1,000 .5 5. . 1.234 ١٢"),
        *("", " 12 ", "1 2.5"),
    ),
    "url": texts(
        *spaced("""
            http://u:p@h.org:80/a%20b;c?k=1&j=&k=2#f https://a_b/x //h/p?k /p/q mailto:a@b?k=1 a:
            http://[::1]:8/ http://1.2.3.4 http://1.2.3.400/ http://h.1a http://h:x/ file:///é?é
            http:// http://?k=1 http://h/%zz 1a://h http://h/a|b ?k=%C3%A9+x #a#b http://-h/ %FF%C3
        """),
        *("", "http://h/a b"),
    ),
    "url_part": words("HOST HOST HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host"),
    "base": spaced("2 10 10 16 16 36 -10 -16 1"),
    "op": ["+", "-", "*", "/", "%"],
    "cmp": spaced("= <> < <= > >= <=>"),
    "order": ["", "DESC", "NULLS LAST", "DESC NULLS FIRST"],
}
# What is part of the syntax, or must be a literal, never comes from a column.
SPELLED = {
    *spaced("""
        unit field level digits type time_type op cmp order schema written_time number_format
    """),
}
MIXED = {
    "num": ["i", "l", "d", "m", "n"],
    "time": spaced("D T T T L time_text"),
    "any": [*"sildmbDTL"],
}


def random_real(random):
    """Any bits, or a short decimal of any size."""
    suffix, size, form = random.choice([("D", 8, "d"), ("F", 4, "f")])
    value = struct.unpack(form, random.randbytes(size))[0]
    if random.random() < 0.6 or value - value != 0:
        value = float(f"{random.randrange(10 ** random.randint(1, 17))}e{random.randint(-20, 20)}")
    return f"{value:.17e}{suffix}"
