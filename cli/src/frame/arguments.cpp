#include "frame/arguments.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <mka/error.hpp>
#include <mka/save/file_system.hpp>
#include <stdexcept>
#include <utility>

namespace mka::cli {

Arguments::Arguments(std::string program, std::vector<GameEntry> games, Values values,
                     std::shared_ptr<const Relauncher> relauncher)
    : program_(std::move(program)),
      games_(std::move(games)),
      values_(std::move(values)),
      relauncher_(std::move(relauncher)) {}

const std::vector<std::string>& Arguments::get_strings(std::string_view name) const {
  static const std::vector<std::string> none;
  // Code that several subcommands share reads these options, whether or not they are declared.
  static constexpr std::array shared_options{"--at",      "--from",    "--html", "--junit",
                                             "--mods",    "--record",  "--save", "--schedule",
                                             "--segment", "--threads", "--to",   "-o"};
  const auto found = values_.find(name);
  if (found == values_.end() && !std::ranges::contains(shared_options, name)) {
    throw std::logic_error(std::format("the subcommand reads {}, which it does not declare", name));
  }
  return found == values_.end() ? none : found->second;
}

std::vector<std::filesystem::path> Arguments::get_paths(std::string_view name) const {
  std::vector<std::filesystem::path> paths;
  for (const std::string& argument : get_strings(name)) {
    if (argument.empty()) throw Error(ErrorKind::usage, std::format("{} is an empty path", name));
    paths.push_back(utf8_path(argument));
  }
  return paths;
}

std::string Arguments::get_string(std::string_view name) const {
  return has_value(name) ? get_strings(name).front() : std::string();
}

std::filesystem::path Arguments::get_path(std::string_view name) const {
  return has_value(name) ? get_paths(name).front() : std::filesystem::path();
}

SourcePtr Arguments::open_file(std::string_view name) const {
  return real_file_system().open(get_path(name));
}

void Arguments::reject_overwrite(std::string_view input, std::string_view output) const {
  if (has_value(input) && has_value(output))
    require_distinct_files(get_path(input), get_path(output));
}

std::optional<std::uint64_t> Arguments::get_number(std::string_view name, std::uint64_t min,
                                                   std::uint64_t max) const {
  if (!has_value(name)) return std::nullopt;
  return parse_number(name, get_string(name), min, max);
}

std::optional<std::uint64_t> Arguments::get_step(std::string_view name,
                                                 const Calendar& calendar) const {
  if (!has_value(name)) return std::nullopt;
  const std::string argument = get_string(name);
  if (const auto step = parse_cell(Type::u64, argument)) return step;
  if (!calendar.has_dates()) {
    throw Error(ErrorKind::usage, std::format("{} '{}' is not a step number", name, argument),
                "This game has no calendar: write a step as 365");
  }
  const auto date = Date::parse(argument);
  if (!date) {
    throw Error(ErrorKind::usage,
                std::format("{} '{}' is neither a step nor a date", name, argument),
                "Write a step as 365, or a date as 1444-11-11; no year has a leap day");
  }
  if (*date < calendar.start) {
    throw Error(ErrorKind::usage, std::format("{} {} is before the game starts, on {}", name,
                                              argument, calendar.start.text()));
  }
  return calendar.compute_step(*date);
}

unsigned Arguments::get_thread_count() const {
  return static_cast<unsigned>(get_number("--threads", 1, Workers::max_threads).value_or(0));
}

WorldOptions Arguments::get_world_options() const {
  return {.threads = get_thread_count(), .schedule = get_number("--schedule")};
}

Catalog Arguments::create_catalog() const { return {games_, get_paths("--mods")}; }

Arguments Arguments::copy_with_segment(std::optional<std::uint64_t> segment_number,
                                       SourcePtr source) const {
  Arguments copy = *this;
  if (segment_number) copy.values_["--segment"] = {std::to_string(*segment_number)};
  copy.segment_source_ = std::move(source);
  return copy;
}

std::uint64_t parse_number(std::string_view label, std::string_view text, std::uint64_t min,
                           std::uint64_t max) {
  const auto value = parse_cell(Type::u64, text);
  if (value && *value >= min && *value <= max) return *value;
  throw Error(ErrorKind::usage,
              std::format("{} must be an integer from {} to {}, not '{}'", label, min, max, text));
}

std::vector<std::string_view> split_string(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

CellName parse_cell_name(const Schema& schema, std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view name = text.substr(0, colon);
  std::size_t dot = name.find('.');
  if (colon == text.npos || dot == name.npos) {
    throw Error(ErrorKind::usage, std::format("'{}' is not a valid cell name", text),
                "Write it as TABLE.COLUMN:ROW");
  }
  // Both names may have dots of their own, as in "units@brain.path.position.x".
  for (std::size_t next_dot = dot; next_dot != name.npos; next_dot = name.find('.', next_dot + 1)) {
    if (schema.find(name.substr(0, next_dot))) dot = next_dot;
  }
  return {schema.column_named(name.substr(0, dot), name.substr(dot + 1)),
          std::string(text.substr(colon + 1))};
}

}  // namespace mka::cli
