#pragma once

#include <cstddef>
#include <mka/replay/verify.hpp>
#include <vector>

// When a game is restored to a state outside its recording, as by a late repair, the file starts a
// new *segment*. A `Recording` of the file reads the last segment.

namespace mka {

struct RecordingSegment {
  SourcePtr source;  ///< A recording of this segment. It shares the file's bytes and name.
  StepRange range;
};

/// Returns the segments of `file` in order. All but the last are finished recordings. A file that
/// cannot be opened as a `Recording` is returned as one segment.
std::vector<RecordingSegment> split_into_segments(const SourcePtr& file);

/// Returns the indices of the `segments` that a check of the file must replay. Finished segments
/// without steps are skipped, unless no other remains.
std::vector<std::size_t> list_segments_to_check(const std::vector<RecordingSegment>& segments);

/// Opens each segment of the file of `recording`, in order. The last is `recording` itself.
std::vector<Recording> open_all_segments(const Recording& recording);
/// Returns whether `segment` of the file of `recording` is part of the game: it has steps, or is
/// the last. A guest's world before it joins is neither.
bool is_gameplay_segment(const Recording& segment, const Recording& recording);
/// Opens the segments for which `is_gameplay_segment` is true, in order.
std::vector<Recording> open_gameplay_segments(const Recording& recording);

}  // namespace mka
