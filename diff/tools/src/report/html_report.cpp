#include <algorithm>
#include <format>
#include <map>
#include <mka/diff/report.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/report/results.hpp>
#include <span>
#include <string_view>
#include <utility>

namespace mka {
namespace {

constexpr std::size_t max_page_columns = 40;
constexpr std::size_t max_tiles = 128;
constexpr std::size_t max_shown_commands = 200;
constexpr std::uint64_t nearby_steps = 3;

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --tile: #e4e8ec;
  --bad: #c4291c; --later: #d98200; --good: #1a7f37; }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --ink: #e6e9ed; --faint: #9aa4af;
  --tile: #2b313a; --bad: #ff6b5e; --later: #e8a33d; --good: #4cc46a; } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 62rem; margin: 0 auto; padding: 1.5rem; overflow-wrap: anywhere; }
h1 { font-size: 1.45rem; margin: 0; padding-left: .7rem; border-left: .35rem solid var(--bad); }
h1.fine { border-color: var(--good); }
h2 { font-size: 1.05rem; margin: 1.7rem 0 .2rem; }
p { margin: .3rem 0 .6rem; color: var(--faint); }
table { border-collapse: collapse; }
th, td { text-align: left; vertical-align: top; padding: .12rem 1rem .12rem 0; }
th { font-weight: normal; color: var(--faint); white-space: nowrap; }
.wide { overflow-x: auto; }
.code td { font: 13px/1.6 ui-monospace, monospace; }
.map, .map td.tiles { width: 100%; }
.map td { vertical-align: middle; white-space: nowrap; }
.tiles div { display: flex; gap: 1px; }
.tiles i { flex: 1; min-width: 2px; max-width: 2rem; height: 1.05rem; background: var(--tile); }
.tiles i.on { background: var(--later); }
.origin .tiles i.on { background: var(--bad); }
.origin th, .marked td { color: var(--bad); font-weight: 600; }
</style>
)";

constexpr std::string_view stage_plan_style = R"(<style>
.stages { display: flex; flex-wrap: wrap; gap: .7rem; }
.stages small { color: var(--faint); }
.stages span { display: block; margin-top: .2rem; padding: .2rem .7rem; border-radius: .25rem;
  background: var(--tile); border: 2px solid transparent; }
.stages .candidate { border: 2px dashed var(--later); }
.stages .divergence-source { background: var(--bad); color: var(--page); font-weight: 600; }
</style>
)";

std::string escape_html(std::string_view text) {
  std::string safe;
  for (const char character : text) {
    const bool markup = std::string_view("&<>\"'").contains(character);
    safe += markup ? std::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return safe;
}

/// Builds the HTML page. Arguments are escaped, so none can inject markup.
class Page {
 public:
  template <class... Args>
  void add_markup(std::string_view markup, const Args&... args) {
    [&](const auto&... texts) {
      html += std::vformat(markup, std::make_format_args(texts...));
    }(escape_html(std::format("{}", args))...);
  }
  void add_section(std::string_view title, std::string_view introduction) {
    add_markup("<h2>{}</h2>\n<p>{}</p>\n", title, introduction);
  }

  std::string html{page_head};
};

void add_report_fields(Page& page, const std::vector<ReportField>& fields) {
  // The page is sent to others, so it names no directory of this machine.
  for (const ReportField& field : fields)
    page.add_markup("<tr><th>{}<td>{}{}\n", field.label, field.text,
                    format_command(field.command, PathStyle::last_component));
}

std::span<const DifferingColumn> get_shown_columns(const Desync& desync) {
  return std::span(desync.columns).first(std::min(desync.columns.size(), max_page_columns));
}

void open_map_row(Page& page, const Desync& desync, const std::string& column) {
  page.add_markup("<tr class='{}'><th>{}<td class=tiles><div>",
                  column == desync.columns[0].get_name() ? "origin" : "other", column);
}

/// Returns what the page calls a chunk. The term belongs to the engine.
std::string_view get_chunk_noun(const Desync& desync) {
  return desync.is_attached ? "row range" : "chunk";
}

void add_chunk_map(Page& page, const Desync& desync) {
  page.add_section(desync.is_attached ? "Row ranges that differ" : "Chunks that differ",
                   std::format("At step {}, by column. The origin is red.", desync.step));
  page.add_markup("<div class=wide><table class=map>\n");
  for (const DifferingColumn& column : get_shown_columns(desync)) {
    const std::size_t chunks_per_tile =
        std::max<std::size_t>((column.chunk_count + max_tiles - 1) / max_tiles, 1);
    open_map_row(page, desync, column.get_name());
    auto next = column.chunks.begin();
    for (std::size_t first = 0; first < column.chunk_count; first += chunks_per_tile) {
      const auto from = next;
      while (next != column.chunks.end() && next->chunk < first + chunks_per_tile) ++next;
      if (next == from) page.add_markup("<i></i>");
      if (next != from)
        page.add_markup("<i class=on title='{} {}'></i>", get_chunk_noun(desync), from->chunk);
    }
    page.add_markup("</div><td>{} of {}\n", column.chunks.size(), column.chunk_count);
  }
  page.add_markup("</table></div>\n");
}

void add_propagation(Page& page, const Desync& desync) {
  if (desync.propagation.size() < 2) return;
  std::vector<std::string> names;
  for (const PropagationStep& propagation_step : desync.propagation) {
    for (const DifferingColumn& column : propagation_step.columns) {
      if (names.size() < max_page_columns && !std::ranges::contains(names, column.get_name())) {
        names.push_back(column.get_name());
      }
    }
  }
  page.add_section(
      "How it spreads",
      std::format("Steps {} to {}, from left to right. The stronger the colour, the more "
                  "of the column's {}s differ.",
                  desync.step, desync.propagation.back().step, get_chunk_noun(desync)));
  page.add_markup("<div class=wide><table class=map>\n");
  for (const std::string& name : names) {
    open_map_row(page, desync, name);
    std::optional<std::uint64_t> since;
    for (const PropagationStep& propagation_step : desync.propagation) {
      const auto column =
          std::ranges::find(propagation_step.columns, name, &DifferingColumn::get_name);
      if (column == propagation_step.columns.end()) {
        page.add_markup("<i></i>");
        continue;
      }
      since = since.value_or(propagation_step.step);
      const std::size_t count = column->chunks.size();
      page.add_markup("<i class=on style='opacity:{}%' title='step {}: {} of {} {}s'></i>",
                      45 + 55 * count / std::max<std::size_t>(column->chunk_count, 1),
                      propagation_step.step, count, column->chunk_count, get_chunk_noun(desync));
    }
    page.add_markup("</div><td>from step {}\n", since.value_or(0));
  }
  page.add_markup("</table></div>\n");
}

void add_stages(Page& page, const Desync& desync) {
  if (desync.systems.empty() || desync.is_attached) return;
  const auto source = desync.divergence_source ? desync.divergence_source->routine : std::nullopt;
  page.add_section(
      "Stage plan",
      desync.external_write ? "No system wrote the origin: it was changed from outside the rules."
      : !source             ? "A dashed system may write the origin. None is proven to have."
      : desync.may_be_external_write ? "The difference first shows after " + label_text(*source) +
                                           ". It is not proven to be the writer."
      : source->stage ? "The runs were equal before the red system, and different after it."
                      : "The runs diverged outside the systems, in " + label_text(*source) + ".");
  std::map<std::size_t, std::vector<RoutineLabel>> stages;
  for (const RoutineLabel& system : desync.systems)
    stages[system.stage.value_or(0)].push_back(system);
  page.add_markup("<div class=stages>\n");
  for (const auto& [stage, systems] : stages) {
    page.add_markup("<div><small>Stage {}</small>", stage);
    for (const RoutineLabel& system : systems) {
      const bool candidate = std::ranges::contains(desync.candidates, system);
      page.add_markup("<span class={}>{}</span>",
                      system == source ? "divergence-source"
                      : candidate      ? "candidate"
                                       : "clear",
                      system.name);
    }
    page.add_markup("</div>\n");
  }
  page.add_markup("</div>\n");
}

std::string format_row_names(const DifferingCell& cell) {
  const std::string key =
      cell.key.empty() && cell.entity ? format_cell(Type::id, *cell.entity) : cell.key;
  return append_row_label(key, cell.label);
}

void add_values(Page& page, const Desync& desync) {
  const auto columns = get_shown_columns(desync);
  if (std::ranges::all_of(columns, [](const auto& column) { return column.cells.empty(); })) return;
  page.add_section("Values", std::ranges::any_of(columns, &DifferingColumn::is_aligned)
                                 ? "The first cells of each column, in the likeliest alignment."
                                 : "The first proven cells of each column.");
  page.add_markup("<table class=code><tr><th>Column<th>Row<th>Entity<th>{}<th>{}<th>\n",
                  desync.runs[0], desync.runs[1]);
  for (const DifferingColumn& column : columns) {
    for (const DifferingCell& cell : column.cells) {
      const auto ulps = compute_ulp_distance(column.type, cell);
      page.add_markup("<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n", column.get_name(), cell.row,
                      format_row_names(cell), format_cell_value(column.type, cell.values[0]),
                      format_cell_value(column.type, cell.values[1]),
                      ulps ? std::format("{} ULP", *ulps) : "");
    }
  }
  page.add_markup("</table>\n");
}

void add_commands(Page& page, const Recording& recording, const Desync& desync) {
  const std::uint64_t from =
      std::max(recording.get_first_step(), desync.step - std::min(desync.step, nearby_steps + 1));
  const auto highlighted =
      desync.divergence_source ? desync.divergence_source->command : desync.mismatched_command;
  std::vector<std::pair<std::string, bool>> lines;
  RecordedStep step;
  for (StepReader reader(recording, from);
       reader.read_next(step) && step.is_complete && step.step <= desync.step;) {
    for (std::size_t index = 0; index < step.commands.size(); ++index) {
      lines.emplace_back(format_command_line(recording.get_schema(), step.step,
                                             step.commands[index], step.outcomes[index]),
                         step.step == desync.step && highlighted == index);
    }
  }
  const std::size_t shown = std::min(lines.size(), max_shown_commands);
  page.add_section("Nearby commands",
                   lines.empty() ? std::string("None in this step, or in the three before it.")
                                 : std::format("{} of the {} in steps {} to {}, as recorded.",
                                               shown, lines.size(), from + 1, desync.step));
  page.add_markup("<table class=code>\n");
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const auto& [line, is_highlighted] = lines[index];
    if (!is_highlighted && index + shown < lines.size()) continue;
    page.add_markup("<tr class={}><td>{}\n", is_highlighted ? "marked" : "plain", line);
  }
  page.add_markup("</table>\n");
}

}  // namespace

std::string format_html_report(const Recording& recording, const Report& report) {
  Page page;
  if (!is_attached_schema(recording.get_schema())) page.html += stage_plan_style;
  page.add_markup("<title>{0}</title>\n<h1 class={1}>{0}</h1>\n", report.summary,
                  report.is_ok ? "fine" : "bad");
  page.add_markup("<p>{}: the game '{}', steps {} to {}, recorded by {}</p>\n<table>\n",
                  format_path(utf8_path(recording.get_name()).filename()),
                  recording.get_identity().game, recording.get_first_step(),
                  recording.get_last_step(), recording.get_identity().build);
  if (report.desync != nullptr) add_report_fields(page, create_desync_fields(*report.desync));
  add_report_fields(page, report.context);
  page.add_markup("</table>\n");
  if (const Desync* desync = report.desync) {
    for (const DesyncNote& note : desync->notes) {
      if (note.kind != NoteKind::reordered_rows) page.add_markup("<p>{}</p>\n", format_note(note));
    }
    if (!desync->columns.empty()) {
      add_chunk_map(page, *desync);
      add_propagation(page, *desync);
    }
    add_stages(page, *desync);
    add_values(page, *desync);
    add_commands(page, recording, *desync);
  }
  return page.html + "</html>\n";
}

}  // namespace mka
