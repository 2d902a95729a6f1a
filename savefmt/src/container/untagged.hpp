#pragma once

#include <span>
#include <vector>

#include "container/layout.hpp"
#include "container/scan.hpp"

namespace mka::container {

/// Returns whether `index` lists the id and checksum of `block`.
bool is_listed(const Metadata& index, const Layout& layout, const FrameHeader& block);

/// Returns the block frames that belong to the format 1 save with `metadata`. `frames` starts with
/// its metadata frame. `next_index` is the index of another save that follows `frames`, or null.
std::vector<FoundFrame> find_format1_blocks(const ByteSource& source, const Metadata& metadata,
                                            std::span<const FoundFrame> frames,
                                            const Metadata* next_index);

}  // namespace mka::container
