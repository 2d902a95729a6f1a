#include <algorithm>
#include <format>
#include <mka/replay/join.hpp>
#include <mka/replay/segments.hpp>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "log/append_recording.hpp"

namespace mka {
namespace {

std::optional<Error> find_campaign_mismatch(const Recording& first, const Recording& later) {
  const std::vector<std::string> differences = find_incompatibilities(later, first);
  if (!differences.empty()) {
    return Error(ErrorKind::incompatible,
                 std::format("the recording is incompatible with the game that recorded {}: {}",
                             first.get_name(), differences[0]),
                 "Join only sessions with the same rules, content and mods", later.get_name());
  }
  const std::uint64_t first_campaign = first.get_identity().lineage.campaign;
  const std::uint64_t later_campaign = later.get_identity().lineage.campaign;
  if ((first_campaign != 0 && later_campaign != 0 && first_campaign != later_campaign) ||
      first.get_start_clock().seed != later.get_start_clock().seed) {
    return Error(ErrorKind::incompatible,
                 "the recording's campaign differs from that of " + first.get_name(),
                 "Join only sessions that continue from each other's saves", later.get_name());
  }
  return std::nullopt;
}

/// Determines which steps of each input segment the output contains.
class JoinPlan {
 public:
  explicit JoinPlan(const JoinOptions& options) : options_(options) {}

  void add_recording(const Recording& recording, std::size_t recording_index) {
    const std::vector<Recording> input = open_all_segments(recording);
    const std::size_t continuation_index = segments.empty() ? 0 : choose_continuation_index(input);
    bool is_restart = false;
    for (std::size_t index = 0; index < input.size(); ++index) {
      if (!is_gameplay_segment(input[index], input.back())) continue;
      const Recording& segment = input[index];
      if (index >= continuation_index) {
        add_segment(segment, recording_index, std::exchange(is_restart, true));
      } else {
        result.omitted_segments.push_back(
            {recording_index, index + 1, {segment.get_first_step(), segment.get_last_step()}});
      }
    }
  }

  JoinResult result = {};
  std::vector<Recording> segments;  ///< One for each of `result.sessions`.
  /// The indices of segments that start after the step from which a later segment continues.
  std::set<std::size_t> discarded_indices;

 private:
  /// `is_restart` says that `next` follows the previous segment within one file.
  void add_segment(const Recording& next, std::size_t recording_index, bool is_restart) {
    const std::uint64_t boundary_step = next.get_first_step();
    if (segments.empty() ||
        (is_restart && (boundary_step <= result.range.from || boundary_step > result.range.to))) {
      first_open_index_ = segments.size();
      result.range.from = boundary_step;
    }
    const bool has_changed_start = is_restart || (!segments.empty() && check_continuation(next));
    for (std::size_t index = first_open_index_; index < segments.size(); ++index) {
      JoinResult::Session& earlier = result.sessions[index];
      const std::uint64_t end =
          std::clamp(boundary_step, earlier.included_range.from, earlier.included_range.to);
      earlier.omitted_step_count += earlier.included_range.to - end;
      earlier.included_range.to = end;
      if (boundary_step < earlier.included_range.from) discarded_indices.insert(index);
    }
    segments.push_back(next);
    result.sessions.push_back({.included_range = {boundary_step, next.get_last_step()},
                               .has_changed_start = has_changed_start,
                               .recording_index = recording_index});
    result.range.to = next.get_last_step();
  }

  /// Returns the index of the segment that continues the output: the one that starts latest within
  /// it, and so discards the fewest steps. If none does, returns the last, which is then rejected.
  std::size_t choose_continuation_index(const std::vector<Recording>& input) const {
    std::size_t best_index = input.size() - 1;
    std::tuple<bool, std::uint64_t, bool> best_rank = {};  // Continues, first step, same state.
    for (std::size_t index = 0; index < input.size(); ++index) {
      const Recording& segment = input[index];
      if (!is_gameplay_segment(segment, input.back()) || find_continuation_error(segment)) continue;
      const std::tuple rank(true, segment.get_first_step(), !has_different_state(segment));
      if (rank <= best_rank) continue;
      best_rank = rank;
      best_index = index;
    }
    return best_index;
  }

  /// Returns why `next` cannot follow the segments so far, whatever state it starts from.
  std::optional<Error> find_continuation_error(const Recording& next) const {
    if (auto error = find_campaign_mismatch(segments[first_open_index_], next)) return error;
    const std::uint64_t boundary_step = next.get_first_step();
    if (boundary_step >= result.range.from && boundary_step <= result.range.to) return std::nullopt;
    return Error(
        ErrorKind::usage,
        std::format("the recording starts at step {}, but the earlier sessions cover step {} to "
                    "step {}",
                    boundary_step, result.range.from, result.range.to),
        "Specify every session, in chronological order", next.get_name());
  }

  const Recording& get_segment_at(std::uint64_t step) const {
    std::size_t index = segments.size() - 1;
    while (result.sessions[index].included_range.from > step) --index;
    return segments[index];
  }

  bool has_different_state(const Recording& next) const {
    const std::uint64_t boundary_step = next.get_first_step();
    return get_segment_at(boundary_step).get_fingerprint(boundary_step) !=
           next.get_start_state().fingerprint();
  }

  /// Throws unless `next` may follow the segments so far. Returns whether it changes the state.
  bool check_continuation(const Recording& next) const {
    if (const auto error = find_continuation_error(next)) throw Error(*error);
    const std::uint64_t boundary_step = next.get_first_step();
    const bool has_changed_start = has_different_state(next);
    if (!has_changed_start || options_.allow_changes) return has_changed_start;
    throw Error(ErrorKind::incompatible,
                std::format("the recording's start state differs from that of {} at step {}",
                            get_segment_at(boundary_step).get_name(), boundary_step),
                "Omit the session that it does not continue, or allow changes between sessions",
                next.get_name());
  }

  JoinOptions options_;
  std::size_t first_open_index_ = 0;  // Where the result's last segment starts in `segments`.
};

}  // namespace

JoinResult join_recordings(std::span<const Recording> recordings, const Path& output,
                           const JoinOptions& options, FileSystem& files) {
  if (recordings.empty()) throw Error(ErrorKind::usage, "there is no recording to join");
  for (const Recording& recording : recordings) {
    // Unfinished inputs are accepted, but a join must not conceal corruption.
    if (recording.get_completion_status() == CompletionStatus::corrupt)
      throw Error(recording.find_completion_error().value());
  }
  JoinPlan plan(options);
  for (std::size_t index = 0; index < recordings.size(); ++index)
    plan.add_recording(recordings[index], index);

  const Recording& first = plan.segments.front();
  AtomicFile file(output, files);
  LogWriter log(file, first.get_schema(),
                {.is_new_game = first.starts_new_game(), .is_watched = first.is_watched()});
  Workers workers;
  JoinResult& joined = plan.result;
  for (std::size_t index = 0; index < plan.segments.size(); ++index) {
    if (plan.discarded_indices.contains(index)) continue;
    const JoinResult::Session& session = joined.sessions[index];
    append_recording(plan.segments[index], 0, session.included_range.to, session.has_changed_start,
                     log, workers);
  }
  joined.is_finished = recordings.back().get_completion_status() == CompletionStatus::finished;
  append_unfinished_step(recordings.back(), log);
  joined.is_finished ? log.finish() : log.flush();
  file.commit();
  joined.file_bytes = log.get_bytes_written();
  return std::move(joined);
}

}  // namespace mka
