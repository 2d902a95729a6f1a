#include "log/log_writer.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <utility>

namespace mka {
namespace {

void write_jump(FrameWriter& frames, FrameKind kind, std::uint64_t step,
                std::uint64_t fingerprint) {
  append_little_endian(frames.begin_frame(), jump_payload_bytes, fingerprint);
  frames.end_frame(kind, step);
}

/// Splits a save into piece frames. The caller ends the last frame.
class PieceSink final : public ByteSink {
 public:
  /// `replacement_fingerprint` is the payload of a preceding `replace` frame, if any.
  PieceSink(FrameWriter& frames, std::uint64_t step,
            std::optional<std::uint64_t> replacement_fingerprint)
      : frames_(frames), step_(step), replacement_fingerprint_(replacement_fingerprint) {}

  void append(ByteSpan bytes) override {
    // Deferred to the first append, so that a rejected state leaves the log unchanged.
    if (out_ == nullptr) {
      if (replacement_fingerprint_)
        write_jump(frames_, FrameKind::replace, step_, *replacement_fingerprint_);
      out_ = &frames_.begin_frame();
    }
    while (!bytes.empty()) {
      if (frames_.get_payload_bytes() == piece_bytes) {
        frames_.end_frame(FrameKind::piece, step_);
        frames_.begin_frame();
      }
      const std::size_t count = std::min(bytes.size(), piece_bytes - frames_.get_payload_bytes());
      out_->insert(out_->end(), bytes.data(), bytes.data() + count);
      bytes = bytes.subspan(count);
    }
  }

 private:
  FrameWriter& frames_;
  std::uint64_t step_;
  std::optional<std::uint64_t> replacement_fingerprint_;
  Bytes* out_ = nullptr;
};

}  // namespace

LogWriter::LogWriter(ByteSink& sink, const Schema& schema, RecordingFlags flags)
    : frames_(sink, flags), codec_(schema) {}

void LogWriter::require_phase(Phase phase) const {
  if (phase_ == phase) return;
  throw Error(ErrorKind::usage, phase_ == Phase::ended         ? "the recording is finished"
                                : phase_ == Phase::within_step ? "the previous step has not ended"
                                                               : "no step has begun");
}

void LogWriter::append_keyframe(const StateView& state, Workers& workers) {
  require_phase(Phase::between_steps);
  if (keyframe_count_ == 0) first_step_ = step_ = read_clock(state).step;
  write_keyframe(state, std::nullopt, step_, workers);
}

std::optional<std::string> LogWriter::try_append_keyframe(const StateView& state,
                                                          Workers& workers) {
  try {
    append_keyframe(state, workers);
    return std::nullopt;
  } catch (const Error& error) {
    const auto validation_error =
        error.kind() == ErrorKind::usage ? find_validation_error(state) : std::nullopt;
    if (!validation_error) throw;
    const ByteSpan cause = std::as_bytes(std::span(validation_error->cause));
    Bytes& out = frames_.begin_frame();
    out.insert(out.end(), cause.data(),
               cause.data() + std::min(cause.size(), max_skip_cause_bytes));
    frames_.end_frame(FrameKind::skipped_keyframe, step_);
    return validation_error->cause;
  }
}

void LogWriter::write_keyframe(const StateView& state,
                               std::optional<std::uint64_t> replacement_fingerprint,
                               std::uint64_t step, Workers& workers) {
  const bool has_same_schema = base_ && state.schema() == base_schema_;
  const bool is_partial = has_same_schema && base_->chain_length < max_keyframe_chain;
  PieceSink pieces(frames_, step, replacement_fingerprint);
  Base written{
      step, is_partial ? base_->chain_length + 1 : 1,
      write_save(state, pieces, workers, {.base = is_partial ? &base_->summary : nullptr})};
  frames_.end_frame(is_partial ? FrameKind::partial_keyframe : FrameKind::full_keyframe, step);
  if (!has_same_schema) {
    base_schema_ = state.schema();
    base_.reset();
  }
  earlier_base_ = std::exchange(base_, std::move(written));
  change_log_encoder_.reset_window();
  ends_in_keyframe_ = true;
  ++keyframe_count_;
}

void LogWriter::discard_bases_from(std::uint64_t step) {
  while (base_ && base_->step >= step) base_ = std::exchange(earlier_base_, std::nullopt);
}

void LogWriter::append_rewind(std::uint64_t step, std::uint64_t fingerprint) {
  require_phase(Phase::between_steps);
  assert(keyframe_count_ > 0 && step >= first_step_ && step <= step_);
  write_jump(frames_, FrameKind::rewind, step, fingerprint);
  discard_bases_from(step + 1);
  change_log_encoder_.reset_window();
  ends_in_keyframe_ = false;
  step_ = step;
}

void LogWriter::append_replacement(const StateView& state, std::uint64_t fingerprint,
                                   Workers& workers) {
  require_phase(Phase::between_steps);
  assert(keyframe_count_ > 0);
  const std::uint64_t step = read_clock(state).step;
  const bool starts_segment = step <= first_step_ || step > step_;
  discard_bases_from(starts_segment ? 0 : step);
  try {
    write_keyframe(state, fingerprint, step, workers);
  } catch (const Error&) {
    // The replacement was not written, so an earlier keyframe is no longer a valid base.
    discard_bases_from(0);
    throw;
  }
  step_ = step;
  if (starts_segment) first_step_ = step;
}

void LogWriter::append_commands(std::span<const Command> commands,
                                const PayloadCallback& on_payload) {
  require_phase(Phase::between_steps);
  codec_.require_recordable(commands);
  codec_.write_commands(frames_.begin_frame(), commands);
  if (on_payload) on_payload(frames_.get_payload());
  frames_.end_frame(FrameKind::commands, step_ + 1);
  ends_in_keyframe_ = false;
  command_count_ = commands.size();
  phase_ = Phase::within_step;
}

std::size_t LogWriter::append_result(std::span<const Outcome> outcomes, std::uint64_t fingerprint,
                                     const StepDigest& digest, const PayloadCallback& on_payload) {
  require_phase(Phase::within_step);
  if (outcomes.size() != command_count_) {
    throw Error(ErrorKind::usage, std::format("step {} has {} commands but {} outcomes", step_ + 1,
                                              command_count_, outcomes.size()));
  }
  Bytes& out = frames_.begin_frame();
  codec_.write_result(out, outcomes, fingerprint, digest);
  if (on_payload) on_payload(frames_.get_payload());
  return end_result_frame(out, digest.change_log);
}

/// Appends the section of `change_log` to the open frame in `out`, and returns its size.
std::size_t LogWriter::end_result_frame(Bytes& out, ByteSpan change_log) {
  const std::size_t section_offset = out.size();
  if (step_ % window_reset_interval == 0) change_log_encoder_.reset_window();
  if (!change_log.empty()) {
    compressed_change_log_.clear();
    change_log_encoder_.encode_block(change_log, compressed_change_log_);
    append_section(out, SectionTag::change_log, compressed_change_log_);
  }
  const std::size_t section_bytes = out.size() - section_offset;
  frames_.end_frame(FrameKind::result, ++step_);
  phase_ = Phase::between_steps;
  return section_bytes;
}

void LogWriter::append_step(const RecordedStep& step) {
  append_commands(step.commands);
  if (step.is_complete) append_result(step.outcomes, step.fingerprint, step.digest);
}

void LogWriter::append_step(const RecentSteps::Step& step) {
  require_phase(Phase::between_steps);
  assert(step.number == step_ + 1);
  const auto begin_frame_with = [&](ByteSpan payload) -> Bytes& {
    Bytes& out = frames_.begin_frame();
    out.insert(out.end(), payload.begin(), payload.end());
    return out;
  };
  begin_frame_with(step.commands);
  frames_.end_frame(FrameKind::commands, step.number);
  end_result_frame(begin_frame_with(step.result), step.change_log);
  ends_in_keyframe_ = false;
}

void LogWriter::finish() {
  if (phase_ == Phase::between_steps) {
    frames_.begin_frame();
    frames_.end_frame(FrameKind::end, step_);
  }
  phase_ = Phase::ended;
  frames_.flush();
}

}  // namespace mka
