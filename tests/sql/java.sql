-- Where Spark follows Java: patterns, case, times and numbers as text.
SELECT 'abc\n' RLIKE '^[a-z]+$', regexp_replace('abc', '.*', 'X'), regexp_replace('abc', '[a-z&&[^b]]', '_'); --> true, "XX", "_b_"
SELECT regexp_extract('price: 12', '(?<=: )(\\d+)'), split('aXbxc', '(?i)x', 2), 'é' RLIKE '\\w'; --> "12", ["a", "bxc"], false
SELECT repeat('a', 60) || 'b' RLIKE '(a+)+\\1$'; --! too much backtracking
--? Spark never ends
SELECT 'a' LIKE '\\a'; --! must come before
SELECT upper('straße'), lower('ΟΔΟΣ'), initcap('ǆa éB'), hex(reverse('e\u0301')); --> "STRASSE", "οδος", "ǅa Éb", "CC8165"
SELECT hex(substr(X'C3A9C3A9', 1, 2)), hex(left(X'C3A9', 1)), hex(lpad(X'C3A9', 3)); --> "C3A9", "C3", "00C3A9"
SELECT get_json_object('{"a":12345678.9}', '$.a'), get_json_object('{"a":[{"b":1},{"b":"x"}]}', '$.a[*].b'), get_json_object('{"a":1,}', '$.a');
--> "1.23456789E7", "[1,\"x\"]", null
SELECT string(2147483647F), string(2e23), string(CAST('1d' AS DOUBLE)); --> "2.14748365E9", "1.9999999999999998E23", "1.0"
SELECT to_date('1/5/24', 'M/d/yyyy'); --! is no time of the form
SELECT to_date('2024-1-5', 'yyyy-MM-dd'); --! is no time of the form
SELECT timestampdiff(month, DATE '2024-03-31', DATE '2024-04-30'), string(to_date('1/5/24', 'M/d/yy')); --> 0, "2024-01-05"
SELECT string(to_utc_timestamp('2024-11-03 01:30:00', 'America/New_York')); --> "2024-11-03 05:30:00"
SELECT string(INTERVAL 2 HOURS), string(INTERVAL 1 YEAR), typeof(INTERVAL '1 02' DAY TO HOUR);
--> "INTERVAL '02' HOUR", "INTERVAL '1' YEAR", "interval day to hour"
SELECT approx_count_distinct(id) FILTER (WHERE id < 1000), approx_count_distinct(id) FILTER (WHERE id < 1800), approx_count_distinct(id) FROM range(5000);
--> 1026, 1703, 4671
SELECT array(1, NULL) < array(1, 0), least(struct(1), struct(int(NULL))); --> true, {"col1": null}
SELECT count(*) FROM range(300) WHERE round(rand(), 1) NOT BETWEEN 0 AND 1 OR nullif(floor(rand() * 2), 0) = 0; --> 0
--? Spark 3.5 draws a new number for each use of the operand

SET TIME ZONE 'America/New_York';
SELECT unix_timestamp('2024-11-03 01:30:00'), string(TIMESTAMP '2024-03-10 02:30:00'); --> 1730611800, "2024-03-10 03:30:00"
SET TIME ZONE '+05:45';
SELECT from_unixtime(0); --> "1970-01-01 05:45:00"
SET TIME ZONE 'UTC';

SET spark.sql.decimalOperations.allowPrecisionLoss=false; --! is not supported
--? refused
SET spark.sql.caseSensitive=true; --! is not supported
--? refused
SET spark.sql.ansi.enabled=false; --! try_cast
--? refused
SET spark.sql.legacy.timeParserPolicy=LEGACY; --! is not supported
--? refused
SET spark.sql.legacy.timeParserPolicy=CORRECTED;
SET spark.sql.shuffle.partitions=1;
