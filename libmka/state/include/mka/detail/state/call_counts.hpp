#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The results of `count_call`, as plain data.

namespace mka {

/// A line that calls a counted function.
struct CallSite {
  std::string file;      ///< Without directories. Empty if a recording has lost the site's name.
  std::string function;  ///< A result of `normalize_function_name`.
  std::uint32_t line = 0;
  /// A hash of the build id of the executable or library that has the line, or 0 if it has none.
  std::uint64_t build_id = 0;

  /// Returns the hash that represents this site in each recorded step.
  std::uint32_t compute_id() const;

  friend bool operator==(const CallSite&, const CallSite&) = default;
};

/// Returns the unqualified name in `signature`, a result of `std::source_location::function_name`,
/// which is the same for every compiler. A lambda gets the name of its enclosing function.
std::string normalize_function_name(std::string_view signature);

/// A number of calls, and the sum of the hashes of their values. Neither depends on the order of
/// the calls, or on their threads.
struct CallTally {
  std::uint32_t count = 0;
  std::uint32_t hash = 0;

  void add(CallTally other) {
    count += other.count;
    hash += other.hash;
  }

  friend bool operator==(const CallTally&, const CallTally&) = default;
};

/// The calls of one step, as a recording stores them.
struct StepCalls {
  struct Entry {
    std::uint32_t site_id = 0;
    bool is_before_step = false;  ///< The calls came between the previous step and this one.
    CallTally tally = {};

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  std::vector<Entry> entries = {};
  /// The sites of `entries` that have not occurred since the last keyframe.
  std::vector<CallSite> new_sites = {};
  bool is_partial = false;  ///< Some calls could not be attributed to this game, and are omitted.

  bool is_empty() const { return entries.empty() && !is_partial; }
  void clear() {
    entries.clear();
    new_sites.clear();
    is_partial = false;
  }

  friend bool operator==(const StepCalls&, const StepCalls&) = default;
};

/// All that is known about one run's calls, up to the end of one step.
struct CallProfile {
  struct Entry {
    CallSite site;
    CallTally in_step = {};
    CallTally before_step = {};
    /// The sum of `in_step` over earlier steps, which identifies the site in another build.
    CallTally history = {};

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  std::vector<Entry> entries = {};
  bool is_partial = false;  ///< As in `StepCalls`.

  friend bool operator==(const CallProfile&, const CallProfile&) = default;
};

}  // namespace mka
