#include <mka/internal/replay/recorded_calls.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <utility>

namespace mka {

CallProfile read_call_profile(const Recording& recording, std::uint64_t from, std::uint64_t step) {
  CallProfileBuilder builder;
  RecordedStep recorded;
  for (StepReader reader(recording); reader.read_next(recorded);) {
    const StepCalls& calls = recorded.digest.calls;
    if (recorded.step == step) return std::move(builder).build_profile(calls);
    for (const CallSite& site : calls.new_sites) builder.add_site(site);
    if (recorded.step > from) builder.add_earlier_step(calls);
  }
  return {};
}

}  // namespace mka
