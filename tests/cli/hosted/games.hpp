#pragma once

#include <cstdint>
#include <memory>
#include <mka/attach.hpp>
#include <vector>

// Attached games that depend on their process: on its threads, and on the C library.

namespace hosted {

struct Total {
  std::int64_t value = 0;
};

inline void describe(mka::Describe<Total>& state) { state.field("value", &Total::value); }

inline Total create_initial_total(std::uint64_t /*seed*/) { return {}; }

/// Calls each kind of timed wait in each step. Its state counts the waits that end too early.
void define_timed_waits(mka::Attach<Total>& game);
/// Stores the size of its CPU affinity mask, read in the way that the setting `call` selects.
void define_affinity(mka::Attach<Total>& game);
/// Calls nothing, and has 60,000 bytes of input in each step.
void define_large_input(mka::Attach<Total>& game);

struct Crew {
  char name[16] = {};
  std::vector<std::shared_ptr<Total>> members;
};

/// Has state that format 2 did not hold: bytes after a zero, and an object with two owners.
void define_crew(mka::Attach<Crew>& game);

/// Its undescribed members survive a restore.
struct Fighter {
  std::int32_t frame = 0;
  std::int32_t score = 0;
  bool has_used_special = false;
  std::uint64_t special_frames = 0;  ///< A bit for each frame in which the command ran.
};

/// A bot issues the command `special` in step 6. The setting `fault` selects an undescribed member
/// that then affects `score`: 1 after a rollback of that command, and 2 after a misprediction.
void define_fighter(mka::Attach<Fighter>& game);
/// Runs a live session with `fault=1`, in which the guest mispredicts `taunt_step` and so rolls
/// back over that command. Writes "guest.mkr" and "guest.mkt". The guest's command also adds
/// `bonus`, which no replay does.
void record_fighter_session(std::size_t taunt_step, std::int32_t bonus);

}  // namespace hosted
