#include "step/write_tracker.hpp"

#include <algorithm>

namespace mka::core {

void WriteTracker::enable(Workers& workers) {
  workers_ = &workers;
  writers_.reserve(rules_.routines.size());
}

void WriteTracker::begin_invocation(std::size_t routine, WriterKind kind) {
  if (!is_enabled()) return;
  const AccessSet& access_set = rules_.plan.access_sets[routine];
  if (access_set.writes.empty() && access_set.creates_in.empty() && access_set.destroys_in.empty())
    return;
  if (log.is_at_capacity() && rules_.routines[routine].role != Role::system)
    kind = WriterKind::merged;
  const bool is_listed = std::ranges::contains(writers_, routine);
  if (kind != kind_ || (!is_listed && kind != WriterKind::merged)) end_invocation();
  kind_ = kind;
  if (writers_.empty() || !is_listed) writers_.push_back(routine);
}

void WriteTracker::end_invocation() {
  if (writers_.empty()) return;
  std::uint64_t hash = 0;
  for (const std::size_t routine : writers_) {
    hash += store_.hash_outputs(rules_.plan.access_sets[routine], *workers_);
  }
  log.add(kind_, writers_[0], hash);
  if (kind_ == WriterKind::merged)
    log.merged_routines.insert(log.merged_routines.end(), writers_.begin(), writers_.end());
  writers_.clear();
}

}  // namespace mka::core
