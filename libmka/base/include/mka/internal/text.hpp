#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>

namespace mka {

/// Returns the concatenation of `strings`, with `separator` between each two.
template <std::ranges::input_range Strings>
std::string join_strings(const Strings& strings, std::string_view separator) {
  std::string joined;
  std::string_view next_separator;
  for (const auto& string : strings) {
    joined.append(next_separator).append(string);
    next_separator = separator;
  }
  return joined;
}

/// Returns `noun` in the number that `count` requires. The plural must be formed with "s".
inline std::string pluralize(std::uint64_t count, std::string_view noun) {
  return std::string(noun) + (count == 1 ? "" : "s");
}

/// Returns "1 step" or "2 steps", for the `noun` "step".
inline std::string format_quantity(std::uint64_t count, std::string_view noun) {
  return std::to_string(count) + " " + pluralize(count, noun);
}

/// Returns the end of a list that leaves out `omitted_count` items.
inline std::string format_omitted(std::size_t omitted_count) {
  return "and " + std::to_string(omitted_count) + " more";
}

/// Returns the first `max_count` of `strings`, separated by commas, and the count of the others.
template <std::ranges::sized_range Strings>
std::string format_list(const Strings& strings, std::size_t max_count) {
  const std::string listed =
      join_strings(std::views::take(strings, static_cast<std::ptrdiff_t>(max_count)), ", ");
  const auto count = static_cast<std::size_t>(std::ranges::size(strings));
  return count > max_count ? listed + " " + format_omitted(count - max_count) : listed;
}

/// Returns `text` truncated to fit a line of a report, followed by its full size if it was cut.
inline std::string abbreviate_text(std::string_view text) {
  constexpr std::size_t max_bytes = 200;
  if (text.size() <= max_bytes) return std::string(text);
  std::size_t end = max_bytes / 2;
  // It must not end inside a UTF-8 character.
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0) == 0x80) --end;
  return std::string(text.substr(0, end)) + "... (" + std::to_string(text.size()) +
         " bytes in all)";
}

}  // namespace mka
