#include "migrate/row_block.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/member_paths.hpp>
#include <optional>
#include <utility>

#include "migrate/list_rows.hpp"

namespace mka::migrate {
namespace {

/// Returns, for each row, `get_cell(container, index)` with its index in that container.
template <class GetCell>
std::vector<std::uint64_t> make_container_cells(std::span<const std::size_t> starts,
                                                const GetCell& get_cell) {
  std::vector<std::uint64_t> cells;
  cells.reserve(starts.back());
  for (std::size_t container = 0; container + 1 < starts.size(); ++container) {
    for (std::size_t row = starts[container]; row < starts[container + 1]; ++row)
      cells.push_back(get_cell(container, row - starts[container]));
  }
  return cells;
}

std::vector<std::uint64_t> make_position_cells(std::span<const std::size_t> starts) {
  return make_container_cells(starts, [](std::size_t, std::size_t index) { return index; });
}

/// Returns whether `table` is a list of the block `name`, as `read_row_block` selects them.
bool is_block_list(const TableInfo& table, std::string_view name, std::string_view table_prefix) {
  if (table.kind != TableKind::described) return false;
  if (name != "world") return table.owner == name;
  return table.owner.empty() && table.name != name && table.name.starts_with(table_prefix);
}

RowBlock read_table_rows(const Snapshot& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  RowBlock block;
  block.name = get_list_name(info);
  for (std::size_t index = count_subscripts(info.owner); index < info.subscript_names.size();
       ++index) {
    block.subscript_names.push_back(info.subscript_names[index]);
  }
  block.dimensions = info.dimensions;
  block.starts = find_list_starts(state, table);
  for (std::size_t column = std::max<std::size_t>(info.keys, 1) - 1; column < info.columns.size();
       ++column) {
    block.columns.push_back(
        {info.columns[column], read_cells(state, {table, column}, {0, state.rows(table)})});
  }
  if (info.keys == 0) return block;
  block.has_key = !is_position_column(block.columns.front().info) ||
                  (info.owner.empty() && block.columns.size() > 1) ||
                  block.columns.front().cells != make_position_cells(block.starts);
  if (!block.has_key) block.columns.erase(block.columns.begin());
  return block;
}

void remove_table_tree(Snapshot& state, const std::string& name, std::string_view table_prefix) {
  std::vector<std::string> list_names;
  for (const TableInfo& table : state.schema().tables) {
    if (is_block_list(table, name, table_prefix)) list_names.push_back(table.name);
  }
  for (const std::string& list : list_names) remove_table_tree(state, list, {});
  if (const auto table = state.schema().find(name)) state.remove_table(*table);
}

/// Returns the columns that precede those of `block`, named as a description names them.
std::vector<RowBlock::Column> make_key_columns(const Snapshot& state,
                                               std::optional<std::size_t> owner,
                                               const RowBlock& block) {
  std::vector<RowBlock::Column> keys;
  const auto add_key = [&](ColumnInfo info, std::string name, std::vector<std::uint64_t> cells) {
    const auto has_name = [&](const RowBlock::Column& column) { return column.info.name == name; };
    while (std::ranges::any_of(block.columns, has_name)) name += '_';
    info.name = std::move(name);
    keys.push_back({std::move(info), std::move(cells)});
  };
  const ColumnInfo counter{.name = {}, .type = Type::u32};
  const std::size_t owner_key_count = owner ? state.schema().tables[*owner].keys : 0;
  if (owner && owner_key_count == 0) {
    add_key(counter, "owner",
            make_container_cells(block.starts, [](std::size_t row, std::size_t) { return row; }));
  }
  for (std::size_t key = 0; key < owner_key_count; ++key) {
    const ColumnRef column{*owner, key};
    const auto get_key = [&](std::size_t row, std::size_t) { return state.get(column, row); };
    add_key(state.schema()[column], key == 0 ? "owner" : std::format("owner_{}", key + 1),
            make_container_cells(block.starts, get_key));
  }
  if (!block.has_key && (owner || block.columns.empty()))
    add_key(counter, "position", make_position_cells(block.starts));
  return keys;
}

std::size_t write_table_rows(Snapshot& state, std::optional<std::size_t> owner,
                             const RowBlock& block) {
  TableInfo info{block.name, TableKind::described};
  if (owner) {
    info.owner = state.schema().tables[*owner].name;
    info.name = info.owner + "@" + block.name;
    info.subscript_names = state.schema().tables[*owner].subscript_names;
    if (!block.subscript_names.empty()) info.subscript_names.resize(count_subscripts(info.owner));
  }
  info.subscript_names.insert(info.subscript_names.end(), block.subscript_names.begin(),
                              block.subscript_names.end());
  info.dimensions = block.dimensions;
  const std::vector<RowBlock::Column> keys = make_key_columns(state, owner, block);
  info.keys = keys.size() + (block.has_key ? 1 : 0);
  for (const auto* columns : {&keys, &block.columns}) {
    for (const RowBlock::Column& column : *columns) info.columns.push_back(column.info);
  }
  ColumnRef destination{state.add_table(std::move(info)), 0};
  state.resize(destination.table, block.get_row_count());
  for (const auto* columns : {&keys, &block.columns}) {
    for (const RowBlock::Column& column : *columns) {
      for (std::size_t row = 0; row < column.cells.size(); ++row)
        state.set(destination, row, column.cells[row]);
      ++destination.column;
    }
  }
  return destination.table;
}

void write_table_tree(Snapshot& state, std::optional<std::size_t> owner, const RowBlock& block) {
  const std::size_t table = write_table_rows(state, owner, block);
  for (const RowBlock& list : block.lists) write_table_tree(state, table, list);
}

}  // namespace

bool have_same_members(const RowBlock& a, const RowBlock& b) {
  const auto is_same_column = [](const RowBlock::Column& first, const RowBlock::Column& second) {
    return first.info == second.info && first.info.names == second.info.names &&
           first.info.subscript_names == second.info.subscript_names;
  };
  const auto is_same_list = [](const RowBlock& first, const RowBlock& second) {
    return first.name == second.name && first.subscript_names == second.subscript_names &&
           first.dimensions == second.dimensions && first.has_key == second.has_key &&
           have_same_members(first, second);
  };
  return std::ranges::equal(a.columns, b.columns, is_same_column) &&
         std::ranges::equal(a.lists, b.lists, is_same_list);
}

RowBlock gather_rows(std::span<const RowBlock* const> blocks, std::span<const BlockRow> rows) {
  const RowBlock& first = *blocks.front();
  RowBlock result{
      first.name, first.subscript_names, first.dimensions, first.has_key, {0, rows.size()}, {}, {}};
  for (std::size_t column = 0; column < first.columns.size(); ++column) {
    std::vector<std::uint64_t> cells;
    cells.reserve(rows.size());
    for (const auto [block, row] : rows) cells.push_back(blocks[block]->columns[column].cells[row]);
    result.columns.push_back({first.columns[column].info, std::move(cells)});
  }
  for (std::size_t list = 0; list < first.lists.size(); ++list) {
    std::vector<const RowBlock*> lists;
    for (const RowBlock* block : blocks) lists.push_back(&block->lists[list]);
    std::vector<BlockRow> items;
    std::vector<std::size_t> starts{0};
    for (const auto [block, row] : rows) {
      for (std::size_t item = lists[block]->starts[row]; item < lists[block]->starts[row + 1];
           ++item) {
        items.push_back({block, item});
      }
      starts.push_back(items.size());
    }
    result.lists.push_back(gather_rows(lists, items));
    result.lists.back().starts = std::move(starts);
  }
  return result;
}

RowBlock read_row_block(const Snapshot& state, const std::string& name,
                        std::string_view table_prefix) {
  const auto table = state.schema().find(name);
  RowBlock block =
      table ? read_table_rows(state, *table) : RowBlock{name, {}, {}, false, {0, 1}, {}, {}};
  if (name == "world" && block.get_row_count() != 1) {
    throw Error(ErrorKind::damaged,
                std::format("the table world has {} rows instead of 1", block.get_row_count()),
                {"Use an older save, or salvage this one", Advice::salvage});
  }
  for (const TableInfo& list : state.schema().tables) {
    if (is_block_list(list, name, table_prefix))
      block.lists.push_back(read_row_block(state, list.name, {}));
  }
  return block;
}

void replace_row_block(Snapshot& state, const std::string& name, std::string_view table_prefix,
                       const RowBlock& block) {
  const auto table = state.schema().find(name);
  const std::string owner = table ? state.schema().tables[*table].owner : "";
  remove_table_tree(state, name, table_prefix);
  if (name != "world") return write_table_tree(state, state.schema().find(owner), block);
  if (!block.columns.empty()) write_table_rows(state, std::nullopt, block);
  for (const RowBlock& list : block.lists) write_table_tree(state, std::nullopt, list);
}

}  // namespace mka::migrate
