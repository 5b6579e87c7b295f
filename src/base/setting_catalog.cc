#include <array>

#include "base/settings.h"

namespace parka {
namespace {

using enum SettingType;

// tools/settings_page.py turns this into docs/all-settings.md, with the comments as headings.
constexpr auto kCatalog = std::to_array<SettingSpec>({
    // The shape of a table.
    {"hoodie.table.name", kText, "", "hoodie.datasource.write.table.name"},
    {"hoodie.database.name", kText, ""},
    {"hoodie.datasource.write.table.type", kText, "COPY_ON_WRITE",
     "hoodie.table.type,hoodie.datasource.write.storage.type", "COPY_ON_WRITE,MERGE_ON_READ"},
    {"hoodie.write.table.version", kText, "9", "hoodie.table.version", "6,8,9"},
    {"hoodie.datasource.write.recordkey.field", kText, "", "hoodie.table.recordkey.fields"},
    {"hoodie.datasource.write.partitionpath.field", kText, "", "hoodie.table.partition.fields"},
    {"hoodie.table.ordering.fields", kText, "",
     "hoodie.datasource.write.precombine.field,hoodie.table.precombine.field,"
     "hoodie.payload.ordering.field"},
    {"hoodie.datasource.write.keygenerator.class", kText, "",
     "hoodie.datasource.write.keygenerator.type,hoodie.table.keygenerator.class,"
     "hoodie.table.keygenerator.type"},
    {"hoodie.datasource.write.hive_style_partitioning", kBool, "false"},
    {"hoodie.datasource.write.partitionpath.urlencode", kBool, "false"},
    {"hoodie.datasource.write.slash.separated.date.partitioning", kBool, "false"},
    {"hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled", kBool, "false"},
    {"hoodie.write.complex.keygen.new.encoding", kBool, ""},
    {"hoodie.table.complex.keygenerator.encoding", kText, "", "", "FIELD_PREFIXED,VALUE_ONLY"},
    {"hoodie.datasource.write.drop.partition.columns", kBool, "false"},
    {"hoodie.partition.metafile.use.base.format", kBool, "false"},
    {"hoodie.populate.meta.fields", kBool, "true"},
    {"hoodie.table.timeline.timezone", kText, "UTC", "", "UTC,LOCAL"},
    {"hoodie.table.cdc.enabled", kBool, "false"},
    {"hoodie.table.cdc.supplemental.logging.mode", kText, "DATA_BEFORE_AFTER", "",
     "DATA_BEFORE_AFTER,DATA_BEFORE,OP_KEY_ONLY"},

    // What Hudi does not store of the job that writes a table.
    {"parka.jvm.timezone", kText, "", "user.timezone"},
    {"parka.key.style", kText, "SPARK", "", "SPARK,SPARK_BULK_INSERT,FLINK"},
    {"parka.bucket.hash", kText, "1.X", "", "1.X,0.X"},
    {"parka.keys.checked", kBool, "false"},
    {"parka.read.partition.from.path", kBool, "false"},

    // Changes of schema.
    {"hoodie.schema.on.read.enable", kBool, ""},
    {"hoodie.datasource.write.reconcile.schema", kBool, "false"},
    {"hoodie.write.set.null.for.missing.columns", kBool, "false"},
    {"parka.types.declared", kBool, "false"},

    // Merging.
    {"hoodie.record.merge.mode", kText, "", "hoodie.write.record.merge.mode",
     "EVENT_TIME_ORDERING,COMMIT_TIME_ORDERING,CUSTOM"},
    {"hoodie.datasource.write.payload.class", kText, "", "hoodie.compaction.payload.class"},
    {"hoodie.record.merge.strategy.id", kText, "",
     "hoodie.write.record.merge.strategy.id,hoodie.datasource.write.record.merger.strategy,"
     "hoodie.compaction.record.merger.strategy"},
    {"hoodie.datasource.write.record.merger.impls", kText, "",
     "hoodie.write.record.merge.custom.implementation.classes"},
    {"hoodie.table.partial.update.mode", kText, "", "", "IGNORE_DEFAULTS,FILL_UNAVAILABLE"},
    {"hoodie.write.partial.update.unavailable.value", kText, "",
     "hoodie.record.merge.property.hoodie.write.partial.update.unavailable.value"},
    {"hoodie.payload.delete.field", kText, "",
     "hoodie.record.merge.property.hoodie.payload.delete.field"},
    {"hoodie.payload.delete.marker", kText, "",
     "hoodie.record.merge.property.hoodie.payload.delete.marker"},

    // Finding keys.
    {"hoodie.index.type", kText, "SIMPLE", "",
     "SIMPLE,BLOOM,GLOBAL_SIMPLE,GLOBAL_BLOOM,RECORD_INDEX,GLOBAL_RECORD_LEVEL_INDEX,"
     "RECORD_LEVEL_INDEX,BUCKET"},
    {"hoodie.bucket.index.num.buckets", kInteger, "256"},
    {"hoodie.bucket.index.hash.field", kText, ""},
    {"hoodie.index.bucket.engine", kText, "SIMPLE", "", "SIMPLE,CONSISTENT_HASHING"},
    {"hoodie.record.index.update.partition.path", kBool, "false"},
    {"hoodie.simple.index.update.partition.path", kBool, "true",
     "hoodie.bloom.index.update.partition.path"},
    {"hoodie.combine.before.insert", kBool, "false"},
    {"hoodie.datasource.insert.dup.policy", kText, "none", "", "none,drop,fail"},
    {"hoodie.datasource.write.insert.drop.duplicates", kBool, "false"},

    // Files.
    {"hoodie.parquet.max.file.size", kBytes, "125829120"},
    {"hoodie.parquet.small.file.limit", kBytes, "104857600"},
    {"hoodie.parquet.block.size", kBytes, "33554432"},
    {"hoodie.parquet.page.size", kBytes, "131072"},
    {"hoodie.parquet.compression.codec", kText, "zstd"},
    {"hoodie.parquet.dictionary.enabled", kBool, "true"},
    {"hoodie.index.bloom.num_entries", kInteger, "60000"},
    {"hoodie.index.bloom.fpp", kNumber, "0.000001"},
    {"hoodie.logfile.data.block.format", kText, "AVRO", "", "AVRO,PARQUET"},
    {"hoodie.logfile.data.block.max.size", kBytes, "33554432"},
    {"hoodie.write.record.positions", kBool, "true"},

    // The metadata table.
    {"hoodie.metadata.enable", kBool, "true"},
    {"hoodie.metadata.index.column.stats.enable", kBool, "true"},
    {"hoodie.metadata.index.column.stats.column.list", kText, ""},
    {"hoodie.metadata.index.partition.stats.enable", kBool, "false"},
    {"hoodie.metadata.index.bloom.filter.enable", kBool, "false"},
    {"parka.index.timezone", kText, ""},
    {"hoodie.metadata.record.index.enable", kBool, "false",
     "hoodie.metadata.global.record.level.index.enable"},
    {"hoodie.metadata.record.level.index.enable", kBool, "false"},
    {"hoodie.metadata.record.index.min.filegroup.count", kInteger, "10",
     "hoodie.metadata.global.record.level.index.min.filegroup.count"},
    {"hoodie.metadata.compact.max.delta.commits", kInteger, "10"},
    {"hoodie.enable.data.skipping", kBool, "true"},

    // Compaction.
    {"parka.compact.max.read.overhead", kNumber, "0.5"},
    {"parka.compact.max.staleness.seconds", kInteger, "21600"},
    {"hoodie.compact.inline", kBool, "true"},
    {"hoodie.compact.schedule.inline", kBool, "false"},
    {"hoodie.compact.inline.trigger.strategy", kText, "NUM_COMMITS", "",
     "NUM_COMMITS,NUM_COMMITS_AFTER_LAST_REQUEST,TIME_ELAPSED,NUM_AND_TIME,NUM_OR_TIME"},
    {"hoodie.compact.inline.max.delta.commits", kInteger, "5"},
    {"hoodie.compact.inline.max.delta.seconds", kInteger, "3600"},
    {"hoodie.compaction.strategy", kText, "LogFileSizeBasedCompactionStrategy"},
    {"hoodie.compaction.target.io", kInteger, "512000"},
    {"hoodie.compaction.logfile.size.threshold", kBytes, "0"},
    {"hoodie.compaction.logfile.num.threshold", kInteger, "0"},
    {"hoodie.compaction.daybased.target.partitions", kInteger, "10"},
    {"hoodie.compaction.partition.path.regex", kText, ".*"},

    // Clustering.
    {"parka.join.min.files", kInteger, "16"},
    {"hoodie.clustering.inline", kBool, "false"},
    {"hoodie.clustering.schedule.inline", kBool, "false"},
    {"hoodie.clustering.inline.max.commits", kInteger, "4"},
    {"hoodie.clustering.plan.strategy.class", kText, "SparkSizeBasedClusteringPlanStrategy"},
    {"hoodie.clustering.execution.strategy.class", kText, ""},
    {"hoodie.clustering.plan.strategy.small.file.limit", kBytes, "314572800"},
    {"hoodie.clustering.plan.strategy.target.file.max.bytes", kBytes, "1073741824"},
    {"hoodie.clustering.plan.strategy.max.bytes.per.group", kBytes, "2147483648"},
    {"hoodie.clustering.plan.strategy.max.num.groups", kInteger, "30"},
    {"hoodie.clustering.plan.strategy.single.group.clustering.enabled", kBool, "true"},
    {"hoodie.clustering.plan.strategy.sort.columns", kText, ""},
    {"hoodie.layout.optimize.strategy", kText, "LINEAR", "", "LINEAR,ZORDER,Z-ORDER,HILBERT"},
    {"hoodie.clustering.plan.strategy.partition.selected", kText, ""},
    {"hoodie.clustering.plan.strategy.partition.regex.pattern", kText, ""},
    {"hoodie.clustering.plan.partition.filter.mode", kText, "NONE", "",
     "NONE,RECENT_DAYS,SELECTED_PARTITIONS,DAY_ROLLING"},
    {"hoodie.clustering.plan.strategy.daybased.lookback.partitions", kInteger, "2"},
    {"hoodie.clustering.plan.strategy.daybased.skipfromlatest.partitions", kInteger, "0"},
    {"hoodie.clustering.plan.strategy.cluster.begin.partition", kText, ""},
    {"hoodie.clustering.plan.strategy.cluster.end.partition", kText, ""},
    {"hoodie.clustering.updates.strategy", kText, ""},
    {"hoodie.clustering.rollback.pending.replacecommit.on.conflict", kBool, "false"},

    // Cleaning and archival.
    {"hoodie.clean.automatic", kBool, "true"},
    {"hoodie.clean.max.commits", kInteger, "1", "hoodie.clean.trigger.max.commits"},
    {"hoodie.clean.policy", kText, "KEEP_LATEST_COMMITS", "hoodie.cleaner.policy",
     "KEEP_LATEST_COMMITS,KEEP_LATEST_FILE_VERSIONS,KEEP_LATEST_BY_HOURS"},
    {"hoodie.clean.commits.retained", kInteger, "10", "hoodie.cleaner.commits.retained"},
    {"hoodie.clean.hours.retained", kInteger, "24", "hoodie.cleaner.hours.retained"},
    {"hoodie.clean.fileversions.retained", kInteger, "3", "hoodie.cleaner.fileversions.retained"},
    {"parka.clean.days.retained", kInteger, "0"},
    {"parka.clean.most.commits", kInteger, "100"},
    {"parka.clean.size.allowance", kBytes, "1073741824"},
    {"parka.read.hold.after.ms", kInteger, "250"},
    {"hoodie.clean.incremental.enabled", kBool, "true", "hoodie.cleaner.incremental.mode"},
    {"hoodie.archive.automatic", kBool, "true"},
    {"hoodie.keep.max.commits", kInteger, "30"},
    {"hoodie.keep.min.commits", kInteger, "20"},
    {"hoodie.timeline.compaction.batch.size", kInteger, "10"},

    // Concurrency.
    {"hoodie.write.concurrency.mode", kText, "OPTIMISTIC_CONCURRENCY_CONTROL", "",
     "OPTIMISTIC_CONCURRENCY_CONTROL,SINGLE_WRITER,NON_BLOCKING_CONCURRENCY_CONTROL"},
    {"hoodie.write.num.retries.on.conflict.failures", kInteger, "8"},
    {"hoodie.client.heartbeat.interval_in_ms", kInteger, "60000"},
    {"hoodie.client.heartbeat.tolerable.misses", kInteger, "2"},
    {"hoodie.time.generator.max_expected_clock_skew_ms", kInteger, "200"},
    {"parka.clock.tolerance.seconds", kInteger, "120"},

    // Catalog sync.
    {"hoodie.datasource.hive_sync.enable", kBool, "false", "hoodie.datasource.meta.sync.enable"},
    {"hoodie.meta.sync.client.tool.class", kText, "org.apache.hudi.hive.HiveSyncTool"},
    {"hoodie.datasource.hive_sync.metastore.uris", kText, ""},
    {"hoodie.datasource.hive_sync.mode", kText, ""},
    {"hoodie.datasource.hive_sync.database", kText, "",
     "hoodie.datasource.meta.sync.glue.database_name"},
    {"hoodie.datasource.hive_sync.table", kText, "", "hoodie.datasource.meta.sync.glue.table_name"},
    {"hoodie.datasource.hive_sync.auto_create_database", kBool, "true"},
    {"hoodie.datasource.hive_sync.table.strategy", kText, "ALL", "", "ALL,RO,RT"},
    {"hoodie.datasource.hive_sync.skip_ro_suffix", kBool, "false"},
    {"hoodie.meta.sync.sync_snapshot_with_table_name", kBool, "true"},
    {"hoodie.datasource.hive_sync.partition_fields", kText, ""},
    {"hoodie.datasource.hive_sync.partition_extractor_class", kText, ""},
    {"hoodie.meta.sync.no_partition_metadata", kBool, "false"},
    {"hoodie.datasource.hive_sync.support_timestamp", kBool, "false"},
    {"hoodie.datasource.hive_sync.omit_metadata_fields", kBool, "false"},
    {"hoodie.datasource.hive_sync.sync_comment", kBool, "false"},
    {"hoodie.datasource.hive_sync.sync_as_datasource", kBool, "true"},
    {"hoodie.datasource.hive_sync.schema_string_length_thresh", kInteger, "4000"},
    {"hoodie.datasource.hive_sync.table_properties", kText, ""},
    {"hoodie.datasource.hive_sync.serde_properties", kText, ""},
    {"hoodie.datasource.hive_sync.batch_num", kInteger, "1000"},
    {"hoodie.datasource.hive_sync.ignore_exceptions", kBool, "false"},
    {"hoodie.meta.sync.incremental", kBool, "true"},
    {"hoodie.datasource.meta_sync.condition.sync", kBool, "false"},
    {"hoodie.aws.glue.region", kText, ""},
    {"hoodie.aws.glue.endpoint", kText, ""},
    {"hoodie.datasource.meta.sync.glue.skip_table_archive", kBool, "true"},
    {"hoodie.datasource.meta.sync.glue.metadata_file_listing", kBool, "false"},
    {"hoodie.datasource.hive_sync.create_managed_table", kBool, "false"},
    {"hoodie.datasource.hive_sync.bucket_sync", kBool, "false"},
    {"hoodie.datasource.hive_sync.recreate_table_on_error", kBool, "false"},
    {"hoodie.datasource.hive_sync.use_pre_apache_input_format", kBool, "false"},
});

}  // namespace

std::span<const SettingSpec> SettingCatalog() { return kCatalog; }

}  // namespace parka
