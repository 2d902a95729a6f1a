#include <algorithm>
#include <deque>
#include <mka/internal/diff/run_diff.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/segments.hpp>
#include <optional>
#include <ranges>
#include <utility>

namespace mka {
namespace {

using SegmentQueue = std::deque<Recording>;

SegmentQueue open_segments(const SourcePtr& file) {
  const Recording last(file);
  SegmentQueue queue;
  for (Recording& segment : open_all_segments(last)) {
    // A segment without steps still shows how this game started, if it has the game's seed.
    if (is_gameplay_segment(segment, last) ||
        segment.get_start_clock().seed == last.get_start_clock().seed)
      queue.push_back(std::move(segment));
  }
  return queue;
}

/// Returns whether the recordings cover one range of steps without a gap, as a diff requires.
bool are_contiguous(std::vector<Recording> recordings) {
  std::ranges::stable_sort(recordings, {}, &Recording::get_first_step);
  std::uint64_t covered_end = recordings[0].get_last_step();
  for (const Recording& recording : recordings) {
    if (recording.get_first_step() > covered_end) return false;
    covered_end = std::max(covered_end, recording.get_last_step());
  }
  return true;
}

/// Of the queues that have a further segment, pops those whose front ends first. Returns whether
/// there was any.
bool advance_queues(std::vector<SegmentQueue>& queues) {
  std::optional<std::uint64_t> earliest_end;
  for (const SegmentQueue& queue : queues) {
    const std::uint64_t end = queue.front().get_last_step();
    if (queue.size() > 1) earliest_end = std::min(earliest_end.value_or(end), end);
  }
  for (SegmentQueue& queue : queues) {
    if (queue.size() > 1 && queue.front().get_last_step() == earliest_end) queue.pop_front();
  }
  return earliest_end.has_value();
}

class RunComparison {
 public:
  explicit RunComparison(const std::function<void(const Recording&)>& on_agreement)
      : on_agreement_(on_agreement) {}

  /// Compares one file of each run. Returns false at a divergence.
  bool compare_files(std::span<const SourcePtr> files) {
    ++file_count_;
    auto queues = std::ranges::to<std::vector>(std::views::transform(files, open_segments));
    bool has_compared = false;
    for (bool has_more = true; has_more;) {
      const auto get_front = [](const SegmentQueue& queue) { return queue.front(); };
      auto recordings = std::ranges::to<std::vector>(std::views::transform(queues, get_front));
      has_more = advance_queues(queues);
      // If no segments overlap at all, the last diff reports that.
      if (!are_contiguous(recordings) && (has_more || has_compared)) {
        has_unmatched_segments_ = true;
        continue;
      }
      has_compared = true;
      if (!compare_recordings(std::move(recordings))) return false;
    }
    return true;
  }

  RunDiff release_result() {
    result_->diff.shared_step_count = shared_step_count_;
    if (has_unmatched_segments_ && result_->diff.kind == DifferenceKind::none)
      result_->diff.kind = DifferenceKind::length;
    return std::move(*result_);
  }

 private:
  bool compare_recordings(std::vector<Recording> recordings) {
    RecordingDiff diff = diff_recordings(recordings);
    shared_step_count_ += diff.shared_step_count;
    const bool agrees = !get_traits(diff.kind).is_divergence;
    if (agrees) std::ranges::for_each(recordings, on_agreement_);
    if (!result_ || get_traits(diff.kind).severity > get_traits(result_->diff.kind).severity)
      result_ = RunDiff{std::move(diff), std::move(recordings), {}, file_count_};
    return agrees;
  }

  const std::function<void(const Recording&)>& on_agreement_;
  std::optional<RunDiff> result_;
  std::size_t file_count_ = 0;
  std::uint64_t shared_step_count_ = 0;
  bool has_unmatched_segments_ = false;
};

}  // namespace

RunDiff diff_runs(std::span<const SourcePtr> first_files,
                  const std::function<void(const Recording&)>& on_agreement) {
  if (first_files.size() < 2)
    throw Error(ErrorKind::usage, "a comparison requires at least two recordings");
  RunComparison comparison(on_agreement);
  std::vector<SourcePtr> files(first_files.begin(), first_files.end());
  while (comparison.compare_files(files)) {
    std::vector<std::size_t> continued_runs;
    for (std::size_t index = 0; index < files.size(); ++index) {
      files[index] = open_next_in_series(files[index]);
      if (files[index]) continued_runs.push_back(index);
    }
    if (continued_runs.size() == files.size()) continue;
    RunDiff result = comparison.release_result();
    if (!continued_runs.empty()) result.diff.kind = DifferenceKind::length;
    result.longer_runs = std::move(continued_runs);
    return result;
  }
  return comparison.release_result();
}

}  // namespace mka
