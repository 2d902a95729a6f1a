#include <algorithm>
#include <mka/detail/state/compiler_names.hpp>
#include <mka/state/schema.hpp>

namespace mka::detail {

void parse_spelled_values(const char* spelled, std::int64_t first, EnumNames& names) {
  visit_enumerator_names(spelled, [&](std::size_t index, const char* start, const char* end) {
    const auto number = static_cast<std::int64_t>(static_cast<std::uint64_t>(first) + index);
    if (is_valid_name({start, end})) names.push_back({number, {start, end}});
  });
}

// GCC and Clang end with "Spelled = TYPE]", and MSVC with "spelled_type<TYPE>(void)".
std::string_view parse_spelled_type(std::string_view spelled) {
  const bool has_argument_list = spelled.ends_with(']');
  const std::string_view prefix = has_argument_list ? "Spelled = " : "spelled_type<";
  spelled.remove_prefix(spelled.find(prefix) + prefix.size());
  return spelled.substr(0, spelled.rfind(has_argument_list ? ']' : '>'));
}

void sort_enum_names(EnumNames& names) {
  std::ranges::stable_sort(names, {}, &EnumValue::number);
  const auto repeated = std::ranges::unique(names, {}, &EnumValue::number);
  names.erase(repeated.begin(), repeated.end());
}

}  // namespace mka::detail
