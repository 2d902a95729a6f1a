// A write is omitted by restoring the cell's previous bytes directly after it.
//
// Omitting any one draw of a generator should give the same state, which makes no draw unique. But
// that fails if the state has several words, if a draw changes the number of later draws, or if
// the compiler keeps the state in a register. So a cell that resembles a generator must also be
// *additive*: omitting each write subtracts exactly its change from the final value.

#include "debug/omission.hpp"

#include <algorithm>
#include <vector>

namespace mka::diff {
namespace {

/// With more writes than this, only an additive cell is examined.
constexpr std::size_t max_omission_experiments = 16;

std::uint64_t compute_write_delta(const CellHistory& history, std::size_t index) {
  return history.writes[index].value.raw.value_or(0) -
         history.get_value_before(index).raw.value_or(0);
}

/// `indices` are the writes that change the cell, and `candidate` is one of them.
bool resembles_generator(const CellHistory& history, Type type,
                         const std::vector<std::size_t>& indices, std::size_t candidate) {
  constexpr std::int64_t min_random_magnitude = 1 << 24;
  return is_integer(type) && std::ranges::any_of(indices, [&](std::size_t index) {
           const CellWrite& write = history.writes[index];
           const std::int64_t value = sign_extend(type, write.value.raw.value_or(0));
           if (value >= min_random_magnitude || value <= -min_random_magnitude) return true;
           return index != candidate &&
                  (write.innermost_frame == history.writes[candidate].innermost_frame ||
                   compute_write_delta(history, index) == compute_write_delta(history, candidate));
         });
}

}  // namespace

std::optional<std::size_t> find_omitted_write(const CellHistory& history, const CellTrace& cell,
                                              std::uint64_t recorded_value,
                                              const OmissionExperiment& run_without_write) {
  const std::optional<std::uint64_t> final_value = history.get_final_value().raw;
  if (cell.is_generator || history.gap_index || !history.initial_value.raw || !final_value ||
      final_value == recorded_value) {
    return std::nullopt;
  }
  const auto subtract_write = [&](std::size_t index) {
    return (*final_value - compute_write_delta(history, index)) & get_cell_mask(cell.type);
  };
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < history.writes.size(); ++index) {
    if (compute_write_delta(history, index) != 0) indices.push_back(index);
  }
  std::vector<std::size_t> examined = indices;
  const bool has_many_writes = indices.size() > max_omission_experiments;
  if (has_many_writes) {
    // If omitting the first write is additive, every later write is.
    std::erase_if(examined,
                  [&](std::size_t index) { return subtract_write(index) != recorded_value; });
    if (examined.size() != 1 || !is_integer(cell.type)) return std::nullopt;
    if (examined[0] != indices[0]) examined.push_back(indices[0]);
  }

  std::optional<std::size_t> found;
  bool is_additive = indices.size() > 1;
  for (const std::size_t index : examined) {
    const std::optional<std::uint64_t> value = run_without_write(index);
    is_additive = is_additive && value == subtract_write(index);
    if (value != recorded_value) continue;
    if (found) return std::nullopt;
    found = index;
  }
  if (!found || is_additive) return found;
  if (has_many_writes || resembles_generator(history, cell.type, indices, *found))
    return std::nullopt;
  return found;
}

}  // namespace mka::diff
