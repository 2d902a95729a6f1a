#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mka/calendar.hpp>
#include <mka/state/view.hpp>
#include <span>
#include <string>
#include <vector>

// Implementations of `scale` without MKA, built with -march=native. Each baseline uses the same
// algorithm and random numbers as MKA's version, and must reach the same state.

namespace mka::bench {

/// Every cell of a game's own tables, by "TABLE.COLUMN". A reference is a row number.
using Columns = std::map<std::string, std::vector<std::int64_t>>;
Columns read_columns(const StateView& view);

/// The data that a baseline hashes with XXH3 after each step.
enum class Hashing : std::uint8_t {
  nothing,
  written_arrays,  ///< The arrays that systems write. An external write to another is not detected.
  all_arrays,      ///< All that MKA's fingerprint covers.
};

struct ScaleStart {
  Columns columns;
  std::uint64_t seed = 0;
  Date date;
};

class ScaleBaseline {
 public:
  virtual ~ScaleBaseline() = default;
  virtual void step() = 0;
  virtual std::uint64_t compute_fingerprint(Hashing hashing) const = 0;
  virtual Columns get_columns() const = 0;
};

std::unique_ptr<ScaleBaseline> make_array_loops(const ScaleStart& start);
std::unique_ptr<ScaleBaseline> make_entt_world(const ScaleStart& start);

/// Returns the sum of `values`, with code optimised for this machine.
std::int64_t sum_array(const std::int64_t* values, std::size_t count);

/// Returns `cell` moved toward `leader`, the cell in the previous column of a chain.
inline std::int64_t compute_follower(std::int64_t cell, std::int64_t leader) {
  return cell + ((leader - cell) >> 3) + 1;
}
/// Applies `compute_follower` to each column but the first, `batch_rows` rows at a time.
void update_followers(std::span<std::vector<std::int64_t>> columns, std::size_t batch_rows);

}  // namespace mka::bench
