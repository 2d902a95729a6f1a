#include <format>
#include <mka/internal/process.hpp>
#include <mka/internal/report/counts.hpp>
#include <mka/internal/report/results.hpp>
#include <mka/internal/text.hpp>
#include <ranges>
#include <utility>

namespace mka {

std::string format_grouped_count(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t offset = text.size(); offset > 3; offset -= 3) text.insert(offset - 3, 1, ',');
  return text;
}

std::string format_grouped_count(std::uint64_t count, std::string_view noun) {
  return format_grouped_count(count) + " " + pluralize(count, noun);
}

std::vector<ReportField> create_desync_fields(const Desync& desync) {
  std::vector<ReportField> fields;
  for (Fact& fact : facts(desync)) fields.push_back({std::move(fact.label), std::move(fact.text)});
  return fields;
}

std::string format_command(const SuggestedCommand& command, PathStyle style) {
  const auto format_argument = [&](const CommandArgument& argument) {
    if (!argument.is_path) return argument.text;
    std::string text = argument.text;
    if (style == PathStyle::last_component) {
      const Path path = utf8_path(text);
      text = format_path((path.has_filename() ? path : path.parent_path()).filename());
    }
    return detail::quote_for_shell(text.starts_with('-') ? "./" + text : text);
  };
  return join_strings(std::views::transform(command, format_argument), " ");
}

std::string format_watch_label(std::uint64_t watch_number, const std::string& watch_name) {
  return watch_name.empty() ? std::to_string(watch_number)
                            : std::format("{} ('{}')", watch_number, watch_name);
}

}  // namespace mka
