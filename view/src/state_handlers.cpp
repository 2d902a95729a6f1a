
#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <format>
#include <mka/internal/state/element_names.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/rows.hpp>

#include "handlers.hpp"
#include "histogram.hpp"

namespace mka::view {
namespace {

constexpr std::uint64_t max_page_rows = 1'000;
constexpr std::size_t max_related_rows = 20;
constexpr std::size_t max_pointer_rows = 12;
constexpr std::size_t max_search_hits = 200;

const char* get_table_group(const TableInfo& table) {
  if (get_traits(table.kind).is_bookkeeping) return "Bookkeeping";
  if (table.kind == TableKind::relation) return "Relations";
  if (table.kind == TableKind::variable) return "Variables";
  if (table.kind == TableKind::timer) return "Timers";
  if (table.kind == TableKind::archive) return "Archives";
  return table.owner.empty() ? "Tables" : "Lists";
}

Json create_table_json(const StateView& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  const CellFormatter texts(state);
  Json columns = Json::make_array();
  std::uint64_t row_bytes = 0;
  for (std::size_t index = 0; index < info.columns.size(); ++index) {
    const ColumnInfo& column = info.columns[index];
    row_bytes += get_cell_width(column.type);
    columns.push(Json::make_object(
        {{"name", column.get_stable_name()},
         {"type", get_type_name(column.type)},
         {"target", find_stable_name(state.schema(), column.target)},
         {"numeric", is_quantity({state.schema(), texts, {table, index}}, column)},
         {"editable",
          !get_traits(info.kind).is_bookkeeping && index >= count_identifying_columns(info)}}));
  }
  std::size_t max_name_length = 0;
  for (const std::string& name : info.row_names)
    max_name_length = std::max(max_name_length, name.size());
  if (info.keys == 0 && state.rows(table) > 0)
    max_name_length += format_subscripts(info, state.rows(table) - 1).value_or("").size();
  return Json::make_object({{"name", info.get_stable_name()},
                            {"group", get_table_group(info)},
                            {"rows", state.rows(table)},
                            {"longest_name", max_name_length},
                            {"bytes", row_bytes * state.rows(table)},
                            {"columns", columns}});
}

Json create_metadata_json(const OpenState& open_state, const Clock& clock) {
  const Identity& identity = open_state.get_view().identity();
  Json fields = Json::make_array();
  const auto add_field = [&](const std::string& name, const std::string& value) {
    fields.push(std::vector{name, value});
  };
  add_field("game", format_release(identity));
  add_field("time", clock.format_step());
  add_field("seed", std::to_string(clock.seed));
  if (open_state.get_save() != nullptr)
    add_field("fingerprint", hash_text(open_state.get_save()->fingerprint()));
  add_field("build", identity.build);
  for (const auto& [name, value] : identity.settings)
    add_field("setting", std::format("{} = {}", name, value));
  for (const ModInfo& mod : identity.mods) add_field("mod", mod.name + ' ' + mod.version);
  if (identity.salvaged) add_field("salvaged", "yes: it was recovered from a corrupt save");
  return fields;
}

RowSelection parse_selection(const Schema& schema, const Request& request) {
  return {schema.table_named(request.get_string("table")), request.get_strings("filter"),
          request.get_string("sort"), request.has_parameter("descending")};
}

Json create_referrers_json(const LoadedState& state, const Referrers& found) {
  const bool pointers = found.kind == Referrers::Kind::pointer;
  Json rows = Json::make_array();
  const std::size_t max_count = pointers ? max_pointer_rows : max_related_rows;
  for (std::size_t index = 0; index < std::min(found.rows.size(), max_count); ++index) {
    const RowRef row{found.table, found.rows[index]};
    rows.push(pointers ? state.create_link_json(row) : state.create_row_json(row));
  }
  Json filters = Json::make_array();
  for (const std::size_t index : found.columns) {
    const ColumnRef column{found.table, index};
    filters.push(
        format_filter(state, column, "=", state.get_snapshot().get(column, found.rows[0])));
  }
  const TableInfo& info = state.get_schema().tables[found.table];
  return Json::make_object({{"table", info.get_stable_name()},
                            {"column", info.columns[found.columns[0]].get_stable_name()},
                            {"total", found.rows.size()},
                            {"filter", filters},
                            {"rows", rows}});
}

}  // namespace

Json describe_state(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const StateView& state = open_state->get_view();
  const Clock clock = read_clock(state);
  Json tables = Json::make_array();
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    tables.push(create_table_json(state, table));
  }
  Json json = create_step_json(clock.calendar, clock.step);
  json.set({{"facts", create_metadata_json(*open_state, clock)}, {"tables", tables}});
  return json;
}

Json list_rows(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const LoadedState& state = open_state->get_loaded_state();
  const RowSelection selection = parse_selection(state.get_schema(), request);
  const auto selected = open_state->get_selected_rows(selection, request);
  const std::uint64_t count =
      std::min(request.get_number("count").value_or(max_page_rows), max_page_rows);
  const std::uint64_t first = request.get_number("first").value_or(0);
  Json rows = Json::make_array();
  for (std::uint64_t index = first; index < selected->size() && index - first < count; ++index) {
    rows.push(
        state.create_row_json({selection.table, (*selected)[static_cast<std::size_t>(index)]}));
  }
  return Json::make_object({{"total", selected->size()}, {"rows", rows}});
}

Json count_values(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const LoadedState& state = open_state->get_loaded_state();
  const ColumnRef column =
      state.get_schema().column_named(request.get_string("table"), request.get_string("column"));
  return create_histogram_json(
      state, column,
      *open_state->get_selected_rows(parse_selection(state.get_schema(), request), request));
}

Json describe_entity(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const LoadedState& state = open_state->get_loaded_state();
  const Schema& schema = state.get_schema();
  const RowRef row =
      locate_row(state.get_snapshot(), schema.table_named(request.get_string("table")),
                 request.get_string("row"));
  Json related = Json::make_array();
  Json pointers = Json::make_array();
  for (const Referrers& found : find_referrers(state.get_snapshot(), row, /*with_pointers=*/true)) {
    (found.kind == Referrers::Kind::pointer ? pointers : related)
        .push(create_referrers_json(state, found));
  }
  Json json = state.create_row_json(row);
  json.set({{"table", schema.tables[row.table].get_stable_name()},
            {"name", state.get_row_name(row)},
            {"archived", schema.tables[row.table].kind == TableKind::archive},
            {"related", related},
            {"pointers", pointers}});
  return json;
}

Json search_text(OpenFiles& files, const Request& request) {
  const auto open_state = files.get_state(request);
  const LoadedState& state = open_state->get_loaded_state();
  const auto& tables = state.get_schema().tables;
  Json hits = Json::make_array();
  std::size_t total = 0;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (std::size_t row = 0; row < tables[table].row_names.size(); ++row) {
      const std::string& name = tables[table].row_names[row];
      if (!boost::icontains(name, request.get_string("text"), std::locale::classic())) continue;
      if (++total > max_search_hits) continue;
      hits.push(Json::make_object(
          {{"column", "row"}, {"text", name}, {"at", state.create_link_json({table, row})}}));
    }
    for (std::size_t index = 0; index < tables[table].columns.size(); ++index) {
      const ColumnInfo& column = tables[table].columns[index];
      if (column.type != Type::text && column.type != Type::string) continue;
      const RowSelection selection{table, {column.name + " ~ " + request.get_string("text")}};
      for (const std::uint32_t row : select_rows(state, selection, request)) {
        if (++total > max_search_hits) continue;
        hits.push(Json::make_object({{"column", column.get_stable_name()},
                                     {"text", state.create_cell_json({table, index}, row)},
                                     {"at", state.create_link_json({table, row})}}));
      }
    }
  }
  return Json::make_object({{"total", total}, {"hits", hits}});
}

}  // namespace mka::view
