#include <algorithm>
#include <format>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/error.hpp>
#include <mka/internal/cell_json.hpp>
#include <mka/internal/json.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/save/export.hpp>
#include <utility>

namespace mka {
namespace {

/// Appends `text` as a CSV field. A spreadsheet evaluates a field that starts like a formula even
/// if it is quoted, so such a field is prefixed with an apostrophe.
void append_csv_text(std::string_view text, std::string& out) {
  constexpr std::string_view formula_starts = "=+-@\t\r\n";
  const std::size_t start = text.find_first_not_of(' ');
  const bool is_formula = start != std::string_view::npos && formula_starts.contains(text[start]);
  const bool is_quoted =
      is_formula || text.empty() || text.find_first_of(",;\"\t\r\n") != std::string_view::npos;
  if (is_quoted) out += is_formula ? "\"'" : "\"";
  for (const char character : text) out.append(character == '"' ? 2 : 1, character);
  if (is_quoted) out += '"';
}

std::string make_unique_name(const TableInfo& table, std::string name) {
  while (table.find(name)) name += '_';
  return name;
}

/// Formats the rows of one state as lines. It is thread-safe.
class LineFormatter {
 public:
  LineFormatter(const StateView& state, const ExportOptions& options,
                const std::vector<std::string>& prefixes)
      : state_(state),
        options_(options),
        prefixes_(prefixes),
        texts_(state),
        table_(state.schema().table_named(options.table)) {
    if (options.steps) step_ = std::to_string(read_clock(state).step);
    for (const std::string& name : options.columns) {
      columns_.push_back(state.schema().column_named(options.table, name));
      values_.emplace_back(state.schema(), texts_, columns_.back());
    }
  }

  void append_rows(RowRange rows, std::string& out) const {
    std::vector<std::vector<std::uint64_t>> cells;
    cells.reserve(columns_.size());
    for (const ColumnRef column : columns_) cells.push_back(read_cells(state_, column, rows));
    const auto row_names = has_row_names(state_.schema().tables[table_])
                               ? list_row_names(state_, table_, rows)
                               : std::vector<std::string>();
    for (std::size_t row = 0; row < rows.size(); ++row) {
      auto prefix = prefixes_.begin();
      if (options_.steps) out.append(*prefix++).append(step_);
      if (options_.row_numbers) append_value_json(Type::u64, rows.first + row, out += *prefix++);
      if (!row_names.empty()) {
        // A valid name needs no escaping.
        const char* quote = options_.format == TextFormat::csv ? "" : "\"";
        out.append(*prefix++).append(quote).append(row_names[row]).append(quote);
      }
      for (std::size_t column = 0; column < columns_.size(); ++column) {
        append_cell(values_[column], cells[column][row], out += *prefix++);
      }
      if (options_.format == TextFormat::json_lines) out += '}';
      out += '\n';
    }
  }

 private:
  void append_cell(const ColumnValues& values, std::uint64_t raw, std::string& out) const {
    // An integer has the same text in both formats, and `append_json` is faster.
    const bool is_integral = is_integer(values.get_type()) || values.get_type() == Type::ref;
    if (options_.format == TextFormat::json_lines || (is_integral && !values.is_textual())) {
      return values.append_json(raw, out);
    }
    const std::string text = values.format_value(raw);
    if (values.is_textual()) {
      append_csv_text(options_.escape ? options_.escape(text) : text, out);
    } else {
      out += text;
    }
  }

  const StateView& state_;
  const ExportOptions& options_;
  const std::vector<std::string>& prefixes_;
  CellFormatter texts_;
  std::size_t table_;
  std::string step_;
  std::vector<ColumnRef> columns_;
  std::vector<ColumnValues> values_;
};

}  // namespace

TableExporter::TableExporter(const Schema& schema, ExportOptions options, Write write)
    : options_(std::move(options)), write_(std::move(write)) {
  const TableInfo& table = schema.tables[schema.table_named(options_.table)];
  for (const std::string& name : std::exchange(options_.columns, {})) {
    const auto elements = find_array_columns(table, name);
    if (elements.empty()) options_.columns.push_back(name);
    for (const std::size_t column : elements)
      options_.columns.push_back(table.columns[column].name);
  }
  for (std::string& name : options_.columns) {
    name = schema[schema.column_named(table.name, name)].name;
    if (std::ranges::count(options_.columns, name) > 1) {
      throw Error(ErrorKind::usage, std::format("the column '{}' is named twice", name));
    }
  }
  if (options_.columns.empty()) {
    for (const ColumnInfo& column : table.columns) options_.columns.push_back(column.name);
  }

  std::vector<std::string> names;
  if (options_.steps) names.push_back(make_unique_name(table, "step"));
  if (options_.row_numbers) names.push_back(make_unique_name(table, "row"));
  if (has_row_names(table)) names.push_back(make_unique_name(table, "row_name"));
  for (const std::string& name : options_.columns) {
    const bool is_csv = options_.format == TextFormat::csv;
    names.push_back(is_csv ? schema[schema.column_named(table.name, name)].get_stable_name()
                           : name);
  }
  for (const std::string& name : names) {
    const bool is_first = prefixes_.empty();
    if (options_.format == TextFormat::csv) {
      append_csv_text(name, header_ += prefixes_.emplace_back(is_first ? "" : ","));
    } else {
      prefixes_.push_back((is_first ? '{' : ',') + Json(name).serialize() + ':');
    }
  }
}

void TableExporter::add(const StateView& state, Workers& workers) {
  const LineFormatter formatter(state, options_, prefixes_);
  const std::size_t row_count = state.rows(state.schema().table_named(options_.table));
  const std::size_t chunk_count = count_chunks(row_count);
  if (!header_.empty()) write_(std::exchange(header_, {}) + '\n');
  std::vector<std::string> texts(
      std::min(chunk_count, std::size_t{2} * workers.get_thread_count()));
  for (std::size_t first = 0; first < chunk_count; first += texts.size()) {
    workers.for_each(std::min(texts.size(), chunk_count - first), [&](std::size_t index, unsigned) {
      // A local string avoids false sharing between the elements of `texts`.
      std::string text = std::move(texts[index]);
      formatter.append_rows(get_chunk_range(row_count, first + index), text);
      texts[index] = std::move(text);
    });
    for (std::string& text : texts) {
      write_(text);
      text.clear();
    }
  }
  row_count_ += row_count;
}

}  // namespace mka
