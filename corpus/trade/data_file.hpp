#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace trade {

/// A table of names and numbers in CSV, as editors and spreadsheets save it. The first line names
/// the columns, in any order. Invalid input throws an `mka::Error` with the file and line.
class DataFile {
 public:
  DataFile(std::string name, std::string_view text, const std::vector<std::string>& columns);
  /// Reads a local ".csv" file of up to 4 MiB.
  static DataFile read(const std::string& path, const std::vector<std::string>& columns);

  std::size_t get_row_count() const { return cells_.size(); }
  /// `column` is an index into the constructor's `columns`.
  const std::string& get_cell(std::size_t row, std::size_t column) const {
    return cells_[row][column];
  }
  /// Returns a hash of the cell values, which does not depend on the file's formatting.
  std::uint64_t compute_hash() const;

  [[noreturn]] void throw_row_error(std::size_t row, const std::string& cause,
                                    const std::string& next_step) const;

 private:
  [[noreturn]] void throw_line_error(std::size_t line, const std::string& cause,
                                     const std::string& next_step) const;

  std::string name_;
  std::vector<std::vector<std::string>> cells_;
  std::vector<std::size_t> line_numbers_;  // By row.
};

}  // namespace trade
