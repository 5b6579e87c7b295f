-- Nulls, overflow and edge values of the functions beyond the common ones.

SELECT try_add(2147483647, 1), try_subtract(-128Y, 1Y), try_multiply(4611686018427387904L, 2), try_add(1, NULL), string(try_add(1.5, 2));
--> null, null, null, null, "3.5"
SELECT try_multiply(99999999999999999999999999999999999999, 2), try_add(99999999999999999999999999999999999999, 1); --> null, null
SELECT try_add(CAST('x' AS INT), 1); --! cannot cast 'x' to int
SELECT try_sum(v), try_avg(v) > 0 FROM VALUES (9223372036854775807L), (1L) t(v); --> null, true
SELECT try_to_timestamp('2024-02-30'), try_to_timestamp('x', 'yyyy'), try_to_number('1x', '99'), try_to_binary('zz'), try_to_binary('Q', 'base64');
--> null, null, null, null, null
SELECT string(to_number('<1,234.5>', '9,999.99PR')), string(to_number('-$07', 'S$00')), to_char(-5.5, 'S990.00'), to_char(1234, '999'), to_char(0.5, '9.99');
--> "-1234.50", "-7", "  -5.50", "###", "0.50"
SELECT to_number('1234', '999'); --! cannot cast '1234' to a number of the form 999
SELECT to_number('1', '9,,9'); --! is no number format
SELECT string(CAST(1.5 AS DECIMAL(38,18)) * CAST(2000000.25 AS DECIMAL(38,18))); --> "3000000.375000"
SELECT string(bround(2.5)), bround(3.5D), bround(-25, -1), string(ceil(-1.21, 1)), string(floor(-1.21, 1)), string(ceil(1, -2));
--> "2", 4.0, -20, "-1.2", "-1.3", "100"
SELECT shiftleft(1, 33), shiftright(-8L, 1), shiftrightunsigned(-1, 28), bit_count(-1), bit_get(-128Y, 7), conv('-1', 10, 16), conv('zz', 36, 10), factorial(21);
--> 2, -4, 15, 64, 1, "FFFFFFFFFFFFFFFF", "1295", null
SELECT conv('fffffffffffffffff', 16, 10); --! conv overflows
SELECT bit_get(1, 32); --! there is no bit 32
SELECT count(DISTINCT a), count(DISTINCT r) FROM (SELECT shuffle(array(1, 2, 3)) AS a, randn() AS r FROM range(500)); --> 6, 500
SELECT rand(7); --! a seed in rand is not supported
--? Spark has its own generator

SELECT regexp_count('a1b22', '\\d+'), regexp_substr('ab', 'x*'), regexp_instr('ab', 'b'), regexp_replace('aaa', 'a', 'b', 2), split('a,b,c', ',', 2);
--> 2, null, 2, "abb", ["a", "b,c"]
SELECT overlay('abcd' PLACING 'XY' FROM 2 FOR 1), mask('Éa1-', NULL), levenshtein('é😀', 'e😀'), soundex('Ashcraft'), luhn_check(''), decode(NULL, 1, 'a', NULL, 'b');
--> "aXYcd", "Éxn-", 1, "A261", false, "b"
SELECT parse_url('http://u@a_b/x?k=1', 'HOST'), parse_url('https://h:80/p?a=1&b=', 'QUERY', 'b'), url_decode('a+%C3%A9'), url_encode('a é~');
--> null, "", "a é", "a+%C3%A9%7E"
SELECT count(DISTINCT aes_encrypt(string(id * 0), '0123456789abcdef')), min(try_aes_decrypt(aes_encrypt('a', '0123456789abcdef'), 'fedcba9876543210')) FROM range(3); --> 3, null
SELECT parse_url('a b', 'HOST'); --! is no valid URL

SELECT string(dateadd(MONTH, 1, DATE '2024-01-31')), datediff(HOUR, TIMESTAMP '2024-01-01 00:00:00', TIMESTAMP '2024-01-02 00:59:00');
--> "2024-02-29 00:00:00", 24
SELECT datediff(day, DATE '2024-01-01'), string(date_add(day, 1)) FROM VALUES (DATE '2024-01-03') t(day); --> 2, "2024-01-04"
SELECT date_format(TIMESTAMP '2024-05-06 07:00:00', 'yy Q XXX Z'), string(to_timestamp('24-01-05 10+05:30', 'yy-MM-dd HHXXX')), string(from_utc_timestamp('2024-01-01', '+05:30'));
--> "24 2 Z +0000", "2024-01-05 04:30:00", "2024-01-01 05:30:00"
SELECT extract(HOUR FROM TIMESTAMP '2024-01-01 00:00:00' - TIMESTAMP '2024-01-02 03:00:00'), extract(YEAR FROM INTERVAL '-2-3' YEAR TO MONTH); --> -3, -2
SELECT extract(DAY FROM INTERVAL 30 HOURS); --! interval hour has no field DAY
SELECT string(sequence(DATE '2024-01-31', DATE '2024-04-01', INTERVAL 1 MONTH)), string(sequence(DATE '2024-01-02', DATE '2024-01-01'));
--> "[2024-01-31, 2024-02-29, 2024-03-31]", "[2024-01-02, 2024-01-01]"
SELECT sequence(DATE '2024-01-02', DATE '2024-01-01', INTERVAL 1 DAY); --! must lead to its end
SELECT string(make_timestamp(2024, 2, 29, 23, 59, 60)), string(make_dt_interval(0, 25)), string(DATE '2024-01-31' + make_interval(0, 1, 0, 1)), string(INTERVAL 1 MONTH / 2);
--> "2024-03-01 00:00:00", "INTERVAL '1 01:00:00' DAY TO SECOND", "2024-03-01", "INTERVAL '0-1' YEAR TO MONTH"
SELECT make_timestamp(2023, 2, 29, 0, 0, 0); --! there is no time 2023-2-29
SELECT string(make_timestamp(2023, 2, d, 0, 0, 0)) FROM VALUES (28), (29) t(d) WHERE d < 29; --> "2023-02-28 00:00:00"

SELECT stack(2, 'a', 1, 'b') AS (k, v);
--> "a", 1
--> "b", null
SELECT stack(2, 1, 'b'); --! has both int and string
SELECT j.* FROM VALUES ('{"a": [1, 2], "b": "x"}'), ('{'), (NULL) t(s) LATERAL VIEW json_tuple(s, 'a', 'b') j AS a, b;
--> "[1,2]", "x"
--> null, null
--> null, null
SELECT get_json_object('{"a":[{"b":1},{"b":2}]}', '$.a[*].b'), json_array_length('{}'), json_object_keys('{"b":1,"a":2}'); --> "[1,2]", null, ["b", "a"]
SELECT string(from_json('{"d":"31/01/2024"}', 'd DATE', map('dateFormat', 'dd/MM/yyyy', 'mode', 'FAILFAST'))), to_json(named_struct('a', int(NULL)), map('ignoreNullFields', 'false'));
--> "{2024-01-31}", "{\"a\":null}"
SELECT from_json('{}', 'a INT', map('allowComments', 'true')); --! the option allowcomments=true in from_json is not supported
--? Spark has the option

SELECT array_insert(array(1), 3, 9), array_insert(array(1), -3, 9), array_prepend(array(1), NULL), string(arrays_zip(array(1), array('a', 'b')));
--> [1, null, 9], [9, null, 1], [null, 1], "[{1, a}, {null, b}]"
SELECT aggregate(a, '', (s, x) -> concat(s, x), s -> length(s)), zip_with(a, array(10), (x, y) -> x + y), array_sort(a, (x, y) -> y - x)
FROM VALUES (array(1, 30, 2)), (array()), (NULL) t(a);
--> 4, [11, null, null], [30, 2, 1]
--> 0, [null], []
--> null, null, null
SELECT aggregate(array(1.5), 0, (s, x) -> s + x); --! but it starts with int
SELECT string(map_zip_with(map('a', 1), map('b', 2), (k, x, y) -> coalesce(x, -y))), string(map_filter(map(1, 2, 3, NULL), (k, v) -> v > k)); --> "{a -> 1, b -> -2}", "{1 -> 2}"
SELECT transform_keys(map(1, 1, 2, 2), (k, v) -> 0); --! unique

SELECT skewness(v), regr_slope(k, v), regr_count(k, v), mode(v), percentile(k, array(0, 0.25)), percentile_cont(0.5) WITHIN GROUP (ORDER BY k)
FROM VALUES (1, 0.1D), (2, 0.1D), (3, NULL) t(k, v);
--> null, null, 2, 0.1, [1.0, 1.5], 2.0
SELECT percentile(v, array(0.5, -0.5)) FROM VALUES (1) t(v); --! from 0 to 1
SELECT a, grouping_id() FROM VALUES (1, 2) t(a, b) GROUP BY ROLLUP (a, b);
--> 1, 0
--> 1, 1
--> null, 3

-- An array or a map meets a value only in a type that loses nothing, except that a float takes integers.
SELECT typeof(array_prepend(array(1), 1L)), typeof(array_append(array(1), 1.5F)), typeof(array_insert(array(CAST(1 AS DECIMAL(12,2))), 1, 1)), array_union(array(1), array());
--> "array<bigint>", "array<float>", "array<decimal(12,2)>", [1]
SELECT array_contains(array(1), 1.5), array_contains(array(16777217), 16777216F), map_contains_key(map(1, 'a'), 1.0); --> false, true, true
SELECT array_prepend(array(1), 1.5); --! does not take array<int> with decimal(2,1); CAST one of them
SELECT array_append(array(1.50), 1.5); --! CAST one of them
SELECT array_insert(array(1), 1, '1'); --! CAST one of them
SELECT array_remove(array('01'), 1); --! CAST one of them
SELECT array_position(array(array(1)), array(1.5)); --! CAST one of them
SELECT array_contains(array(DATE '2024-01-01'), '2024-01-01'); --! CAST one of them
SELECT array_contains(array(named_struct('a', 1)), named_struct('b', 1)); --! CAST one of them
SELECT array_union(array(1), array(1.5)); --! CAST one of them
SELECT element_at(map(1, 'a'), '1'); --! CAST one of them
SELECT array_contains(array(1), NULL); --! does not take (array<int>, void)
SELECT array_append(NULL, 1); --! does not take (void, int)
SELECT arrays_overlap(array(1), NULL); --! does not take (array<int>, void)
-- A subscript takes the type of the keys.
SELECT map('01', 'a')[1], map('1', 'a')[1], map(1, 'a')[1.5], map(1, 'a')['1'], map(DATE '2024-01-01', 'a')[TIMESTAMP '2024-01-01 10:00:00']; --> null, "a", "a", "a", "a"
SELECT json_tuple('{"a": 1}', 'a', string(NULL)); --> "1", null
SELECT json_tuple('{"a": 1}', 'a', NULL); --! does not take (string, string, void)
SELECT json_tuple('{"1": 1}', 1); --! does not take (string, int)
SELECT format_string('%-4s|%5d|%-3d|%6.2f|%1s|%5s|%3s', 'ab', 12, 3, 1.5D, 'long', NULL, '😀'); --> "ab  |   12|3  |  1.50|long| null| 😀"
SELECT format_string('%-05d', 1); --! %-05d for int is not supported

-- A null argument comes before the error of another.
SELECT split_part('a', s, 0), element_at(l, zero), try_element_at(l, zero), l[zero - 1], str_to_map('a:1', ',', s)
FROM VALUES (string(NULL), CAST(NULL AS ARRAY<INT>), 0) t(s, l, zero); --> null, null, null, null, null
SELECT string(big % 99.995), string(-big % 99.995), string(big % 0.1), string(1.5 % big) FROM VALUES (99999999999999999999999999999999999999) t(big);
--> "5.445", "-5.445", "0.0", "1.5"
SELECT get_json_object('["😀", 1]', '$[*]'), get_json_object('["😀", 1]', '$'); --> "[\"😀\",1]", "[\"\\uD83D\\uDE00\",1]"
