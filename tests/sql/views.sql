-- departs from Hudi
-- Permanent views, Parquet tables, and tables that replace or copy others.

CREATE TABLE t (id INT NOT NULL COMMENT 'the key', v STRING, ts INT, p STRING) USING hudi PARTITIONED BY (p)
TBLPROPERTIES (type = 'mor', primaryKey = 'id', preCombineField = 'ts', 'hoodie.write.table.version' = '8', note = 'n');
INSERT INTO t VALUES (1, 'a', 5, 'x'), (2, 'b', 5, 'y');
CREATE VIEW all_of AS SELECT * EXCEPT (_hoodie_commit_time, _hoodie_commit_seqno, _hoodie_record_key, _hoodie_partition_path, _hoodie_file_name) FROM t;
CREATE VIEW named (k COMMENT 'c', text) AS SELECT id, concat(v, '\'=\n#') -- a comment
  FROM all_of WHERE id = 1;
CREATE VIEW named AS SELECT 1; --! there is already a view named
CREATE VIEW IF NOT EXISTS named AS SELECT 1;
CREATE OR REPLACE VIEW t AS SELECT 1; --! there is already a table t
CREATE TABLE named (id INT) USING hudi; --! there is already a view named
CREATE OR REPLACE VIEW all_of AS SELECT k FROM named; --! would refer to itself
ALTER TABLE t ADD COLUMNS (extra INT);
SELECT * FROM all_of WHERE p = 'y'; --> 2, "b", 5, "y"
CREATE DATABASE other;
USE other;
CREATE TEMPORARY VIEW t AS SELECT 9 AS id;
SELECT k, text, current_database() FROM default.named; --> 1, "a'=\n#", "other"
CREATE VIEW v AS SELECT * FROM t; --! cannot read one that is
DROP VIEW t;
CREATE VIEW v AS SELECT hour(TIMESTAMP '2024-01-01 03:00:00Z') AS h;
SET TIME ZONE '+05:30';
SELECT * FROM v; --! computes times in the zone UTC
SELECT k FROM default.named; --> 1
SET TIME ZONE 'UTC';
ALTER VIEW v AS SELECT 2 AS n;
SHOW CREATE TABLE v; --> "CREATE VIEW other.v (`n`) AS SELECT 2 AS n"
SHOW TABLE EXTENDED LIKE '*';
--> "other", "v", false, "Database: other\nTable: v\nType: VIEW\nView Text: SELECT 2 AS n\nSchema: root\n |-- n: integer (nullable = true)\n"
CREATE VIEW odd (`a``b` COMMENT 'c', i) TBLPROPERTIES (k = 'v') AS SELECT named_struct('x y', 1), INTERVAL 1 DAY;
SELECT * FROM odd; --> {"x y": 1}, "INTERVAL '1' DAY"
SHOW CREATE TABLE odd;
--> "CREATE VIEW other.odd (`a``b` COMMENT 'c', `i`) TBLPROPERTIES ('k' = 'v') AS SELECT named_struct('x y', 1), INTERVAL 1 DAY"
DROP DATABASE other CASCADE;
SHOW VIEWS;
--> "default", "all_of", false
--> "default", "named", false
INSERT INTO named VALUES (1, 'a'); --! named is a view
DELETE FROM named; --! named is a view
DROP TABLE named; --! write DROP VIEW
DROP VIEW t; --! write DROP TABLE
DROP VIEW named;
SELECT * FROM named; --! there is no table named

CREATE TABLE twin LIKE t;
INSERT INTO twin VALUES (1, 'new', 5, NULL, 'x'), (1, 'old', 4, NULL, 'x');
SELECT v, _hoodie_partition_path FROM twin; --> "new", "p=x"
SHOW TBLPROPERTIES twin ('type'); --> "type", "mor"
SHOW TBLPROPERTIES twin ('note'); --> "note", "n"
INSERT INTO twin VALUES (NULL, 'a', 1, 1, 'x'); --! id

CREATE TABLE exported LIKE t USING parquet; --! writing a partitioned Parquet table

CREATE OR REPLACE TABLE r USING hudi TBLPROPERTIES (primaryKey = 'id') AS SELECT id, v FROM t;
-- With the same definition it is one more commit.
CREATE OR REPLACE TABLE r USING hudi TBLPROPERTIES (primaryKey = 'id') AS SELECT id + 10 AS id, v FROM r;
SELECT count(*) FROM hudi_query_timeline('r'); --> 2
CREATE OR REPLACE TABLE r USING hudi TBLPROPERTIES (primaryKey = 'id') AS SELECT id, 1 / (id - 12) AS q FROM r; --! division by zero
CREATE OR REPLACE TABLE r USING hudi TBLPROPERTIES (primaryKey = 'none') AS SELECT id FROM r; --! none
CREATE OR REPLACE TABLE r USING hudi PARTITIONED BY (v) AS SELECT v, id * 2 AS n FROM r;
SELECT n, _hoodie_partition_path FROM r;
--> 22, "v=a"
--> 24, "v=b"
CREATE OR REPLACE TABLE r (id INT) USING hudi;
SELECT count(id) FROM r; --> 0
CREATE TABLE outside USING hudi LOCATION 'outside' AS SELECT 1 AS id;
CREATE OR REPLACE TABLE outside USING hudi LOCATION 'outside' AS SELECT 'a' AS id; --! first DROP TABLE
CREATE OR REPLACE TABLE outside USING hudi LOCATION 'outside' AS SELECT 2 AS id;
SELECT id FROM outside SYSTEM_TIME AS OF '2999-01-01'; --> 2

CREATE TABLE plain (a INT, b STRING, c ARRAY<DATE>) USING parquet;
SELECT count(*) FROM plain; --> 0
INSERT INTO plain SELECT 1 AS b, 'x' AS a, NULL AS c;
INSERT INTO plain (a) VALUES (2);
SELECT count(DISTINCT input_file_name()), min(input_file_name() LIKE 'file:///%/plain/part-%.parquet') FROM plain; --> 2, true
INSERT OVERWRITE plain SELECT 1 / (a - 2), b, c FROM plain; --! division by zero
INSERT OVERWRITE plain SELECT a * 10, b, c FROM plain;
CREATE TABLE found USING parquet LOCATION 'warehouse/plain';
CREATE TABLE declared (a BIGINT, absent STRING) USING parquet LOCATION 'warehouse/plain/*.parquet';
CREATE TABLE wrong (a STRING) USING parquet LOCATION 'warehouse/plain'; --! but its files hold int
SELECT *, input_file_name() <> '' FROM found JOIN (SELECT * FROM declared) USING (a);
--> 10, "x", null, null, true
--> 20, null, null, null, true
TRUNCATE TABLE found; --! has a LOCATION
ALTER TABLE found ADD COLUMNS (d INT); --! changing the columns or partitions of a Parquet table
DROP TABLE found;
UPDATE plain SET a = 1; --! is a Parquet table, not a Hudi table
CREATE OR REPLACE TABLE plain USING parquet AS SELECT sum(a) AS total FROM plain;
SELECT * FROM plain; --> 30
CREATE OR REPLACE TABLE plain USING parquet AS SELECT * FROM t WHERE id = 1;
INSERT INTO plain SELECT * FROM t WHERE id = 2;
SELECT min(_hoodie_record_key), max(v), count(*) FROM plain; --> "1", "b", 2
CREATE OR REPLACE TABLE plain USING parquet AS SELECT NULL AS n; --! with the type void
DROP TABLE plain;
SELECT * FROM parquet.`warehouse/plain`; --! warehouse/plain
SELECT input_file_name() FROM t; --! _hoodie_file_name

-- A filter within a LATERAL subquery does not prune the table beside it.
SELECT count(*), count(one) FROM t LEFT JOIN LATERAL (SELECT 1 AS one WHERE p = 'x') l; --> 2, 1
INSERT OVERWRITE DIRECTORY 'out' USING parquet SELECT 1; --! INSERT OVERWRITE DIRECTORY is not supported
CREATE DATABASE placed LOCATION 'placed'; --! a LOCATION for a database is not supported

CACHE LAZY TABLE t;
CACHE TABLE few AS SELECT id FROM t WHERE id = 1;
SELECT * FROM few; --> 1
UNCACHE TABLE IF EXISTS nothing;
CLEAR CACHE;
ANALYZE TABLE t PARTITION (p = 'x') COMPUTE STATISTICS FOR COLUMNS id, v;
MSCK REPAIR TABLE t SYNC PARTITIONS;
ALTER TABLE default.t RECOVER PARTITIONS;
ANALYZE TABLE nothing COMPUTE STATISTICS; --! there is no table nothing
