#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace mka {

/// Returns `count` with thousands separators, as in "1,234,567".
std::string format_grouped_count(std::uint64_t count);
/// Appends `noun`, pluralized as required: "1 step", "4,380 steps".
std::string format_grouped_count(std::uint64_t count, std::string_view noun);

}  // namespace mka
