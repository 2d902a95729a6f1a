#pragma once

#include <array>
#include <mka/detail/state/call_counts.hpp>
#include <vector>

namespace mka::diff {

/// Sites of the two runs that stand for the same code. One run may have none.
struct SiteMatch {
  std::array<std::vector<const CallProfile::Entry*>, 2> sites = {};  ///< In line order.
  bool is_ambiguous = false;  ///< Nothing shows which of the lines correspond.
};

/// Puts each site that has any call in exactly one match. The results point into `profiles`.
std::vector<SiteMatch> match_call_sites(const std::array<CallProfile, 2>& profiles);

}  // namespace mka::diff
