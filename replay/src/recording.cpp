#include <algorithm>
#include <format>
#include <mka/replay/recording.hpp>
#include <mka/replay/repair.hpp>
#include <utility>

#include "log/log_index.hpp"
#include "log/step_codec.hpp"

namespace mka {
namespace {

std::shared_ptr<const LogIndex> build_replayable_index(const SourcePtr& source) {
  try {
    auto index = std::make_shared<const LogIndex>(build_log_index(source));
    if (index->keyframes.empty()) throw index->make_error();
    return index;
  } catch (const Error& error) {
    throw error.with_file(source->get_name());
  }
}

Error make_corrupt_keyframe_error(const LogIndex& index, std::size_t keyframe) {
  return {ErrorKind::damaged,
          keyframe == 0
              ? "the recording's starting state is corrupt"
              : std::format("the keyframe at step {} is corrupt", index.keyframes[keyframe].step),
          keyframe == 0 ? check_next_step : salvage_next_step, index.source->get_name()};
}

Save open_save(const LogIndex& index, std::size_t keyframe, const Save* previous = nullptr) {
  std::optional<Save> base;
  if (index.keyframes[keyframe].is_partial) {
    base = previous != nullptr ? *previous : open_save(index, keyframe - 1);
  }
  const LogIndex::Extent& extent = index.extents[keyframe];
  const SourcePtr source = make_keyframe_source(index.source, extent.first, extent.end);
  try {
    return base ? Save(source, *base) : Save(source);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    throw make_corrupt_keyframe_error(index, keyframe);
  }
}

}  // namespace

Recording::Recording(const Path& path, FileSystem& files) : Recording(files.open(path)) {}

Recording::Recording(const SourcePtr& source)
    : index_(build_replayable_index(source)), start_(open_save(*index_, 0)) {
  try {
    clock_ = read_clock(start_);
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::system ? error : make_corrupt_keyframe_error(*index_, 0);
  }
  if (clock_.step != get_keyframes().front().step) throw make_corrupt_keyframe_error(*index_, 0);
}

const SourcePtr& Recording::get_source() const { return index_->source; }
std::string Recording::get_name() const { return index_->source->get_name(); }
std::uint64_t Recording::get_file_bytes() const { return index_->source->size(); }
std::uint32_t Recording::get_format_version() const { return index_->format; }
std::uint64_t Recording::get_last_step() const { return index_->last_step; }
std::uint64_t Recording::get_command_count() const { return index_->command_count; }
bool Recording::has_unfinished_step() const { return index_->has_unfinished_step; }
bool Recording::is_salvaged() const { return index_->flags.is_salvaged; }
bool Recording::starts_new_game() const { return index_->flags.is_new_game; }
bool Recording::is_watched() const { return index_->flags.is_watched; }
const std::vector<Keyframe>& Recording::get_keyframes() const { return index_->keyframes; }
const RewindStats& Recording::get_rewind_stats() const { return index_->rewind_stats; }

bool Recording::is_replaced(std::uint64_t step) const {
  const Keyframe& keyframe = get_keyframes()[get_keyframe_index(step)];
  return keyframe.step == step && keyframe.is_replacement;
}

void Recording::require_no_replacement(std::string_view operation) const {
  const auto last = std::find_if(get_keyframes().rbegin(), get_keyframes().rend(),
                                 [](const Keyframe& keyframe) { return keyframe.is_replacement; });
  if (last == get_keyframes().rend()) return;
  throw Error(
      ErrorKind::usage,
      std::format("{} replays only commands, but the state was replaced at step {}", operation,
                  last->step),
      {"Cut the recording to a range that ends before that step or starts at it", Advice::cut},
      get_name());
}

CompletionStatus Recording::get_completion_status() const {
  const CheckStatus check_status = index_->check_result.status;
  if (check_status == CheckStatus::ok) return CompletionStatus::finished;
  return check_status == CheckStatus::damaged ? CompletionStatus::corrupt
                                              : CompletionStatus::unfinished;
}

std::optional<Error> Recording::find_completion_error() const {
  if (get_completion_status() == CompletionStatus::finished) return std::nullopt;
  return index_->make_error();
}

std::uint64_t Recording::get_fingerprint(std::uint64_t step) const {
  if (step == get_first_step()) return start_.fingerprint();
  if (step < get_first_step() || step > get_last_step()) {
    throw Error(ErrorKind::usage, std::format("the recording has no step {}", step), {},
                get_name());
  }
  if (is_replaced(step)) return index_->extents[get_keyframe_index(step)].fingerprint;
  RecordedStep recorded;
  StepReader(*this, step - 1).read_next(recorded);
  return recorded.fingerprint;
}

std::size_t Recording::get_keyframe_index(std::uint64_t step) const {
  const auto after = std::ranges::upper_bound(get_keyframes(), step, {}, &Keyframe::step);
  return after == get_keyframes().begin() ? 0 : after - get_keyframes().begin() - 1;
}

Save Recording::open_keyframe(std::size_t index, const Save* previous) const {
  if (index == 0) return start_;
  const std::uint64_t step = get_keyframes().at(index).step;
  Save save = open_save(*index_, index, previous);
  if (save.fingerprint() != index_->extents[index].fingerprint) {
    throw KeyframeMismatch(
        {ErrorKind::game,
         std::format("the keyframe at step {} does not have that step's fingerprint, so the "
                     "game changed its state in a way that the engine did not track",
                     step),
         {"Audit it to find the write", Advice::audit},
         get_name()},
        std::move(save));
  }
  return save;
}

void Recording::verify_keyframe(std::size_t index) const {
  FrameReader frames(index_->source);
  const LogIndex::Extent& extent = index_->extents.at(index);
  for (std::uint64_t offset = extent.first; offset < extent.end;) {
    const auto frame = frames.read_frame(offset);
    if (!frame || !frames.read_payload(*frame)) throw make_corrupt_keyframe_error(*index_, index);
    offset = frame->get_end_offset();
  }
}

std::optional<Error> Recording::find_corruption() const {
  try {
    for (std::size_t index = 0; index < get_keyframes().size(); ++index) verify_keyframe(index);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged) throw;
    return error;
  }
  return find_completion_error();
}

struct StepReader::Cursor {
  std::shared_ptr<const LogIndex> index;
  FrameReader frames;
  StepCodec codec;
  std::uint64_t offset = 0;
  std::uint64_t from = 0;
  /// The steps from here to `from` are decoded too, since later change logs refer to theirs.
  std::uint64_t decoded_from = 0;
};

StepReader::StepReader(const Recording& recording, std::optional<std::uint64_t> from,
                       const Schema* schema) {
  const LogIndex& index = *recording.index_;
  const std::uint64_t start_step = from.value_or(recording.get_first_step());
  cursor_ = std::make_unique<Cursor>(Cursor{
      recording.index_, FrameReader(index.source),
      StepCodec(schema != nullptr ? *schema : recording.get_schema(), index.format),
      index.extents[recording.get_keyframe_index(start_step)].end, start_step,
      is_attached_schema(recording.get_schema()) ? start_step - start_step % window_reset_interval
                                                 : start_step});
}

StepReader::StepReader(StepReader&&) noexcept = default;
StepReader& StepReader::operator=(StepReader&&) noexcept = default;
StepReader::~StepReader() = default;

bool StepReader::read_next(RecordedStep& step) try {
  auto& [index, frames, codec, offset, from, decoded_from] = *cursor_;
  while (offset < index->steps_end_offset) {
    const auto frame = frames.read_frame(offset);
    const bool is_skipped =
        frame && (!index->is_active_step_frame(*frame) || frame->step <= decoded_from);
    const auto payload = frame && !is_skipped ? frames.read_payload(*frame) : std::nullopt;
    if (!is_skipped && !payload)
      throw Error(ErrorKind::damaged, "the file changed while it was read");
    offset = frame->get_end_offset();
    if (is_skipped) continue;
    if (frame->kind == FrameKind::result) {
      codec.read_result(*payload, step);
      if (frame->step > from) return true;
      continue;
    }
    step.step = frame->step;
    codec.read_commands(*payload, step);
    if (offset == index->steps_end_offset) return index->has_unfinished_step && frame->step > from;
  }
  return false;
} catch (const Error& error) {
  throw error.with_file(cursor_->index->source->get_name());
}

}  // namespace mka
