CREATE TEMPORARY VIEW a AS SELECT * FROM VALUES (1, 'x', 10), (2, 'x', 20), (3, 'y', NULL) t(id, g, v);
CREATE OR REPLACE TEMP VIEW b (id, w) AS VALUES (2, 'two'), (4, 'four');
SELECT g, sum(v) AS total FROM a GROUP BY g HAVING total > 5; --> "x", 30
SELECT upper(g) AS u, count(*) FROM a GROUP BY u ORDER BY count(*) DESC LIMIT 1; --> "X", 2
SELECT id % 2, sum(v) AS v FROM a GROUP BY 1 ORDER BY v;
--> 1, 10
--> 0, 20
SELECT g, max(id) FROM a WHERE id > 2 GROUP BY ALL; --> "y", 3
SELECT g, count(*), grouping(g) FROM a GROUP BY ROLLUP (g);
--> "x", 2, 0
--> "y", 1, 0
--> null, 3, 1
SELECT DISTINCT g FROM a ORDER BY g DESC LIMIT 1 OFFSET 1; --> "x"
SELECT id + 1 AS next, next * 2 FROM a WHERE id = 1; --> 2, 4
SELECT * FROM a JOIN b USING (id); --> 2, "x", 20, "two"
SELECT id, w FROM a NATURAL FULL OUTER JOIN b WHERE id > 2;
--> 3, null
--> 4, "four"
SELECT b.*, a.g FROM a RIGHT JOIN b ON a.id = b.id WHERE a.id IS NULL; --> 4, "four", null
SELECT id FROM a LEFT SEMI JOIN b ON a.id = b.id; --> 2
SELECT count(*) FROM a ANTI JOIN b ON a.id = b.id; --> 2
SELECT count(*) FROM a, b CROSS JOIN range(3); --> 18
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.id = a.id) AND id IN (SELECT id FROM b) AND v = (SELECT max(v) FROM a); --> 2
SELECT id FROM a WHERE (id, g) IN (SELECT id, 'x' FROM b); --> 2
WITH c AS (SELECT id FROM a), d (n) AS (SELECT max(id) FROM c) SELECT n, (SELECT count(*) FROM c) FROM d; --> 3, 3
SELECT id FROM a UNION SELECT id FROM b EXCEPT SELECT 1L ORDER BY id DESC LIMIT 2;
--> 4
--> 3
(SELECT id FROM a ORDER BY id LIMIT 1) UNION ALL (SELECT id FROM a INTERSECT SELECT id FROM b);
--> 1
--> 2
SELECT id, p, e FROM b LATERAL VIEW posexplode(split(w, 'w')) s AS p, e WHERE id = 2;
--> 2, 0, "t"
--> 2, 1, "o"
SELECT id, e FROM b LATERAL VIEW OUTER explode(filter(array(id), x -> x > 2)) s AS e;
--> 2, null
--> 4, 4
SELECT explode(map('k', 1)); --> "k", 1
SELECT s.*, s.n.m, items.k FROM (SELECT named_struct('n', named_struct('m', 1)) AS s, array(named_struct('k', 5)) AS items); --> {"m": 1}, 1, [5]

SELECT id,
  nope FROM a; --! column 3: there is no column nope among id, g, v
SELECT id FROM a, b; --! column 8: the column id is ambiguous
SELECT g, v FROM a GROUP BY g; --! column 11: the column v must be in GROUP BY
SELECT 1 FROM a WHERE sum(v) > 1; --! column 23: sum cannot be used here
SELECT 'é' + array(1); --! column 12: + does not take (string, array<int>)
SELECT 1 FROM a WHERE; --! column 22: expected an expression
--? Spark takes WHERE for an alias
SELECT * FROM missing; --! column 15: there is no table missing
CREATE OR REPLACE TEMP VIEW b AS SELECT * FROM b; --! refers to itself
DROP VIEW a;
DROP VIEW b;

CREATE TEMPORARY VIEW lists AS SELECT * FROM VALUES (1, array(1, 2)), (2, array()), (2, NULL) t(k, l);
SELECT k, e FROM lists, LATERAL explode(l) x(e) ORDER BY e;
--> 1, 1
--> 1, 2
SELECT k, n, twice FROM lists, LATERAL (SELECT count(*) AS n FROM range(2) WHERE id = k), LATERAL (SELECT n * 2 AS twice);
--> 1, 1, 2
--> 2, 0, 0
--> 2, 0, 0
SELECT k, id FROM lists LEFT JOIN LATERAL (SELECT id FROM range(2) WHERE id = k) x ON true;
--> 1, 1
--> 2, null
--> 2, null
SELECT k FROM lists RIGHT JOIN LATERAL (SELECT k + 1 AS y) ON true; --! LATERAL needs an inner, left or cross join
SELECT k FROM lists LEFT JOIN LATERAL explode(l); --! write LATERAL VIEW OUTER
--? Spark drops the rows with no element
SELECT u FROM lists LATERAL VIEW explode(array(uuid(), string(k))) x AS u; --! LATERAL takes no random value
--? Spark has a value for each row
SELECT count(DISTINCT u) FROM (SELECT array(uuid()) AS l FROM lists) LATERAL VIEW explode(l) x AS u; --> 3
SELECT (SELECT regr_count(id, id) FROM range(2) WHERE id = k) FROM lists WHERE l IS NULL; --> 0
DROP VIEW lists;
