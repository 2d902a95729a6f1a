#include "migrate/loop_conversions.hpp"

#include <algorithm>

namespace mka::migrate {

LoopConversions::LoopConversions(MigrationTrace uniform_trace) : trace_(std::move(uniform_trace)) {
  for (const auto& entry : trace_.saved_writes) add_results(entry.second, true);
  for (const auto& entry : trace_.start_writes) add_results(entry.second, false);
}

void LoopConversions::add_results(const MigrationTrace::Write& write, bool is_saved) {
  for (const NamedRow& row : write.cell.named_rows) {
    const bool is_requested = trace_.requested.contains(row);
    if (is_requested && !is_saved) continue;
    const std::size_t rank = (write.is_overwrite ? 3 : 0) + (is_requested ? 2 : is_saved ? 0 : 1);
    results_[get_column_group(write.cell.key, row)][rank].emplace(write.last_raw,
                                                                  write.write_count);
  }
}

bool LoopConversions::is_conversion(const MigrationTrace::Write& write, const NamedRow& row) const {
  const auto group = results_.find(get_column_group(write.cell.key, row));
  if (group == results_.end()) return !trace_.requested.contains(row);
  const auto probed = trace_.start_writes.find(write.cell.key);
  if (probed == trace_.start_writes.end() || probed->second.write_count != write.write_count)
    return false;
  const std::set<Result>& reference = *std::ranges::find_if(
      group->second, [](const std::set<Result>& results) { return !results.empty(); });
  return reference.size() == 1 && reference.contains({probed->second.last_raw, write.write_count});
}

}  // namespace mka::migrate
