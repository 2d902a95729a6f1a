#include "described_tables.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/table_shapes.hpp>
#include <string>
#include <utility>

#include "shared_objects.hpp"

namespace mka::attached {
namespace {

/// Appends underscores to the generated column `name` until no other column has it.
std::string make_unique_name(std::string name, const layout::Table& source, const TableInfo& info) {
  const auto is_in_use = [&] {
    return info.find(name) ||
           std::ranges::contains(source.item.columns, name, &layout::Column::name) ||
           (source.key && source.key->name == name);
  };
  while (is_in_use()) name += '_';
  return name;
}

ColumnInfo make_column_info(std::string name, const layout::Column& column) {
  return {.name = std::move(name),
          .type = column.type,
          .target = column.target,
          .names = normalize_names(column.names, column.type),
          .subscript_names = column.subscript_names,
          .unnamed = column.unnamed,
          .signatures = column.signatures,
          .is_presence = column.is_presence,
          .write_limit = column.write_limit,
          .is_label = column.is_label,
          .is_generator = column.is_generator};
}

void add_table(const layout::Table& source, std::optional<std::size_t> owner,
               std::vector<DescribedTable>& tables, Schema& schema) {
  TableInfo info{source.name.empty() ? "items" : source.name, TableKind::described};
  DescribedTable table{&source, owner};
  if (owner) {
    const TableInfo& outer = schema.tables[*owner];
    info.owner = outer.name;
    info.name = outer.name + "@" + (info.name.starts_with('[') ? "items" : "") + info.name;
    info.subscript_names = outer.subscript_names;
    if (!source.subscript_names.empty())
      info.subscript_names.resize(static_cast<std::size_t>(std::ranges::count(outer.name, '[')));
    table.owner_key_count = std::max<std::size_t>(outer.keys, 1);
    for (std::size_t key = 0; key < table.owner_key_count; ++key) {
      ColumnInfo column =
          outer.keys == 0 ? ColumnInfo{.name = {}, .type = Type::u32} : outer.columns[key];
      column.name =
          make_unique_name(key == 0 ? "owner" : "owner_" + std::to_string(key + 1), source, info);
      info.columns.push_back(std::move(column));
    }
    tables[*owner].lists.push_back(tables.size());
    if (source.exists) tables[*owner].has_conditional_members = true;
  }
  info.subscript_names.append_range(source.subscript_names);
  // Rows that have a key are matched by it, and not by their position in an array.
  if (!source.key) info.dimensions = source.dimensions;
  const bool is_keyed = table.is_keyed();
  if (!is_keyed && (owner || (source.item.columns.empty() && !source.key)))
    info.columns.push_back({make_unique_name("position", source, info), Type::u32});
  table.key_column = info.columns.size();
  if (source.key) info.columns.push_back(make_column_info(source.key->name, *source.key));
  if (source.is_unordered && !source.key) {
    layout::throw_usage_error(
        "'" + info.name + "' is unordered, and has no key to sort its rows by",
        "Describe it as a table that has a key");
  }
  const bool has_fields = !source.item.columns.empty() || !source.item.tables.empty() ||
                          (source.key && source.key->get);
  if (source.needs_fields && !has_fields) {
    layout::throw_usage_error("no field of the items of '" + info.name + "' is described",
                              "List them, or give their struct a describe function");
  }
  table.first_field = info.columns.size();
  info.keys = is_keyed ? table.first_field : table.key_column;
  if (info.keys > max_keys) {
    layout::throw_usage_error("the list '" + info.name + "' is nested too deeply: it needs " +
                                  std::to_string(info.keys) + " key columns, and the maximum is " +
                                  std::to_string(max_keys),
                              "Describe it as opaque bytes");
  }
  for (const layout::Column& column : source.item.columns) {
    if (column.exists) table.has_conditional_members = true;
    const bool is_unnamed = column.name.empty() || column.name.starts_with('[');
    info.columns.push_back(make_column_info((is_unnamed ? "value" : "") + column.name, column));
  }
  const std::size_t index = tables.size();
  tables.push_back(std::move(table));
  schema.tables.push_back(std::move(info));
  for (const layout::Table& list : source.item.tables) add_table(list, index, tables, schema);
}

/// Adds `info`, a table whose rows do not come from the game. `state` owns its empty layout.
void add_builtin_table(TableInfo info, layout::Item& state, std::vector<DescribedTable>& tables,
                       Schema& schema) {
  state.tables.push_back({.visit = [](void* /*game*/, layout::ItemSink& /*sink*/) {}});
  state.tables.back().make_read_only();
  tables.push_back({.source = &state.tables.back(), .first_field = info.columns.size()});
  schema.tables.push_back(std::move(info));
}

/// Adds the auxiliary tables of `table`. `state` owns their layouts.
void add_auxiliary_tables(std::size_t table, layout::Item& state,
                          std::vector<DescribedTable>& tables, Schema& schema) {
  const layout::Table& source = *tables[table].source;
  for (const layout::Table& repeats : source.repeats) {
    layout::Table& named = state.tables.emplace_back(repeats);
    named.name = (source.name.empty() ? "items" : source.name) + std::string(repeats_table_suffix);
    named.subscript_names = source.subscript_names;
    add_table(named, tables[table].owner, tables, schema);
  }
  if (source.shared_type == nullptr) return;
  tables[table].sharing_list = tables.size();
  add_table(state.tables.emplace_back(make_sharing_layout()), table, tables, schema);
  tables[table].lists.pop_back();
}

void truncate_at_first_zero(layout::Column& column) {
  if (!column.is_char_array || !column.get) return;
  column.member.read = nullptr;
  column.get = [get = std::move(column.get)](void* item, std::string& scratch) {
    layout::Datum value = get(item, scratch);
    value.contents = value.contents.substr(0, value.contents.find('\0'));
    return value;
  };
}

void truncate_char_arrays(layout::Item& item) {
  std::ranges::for_each(item.columns, truncate_at_first_zero);
  for (layout::Table& table : item.tables) {
    if (table.key) truncate_at_first_zero(*table.key);
    truncate_char_arrays(table.item);
  }
}

}  // namespace

std::vector<std::uint32_t> compute_first_rows(const std::vector<DescribedTable>& tables,
                                              const StateView& state, std::size_t table) {
  const bool is_described = state.schema().tables[table].kind == TableKind::described;
  const auto row_count = static_cast<std::uint32_t>(is_described ? state.rows(table) : 0);
  const auto owner = tables[table].owner;
  if (!owner) return {0, row_count};
  std::vector<std::uint32_t> first_rows{0};
  std::uint32_t row = 0;
  for (std::size_t owner_row = 0; owner_row < state.rows(*owner); ++owner_row) {
    while (row < row_count && is_owned_by(state, table, row, *owner, owner_row)) ++row;
    first_rows.push_back(row);
  }
  if (row == row_count) return first_rows;
  throw Error(ErrorKind::damaged,
              std::format("row {} of {} has no owner, or is out of order", row,
                          state.schema().tables[table].name),
              {"Use an older save, or salvage this one", Advice::salvage});
}

std::vector<DescribedTable> describe_tables(layout::Item& state, Schema& schema,
                                            bool uses_format2_rules) {
  if (uses_format2_rules) truncate_char_arrays(state);
  if (!state.columns.empty()) {
    state.tables.push_front({.name = "world",
                             .visit = [](void* game, layout::ItemSink& sink) { sink.add(game); },
                             .item = {std::exchange(state.columns, {})}});
  }
  if (state.tables.empty())
    layout::throw_usage_error("the description of the state is empty",
                              "List the game's values and tables");
  std::vector<DescribedTable> tables;
  for (const layout::Table& table : state.tables) add_table(table, std::nullopt, tables, schema);

  const std::size_t described_count = tables.size();
  const bool has_strings = std::ranges::any_of(schema.tables, [](const TableInfo& table) {
    return std::ranges::any_of(table.columns, is_pooled, &ColumnInfo::type);
  });
  add_builtin_table(make_tick_clock_table(), state, tables, schema);
  if (has_strings) add_builtin_table(make_string_pool_table(), state, tables, schema);
  for (std::size_t table = 0; table < described_count && !uses_format2_rules; ++table)
    add_auxiliary_tables(table, state, tables, schema);

  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (const ColumnInfo& column : schema.tables[table].columns) {
      const auto target = tables[table].targets.emplace_back(schema.find(column.target));
      if (!target || *target >= described_count) continue;
      tables[*target].is_target = true;
      if (!tables[*target].is_keyed_by_pointer()) continue;
      layout::throw_usage_error("'" + column.target +
                                "' is keyed by pointers, so nothing can point into it");
    }
  }
  return tables;
}

}  // namespace mka::attached
