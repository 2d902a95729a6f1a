// A watchpoint reports the writes to an address, and a row may change its address within an action.
// The writes to such a row are those to its old address before it was copied, and those to its new
// address afterwards. The memory of its id, if it has one, shows which row an address holds.

#include "debug/cell_history.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "debug/stack_frames.hpp"

namespace mka::diff {
namespace {

using CellHits = std::vector<const CellHit*>;

/// Returns whether `hit` was made within a library function whose name contains one of `words`.
bool has_library_frame(const WatchpointHit& hit, std::initializer_list<std::string_view> words) {
  for (const StackFrame& frame : hit.stack) {
    if (is_game_frame(frame)) continue;
    // These frames call the game's step.
    if (frame.function.starts_with("mka::")) return false;
    const auto has_word = [&](std::string_view word) { return frame.function.contains(word); };
    if (std::ranges::any_of(words, has_word)) return true;
  }
  return false;
}

bool is_block_operation(const WatchpointHit& hit) {
  if (hit.stack.empty() || is_game_frame(hit.stack[0])) return false;
  const std::string& name = hit.stack[0].function;
  return !name.contains("::") &&
         (name.contains("mem") || name.contains("str") || name == "??" || name.contains("unnamed"));
}

bool is_allocator_write(const WatchpointHit& hit) {
  return has_library_frame(hit, {"malloc", "calloc", "free", "tcache"});
}

bool is_relocation(const WatchpointHit& hit) {
  return has_library_frame(hit, {"relocate", "libc_realloc", "int_realloc", "uninitialized_move",
                                 "swap_out", "sort", "erase"}) ||
         std::ranges::contains(hit.stack, "realloc", &StackFrame::function);
}

/// MKA's engine moves rows without running game code, so only the destination's value matters.
bool is_engine_move(const TracedRun& run, const CellTrace& cell, const CellSample& before,
                    const CellSample& after) {
  return !cell.is_attached &&
         (before.value.raw == after.value.raw ||
          !run.result.actions.at(static_cast<std::size_t>(after.action_count - 1)));
}

class HistoryBuilder {
 public:
  HistoryBuilder(const TracedRun& run, std::size_t cell_index)
      : run_(run),
        cell_(run.cells[cell_index]),
        trace_(run.result.cells[cell_index]),
        request_(run.plan.request.cells[cell_index]) {}

  CellHistory build() {
    const std::vector<CellSample>& samples = trace_.samples;
    history_.build = run_.build;
    history_.initial_value = samples[0].value;
    bytes_ = samples[0].bytes;
    if (!trace_.was_followed || !cell_.is_watched) mark_gap();
    std::size_t sample = 0;
    auto next_hit = cell_.hits.begin();
    for (std::uint64_t action = 0; action < run_.result.actions.size(); ++action) {
      CellHits hits;
      for (; next_hit != cell_.hits.end() && get_hit(*next_hit).action == action; ++next_hit)
        hits.push_back(&*next_hit);
      const CellSample& before = samples[sample];
      if (sample + 1 < samples.size() && samples[sample + 1].action_count == action + 1) ++sample;
      add_action(action, std::move(hits), before, samples[sample]);
    }
    return std::move(history_);
  }

 private:
  const WatchpointHit& get_hit(const CellHit& hit) const { return run_.hits[hit.hit]; }

  void mark_gap() {
    if (!history_.gap_index) history_.gap_index = history_.writes.size();
  }

  void add_action(std::uint64_t action, CellHits hits, const CellSample& before,
                  const CellSample& after) {
    std::erase_if(hits, [&](const CellHit* hit) {
      return hit->is_at_destination && hit->location != after.location;
    });
    if (before.location == after.location) {
      add_stationary_writes(hits, before);
    } else if (after.location.size == 0) {
      for (const CellHit* hit : select_source_hits(hits, before)) add_write(*hit);
    } else if (is_engine_move(run_, trace_, before, after)) {
      // The hits are the engine's copies.
    } else if (before.location.size == 0) {
      add_creation_writes(hits, after);
    } else {
      add_moved_writes(hits, before, after);
    }
    if (run_.hits.size() == max_watchpoint_hits && run_.hits.back().action == action) mark_gap();
    if (history_.get_final_value().raw != after.value.raw) {
      if (after.value.raw) mark_gap();
      history_.writes.push_back({.value = after.value, .action = action, .bytes = after.bytes});
    }
    bytes_ = after.bytes;
  }

  void add_write(const CellHit& cell_hit) {
    const WatchpointHit& hit = get_hit(cell_hit);
    CellWrite write{.value = cell_.values.at(cell_hit.bytes),
                    .action = hit.action,
                    .bytes = cell_hit.bytes,
                    .hit = cell_hit.hit};
    std::ranges::copy_if(hit.stack, std::back_inserter(write.stack), is_game_frame);
    if (!hit.stack.empty()) write.innermost_frame = hit.stack[0];
    // One call of `memcpy`, or one assignment of a text, may store to the cell several times.
    const bool is_text = is_pooled(trace_.type);
    if (!history_.writes.empty() && (is_text || is_block_operation(hit))) {
      const CellWrite& previous = history_.writes.back();
      if (previous.hit && previous.stack == write.stack &&
          (is_text || is_block_operation(run_.hits[*previous.hit]))) {
        history_.writes.pop_back();
      }
    }
    bytes_ = cell_hit.bytes;
    history_.writes.push_back(std::move(write));
  }

  void add_stationary_writes(const CellHits& hits, const CellSample& before) {
    for (std::size_t index = 0; index < hits.size(); ++index) {
      // Another row may take this address, as in a sort. Its cell may be copied before its id.
      if (hits[std::min(index + 1, hits.size() - 1)]->key_bytes[0] != before.key_bytes) mark_gap();
      if (hits[index]->key_bytes[0] == before.key_bytes) add_write(*hits[index]);
    }
  }

  /// Returns the hits at the row's old address, until that is freed or holds another row.
  CellHits select_source_hits(const CellHits& hits, const CellSample& before) const {
    CellHits selected;
    for (const CellHit* hit : hits) {
      if (hit->is_at_destination) continue;
      if (hit->key_bytes[0] != before.key_bytes || is_allocator_write(get_hit(*hit))) break;
      selected.push_back(hit);
    }
    return selected;
  }

  /// Returns the hits at the row's new address, since that was allocated and got the row's id. The
  /// cell may be written before the id, so the last hit before that is included.
  CellHits select_destination_hits(const CellHits& hits, const CellSample& after) const {
    CellHits selected;
    for (const CellHit* hit : hits) {
      if (!hit->is_at_destination) continue;
      const bool is_allocation = is_allocator_write(get_hit(*hit));
      if (is_allocation || hit->key_bytes[1] != after.key_bytes) selected.clear();
      if (!is_allocation) selected.push_back(hit);
    }
    return selected;
  }

  void add_creation_writes(const CellHits& hits, const CellSample& after) {
    history_.has_uncertain_start = after.key_bytes.empty();
    const CellHits selected = select_destination_hits(hits, after);
    // If the row was created at a third address, its first writes were not observed.
    if (!selected.empty() && is_relocation(get_hit(*selected[0]))) mark_gap();
    // The cell retains what the memory held before.
    if (selected.empty() && !run_.debugger_failure &&
        std::ranges::contains(request_.destinations, after.location)) {
      history_.writes.push_back(
          {.value = after.value, .action = after.action_count - 1, .bytes = after.bytes});
    }
    for (const CellHit* hit : selected) add_write(*hit);
  }

  void add_moved_writes(const CellHits& hits, const CellSample& before, const CellSample& after) {
    CellHits source_hits = select_source_hits(hits, before);
    const CellHits destination_hits = select_destination_hits(hits, after);
    // The copy, and the number of source hits that precede it.
    std::optional<std::pair<std::size_t, std::size_t>> copy;
    std::size_t source_count = 0;
    const auto get_bytes = [&](std::size_t count) -> const std::string& {
      return count == 0 ? bytes_ : source_hits[count - 1]->bytes;
    };
    for (std::size_t index = 0; index < destination_hits.size(); ++index) {
      const CellHit& hit = *destination_hits[index];
      while (source_count < source_hits.size() && source_hits[source_count]->hit < hit.hit)
        ++source_count;
      if (hit.bytes == get_bytes(source_count) && (!copy || is_relocation(get_hit(hit)))) {
        copy = {index, source_count};
      } else if (!copy && !before.key_bytes.empty() && source_count > 0 &&
                 hit.bytes == get_bytes(source_count - 1)) {
        copy = {index, source_count - 1};  // A swap overwrites the original first.
      }
    }
    if (copy) source_hits.resize(copy->second);
    // Without the copy, even the last source hit may belong to another row.
    if (!copy && !(destination_hits.empty() && get_bytes(source_hits.size()) == after.bytes))
      mark_gap();
    for (const CellHit* hit : source_hits) add_write(*hit);
    for (const CellHit* hit : std::span(destination_hits).subspan(copy ? copy->first + 1 : 0))
      add_write(*hit);
  }

  const TracedRun& run_;
  const TracedRun::Cell& cell_;
  const CellTrace& trace_;
  const CellRequest& request_;
  CellHistory history_;
  std::string bytes_;  // The row's cell after the last write.
};

}  // namespace

CellHistory create_cell_history(const TracedRun& run, std::size_t cell_index) {
  return HistoryBuilder(run, cell_index).build();
}

bool update_cell_request(const TracedRun& run, std::size_t cell_index, CellRequest& request) {
  const CellTrace& cell = run.result.cells[cell_index];
  const auto watched_destinations = std::exchange(request.destinations, {});
  if (!cell.was_followed) {
    request.identity_size = cell.identity.size();
    std::ranges::copy(cell.identity, request.identity.begin());
    request.destinations[0] = cell.samples[0].location;
    return true;
  }
  bool has_missed_writes = false;
  std::size_t move_count = 0;
  for (std::size_t index = 1; index < cell.samples.size(); ++index) {
    const CellSample& before = cell.samples[index - 1];
    const CellSample& after = cell.samples[index];
    if (before.location == after.location || after.location.size == 0) continue;
    if (move_count == max_cell_destinations) break;
    if (watched_destinations[move_count] != after.location &&
        !is_engine_move(run, cell, before, after))
      has_missed_writes = true;
    request.destinations[move_count++] = after.location;
  }
  return has_missed_writes && !run.debugger_failure;
}

}  // namespace mka::diff
