#pragma once

#include <cstdint>
#include <map>
#include <mka/detail/state/call_counts.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <span>
#include <vector>

namespace mka {

/// The encoding of a step's calls in a recording. See docs/replay-format.md.
void encode_step_calls(std::vector<std::byte>& out, const StepCalls& calls);
StepCalls decode_step_calls(ByteCursor& in);

/// The encoding of a profile in the messages between processes. A profile without calls has no
/// bytes. Decoding throws `ErrorKind::damaged` for malformed `bytes`.
std::vector<std::uint8_t> encode_call_profile(const CallProfile& profile);
CallProfile decode_call_profile(std::span<const std::uint8_t> bytes);

/// Builds the profile of a step from its stored calls and those of the steps before it.
class CallProfileBuilder {
 public:
  /// Names a site. An id that two different sites share stays unnamed.
  void add_site(const CallSite& site);
  /// Adds a step that precedes the profiled one.
  void add_earlier_step(const StepCalls& calls);
  CallProfile build_profile(const StepCalls& calls) &&;

 private:
  std::map<std::uint32_t, CallSite> sites_;
  std::map<std::uint32_t, CallProfile::Entry> entries_;
};

}  // namespace mka
