#pragma once

#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <mka/detail/save/check.hpp>
#include <mka/error.hpp>
#include <mka/save/load.hpp>
#include <mka/state/snapshot.hpp>
#include <random>
#include <string>

#include "games.hpp"
#include "temporary_directory.hpp"

namespace mka::test {

inline Workers& get_single_thread_workers() {
  static Workers workers(1);
  return workers;
}

inline Catalog make_catalog() { return {corpus::list_games()}; }

inline void run_bot_steps(World& world, int step_count) {
  for (int step = 0; step < step_count; ++step) world.step(world.ask_bots());
}

inline World create_and_run_world(std::string_view game, const Settings& settings, int step_count) {
  World world(make_catalog().create(game, settings), 1, {.threads = 1});
  run_bot_steps(world, step_count);
  return world;
}

/// Returns a world in which, by month 120, every kind of table has rows.
inline World create_realm_world(int month_count = 120) {
  return create_and_run_world("realm", {{"size", "8"}, {"step", "month"}}, month_count);
}
/// Returns a world whose pops span three chunks, the last one partial.
inline World create_scale_world(int step_count = 3) {
  return create_and_run_world("scale", {{"pops", "40000"}}, step_count);
}
inline World create_village_world(int step_count = 3) {
  return create_and_run_world("minimal", {{"villages", "40"}}, step_count);
}

inline Bytes save_to_bytes(const StateView& state, const SaveOptions& options = {}) {
  MemorySink sink;
  write_save(state, sink, get_single_thread_workers(), options);
  return std::move(sink.bytes);
}

inline Save open_save(Bytes bytes) { return Save(memory_source(std::move(bytes), "test.mks")); }
inline CheckResult check_save_bytes(Bytes bytes) {
  return check_save(memory_source(std::move(bytes)), get_single_thread_workers());
}
inline Loaded load_from_bytes(Bytes bytes) {
  return load_world(make_catalog(), open_save(std::move(bytes)), {.world = {.threads = 1}});
}
inline std::uint64_t compute_state_fingerprint(const StateView& state) {
  return compute_digest(state, get_single_thread_workers()).fingerprint;
}

/// Returns the file offset of the payload of the first block of `table`.`column`.
inline std::size_t find_block_offset(const Bytes& bytes, std::string_view table,
                                     std::string_view column) {
  const Save save = open_save(bytes);
  const ColumnRef expected = save.schema().column_named(table, column);
  constexpr std::size_t header = 16;
  constexpr std::size_t frame_header_bytes = 24;
  const auto low = static_cast<std::size_t>(bytes[header + 20]);
  std::uint64_t offset =
      header + frame_header_bytes + low + 256 * static_cast<std::size_t>(bytes[header + 21]);
  for (ColumnRef column_ref; column_ref < expected;) {
    offset += save.get_stored_bytes(column_ref);
    column_ref = ++column_ref.column < save.schema().tables[column_ref.table].columns.size()
                     ? column_ref
                     : ColumnRef{column_ref.table + 1, 0};
  }
  return static_cast<std::size_t>(offset) + frame_header_bytes;
}

inline Bytes corrupt_column(Bytes bytes, std::string_view table, std::string_view column) {
  bytes[find_block_offset(bytes, table, column)] ^= std::byte{0x10};
  return bytes;
}

/// Expects `operation` to throw an error of `kind` whose message contains `expected_text`.
template <class Work>
void expect_error(ErrorKind kind, std::string_view expected_text, const Work& operation) {
  try {
    operation();
  } catch (const Error& error) {
    const bool is_match = error.kind() == kind && std::string(error.what()).contains(expected_text);
    BOOST_TEST(is_match, "expected '" << expected_text << "', got: " << error.what());
    return;
  }
  BOOST_ERROR("expected an error that contains '" << expected_text << "'");
}

struct DirectoryFixture {
  std::vector<Path> list_files() const { return real_file_system().list_files(path); }

  TemporaryDirectory root;
  Path path = root.get_path("");
};

}  // namespace mka::test
