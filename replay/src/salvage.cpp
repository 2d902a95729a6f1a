#include <algorithm>
#include <array>
#include <format>
#include <mka/replay/repair.hpp>
#include <utility>

#include "log/log_index.hpp"
#include "log/log_writer.hpp"
#include "log/transfer_repair.hpp"

namespace mka {
namespace {

/// Runs `operation`, and returns false if it throws an `Error`. Rethrows `ErrorKind::system`.
template <class Work>
bool try_decode(const Work& operation) {
  try {
    operation();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::system) throw;
    return false;
  }
}

/// The output path and the accumulated result. Without a path, nothing is written.
struct Destination {
  std::optional<Path> path;
  FileSystem& files;
  SalvagedRecording result = {};

  /// Returns the path of the output that starts at `step`. Only the first may replace a file.
  Path choose_output_path(std::uint64_t step) const {
    if (result.outputs.empty()) return *path;
    for (int attempt = 1;; ++attempt) {
      Path name = *path;
      name.replace_extension(
          std::format(".from-{}{}.mkr", step, attempt == 1 ? "" : std::format("-{}", attempt)));
      if (!files.get_status(name).exists) return name;
    }
  }
};

/// One output file, and the state needed to append to it.
struct OutputWriter {
  OutputWriter(const Path& name, FileSystem& files, const Save& start, std::uint32_t format,
               bool is_watched, Workers& workers)
      : path(name),
        file(name, files),
        log(file, start.schema(), {.is_salvaged = true, .is_watched = is_watched}),
        codec(start.schema(), format),
        identity(start.identity()),
        fingerprint(start.fingerprint()) {
    log.append_keyframe(start, workers);
    keyframe_step = log.get_last_step();
  }

  bool accepts_link(std::optional<std::uint32_t> link) const {
    return link && std::ranges::contains(links, link);
  }
  bool accepts_frame(const Frame& frame) const {
    return accepts_link(frame.link) || next_offset == frame.offset;
  }
  std::uint64_t get_next_keyframe_step() const {
    return replaced_step.value_or(log.get_last_step());
  }
  bool ends_with_state(const Save& state, std::uint64_t state_step) const {
    return !replaced_step && state_step == log.get_last_step() &&
           state.fingerprint() == fingerprint && state.identity() == identity &&
           state.identity().lineage == identity.lineage;
  }

  Path path;
  AtomicFile file;
  LogWriter log;
  StepCodec codec;
  Identity identity;
  std::uint64_t fingerprint;
  std::uint64_t keyframe_step = 0;
  /// The next step must link to one of these: the last result, or the keyframe after that.
  std::array<std::optional<std::uint32_t>, 2> links = {};
  /// Alternatively, it starts at this offset, after an intact keyframe whose last header is lost.
  std::optional<std::uint64_t> next_offset = {};
  RecordedStep step;
  std::optional<std::uint32_t> commands_checksum = {};  ///< Set while `step` waits for its result.
  /// Set after a `replace` frame, which no step may follow without the keyframe.
  std::optional<std::uint64_t> replaced_step = {};
};

/// Scans every frame that has a valid header, at any offset. An intact keyframe opens an output,
/// and a step is appended only if it links to that output's last frame. Duplicate frames and frames
/// of other recordings are therefore skipped. Without an output path, the scan stops at the first
/// intact keyframe.
class RecordingRecoverer {
 public:
  RecordingRecoverer(SourcePtr source, Destination& destination, Workers& workers)
      : source_(std::move(source)),
        frames_(source_),
        destination_(destination),
        workers_(workers) {}

  /// Writes the outputs, and returns a description of each loss.
  std::vector<std::string> recover_frames() && {
    std::optional<Frame> previous;
    for (auto frame = frames_.find_frame(0); frame;) {
      const auto next = frames_.find_next_frame(*frame);
      const bool is_complete = frame->get_end_offset() <= (next ? next->offset : source_->size());
      frame->is_keyframe_piece() ? process_keyframe_piece(*frame, previous, is_complete)
                                 : process_step_frame(*frame, is_complete);
      if (!destination_.path && !destination_.result.outputs.empty()) break;
      previous = std::exchange(frame, next);
    }
    close_output();
    record_lost_steps(last_seen_step_);
    if (previous && previous->kind == FrameKind::commands) {
      losses_.push_back(std::format("step {}, which is incomplete", previous->step));
    } else if (!previous ||
               (previous->kind != FrameKind::end && previous->kind != FrameKind::successor)) {
      losses_.push_back(std::format("any data after step {}", last_seen_step_));
    }
    return std::move(losses_);
  }

 private:
  /// The offset at which a keyframe would start, and the link of its first piece.
  struct KeyframeStart {
    std::uint64_t offset = 0;
    std::optional<std::uint32_t> link = {};
  };

  void process_keyframe_piece(const Frame& frame, const std::optional<Frame>& previous,
                              bool is_complete) {
    const bool is_unlinked =
        previous && previous->get_end_offset() == frame.offset && previous->checksum != frame.link;
    // Pieces have a fixed size, so their payloads can be located even if their headers are lost.
    if (!keyframe_start_ || is_unlinked || frame.offset <= keyframe_start_->offset ||
        (frame.offset - keyframe_start_->offset) % piece_stride != 0) {
      keyframe_start_ = {frame.offset, frame.link};
    }
    last_seen_step_ = frame.step;
    if (!frame.is_keyframe_end()) return;
    const bool is_linked = output_ && frame.step == output_->get_next_keyframe_step() &&
                           output_->accepts_link(keyframe_start_->link);
    if (is_complete && process_keyframe(frame.get_end_offset(), frame.format, is_linked)) {
      if (output_) output_->links = {keyframe_start_->link, frame.checksum};
    } else {
      if (is_linked) output_->links[1] = frame.checksum;
      if (frame.get_end_offset() <= source_->size())
        losses_.push_back(std::format("the keyframe at step {}", frame.step));
    }
    keyframe_start_.reset();
  }

  void process_step_frame(const Frame& frame, bool is_complete) {
    if (keyframe_start_ && frame.offset > keyframe_start_->offset &&
        process_keyframe(frame.offset, frame.format, false) && output_) {
      output_->next_offset = frame.offset;
    }
    if (is_jump(frame.kind))
      discard_bases_from(frame.step + (frame.kind == FrameKind::rewind ? 1 : 0));
    const bool is_step_start = frame.kind == FrameKind::commands;
    keyframe_start_ = is_step_start
                          ? std::nullopt
                          : std::optional(KeyframeStart{frame.get_end_offset(), frame.checksum});
    last_seen_step_ = is_step_start && frame.step > 0 ? frame.step - 1 : frame.step;
    const bool is_recovered =
        is_complete && output_ &&
        (is_jump(frame.kind) ? process_jump(frame) : append_step_frame(frame));
    has_skipped_step_ =
        has_skipped_step_ || (!is_recovered && frame.kind == FrameKind::result &&
                              (!output_ || frame.step > output_->log.get_last_step()));
  }

  /// Applies a `rewind` or `replace` frame, and returns whether it was accepted. After a jump to a
  /// state outside the output, no frame links to the output, and the next intact keyframe opens
  /// another.
  bool process_jump(const Frame& frame) {
    OutputWriter& output = *output_;
    const bool is_replacement = frame.kind == FrameKind::replace;
    const bool is_in_output =
        frame.step >= output.log.get_first_step() + (is_replacement ? 1 : 0) &&
        frame.step <= output.log.get_last_step();
    if (!is_in_output || !output.accepts_frame(frame) || output.replaced_step ||
        frame.length != jump_payload_bytes)
      return false;
    const auto payload = frames_.read_payload(frame);
    if (!payload) return false;
    output.links = {frame.checksum};
    output.commands_checksum.reset();
    if (is_replacement) {
      output.replaced_step = frame.step;
      return true;
    }
    output.fingerprint = load_number(payload->data(), jump_payload_bytes);
    output.log.append_rewind(frame.step, output.fingerprint);
    output.keyframe_step = std::min(output.keyframe_step, frame.step);
    return true;
  }

  bool append_step_frame(const Frame& frame) {
    OutputWriter& output = *output_;
    if (output.replaced_step) return false;
    if (frame.step != output.log.get_last_step() + 1 ||
        frame.format != output.codec.get_format_version())
      return false;
    const bool is_step_start = frame.kind == FrameKind::commands && output.accepts_frame(frame);
    const bool is_step_end =
        frame.kind == FrameKind::result && output.commands_checksum == frame.link;
    const auto payload = is_step_start || is_step_end ? frames_.read_payload(frame) : std::nullopt;
    if (!payload) return false;
    output.commands_checksum.reset();
    if (is_step_start) {
      if (!try_decode([&] { output.codec.read_commands(*payload, output.step); })) return false;
      output.commands_checksum = frame.checksum;
      return true;
    }
    if (!try_decode([&] { output.codec.read_result(*payload, output.step); })) return false;
    output.log.append_step(output.step);
    output.fingerprint = output.step.fingerprint;
    output.links = {frame.checksum};
    return true;
  }

  /// Returns whether the keyframe is intact, and if so appends it or opens a new output with it. If
  /// `is_linked`, it is appended even with a different fingerprint, which reveals an untracked
  /// write.
  bool process_keyframe(std::uint64_t end, std::uint32_t format, bool is_linked) {
    std::uint64_t step = 0;
    const bool is_intact = try_decode([&] {
      const SourcePtr bytes = make_keyframe_source(source_, keyframe_start_->offset, end);
      // A corrupt keyframe may still contain the blocks that the next partial keyframe omits.
      Save opened = base_ ? Save(bytes, *base_) : Save(bytes);
      earlier_base_ = std::exchange(base_, std::move(opened));
      base_->verify(workers_);
      step = read_clock(*base_).step;
    });
    if (!is_intact) return false;
    if (!destination_.path) {
      destination_.result.outputs.push_back({.path = {}, .range = {step, step}});
    } else if (is_linked && output_->replaced_step == step) {
      output_->log.append_replacement(*base_, base_->fingerprint(), workers_);
      output_->fingerprint = base_->fingerprint();
      output_->keyframe_step = step;
      output_->replaced_step.reset();
    } else if (output_ && output_->codec.get_format_version() == format &&
               !output_->replaced_step &&
               (is_linked ? step == output_->log.get_last_step()
                          : output_->ends_with_state(*base_, step))) {
      if (std::exchange(output_->keyframe_step, step) != step)
        output_->log.append_keyframe(*base_, workers_);
    } else {
      close_output();
      record_lost_steps(step);
      const auto preamble = read_preamble(*source_);
      output_.emplace(destination_.choose_output_path(step), destination_.files, *base_, format,
                      preamble && preamble->flags.is_watched, workers_);
    }
    return true;
  }

  /// Discards the keyframes at or after `step`, which a jump invalidates as bases.
  void discard_bases_from(std::uint64_t step) {
    while (base_ && base_->get_heading().step >= step)
      base_ = std::exchange(earlier_base_, std::nullopt);
  }

  void close_output() {
    if (!output_) return;
    output_->log.finish();
    output_->file.commit();
    last_recovered_step_ = output_->log.get_last_step();
    destination_.result.outputs.push_back(
        {output_->path, {output_->log.get_first_step(), *last_recovered_step_}});
    output_.reset();
    if (destination_.result.outputs.size() > max_recovered_files) {
      throw Error(ErrorKind::damaged,
                  std::format("recovery produces more than {} files", max_recovered_files),
                  "The first of them were written", source_->get_name());
    }
  }

  void record_lost_steps(std::uint64_t last_step) {
    if (last_recovered_step_ && *last_recovered_step_ < last_step) {
      losses_.push_back(std::format("steps {} to {}", *last_recovered_step_ + 1, last_step));
    } else if (has_skipped_step_) {
      losses_.push_back(last_recovered_step_ ? std::format("steps that do not follow from step {}",
                                                           *last_recovered_step_)
                                             : std::format("all steps up to {}", last_step));
    }
    has_skipped_step_ = false;
  }

  SourcePtr source_;
  FrameReader frames_;
  Destination& destination_;
  Workers& workers_;
  std::optional<KeyframeStart> keyframe_start_ = KeyframeStart{preamble_bytes};
  std::uint64_t last_seen_step_ = 0;  ///< The last step known to have completed.
  std::optional<std::uint64_t> last_recovered_step_;
  bool has_skipped_step_ = false;  ///< Since the current output was opened.
  std::optional<Save> base_;
  std::optional<Save> earlier_base_;
  std::optional<OutputWriter> output_;
  std::vector<std::string> losses_;
};

}  // namespace

bool can_salvage_recording(const SourcePtr& source, Workers& workers) {
  Destination dry_run{std::nullopt, real_file_system()};
  RecordingRecoverer(source, dry_run, workers).recover_frames();
  return !dry_run.result.outputs.empty();
}

SalvagedRecording salvage_recording(const SourcePtr& file, const Path& output, Workers& workers,
                                    FileSystem& files) {
  const SourcePtr original = restore_line_endings(file);
  const std::vector<SourcePtr> recordings = split_into_recordings(original ? original : file);
  for (const SourcePtr& source : recordings) {
    const auto preamble = read_preamble(*source);
    if (preamble && preamble->version > recording_format_version)
      throw build_log_index(source).make_error();
  }
  Destination destination{
      output, files, {.outputs = {}, .losses = {}, .recording_count = recordings.size()}};
  for (std::size_t index = 0; index < recordings.size(); ++index) {
    const std::string suffix =
        recordings.size() == 1 ? "" : std::format(" (recording {} in the file)", index + 1);
    for (const std::string& loss :
         RecordingRecoverer(recordings[index], destination, workers).recover_frames()) {
      destination.result.losses.push_back(loss + suffix);
    }
  }
  if (destination.result.outputs.empty()) {
    throw Error(ErrorKind::damaged, "nothing can be replayed, as no keyframe is intact",
                "Get another copy", file->get_name());
  }
  return std::move(destination.result);
}

}  // namespace mka
