#include <algorithm>
#include <format>
#include <mka/internal/numbers.hpp>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "migrate/numberings.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

/// Calls `visit(stored_column, table, column)` for each column that both schemas have.
template <class Visit>
void visit_shared_columns(const Schema& stored, const Schema& current, const Visit& visit) {
  for (const TableInfo& table : current.tables) {
    const auto stored_table = stored.find(table.name);
    if (!stored_table) continue;
    for (const ColumnInfo& column : table.columns) {
      if (const auto stored_column = stored.tables[*stored_table].find(column.name))
        visit(ColumnRef{*stored_table, *stored_column}, table, column);
    }
  }
}

/// A list's first keys are copies of its owner's, so they follow the declarations for those.
std::string get_declared_path(const Schema& schema, const TableInfo& table,
                              const ColumnInfo& column) {
  const auto index = static_cast<std::size_t>(&column - table.columns.data());
  if (table.kind != TableKind::described || index + 1 >= table.keys)
    return get_member_path(table, column);
  const TableInfo& owner = schema.tables[schema.table_named(table.owner)];
  return owner.keys == 0 ? get_member_path(table, column)
                         : get_declared_path(schema, owner, owner.columns[index]);
}

void update_names(EnumNames& stored, const EnumNames& current, const Definition& rules,
                  const std::string& path, Notes& notes) {
  if (current.empty() || stored == current) return;
  const FormerNumbering* declared = find_former_numbering(rules, path);
  if (declared != nullptr && stored.empty()) stored = declared->names;
  if (rules.value_renames.empty()) return;
  const Renumbering renumbering(stored, current, rules.value_renames);
  for (EnumValue& value : stored) {
    const auto number = renumbering.translate(value.number);
    const auto found = number ? find_enum_name(current, *number) : std::nullopt;
    if (!found || *found == value.name) continue;
    // The flags of a mask may equal another mask now, which is no rename.
    const auto successors = list_successive_names(value.name, rules.value_renames);
    if (!std::ranges::contains(successors, *found)) continue;
    notes.push_back(std::format("renamed {} to {} in {}", value.name, *found, path));
    value.name = *found;
  }
}

enum class SignatureMatch : std::uint8_t { equal, unknown, moved };

/// Compares the hashes of constants. A changed hash alone may be a changed value in the same entry,
/// and equal hashes prove nothing about entries that differ only in their pointers.
SignatureMatch compare_constants(std::span<const std::uint32_t> stored,
                                 std::span<const std::uint32_t> current) {
  std::unordered_map<std::uint32_t, std::size_t> counts;
  for (const std::uint32_t signature : current) ++counts[signature];
  const std::unordered_multiset<std::uint32_t> stored_set(stored.begin(), stored.end());
  bool is_equal = stored.size() <= current.size();
  for (std::size_t index = 0; index < stored.size(); ++index) {
    const bool is_unique = counts[stored[index]] == 1;
    const bool is_in_position = index < current.size() && stored[index] == current[index];
    if (is_unique && !is_in_position && stored_set.count(stored[index]) == 1)
      return SignatureMatch::moved;
    is_equal = is_equal && is_unique && is_in_position;
  }
  return is_equal ? SignatureMatch::equal : SignatureMatch::unknown;
}

/// Returns whether each described table of `schema` is in `other`, with the same shape and names.
bool are_described_tables_in(const Schema& schema, const Schema& other) {
  const auto has_same_names = [](const ColumnInfo& a, const ColumnInfo& b) {
    return a.names == b.names && a.subscript_names == b.subscript_names;
  };
  return std::ranges::all_of(schema.tables, [&](const TableInfo& table) {
    if (table.kind != TableKind::described) return true;
    const TableInfo* match = find_table_info(other, table.name);
    return match != nullptr && table == *match && table.dimensions == match->dimensions &&
           std::ranges::equal(table.columns, match->columns, has_same_names);
  });
}

/// A description that differs proves another release, even if the game labels none. The engine's
/// tables prove nothing, as mods and content change them.
bool is_other_release(const Identity& stored, const Schema& saved_schema, const Definition& rules) {
  const Identity& current = rules.identity;
  return stored.release != current.release || stored.rules_version != current.rules_version ||
         stored.state_version != current.state_version ||
         !are_described_tables_in(saved_schema, rules.schema) ||
         !are_described_tables_in(rules.schema, saved_schema);
}

/// Function addresses have a different order with another toolchain, or in another build of a named
/// release.
bool are_addresses_comparable(const Identity& stored, const Identity& current) {
  const auto get_toolchain = [](std::string_view build) {
    return build.substr(0, build.rfind(", build id "));
  };
  return stored.build == current.build ||
         (current.release.empty() && get_toolchain(stored.build) == get_toolchain(current.build));
}

/// Returns why the unnamed numbers of `old` may not mean what those of `column` do, or nothing.
std::optional<std::string> find_unnamed_change(const Identity& stored, const Definition& rules,
                                               const ColumnInfo& old, const ColumnInfo& column,
                                               bool is_append_only, bool is_from_other_release) {
  const bool is_constants =
      old.unnamed == UnnamedKind::constants && column.unnamed == UnnamedKind::constants;
  const SignatureMatch match =
      is_constants ? compare_constants(old.signatures, column.signatures) : SignatureMatch::unknown;
  // A migration may have renumbered the cells, and the declaration then applies to its result.
  const bool is_migrated = stored.state_version != rules.identity.state_version;
  if (match == SignatureMatch::equal || (is_append_only && is_migrated)) return std::nullopt;
  if (match == SignatureMatch::moved) return "some of them have moved";
  const std::size_t stored_count = old.signatures.size();
  const std::size_t count = column.signatures.size();
  if (stored_count > count || (stored_count < count && !is_append_only))
    return std::format("there were {} and are {}", stored_count, count);
  if (is_append_only) return std::nullopt;
  if (old.unnamed == UnnamedKind::addresses && old.signatures != column.signatures &&
      (is_from_other_release || are_addresses_comparable(stored, rules.identity))) {
    return "their addresses are in another order";
  }
  // Even the same order of addresses proves nothing, as a function may have moved in its file too.
  if (is_from_other_release) return "another release may number them differently";
  return std::nullopt;
}

bool has_constant_cells(const StateView& state, ColumnRef column) {
  const std::size_t row_count = state.rows(column.table);
  if (state.schema()[column].type != Type::link) return row_count > 0;
  return std::ranges::any_of(read_cells(state, column, {0, row_count}),
                             [](std::uint64_t raw) { return raw != 0; });
}

/// Adds a problem if `column` of `stored`, an enum at `path`, contains a value that may be an
/// enumerator whose name was not found. Another release may have renumbered it without a trace.
void check_unprobed_values(const StateView& stored, ColumnRef column, const Definition& rules,
                           const std::string& path, Problems& problems) {
  const ColumnInfo& info = stored.schema()[column];
  // Every single bit is probed, and an enum with fewer than two names is a typed integer.
  if (!is_integer(info.type) || info.names.size() < 2 || is_flag_set(info.names)) return;
  if (is_declared_appended(rules, path)) return;
  const auto cells = read_cells(stored, column, {0, stored.rows(column.table)});
  const auto unnamed = std::ranges::find_if(cells, [&](std::uint64_t raw) {
    return !is_always_probed(info.to_number(raw)) &&
           !find_enum_name(info.names, info.to_number(raw));
  });
  if (unnamed == cells.end()) return;
  problems.add(
      std::format("{} is {} in row {}, which has no name to match by, and another release may "
                  "number it differently",
                  stored.schema().format_column_name(column), info.to_number(*unnamed),
                  unnamed - cells.begin()),
      std::format("call {} if such numbers keep their meaning, or change the value in a migration",
                  format_member_declaration(rules, ApiCall::declare_appended, path)));
}

}  // namespace

void apply_value_names(Schema& stored, const Definition& rules, Notes& notes) {
  visit_shared_columns(
      stored, rules.schema, [&](ColumnRef old, const TableInfo& table, const ColumnInfo& column) {
        if (column.names.empty()) return;
        update_names(stored.tables[old.table].columns[old.column].names, column.names, rules,
                     get_declared_path(rules.schema, table, column), notes);
      });
  for (TableInfo& old : stored.tables) {
    const auto table = old.dimensions.empty() ? std::nullopt : rules.schema.find(old.name);
    if (!table) continue;
    const std::vector<Dimension>& dimensions = rules.schema.tables[*table].dimensions;
    std::string path = old.name;
    for (std::size_t index = 0; index < std::min(old.dimensions.size(), dimensions.size());
         ++index, path += "[]") {
      update_names(old.dimensions[index].names, dimensions[index].names, rules, path, notes);
    }
  }
}

void check_unnamed_values(const StateView& stored, const Schema& saved_schema, std::uint32_t format,
                          const Definition& rules, Problems& problems) {
  const bool is_from_other_release = is_other_release(stored.identity(), saved_schema, rules);
  // Format 2 has no names beyond 255, which `note_unchecked_numberings` reports.
  const bool checks_unprobed = format >= 3 && is_from_other_release;
  const auto check_column = [&](ColumnRef stored_column, const TableInfo& table,
                                const ColumnInfo& column) {
    const ColumnInfo& old = stored.schema()[stored_column];
    const bool has_names = !column.names.empty();
    if (checks_unprobed && has_names) {
      check_unprobed_values(stored, stored_column, rules,
                            get_declared_path(rules.schema, table, column), problems);
    }
    const bool is_plain_integer = !has_names && column.unnamed == UnnamedKind::none;
    if (old.unnamed == UnnamedKind::none || is_plain_integer || (has_names && !old.names.empty()))
      return;
    const std::string path = get_declared_path(rules.schema, table, column);
    const auto change =
        find_unnamed_change(stored.identity(), rules, old, column,
                            is_declared_appended(rules, path), is_from_other_release);
    if (!change || !has_constant_cells(stored, stored_column)) return;
    const std::string naming =
        std::format("name them with {} and ", format_api_call(rules, ApiCall::name_values));
    const bool is_bit_field = old.unnamed == UnnamedKind::bit_field;
    const std::string_view kind =
        old.unnamed == UnnamedKind::enumerators ? "enum values" : "constants";
    problems.add(
        std::format("the {} of {}.{}{} have no names to match by, and {}",
                    is_bit_field ? "values" : kind, table.name, column.name,
                    is_bit_field ? ", a bit-field that may be an enum," : "", *change),
        std::format("call {} if {}new ones only came at the end, or else {}call {}",
                    format_member_declaration(rules, ApiCall::declare_appended, path),
                    is_bit_field ? "they are plain numbers or " : "", has_names ? "" : naming,
                    format_member_declaration(rules, ApiCall::declare_former_names, path)));
  };
  visit_shared_columns(stored.schema(), rules.schema, check_column);
}

void note_unchecked_numberings(const Schema& stored, std::uint32_t format, const Definition& rules,
                               Notes& notes) {
  std::set<std::string> paths;
  const auto add_path = [&](const std::string& path) {
    if (find_former_numbering(rules, path) == nullptr) paths.insert(path);
  };
  // Format 1 has no names at all, and format 2 only those of enum values from 0 to 255.
  const auto is_beyond_format_2 = [](const EnumValue& value) {
    return value.number < 0 || value.number > 255;
  };
  visit_shared_columns(
      stored, rules.schema, [&](ColumnRef old, const TableInfo& table, const ColumnInfo& column) {
        // Since format 3, a bit-field that may be an enum is stored as such.
        const bool is_plain_integer = column.unnamed == UnnamedKind::none ||
                                      (column.unnamed == UnnamedKind::bit_field && format >= 3);
        const bool is_numbered = !column.names.empty() || !is_plain_integer;
        const bool is_stored =
            !stored[old].names.empty() || stored[old].unnamed != UnnamedKind::none;
        if ((is_numbered && !is_stored) ||
            (format < 3 && get_cell_width(column.type) > 1 &&
             std::ranges::any_of(column.names, is_beyond_format_2))) {
          add_path(get_declared_path(rules.schema, table, column));
        }
        if (!column.subscript_names.empty() && stored[old].subscript_names.empty()) {
          const std::string path = get_member_path(table, column);
          add_path(path.substr(0, path.rfind('[')));
        }
      });
  const auto has_index_names = [](const TableInfo& table) {
    return std::ranges::any_of(table.dimensions,
                               [](const Dimension& dimension) { return !dimension.names.empty(); });
  };
  for (const TableInfo& table : rules.schema.tables) {
    const auto old = has_index_names(table) ? stored.find(table.name) : std::nullopt;
    if (old && !has_index_names(stored.tables[*old])) add_path(table.name);
  }
  if (paths.empty()) return;
  notes.push_back(
      std::format("a change in the numbering of {} cannot be checked, as this save of format {} "
                  "lacks its names",
                  format_names(std::vector(paths.begin(), paths.end())), format));
}

}  // namespace mka::migrate
