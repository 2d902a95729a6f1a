// Formats a desync as labelled lines, for a game's log and for the tools' reports.

#include <algorithm>
#include <format>
#include <mka/detail/diff/summary.hpp>
#include <mka/detail/diff/trials.hpp>
#include <mka/internal/text.hpp>
#include <ranges>
#include <span>

namespace mka {
namespace {

constexpr std::size_t max_listed_items = 6;
constexpr std::size_t max_other_columns = 12;
constexpr std::size_t max_shown_cells = 8;
constexpr std::size_t max_shown_moves = 3;
constexpr std::size_t max_stored_columns = 4;

std::string format_chunks(const DifferingColumn& column) {
  if (column.chunks.empty()) return "unknown: the stored 16-bit chunk hashes collide";
  std::string numbers = format_list(
      std::views::transform(
          column.chunks, [](const DifferingChunk& chunk) { return std::to_string(chunk.chunk); }),
      max_listed_items);
  const RowRange rows = column.chunks[0].rows;
  if (column.chunks.size() > 1) {
    return std::format("{} ({} of {})", numbers, column.chunks.size(), column.chunk_count);
  }
  if (rows.size() == 0) return numbers;
  return std::format("{}, which holds rows {} to {}", numbers, rows.first, rows.end - 1);
}

/// Returns "rows 0 to 16383, 32768 to 40000" for the chunks of `column`.
std::string format_row_ranges(const DifferingColumn& column) {
  std::vector<RowRange> ranges;
  for (const DifferingChunk& chunk : column.chunks) {
    if (!ranges.empty() && ranges.back().end == chunk.rows.first) {
      ranges.back().end = chunk.rows.end;
    } else if (chunk.rows.size() > 0) {
      ranges.push_back(chunk.rows);
    }
  }
  if (ranges.empty()) return "unknown rows";
  if (ranges.size() == 1 && ranges[0].size() == 1) return std::format("row {}", ranges[0].first);
  const auto format_range = [](RowRange rows) {
    return std::format("{} to {}", rows.first, rows.end - 1);
  };
  return "rows " + format_list(std::views::transform(ranges, format_range), max_listed_items);
}

/// Returns the index of the row of `cell`, and what else identifies it: "3 (id 7, 'Ada')".
std::string format_cell_row(const DifferingCell& cell, bool shows_entity = true) {
  std::vector<std::string> names;
  if (!cell.key.empty()) {
    names.push_back(cell.key);
  } else if (cell.entity && shows_entity) {
    names.push_back("entity " + format_cell(Type::id, *cell.entity));
  }
  if (!cell.label.empty()) names.push_back("'" + abbreviate_text(cell.label) + "'");
  return std::to_string(cell.row) + (names.empty() ? "" : " (" + join_strings(names, ", ") + ")");
}

/// Returns ", by part 'move'", or an empty string if the writer of `cell` is unknown, or is the one
/// that the report already names for all cells.
std::string format_cell_writer(const Desync& desync, const DifferingCell& cell) {
  if (!cell.writer) return {};
  const auto& [kind, role, name] = *cell.writer;
  const auto& source = desync.divergence_source;
  const bool is_named =
      name.empty() ? desync.external_write.has_value()
                   : (source && source->routine && source->routine->name == name) ||
                         (desync.candidates.size() == 1 && desync.candidates[0].name == name);
  if (is_named && !desync.has_later_writers) return {};
  if (kind == CellWriter::Kind::before_step) return ", by a write before the step";
  if (kind == CellWriter::Kind::after_step) return ", by a write after the step";
  return ", by " + label_text({role, name}) +
         (kind == CellWriter::Kind::routine ? "" : " or a write between steps");
}

std::string format_values(const Desync& desync, Type type, const DifferingCell& cell) {
  if (!cell.values[0] || !cell.values[1]) {
    return std::format("only {} has this row{}", desync.runs[cell.values[0] ? 0 : 1],
                       format_cell_writer(desync, cell));
  }
  const auto ulps = compute_ulp_distance(type, cell);
  return std::format("{} {}, {} {}{}{}", desync.runs[0], format_cell_value(type, cell.values[0]),
                     desync.runs[1], format_cell_value(type, cell.values[1]),
                     ulps ? std::format(": {} ULP apart", *ulps) : "",
                     format_cell_writer(desync, cell));
}

/// Returns "3 differ", "about 2000 differ", or an empty string if the count is unknown.
std::string format_cell_count(const DifferingColumn& column) {
  const auto format_count = [](std::size_t count) {
    return std::format("{} differ{}", count, count == 1 ? "s" : "");
  };
  if (column.cell_count != 0) return format_count(column.cell_count);
  if (column.estimated_cell_count == 0) return {};
  // An estimate is accurate to a factor of about two, so more than two digits would mislead.
  std::size_t unit = 1;
  while (column.estimated_cell_count / unit >= 100) unit *= 10;
  return "about " + format_count(column.estimated_cell_count / unit * unit);
}

/// Returns a one-line summary of `column`, which is not the origin.
std::string format_column(const Desync& desync, const DifferingColumn& column) {
  std::string text = column.get_name();
  const std::string count = format_cell_count(column);
  if (count.empty() && desync.is_attached) {
    text += ", in " + format_row_ranges(column);
  } else if (count.empty()) {
    text += std::format(", {} of {} chunks", column.chunks.size(), column.chunk_count);
  } else if (column.cell_count != 1 || column.cells.empty()) {
    text += ", " + count;
  }
  if (column.cells.empty()) return text;
  return std::format("{}, {} {}: {}", text, column.cell_count == 1 ? "row" : "such as row",
                     format_cell_row(column.cells[0], false),
                     format_values(desync, column.type, column.cells[0]));
}

std::string format_divergence_source(const Desync& desync, const DivergenceSource& source) {
  const std::string phase(desync.is_attached ? "" : get_phase_name(source.phase));
  if (source.routine) {
    return std::format(
        "{}{}{}{}", source.is_delivery ? "what was sent by " : "", label_text(*source.routine),
        source.command ? std::format(" (number {} of the step)", *source.command + 1) : "",
        phase.empty() ? "" : ", in the " + phase + " phase");
  }
  if (source.phase == SourcePhase(OuterPhase::start))
    return "creating the new game, with its start routines";
  if (source.phase == SourcePhase(OuterPhase::loading))
    return "loading the state, with the game's load hooks";
  if (desync.is_attached) return "code outside the game's routines and parts";
  if (source.phase == SourcePhase(Phase::changes))
    return "the creations and deletions that routines requested";
  return std::format("the engine's {} phase", phase);
}

void add_origin(const Desync& desync, const DifferingColumn& origin, std::vector<Fact>& fields) {
  fields.push_back(
      {"Column", std::format("{} ({})", origin.get_name(), get_type_name(origin.type))});
  if (!origin.upstream_columns.empty()) {
    fields.push_back({"", "the likeliest origin; it may follow from " +
                              format_list(origin.upstream_columns, max_listed_items)});
  }
  if (origin.is_displaced) {
    if (const auto& cell = origin.first_cell_by_index) {
      fields.push_back({"By index", std::format("row {}: {}", cell->row,
                                                format_values(desync, origin.type, *cell))});
    }
    return;
  }
  if (origin.cells.empty() && desync.is_attached) {
    fields.push_back({"Range", format_row_ranges(origin)});
  } else if (origin.cells.empty()) {
    fields.push_back({origin.chunks.size() > 1 ? "Chunks" : "Chunk", format_chunks(origin)});
  }
  if (origin.cell_count == 1 && origin.cells.size() == 1) {
    fields.push_back({"Row", format_cell_row(origin.cells[0])});
    fields.push_back({"Values", format_values(desync, origin.type, origin.cells[0])});
    return;
  }
  const std::string count = format_cell_count(origin);
  if (count.empty() && origin.cells.empty()) return;
  const bool is_partial = origin.cell_count == 0 && !origin.cells.empty();
  fields.push_back({"Rows", (count.empty() ? "some differ" : count) +
                                (is_partial ? ", and these are proven:" : "")});
  for (const DifferingCell& cell :
       std::span(origin.cells).first(std::min(origin.cells.size(), max_shown_cells))) {
    fields.push_back({"", format_cell_row(cell) + ": " + format_values(desync, origin.type, cell)});
  }
}

/// Returns the name of the table of `column`, with names in its subscripts.
std::string get_table_name(const DifferingColumn& column) {
  // Naming a subscript adds no dot.
  const std::string name = column.get_name();
  std::size_t end = name.find('.');
  for (auto count = std::ranges::count(column.table, '.'); count > 0; --count)
    end = name.find('.', end + 1);
  return name.substr(0, end);
}

std::string format_row_order(const DifferingColumn& column, const DifferingRowOrder& order) {
  const std::string rows = format_quantity(order.row_count, "row");
  if (!order.is_only_difference)
    return std::format("{}: {} in another order", get_table_name(column), rows);
  return std::format("{}: only the order differs, with {} at another index", get_table_name(column),
                     rows);
}

/// Adds the tables whose order differs, and the warning about rows that were aligned.
void add_row_matching(const Desync& desync, std::vector<Fact>& fields) {
  std::vector<std::string> aligned_tables;
  const auto add_if_aligned = [&](const DifferingColumn& column) {
    // That two tables have the same rows is proven.
    const bool is_proven = column.row_order && column.row_order->is_only_difference;
    if (column.is_aligned && !is_proven && (!column.is_displaced || column.row_order))
      aligned_tables.push_back(get_table_name(column));
  };
  std::size_t count = 0;
  for (const DifferingColumn& column : desync.columns) {
    add_if_aligned(column);
    if (!column.row_order || ++count > max_listed_items) continue;
    fields.push_back({count == 1 ? "Order" : "", format_row_order(column, *column.row_order)});
    for (const DifferingCell& row : column.row_order->rows | std::views::take(max_shown_moves)) {
      fields.push_back({"", std::format("row {} in {} is row {} in {}", format_cell_row(row),
                                        desync.runs[0], row.get_row(1), desync.runs[1])});
    }
  }
  if (count > max_listed_items) fields.push_back({"", format_omitted(count - max_listed_items)});
  if (desync.keyframe) std::ranges::for_each(desync.keyframe->columns, add_if_aligned);
  if (!aligned_tables.empty())
    fields.push_back({"Alignment", format_alignment_caveat(std::move(aligned_tables))});
}

void add_displaced_columns(const Desync& desync, std::vector<Fact>& fields) {
  std::vector<std::string> names;
  for (const DifferingColumn& column : std::span(desync.columns).subspan(1)) {
    if (column.is_displaced && column.first_cell_by_index) names.push_back(column.get_name());
  }
  if (names.empty()) return;
  fields.push_back(
      {"Displaced", format_list(names, max_listed_items) + ": equal, but for the indices of rows"});
}

void add_attribution(const Desync& desync, std::vector<Fact>& fields) {
  if (const auto& external_write = desync.external_write) {
    fields.push_back(
        {"Written by",
         std::format("no routine: {} was changed from outside the rules, {} the step ({})",
                     external_write->column, external_write->is_before_step ? "before" : "after",
                     external_write->is_in_both_runs ? "differently in both runs"
                                                     : desync.runs[external_write->run])});
  }
  if (const auto& source = desync.divergence_source) {
    if (desync.may_be_external_write) {
      fields.push_back({"First seen", "after " + format_divergence_source(desync, *source)});
      fields.push_back({"", "the file cannot tell its write from an external write before it"});
    } else if (desync.has_later_writers) {
      fields.push_back({"First seen", "after " + format_divergence_source(desync, *source)});
      if (desync.columns.empty() || desync.columns[0].cells.empty() ||
          !desync.columns[0].cells[0].writer)
        fields.push_back({"", "that is proven of the column, and not of these rows"});
    } else {
      fields.push_back({"Written by", format_divergence_source(desync, *source)});
    }
    if (source->routine && !source->routine->source.empty()) {
      fields.push_back({"Declared at", source->routine->source});
    }
    // An attached game has its own generator, whose draws are not counted.
    if (source->draw_counts[0] + source->draw_counts[1] > 0) {
      fields.push_back(
          {"Draws", std::format("{} {}, {} {} random numbers", desync.runs[0],
                                source->draw_counts[0], desync.runs[1], source->draw_counts[1])});
    }
  }
  if (desync.cause)
    fields.push_back({"Cause", format_cause(*desync.cause) + " gives the recorded step"});
}

void add_keyframe(const Desync& desync, const StoredDifference& stored, std::vector<Fact>& fields) {
  fields.push_back(
      {"Keyframe",
       std::format("{} later, at {}, {}", format_quantity(stored.step - desync.step, "step"),
                   desync.calendar.format_step(stored.step),
                   stored.columns.empty() ? "the runs agree again" : "these differ:")});
  std::size_t count = 0;
  for (const DifferingColumn& column : stored.columns) {
    if ((column.is_displaced && !column.row_order) || ++count > max_stored_columns) continue;
    fields.push_back({"", column.is_displaced ? format_row_order(column, *column.row_order)
                                              : format_column(desync, column)});
  }
  if (count > max_stored_columns)
    fields.push_back({"", format_omitted(count - max_stored_columns)});
}

void add_other_columns(const Desync& desync, bool is_downstream, std::vector<Fact>& fields) {
  std::size_t count = 0;
  for (const DifferingColumn& column : std::span(desync.columns).subspan(1)) {
    if (column.is_displaced) continue;
    if (column.upstream_columns.empty() == is_downstream || ++count > max_other_columns) continue;
    std::string text = format_column(desync, column);
    if (is_downstream)
      text += "; may follow from " + format_list(column.upstream_columns, max_listed_items);
    fields.push_back({count > 1 ? "" : is_downstream ? "Downstream" : "Also", text});
  }
  if (count > max_other_columns) fields.push_back({"", format_omitted(count - max_other_columns)});
}

}  // namespace

std::vector<Fact> facts(const Desync& desync) {
  std::vector<Fact> fields;
  if (!desync.columns.empty()) add_origin(desync, desync.columns[0], fields);
  for (const DifferingRowCount& count : desync.row_counts) {
    fields.push_back({&count == desync.row_counts.data() ? "Row counts" : "",
                      std::format("{}: {} {}, {} {}", count.stable_name, desync.runs[0],
                                  count.counts[0], desync.runs[1], count.counts[1])});
  }
  add_row_matching(desync, fields);
  if (desync.mismatched_command) {
    fields.push_back({"Command", std::format("number {} of the step was accepted in one run only",
                                             *desync.mismatched_command + 1)});
  }
  add_attribution(desync, fields);
  add_call_facts(desync, fields);
  if (!desync.columns.empty()) add_other_columns(desync, false, fields);
  if (desync.keyframe) add_keyframe(desync, *desync.keyframe, fields);

  if (desync.cause)
    fields.push_back({"Suspects", std::string(get_trial_info(desync.cause->trial).likely_causes)});
  if (!desync.candidates.empty()) {
    const char* const alternative =
        desync.may_be_external_write ? ", or a write between steps" : "";
    fields.push_back(
        {"Candidates",
         format_list(std::views::transform(desync.candidates, label_text), max_listed_items) +
             alternative + "; not proven"});
  }
  if (desync.columns.empty()) return fields;
  add_other_columns(desync, true, fields);
  add_displaced_columns(desync, fields);
  return fields;
}

std::string format_cause(const Cause& cause) {
  const TrialInfo& info = get_trial_info(cause.trial);
  return std::format("playing {} (trial {}{}{})", info.method, info.name,
                     cause.detail.empty() ? "" : ", ", cause.detail);
}

std::string format_cell_value(Type type, const std::optional<CellValue>& value) {
  if (!value) return "no such row";
  if (!is_float(type)) return abbreviate_text(value->text);
  return std::format("{} (0x{:0{}x})", value->text, value->raw, 2 * get_cell_width(type));
}

}  // namespace mka
