SELECT coalesce(NULL, 1, 2L), nvl(NULL, 'a'), nvl2(NULL, 1, 2), nullif(1, 1), if(1 > 2, 'a', 'b'), greatest(1, NULL, 3), least(2, 1); --> 1, "a", 2, null, "b", 3, 1
SELECT CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END, 2 BETWEEN 1 AND 3, 2 IN (1, NULL), NOT true, isnan(1D), nanvl(double('NaN'), 1); --> "b", true, null, false, false, 1.0
SELECT abs(-2), - -2, -(1 + 1), sign(-3), ~1, 6 & 3, 6 | 3, pow(2, 3), cbrt(8), exp(0), log(2, 8), log2(8), log10(100), ceil(1.2D); --> 2, 2, -2, -1.0, -2, 2, 7, 8.0, 2.0, 1.0, 3.0, 3.0, 2.0, 2
SELECT sin(0), cos(0), tan(0), asin(0), acos(1), atan(0), atan2(0, 1), degrees(pi()), radians(0), round(e(), 2), rand() < 1, length(uuid()); --> 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 180.0, 0.0, 2.72, true, 36
SELECT length('é'), octet_length('é'), length(X'0102'), upper('a'), lower('A'), initcap('aB cD'), right('abc', 2), btrim('xax', 'x'), rtrim('a '); --> 1, 2, 2, "A", "a", "Ab Cd", "bc", "a", "a"
SELECT lpad('a', 3, 'xy'), rpad('abc', 2), repeat('a', 2), space(1), reverse('ab'), replace('aba', 'a'), replace('aba', 'a', 'c'), translate('abc', 'ab', 'x'); --> "xya", "ab", "aa", " ", "ba", "b", "cbc", "xc"
SELECT instr('abc', 'c'), locate('c', 'abc'), position('b' IN 'abc'), contains('abc', 'b'), startswith('abc', 'b'), endswith('abc', 'c'); --> 3, 3, 2, true, false, true
SELECT split_part('a,b', ',', -1), split_part(NULL, ',', 1), substring_index('a.b.c', '.', 2), substring_index('a.b.c', '.', -1), ascii('a'), chr(97); --> "b", null, "a.b", "c", 97, "a"
SELECT hex(255), hex('a'), string(unhex('61')), base64('a'), string(unbase64('YQ==')), left(md5('a'), 6), left(sha1('a'), 6), left(sha2('a', 256), 6); --> "FF", "61", "a", "YQ==", "a", "0cc175", "86f7e4", "ca9781"
SELECT get_json_object('{"a": {"b": [1, "x"]}}', '$.a.b[1]'), get_json_object('no', '$.a'), regexp_extract_all('a1b2', '(\\d)'); --> "x", null, ["1", "2"]
SELECT year(d), quarter(d), month(d), day(d), dayofyear(d), weekofyear(d), hour(d), minute(d), second(d), extract(YEAR FROM d), string(date_part('second', d))
FROM VALUES (TIMESTAMP '2024-02-10 03:04:05.5') t(d); --> 2024, 1, 2, 10, 41, 6, 3, 4, 5, 2024, "5.500000"
SELECT string(date_add(d, 1)), string(date_sub(d, 1)), string(add_months(d, 1)), string(last_day(d)), string(trunc(d, 'MM')), string(date_trunc('YEAR', d)), unix_date(d)
FROM VALUES (make_date(2024, 1, 31)) t(d); --> "2024-02-01", "2024-01-30", "2024-02-29", "2024-01-31", "2024-01-01", "2024-01-01 00:00:00", 19753
SELECT unix_seconds(timestamp_millis(-1)), unix_millis(timestamp_seconds(2)), unix_micros(timestamp_micros(7)), string(date_from_unix_date(1)), unix_timestamp('1970-01-02', 'yyyy-MM-dd');
--> -1, 2000, 7, "1970-01-02", 86400
SELECT string(from_utc_timestamp(t, 'Asia/Tokyo')), string(to_utc_timestamp(t, 'Asia/Tokyo')), string(timestampadd(HOUR, 2, t)), timestampdiff(DAY, t, '2024-01-03 11:00:00')
FROM VALUES (to_timestamp('2024-01-01 12:00:00')) t(t); --> "2024-01-01 21:00:00", "2024-01-01 03:00:00", "2024-01-01 14:00:00", 1
SELECT now() = current_timestamp, current_date() > DATE '2024-01-01'; --> true, true
SELECT get(a, 9), try_element_at(a, 9), array_append(a, 4), array_distinct(a), array_compact(a), array_min(a), array_max(a), sort_array(a), array_sort(a), reverse(a), slice(a, -2, 1), array_join(a, '-')
FROM VALUES (array(3, NULL, 1, 3)) t(a);
--> null, null, [3, null, 1, 3, 4], [3, null, 1], [3, 1, 3], 1, 3, [null, 1, 3, 3], [1, 3, 3, null], [3, 1, null, 3], [1], "3-1-3"
SELECT flatten(array(array(1), array(2))), sequence(3, 1), sequence(1, 5, 2), map_keys(map('a', 1)), map_values(map('a', 1)), map_contains_key(map('a', 1), 'b');
--> [1, 2], [3, 2, 1], [1, 3, 5], ["a"], [1], false
SELECT transform(array(1, 2), (x, i) -> x * 10 + i), filter(array(1, 2), x -> x > 1), exists(array(1), x -> x = 1), forall(array(1, 2), x -> x = 1);
--> [10, 21], [2], true, false
SELECT count(*), count(DISTINCT x), count(x, y), count_if(x > 1), sum(x), avg(x), min(y), max_by(y, x), min_by(y, -x), every(x > 1), any(x > 1), bit_or(x), sum(x) FILTER (WHERE x > 1)
FROM VALUES (1, 'a'), (1, NULL), (4, 'c') t(x, y); --> 3, 2, 2, 1, 6, 2.0, "a", "c", "c", false, true, 5, 4
SELECT variance(x), var_pop(x), stddev_pop(x), median(x), percentile(x, 0.25), percentile_approx(x, 0.5), corr(x, x), covar_pop(x, x) FROM VALUES (1), (3) t(x);
--> 2.0, 1.0, 1.0, 2.0, 1.5, 1, 1.0, 1.0
SELECT x, row_number() OVER w, rank() OVER (ORDER BY y), dense_rank() OVER (ORDER BY y), ntile(2) OVER w, lag(x) OVER w, lead(x, 1, 0) OVER w,
  last(y) IGNORE NULLS OVER w, sum(x) OVER (ORDER BY x ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), count(*) OVER (PARTITION BY y)
FROM VALUES (1, 'a'), (2, NULL), (3, 'a') t(x, y) WINDOW w AS (ORDER BY x);
--> 1, 1, 2, 2, 1, null, 2, "a", 1, 2
--> 2, 2, 1, 1, 1, 1, 3, "a", 3, 1
--> 3, 3, 2, 2, 2, 2, 0, "a", 5, 2
SELECT sinh(0), cosh(0), tanh(0), bit_length('é'), find_in_set('b', 'a,b'), find_in_set('c', 'a,b'), find_in_set(NULL, 'a'), elt(2, 'a', 'b'), decode(encode('é', 'UTF-8'), 'utf-8');
--> 0.0, 1.0, 0.0, 16, 2, 0, null, "b", "é"
SELECT elt(3, 'a', 'b'); --! elt has no argument 3
SELECT locate('a', 'aéa', 2), locate('a', 'aéa', 4), locate('a', 'a', 0), locate('', 'abc', 2), locate('a', 'a', NULL), locate(NULL, 'a', 1); --> 3, 0, 0, 1, 0, null
SELECT format_number(1234567.895, 2), format_number(0.125D, 2), format_number(2.675D, 2), format_number(999.5, 0), format_number(-0.001D, 1), format_number(12, 1), format_number(1e20, 1), format_number(1, -1), format_number(0.5, 0);
--> "1,234,567.90", "0.12", "2.67", "1,000", "-0.0", "12.0", "100,000,000,000,000,000,000.0", null, "0"
SELECT format_string('%s-%03d %d%% %.2f %f', 'a', -7, 5L, 2.675D, -1e-9), printf('%s|%s|%05d|%.2f', NULL, 1e7, int(NULL), double(NULL));
--> "a--07 5% 2.68 -0.000000", "null|1.0E7| null|nu"
SELECT format_string('%s %s', 1); --! %s has no argument
SELECT months_between('1997-02-28 10:30:00', '1996-10-30'), months_between(DATE '2024-02-29', DATE '2024-03-31'), months_between('2024-01-01', '2024-01-02', false), months_between(NULL, '2024-01-01');
--> 3.94959677, -1.0, -0.03225806451612903, null
SELECT string(next_day('2024-01-01', 'Mon')), string(next_day('2024-01-01', 'TU')), string(next_day('2024-01-01', 'sunday')), next_day('2024-01-01', NULL); --> "2024-01-08", "2024-01-02", "2024-01-07", null
SELECT next_day('2024-01-01', 'mond'); --! mond is not a day of the week
SELECT array_union(a, b), array_intersect(a, b), array_except(a, b), array_remove(a, 3), arrays_overlap(a, b), arrays_overlap(a, array(9)), arrays_overlap(array(1), array(9)), array_repeat('x', 2), array_repeat(1, -1)
FROM VALUES (array(3, NULL, 1, 3), array(2L, 1, NULL)) t(a, b);
--> [3, null, 1, 2], [null, 1], [3], [null, 1], true, null, false, ["x", "x"], []
SELECT array_union(a, n), array_intersect(a, n), array_except(a, n), array_remove(a, int(NULL)), arrays_overlap(a, n) FROM VALUES (array(1), CAST(NULL AS ARRAY<INT>)) t(a, n); --> null, null, null, null, null
SELECT string(map_entries(map('a', 1))), string(map_from_entries(array(struct(1, 'a')))), string(map_concat(map('a', 1), map('b', 2L))), string(str_to_map('a:1:2,b')), string(str_to_map('a=1; b=', '; *', '='));
--> "[{a, 1}]", "{1 -> a}", "{a -> 1, b -> 2}", "{a -> 1:2, b -> null}", "{a -> 1, b -> }"
SELECT map_concat(map('a', 1), map('a', 2)); --! unique
SELECT crc32('Spark'), hash('Spark', array(123), 2), xxhash64('Spark', array(123), 2), hash(NULL), hash(0D) = hash(-0D);
--> 1557323817, -1321691492, 5602566077635097486, 42, true
SELECT hash(*), xxhash64(*) FROM VALUES (true, 1Y, -5L, -0.05, 1.1F, 1e300, double('NaN'), 'héé', '', X'FF', DATE '1960-01-01', TIMESTAMP '2024-01-01 01:02:03.4', TIMESTAMP_NTZ '2024-01-01 01:02:03', struct(1, array('a', NULL)), array_repeat(1, 0));
--> 1424325597, -7109043891505256808
SELECT to_json(named_struct('a"', 'é\n"\u001f', 'n', int(NULL), 'l', array(1e7, NULL, double('NaN')), 'm', map(1, true, 2, NULL), 'x', X'FF', 'e', array_repeat(1, 0), 's', named_struct('n', int(NULL))));
--> "{\"a\\\"\":\"é\\n\\\"\\u001F\",\"l\":[1.0E7,null,\"NaN\"],\"m\":{\"1\":true,\"2\":null},\"x\":\"/w==\",\"e\":[],\"s\":{}}"
SELECT to_json(struct(0.50, 0.00000012, CAST(0 AS DECIMAL(9, 8)), DATE '2024-01-02', TIMESTAMP '2024-01-02 03:04:05.6789', TIMESTAMP_NTZ '2024-01-02 03:04:05')), to_json(CAST(NULL AS ARRAY<INT>));
--> "{\"col1\":0.50,\"col2\":1.2E-7,\"col3\":0E-8,\"col4\":\"2024-01-02\",\"col5\":\"2024-01-02T03:04:05.678Z\",\"col6\":\"2024-01-02T03:04:05.000\"}", null
SELECT string(from_json(j, 'a INT, `b/0` ARRAY<STRUCT<c: DOUBLE>>, m MAP<STRING, BOOLEAN>, s STRING, d DECIMAL(5, 2), t TIMESTAMP, x BINARY'))
FROM VALUES ('{"A": 2, "a": -1, "b/0": [{"c": 1}, null, {}], "m": {"k": true, "l": null}, "s": {"raw": [1, "é"]}, "d": 1.005, "t": "2024-01-02T03:04:05+01:00", "x": "YQ=="}'), ('{"s": "\\u00e9"}'), (' '), (NULL) t(j);
--> "{-1, [{1.0}, null, {null}], {k -> true, l -> null}, {\"raw\":[1,\"é\"]}, 1.01, 2024-01-02 02:04:05, a}"
--> "{null, null, null, é, null, null, null}"
--> null
--> null
SELECT from_json('[[1], []]', 'array<array<long>>'), from_json('{"a": {"0": 7}}', 'struct<a: struct<`0`: int>>').a.`0`; --> [[1], []], 7
SELECT string(try_divide(99.995, 12)), try_divide(1.5, 0); --> "8.332917", null
SELECT corr(x, x) FROM VALUES (1) t(x); --> null
SELECT corr(x, 1) FROM VALUES (1), (2) t(x); --! division by zero
SELECT '2024-11-03' + INTERVAL 1 MONTH; --! interval
