CREATE TEMPORARY VIEW sales AS SELECT * FROM VALUES
  ('a', 1, 10, 'x'), ('a', 1, 5, 'y'), ('a', 2, NULL, 'z'), ('b', 2, 7, NULL), ('b', NULL, 1, 'w') t(shop, q, n, note);

SELECT shop, `1`, two, `null` FROM (SELECT shop, q, n FROM sales) PIVOT (sum(n) FOR q IN (1, 2 AS two, NULL));
--> "a", 15, null, null
--> "b", null, 7, 1
-- Without rows, a count is null among numbers and 0 beside text.
SELECT * FROM (SELECT shop, q FROM sales) PIVOT (count(*) FOR q IN (1, 2));
--> "a", 2, 1
--> "b", null, 1
SELECT shop, `1_c`, `1_m` FROM (SELECT shop, q, note FROM sales) PIVOT (count(*) AS c, max(note) AS m FOR q IN (1));
--> "a", 2, "y"
--> "b", 0, null
SELECT a1, `{b, 2}` FROM (SELECT shop, q, n FROM sales) PIVOT (sum(n) + 1 FOR (shop, q) IN (('a', 1) AS a1, ('b', 2))); --> 16, 8
-- A column is named after the value as it was written.
SELECT `1`, `2.0` FROM (SELECT q * 1.0 AS q, n FROM sales) PIVOT (sum(n) FOR q IN (1, 2.0)); --> 15, 7
SELECT `{a, 1.0}` FROM (SELECT shop, q, n FROM sales) PIVOT (sum(n) FOR (shop, q) IN (('a', 1.0))); --> 15
SELECT * FROM sales PIVOT (n FOR q IN (1)); --! PIVOT takes aggregates

SELECT * FROM (SELECT shop, q, n FROM sales WHERE note IN ('z', 'w')) UNPIVOT (v FOR name IN (q AS quarter, n));
--> "a", "quarter", 2
--> "b", "n", 1
SELECT u.name, u.v FROM sales UNPIVOT INCLUDE NULLS (v FOR name IN (q, n)) u WHERE note = 'z';
--> "q", 2
--> "n", null
SELECT * FROM VALUES (1, 'a', 2L, NULL, NULL, NULL) t(a, b, c, d, e, f) UNPIVOT ((x, y) FOR name IN ((a, b), (c, d) AS second, (e, f)));
--> "a_b", 1, "a"
--> "second", 2, null
SELECT * FROM sales UNPIVOT (v FOR name IN (n, note)); --! mix text and other types
SELECT * FROM (SELECT named_struct('a', 1) AS s) UNPIVOT (v FOR name IN (s.a)); --! not the fields of a struct

SELECT shop, note FROM sales QUALIFY row_number() OVER (PARTITION BY shop ORDER BY n DESC) = 1;
--? QUALIFY is not in Spark 3.5
--> "a", "x"
--> "b", null
SELECT shop, rank() OVER (ORDER BY sum(n)) AS r FROM sales GROUP BY shop QUALIFY r = 1; --> "b", 1
--? QUALIFY is not in Spark 3.5
SELECT * FROM (SELECT * FROM sales QUALIFY row_number() OVER (PARTITION BY shop ORDER BY n DESC) = 1) WHERE n = 5;
--? QUALIFY is not in Spark 3.5
SELECT shop FROM sales QUALIFY n = 1; --! QUALIFY needs a window function
SELECT s.* EXCEPT (Q, s.note) FROM sales s WHERE n = 7; --> "b", 7
--? * EXCEPT is not in Spark 3.5
SELECT * EXCEPT (n, q, note), sum(n) FROM sales GROUP BY shop HAVING shop = 'a'; --> "a", 15
--? * EXCEPT is not in Spark 3.5
SELECT * EXCEPT (nothing) FROM sales; --! there is no column nothing
DROP VIEW sales;
