#include <algorithm>
#include <mka/detail/state/digest.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/rows.hpp>
#include <numeric>

namespace mka {
namespace {

using Kind = Referrers::Kind;

/// Appends to `found.rows` the rows whose `found.columns` equal `values`.
void find_rows(const StateView& state, Referrers& found, std::span<const std::uint64_t> values) {
  const std::size_t row_count = state.rows(found.table);
  for (std::size_t chunk = 0; chunk < count_chunks(row_count); ++chunk) {
    const RowRange range = get_chunk_range(row_count, chunk);
    std::vector<std::size_t> candidates(range.size());
    std::iota(candidates.begin(), candidates.end(), range.first);
    for (std::size_t index = 0; index < values.size() && !candidates.empty(); ++index) {
      const auto cells = read_cells(state, {found.table, found.columns[index]}, range);
      std::erase_if(candidates,
                    [&](std::size_t row) { return cells[row - range.first] != values[index]; });
    }
    found.rows.insert(found.rows.end(), candidates.begin(), candidates.end());
  }
}

/// Returns the raw value of a cell of `type` that refers to `row`.
std::uint64_t make_reference(const StateView& state, RowRef row, Type type) {
  if (type == Type::ref) return row.row;
  if (type == Type::id) return entity_at(state, row.table, row.row).value_or(0);
  const TableInfo& info = state.schema().tables[row.table];
  if (info.keys == 0) return make_link(row.row);
  return make_link_from_cell(info.columns[0].type, read_cell(state, {row.table, 0}, row.row));
}

Kind classify_reference(const TableInfo& from, std::size_t column) {
  if (from.kind == TableKind::relation) return Kind::relation;
  if (from.kind == TableKind::timer) return Kind::timer;
  return from.kind == TableKind::variable && column == 0 ? Kind::variable : Kind::pointer;
}

}  // namespace

std::vector<Referrers> find_referrers(const StateView& state, RowRef row, bool with_pointers) {
  const auto& tables = state.schema().tables;
  const TableInfo& target = tables[row.table];
  const std::string& name = target.kind == TableKind::archive ? target.owner : target.name;
  std::vector<Referrers> referrers;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    const TableInfo& info = tables[table];
    if (info.kind == TableKind::described && info.owner == name) {
      const RowIdentity identity = read_row_identity(state, row.table, row.row);
      Referrers& list = referrers.emplace_back(Referrers{Kind::list, table});
      list.columns.resize(identity.size());
      std::iota(list.columns.begin(), list.columns.end(), std::size_t{0});
      find_rows(state, list, identity);
    }
    for (std::size_t column = get_traits(info.kind).has_id_column ? 1 : 0;
         column < info.columns.size(); ++column) {
      const Kind kind = classify_reference(info, column);
      if (info.columns[column].target != name || (kind == Kind::pointer && !with_pointers))
        continue;
      const std::uint64_t expected = make_reference(state, row, info.columns[column].type);
      find_rows(state, referrers.emplace_back(Referrers{kind, table, {column}}), {&expected, 1});
    }
  }
  std::erase_if(referrers, [](const Referrers& found) { return found.rows.empty(); });
  return referrers;
}

}  // namespace mka
