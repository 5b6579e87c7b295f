-- Where Spark's SQL and DuckDB's differ.
SELECT "abc", `a b` FROM (SELECT 1 AS `a b`); --> "abc", 1
SELECT 'a\nb', 'a\d', r'a\d', 'it''s', '\u00e9', 'a;b'; --> "a\nb", "ad", "a\\d", "its", "é", "a;b"
SELECT typeof(10L), typeof(10S), typeof(10Y), typeof(1.5D), typeof(1.5F), typeof(1.5BD), typeof(3000000000);
--> "bigint", "smallint", "tinyint", "double", "float", "decimal(2,1)", "bigint"
SELECT CAST(X'4142' AS STRING), typeof(X'41'); --> "AB", "binary"
SELECT array(5, 6)[1], element_at(array(5, 6), 1), element_at(array(5, 6), -1); --> 6, 5, 6
SELECT array(5, 6)[2]; --! index 2 is outside
SELECT CAST(2.7 AS INT), CAST(-2.7D AS INT), CAST(' 12 ' AS INT), try_cast('2.7' AS INT); --> 2, -2, 12, null
SELECT CAST('2.7' AS INT); --! cannot cast '2.7' to int
SELECT CAST('x' AS DOUBLE); --! cannot cast 'x' to double
SELECT CAST(1234.5 AS DECIMAL(4,1)); --! range
SELECT 2147483647 + 1; --! Overflow
SELECT 7 / 2, 7 div 2, -7 div 2, -7 % 2, pmod(-7, 3), try_divide(1, 0), NULL / 0; --> 3.5, 3, -3, -1, 2, null, null
SELECT 1 / 0; --! division by zero
SELECT 1.0 % 0; --! division by zero
SELECT string(1.0 / 3.0), string(2.00 / 3), string(-1.25 * 0.5), string(0.1 + 10), typeof(1.5 * 2);
--> "0.333333", "0.666667", "-0.625", "10.1", "decimal(4,1)"
SELECT string(CAST('99999999999999999999999999999999' AS DECIMAL(32,0)) / CAST('70000000000000000000000000000000000001' AS DECIMAL(38,0)));
--> "0.000001"
SELECT string(avg(x)), string(sum(x)), typeof(sum(x)) FROM VALUES (1.0), (2.0), (2.0) t(x); --> "1.66667", "5.0", "decimal(12,1)"
SELECT 5 ^ 2, round(log(100), 3), log(0), string(sqrt(-1)); --> 7, 4.605, null, "NaN"
SELECT round(1.005D, 2), string(round(2.5)), round(125, -1), floor(-1.5D), string(CAST(1.005D AS DECIMAL(4,2)));
--> 1.01, "3", 130, -2, "1.01"
SELECT typeof(CAST(1 AS DECIMAL)), typeof(CAST(1 AS FLOAT)), typeof(CAST(1 AS BYTE)); --> "decimal(10,0)", "float", "tinyint"
SELECT typeof(CAST(NULL AS MAP<STRING, ARRAY<STRUCT<a: INT, b: LONG>>>)); --> "map<string,array<struct<a:int,b:bigint>>>"
SELECT string(TIMESTAMP '2024-01-15 10:30:00+02:00'), string(TIMESTAMP_NTZ '2024-01-15 10:30:00.5');
--> "2024-01-15 08:30:00", "2024-01-15 10:30:00.5"
SELECT CAST(TIMESTAMP '1970-01-01 00:01:00.9' AS LONG), string(CAST(60 AS TIMESTAMP)); --> 60, "1970-01-01 00:01:00"
SELECT string(DATE '2024-03-01' - DATE '2024-02-01'), string(DATE '2024-03-01' + INTERVAL 1 DAY), string(DATE '2024-01-31' + INTERVAL '1' MONTH), string(DATE '2024-03-01' - 1);
--> "INTERVAL '29' DAY", "2024-03-02", "2024-02-29", "2024-02-29"
SELECT string(TIMESTAMP '2024-03-01 00:00:00' - INTERVAL 90 MINUTES), string(TIMESTAMP '2024-03-02 01:00:00' - TIMESTAMP '2024-03-01 00:00:00');
--> "2024-02-29 22:30:00", "INTERVAL '1 01:00:00' DAY TO SECOND"
SELECT x FROM VALUES (1), (NULL) t(x) ORDER BY x;
--> null
--> 1
SELECT x FROM VALUES (NULL), (1) t(x) ORDER BY x DESC;
--> 1
--> null
SELECT array(1, 2L), map('a', 1, 'b', NULL), named_struct('x', 1), struct(1, 'a');
--> [1, 2], {"a": 1, "b": null}, {"x": 1}, {"col1": 1, "col2": "a"}
SELECT map('a', 1, 'a', 2); --! unique
SELECT CAST(named_struct('b', 1, 'a', 2) AS STRUCT<a: INT, b: STRING>); --> {"a": 1, "b": "2"}
SELECT string(array(1, NULL)), string(map('a', struct(1, 2.5D))), string(array()); --> "[1, null]", "{a -> {1, 2.5}}", "[]"
SELECT concat('a', NULL), 'a' || 1, concat_ws('-', 'a', NULL, array('b', 'c')), concat(array(1), array(2)); --> null, "a1", "a-b-c", [1, 2]
SELECT substr('hello', 0, 2), substr('hello', -3), substring('hello' FROM 2 FOR 2), substr('hello', -7, 3), substr('hello', 2, -1), left('abc', -1);
--> "he", "llo", "el", "h", "", ""
SELECT trim('x', 'xax'), ltrim('x', 'xax'), trim(TRAILING 'x' FROM 'xax'), trim(' a '); --> "a", "ax", "xa", "a"
SELECT split('a1b22c', '[0-9]+'), split('a,b,', ','); --> ["a", "b", "c"], ["a", "b", ""]
SELECT regexp_replace('a1b2', '(\\d)', '<$1>'), regexp_extract('ab12', '[a-z]+(\\d+)'), 'abc' RLIKE 'b'; --> "a<1>b<2>", "12", true
SELECT regexp_extract('ab', 'b'); --! has no group 1
SELECT 'a_' LIKE 'a\_', 'ab' LIKE 'a\_', 'ab' NOT LIKE 'a_', 'AB' ILIKE 'a%'; --> true, false, false, true
SELECT dayofweek(DATE '2024-01-07'), weekday('2024-01-07'), datediff('2024-01-07', '2024-01-01'); --> 1, 6, 6
SELECT date_format(TIMESTAMP '2024-01-05 13:04:05.678', "yyyy-MM-dd'T'HH:mm:ss.SSS EEE MMM d h a"), string(to_date('05/01/2024', 'dd/MM/yyyy'));
--> "2024-01-05T13:04:05.678 Fri Jan 5 1 PM", "2024-01-05"
SELECT date_format(current_date, 'z'); --! 'z' in a date pattern is not supported
--? unsupported
SELECT string(1e7), string(1234567.0D), string(0.001D), string(-1.5e-4), string(100D), string(0.1F), string(0D);
--> "1.0E7", "1234567.0", "0.001", "-1.5E-4", "100.0", "0.1", "0.0"
SELECT '1.5' = 1; --! cannot cast '1.5' to bigint
SELECT '1' = 1, '1.5' > 1.2, DATE '2024-01-01' < '2024-01-02', NULL <=> NULL, 1 IS DISTINCT FROM NULL; --> true, true, true, true, true
SELECT collect_set(x) FROM VALUES (3), (1), (2), (1) t(x); --> [1, 2, 3]
SELECT array_agg(x), collect_list(x), collect_set(x), count(x), first(x, true) FROM VALUES (NULL), (1) t(x); --> [1], [1], [1], 1, 1
SELECT size(CAST(NULL AS ARRAY<INT>)), size(map(1, 2)), array_position(array(1), 5), array_contains(array(1, NULL), 5); --> null, 1, 0, null
SELECT element_at(map('a', 1), 'a'), map('a', 1)['b']; --> 1, null
SELECT hash(1); --> -559580957
SELECT sentences('a'); --! the function sentences is not supported
--? unsupported
SELECT from_json('{"a": "1"}', 'a INT'); --! from_json cannot read "1" as int
--? Spark gives null
SELECT from_json('{"a": 1, "a": 2}', 'a INT'); --! from_json cannot read
--? Spark takes the last
SELECT from_json('{"a": 0.1234567890123456789}', 'a DECIMAL(38, 19)'); --! from_json cannot read
--? Spark reads every digit
SELECT from_json('{"a": ', 'a INT'); --! malformed
--? Spark gives null
SELECT format_string('%x', 1); --! %x for int is not supported
--? unsupported
SET spark.sql.session.timeZone=Asia/Tokyo;
SELECT unix_timestamp(TIMESTAMP '1970-01-01 09:00:10'), from_unixtime(0), hour(TIMESTAMP '2024-01-01 00:00:00Z'), string(to_date(TIMESTAMP '2024-01-01 20:00:00Z'));
--> 10, "1970-01-01 09:00:00", 9, "2024-01-02"
SET TIME ZONE '-05:00';
SELECT from_unixtime(0), to_json(array(timestamp_seconds(0))), months_between(timestamp_seconds(0), DATE '1969-11-30');
--> "1969-12-31 19:00:00", "[\"1969-12-31T19:00:00.000-05:00\"]", 1.0
SET TIME ZONE 'UTC';
