#include "log/log_index.hpp"

#include <algorithm>
#include <format>
#include <mka/detail/save/file_kind.hpp>
#include <mka/replay/repair.hpp>
#include <utility>

#include "log/step_codec.hpp"

namespace mka {
namespace {

CheckResult diagnose_preamble(const SourcePtr& source) {
  if (source->size() == 0) return {CheckStatus::truncated, "the file is empty", "Get another copy"};
  if (is_desync_bundle(*source)) {
    return {CheckStatus::not_mka,
            "this is a desync ticket, not a recording",
            {"Bisect it, which can also unpack the files in it", Advice::bisect}};
  }
  if (detect_file_kind(*source) == FileKind::save) {
    return {CheckStatus::not_mka,
            "this is a save, not a recording",
            {"Load it to play it", Advice::load_save}};
  }
  if (!is_recording(source)) return {CheckStatus::not_mka, "this is not an MKA recording"};
  if (source->size() < preamble_bytes) {
    return {CheckStatus::truncated, "the recording ends within its preamble", "Get another copy"};
  }
  return {CheckStatus::damaged, "the recording's preamble is corrupt", salvage_next_step};
}

/// Scans the frames in order up to the first invalid one. That is corruption if a valid header
/// follows it, and otherwise truncation.
class Indexer {
 public:
  Indexer(LogIndex& index, const Preamble& preamble)
      : index_(index), frames_(index.source), links_(preamble) {}

  CheckResult index_frames() {
    if (index_.flags.is_detached && !skip_replace_frame()) return diagnose_corruption();
    while (!has_end_frame_) {
      const auto frame = frames_.read_frame(offset_);
      if (!frame) return diagnose_invalid_frame(frames_.find_frame(offset_));
      if (frame->format != index_.format || frame->link != links_.get_expected_link(frame->kind) ||
          !is_valid_next_frame(*frame))
        return diagnose_corruption();
      if (frame->get_end_offset() > get_file_bytes())
        return diagnose_invalid_frame(frames_.find_next_frame(*frame));
      // A keyframe's payload is verified only at the end of the file, where it may be truncated.
      if (frame->is_keyframe_end() && !frames_.find_frame(frame->get_end_offset()) &&
          !frames_.read_payload(*frame)) {
        return diagnose_truncation();
      }
      if (!add_frame(*frame))
        return diagnose_invalid_frame(frames_.find_frame(frame->get_end_offset()));
      offset_ = frame->get_end_offset();
      links_.add_frame(frame->kind, frame->checksum);
    }
    if (offset_ == get_file_bytes() || ends_with_successor_frame()) return {};
    return {CheckStatus::stray_bytes,
            std::format(
                "the recording counts as unfinished: {} trailing bytes follow its end at step {}",
                get_file_bytes() - offset_, index_.last_step),
            {"Every step is intact. Salvage it for a clean copy", Advice::salvage}};
  }

 private:
  std::uint64_t get_file_bytes() const { return index_.source->size(); }

  bool skip_replace_frame() {
    const auto frame = frames_.read_frame(offset_);
    if (!frame || frame->kind != FrameKind::replace) return false;
    links_.resume_after(*frame);
    offset_ = keyframe_offset_ = frame->get_end_offset();
    return true;
  }

  bool ends_with_successor_frame() {
    const auto frame = frames_.find_successor_frame();
    return frame && frame->offset == offset_ &&
           frame->link == links_.get_expected_link(frame->kind) && frames_.read_payload(*frame);
  }

  bool is_valid_next_frame(const Frame& frame) const {
    const bool has_start_keyframe = !index_.keyframes.empty();
    if (frame.is_keyframe_piece()) {
      const bool has_valid_length = frame.kind == FrameKind::piece
                                        ? frame.length == piece_bytes
                                        : frame.length > 0 && frame.length <= piece_bytes;
      if (!has_start_keyframe) return has_valid_length && frame.kind != FrameKind::partial_keyframe;
      if (pending_replace_) {
        return has_valid_length && frame.step == pending_replace_->step &&
               (frame.kind != FrameKind::partial_keyframe ||
                (is_recorded_step(frame.step) && has_base_before(frame.step)));
      }
      return has_valid_length && !index_.has_unfinished_step && frame.step == index_.last_step &&
             frame.step > index_.keyframes.back().step &&
             (frame.kind != FrameKind::partial_keyframe || has_base_before(frame.step));
    }
    if (!has_start_keyframe || pending_replace_ || offset_ != keyframe_offset_) return false;
    if (index_.has_unfinished_step) {
      return frame.kind == FrameKind::result && frame.step == index_.last_step + 1;
    }
    if (is_jump(frame.kind)) {
      return frame.format >= 2 && frame.length == jump_payload_bytes &&
             (frame.kind == FrameKind::replace || is_recorded_step(frame.step) ||
              frame.step == index_.keyframes.front().step);
    }
    if (frame.kind == FrameKind::skipped_keyframe) {
      return frame.step == index_.last_step && frame.length <= max_skip_cause_bytes;
    }
    if (frame.kind == FrameKind::end) return frame.step == index_.last_step && frame.length == 0;
    return frame.kind == FrameKind::commands && frame.step == index_.last_step + 1;
  }

  bool is_recorded_step(std::uint64_t step) const {
    return step > index_.keyframes.front().step && step <= index_.last_step;
  }

  /// Returns whether the last keyframe before `step` ends a chain shorter than
  /// `max_keyframe_chain`.
  bool has_base_before(std::uint64_t step) const {
    auto base = std::ranges::lower_bound(index_.keyframes, step, {}, &Keyframe::step);
    for (std::size_t chain_length = 1;
         chain_length < max_keyframe_chain && base != index_.keyframes.begin(); ++chain_length) {
      if (!(--base)->is_partial) return true;
    }
    return false;
  }

  /// Discards the steps after `step`, and the keyframes at or after `first_discarded_step`.
  void discard_after(std::uint64_t step, std::uint64_t first_discarded_step) {
    while (!index_.keyframes.empty() && index_.keyframes.back().step >= first_discarded_step) {
      index_.keyframes.pop_back();
      index_.extents.pop_back();
    }
    if (step == index_.last_step) return;
    while (!index_.rewinds.empty() && index_.rewinds.back().step >= step) index_.rewinds.pop_back();
    index_.rewinds.push_back({offset_, step});
    ++index_.rewind_stats.rewind_count;
    index_.rewind_stats.discarded_step_count += index_.last_step - step;
    index_.last_step = step;
  }

  void start_segment() {
    auto& segments = index_.closed_segments;
    segments.push_back(
        {.first_offset = segments.empty() ? preamble_bytes : segments.back().end_offset,
         .end_offset = pending_replace_->offset,
         .first_step = index_.keyframes.front().step,
         .last_step = index_.last_step,
         .last_checksum = pending_replace_->link});
    ++index_.rewind_stats.restart_count;
    index_.rewind_stats.discarded_step_count += index_.last_step - index_.keyframes.front().step;
    index_.keyframes.clear();
    index_.extents.clear();
    index_.rewinds.clear();
    index_.command_count = 0;
    index_.flags.is_new_game = false;
  }

  void add_keyframe(const Frame& frame) {
    // A replacement applies only once its keyframe is complete, so that truncation discards no
    // steps.
    const bool is_replacement = pending_replace_ && is_recorded_step(frame.step);
    if (pending_replace_) is_replacement ? discard_after(frame.step, frame.step) : start_segment();
    pending_replace_.reset();
    index_.keyframes.push_back({frame.step, frame.get_end_offset() - keyframe_offset_,
                                frame.kind == FrameKind::partial_keyframe, is_replacement});
    index_.extents.push_back({keyframe_offset_, frame.get_end_offset(), fingerprint_});
    index_.last_step = frame.step;
  }

  /// Adds `frame` to the index. Returns false if its payload is invalid.
  bool add_frame(const Frame& frame) {
    if (frame.kind == FrameKind::piece) return true;
    if (frame.is_keyframe_end()) {
      add_keyframe(frame);
    } else if (frame.kind == FrameKind::end) {
      has_end_frame_ = true;
    } else if (const auto payload = frames_.read_payload(frame); !payload) {
      return false;
    } else if (is_jump(frame.kind)) {
      fingerprint_ = load_number(payload->data(), jump_payload_bytes);
      if (frame.kind == FrameKind::replace) pending_replace_ = frame;
      if (frame.kind == FrameKind::rewind) discard_after(frame.step, frame.step + 1);
    } else if (frame.kind == FrameKind::skipped_keyframe) {
      if (auto& skipped = index_.skipped_keyframes; ++skipped.count == 1) {
        skipped.first_step = frame.step;
        skipped.first_cause.assign(reinterpret_cast<const char*>(payload->data()), payload->size());
      }
    } else {
      const bool is_step_start = frame.kind == FrameKind::commands;
      if (is_step_start) {
        index_.command_count += count_commands(*payload);
      } else {
        fingerprint_ = read_fingerprint(*payload);
        ++index_.last_step;
      }
      index_.has_unfinished_step = is_step_start;
      index_.steps_end_offset = frame.get_end_offset();
    }
    keyframe_offset_ = frame.get_end_offset();
    return true;
  }

  CheckResult diagnose_invalid_frame(const std::optional<Frame>& later_frame) {
    return later_frame ? diagnose_corruption() : diagnose_truncation();
  }

  CheckResult diagnose_corruption() {
    // Later frames exist, so the step completed and only its result frame is lost.
    index_.has_unfinished_step = false;
    if (index_.keyframes.empty()) {
      return {CheckStatus::damaged, "the recording's starting state is corrupt", check_next_step};
    }
    return {CheckStatus::damaged,
            std::format(
                "the recording is corrupt after step {}, from byte {}, and intact frames follow",
                index_.last_step, offset_),
            salvage_next_step};
  }

  CheckResult diagnose_truncation() {
    const bool ends_in_zeros = get_file_bytes() >= offset_ + frame_header_bytes &&
                               frames_.is_zero_filled_from(get_file_bytes() - frame_header_bytes);
    const CheckStatus check_status =
        ends_in_zeros ? CheckStatus::zero_filled : CheckStatus::truncated;
    if (index_.keyframes.empty()) {
      return {check_status, "the recording is unfinished: it ends within its starting state",
              "Nothing can be replayed. Get another copy"};
    }
    return {check_status,
            std::format("the recording is unfinished: it ends {} step {}{}",
                        index_.has_unfinished_step ? "within" : "after",
                        index_.last_step + (index_.has_unfinished_step ? 1 : 0),
                        ends_in_zeros ? ", in zeros" : ""),
            {"Its complete steps can be replayed. Salvage it for a finished copy of them",
             Advice::salvage}};
  }

  LogIndex& index_;
  FrameReader frames_;
  LinkChain links_;
  std::uint64_t offset_ = preamble_bytes;
  std::uint64_t keyframe_offset_ = preamble_bytes;  ///< Start of the pending keyframe pieces.
  std::uint64_t fingerprint_ = 0;
  std::optional<Frame> pending_replace_;  ///< The `replace` frame whose keyframe is to come next.
  bool has_end_frame_ = false;
};

/// Counts the commands of the active branch, which is known only after the scan.
std::uint64_t count_active_commands(const LogIndex& index) {
  FrameReader frames(index.source);
  std::uint64_t count = 0;
  auto frame = frames.read_frame(index.extents.front().end);
  for (; frame && frame->offset < index.steps_end_offset;
       frame = frames.read_frame(frame->get_end_offset())) {
    if (frame->kind != FrameKind::commands || !index.is_active_step_frame(*frame)) continue;
    if (const auto payload = frames.read_payload(*frame)) count += count_commands(*payload);
  }
  return count;
}

}  // namespace

bool LogIndex::is_active_step_frame(const Frame& frame) const {
  if (frame.kind != FrameKind::commands && frame.kind != FrameKind::result) return false;
  const auto next = std::ranges::upper_bound(rewinds, frame.offset, {}, &Rewind::offset);
  return next == rewinds.end() || frame.step <= next->step;
}

Error LogIndex::make_error() const {
  return {to_error_kind(check_result.status), check_result.cause, check_result.next_step,
          source->get_name()};
}

LogIndex build_log_index(SourcePtr source) {
  LogIndex index{std::move(source)};
  const auto preamble = read_preamble(*index.source);
  if (!preamble) {
    index.check_result = diagnose_preamble(index.source);
  } else if (preamble->version > recording_format_version) {
    index.check_result = {
        CheckStatus::too_new,
        std::format("the recording has format version {}, and this program reads {}",
                    preamble->version, recording_format_version),
        "Use a newer release"};
  } else {
    index.format = preamble->version;
    index.flags = preamble->flags;
    index.check_result = Indexer(index, *preamble).index_frames();
    if (!index.rewinds.empty()) index.command_count = count_active_commands(index);
  }
  return index;
}

bool is_recording(const SourcePtr& source) {
  const FileKind kind = detect_file_kind(*source);
  if (kind != FileKind::unknown) return kind == FileKind::recording;
  // Even if the start is lost, a frame header occurs at least once per `piece_stride` bytes.
  const std::uint64_t prefix_bytes = std::min<std::uint64_t>(source->size(), 2 * piece_stride);
  return FrameReader(make_slice_source(source, 0, prefix_bytes)).find_frame(0).has_value();
}

}  // namespace mka
