#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace mka {

namespace detail {
struct LineageNode;
}

/// The ancestry of a state. A *campaign* is all that follows from one new game, and a *branch* is
/// one sequence of steps within it. Both have random ids, so nothing that a game computes may
/// depend on them.
///
/// A file holds a *resolved* lineage, which has `branch` and `forks`. A running game has `node` in
/// their place, and `resolve` assigns it a branch only when it is saved. So a rollback that
/// abandons no saved state adds no fork.
struct Lineage {
  /// The history leaves `branch` after `step`. A `branch` of 0 means that the earlier history is
  /// unknown.
  struct Fork {
    std::uint64_t branch = 0;
    std::uint64_t step = 0;
    bool transient = false;  ///< No save file is known to be on `branch`, only saves in memory.

    friend bool operator==(const Fork& a, const Fork& b) {
      return a.branch == b.branch && a.step == b.step;
    }
  };
  static constexpr std::size_t max_forks = 64;  ///< Transient forks. The oldest is dropped.
  static constexpr std::size_t max_durable_forks = 1024;  ///< All other forks.
  static constexpr std::uint64_t any_step = UINT64_MAX;

  std::uint64_t campaign = 0;  ///< 0 if it is unknown, as in format 1.
  std::uint64_t branch = 0;
  std::vector<Fork> forks = {};  ///< Oldest first.
  /// The last step at which a salvage had to borrow, zero or remove cells.
  std::optional<std::uint64_t> lossy_step = {};
  bool transient = false;                          ///< As in `Fork`, for `branch`.
  std::shared_ptr<detail::LineageNode> node = {};  ///< Null in a resolved lineage.

  /// Returns the lineage of a new game.
  static Lineage create_root();
  /// Returns the lineage of a game that continues from this state, which is at `step`. It takes
  /// amortised constant time if `node` is set.
  Lineage create_continuation(std::uint64_t step) const;
  /// Returns the lineage to store with this state, which is at `step`. With `any_step`, the result
  /// holds for every step until the game's next restore. Any thread may call it.
  Lineage resolve(std::uint64_t step) const;
  /// Calls `resolve` for a save file, and exempts the result's branch from `max_forks`.
  Lineage resolve_for_file(std::uint64_t step) const;

  friend bool operator==(const Lineage&, const Lineage&) = default;
};

/// Returns whether the state at `earlier_step` of `earlier` is a known ancestor of, or the same as,
/// the state at `later_step` of `later`.
bool descends_from(const Lineage& later, std::uint64_t later_step, const Lineage& earlier,
                   std::uint64_t earlier_step);

}  // namespace mka
