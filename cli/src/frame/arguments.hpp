#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <mka/catalog.hpp>
#include <mka/save/bytes.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka::cli {

inline constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();

class Relauncher;

/// The parsed command line, by parameter name: "REC", "--to", "-o". The getters throw
/// `ErrorKind::usage` for an invalid value, and `std::logic_error` for a parameter that the
/// subcommand does not declare.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  Arguments(std::string program, std::vector<GameEntry> games, Values values,
            std::shared_ptr<const Relauncher> relauncher);

  /// Returns `argv[0]`, for messages. To start the program, use `get_relauncher`.
  const std::string& get_program_name() const { return program_; }
  const Relauncher& get_relauncher() const { return *relauncher_; }

  bool has_value(std::string_view name) const { return !get_strings(name).empty(); }
  const std::vector<std::string>& get_strings(std::string_view name) const;
  std::vector<std::filesystem::path> get_paths(std::string_view name) const;
  /// These two return the first value of `name`, or an empty one if it is absent.
  std::string get_string(std::string_view name) const;
  std::filesystem::path get_path(std::string_view name) const;
  SourcePtr open_file(std::string_view name) const;
  /// Throws `ErrorKind::usage` if the parameters `input` and `output` name the same file.
  void reject_overwrite(std::string_view input, std::string_view output) const;

  std::optional<std::uint64_t> get_number(std::string_view name, std::uint64_t min = 0,
                                          std::uint64_t max = no_limit) const;
  /// Parses the value of `name` as a step number or as a date of `calendar`, and returns the step.
  std::optional<std::uint64_t> get_step(std::string_view name, const Calendar& calendar) const;

  /// Returns `--threads`, or 0 for all cores.
  unsigned get_thread_count() const;
  /// Returns the options set by `--threads` and `--schedule`.
  WorldOptions get_world_options() const;
  /// Returns a catalog of the program's games and the `--mods` directories.
  Catalog create_catalog() const;

  /// Returns a copy in which REC is already open as `source`, and `--segment` is `segment_number`.
  Arguments copy_with_segment(std::optional<std::uint64_t> segment_number, SourcePtr source) const;
  /// Returns null unless this object comes from `copy_with_segment`.
  const SourcePtr& get_segment_source() const { return segment_source_; }
  void remove_option(const std::string& name) { values_.erase(name); }

 private:
  std::string program_;
  std::vector<GameEntry> games_;
  Values values_;
  std::shared_ptr<const Relauncher> relauncher_;
  SourcePtr segment_source_;
};

/// Parses `text` as a decimal integer in [`min`, `max`]. Otherwise throws `ErrorKind::usage`, with
/// `label` as the name of the value.
std::uint64_t parse_number(std::string_view label, std::string_view text, std::uint64_t min = 0,
                           std::uint64_t max = no_limit);
std::vector<std::string_view> split_string(std::string_view text, char separator);

/// The parts of "TABLE.COLUMN:ROW". The row is left as text, since it may be an id.
struct CellName {
  ColumnRef column;
  std::string row;
};
CellName parse_cell_name(const Schema& schema, std::string_view text);

}  // namespace mka::cli
