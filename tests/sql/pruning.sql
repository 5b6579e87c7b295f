-- departs from Hudi
CREATE TABLE t (id INT, d DECIMAL(5,2), day DATE, at TIMESTAMP, x DOUBLE, p STRING) USING hudi PARTITIONED BY (p)
TBLPROPERTIES (${shape}, primaryKey = 'id');
INSERT INTO t SELECT id, id / 2, DATE '2024-01-01' + int(id), timestamp_seconds(id * 3600), id, concat('p', id) FROM range(1, 5);
EXPLAIN SELECT * FROM t WHERE p = 'p1' OR 3 < id;
--> "select"
--> "scan default.t: 2 files read, 2 skipped, by \"p\" = 'p1' OR 3 < \"id\""
EXPLAIN DELETE FROM t WHERE day <= date_add('2024-01-01', 2) AND d IN (0.5, 9) AND id + 1 = 2;
--> "delete on default.t"
--> "scan default.t: 1 file read, 3 skipped, by \"day\" <= '2024-01-03' AND \"d\" IN (0.50, 9.00)"
EXPLAIN MERGE INTO t USING (SELECT 2 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE;
--> "upsert on default.t"
--> "scan default.t: 1 file read, 3 skipped, by \"id\" = 2"
EXPLAIN MERGE INTO t USING (SELECT int(id) AS id FROM range(4, 2000)) s ON t.id = s.id WHEN MATCHED THEN DELETE;
--> "upsert on default.t"
--> "scan default.t: 1 file read, 3 skipped, by \"id\" >= 4 AND \"id\" <= 1999"
EXPLAIN MERGE INTO t USING (SELECT 2 AS id WHERE false) s ON t.id = s.id WHEN MATCHED THEN DELETE;
--> "upsert on default.t"
--> "scan default.t: 0 files read, 4 skipped, by false"
SET TIME ZONE 'Asia/Tokyo';
EXPLAIN SELECT * FROM t WHERE (at BETWEEN '1970-01-01 10:00:00.5' AND '1970-01-01 11:00:00' OR p = 'it\'s') AND x IS NOT NULL;
--> "select"
--> "scan default.t: 1 file read, 3 skipped, by ((\"at\" >= '1970-01-01 01:00:00.5' AND \"at\" <= '1970-01-01 02:00:00') OR \"p\" = 'it''s') AND \"x\" IS NOT NULL"
SELECT id FROM t WHERE at = '1970-01-01 11:00:00' AND x >= 2 AND x < double('inf') AND p LIKE 'p%' AND id > 1.5; --> 2

-- A filter must not reach a scan through a limit, a window, an outer join or a shared query.
SELECT id FROM (SELECT id FROM t ORDER BY id LIMIT 1) WHERE id > 1;
SELECT n FROM (SELECT id, row_number() OVER (ORDER BY id) AS n FROM t) WHERE id = 3; --> 3
SELECT r.id FROM range(1, 6) r LEFT JOIN t ON r.id = t.id WHERE t.id IS NULL; --> 5
WITH c AS (SELECT id FROM t) SELECT count(*) FROM c a, c b WHERE a.id = 1; --> 4
SELECT count(*) FROM t WHERE NOT EXISTS (SELECT 1 FROM range(1) WHERE t.id = 1); --> 3
SELECT count(*) FROM t WHERE NOT (id = 1 AND p = 'p1'); --> 3

-- Negations, null-safe equality, and dates against the session's midnights.
INSERT INTO t (id) VALUES (5);
EXPLAIN SELECT * FROM t WHERE NOT (id = 1 OR p IN ('p2', 'p3')) AND id <=> 4;
--> "select"
--> "scan default.t: 1 file read, 4 skipped, by \"id\" <> 1 AND \"p\" NOT IN ('p2', 'p3') AND \"id\" = 4 AND \"id\" IS NOT NULL"
SELECT count(*) FROM t WHERE NOT p <=> 'p1'; --> 4
SELECT id FROM t WHERE NULL <=> p; --> 5
SELECT count(*) FROM t WHERE p NOT IN ('p1', NULL); --> 0
SELECT count(*) FROM t WHERE NOT (p = 'p1' AND id + 1 = 9); --> 5
SELECT count(*) FROM t WHERE (p = 'p1') IS NOT TRUE; --> 4
SELECT count(*) FROM t WHERE p NOT LIKE '%1' AND id NOT BETWEEN 2 AND 3; --> 1
EXPLAIN DELETE FROM t WHERE day < TIMESTAMP '2024-01-03 00:00:00';
--> "delete on default.t"
--> "scan default.t: 1 file read, 4 skipped, by \"day\" < '2024-01-03'"
SELECT count(*) FROM t WHERE day < TIMESTAMP '2024-01-03 00:00:01'; --> 2
SELECT id FROM t WHERE day IN (TIMESTAMP '2024-01-02 15:00:00Z', TIMESTAMP '2024-01-04 09:00:00'); --> 2
SELECT id FROM t WHERE day >= TIMESTAMP_NTZ '2024-01-04 00:00:01'; --> 4
INSERT INTO t (id, day, p) VALUES (6, DATE '2018-11-04', 'p6'), (7, DATE '2011-12-30', 'p7');
SET TIME ZONE 'America/Sao_Paulo';
SELECT id FROM t WHERE day = TIMESTAMP '2018-11-04 01:00:00'; --> 6
SET TIME ZONE 'Pacific/Apia';
SELECT id FROM t WHERE day = TIMESTAMP '2011-12-31 00:00:00'; --> 7
