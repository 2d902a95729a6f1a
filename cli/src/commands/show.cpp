#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/cell_json.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/internal/text.hpp>
#include <mka/save/inspect.hpp>
#include <mka/save/save.hpp>
#include <mka/state/rows.hpp>
#include <set>

#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::size_t max_listed_rows = 20;

class EntityPrinter {
 public:
  EntityPrinter(const Save& save, Output& out) : save_(save), texts_(save), out_(out) {}

  void print_row(RowRef row_ref) {
    const TableInfo& info = save_.schema().tables[row_ref.table];
    const bool is_archived = info.kind == TableKind::archive;
    std::optional<std::string> id;
    if (const auto entity = entity_at(save_, row_ref.table, row_ref.row))
      id = format_cell(Type::id, *entity);
    if (info.keys == 1)
      id = '@' +
           texts_.format({row_ref.table, 0}, read_cell(save_, {row_ref.table, 0}, row_ref.row));

    const bool has_row_names = !info.row_names.empty();
    const auto element = info.owner.empty() ? format_element(info, row_ref.row) : std::nullopt;
    out_.print_line(TextStyle::bold, "{}{}{}{}",
                    element.value_or(std::format("{} row {}", info.get_stable_name(), row_ref.row)),
                    has_row_names ? " (" + info.row_names[row_ref.row] + ")" : "",
                    id ? ", id " + *id : "",
                    is_archived ? " (deleted: this is its archive record)" : "");
    std::size_t width = 0;
    for (const ColumnInfo& column : info.columns)
      width = std::max(width, column.get_stable_name().size());
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      out_.print_line("  {:{}}  {}{}", info.columns[column].get_stable_name(), width,
                      format_value({row_ref.table, column}, row_ref.row),
                      info.columns[column].local ? " (local)" : "");
    }
    out_.get_json().set({{"table", info.name},
                         {"row", row_ref.row},
                         {"id", id},
                         {"archived", is_archived},
                         {"columns", create_row_objects(row_ref.table, {row_ref.row}).front()}});
    if (has_row_names) out_.get_json().set("row_name", info.row_names[row_ref.row]);
  }

  void print_related(const std::vector<Referrers>& referrers, Referrers::Kind kind,
                     std::string_view title) {
    std::map<std::size_t, std::set<std::size_t>> tables;  // A row may match twice.
    for (const Referrers& found : referrers) {
      if (found.kind == kind) tables[found.table].insert(found.rows.begin(), found.rows.end());
    }
    if (!tables.empty()) out_.print_line(TextStyle::bold, "{}", title);
    Json json = Json::make_object();
    for (const auto& [table, rows] : tables) {
      const std::string& full_name = save_.schema().tables[table].name;
      const std::string stable_name = save_.schema().tables[table].get_stable_name();
      const std::string name = stable_name.substr(stable_name.rfind('@') + 1);
      std::size_t listed_count = 0;
      for (auto row = rows.begin(); row != rows.end() && listed_count++ < max_listed_rows; ++row) {
        out_.print_line("  {}: {}", name, format_related_row({table, *row}));
      }
      if (rows.size() > max_listed_rows) {
        out_.print_line("  {}: {} more, which --json lists", name,
                        format_grouped_count(rows.size() - max_listed_rows));
      }
      if (out_.is_json_mode())
        json.set(full_name.substr(full_name.rfind('@') + 1), create_row_objects(table, rows));
    }
    out_.get_json().set(title, json);
  }

 private:
  /// Returns a JSON object for each of `rows`. Decodes each block only once.
  std::vector<Json> create_row_objects(std::size_t table, const std::set<std::size_t>& rows) const {
    const auto& columns = save_.schema().tables[table].columns;
    const RowRange range{*rows.begin(), *rows.rbegin() + 1};
    std::vector<Json> objects(rows.size(), Json::make_object());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const ColumnValues values(save_.schema(), texts_, {table, column});
      const auto cells = read_cells(save_, {table, column}, range);
      auto object = objects.begin();
      for (const std::size_t row : rows) {
        std::string cell;
        values.append_json(cells[row - range.first], cell);
        object++->set(columns[column].name, Json::wrap_serialized(cell));
      }
    }
    return objects;
  }

  std::string format_value(ColumnRef column, std::size_t row) const {
    const ColumnInfo& info = save_.schema()[column];
    const std::uint64_t raw = read_cell(save_, column, row);
    const std::string text = texts_.format(column, raw);
    if (info.type == Type::text || info.type == Type::string) return '"' + text + '"';
    if (info.type == Type::bytes) return abbreviate_text(text);
    if (const auto element = format_element_cell(save_.schema(), column, raw)) return *element;
    const bool is_reference = !info.target.empty() && (info.type == Type::ref || raw != 0);
    return is_reference
               ? std::format("{} in {}", text, find_stable_name(save_.schema(), info.target))
               : text;
  }

  /// Returns text such as "position 0, value 4v1 in armies". Omits the owner column of a variable
  /// or a list.
  std::string format_related_row(RowRef row_ref) const {
    const TableInfo& info = save_.schema().tables[row_ref.table];
    std::size_t column = info.kind == TableKind::variable ? 1 : 0;
    if (info.kind == TableKind::described) column = info.keys - 1;
    std::string text;
    for (; column < info.columns.size(); ++column) {
      text +=
          std::format("{}{} {}", text.empty() ? "" : ", ", info.columns[column].get_stable_name(),
                      format_value({row_ref.table, column}, row_ref.row));
    }
    if (info.kind != TableKind::timer) return text.empty() ? "set" : text;
    const Calendar calendar = read_clock(save_).calendar;
    const std::uint64_t due =
        std::min(read_cell(save_, {row_ref.table, 0}, row_ref.row), calendar.get_max_step());
    return std::format("{} ({})", text, calendar.compute_date(due).text());
  }

  const Save& save_;
  CellFormatter texts_;
  Output& out_;
};

int execute_show(const Arguments& args, Output& out) {
  if (const SourcePtr source = args.open_file("SAVE");
      detect_file_kind(*source) == FileKind::recording) {
    throw Error(ErrorKind::usage, "this is a recording, not a save",
                {"Make a save from it", Advice::replay_to_save}, source->get_name());
  }
  const Save save(args.get_path("SAVE"));
  const std::size_t requested_table = save.schema().table_named(args.get_string("TABLE"));
  const RowRef row_ref = locate_row(save, requested_table, args.get_string("ROW_OR_ID"));
  const TableInfo& info = save.schema().tables[row_ref.table];
  EntityPrinter printer(save, out);
  printer.print_row(row_ref);
  const auto related = find_referrers(save, row_ref, /*with_pointers=*/false);
  if (info.kind == TableKind::described) {
    printer.print_related(related, Referrers::Kind::list, "lists");
  } else if (info.is_entity_table() || info.kind == TableKind::archive) {
    printer.print_related(related, Referrers::Kind::variable, "variables");
    printer.print_related(related, Referrers::Kind::relation, "relations");
    printer.print_related(related, Referrers::Kind::timer, "timers");
  }
  return exit_success;
}

}  // namespace

Subcommand make_show_subcommand() {
  return {"show",
          "Print one entity of a save, with its lists, variables, relations and timers",
          execute_show,
          {{"SAVE", "", "The save", Cardinality::once},
           {"TABLE", "", "A table, as 'mka info' lists them", Cardinality::once},
           {"ROW_OR_ID", "",
            "A row's name or number, subscripts such as [21][14], an id such as 12v3, or a game's "
            "own id such as @12",
            Cardinality::once}}};
}

}  // namespace mka::cli
