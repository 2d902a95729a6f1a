#pragma once

#include <cstddef>
#include <mka/diff/desync.hpp>
#include <mka/replay/player.hpp>
#include <span>

namespace mka::diff {

/// Tests whether an external write before the step explains `desync`. Such a write first becomes
/// visible in the output of a routine that reads the cell. So if the origin's writer reads a column
/// whose differing cells are all known, this function changes those cells before the step and
/// replays it. If the result has the recorded fingerprint, that column becomes the origin.
///
/// It also clears `may_be_external_write` if the step overwrites the origin's first cell. `player`
/// must have just replayed the step, and `called` lists the step's routines in call order.
void test_external_writes(const Player& player, std::span<const std::size_t> called,
                          Desync& desync);

}  // namespace mka::diff
