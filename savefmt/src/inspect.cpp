#include <format>
#include <mka/error.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/rows.hpp>

namespace mka {

RowRef locate_row(const StateView& state, std::size_t table, std::string_view row_or_id) {
  const std::string& name = state.schema().tables[table].name;
  if (const auto row = parse_cell(Type::u64, row_or_id)) {
    if (*row < state.rows(table)) return {table, static_cast<std::size_t>(*row)};
    throw Error(ErrorKind::usage, std::format("{} has no row {}", name, *row),
                std::format("It has {} rows, counted from 0", state.rows(table)));
  }
  const auto identity = parse_row_identity(state.schema(), table, row_or_id);
  const auto id = parse_cell(Type::id, row_or_id);
  if (!identity && !state.schema().tables[table].row_names.empty()) {
    throw Error(ErrorKind::usage, std::format("{} has no row '{}'", name, row_or_id),
                {"List the table to see its names", Advice::list_rows});
  }
  const auto example = format_subscripts(state.schema().tables[table], 0);
  if (!identity && example && state.schema().tables[table].keys == 0) {
    throw Error(ErrorKind::usage, std::format("{} has no element '{}'", name, row_or_id),
                "Give a row number, or a subscript within each dimension, such as " + *example);
  }
  if (!identity && !id) {
    throw Error(ErrorKind::usage, std::format("'{}' is neither a row number nor an id", row_or_id),
                state.schema().tables[table].keys > 0
                    ? "Give a row number such as 12, or the game's own id after an '@', such as @12"
                    : "Give a row number such as 12, or an id such as 12v3");
  }
  if (const auto row =
          identity ? find_row(state, table, *identity) : find_entity(state, table, *id)) {
    const TableInfo& info = state.schema().tables[table];
    const bool has_first_key_only =
        info.get_key_column_count() == 2 && (!identity || identity->size() == 1);
    if (info.is_keyed() && has_first_key_only && *row + 1 < state.rows(table) &&
        read_cell(state, {table, 0}, *row + 1) == read_cell(state, {table, 0}, *row)) {
      throw Error(
          ErrorKind::usage, std::format("{} has several rows for {}", name, row_or_id),
          std::format("Add the {} after a comma, or give a row number", info.columns[1].name));
    }
    return {table, *row};
  }
  const auto archive = state.schema().find_companion(table, TableKind::archive);
  if (const auto row = archive && identity ? find_row(state, *archive, *identity) : std::nullopt) {
    return {*archive, *row};
  }
  throw Error(ErrorKind::usage, std::format("{} has no entity with the id {}", name, row_or_id),
              {"List the table to see its ids", Advice::list_rows});
}

}  // namespace mka
