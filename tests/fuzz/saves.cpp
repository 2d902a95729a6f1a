#include <algorithm>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/description.hpp>
#include <mka/save/load.hpp>
#include <mka/save/salvage.hpp>
#include <unordered_set>

#include "container/layout.hpp"
#include "container/writer.hpp"
#include "fuzz.hpp"
#include "games.hpp"

// Depending on its hash, an input is tested unchanged, with its checksums repaired, or with its
// hashes repaired too. Mutations can therefore reach the codecs, state validation and the step.

namespace mka::fuzz {
namespace {

using namespace container;

constexpr std::uint64_t max_cell_bytes = 4 << 20;

Workers& get_workers() {
  static Workers workers(1);
  return workers;
}

/// Runs `operation`, and returns false if it throws an `Error`.
template <class Operation>
bool try_run(const Operation& operation) {
  try {
    operation();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Adds `state` to `visited`, and returns whether it is new. Most mutations give a known state,
/// which need not be tested again.
bool mark_state_visited(std::unordered_set<std::uint64_t>& visited, const StateView& state,
                        std::uint64_t cells) {
  const Bytes description = encode_description(state.identity(), state.schema());
  return visited.insert(hash_bytes(description) ^ cells).second;
}

void load_and_step(const Save& save) {
  static std::unordered_set<std::uint64_t> visited;
  if (!mark_state_visited(visited, save, save.fingerprint())) return;
  static const Catalog catalog{corpus::list_games()};
  World world = load_world(catalog, save, {.world = {.threads = 1}}).world;
  require(!find_validation_error(world), "an invalid world was loaded");
  for (int step = 0; step < 2; ++step) world.step(world.ask_bots());
}

void check_salvage(const SourcePtr& source, const Save* older) {
  std::optional<SalvageResult> result;
  if (!try_run([&] { result = salvage_save(source, get_workers(), older); })) return;
  static std::unordered_set<std::uint64_t> salvaged;
  if (!mark_state_visited(salvaged, result->state,
                          compute_digest(result->state, get_workers()).fingerprint))
    return;
  MemorySink sink;
  require(try_run([&] { write_save(result->state, sink, get_workers()); }),
          "a salvaged state cannot be saved");
  const SourcePtr saved = memory_source(std::move(sink.bytes));
  require(check_save(saved, get_workers()).status == CheckStatus::ok,
          "a salvaged save fails its check");
  require(diff_states(result->state, Save(saved)).is_identical(),
          "a salvaged state differs after a save round trip");
}

void check_input_file(Bytes bytes) {
  const SourcePtr source = memory_source(std::move(bytes));
  try_run([&] { read_attachments(*source); });
  if (check_save(source, get_workers()).status != CheckStatus::ok) check_salvage(source, nullptr);
  try_run([&] { load_and_step(Save(source)); });
}

/// Decodes every frame, ignoring checksums. A block that cannot be decoded remains zero.
Snapshot read_leniently(ByteSpan input) {
  ByteCursor in(input);
  in.read_bytes(header_bytes);
  const auto read_next_frame = [&] {
    const auto header = peek_frame(in.read_bytes(frame_header_bytes));
    codec::require_valid_encoding(header.has_value());
    return std::pair(*header, in.read_bytes(header->payload_bytes));
  };
  const Metadata metadata = decode_metadata(read_next_frame().second);
  const Layout layout(metadata);
  codec::require_valid_encoding(layout.get_cell_bytes() <= max_cell_bytes);
  Snapshot state(metadata.identity, metadata.schema);
  for (std::size_t table = 0; table < metadata.rows.size(); ++table) {
    state.resize(table, metadata.rows[table]);
  }
  codec::BlockCodec codec;
  while (in.get_remaining_bytes().size() > trailer_bytes) {
    const auto frame = read_next_frame();
    const FrameHeader& header = frame.first;
    if (header.kind != FrameKind::block || !layout.contains(header.id)) continue;
    const RowRange rows = layout.get_block_rows(header.id);
    const std::size_t width = get_cell_width(state.schema()[header.id.column].type);
    std::byte* const cells = state.cells(header.id.column).data() + rows.first * width;
    try_run([&] { codec.decode(frame.second, header.method, width, rows.size(), cells); });
  }
  codec::require_valid_encoding(state.rows(state.schema().table_named(clock_table)) > 0);
  return state;
}

/// Repairs only the frame checksums, so that mutated metadata is accepted.
Bytes repair_checksums(ByteSpan input) {
  Bytes bytes(input.begin(), input.end());
  const bool has_tags = read_header(*memory_source(bytes)) != 1U;
  Tag tag = no_tag;
  for (std::size_t offset = header_bytes; offset < bytes.size();) {
    const auto header = peek_frame(ByteSpan(bytes).subspan(offset));
    if (!header || header->get_frame_size() > bytes.size() - offset) break;
    const auto size = static_cast<std::size_t>(header->get_frame_size());
    std::uint64_t checksum = compute_frame_checksum(ByteSpan(bytes).subspan(offset, size));
    if (header->kind == FrameKind::metadata && has_tags) tag = compute_tag(checksum);
    if (header->kind == FrameKind::block || header->kind == FrameKind::attachment) {
      checksum ^= std::uint64_t{tag} << 32;
    }
    codec::store_little_endian(&bytes[offset + frame_marker.size()], checksum);
    offset += size;
  }
  return bytes;
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  const Bytes original(input.begin(), input.end());
  switch (hash_bytes(input) % 4) {
    case 0:
    case 1:
      return check_input_file(original);
    case 2:
      return check_input_file(repair_checksums(input));
    default:
      MemorySink sink;
      write_unchecked(read_leniently(input), sink, get_workers(), {});
      check_input_file(sink.bytes);
      const Save rewritten(memory_source(std::move(sink.bytes)));
      check_salvage(memory_source(original), &rewritten);
  }
}

}  // namespace mka::fuzz
