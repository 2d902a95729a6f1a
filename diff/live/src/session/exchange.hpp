#pragma once

#include <cstdint>
#include <memory>
#include <mka/diff/live.hpp>
#include <optional>

#include "session/timeline.hpp"
#include "session/transfer.hpp"

namespace mka::diff {

/// One peer's summary of the first divergent step.
struct StepSummary {
  std::uint64_t fingerprint = 0;
  std::optional<std::uint64_t> commands_hash = {};
  StepWriters writers = {};
  CallProfile calls = {};
};

StepSummary make_local_summary(const Timeline& timeline, std::uint64_t step);
std::unique_ptr<live::AccountT> encode_step_summary(const StepSummary& summary,
                                                    const Schema& schema);
StepSummary decode_step_summary(const live::AccountT* summary, const Schema& schema);

/// The state of one join or mismatch resolution, at either endpoint. After a mismatch each peer
/// fetches the other's state, so that both can report the cells, and either can be repaired without
/// another transfer.
struct Exchange {
  std::uint64_t step = 0;  ///< The step of the transferred states.
  /// std::nullopt for a join without a mismatch.
  std::optional<std::uint64_t> divergent_step = {};
  StepSummary local = {};
  std::optional<StepSummary> remote = {};
  bool is_reported = false;

  std::optional<StateSender> sender = {};
  std::shared_ptr<FetchedState> fetched = {};
  bool is_fetching = false;
  /// The digest of `fetched`, once it is complete and has the fingerprint that the peer claimed.
  std::optional<Digest> verified_digest = {};

  bool is_sending() const { return sender && !sender->is_done(); }
  /// Returns whether the peer's summary and cells have arrived, as far as they are expected.
  bool has_received_all() const { return !is_fetching && (remote || !divergent_step); }
};

/// Returns the desync that `exchange` shows with the data received so far.
LiveDesync analyze_live_desync(const Exchange& exchange, const Simulation& world, LiveRole role,
                               const Identity& peer);

}  // namespace mka::diff
