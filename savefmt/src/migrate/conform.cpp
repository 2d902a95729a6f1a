#include <algorithm>
#include <format>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/string_pool.hpp>
#include <mka/error.hpp>
#include <mka/internal/api_spelling.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/integer_cells.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/schema_diff.hpp>
#include <mka/internal/text.hpp>
#include <set>

#include "container/frame.hpp"
#include "migrate/cell_conversion.hpp"
#include "migrate/list_rows.hpp"
#include "migrate/migrate.hpp"
#include "migrate/numberings.hpp"
#include "repair/order.hpp"

namespace mka::migrate {
namespace {

/// Returns the note for the described table or column `name`, which the save lacks.
std::string format_added_member_note(const Definition& rules, std::string_view name) {
  return std::format("added {}, as {}", name, format_api_call(rules, ApiCall::initialize_member));
}

/// Returns those of `matches` that the current schema has, in its order.
std::vector<const SchemaMatch*> list_current_matches(const std::vector<SchemaMatch>& matches) {
  std::vector<const SchemaMatch*> current;
  for (const SchemaMatch& match : matches) {
    if (!match.has(SchemaDifference::missing)) current.push_back(&match);
  }
  std::ranges::sort(current, {}, &SchemaMatch::current_index);
  return current;
}

bool is_convertible(Type from, Type to) {
  return (is_integer_or_boolean(from) && is_integer(to)) ||
         (from == Type::string && to == Type::bytes) || (from == Type::f32 && to == Type::f64) ||
         (from == Type::ref && to == Type::id);
}

/// Returns whether `stored` is from a release that is not known to be `current` or an earlier one.
bool is_foreign_release(const Identity& stored, const Identity& current) {
  return is_newer_release(stored, current) ||
         (!is_newer_release(current, stored) && stored.release != current.release);
}

class Conformer {
 public:
  Conformer(const Snapshot& stored, std::uint32_t format, const Definition& rules,
            const LoadOptions& options, Notes& notes)
      : stored_(stored),
        rules_(rules),
        notes_(notes),
        format_(format),
        state_(rules.identity, rules.schema),
        droppable_(options.drop.begin(), options.drop.end()) {
    state_.edit_identity().salvaged = stored.identity().salvaged;
    state_.edit_identity().lineage = stored.identity().lineage;
    for (const Rename& rename : rules.renames) {
      if (!rename.new_name.empty()) continue;
      droppable_.insert(rename.column.empty() ? rename.table : rename.table + "." + rename.column);
    }
    // `require_loadable_identity` has accepted the absent mods, so their data may be dropped.
    for (const ModInfo& mod : stored.identity().mods) absent_mods_.insert(mod.name);
    for (const ModInfo& mod : rules.identity.mods) absent_mods_.erase(mod.name);
  }

  ConformedState conform_state() && {
    const SchemaDiff diff = diff_schemas(stored_.schema(), rules_.schema, rules_.value_renames);
    for (const SchemaMatch& table : diff.tables) {
      if (!table.has(SchemaDifference::extra)) check_removed_data(table);
    }
    for (const SchemaMatch* table : list_current_matches(diff.tables)) fill_table(*table);
    value_problems_.throw_if_any(stored_.identity(), rules_.identity);
    StringPool(stored_).store(state_);
    if (problems_.empty() && unmatched_names_.empty()) {
      const auto violation = find_validation_error(state_);
      if (!violation) return {std::move(state_), std::move(unset_)};
      problems_.push_back("once migrated, " + violation->cause);
    }
    throw make_error();
  }

 private:
  Error make_error() {
    NextStep next = "Declare a migration in the game, or use the release that wrote the save";
    if (problems_.empty()) {
      const std::string hint = std::format(" ({} for a name in brackets)",
                                           format_api_call(rules_, ApiCall::rename_any_value));
      next = {std::format("Declare a rename{}, drop or migration in the game, or migrate the save "
                          "and drop what the game lacks",
                          lacks_named_element_ ? hint : ""),
              Advice::migrate};
    } else if (has_resized_table_) {
      next =
          "Give the table row names, and tell a migration with name_rows what the old rows "
          "were; or use the release that wrote the save";
    }
    const bool is_foreign = is_foreign_release(stored_.identity(), rules_.identity);
    for (const std::string& name : unmatched_names_) {
      problems_.push_back(is_foreign ? std::format("it has {}, which this release lacks", name)
                                     : std::format("the game no longer has {}", name));
    }
    return make_incompatibility_error(stored_.identity(), rules_.identity, problems_,
                                      std::move(next));
  }

  void drop_data(const std::string& name, std::size_t row_count, bool is_allowed) {
    if (is_allowed || row_count == 0 || droppable_.contains(name)) {
      notes_.push_back(std::format("dropped {}, with {} rows", name, row_count));
    } else {
      unmatched_names_.push_back(name);
    }
  }

  /// Drops or reports the table or columns of `match` that the save has and the game lacks.
  void check_removed_data(const SchemaMatch& match) {
    const std::size_t table = match.stored_index;
    const TableInfo& info = stored_.schema().tables[table];
    const std::size_t rows = stored_.rows(table);
    if (match.has(SchemaDifference::missing)) {
      if (info.kind == TableKind::strings) return;  // The columns that use it are checked instead.
      const bool is_dropped_with_owner =
          !info.owner.empty() && !rules_.schema.find(info.owner) &&
          (droppable_.contains(info.owner) || info.columns.size() == 1);
      const bool is_allowed = is_dropped_with_owner || is_droppable_element(table);
      // Nested lists are dropped with it.
      if (is_allowed && info.kind == TableKind::described) droppable_.insert(info.name);
      if (!info.subscript_names.empty() && !is_allowed && rows > 0) lacks_named_element_ = true;
      return drop_data(info.name, rows, is_allowed || absent_mods_.contains(info.mod));
    }
    for (const SchemaMatch& column_match : match.columns) {
      if (!column_match.has(SchemaDifference::missing)) continue;
      const std::size_t index = column_match.stored_index;
      const ColumnInfo& column = info.columns[index];
      if (is_unset_mask(column)) continue;
      const auto is_dropped_from = [&](const std::string& owner) {
        return droppable_.contains(owner + "." + column.name) ||
               droppable_.contains(std::format("{}.{}", owner, get_array_prefix(column.name)));
      };
      // An array element or an alternative that was removed is in use only where it isn't zero.
      const bool is_unused = !column.subscript_names.empty() && is_all_zero({table, index}) &&
                             !has_become_table(get_member_path(info, column));
      if (!column.subscript_names.empty() && !is_unused) lacks_named_element_ = true;
      drop_data(info.name + "." + column.name, rows,
                is_unused || column.local || absent_mods_.contains(column.mod) ||
                    is_dropped_from(info.name) ||
                    is_within_dropped_element(rules_, get_member_path(info, column)) ||
                    (info.kind == TableKind::archive && is_dropped_from(info.owner)));
    }
  }

  /// Returns whether `table` is within an array element that is dropped, or is an unused array
  /// there.
  bool is_droppable_element(std::size_t table) const {
    const TableInfo& info = stored_.schema().tables[table];
    if (is_within_dropped_element(rules_, info.name)) return true;
    if (info.subscript_names.empty() || !is_array_table(info) || has_become_table(info.name))
      return false;
    return !std::ranges::contains(find_used_rows(stored_, table), true);
  }

  /// Returns whether an array that contains `path` is a table now, and could not be converted to
  /// one.
  bool has_become_table(const std::string& path) const {
    for (std::size_t open = path.find('['); open != path.npos; open = path.find('[', open + 1)) {
      if (rules_.schema.find(std::string_view(path).substr(0, open))) return true;
    }
    return false;
  }

  bool is_all_zero(ColumnRef column) const {
    return std::ranges::all_of(read_cells(stored_, column, {0, stored_.rows(column.table)}),
                               [](std::uint64_t raw) { return raw == 0; });
  }

  void add_table(std::size_t table) {
    const TableInfo& info = rules_.schema.tables[table];
    if (is_sharing_list(info) && stored_.schema().find(info.owner)) {
      return notes_.push_back(std::format(
          "gave each row of {} its own object, as the save does not say which rows shared one",
          info.owner));
    }
    if (info.kind == TableKind::described && info.name != "world") {
      unset_.tables[table] = {};
      return notes_.push_back(format_added_member_note(rules_, info.name));
    }
    if (info.kind == TableKind::described) {
      state_.resize(table, 1);
      for (std::size_t column = 0; column < info.columns.size(); ++column)
        add_column({table, column});
      return;
    }
    const std::size_t row_count =
        info.kind == TableKind::fixed ? rules_.table_options[table].rows : 0;
    // The stored settings determine the row count, so a small file could cause a large allocation.
    for (const ColumnInfo& column : info.columns) {
      added_bytes_ += std::uint64_t{row_count} * get_cell_width(column.type);
    }
    if (row_count > 0 && added_bytes_ > container::get_max_cell_bytes(0)) {
      return problems_.push_back(
          std::format("the save lacks {}, and only a migration can add that many rows", info.name));
    }
    state_.resize(table, row_count);
    notes_.push_back(std::format("added {}, {}", info.name, row_count > 0 ? "all zero" : "empty"));
  }

  void fill_table(const SchemaMatch& match) {
    const std::size_t table = match.current_index;
    if (match.has(SchemaDifference::extra)) return add_table(table);
    const std::size_t row_count = stored_.rows(match.stored_index);
    const TableInfo& info = rules_.schema.tables[table];
    if (match.has(SchemaDifference::kind)) {
      return problems_.push_back(std::format("{} has become another kind of table", info.name));
    }
    if (info.kind == TableKind::fixed && row_count != rules_.table_options[table].rows) {
      has_resized_table_ = true;
      return problems_.push_back(std::format("{} has {} rows, and the game has {}", info.name,
                                             row_count, rules_.table_options[table].rows));
    }
    state_.resize(table, row_count);
    for (const SchemaMatch* column : list_current_matches(match.columns)) {
      if (column->has(SchemaDifference::extra)) {
        add_column({table, column->current_index});
      } else {
        fill_column(*column, {match.stored_index, column->stored_index},
                    {table, column->current_index});
      }
    }
    repair::restore_order(state_, table);
  }

  /// Returns whether the save has the value that the presence column `column` would guard.
  bool has_guarded_value(ColumnRef column) const {
    const TableInfo& info = rules_.schema.tables[column.table];
    const std::string& name = rules_.schema[column].name;
    const std::size_t dot = name.rfind('.');
    const std::string member = dot == std::string::npos ? "" : name.substr(0, dot);
    const std::string list = info.name == "world" ? member : info.name + "@" + member;
    return std::ranges::any_of(stored_.schema().tables, [&](const TableInfo& old) {
      if (old.name != info.name)
        return is_within_member(old.name, member.empty() ? info.name : list);
      return std::ranges::any_of(std::span(old.columns).subspan(old.keys), [&](const auto& stored) {
        return member.empty() || is_within_member(stored.name, member);
      });
    });
  }

  void add_column(ColumnRef column) {
    const std::string name = rules_.schema.format_column_name(column);
    if (rules_.schema.tables[column.table].kind != TableKind::described) {
      notes_.push_back(std::format("added {}, all zero", name));
    } else if (rules_.schema[column].is_presence && has_guarded_value(column)) {
      std::ranges::fill(state_.cells(column), std::byte{1});
      notes_.push_back(std::format("added {}, true for each saved value", name));
    } else {
      unset_.columns[column] = {};
      notes_.push_back(format_added_member_note(rules_, name));
    }
  }

  void copy_unset_mask(ColumnRef from, ColumnRef to) {
    const auto mask = find_unset_mask(stored_.schema(), from);
    if (!mask || is_all_zero(*mask)) return;
    std::vector<bool>& is_unset_row = unset_.columns[to];
    for (std::size_t row = 0; row < stored_.rows(from.table); ++row)
      is_unset_row.push_back(stored_.get(*mask, row) != 0);
  }

  void fill_column(const SchemaMatch& match, ColumnRef from, ColumnRef to) {
    copy_unset_mask(from, to);
    const ColumnInfo& old = stored_.schema()[from];
    const ColumnInfo& current = rules_.schema[to];
    const std::string name = rules_.schema.format_column_name(to);
    const std::string change =
        std::format("{} from {} to {}", name, get_type_name(old.type), get_type_name(current.type));
    if (match.has(SchemaDifference::type) && !is_convertible(old.type, current.type)) {
      return problems_.push_back("only a migration can change " + change);
    }
    if (match.has(SchemaDifference::target)) {
      return problems_.push_back(std::format("{} pointed into {}, and now points into {}", name,
                                             old.target, current.target));
    }
    if (try_translate_column(stored_, format_, rules_, from, to, state_, value_problems_))
      return notes_.push_back("matched the values of " + name + " by their names");
    const std::size_t row_count = state_.rows(to.table);
    if (old.type == current.type)
      return copy_cells(stored_, from, {0, row_count}, state_.cells(to).data());
    for (std::size_t row = 0; row < row_count; ++row) {
      const std::uint64_t cell = stored_.get(from, row);
      const auto raw = is_pooled(old.type) ? cell : convert_cell(old.type, current.type, cell);
      if (!raw) {
        return problems_.push_back(std::format("changing {} would lose the {} in row {}", change,
                                               format_cell(old.type, cell), row));
      }
      state_.set(to, row, *raw);
    }
    notes_.push_back(std::format("changed {}, keeping every value", change));
  }

  const Snapshot& stored_;
  const Definition& rules_;
  Notes& notes_;
  std::uint32_t format_;
  Notes problems_;
  Problems value_problems_;
  UnsetCells unset_;
  Notes unmatched_names_;  // Stored tables and columns that the game lacks and does not drop.
  Snapshot state_;
  std::set<std::string> droppable_;
  std::set<std::string> absent_mods_;
  std::uint64_t added_bytes_ = 0;
  bool lacks_named_element_ = false;
  bool has_resized_table_ = false;  // A fixed table without row names has a different row count.
};

}  // namespace

Error make_incompatibility_error(const Identity& stored, const Identity& current,
                                 const Notes& causes, NextStep next) {
  const bool is_newer = is_newer_release(stored, current);
  std::string cause = join_strings(causes, "; ");
  if (is_foreign_release(stored, current)) {
    cause = std::format("it is from {} release, {}, and this is {}: {}",
                        is_newer ? "a newer" : "another", format_release(stored),
                        format_release(current), cause);
  }
  if (is_newer) next = "Update the game to that release or later";
  return {ErrorKind::incompatible, cause, std::move(next)};
}

void Problems::add(std::string cause, std::string suggestion) {
  if (!std::ranges::contains(causes, cause)) causes.push_back(std::move(cause));
  if (!std::ranges::contains(suggestions, suggestion)) suggestions.push_back(std::move(suggestion));
}

void Problems::throw_if_any(const Identity& stored, const Identity& current) const {
  if (causes.empty()) return;
  throw make_incompatibility_error(stored, current, causes,
                                   std::format("In the game, {}", join_strings(suggestions, "; ")));
}

ConformedState conform_to_schema(const Snapshot& stored, std::uint32_t format,
                                 const Definition& rules, const LoadOptions& options,
                                 Notes& notes) {
  return Conformer(stored, format, rules, options, notes).conform_state();
}

}  // namespace mka::migrate
