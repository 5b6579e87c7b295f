#include "sql/session/warehouse.h"

#include <set>

#include "format/hudi/properties.h"
#include "sql/session/errors.h"

namespace parka::sql {
namespace {

constexpr std::string_view kEntrySuffix = ".properties";
constexpr std::string_view kPropertyPrefix = "property.";
constexpr std::string_view kCommentPrefix = "comment.";
constexpr std::string_view kDefinitionPrefix = "definition.";

bool IsPlainName(std::string_view name) {
  return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::string EntryFolder(const std::string& database) { return ".parka/" + database; }
std::string MarkerOf(const std::string& database) { return EntryFolder(database) + "/.database"; }
std::string TableFolder(const std::string& database) {
  return database == kDefaultDatabase ? "" : database + ".db";
}

std::string EntryPath(const TableEntry& entry) {
  return fmt::format("{}/{}{}", EntryFolder(entry.database), entry.name, kEntrySuffix);
}

std::string BegunPath(const TableEntry& entry) { return EntryPath(entry) + ".begun"; }

bool HoldsTable(Storage& storage, const std::string& folder) {
  return Must(storage.Stat(JoinPath(folder, ".hoodie/hoodie.properties"))).has_value();
}

}  // namespace

// Names become folders.
std::string Warehouse::CheckedName(const std::string& name, Position at) const {
  if (!IsPlainName(ToLower(name)))
    Fail(at, "the name {} may hold only letters, digits and _", name);
  return ToLower(name);
}

std::string Warehouse::FolderFor(const TableEntry& entry) const {
  return storage_->PathOf(JoinPath(TableFolder(entry.database), entry.name));
}

StoragePtr Warehouse::Open(const std::string& location) const {
  return Must(engine_.StorageAt(location));
}

TableEntry Warehouse::Draft(const Name& name) const {
  Names parts = name.parts;
  if (parts.size() == 3 && EqualsIgnoreCase(parts[0], "spark_catalog")) parts.erase(parts.begin());
  if (parts.size() > 2) Fail(name.at, "{} is not a table's name", name.text());
  if (parts.size() == 2 && EqualsIgnoreCase(parts[0], "hudi") &&
      (!IsPlainName(ToLower(parts[1])) || !HasDatabase({{"hudi"}}))) {
    const std::string root = Must(OpenStorage(parts[1]), name.at)->root();
    return {.name = std::string(BaseName(root)), .location = root};
  }
  TableEntry entry{.database = DatabaseNamed({Names(parts.begin(), parts.end() - 1), name.at}),
                   .name = CheckedName(parts.back(), name.at)};
  entry.location = FolderFor(entry);
  return entry;
}

std::optional<TableEntry> Warehouse::Find(const Name& name) const {
  TableEntry entry = Draft(name);
  const auto file =
      entry.database.empty() ? NotFound("no entry") : storage_->Read(EntryPath(entry));
  if (Is(file.status(), ErrorKind::kNotFound)) {
    if (!HoldsTable(*Open(entry.location), "")) return std::nullopt;
    entry.managed = !entry.database.empty() && Must(storage_->Stat(BegunPath(entry)));
    return entry;
  }
  const StringMap stored =
      Must(InFile(ParseProperties(Must(file).content), storage_->PathOf(EntryPath(entry))));
  entry.registered = true;
  entry.managed = Lookup(stored, "managed") == "true";
  entry.comment = Lookup(stored, "comment");
  for (const auto& [key, value] : stored) {
    if (key == "kind")
      entry.is = value == "view" ? TableEntry::Is::kView : TableEntry::Is::kParquet;
    if (key.starts_with(kDefinitionPrefix))
      entry.definition[key.substr(kDefinitionPrefix.size())] = value;
    if (key == "location") entry.location = value;
    if (key.starts_with(kPropertyPrefix) && !Settings::IsSecret(key.substr(kPropertyPrefix.size())))
      entry.properties[key.substr(kPropertyPrefix.size())] = value;
    if (key.starts_with(kCommentPrefix))
      entry.column_comments[key.substr(kCommentPrefix.size())] = value;
  }
  return entry;
}

TableEntry Warehouse::Get(const Name& name) const {
  TableEntry entry = GetAny(name);
  if (entry.is != TableEntry::Is::kHudi)
    Fail(name.at, "{} is a {}, not a Hudi table", name.text(), entry.noun());
  return entry;
}

TableEntry Warehouse::GetAny(const Name& name) const {
  if (auto entry = Find(name)) return *std::move(entry);
  const TableEntry wanted = Draft(name);
  throw Failure(wanted.database.empty()
                    ? NotFound("there is no Hudi table at {}", wanted.location)
                    : NotFound("there is no table {} in {}", name.text(), title()),
                name.at);
}

void Warehouse::Save(TableEntry& entry) {
  StringMap stored = {{"managed", entry.managed ? "true" : "false"}, {"comment", entry.comment}};
  // The usual place is left out, so that the warehouse can move.
  if (entry.location != Draft({{entry.database, entry.name}}).location)
    stored["location"] = entry.location;
  for (const auto& [key, value] : entry.properties)
    stored[std::string(kPropertyPrefix) + key] = value;
  for (const auto& [key, value] : entry.column_comments)
    stored[std::string(kCommentPrefix) + key] = value;
  if (entry.is != TableEntry::Is::kHudi)
    stored["kind"] = entry.is == TableEntry::Is::kView ? "view" : "parquet";
  for (const auto& [key, value] : entry.definition)
    stored[std::string(kDefinitionPrefix) + key] = value;
  const std::string text = FormatProperties(stored, "A table of parka sql");
  Must(entry.registered
           ? storage_->Put(EntryPath(entry), text, Durability::kSynced)
           : storage_->PutIfAbsent(EntryPath(entry), text, Durability::kSynced).status());
  entry.registered = true;
}

void Warehouse::MarkAsBegun(const TableEntry& entry, bool is_begun) {
  Must(is_begun ? storage_->Put(BegunPath(entry), "", Durability::kSynced)
                : storage_->Delete(BegunPath(entry), Durability::kSynced));
}

void Warehouse::Forget(const TableEntry& entry) {
  if (entry.managed) MarkAsBegun(entry, false);
  if (entry.registered) Must(storage_->Delete(EntryPath(entry), Durability::kSynced));
}

Names Warehouse::Tables(const std::string& database) const {
  std::set<std::string> names;
  for (const FileInfo& file : Must(storage_->List(EntryFolder(database)))) {
    if (file.name.ends_with(kEntrySuffix)) names.insert(file.name.substr(0, file.name.find('.')));
  }
  for (const FileInfo& file : Must(storage_->List(TableFolder(database)))) {
    if (file.is_folder && IsPlainName(file.name) &&
        HoldsTable(*storage_, JoinPath(TableFolder(database), file.name))) {
      names.insert(file.name);
    }
  }
  return {names.begin(), names.end()};
}

Names Warehouse::Databases() const {
  std::set<std::string> names = {std::string(kDefaultDatabase)};
  for (const FileInfo& folder : Must(storage_->List(".parka"))) names.insert(folder.name);
  return {names.begin(), names.end()};
}

bool Warehouse::HasDatabase(const Name& name) const {
  const std::string database = CheckedName(name.text(), name.at);
  return database == kDefaultDatabase || Must(storage_->Stat(MarkerOf(database))).has_value();
}

std::string Warehouse::DatabaseNamed(const Name& name) const {
  if (name.parts.empty()) return database_;
  if (!HasDatabase(name)) throw Failure(NotFound("there is no database {}", name.text()), name.at);
  return ToLower(name.text());
}

void Warehouse::CreateDatabase(const Name& name) {
  Must(storage_->Put(MarkerOf(CheckedName(name.text(), name.at)), "", Durability::kSynced));
}

void Warehouse::RemoveDatabase(const std::string& database) {
  Must(storage_->DeleteFolder(EntryFolder(database)));
}

void Warehouse::DropDatabase(const std::string& database) {
  RemoveDatabase(database);
  if (database_ == database) database_ = kDefaultDatabase;
}

}  // namespace parka::sql
