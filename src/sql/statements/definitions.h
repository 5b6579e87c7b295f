// What the statements that define tables and views share. Calls throw.

#pragma once

#include "base/arrow_types.h"
#include "sql/statements/statements.h"

namespace parka::sql {

FieldPtr FieldFor(const ColumnDefinition& column);

std::vector<ColumnDefinition> WithPartitionColumnsLast(std::vector<ColumnDefinition> columns,
                                                       const std::vector<Name>& partition_by);

/// As opposed to a view, a Parquet table or plain files.
bool IsHudiTable(const Name& name, Session& session);
/// The entry of a new view or Parquet table. Only a folder's warehouse can hold one.
TableEntry DraftOfOtherKind(const Name& name, TableEntry::Is is, const Warehouse& warehouse);

CreateTable WithoutLike(CreateTable create, Session& session);
void CreateParquetTable(const CreateTable& create, Execution& run);
/// Adds one file. There is no commit, so an overwrite deletes the others first.
void WriteParquetTable(const TableEntry& entry, Selection rows, bool overwrites,
                       Evaluation& evaluation, Execution& run);

void TruncateParquetTable(const TableEntry& entry, Execution& run);
/// The columns that a Parquet table's folders give.
Names PartitionColumnsOfFiles(const TableEntry& entry, const Warehouse& warehouse);

void RenameHudiTable(const OpenedTable& table, const Name& name, Session& session);
/// Of a view or a Parquet table.
void RenameOtherKind(const TableEntry& entry, const Name& name, Warehouse& warehouse);

void AlterColumns(const AlterTable& alter, const OpenedTable& table, Execution& run);
/// By the columns' names in lower case.
StringMap ColumnCommentsOf(const OpenedTable& table);

/// Table properties with short names such as primaryKey spelled out as settings.
StringMap WithFullNames(const StringMap& properties);

}  // namespace parka::sql
