-- Permanent views, Parquet tables and copies of tables, as Spark has them.

CREATE TABLE t (id INT, v STRING, n INT, p STRING) USING hudi PARTITIONED BY (p) TBLPROPERTIES (primaryKey = 'id', preCombineField = 'n');
INSERT INTO t VALUES (1, 'a', 5, 'x');
CREATE VIEW whole AS SELECT * FROM t;
CREATE VIEW named (k COMMENT 'the key', w) COMMENT 'two columns' TBLPROPERTIES ('a' = 'b') AS SELECT id, v FROM whole;
INSERT INTO t BY NAME SELECT 'y' AS p, 6 AS n, 'b' AS v, 2 AS id;
ALTER TABLE t ADD COLUMNS (extra INT);
SELECT id, p FROM whole WHERE n = 6; --> 2, "y"
SELECT extra FROM whole; --! extra
ALTER VIEW named SET TBLPROPERTIES ('c' = 'd');
ALTER VIEW named UNSET TBLPROPERTIES ('a');
ALTER VIEW named UNSET TBLPROPERTIES ('a'); --! has no property a
ALTER VIEW named RENAME TO whole; --! there is already a view whole
ALTER VIEW named RENAME TO pairs;
SELECT * FROM named; --! there is no table named
SHOW TBLPROPERTIES pairs; --> "c", "d"
DESCRIBE pairs;
--> "k", "int", "the key"
--> "w", "string", null
SELECT * FROM pairs WHERE k = 1; --> 1, "a"
ALTER VIEW t RENAME TO u; --! write ALTER TABLE
SELECT id FROM t FOR SYSTEM_TIME AS OF '2999-01-01 00:00:00' x WHERE x.n = 5; --> 1
SELECT id FROM whole SYSTEM_TIME AS OF '2999-01-01'; --! history

CREATE TABLE twin LIKE t USING hudi;
INSERT INTO twin VALUES (1, 'a', 5, 9, 'x');
SELECT extra, _hoodie_record_key, _hoodie_partition_path FROM twin; --> 9, "1", "p=x"
CREATE TABLE flat USING hudi TBLPROPERTIES (primaryKey = 'k') AS SELECT * FROM pairs;
CREATE TABLE export LIKE flat USING parquet;
INSERT INTO export SELECT * FROM flat;
SELECT _hoodie_record_key, w FROM export WHERE k = 2; --> "2", "b"
DROP VIEW pairs;
DROP VIEW whole;
DROP TABLE twin;
DROP TABLE flat;
DROP TABLE t;

-- A view keeps the types that it was created with.
CREATE TABLE b (id INT, n BIGINT, x STRING, m DECIMAL(10,2), w DECIMAL(12,2), d DATE, at TIMESTAMP, l ARRAY<DOUBLE>, s STRUCT<a: INT, b: INT>, gone INT) USING parquet;
CREATE VIEW widened AS SELECT n, x, w, at, l FROM b;
CREATE VIEW of_id AS SELECT id FROM b;
CREATE VIEW of_m AS SELECT m FROM b;
CREATE VIEW of_d AS SELECT d FROM b;
CREATE VIEW of_s AS SELECT s FROM b;
CREATE VIEW of_all AS SELECT * FROM (SELECT * FROM b);
DROP TABLE IF EXISTS b;
SELECT * FROM widened; --! there is no table b
CREATE TABLE b USING parquet AS SELECT 2147483647 AS n, 1L AS id, 9 AS x, 1.2345 AS m, 3 AS w,
  TIMESTAMP '2024-01-01 10:00:00' AS d, DATE '2024-01-01' AS at, array(1) AS l, named_struct('b', 1, 'a', 2) AS s;
SELECT n + 1, x, x < '10', string(w), string(at), string(l) FROM widened; --> 2147483648, "9", false, "3.00", "2024-01-01 00:00:00", "[1.0]"
SELECT * FROM of_id; --! was int, but its query now gives bigint
SELECT * FROM of_m; --! was decimal(10,2)
SELECT * FROM of_d; --! was date
SELECT * FROM of_s; --! was struct<a:int,b:int>
--? Spark swaps the fields
SELECT n FROM of_all; --! create it again
ALTER VIEW of_id AS SELECT id FROM b;
SELECT typeof(id) FROM of_id; --> "bigint"

CREATE TABLE q (a INT COMMENT 'first', b STRING, s STRUCT<x: INT, y: INT>) USING parquet;
INSERT INTO q VALUES (1.9, 5, NULL);
INSERT INTO q VALUES ('2', 'x', NULL); --! only with a CAST
INSERT INTO q (b, a) VALUES ('listed', 3);
INSERT INTO q BY NAME SELECT 'named' AS b, 4 AS a;
INSERT INTO q BY NAME SELECT named_struct('y', 1, 'x', 2) AS s, 'all' AS b, 5 AS a;
INSERT INTO q BY NAME SELECT 1 AS nothing; --! has no column nothing
SELECT a, b, s.x FROM q ORDER BY a;
--> 1, "5", null
--> 3, "listed", null
--> 4, "named", null
--> 5, "all", 2
DESCRIBE q a;
--> "col_name", "a"
--> "data_type", "int"
--> "comment", "first"
-- A staging table takes the place of the old one.
CREATE TABLE staging LIKE q;
INSERT OVERWRITE staging SELECT * FROM q WHERE a > 4;
ALTER TABLE q RENAME TO old;
ALTER TABLE staging RENAME TO q;
SELECT a, input_file_name() LIKE 'file:///%/q/part-%.parquet' FROM q; --> 5, true
SELECT count(*) FROM old; --> 4
TRUNCATE TABLE old;
SELECT count(a) FROM old; --> 0
CREATE TABLE padded (c ARRAY<CHAR(3)>) USING parquet; --! CHAR(n)
--? Spark pads the text

CREATE DATABASE IF NOT EXISTS noted COMMENT 'a note' WITH DBPROPERTIES (a = 'b');
ANALYZE TABLES IN noted COMPUTE STATISTICS;
DROP DATABASE noted RESTRICT;
ANALYZE TABLES IN noted COMPUTE STATISTICS; --! there is no database noted
