#pragma once

#include <cstdint>
#include <mka/detail/state/enum_names.hpp>

namespace mka {

/// Returns the flag `1 << number` for each of `bit_indices` whose number is from 0 to 63.
inline EnumNames to_bit_names(const EnumNames& bit_indices) {
  EnumNames flags;
  for (const EnumValue& index : bit_indices) {
    if (index.number < 0 || index.number > 63) continue;
    const auto flag = static_cast<std::int64_t>(std::uint64_t{1} << index.number);
    flags.insert(flag < 0 ? flags.begin() : flags.end(), EnumValue{flag, index.name});
  }
  return flags;
}

}  // namespace mka
