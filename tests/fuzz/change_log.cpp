// Change logs. The input is used as one step's log, as a compressed log, and as data to compress.

#include <algorithm>
#include <mka/internal/replay/logged_state.hpp>
#include <mka/internal/table_shapes.hpp>
#include <mka/state/snapshot.hpp>

#include "fuzz.hpp"
#include "replay/src/log/window_codec.hpp"

namespace mka::fuzz {
namespace {

/// Returns a state with a described table that has a cell of each width, and a string.
Snapshot create_start_state() {
  Snapshot state({}, {{{.name = "units",
                        .kind = TableKind::described,
                        .columns = {{"id", Type::u32},
                                    {"side", Type::u8},
                                    {"kind", Type::i16},
                                    {"gold", Type::i64},
                                    {"name", Type::string}},
                        .keys = 1},
                       make_tick_clock_table(),
                       make_string_pool_table()},
                      {}});
  state.resize(0, leaf_rows + 10);
  state.resize(1, 1);
  for (std::size_t row = 0; row < state.rows(0); ++row) state.set({0, 0}, row, row);
  return state;
}

void check_compression(ByteSpan input) {
  WindowEncoder encoder;
  WindowDecoder decoder;
  for (const ByteSpan block : {input.first(input.size() / 2), input}) {
    Bytes compressed;
    encoder.encode_block(block, compressed);
    require(std::ranges::equal(decoder.decode_block(compressed), block),
            "a block differs after compression");
  }
  try {
    decoder.decode_block(input);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::damaged, "a malformed block is not reported as corrupt");
  }
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  static Workers workers(1);
  static const Snapshot start = create_start_state();
  static const Digest start_digest = compute_digest(start, workers);
  check_compression(input);
  LoggedState state(start, start_digest);
  RecordedStep step;
  step.step = 1;
  step.digest.change_log.assign(input.begin(), input.end());
  // The fingerprint is wrong, so the step throws after all of its captures.
  state.apply_step(step, [&](const ChangeLog::Capture& capture) {
    if (&capture != &state.get_last_changes().captures.back()) return;
    const Digest expected = compute_digest(state, workers);
    for (const ColumnRef column : list_column_refs(state.schema())) {
      require(!state.get_last_changes().missing_columns.empty() ||
                  state.get_digest()[column].hash == expected[column].hash,
              "an incremental hash differs from that of the cells");
    }
  });
}

}  // namespace mka::fuzz
