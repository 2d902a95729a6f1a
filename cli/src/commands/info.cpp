#include <algorithm>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/replay/series.hpp>

#include "commands/recording_summary.hpp"
#include "commands/save_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

void print_identity(const Identity& identity, Output& out) {
  out.print_line("game         {} (rules version {}, state version {})", identity.game,
                 identity.rules_version, identity.state_version);
  out.print_line("build        {}", identity.build);
  if (!identity.machine.empty()) out.print_line("machine      {}", identity.machine);
  const std::uint64_t campaign = identity.lineage.campaign;
  if (campaign != 0) out.print_line("campaign     {}", hash_text(campaign));
  Json settings = Json::make_object();
  for (const auto& [name, value] : identity.settings) {
    out.print_line("setting      {}={}", name, value);
    settings.set(name, value);
  }
  Json content = Json::make_object();
  for (const auto& [name, hash] : identity.content) {
    out.print_line("content      {} {}", name, hash_text(hash));
    content.set(name, hash_text(hash));
  }
  Json mods = Json::make_array();
  for (const ModInfo& mod : identity.mods) {
    out.print_line("mod          {} {} ({}, content {})", mod.name, mod.version,
                   mod.cosmetic ? "cosmetic" : "gameplay", hash_text(mod.hash));
    mods.push(Json::make_object({{"name", mod.name},
                                 {"version", mod.version},
                                 {"hash", hash_text(mod.hash)},
                                 {"cosmetic", mod.cosmetic}}));
  }
  if (identity.mods.empty()) out.print_line("mods         none");
  if (identity.salvaged)
    out.print_line(TextStyle::warning,
                   "salvaged     this campaign was recovered from a corrupt save");
  out.get_json().set({{"game", identity.game},
                      {"rules_version", identity.rules_version},
                      {"state_version", identity.state_version},
                      {"build", identity.build},
                      {"machine", identity.machine},
                      {"release", identity.release},
                      {"campaign", campaign == 0 ? Json() : Json(hash_text(campaign))},
                      {"settings", settings},
                      {"content", content},
                      {"mods", mods},
                      {"salvaged", identity.salvaged}});
}

void print_save_metadata(const Save& save, Output& out) {
  const SaveHeading& metadata = save.get_heading();
  out.print_line("format       {}", metadata.format);
  if (metadata.mid_step) {
    out.print_line(TextStyle::error,
                   "mid-step     it was written during step {}, and cannot be resumed",
                   metadata.step + 1);
  }
  const auto written = metadata.written.transform([](auto time) { return format_save_time(time); });
  if (written) out.print_line("written      {}", *written);
  Json attachments = Json::make_array();
  for (const auto& [name, size] : metadata.attachment_sizes) {
    out.print_line("attachment   {} ({})", name, format_size(size));
    attachments.push(Json::make_object({{"name", name}, {"bytes", size}}));
  }
  out.get_json().set(
      {{"written", written}, {"mid_step", metadata.mid_step}, {"attachments", attachments}});
}

void print_tables(const Save& save, bool with_columns, Output& out) {
  const auto& infos = save.schema().tables;
  std::size_t width = 24;
  for (const TableInfo& info : infos) width = std::max(width, info.get_stable_name().size());
  const auto print_row = [&](TextStyle style, std::string_view name, std::string_view kind,
                             std::string_view rows, std::string_view cells,
                             std::string_view stored) {
    out.print_line(style, "{:{}}  {:9} {:>13} {:>10} {:>10}", name, width, kind, rows, cells,
                   stored);
  };
  print_row(TextStyle::bold, "table", "kind", "rows", "in memory", "in file");
  Json tables = Json::make_array();
  for (std::size_t table = 0; table < infos.size(); ++table) {
    const TableInfo& info = infos[table];
    const std::uint64_t rows = save.rows(table);
    Json columns = Json::make_array();
    std::uint64_t cell_bytes = 0;
    std::uint64_t stored_bytes = 0;
    for (std::size_t index = 0; index < info.columns.size(); ++index) {
      const ColumnInfo& column = info.columns[index];
      cell_bytes += rows * get_cell_width(column.type);
      stored_bytes += save.get_stored_bytes({table, index});
      columns.push(Json::make_object({{"name", column.name},
                                      {"type", get_type_name(column.type)},
                                      {"target", column.target},
                                      {"local", column.local},
                                      {"mod", column.mod},
                                      {"stored_bytes", save.get_stored_bytes({table, index})}}));
    }
    print_row(TextStyle::normal, info.get_stable_name(), get_traits(info.kind).name,
              format_grouped_count(rows), format_size(cell_bytes), format_size(stored_bytes));
    for (std::size_t index = 0; with_columns && index < info.columns.size(); ++index) {
      const ColumnInfo& column = info.columns[index];
      print_row(TextStyle::normal, "  " + column.get_stable_name(), get_type_name(column.type), "",
                format_size(rows * get_cell_width(column.type)),
                format_size(save.get_stored_bytes({table, index})));
    }
    tables.push(Json::make_object({{"name", info.name},
                                   {"kind", get_traits(info.kind).name},
                                   {"rows", rows},
                                   {"cell_bytes", cell_bytes},
                                   {"stored_bytes", stored_bytes},
                                   {"columns", columns}}));
  }
  out.get_json().set("tables", tables);
}

void print_series(const Recording& recording, Output& out) {
  const auto number = find_watch_number(utf8_path(recording.get_name()));
  out.print_line("watch        {}", number
                                        ? std::to_string(*number)
                                        : "unknown: no chain of files links the first name to it");
  out.get_json().set({{"watch", number}, {"continuation", Json()}});
  try {
    const SourcePtr next = open_next_in_series(recording.get_source());
    out.print_line("continues    {}", next ? "in " + next->get_name() : "in no other file");
    if (next) out.get_json().set("continuation", next->get_name());
  } catch (const Error& error) {
    out.print_line(TextStyle::error, "continues    {}", error.what());
    out.get_json().set("continuation_error", error.what());
  }
}

int print_recording_info(const Recording& recording, Output& out) {
  const std::optional<Error> error = print_recording(recording, out);
  if (recording.is_watched() || has_series_link(recording.get_source()))
    print_series(recording, out);
  print_identity(recording.get_identity(), out);
  if (error) throw Error(*error);
  return exit_success;
}

int execute_info(const Arguments& args, Output& out) {
  const SourcePtr source = args.open_file("FILE");
  if (is_recording(source)) return print_recording_info(Recording(source), out);
  const Save save(source);
  const Clock clock = read_clock(save);
  out.print_line(TextStyle::bold, "{}: a save of {}", save.get_name(), format_size(source->size()));
  out.print_line("at           {}", clock.format_step());
  out.print_line("seed         {}", clock.seed);
  out.print_line("fingerprint  {}", hash_text(save.fingerprint()));
  out.get_json().set({{"kind", "save"},
                      {"format", save.get_heading().format},
                      {"bytes", source->size()},
                      {"step", clock.step},
                      {"date", clock.calendar.format_date(clock.step)},
                      {"seed", clock.seed},
                      {"fingerprint", hash_text(save.fingerprint())}});
  print_identity(save.identity(), out);
  print_save_metadata(save, out);
  out.print_blank_line();
  print_tables(save, args.has_value("--columns"), out);
  return exit_success;
}

}  // namespace

Subcommand make_info_subcommand() {
  return {"info",
          "Describe the contents of a save or recording",
          execute_info,
          {{"FILE", "", "A save or recording", Cardinality::once},
           {"--columns", "", "List a save's columns too"}}};
}

}  // namespace mka::cli
