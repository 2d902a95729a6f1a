// An array's length and type decide how it is stored: as subscripted columns and lists, as a table,
// or as a further dimension of the table of the array that contains it. This file finds each array
// that a save stores in another form than the game, and converts it. The result has the save's
// lengths and index names, so its elements are then matched as those of any other array.

#include <algorithm>
#include <cstdint>
#include <format>
#include <functional>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/table_shapes.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "migrate/array_blocks.hpp"
#include "migrate/list_rows.hpp"
#include "migrate/numberings.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

struct LayoutChange {
  std::string table;         // The block to convert, as `read_row_block` takes it.
  std::string table_prefix;  // The prefix argument of `read_row_block`.
  std::string array_path;
  std::function<bool(RowBlock&, StringPool&)> convert;
};

std::string get_owner_name(const TableInfo& table) {
  return table.owner.empty() ? "world" : table.owner;
}

const TableInfo* find_described_table(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema.tables, name, &TableInfo::name);
  return found != schema.tables.end() && found->kind == TableKind::described ? &*found : nullptr;
}

const ColumnInfo* find_described_column(const Schema& schema, std::string_view table,
                                        std::string_view name) {
  return find_column_info(find_described_table(schema, table), name);
}

/// Returns the array `list_name` in the rows of `owner`. `schema` stores it with subscripts.
ArrayMember find_array_member(const Schema& schema, const std::string& owner,
                              const std::string& list_name) {
  ArrayMember member{list_name, list_name};
  const TableInfo* table = find_described_table(schema, owner);
  const auto is_element = [&](const ColumnInfo& column) {
    return is_element_name(column.name, list_name);
  };
  const bool may_be_row = list_name == "items" || is_element_name(list_name, "items");
  if (may_be_row && owner != "world" && table != nullptr &&
      std::ranges::none_of(table->columns, is_element)) {
    member.column_name.replace(0, std::string_view("items").size(), "value");
  }
  return member;
}

/// Returns what follows the subscript in each column and list of an element of `member`.
std::vector<std::string> list_element_suffixes(const Schema& schema, const std::string& owner,
                                               const ArrayMember& member) {
  std::vector<std::string> suffixes;
  const auto add_suffix = [&](const std::string& name, const std::string& array) {
    if (is_element_name(name, array))
      suffixes.push_back(name.substr(name.find(']', array.size()) + 1));
  };
  for (const TableInfo& table : schema.tables) {
    if (table.kind != TableKind::described) continue;
    if (get_owner_name(table) == owner) add_suffix(get_list_name(table), member.list_name);
    if (table.name != owner) continue;
    for (const ColumnInfo& column : table.columns) add_suffix(column.name, member.column_name);
  }
  return suffixes;
}

class LayoutPlanner {
 public:
  LayoutPlanner(const Snapshot& state, const Definition& rules, Problems& problems)
      : state_(state), stored_(state.schema()), rules_(rules), problems_(problems) {}

  /// Returns the required conversions. Applying one invalidates the others.
  std::vector<LayoutChange> list_changes() && {
    for (const TableInfo& current : rules_.schema.tables) {
      if (const TableInfo* old = find_described_table(stored_, current.name)) {
        plan_element_change(*old, current);
        plan_rank_change(*old, current);
      } else if (is_array_table(current)) {
        plan_rows(get_owner_name(current), get_list_name(current), current.name,
                  current.dimensions.front());
      }
    }
    for (const TableInfo& old : stored_.tables) {
      if (old.kind != TableKind::described || rules_.schema.find(old.name)) continue;
      plan_subscripts(old);
      plan_strings(old);
    }
    return std::move(changes_);
  }

 private:
  using Convert = decltype(LayoutChange::convert);

  void add_table_change(const TableInfo& table, Convert convert) {
    changes_.push_back({table.name, {}, table.name, std::move(convert)});
  }
  void add_member_change(const std::string& owner, const ArrayMember& member,
                         const std::string& path, Convert convert) {
    changes_.push_back({owner, member.list_name, path, std::move(convert)});
  }

  /// A game that drops the stored form of an array fills the current one in a migration.
  bool is_dropped(const std::string& path) const {
    return std::ranges::any_of(rules_.renames, [&](const Rename& rename) {
      return rename.new_name.empty() && get_member_path(rename.table, rename.column) == path;
    });
  }

  /// Returns whether the indices of the array at `path` can be matched, and adds a problem if not.
  bool can_match_indices(const std::string& path, const Dimension& old, const Dimension& current) {
    const FormerNumbering* declared = find_former_numbering(rules_, path);
    const bool has_names = !old.names.empty() || (declared != nullptr && !declared->names.empty());
    return (has_names && !current.names.empty()) ||
           check_unnamed_length(rules_, path, old.length, current.length, !current.names.empty(),
                                problems_);
  }

  /// Plans to turn the subscripts of `list_name` in `owner` into the dimension `current`.
  void plan_rows(const std::string& owner, const std::string& list_name, const std::string& path,
                 const Dimension& current) {
    const ArrayMember member = find_array_member(stored_, owner, list_name);
    const auto old = find_subscripted_dimension(stored_, owner, member);
    if (!old || !list_element_suffixes(rules_.schema, owner, member).empty() ||
        is_dropped(get_member_path(owner, member.column_name)) ||
        !can_match_indices(path, *old, current)) {
      return;
    }
    add_member_change(owner, member, path, [member](RowBlock& block, StringPool&) {
      return convert_subscripts_to_rows(block, member);
    });
  }

  /// Plans to turn the first dimension of `old`, a table that the game lacks, into subscripts.
  void plan_subscripts(const TableInfo& old) {
    if (old.keys > 0 && !is_position_column(old.columns[old.keys - 1])) return;
    const std::string owner = get_owner_name(old);
    ArrayMember member = find_array_member(rules_.schema, owner, get_list_name(old));
    const auto current = find_subscripted_dimension(rules_.schema, owner, member);
    if (!current || !list_element_suffixes(stored_, owner, member).empty() || is_dropped(old.name))
      return;
    const bool is_variant =
        find_described_column(rules_.schema, owner, member.column_name + ".kind") != nullptr;
    if (is_variant) return;
    Dimension dimension = old.dimensions.empty() ? Dimension() : old.dimensions.front();
    if (dimension.length == 0) {
      const auto starts = find_list_starts(state_, stored_.table_named(old.name));
      if (starts.back() == 0) return;
      dimension.length = static_cast<std::uint32_t>(starts[1]);
    }
    const std::string path = get_member_path(owner, member.column_name);
    if (!can_match_indices(path, dimension, *current)) return;
    for (const std::string& suffix : list_element_suffixes(rules_.schema, owner, member)) {
      member.has_value_member = member.has_value_member || is_within_member(suffix, ".value");
      member.has_items_member = member.has_items_member || is_within_member(suffix, ".items");
    }
    add_member_change(owner, member, path, [member](RowBlock& block, StringPool&) {
      return convert_rows_to_subscripts(block, member);
    });
  }

  /// Plans to turn `old`, a table that the game lacks, into the string column that has its name.
  void plan_strings(const TableInfo& old) {
    const std::string owner = get_owner_name(old);
    const ArrayMember member = find_array_member(rules_.schema, owner, get_list_name(old));
    const ColumnInfo* current = find_described_column(rules_.schema, owner, member.column_name);
    if (!is_array_table(old) || current == nullptr || current->type != Type::string ||
        find_described_column(stored_, owner, member.column_name) != nullptr ||
        is_dropped(old.name)) {
      return;
    }
    add_member_change(owner, member, old.name, [member](RowBlock& block, StringPool& strings) {
      return convert_rows_to_strings(block, member, strings);
    });
  }

  /// Plans to make the rows of `old`, which are pointers, the objects that they point at.
  void plan_element_change(const TableInfo& old, const TableInfo& current) {
    if (!is_array_table(old) || !is_array_table(current)) return;
    const ColumnInfo* presence = find_described_column(stored_, old.name, "has");
    const std::size_t table = stored_.table_named(old.name);
    bool has_null = false;
    if (presence != nullptr && presence->is_presence && !current.find("has")) {
      const auto cells =
          read_cells(state_, {table, old.find("has").value()}, {0, state_.rows(table)});
      has_null = std::ranges::contains(cells, std::uint64_t{0}) &&
                 !is_dropped(get_member_path(old, *presence));
      add_table_change(old,
                       [](RowBlock& block, StringPool&) { return remove_presence_column(block); });
    }
    if (stored_.find(std::format("{}@items@{}", old.name, sharing_list_name)) &&
        rules_.schema.find(std::format("{}@{}", old.name, sharing_list_name))) {
      const std::string objects = old.name + "@items";
      has_null =
          state_.rows(stored_.table_named(objects)) < state_.rows(table) && !is_dropped(objects);
      add_table_change(old,
                       [](RowBlock& block, StringPool&) { return inline_shared_objects(block); });
    }
    if (!has_null) return;
    problems_.add(
        std::format("{} has null elements, and is now a table that requires a value in each",
                    old.name),
        std::format("describe {0} with a field for each element, named {0}[0], {0}[1] and so on",
                    old.name));
  }

  /// Returns whether the rows of `table` are arrays themselves.
  static bool has_array_rows(const Schema& schema, const std::string& table) {
    return schema.find(table + "@items") ||
           !list_element_suffixes(schema, table, {"items", "value"}).empty();
  }

  /// Plans to move dimensions between the table `old` and the arrays that are its rows.
  void plan_rank_change(const TableInfo& old, const TableInfo& current) {
    const std::size_t stored_rank = std::max<std::size_t>(old.dimensions.size(), 1);
    const std::size_t rank = std::max<std::size_t>(current.dimensions.size(), 1);
    // A pointer to a row would come to point at an element, or the reverse.
    const auto has_pointer = [&](const TableInfo& table) {
      return std::ranges::contains(table.columns, old.name, &ColumnInfo::target);
    };
    if (stored_rank == rank || std::ranges::any_of(stored_.tables, has_pointer)) return;
    if (stored_rank > rank) {
      if (!has_array_rows(rules_.schema, old.name)) return;
      add_table_change(
          old, [rank](RowBlock& block, StringPool&) { return split_dimensions(block, rank); });
    } else if (const ColumnInfo* value = find_described_column(stored_, old.name, "value");
               value != nullptr && value->type == Type::string) {
      const std::uint32_t length = current.dimensions.back().length;
      const ColumnInfo* character = find_described_column(rules_.schema, old.name, "value");
      if (character == nullptr || character->type != Type::u8) return;
      add_table_change(old, [length](RowBlock& block, StringPool& strings) {
        return convert_strings_to_rows(block, length, strings);
      });
    } else if (!stored_.find(old.name + "@items")) {
      std::string path = old.name;
      for (std::size_t outer = 0; outer < stored_rank; ++outer) path += "[]";
      plan_rows(old.name, "items", path, current.dimensions[stored_rank]);
    } else if (!old.dimensions.empty() || !rules_.schema.find(old.name + "@items")) {
      add_table_change(old, [](RowBlock& block, StringPool&) { return merge_dimensions(block); });
    }
  }

  static std::optional<Dimension> find_subscripted_dimension(const Schema& schema,
                                                             const std::string& owner,
                                                             const ArrayMember& member) {
    if (list_element_suffixes(schema, owner, member).empty()) return std::nullopt;
    const SubscriptedArrays arrays = list_subscripted_arrays(schema);
    for (const std::string& name : {member.column_name, member.list_name}) {
      if (const auto found = arrays.find(get_member_path(owner, name)); found != arrays.end())
        return found->second;
    }
    return std::nullopt;
  }

  const Snapshot& state_;
  const Schema& stored_;
  const Definition& rules_;
  Problems& problems_;
  std::vector<LayoutChange> changes_;
};

/// Applies the first required conversion that succeeds, and returns whether there was one.
bool convert_next_array(Snapshot& state, const Definition& rules, Notes& notes) {
  Problems ignored;
  for (const LayoutChange& change : LayoutPlanner(state, rules, ignored).list_changes()) {
    RowBlock block = read_row_block(state, change.table, change.table_prefix);
    StringPool strings(state);
    if (!change.convert(block, strings)) continue;
    std::set<std::string> table_names;
    for (const TableInfo& table : state.schema().tables) table_names.insert(table.name);
    replace_row_block(state, change.table, change.table_prefix, block);
    // A column may be the state's first that contains strings.
    if (rules.schema.find(string_table)) state.add_table(make_string_pool_table());
    strings.store(state);
    notes.push_back(std::format("converted the array {} to its current layout", change.array_path));
    for (const Rename& rename : rules.renames) {
      if (!table_names.contains(rename.table))
        apply_column_rename(state.edit_schema(), rename, notes);
    }
    return true;
  }
  return false;
}

}  // namespace

void match_array_layouts(Snapshot& state, const Definition& rules, Notes& notes) {
  // An inner array is found by its current path, so the outer subscripts are matched first.
  Notes new_notes;
  match_subscripts(state.edit_schema(), rules, new_notes);
  while (convert_next_array(state, rules, new_notes))
    match_subscripts(state.edit_schema(), rules, new_notes);
  std::set<std::string> seen_notes;
  for (const std::string& note : new_notes) {
    if (seen_notes.insert(note).second) notes.push_back(note);
  }
}

void check_array_layouts(const Snapshot& state, const Definition& rules, Problems& problems) {
  LayoutPlanner(state, rules, problems).list_changes();
}

}  // namespace mka::migrate
