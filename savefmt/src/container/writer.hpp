#pragma once

#include <map>
#include <mka/save/save.hpp>

#include "container/frame.hpp"

namespace mka::container {

/// A save that differs from the written state in only a few blocks. The other frames are copied,
/// which is several times as fast as re-encoding them.
struct BaseSave {
  const Save& save;
  /// The changed blocks, each with the parity (XOR) of its cells in `save`.
  std::map<BlockId, std::uint64_t> changed = {};
};

/// Like `write_save`, but does not validate `state`.
SaveSummary write_unchecked(const StateView& state, ByteSink& sink, Workers& workers,
                            const SaveOptions& options, const BaseSave* original = nullptr);

}  // namespace mka::container
