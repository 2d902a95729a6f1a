#pragma once

#include <cstdint>
#include <functional>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <string>
#include <string_view>
#include <vector>

// Exports tables as CSV or JSON Lines, in valid UTF-8. If the name of an added column (`step`,
// `row` or `row_name`) collides with a column of the table, '_' is appended until it is unique.

namespace mka {

enum class TextFormat : std::uint8_t { csv, json_lines };

struct ExportOptions {
  std::string table;
  std::vector<std::string> columns = {};  ///< Empty for all. An array selects its elements.
  TextFormat format = TextFormat::csv;
  bool steps = false;        ///< Starts each line with the state's `step`.
  bool row_numbers = false;  ///< Adds `row` before the table's columns.
  /// If set, transforms the text of CSV cells, for example for a terminal. It must be thread-safe.
  std::function<std::string(std::string_view)> escape = {};
};

/// Exports one table from one or more states. In CSV, text that a spreadsheet would evaluate as a
/// formula is prefixed with an apostrophe.
class TableExporter {
 public:
  /// Receives the output in batches of complete lines.
  using Write = std::function<void(std::string_view formatter)>;

  /// Throws `ErrorKind::usage` if `options` names a table or column that `schema` lacks, or names a
  /// column twice.
  TableExporter(const Schema& schema, ExportOptions options, Write write);

  /// Writes the table's rows in `state`. The first call also writes the CSV header.
  void add(const StateView& state, Workers& workers);
  /// Returns the number of rows written so far.
  std::uint64_t get_row_count() const { return row_count_; }

 private:
  ExportOptions options_;
  Write write_;
  std::string header_;
  std::vector<std::string> prefixes_;  // The separator and JSON key before each field.
  std::uint64_t row_count_ = 0;
};

}  // namespace mka
