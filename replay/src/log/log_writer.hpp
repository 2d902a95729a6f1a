#pragma once

#include <cstdint>
#include <functional>
#include <mka/replay/recording.hpp>
#include <optional>
#include <span>
#include <string>

#include "log/frame.hpp"
#include "log/recent_steps.hpp"
#include "log/step_codec.hpp"

namespace mka {

/// Encodes keyframes, steps and jumps into frames, and enforces their order.
class LogWriter {
 public:
  /// Step digests must use the column indices of `schema`.
  LogWriter(ByteSink& sink, const Schema& schema, RecordingFlags flags = {});

  /// Appends `state`: the start state on the first call, and otherwise the result of the last step.
  void append_keyframe(const StateView& state, Workers& workers);
  /// Like `append_keyframe`, but not for the start. If `state` is too corrupt to save, writes a
  /// `skipped_keyframe` frame instead and returns the cause.
  std::optional<std::string> try_append_keyframe(const StateView& state, Workers& workers);
  /// Rewinds to `step` of this log, whose state has `fingerprint`, and discards the later steps.
  void append_rewind(std::uint64_t step, std::uint64_t fingerprint);
  /// Replaces the state at the step of `state`, and discards the later steps. If that step is not
  /// in (`get_first_step()`, `get_last_step()`], starts a new segment.
  void append_replacement(const StateView& state, std::uint64_t fingerprint, Workers& workers);
  /// Receives the encoded payload of a `commands` or `result` frame.
  using PayloadCallback = std::function<void(ByteSpan)>;
  void append_commands(std::span<const Command> commands, const PayloadCallback& on_payload = {});
  /// `on_payload` receives the payload without the section of `digest.change_log`. Returns the size
  /// of that section.
  std::size_t append_result(std::span<const Outcome> outcomes, std::uint64_t fingerprint,
                            const StepDigest& digest, const PayloadCallback& on_payload = {});
  void append_step(const RecordedStep& step);
  void append_step(const RecentSteps::Step& step);
  /// Writes the end frame and flushes. Within a step it only flushes, and the recording is
  /// unfinished.
  void finish();
  /// Makes the next step as large as it would be after a keyframe.
  void reset_window() { change_log_encoder_.reset_window(); }
  void flush() { frames_.flush(); }

  /// Returns the last complete step.
  std::uint64_t get_last_step() const { return step_; }
  std::uint64_t get_first_step() const { return first_step_; }
  bool is_between_steps() const { return phase_ == Phase::between_steps; }
  bool ends_in_keyframe() const { return ends_in_keyframe_; }
  std::uint64_t get_keyframe_count() const { return keyframe_count_; }
  std::uint64_t get_bytes_written() const { return frames_.get_bytes_written(); }

 private:
  enum class Phase : std::uint8_t { between_steps, within_step, ended };
  /// A keyframe that the next partial keyframe may be based on.
  struct Base {
    std::uint64_t step = 0;
    std::size_t chain_length = 0;
    SaveSummary summary = {};
  };

  void require_phase(Phase phase) const;
  void write_keyframe(const StateView& state, std::optional<std::uint64_t> replacement_fingerprint,
                      std::uint64_t step, Workers& workers);
  void discard_bases_from(std::uint64_t step);
  std::size_t end_result_frame(Bytes& out, ByteSpan change_log);

  FrameWriter frames_;
  StepCodec codec_;
  /// Its window is reset wherever a reader may start, or skip to: at each keyframe and jump.
  WindowEncoder change_log_encoder_;
  Bytes compressed_change_log_;
  Phase phase_ = Phase::between_steps;
  std::uint64_t first_step_ = 0;
  std::uint64_t step_ = 0;
  std::size_t command_count_ = 0;

  std::uint64_t keyframe_count_ = 0;
  bool ends_in_keyframe_ = false;
  std::optional<Base> base_;
  std::optional<Base> earlier_base_;  // Used if a rewind discards `base_`.
  Schema base_schema_;
};

}  // namespace mka
