#pragma once

#include <cstdint>

// These limits are part of a mod's semantics: changing one changes which recordings replay.

namespace mka::mods {

/// The maximum number of instructions for one row.
inline constexpr std::uint32_t max_fuel = 1'000'000;
inline constexpr std::uint32_t max_call_depth = 256;
/// The maximum total of `compute_frame_bytes` over all active calls. With the engine's own frames,
/// it fits a stack of 512 KiB.
inline constexpr std::uint32_t max_stack_bytes = 384 * 1'024;

/// The reason that a row failed. Traps from `fuel` on take long to reach, so they end the row loop.
enum class Trap : std::uint8_t {
  none,
  unreachable,
  division,
  overflow,
  memory,
  call,
  fuel,
  depth,
  stack
};

/// A kernel's result is `no_failure`, or `row * trap_code_count + trap`.
inline constexpr std::uint32_t trap_code_count = 16;
inline constexpr std::uint32_t no_failure = ~std::uint32_t{0};

}  // namespace mka::mods
