#include <mka/internal/report/results.hpp>
#include <vector>

namespace mka {
Json create_raw_json(Type type, const std::optional<CellValue>& value) {
  if (!value) return {};
  if (get_traits(type).is_opaque) return value->text;
  return is_signed(type) ? Json(sign_extend(type, value->raw)) : Json(value->raw);
}

namespace {

void set_chunk_keys(const DifferingChunk& chunk, Json& json) {
  json.set("chunk", chunk.chunk);
  if (chunk.rows.size() == 0) return;
  json.set({{"first_row", chunk.rows.first}, {"last_row", chunk.rows.end - 1}});
}

void set_row_keys(const DifferingCell& cell, Json& json) {
  json.set("row", cell.row);
  if (cell.entity) json.set("entity", format_cell(Type::id, *cell.entity));
  if (!cell.key.empty()) json.set("key", cell.key);
  if (!cell.label.empty()) json.set("label", cell.label);
  if (cell.second_row) json.set("second_row", *cell.second_row);
}

void set_writer_keys(const CellWriter& writer, Json& json) {
  using enum CellWriter::Kind;
  if (writer.kind == before_step || writer.kind == after_step) {
    json.set("outside_write", writer.kind == before_step ? "before" : "after");
    return;
  }
  json.set({{"system", writer.name}, {"role", get_role_name(writer.role)}});
  if (writer.kind == routine_or_before_step) json.set("stray_write_possible", true);
}

Json create_cell_json(Type type, const DifferingCell& cell) {
  const auto& [a, b] = cell.values;
  Json json = Json::make_object();
  set_row_keys(cell, json);
  json.set({{"raw", std::vector{create_raw_json(type, a), create_raw_json(type, b)}},
            {"text", std::vector{a ? Json(a->text) : Json(), b ? Json(b->text) : Json()}}});
  if (const auto ulps = compute_ulp_distance(type, cell)) json.set("ulps", *ulps);
  if (cell.writer) set_writer_keys(*cell.writer, json);
  return json;
}

template <class Items, class Convert>
Json create_list_json(const Items& items, const Convert& convert) {
  Json list = Json::make_array();
  for (const auto& item : items) list.push(convert(item));
  return list;
}

Json create_estimate_json(const DifferingColumn& column) {
  const std::size_t count =
      column.cell_count != 0 ? column.cell_count : column.estimated_cell_count;
  return count == 0 ? Json() : Json(count);
}

Json create_column_json(const DifferingColumn& column) {
  Json json = Json::make_object(
      {{"table", column.table},
       {"column", column.column},
       {"type", get_type_name(column.type)},
       {"chunks",
        create_list_json(column.chunks, [](const DifferingChunk& item) { return item.chunk; })},
       {"cell_count", column.cell_count == 0 ? Json() : Json(column.cell_count)},
       {"estimated_cells", create_estimate_json(column)},
       {"cells",
        create_list_json(column.cells,
                         [&](const auto& item) { return create_cell_json(column.type, item); })},
       {"may_follow", column.upstream_columns}});
  if (column.is_aligned) json.set("aligned", true);
  if (column.is_displaced) json.set("displaced", true);
  if (column.first_cell_by_index)
    json.set("first_cell_by_index", create_cell_json(column.type, *column.first_cell_by_index));
  return json;
}

void set_row_order_keys(const std::vector<DifferingColumn>& columns, Json& json) {
  const auto create_row_json = [](const DifferingCell& cell) {
    Json row = Json::make_object();
    set_row_keys(cell, row);
    return row;
  };
  std::vector<Json> tables;
  bool is_only_order = true;
  for (const DifferingColumn& column : columns) {
    const auto& order = column.row_order;
    is_only_order = is_only_order && column.is_displaced && (!order || order->is_only_difference);
    if (!order) continue;
    tables.push_back(Json::make_object({{"table", column.table},
                                        {"only_order", order->is_only_difference},
                                        {"row_count", order->row_count},
                                        {"rows", create_list_json(order->rows, create_row_json)}}));
  }
  if (!tables.empty()) json.set({{"reordered", tables}, {"only_order", is_only_order}});
}

Json create_label_json(const RoutineLabel& label) {
  return Json::make_object({{"role", get_role_name(label.role)},
                            {"name", label.name},
                            {"stage", label.stage},
                            {"source", label.source.empty() ? Json() : Json(label.source)}});
}

Json create_calls_json(const DifferingCalls& calls) {
  const auto create_lines_json = [](const std::vector<std::uint32_t>& lines) {
    return create_list_json(lines, [](std::uint32_t line) { return line; });
  };
  return Json::make_object({{"file", calls.file},
                            {"line", calls.get_first_line()},
                            {"function", calls.function},
                            {"lines", create_list_json(calls.lines, create_lines_json)},
                            {"counts", std::vector{calls.counts[0], calls.counts[1]}},
                            {"differs_in", calls.counts[0] == calls.counts[1] ? "values" : "count"},
                            {"before_step", calls.is_before_step},
                            {"proven", calls.certainty == CallCertainty::proven},
                            {"ambiguous", calls.certainty == CallCertainty::ambiguous_lines}});
}

void set_origin_keys(const DifferingColumn& origin, std::size_t recorded, Json& json) {
  json.set({{"table", origin.table},
            {"column", origin.column},
            {"estimated_cells", create_estimate_json(origin)}});
  if (const DifferingChunk* chunk = origin.find_first_chunk()) set_chunk_keys(*chunk, json);
  if (origin.is_aligned) json.set("aligned", true);
  if (origin.cells.empty()) return;
  const DifferingCell& cell = origin.cells[0];
  set_row_keys(cell, json);
  json.set({{"recorded", create_raw_json(origin.type, cell.values[recorded])},
            {"replayed", create_raw_json(origin.type, cell.values[1 - recorded])}});
  if (const auto ulps = compute_ulp_distance(origin.type, cell)) json.set("ulps", *ulps);
}

void set_source_keys(const DivergenceSource& source, Json& json) {
  if (source.phase != SourcePhase()) json.set("phase", get_phase_name(source.phase));
  if (!source.routine) return;
  json.set({{"system", source.routine->name},
            {"role", get_role_name(source.routine->role)},
            {"stage", source.routine->stage}});
  if (!source.routine->source.empty()) json.set("source", source.routine->source);
  if (source.was_observed)
    json.set("draws", std::vector(source.draw_counts.begin(), source.draw_counts.end()));
  if (source.command) json.set("command_index", *source.command);
}

}  // namespace

void set_desync_keys(const Desync& desync, std::size_t recorded_run, Json& json) {
  json.set({{"diverged", true},
            {"step", desync.step},
            {"date", desync.calendar.format_date(desync.step)}});
  if (!desync.columns.empty()) set_origin_keys(desync.columns[0], recorded_run, json);
  set_row_order_keys(desync.columns, json);
  if (desync.divergence_source) set_source_keys(*desync.divergence_source, json);
  if (desync.may_be_external_write) json.set("stray_write_possible", true);
  if (desync.has_later_writers) json.set("has_later_writers", true);
  if (const auto& external_write = desync.external_write) {
    json.set(
        "outside_write",
        Json::make_object(
            {{"column", external_write->column},
             {"run", external_write->is_in_both_runs ? "both" : desync.runs[external_write->run]},
             {"when", external_write->is_before_step ? "before" : "after"}}));
  }
  if (const auto& stored = desync.keyframe) {
    json.set("keyframe", Json::make_object(
                             {{"step", stored->step},
                              {"steps_later", stored->step - desync.step},
                              {"columns", create_list_json(stored->columns, create_column_json)}}));
  }
  if (!desync.calls.empty()) json.set("calls", create_list_json(desync.calls, create_calls_json));
  if (desync.cause) {
    const TrialInfo& trial = get_trial_info(desync.cause->trial);
    json.set({{"cause", trial.name}, {"suspects", trial.likely_causes}});
  }
  if (desync.mismatched_command) json.set("disputed_command_index", *desync.mismatched_command);
  const auto create_count_json = [](const DifferingRowCount& count) {
    return Json::make_object(
        {{"table", count.table}, {"rows", std::vector{count.counts[0], count.counts[1]}}});
  };
  json.set({{"runs", std::vector{desync.runs[0], desync.runs[1]}},
            {"candidates", create_list_json(desync.candidates, create_label_json)},
            {"columns", create_list_json(desync.columns, create_column_json)},
            {"row_counts", create_list_json(desync.row_counts, create_count_json)},
            {"notes", create_list_json(desync.notes, format_note)}});
}

std::string format_desync_json(const Desync& desync, std::size_t recorded_run) {
  Json json = Json::make_object();
  set_desync_keys(desync, recorded_run, json);
  return json.serialize();
}

}  // namespace mka
