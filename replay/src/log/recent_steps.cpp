#include "log/recent_steps.hpp"

#include <utility>

namespace mka {

void RecentSteps::add_commands(ByteSpan payload) {
  constexpr std::size_t max_buffer_bytes = std::size_t{1} << 20;
  if (buffers_[0].bytes.size() + buffers_[0].entries.size() * sizeof(Entry) >= max_buffer_bytes) {
    std::swap(buffers_[0], buffers_[1]);
    buffers_[0].bytes.clear();
    buffers_[0].entries.clear();
  }
  buffers_[0].bytes.insert(buffers_[0].bytes.end(), payload.begin(), payload.end());
}

void RecentSteps::add_result(std::uint64_t number, std::uint64_t previous_fingerprint,
                             std::uint64_t next_fingerprint, ByteSpan payload,
                             ByteSpan change_log) {
  auto& [bytes, entries] = buffers_[0];
  const std::size_t result_offset = bytes.size();
  bytes.insert(bytes.end(), payload.begin(), payload.end());
  bytes.insert(bytes.end(), change_log.begin(), change_log.end());
  entries.push_back({{number, previous_fingerprint, next_fingerprint},
                     entries.empty() ? 0 : entries.back().end,
                     result_offset,
                     result_offset + payload.size(),
                     bytes.size()});
}

std::vector<RecentSteps::Step> RecentSteps::find_steps_leading_to(std::uint64_t number,
                                                                  std::uint64_t fingerprint) const {
  // A step is always added after its predecessor, so one reverse pass finds the chain.
  std::vector<Step> steps;
  for (const auto& [bytes, entries] : buffers_) {
    for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
      if (entry->step.number != number || entry->step.next_fingerprint != fingerprint) continue;
      Step& step = steps.emplace_back(entry->step);
      step.commands = ByteSpan(bytes).first(entry->result_offset).subspan(entry->commands_offset);
      step.result = ByteSpan(bytes).first(entry->change_log_offset).subspan(entry->result_offset);
      step.change_log = ByteSpan(bytes).first(entry->end).subspan(entry->change_log_offset);
      --number;
      fingerprint = step.previous_fingerprint;
    }
  }
  return steps;
}

}  // namespace mka
