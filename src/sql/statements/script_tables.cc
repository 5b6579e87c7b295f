#include "sql/statements/script_tables.h"

#include <algorithm>

#include "sql/session/spark_settings.h"

namespace parka::sql {
namespace {

template <typename Create>
TableUse::Does KindOfCreate(const Create& create) {
  if (create.if_absent) return TableUse::Does::kCreateIfAbsent;
  return create.replaces ? TableUse::Does::kReplace : TableUse::Does::kCreate;
}

bool IsMadeOfLiterals(const ExprPtr& value) {
  return value && (value->form == Expr::Form::kLiteral ||
                   (!value->query && !value->args.empty() &&
                    std::ranges::all_of(value->args, IsMadeOfLiterals)));
}

TableUse::Does KindOfWrite(const Statement& statement) {
  const auto* insert = std::get_if<Insert>(&statement.body);
  if (insert != nullptr && insert->overwrites && insert->partition.empty())
    return TableUse::Does::kOverwrite;
  const auto* change = std::get_if<Change>(&statement.body);
  const auto* truncate = std::get_if<Truncate>(&statement.body);
  const bool empties = change != nullptr ? change->assignments.empty() &&
                                               (!change->where || IsMadeOfLiterals(change->where))
                                         : truncate != nullptr && truncate->partition.empty();
  return empties ? TableUse::Does::kEmpty : TableUse::Does::kWrite;
}

std::optional<TableUse> TableUseOf(const Statement& statement) {
  using Does = TableUse::Does;
  const auto& body = statement.body;
  if (statement.explains) return std::nullopt;
  if (const auto* create = std::get_if<CreateTable>(&body)) {
    const bool is_parquet = create->format == "parquet";
    return TableUse{KindOfCreate(*create), create->table, !is_parquet,
                    is_parquet && !create->location.empty()};
  }
  const auto of_view = [](Does does, const Name& name) {
    return TableUse{.does = does, .name = name, .is_of_hudi = false, .defines = true};
  };
  if (const auto* view = std::get_if<CreateView>(&body); view != nullptr && !view->is_temporary)
    return of_view(KindOfCreate(*view), view->view);
  if (const auto* alter = std::get_if<AlterTable>(&body); alter != nullptr && alter->of_view)
    return of_view(Does::kWrite, alter->table);
  const auto* drop = std::get_if<Drop>(&body);
  if (drop != nullptr && drop->what == "VIEW") return of_view(Does::kDrop, drop->name);
  const Name* name = TableOfStep(statement);
  if (name == nullptr) return std::nullopt;
  if (drop != nullptr) return TableUse{Does::kDrop, *name};
  return TableUse{KindOfWrite(statement), *name};
}

bool HasSubquery(const ExprPtr& value) {
  return value && (value->query || std::ranges::any_of(value->args, HasSubquery));
}

bool CopiesRows(const Statement& statement) {
  const auto* insert = std::get_if<Insert>(&statement.body);
  const auto* create = std::get_if<CreateTable>(&statement.body);
  if (const auto* change = std::get_if<Change>(&statement.body))
    return std::ranges::any_of(change->assignments, HasSubquery, &Assignment::value);
  if (insert != nullptr) return insert->query->form != Query::Form::kValues;
  return create != nullptr ? create->query != nullptr
                           : std::holds_alternative<Merge>(statement.body);
}

class ScriptFollower {
 public:
  explicit ScriptFollower(Session& session) : session_(session) {}

  ScriptTables Run(const Statement& first, const JobStep& step) {
    for (size_t number = step.number; number < step.script->statements.size(); ++number) {
      const StatementText& typed = step.script->statements[number];
      const std::string text = WithVariables(typed, settings_);
      Follow(number == step.number ? first : ParseWithinLimit({text, typed.at}, session_), text,
             static_cast<int64_t>(number));
    }
    return std::move(script_);
  }

 private:
  void Follow(const Statement& statement, const std::string& text, int64_t number) {
    if (FollowSession(statement)) return;
    std::optional<TableUse> use = TableUseOf(statement);
    if (FollowTemporaryViews(statement) || !use) {
      script_.readers.insert(number);
      return;
    }
    use->number = number;
    use->copies = CopiesRows(statement);
    if (use->copies) script_.texts[number] = text;
    if (use->name.parts.size() == 1) use->name.parts.insert(use->name.parts.begin(), database_);
    ScriptTable& table = TableNamed(use->name);
    if (const auto* create = std::get_if<CreateTable>(&statement.body); create && use->is_of_hudi) {
      const std::string location =
          create->location.empty() ? Lookup(create->properties, "path") : create->location;
      if (!location.empty())
        table.folder = {.location = Must(OpenStorage(location), use->name.at)->root()};
    }
    std::vector<TableLife>& lives = table.lives;
    const auto end_life = [&] {
      lives.back().end = number;
      lives.emplace_back();
    };
    if (use->does == TableUse::Does::kReplace) end_life();
    lives.back().uses.push_back(*use);
    if (use->does == TableUse::Does::kDrop) end_life();
  }

  // Returns whether the statement only decides what later names and variables mean.
  bool FollowSession(const Statement& statement) {
    if (const auto* use = std::get_if<Use>(&statement.body)) {
      database_ = use->database.text();
      return true;
    }
    const auto* set = std::get_if<Set>(&statement.body);
    if (set == nullptr) return std::holds_alternative<CreateDatabase>(statement.body);
    const std::string key = set->key.substr(set->key.starts_with("hivevar:") ? 8 : 0);
    if (set->resets && key.empty()) settings_.clear();
    if (set->resets) settings_.erase(key);
    if (set->value) settings_[key] = *set->value;
    return true;
  }

  // Returns whether the statement is on one, which hides any table of its name.
  bool FollowTemporaryViews(const Statement& statement) {
    const auto exists = [&](const Name& name) -> bool& {
      const std::string key = ToLower(name.text());
      return views_.try_emplace(key, session_.views().contains(key)).first->second;
    };
    if (const auto* view = std::get_if<CreateView>(&statement.body)) {
      exists(view->view) |= view->is_temporary;
      return view->is_temporary || (view->alters && exists(view->view));
    }
    const auto* drop = std::get_if<Drop>(&statement.body);
    return drop != nullptr && drop->what != "DATABASE" && std::exchange(exists(drop->name), false);
  }

  ScriptTable& TableNamed(const Name& name) {
    const auto [known, is_new] = tables_by_name_.try_emplace(name.text());
    if (!is_new) return *known->second;
    std::optional<TableEntry> entry;
    std::string key = ToLower(name.text());
    const Status status = Caught(name.at, [&] {
      entry = session_.warehouse().Find(name);
      key =
          (entry && entry->is == TableEntry::Is::kHudi ? *entry : session_.warehouse().Draft(name))
              .location;
    });
    // The script may make the database first, and a wrong name fails in its turn.
    if (!Is(status, ErrorKind::kNotFound) && !Is(status, ErrorKind::kInvalid)) Must(status);
    known->second = &script_.tables[key];
    if (entry) known->second->entry = std::move(entry);
    return *known->second;
  }

  Session& session_;
  ScriptTables script_;
  std::map<std::string, ScriptTable*> tables_by_name_;
  /// What the session would hold at the statement that is being followed.
  StringMap settings_ = session_.settings();
  std::string database_ = session_.warehouse().DatabaseNamed({});
  std::map<std::string, bool> views_;
};

}  // namespace

bool TableLife::is_created() const {
  using enum TableUse::Does;
  return !uses.empty() &&
         (uses[0].does == kCreate || uses[0].does == kCreateIfAbsent || uses[0].does == kReplace);
}

std::vector<const TableUse*> ScriptTable::uses() const {
  std::vector<const TableUse*> all;
  for (const TableLife& life : lives) {
    for (const TableUse& use : life.uses) all.push_back(&use);
  }
  return all;
}

bool ScriptTable::IsResetBy(int64_t number) const {
  return std::ranges::any_of(uses(), [&](const TableUse* use) {
    return use->number <= number && (use->resets() || use->does == TableUse::Does::kDrop);
  });
}

bool ScriptTable::is_definition() const {
  if (entry && (entry->is == TableEntry::Is::kHudi ||
                (entry->is == TableEntry::Is::kParquet && entry->managed))) {
    return false;
  }
  return std::ranges::none_of(uses(), &TableUse::commits) &&
         std::ranges::any_of(uses(), &TableUse::defines);
}

const Name* TableOfStep(const Statement& statement) {
  const auto& body = statement.body;
  if (const auto* insert = std::get_if<Insert>(&body)) return &insert->table;
  if (const auto* change = std::get_if<Change>(&body)) return &change->table->name;
  if (const auto* merge = std::get_if<Merge>(&body)) return &merge->target->name;
  if (const auto* truncate = std::get_if<Truncate>(&body)) return &truncate->table;
  if (const auto* alter = std::get_if<AlterTable>(&body)) return &alter->table;
  if (const auto* create = std::get_if<CreateTable>(&body))
    return create->if_absent || create->format == "parquet" ? nullptr : &create->table;
  if (const auto* index = std::get_if<IndexChange>(&body))
    return index->is_conditional ? nullptr : &index->table;
  const auto* drop = std::get_if<Drop>(&body);
  return drop != nullptr && drop->what == "TABLE" ? &drop->name : nullptr;
}

ScriptTables FollowScript(const Statement& first, const Execution& run) {
  return ScriptFollower(run.session).Run(first, run.step);
}

}  // namespace parka::sql
