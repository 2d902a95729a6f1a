#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mka/detail/diff/worker.hpp>
#include <mka/world.hpp>
#include <string>

namespace mka::test {

/// How one build of the game "mining" differs from the reference build, only in `defect_step`.
enum class Defect : std::uint8_t {
  none,
  system,            ///< 'dig' finds more ore in one mine, which 'smelt' and 'sell' pass on.
  message,           ///< 'sell' sends another amount.
  command,           ///< The handler of 'bribe' pays another amount.
  outcome,           ///< That handler rejects a bribe of 0.
  timer,             ///< 'dig_deeper' is set for another day.
  variable,          ///< One more mine gets the variable 'luck'.
  creation,          ///< One more miner is hired.
  deletion,          ///< Another miner is dismissed.
  undeclared,        ///< 'smelt' writes ore, which it may only read.
  order,             ///< 'dig' and 'plan', of one stage, share a variable that isn't state.
  start,             ///< 'open_bank' gives other gold. This and the next two come before any step.
  load_hook,         ///< 'count_gold' changes it.
  definition_error,  ///< The game's definition throws.
  exception,         ///< 'smelt' throws.
};
inline constexpr std::uint64_t defect_step = 6;
inline constexpr std::size_t mine_count = 40'000;
inline constexpr std::size_t faulty_mine_row = 20'123;

Catalog make_mine_catalog(Defect defect);

using StepCallback = std::function<void(World&)>;

/// Records `game` with its bots. Calls `after_step` after each step, before it is recorded.
SourcePtr record_game(const Catalog& catalog, const std::string& game, const Settings& settings,
                      std::uint64_t step_count, const StepCallback& after_step = {},
                      std::uint64_t keyframe_interval = 0);

/// Returns a launcher that runs workers on threads. Adds their output size to `sent_byte_count`.
Launcher make_thread_launcher(const Catalog& catalog,
                              std::atomic<std::size_t>* sent_byte_count = nullptr);

}  // namespace mka::test
