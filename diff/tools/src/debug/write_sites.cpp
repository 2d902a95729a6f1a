// A site is the function and the *line key* of each frame. Within one build, a line's key is its
// number. Across builds it comes from the source text: see `list_line_keys`. Without the text, it
// is the line's offset within its function, if the builds use the same offsets.

#include "debug/write_sites.hpp"

#include <algorithm>
#include <format>
#include <fstream>
#include <map>
#include <mka/save/file_system.hpp>
#include <set>

#include "debug/stack_frames.hpp"

namespace mka::diff {
namespace {

using SourceLines = std::vector<std::string>;
using LineKeys = std::array<std::vector<std::string>, 2>;

/// Returns no lines unless `file` is readable and older than the build.
SourceLines read_source_lines(const std::string& file, const BuildInfo& build) {
  const Path path = utf8_path(file);
  std::error_code error;
  const auto time = std::filesystem::last_write_time(path, error);
  SourceLines lines;
  if (error || !build.link_time || time > *build.link_time ||
      !std::filesystem::is_regular_file(path, error)) {
    return lines;
  }
  std::ifstream stream(path);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Returns a key for each line of two versions of a file. It holds the line's *anchor*, which is
/// the last line so far that occurs once in each version; its text, unless the other version lacks
/// that; and its rank among the lines that share these, if both versions have equally many.
LineKeys list_line_keys(const std::array<SourceLines, 2>& versions) {
  using Counts = std::array<std::size_t, 2>;
  std::map<std::string_view, Counts> text_counts;
  for (const std::size_t run : {0U, 1U}) {
    for (const std::string& line : versions[run]) ++text_counts[line][run];
  }
  LineKeys keys;
  std::array<std::vector<std::size_t>, 2> ranks;
  std::map<std::string, Counts> key_counts;
  for (const std::size_t run : {0U, 1U}) {
    std::string_view anchor;
    for (const std::string& line : versions[run]) {
      const Counts& counts = text_counts[line];
      if (counts == Counts{1, 1}) anchor = line;
      keys[run].push_back(std::format("{}\n{}", anchor, counts[1 - run] == 0 ? "\n" : line));
      ranks[run].push_back(key_counts[keys[run].back()][run]++);
    }
  }
  for (const std::size_t run : {0U, 1U}) {
    for (std::size_t index = 0; index < keys[run].size(); ++index) {
      const Counts& counts = key_counts[keys[run][index]];
      if (counts[0] == counts[1]) keys[run][index] += std::format("\n{}", ranks[run][index]);
    }
  }
  return keys;
}

/// Debuggers and compilers qualify a function differently, and files move between directories.
std::string get_function_key(const StackFrame& frame) {
  const std::string_view name = get_unqualified_name(frame.function);
  return std::format("{} {}", frame.file.substr(frame.file.find_last_of("/\\") + 1),
                     name == "operator()" ? "lambda" : name);
}

class SiteNumbering {
 public:
  SiteNumbering(const CellHistory& a, const CellHistory& b)
      : runs_{&a, &b}, is_one_build_(a.build.is_same_build(b.build)) {
    for (const std::size_t run : {0U, 1U}) {
      for (const CellWrite& write : runs_[run]->writes) {
        for (const StackFrame& frame : write.stack) {
          Function& function = functions_[get_function_key(frame)];
          function.files[run] = frame.file;
          function.lines[run].insert(frame.line);
        }
      }
    }
  }

  std::vector<std::size_t> number_sites(std::size_t run) {
    std::vector<std::size_t> numbers;
    for (const CellWrite& write : runs_[run]->writes) {
      std::string site;
      for (const StackFrame& frame : write.stack)
        site += std::format("{}\n{}\n", get_function_key(frame), get_line_key(run, frame));
      numbers.push_back(sites_.try_emplace(std::move(site), sites_.size()).first->second);
    }
    return numbers;
  }

 private:
  /// A function's file, and those of its lines that are in a stack, in each run.
  struct Function {
    std::array<std::string, 2> files;
    std::array<std::set<std::size_t>, 2> lines;
  };

  std::string get_line_key(std::size_t run, const StackFrame& frame) {
    const Function& function = functions_[get_function_key(frame)];
    const auto& [a_lines, b_lines] = function.lines;
    if (is_one_build_ || a_lines.empty() || b_lines.empty()) return std::to_string(frame.line);
    const auto [entry, is_new] = line_keys_.try_emplace(function.files);
    if (is_new) {
      entry->second = list_line_keys({read_source_lines(function.files[0], runs_[0]->build),
                                      read_source_lines(function.files[1], runs_[1]->build)});
    }
    const LineKeys& keys = entry->second;
    if (frame.line > 0 && *a_lines.rbegin() <= keys[0].size() &&
        *b_lines.rbegin() <= keys[1].size())
      return keys[run][frame.line - 1];
    const std::size_t shift = *b_lines.begin() - *a_lines.begin();
    const bool has_equal_offsets = std::ranges::equal(
        a_lines, b_lines, [&](std::size_t a, std::size_t b) { return b - a == shift; });
    return has_equal_offsets ? std::to_string(frame.line - *function.lines[run].begin()) : "";
  }

  std::array<const CellHistory*, 2> runs_;
  bool is_one_build_;
  std::map<std::string, Function> functions_;
  std::map<std::array<std::string, 2>, LineKeys> line_keys_;
  std::map<std::string, std::size_t> sites_;
};

}  // namespace

std::array<std::vector<std::size_t>, 2> number_write_sites(const CellHistory& a,
                                                           const CellHistory& b) {
  SiteNumbering numbering(a, b);
  return {numbering.number_sites(0), numbering.number_sites(1)};
}

}  // namespace mka::diff
