#include "data_file.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mka/error.hpp>
#include <mka/simulation.hpp>
#include <utility>

namespace trade {
namespace {

using mka::Error;
using mka::ErrorKind;

constexpr std::uintmax_t max_file_bytes = 4 << 20;

std::string_view trim_padding(std::string_view text, std::string_view padding) {
  const std::size_t first = text.find_first_not_of(padding);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(padding) - first + 1);
}

std::string_view consume_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

/// No name or number contains a separator or a quote, so quotes are trimmed as padding.
std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells;
  for (std::size_t start = 0; start <= line.size();) {
    const std::size_t end = std::min(line.find(separator, start), line.size());
    cells.emplace_back(trim_padding(line.substr(start, end - start), " \t\""));
    start = end + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string to_lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

}  // namespace

DataFile::DataFile(std::string name, std::string_view text, const std::vector<std::string>& columns)
    : name_(std::move(name)) {
  if (text.contains('\0')) {
    throw_line_error(1, "the file has zero bytes, as UTF-16 does", "Save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string> header;
  char separator = ',';
  for (std::size_t line_number = 1; !text.empty(); ++line_number) {
    const std::string_view line = consume_line(text);
    if (trim_padding(line, " \t").starts_with('#')) continue;
    // Where decimals have a comma, spreadsheets separate cells with a semicolon.
    if (header.empty()) separator = line.contains(';') ? ';' : ',';
    std::vector<std::string> cells = split_cells(line, separator);
    if (cells.empty()) continue;
    if (header.empty()) {
      for (const std::string& cell : cells) header.push_back(to_lower_case(cell));
      for (const std::string& column : columns) {
        if (std::ranges::count(header, column) == 1) continue;
        throw_line_error(line_number, "the header must name the column '" + column + "' once",
                         "Start the file with the names of its columns");
      }
      continue;
    }
    if (cells.size() > header.size()) {
      throw_line_error(line_number, "the row has more cells than the header has columns",
                       "Remove the extra cells");
    }
    cells.resize(header.size());
    line_numbers_.push_back(line_number);
    std::vector<std::string>& row = cells_.emplace_back();
    for (const std::string& column : columns) {
      row.push_back(
          cells[static_cast<std::size_t>(std::ranges::find(header, column) - header.begin())]);
      std::ranges::replace(row.back(), ',', '.');
    }
  }
  if (cells_.empty()) throw Error(ErrorKind::usage, name_ + " has no rows", "Add at least one");
}

DataFile DataFile::read(const std::string& path, const std::vector<std::string>& columns) {
  // `path` can come from an untrusted save, so other file types and network paths are rejected.
  const bool is_remote = path.find_first_not_of("/\\") >= 2;
  if (!to_lower_case(path).ends_with(".csv") || is_remote || path.contains('\0')) {
    throw Error(ErrorKind::usage, "'" + path + "' is not a local .csv file",
                "Use a local path that ends in .csv");
  }
  const std::filesystem::path file(std::u8string(path.begin(), path.end()));
  std::error_code failure;
  const std::uintmax_t size = std::filesystem::file_size(file, failure);
  if (!failure && size > max_file_bytes) {
    throw Error(ErrorKind::usage, path + " is larger than 4 MiB", "Name a smaller file");
  }
  std::string text(failure ? 0 : static_cast<std::size_t>(size), '\0');
  if (failure || !std::ifstream(file, std::ios::binary)
                      .read(text.data(), static_cast<std::streamsize>(text.size()))) {
    throw Error(ErrorKind::system,
                "the game's data cannot be read" + (failure ? ": " + failure.message() : ""),
                "Put the file there, or run from the directory that contains it", path);
  }
  return {path, text, columns};
}

std::uint64_t DataFile::compute_hash() const {
  std::string all;
  for (const auto& row : cells_) {
    for (const std::string& cell : row) all.append(cell).push_back('\n');
  }
  return mka::hash_bytes(std::as_bytes(std::span(all)));
}

void DataFile::throw_row_error(std::size_t row, const std::string& cause,
                               const std::string& next_step) const {
  throw_line_error(line_numbers_[row], cause, next_step);
}

void DataFile::throw_line_error(std::size_t line, const std::string& cause,
                                const std::string& next_step) const {
  throw Error(ErrorKind::usage, name_ + ", line " + std::to_string(line) + ": " + cause, next_step);
}

}  // namespace trade
