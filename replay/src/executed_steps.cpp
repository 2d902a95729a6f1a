#include <mka/internal/replay/executed_steps.hpp>
#include <utility>

#include "log/log_index.hpp"
#include "log/step_codec.hpp"

namespace mka {

struct ExecutedStepReader::Cursor {
  explicit Cursor(const Recording& recording)
      : index(build_log_index(recording.get_source())),
        frames(index.source),
        codec(recording.get_schema(), index.format),
        offset(index.extents.empty() ? index.steps_end_offset : index.extents.front().end) {}

  LogIndex index;
  FrameReader frames;
  StepCodec codec;
  std::uint64_t offset;
};

ExecutedStepReader::ExecutedStepReader(const Recording& recording)
    : cursor_(std::make_unique<Cursor>(recording)) {}

ExecutedStepReader::~ExecutedStepReader() = default;

std::optional<ExecutedStep> ExecutedStepReader::read_next() try {
  auto& [index, frames, codec, offset] = *cursor_;
  for (RecordedStep recorded; offset < index.steps_end_offset;) {
    const auto frame = frames.read_frame(offset);
    const bool is_skipped =
        frame && frame->kind != FrameKind::commands && frame->kind != FrameKind::result;
    const auto payload = frame && !is_skipped ? frames.read_payload(*frame) : std::nullopt;
    if (!frame || (!is_skipped && !payload))
      throw Error(ErrorKind::damaged, "the file changed while it was read");
    offset = frame->get_end_offset();
    if (!payload) continue;
    if (frame->kind == FrameKind::result) {
      return ExecutedStep{frame->step, std::move(recorded.commands), read_fingerprint(*payload),
                          !index.is_active_step_frame(*frame)};
    }
    recorded = RecordedStep();
    recorded.step = frame->step;
    codec.read_commands(*payload, recorded);
  }
  return std::nullopt;
} catch (const Error& error) {
  throw error.with_file(cursor_->index.source->get_name());
}

}  // namespace mka
