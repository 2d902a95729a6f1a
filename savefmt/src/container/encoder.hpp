#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mka/save/save.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <span>
#include <vector>

#include "codec/block.hpp"
#include "container/frame.hpp"

// Selects each block's codec. Bit packing is about ten times as fast as Zstandard and usually
// smaller, so Zstandard runs only where a sample predicts a gain.

namespace mka::container {

/// The result of sampling a group of blocks.
struct CodecHint {
  codec::Method alternative = codec::Method::packed;  ///< Tried in addition to `packed`.
  std::size_t packed_bits = 0;                        ///< Bits per cell, rounded up.
};

/// The codec and scratch memory of one worker thread.
class BlockEncoder {
 public:
  /// Returns the cells of `column` in `rows`, valid until the next call.
  codec::Block read_block(const StateView& state, ColumnRef column, RowRange rows);
  std::size_t measure_encoded_size(const codec::Block& block, codec::Method method) {
    return codec_.encode(block, method).size();
  }
  /// Appends the smallest frame found for `block` to `out`, and returns its checksum. A null `hint`
  /// tries every method.
  std::uint64_t append_block(BlockId id, Tag tag, const codec::Block& block, const CodecHint* hint,
                             Bytes& out);

 private:
  codec::BlockCodec codec_;
  std::vector<std::uint64_t> scratch_;
};

struct CodecPlan {
  std::vector<CodecHint> hints;  ///< One for each block.
  std::shared_ptr<const CodecSamples> codec_samples;
};

/// Returns a hint for each of `blocks`, which are all blocks of `state`. `earlier` is null, or the
/// samples of a state with the same schema, which are reused where the packed size is similar. The
/// result depends only on `state` and `earlier`.
CodecPlan plan_codecs(const StateView& state, std::span<const BlockId> blocks,
                      const CodecSamples* earlier, Workers& workers,
                      std::span<BlockEncoder> encoders);

}  // namespace mka::container
