#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mka/replay/recording.hpp>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "platform/static_storage.hpp"
#include "worker/protocol.hpp"

namespace mka::diff {

/// Profiles the single-threaded baseline run, to collect hints and to choose the steps for
/// expensive trials. It counts the steps that have each feature, such as "this routine ran" or
/// "about this many chunks of this column changed". Hidden state is likeliest around the rarest
/// features.
class RunProfiler {
 public:
  /// Construct it before the game is defined.
  RunProfiler();

  void start(const Simulation& world);
  void before_step(const RecordedStep* upcoming);
  void after_action(const Simulation& world, const Action& action);
  void after_step(const Simulation& world);
  RunProfile get_profile() const;

 private:
  enum class Feature : std::uint8_t {
    variable,
    allocation,
    libc_call,
    routine,
    command,
    rows,
    chunks
  };
  /// A feature, two indices that identify its subject, and its order of magnitude.
  using Key = std::tuple<Feature, std::size_t, std::size_t, int>;
  struct Occurrences {
    std::uint64_t step_count = 0;
    std::uint64_t last_step = 0;
    std::array<std::uint64_t, 4> first_steps = {};
  };

  void count_feature(const Key& key);
  void collect_hints(const Simulation& world, std::optional<std::size_t> routine, bool variables);
  void add_hint(const Simulation& world, AuditHint::Kind kind, std::string name,
                std::optional<std::size_t> routine);

  bool has_hooks_;
  std::optional<StaticStorage> storage_;
  std::uint64_t step_ = 0;
  std::uint64_t step_count_ = 0;
  std::size_t bytes_compared_ = 0;  ///< In this step.
  Digest before_;
  std::map<Key, Occurrences> occurrences_;
  std::set<std::pair<std::string, std::optional<std::size_t>>> known_hints_;
  std::vector<AuditHint> hints_;
};

}  // namespace mka::diff
