#include <format>
#include <mka/internal/state/element_names.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/cell_texts.hpp>

#include "commands/save_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

CellEdit parse_edit(const Save& save, const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) {
    throw Error(ErrorKind::usage, std::format("--set '{}' has no value", text),
                "Write it as TABLE.COLUMN:ROW=VALUE");
  }
  const CellName cell = parse_cell_name(save.schema(), std::string_view(text).substr(0, equals));
  const RowRef row_ref = locate_row(save, cell.column.table, cell.row);
  if (row_ref.table != cell.column.table) {
    throw Error(ErrorKind::usage, std::format("{} has been deleted", cell.row),
                std::format("To change its record, name the table {}",
                            save.schema().tables[row_ref.table].name));
  }
  return {cell.column, row_ref.row, text.substr(equals + 1)};
}

PatchResult write_patched_save(const Save& save, const std::vector<CellEdit>& edits,
                               const Arguments& args) try {
  Workers workers(args.get_thread_count());
  const Catalog catalog = args.create_catalog();
  return patch_save(
      save, edits, args.get_path("-o"), workers,
      {.compact = args.has_value("--compact"), .checks = {&catalog, args.has_value("--force")}});
} catch (const UncheckedEditError& error) {
  throw Error(error.kind(), error.cause(), error.next_step() + ", or add --force", save.get_name());
}

int execute_patch(const Arguments& args, Output& out) {
  args.reject_overwrite("SAVE", "-o");
  const Save save(args.get_path("SAVE"));
  std::vector<CellEdit> edits;
  for (const std::string& text : args.get_strings("--set")) edits.push_back(parse_edit(save, text));

  const PatchResult patched = write_patched_save(save, edits, args);
  if (args.has_value("--force")) {
    out.print_warning(
        "--force accepts values that cannot be checked: load the new save before passing it on");
  }

  Json changes = Json::make_array();
  for (std::size_t index = 0; index < edits.size(); ++index) {
    const ColumnRef column = edits[index].column;
    const std::size_t row = edits[index].row;
    const std::string& value = patched.values[index];
    const std::string old = cell_text(save, column, read_cell(save, column, row));
    const TableInfo& table = save.schema().tables[column.table];
    out.print_line("{} {}: {} -> {}", save.schema().format_column_name(column),
                   format_row(save, column.table, row), old, value);
    changes.push(Json::make_object({{"table", table.name},
                                    {"column", save.schema()[column].name},
                                    {"row", row},
                                    {"old", old},
                                    {"new", value}}));
  }
  out.get_json().set("changes", changes);
  report_output(patched.summary, read_clock(save), args, out);
  return exit_success;
}

}  // namespace

Subcommand make_patch_subcommand() {
  return {"patch",
          "Write a copy of a save with some cells changed",
          execute_patch,
          {{"SAVE", "", "The save", Cardinality::once},
           {"--set", "TABLE.COLUMN:ROW=VALUE", "A cell to set; ROW may be a name or an id",
            Cardinality::at_least_once},
           {"--force", "", "Accept a value that only the game could check, or that has no name"},
           make_output_parameter(),
           make_compact_parameter()},
          SharedOptions::threads};
}

}  // namespace mka::cli
