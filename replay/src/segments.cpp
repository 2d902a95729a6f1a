#include <algorithm>
#include <mka/replay/segments.hpp>
#include <string>
#include <utility>

#include "log/log_index.hpp"

namespace mka {
namespace {

/// A range of a file's frames, between a preamble and an end frame in memory.
class SegmentSource final : public ByteSource {
 public:
  SegmentSource(Bytes preamble, SourcePtr frames, Bytes end_frame)
      : sources_{memory_source(std::move(preamble)), std::move(frames),
                 memory_source(std::move(end_frame))} {}

  std::string get_name() const override { return sources_[1]->get_name(); }
  std::uint64_t size() const override {
    return sources_[0]->size() + sources_[1]->size() + sources_[2]->size();
  }

 private:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    Bytes joined;
    for (const SourcePtr& source : sources_) {
      const std::uint64_t start = std::min(offset, source->size());
      offset -= start;
      const auto length = static_cast<std::size_t>(
          std::min<std::uint64_t>(count - joined.size(), source->size() - start));
      const ByteSpan bytes = source->read(start, length, buffer);
      if (length == count) return bytes;
      joined.insert(joined.end(), bytes.begin(), bytes.end());
    }
    buffer = std::move(joined);
    return buffer;
  }

  std::vector<SourcePtr> sources_;
};

SourcePtr make_segment_source(const LogIndex& index, const LogIndex::ClosedSegment& segment) {
  Bytes preamble;
  if (segment.first_offset == preamble_bytes) {
    Bytes buffer;
    const ByteSpan original = index.source->read(0, preamble_bytes, buffer);
    preamble.assign(original.begin(), original.end());
  } else {
    preamble = encode_preamble(index.format, {.is_salvaged = index.flags.is_salvaged,
                                              .is_detached = true,
                                              .is_watched = index.flags.is_watched});
  }
  const Frame end_frame{.format = index.format,
                        .kind = FrameKind::end,
                        .step = segment.last_step,
                        .link = segment.last_checksum};
  return std::make_shared<SegmentSource>(
      std::move(preamble),
      make_slice_source(index.source, segment.first_offset,
                        segment.end_offset - segment.first_offset),
      encode_frame(end_frame, {}));
}

}  // namespace

std::vector<RecordingSegment> split_into_segments(const SourcePtr& file) {
  const LogIndex index = build_log_index(file);
  std::vector<RecordingSegment> segments;
  segments.reserve(index.closed_segments.size() + 1);
  for (const LogIndex::ClosedSegment& segment : index.closed_segments) {
    segments.push_back(
        {make_segment_source(index, segment), {segment.first_step, segment.last_step}});
  }
  const std::uint64_t first_step = index.keyframes.empty() ? 0 : index.keyframes.front().step;
  segments.push_back({file, {first_step, index.last_step}});
  return segments;
}

std::vector<std::size_t> list_segments_to_check(const std::vector<RecordingSegment>& segments) {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    if (segments[index].range.get_step_count() > 0) indices.push_back(index);
  }
  const RecordingSegment& last = segments.back();
  if (last.range.get_step_count() == 0 &&
      (indices.empty() ||
       Recording(last.source).get_completion_status() != CompletionStatus::finished)) {
    indices.push_back(segments.size() - 1);
  }
  return indices;
}

std::vector<Recording> open_all_segments(const Recording& recording) {
  std::vector<Recording> segments;
  if (recording.get_rewind_stats().restart_count > 0) {
    for (const RecordingSegment& segment : split_into_segments(recording.get_source())) {
      if (segment.source != recording.get_source()) segments.emplace_back(segment.source);
    }
  }
  segments.push_back(recording);
  return segments;
}

bool is_gameplay_segment(const Recording& segment, const Recording& recording) {
  return segment.get_last_step() > segment.get_first_step() ||
         segment.get_source() == recording.get_source();
}

std::vector<Recording> open_gameplay_segments(const Recording& recording) {
  std::vector<Recording> segments = open_all_segments(recording);
  std::erase_if(segments,
                [&](const Recording& segment) { return !is_gameplay_segment(segment, recording); });
  return segments;
}

}  // namespace mka
