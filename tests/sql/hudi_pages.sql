-- departs from Hudi
-- Each form of statement in Hudi's quick start and in its pages on DDL, DML and queries.

CREATE TABLE rides (ts BIGINT, uuid STRING, rider STRING, fare DOUBLE, city STRING) USING HUDI PARTITIONED BY (city);
INSERT INTO rides VALUES (1695000000, 'u1', 'A', 19.10, 'sf'), (1695100000, 'u2', 'B', 27.70, 'rio');
UPDATE rides SET fare = 25.0 WHERE rider = 'B';
CREATE TABLE tips (ts BIGINT, uuid STRING, rider STRING, fare DOUBLE, city STRING) USING HUDI TBLPROPERTIES (type = 'mor');
INSERT INTO tips VALUES (1, 'u2', 'B', -2.5, 'rio'), (1695200000, 'u3', 'C', 5, 'sf');
MERGE INTO rides AS target USING tips AS source ON target.uuid = source.uuid
WHEN MATCHED THEN UPDATE SET target.fare = target.fare + source.fare WHEN NOT MATCHED THEN INSERT *;
DELETE FROM rides WHERE uuid = 'u1';
SELECT uuid, fare FROM rides TIMESTAMP AS OF '2999-03-07 09:16:28.100' WHERE fare > 20.0; --> "u2", 22.5
SELECT * FROM rides TIMESTAMP AS OF '20220307091628793'; --! is before the first commit
SELECT * FROM hudi_table_changes('rides', 'latest_state', 'earliest', '202305160000'); --! is before the first commit
SELECT count(*) FROM hudi_table_changes('default.rides', 'latest_state', 'earliest', '299905160000'); --> 2
SELECT count(*) FROM hudi_table_changes('rides', 'latest_state', '202305150000'); --> 2

CREATE TABLE parts (id BIGINT, name STRING, ts BIGINT, dt STRING, hh STRING) USING hudi
TBLPROPERTIES (type = 'cow', primaryKey = 'id', preCombineField = 'ts', hoodie.cleaner.fileversions.retained = '20')
PARTITIONED BY (dt, hh) LOCATION 'parts';
INSERT INTO parts PARTITION (dt = '2021-12-09', hh = '11') SELECT 2, 'a2', 1000;
INSERT INTO parts PARTITION (dt, hh) SELECT 1 AS id, 'a1' AS name, 1000 AS ts, '2021-12-09' AS dt, '10' AS hh;
CREATE TABLE flags (id INT, name STRING, flag STRING, dt STRING, hh STRING) USING parquet;
INSERT INTO flags VALUES (1, "new", 'update', '2021-12-09', '10'), (2, "x", 'delete', '2021-12-09', '11'), (3, "a3", 'insert', '2021-12-09', '12');
MERGE INTO parts AS target USING (SELECT id, name, '1000' AS ts, flag, dt, hh FROM flags) source ON target.id = source.id
WHEN MATCHED AND flag != 'delete' THEN UPDATE SET id = source.id, name = source.name, ts = source.ts, dt = source.dt, hh = source.hh
WHEN MATCHED AND flag = 'delete' THEN DELETE
WHEN NOT MATCHED THEN INSERT (id, name, ts, dt, hh) VALUES (source.id, source.name, source.ts, source.dt, source.hh);
INSERT OVERWRITE parts PARTITION (dt = '2021-12-09', hh = '12') SELECT 13, 'a13', 1100;
CREATE TABLE again USING hudi PARTITIONED BY (dt, hh) LOCATION 'parts';
SELECT id, name FROM again;
--> 1, "new"
--> 13, "a13"
ALTER TABLE parts DROP PARTITION (dt = '2021-12-09', hh = '10');
INSERT OVERWRITE TABLE parts SELECT 10, 'a10', 1100, '2021-12-09', '10';
SHOW PARTITIONS parts; --> "dt=2021-12-09/hh=10"
SET spark.hoodie.datasource.overwrite.mode = dynamic;
INSERT OVERWRITE parts SELECT 11, 'a11', 1100, '2021-12-09', '11';
SELECT count(*) FROM parts; --> 2
SET hoodie.datasource.overwrite.mode = static;
SET spark.hoodie.datasource.overwrite.mode = dynamic;
INSERT OVERWRITE parts SELECT 12, 'a12', 1100, '2021-12-09', '12';
SELECT id FROM parts; --> 12
RESET hoodie.datasource.overwrite.mode;
SET hoodie.datasource.overwrite.mode; --> "hoodie.datasource.overwrite.mode", "dynamic"
RESET spark.hoodie.datasource.overwrite.mode;
SET;
CREATE TABLE dataset USING parquet LOCATION 'warehouse/flags/*.parquet';
CREATE TABLE loaded USING hudi TBLPROPERTIES (type = 'cow', preCombineField = 'id') PARTITIONED BY (dt) AS SELECT * FROM dataset;
ALTER TABLE loaded RENAME TO renamed;
ALTER TABLE renamed ADD COLUMNS (remark STRING);
ALTER TABLE renamed SET TBLPROPERTIES (hoodie.keep.max.commits = '40', "note" = "don't drop this table");
ALTER TABLE renamed UNSET TBLPROPERTIES IF EXISTS (hoodie.keep.max.commits, 'note');
ALTER TABLE renamed SET SERDEPROPERTIES ('key1' = 'value1');
SELECT count(*), count(remark) FROM renamed; --> 3, 0
CREATE TABLE rowformat (id INT) ROW FORMAT DELIMITED; --! ROW FORMAT is not supported
CREATE TABLE stored (id INT) STORED AS orc; --! a table USING orc is not supported

CREATE TABLE indexed (ts BIGINT, uuid STRING, rider STRING, fare DOUBLE, city STRING) USING HUDI
OPTIONS (primaryKey = 'uuid', hoodie.write.record.merge.mode = "COMMIT_TIME_ORDERING") PARTITIONED BY (city);
SET hoodie.metadata.index.partition.stats.enable=true;
SET hoodie.metadata.index.column.stats.enable=true;
SET hoodie.enable.data.skipping=true;
SET hoodie.upsert.shuffle.parallelism = 100;
INSERT INTO indexed SELECT ts, uuid, rider, fare, city FROM rides;
UPDATE indexed SET rider = 'D', ts = '1697516137' WHERE rider = 'C';
CREATE INDEX record_index ON indexed (uuid);
CREATE INDEX by_rider ON indexed USING secondary_index (rider);
CREATE INDEX bloom ON indexed USING bloom_filters (rider) OPTIONS (expr = 'identity');
CREATE INDEX IF NOT EXISTS by_day ON indexed USING column_stats (ts) OPTIONS (expr = 'from_unixtime', format = 'yyyy-MM-dd');
SELECT uuid FROM indexed WHERE from_unixtime(ts, 'yyyy-MM-dd') = '2023-10-17' AND rider = 'D'; --> "u3"
SELECT key FROM hudi_metadata('indexed') WHERE type = 7; --! the table function hudi_metadata is not supported
CREATE INDEX joined ON indexed USING column_stats (rider) OPTIONS (expr = 'concat'); --! cannot use 'concat'
DROP INDEX record_index ON indexed; --! is needed by secondary_index_by_rider
DROP INDEX column_stats ON indexed; --! is needed by partition_stats
DROP INDEX secondary_index_by_rider ON indexed;
DROP INDEX record_index ON indexed;
DROP INDEX expr_index_bloom ON indexed;
DROP INDEX partition_stats ON indexed;
DROP INDEX column_stats ON indexed;
SHOW INDEXES FROM indexed; --> "expr_index_by_day", "expr_index"
RESET;

CREATE TABLE partial (id INT, name STRING, ts LONG, price DOUBLE) USING hudi TBLPROPERTIES (type = 'mor', primaryKey = 'id', precombineField = 'ts',
  recordMergeMode = 'CUSTOM', 'hoodie.datasource.write.payload.class' = 'org.apache.hudi.common.model.PartialUpdateAvroPayload');
CREATE TABLE partial_too LIKE partial;
SET hoodie.spark.sql.insert.into.operation=upsert;
INSERT INTO partial_too VALUES (1, 'a1', 1000, 10.0);
INSERT INTO partial_too VALUES (1, NULL, 2000, 20.0);
SELECT id, name, ts, price FROM partial_too; --> 1, "a1", 2000, 20.0
