#include "container/encoder.hpp"

#include <algorithm>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/row_names.hpp>

namespace mka::container {
namespace {

using codec::Method;

constexpr std::size_t blocks_per_group = 64;
constexpr std::size_t columns_per_sample = 16;
constexpr std::size_t sample_rows = 4 * leaf_rows;
constexpr std::size_t max_reuses = 7;
constexpr std::size_t tiny_bytes = 32;  // Below this size, Zstandard gains too little.

/// Consecutive blocks that share one sample, with the estimated size in bytes per column for each
/// method.
struct SampleGroup {
  BlockId first;
  std::size_t block_count = 0;
  std::size_t column_count = 1;
  std::uint64_t plain_bytes = 0;
  std::uint64_t packed_bytes = 0;
  std::uint64_t zstd_bytes = 0;
  std::uint64_t best_bytes = 0;  ///< With the method that `hint` selects.
  CodecHint hint = {};
  bool has_alternative = false;
  std::size_t reuse_count = 0;  ///< How many later saves reused these estimates.

  bool is_zstd_much_smaller() const {
    return 4 * zstd_bytes < 3 * packed_bytes && packed_bytes - zstd_bytes > plain_bytes / 32;
  }
  bool is_zstd_competitive() const { return 10 * zstd_bytes < 11 * packed_bytes; }
};

/// Partitions `blocks` into sample groups. Sampling a short column costs more than encoding it, so
/// the short columns of an array share a sample.
std::vector<SampleGroup> make_sample_groups(const StateView& state,
                                            std::span<const BlockId> blocks) {
  const auto can_share = [&](const SampleGroup& group, ColumnRef next) {
    const ColumnRef sampled = group.first.column;
    return group.column_count < columns_per_sample && next.table == sampled.table &&
           state.rows(next.table) <= chunk_rows &&
           get_array_prefix(state.schema()[next].name) ==
               get_array_prefix(state.schema()[sampled].name) &&
           state.schema()[next].type == state.schema()[sampled].type;
  };
  std::vector<SampleGroup> groups;
  for (const BlockId id : blocks) {
    if (!groups.empty() && can_share(groups.back(), id.column)) {
      ++groups.back().column_count;
    } else if (id.block % blocks_per_group == 0) {
      groups.push_back({id});
    }
    ++groups.back().block_count;
  }
  return groups;
}

/// Measures codecs on the cells in the middle of a group's first column.
class GroupSampler {
 public:
  GroupSampler(const StateView& state, const SampleGroup& group, BlockEncoder& encoder)
      : encoder_(encoder) {
    const auto [column, block] = group.first;
    const std::size_t start = block * chunk_rows;
    row_count_ = std::min(state.rows(column.table) - start, group.block_count * chunk_rows);
    const std::size_t count = std::min(row_count_, sample_rows);
    const std::size_t middle = start + (row_count_ - count) / 2 / sample_rows * sample_rows;
    cells_ = encoder.read_block(state, column, {middle, middle + count});
  }

  void measure_packing(SampleGroup& group) {
    group.plain_bytes = estimate_size(Method::plain);
    group.packed_bytes = estimate_size(Method::packed);
  }

  void measure_zstd(SampleGroup& group) {
    group.zstd_bytes =
        group.packed_bytes <= tiny_bytes ? group.packed_bytes : estimate_size(Method::plain_zstd);
    group.best_bytes = group.packed_bytes;
    group.hint.packed_bits = static_cast<std::size_t>(8 * group.packed_bytes / row_count_ + 1);
  }

  /// Selects the compression method for `group`. It is slow, so it is called only for groups that
  /// will be compressed.
  void select_alternative(SampleGroup& group) {
    group.has_alternative = true;
    group.hint.alternative = Method::plain_zstd;
    group.best_bytes = group.zstd_bytes;
    if (group.packed_bytes <= tiny_bytes) return;
    for (const Method method : {Method::planes_zstd, Method::binned}) {
      // A full block has more repetitions than a sample, which favors `plain_zstd`, so these
      // methods must be 5% smaller.
      const std::uint64_t bytes = estimate_size(method);
      if (bytes >= group.best_bytes || 100 * bytes >= 95 * group.zstd_bytes) continue;
      group.best_bytes = bytes;
      group.hint.alternative = method;
    }
  }

 private:
  std::uint64_t estimate_size(Method method) {
    return std::uint64_t{encoder_.measure_encoded_size(cells_, method)} * row_count_ / cells_.count;
  }

  BlockEncoder& encoder_;
  std::size_t row_count_;
  codec::Block cells_;
};

/// Compares packed sizes, which are cheap to measure and reflect most changes in the count or range
/// of the cells.
bool has_similar_packed_size(const SampleGroup& previous, const SampleGroup& current) {
  return previous.first == current.first && previous.block_count == current.block_count &&
         previous.column_count == current.column_count &&
         8 * std::max(previous.packed_bytes, current.packed_bytes) <=
             9 * std::min(previous.packed_bytes, current.packed_bytes);
}

}  // namespace

struct CodecSamples {
  std::vector<SampleGroup> groups;  ///< In the order of their first blocks.

  /// Returns a reusable earlier sample for `group`, or null. Similar packed sizes do not imply
  /// similar compressed sizes, so `max_reuses` limits the reuse.
  const SampleGroup* find_similar(const SampleGroup& group) const {
    const auto found = std::ranges::lower_bound(groups, group.first, {}, &SampleGroup::first);
    return found != groups.end() && found->reuse_count < max_reuses &&
                   has_similar_packed_size(*found, group)
               ? &*found
               : nullptr;
  }
};

codec::Block BlockEncoder::read_block(const StateView& state, ColumnRef column, RowRange rows) {
  if (scratch_.size() < rows.size()) scratch_.resize(rows.size());
  return {state.schema()[column].type,
          state.read(column, rows, reinterpret_cast<std::byte*>(scratch_.data())), rows.size()};
}

std::uint64_t BlockEncoder::append_block(BlockId id, Tag tag, const codec::Block& block,
                                         const CodecHint* hint, Bytes& out) {
  const std::size_t start = out.size();
  std::size_t best = SIZE_MAX;
  std::uint64_t checksum = 0;
  const auto try_method = [&](Method method) {
    const ByteSpan payload = codec_.encode(block, method, hint == nullptr);
    if (payload.size() >= best) return;
    best = payload.size();
    out.resize(start);
    checksum = append_frame({FrameKind::block, method, id, tag}, payload, out);
  };
  try_method(Method::packed);
  if (best >= block.size()) try_method(Method::plain);
  if (best <= tiny_bytes) return checksum;
  if (hint == nullptr) {
    for (const Method method :
         {Method::plain_zstd, Method::planes_zstd, Method::packed_zstd, Method::binned}) {
      try_method(method);
    }
  } else if (hint->alternative != Method::packed) {
    try_method(hint->alternative);
  } else if (8 * best > (hint->packed_bits * 3 / 2 + 1) * block.count) {
    try_method(Method::plain_zstd);  // The sample does not represent this block.
  }
  return checksum;
}

CodecPlan plan_codecs(const StateView& state, std::span<const BlockId> blocks,
                      const CodecSamples* earlier, Workers& workers,
                      std::span<BlockEncoder> encoders) {
  std::vector<SampleGroup> groups = make_sample_groups(state, blocks);
  workers.for_each(groups.size(), [&](std::size_t index, unsigned worker) {
    SampleGroup& group = groups[index];
    GroupSampler sample(state, group, encoders[worker]);
    sample.measure_packing(group);
    if (const SampleGroup* similar = earlier != nullptr ? earlier->find_similar(group) : nullptr) {
      group = *similar;
      ++group.reuse_count;
      return;
    }
    sample.measure_zstd(group);
    if (group.is_zstd_much_smaller()) sample.select_alternative(group);
  });

  // If the total is at least 4% smaller than with Zstandard alone, slightly larger columns are
  // accepted for speed.
  std::uint64_t fast_bytes = 0;
  std::uint64_t zstd_bytes = 0;
  for (const SampleGroup& group : groups) {
    fast_bytes += group.column_count * group.best_bytes;
    zstd_bytes += group.column_count * group.zstd_bytes;
  }
  if (100 * fast_bytes > 96 * zstd_bytes) {
    workers.for_each(groups.size(), [&](std::size_t index, unsigned worker) {
      SampleGroup& group = groups[index];
      if (group.has_alternative || !group.is_zstd_competitive()) return;
      GroupSampler(state, group, encoders[worker]).select_alternative(group);
    });
  }

  std::vector<CodecHint> hints;
  for (const SampleGroup& group : groups) hints.insert(hints.end(), group.block_count, group.hint);
  return {std::move(hints), std::make_shared<const CodecSamples>(CodecSamples{std::move(groups)})};
}

}  // namespace mka::container
