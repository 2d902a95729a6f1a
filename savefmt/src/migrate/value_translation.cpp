#include <algorithm>
#include <bit>
#include <format>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/state/unset_cells.hpp>

#include "migrate/numberings.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

/// Returns, for each row, whether `column` lies in an empty optional or in an alternative that its
/// variant doesn't hold. Such a cell is zero, and means nothing.
std::vector<bool> find_inactive_rows(const Snapshot& state, ColumnRef column) {
  const TableInfo& table = state.schema().tables[column.table];
  const std::string name = table.columns[column.column].get_stable_name();
  std::vector<bool> is_inactive(state.rows(column.table), false);
  for (std::size_t guard = 0; guard < table.columns.size(); ++guard) {
    const ColumnInfo& info = table.columns[guard];
    const std::string guard_name = info.get_stable_name();
    const std::size_t dot = guard_name.rfind('.');
    const bool is_item = dot == std::string::npos;
    const std::string prefix = is_item ? "value" : guard_name.substr(0, dot);
    const std::string_view member = std::string_view(guard_name).substr(dot + 1);
    // Format 2 doesn't mark presence columns.
    const bool is_presence = member == "has" && info.type == Type::boolean &&
                             (is_item || is_within_member(name, prefix));
    const bool is_kind = member == "kind" && !info.names.empty() && name.starts_with(prefix + "[");
    if (guard == column.column || !(is_presence || is_kind)) continue;
    for (std::size_t row = 0; row < is_inactive.size(); ++row) {
      const std::uint64_t raw = state.get({column.table, guard}, row);
      const std::string_view alternative =
          find_enum_name(info.names, info.to_number(raw)).value_or("");
      if (is_presence ? raw == 0 : !name.starts_with(std::format("{}[{}]", prefix, alternative)))
        is_inactive[row] = true;
    }
  }
  return is_inactive;
}

/// Returns whether `names` are a sequence that has a name for the index of each bit of `raw`.
bool may_be_bit_set(const EnumNames& names, std::uint64_t raw) {
  for (std::uint64_t bits = raw; bits != 0; bits &= bits - 1) {
    if (!find_enum_name(names, std::countr_zero(bits))) return false;
  }
  return raw != 0 && !is_flag_set(names);
}

}  // namespace

bool try_translate_column(const Snapshot& stored, std::uint32_t format, const Definition& rules,
                          ColumnRef from, ColumnRef to, Snapshot& result, Problems& problems) {
  const ColumnInfo& old = stored.schema()[from];
  const ColumnInfo& column = rules.schema[to];
  // A pointer contains the key of its target, so that key's names are its own.
  const bool is_pointer = old.type == Type::link && !old.target.empty();
  const TableInfo* old_target = is_pointer ? find_table_info(stored.schema(), old.target) : nullptr;
  const TableInfo* target = is_pointer ? find_table_info(rules.schema, old.target) : nullptr;
  const bool is_key =
      old_target != nullptr && target != nullptr && old_target->keys == 1 && target->keys == 1;
  const EnumNames& stored_names = is_key ? old_target->columns[0].names : old.names;
  const EnumNames& names = is_key ? target->columns[0].names : column.names;
  if (!is_renumbered(stored_names, names, rules.value_renames)) return false;

  const auto preserves_unnamed_value = [&](std::int64_t number) {
    if (find_enum_name(stored_names, number)) return false;
    // Zero is what value-initialization gives an enum, even one that has no name for it.
    if (number == 0 && !find_enum_name(names, 0)) return true;
    // Format 2 has no names for negative values, which are sentinels such as `none = -1`.
    if (format < 3 && number < 0 && !is_flag_set(stored_names)) return true;
    return is_declared_appended(rules, get_member_path(stored.schema().tables[from.table], old));
  };
  const Renumbering renumbering(stored_names, names, rules.value_renames);
  const std::vector<bool> is_inactive = find_inactive_rows(stored, from);
  const auto mask = find_unset_mask(stored.schema(), from);
  std::optional<std::int64_t> preserved_number;
  for (std::size_t row = 0; row < is_inactive.size(); ++row) {
    const std::uint64_t raw = stored.get(from, row);
    if (raw == 0 && old.type == Type::link) continue;
    if (mask && stored.get(*mask, row) != 0) continue;
    const std::int64_t stored_number = old.to_number(raw);
    auto number = renumbering.translate(stored_number);
    if (!number && raw == 0 && is_inactive[row]) continue;
    if (!number && (stored_number == preserved_number || preserves_unnamed_value(stored_number)))
      number = preserved_number = stored_number;
    if (number && column.to_number(column.to_raw(*number)) == *number) {
      result.set(to, row, column.to_raw(*number));
      continue;
    }
    const auto name = format_enum_value(stored_names, stored_number);
    const std::string cause = std::format("{} is {} in row {}", rules.schema.format_column_name(to),
                                          name.value_or(std::to_string(stored_number)), row);
    if (name) {
      problems.add(
          cause + ", which its current enum does not have",
          std::format("declare {} for each removed name, or change the value in a migration",
                      format_api_call(rules, ApiCall::rename_any_value)));
      break;
    }
    std::string next_step = std::format(
        "call {} if such numbers keep their meaning, or change the value in a migration",
        format_member_declaration(rules, ApiCall::declare_appended,
                                  get_member_path(rules.schema.tables[to.table], column)));
    if (old.type != Type::link && may_be_bit_set(stored_names, raw)) {
      next_step += std::format("; if it has one bit for each enumerator, also declare it with {}",
                               format_api_call(rules, ApiCall::name_bits));
    }
    problems.add(cause + ", which has no name to match by", next_step);
    break;
  }
  return true;
}

}  // namespace mka::migrate
