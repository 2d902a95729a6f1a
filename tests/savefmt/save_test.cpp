#ifdef __linux__
#include <sys/resource.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <atomic>
#include <bit>
#include <fstream>
#include <mka/detail/save/file_kind.hpp>
#include <mka/diff/state_diff.hpp>
#include <mka/internal/description.hpp>
#include <mka/internal/state/sketch.hpp>
#include <mka/save/salvage.hpp>

#include "container/layout.hpp"
#include "container/writer.hpp"
#include "savefmt/states.hpp"

namespace mka::test::save_test {
namespace {

namespace box = container;

class CountingSource final : public ByteSource {
 public:
  explicit CountingSource(Bytes bytes) : inner_(memory_source(std::move(bytes))) {}
  std::string get_name() const override { return {}; }
  std::uint64_t size() const override { return inner_->size(); }

  mutable std::atomic<std::size_t> bytes_read = 0;

 private:
  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    bytes_read += count;
    return inner_->read(offset, count, buffer);
  }
  SourcePtr inner_;
};

/// Returns the save `bytes` with `change` applied to its index, and with updated checksums.
Bytes rewrite_index(Bytes bytes, const std::function<void(box::Metadata&)>& change) {
  const auto index_offset = static_cast<std::size_t>(
      *box::read_trailer(*memory_source(bytes), bytes.size() - box::trailer_bytes));
  box::Metadata index =
      box::decode_metadata(ByteSpan(bytes).subspan(index_offset + box::frame_header_bytes));
  change(index);
  bytes.resize(index_offset);
  box::append_frame({box::FrameKind::index}, box::encode_metadata(index), bytes);
  const Bytes trailer = box::make_trailer(index_offset);
  bytes.insert(bytes.end(), trailer.begin(), trailer.end());
  return bytes;
}

BOOST_AUTO_TEST_SUITE(saves)

BOOST_AUTO_TEST_CASE(a_loaded_world_steps_identically_to_the_original) {
  for (const bool compact : {false, true}) {
    for (World (*make)() :
         {+[] { return create_realm_world(); }, +[] { return create_scale_world(); }}) {
      World world = make();
      Loaded copy = load_from_bytes(save_to_bytes(world, {.compact = compact}));
      BOOST_TEST(!copy.migrated);
      BOOST_TEST(copy.notes.empty());
      BOOST_TEST(diff_states(world, copy.world).is_identical());
      for (int step = 0; step < 12; ++step) {
        run_bot_steps(world, 1);
        run_bot_steps(copy.world, 1);
        BOOST_REQUIRE_EQUAL(world.fingerprint(), copy.world.fingerprint());
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_stored_digest_is_the_digest_of_the_cells) {
  const World world = create_realm_world();
  const Digest actual = compute_digest(world, get_single_thread_workers());
  const Save save = open_save(save_to_bytes(world));
  BOOST_TEST(save.fingerprint() == world.fingerprint());
  BOOST_TEST((save.identity() == world.identity()));
  BOOST_TEST((save.schema() == world.schema()));
  for (std::size_t table = 0; table < actual.tables.size(); ++table) {
    for (std::size_t column = 0; column < actual.tables[table].columns.size(); ++column) {
      const ColumnDigest& stored = save.digest()[{table, column}];
      const ColumnDigest& expected = actual[{table, column}];
      BOOST_TEST(stored.hash == expected.hash);
      BOOST_TEST(stored.parity == expected.parity);
      BOOST_TEST((stored.chunks == expected.chunks));
    }
  }
}

BOOST_AUTO_TEST_CASE(save_bytes_are_independent_of_the_thread_count) {
  const World world = create_and_run_world("scale", {{"pops", "200000"}}, 2);
  const Bytes expected = save_to_bytes(world);
  for (const unsigned threads : {2U, 3U, 16U}) {
    Workers workers(threads, true);
    MemorySink sink;
    write_save(world, sink, workers);
    BOOST_CHECK(sink.bytes == expected);
  }
}

BOOST_AUTO_TEST_CASE(any_range_of_rows_can_be_read) {
  const World world = create_scale_world();
  const Save save = open_save(save_to_bytes(world));
  const ColumnRef size = save.schema().column_named("pops", "size");
  for (const RowRange rows : {RowRange{5, 6}, {16'000, 17'000}, {1, 40'000}, {39'999, 40'000}}) {
    BOOST_CHECK(read_cells(save, size, rows) == read_cells(world, size, rows));
  }
  expect_error(ErrorKind::usage, "no row 40000", [&] { read_cell(save, size, 40'000); });
}

BOOST_AUTO_TEST_CASE(opening_reads_metadata_and_a_column_reads_only_itself) {
  const auto source = std::make_shared<CountingSource>(save_to_bytes(create_scale_world()));
  const Save save(source);
  BOOST_TEST(source->bytes_read.exchange(0) < source->size() / 50);
  const ColumnRef wage = save.schema().column_named("locations", "wage");
  read_cells(save, wage, {0, save.rows(wage.table)});
  BOOST_TEST(source->bytes_read.load() == save.get_stored_bytes(wage));
}

BOOST_AUTO_TEST_CASE(an_untracked_write_is_saved_and_loaded) {
  const World world = create_village_world();
  const ColumnRef people = world.schema().column_named("villages", "people");
  *const_cast<std::byte*>(world.read(people, {0, 1}, nullptr)) ^= std::byte{1};
  const Loaded copy = load_from_bytes(save_to_bytes(world));
  BOOST_TEST(copy.world.fingerprint() != world.fingerprint());
  BOOST_TEST(read_cell(copy.world, people, 0) == read_cell(world, people, 0));
}

BOOST_AUTO_TEST_CASE(a_partial_save_stores_only_changes_and_requires_its_base) {
  World world = create_scale_world();
  const Save first = open_save(save_to_bytes(world));
  probe_of(world).poke(world.schema().column_named("pops", "kind"), 20'000, 1);
  const Bytes changes = save_to_bytes(world, {.base = &first.get_summary()});
  BOOST_TEST(changes.size() < first.get_summary().file_bytes / 20);
  const Save second(memory_source(changes), first);
  run_bot_steps(world, 1);
  const Bytes later_changes = save_to_bytes(world, {.base = &second.get_summary()});
  BOOST_TEST(compute_state_fingerprint(Save(memory_source(later_changes), second)) ==
             world.fingerprint());
  expect_error(ErrorKind::damaged, "base save is missing or different",
               [&] { Save(memory_source(later_changes), first); });
  BOOST_CHECK_THROW(open_save(changes), Error);
}

BOOST_AUTO_TEST_CASE(a_partial_save_reselects_the_codec_of_a_column_that_packs_differently) {
  Snapshot state(create_scale_world());
  Workers workers(1);
  MemorySink first;
  const SaveSummary base = write_save(state, first, workers);
  // Round floats compress best byte by byte, which only a new codec sample detects.
  const ColumnRef column = state.schema().column_named("pops", "literacy");
  for (std::uint32_t row = 0; row < state.rows(column.table); ++row) {
    state.set(column, row,
              std::bit_cast<std::uint64_t>(static_cast<double>(mix_bits(row) % 200) / 2));
  }
  SaveSummary without_samples = base;
  without_samples.codec_samples = nullptr;
  BOOST_CHECK(save_to_bytes(state, {.base = &base}) ==
              save_to_bytes(state, {.base = &without_samples}));
}

BOOST_AUTO_TEST_CASE(a_codec_choice_is_reused_for_at_most_seven_partial_saves) {
  Snapshot state(create_scale_world());
  Workers workers(1);
  const ColumnRef column = state.schema().column_named("pops", "literacy");
  std::optional<SaveSummary> last;
  for (std::uint64_t save = 0; save <= 8; ++save) {
    // Noise, and then a few values, which pack no better but compress very well.
    for (std::size_t row = 0; row < state.rows(column.table); ++row) {
      state.set(column, row, mix_bits(save == 0 ? row : save + row % 100) >> 40);
    }
    MemorySink sink;
    last = write_save(state, sink, workers, {.base = last ? &*last : nullptr});
    BOOST_TEST((sink.bytes.size() < state.rows(column.table)) == (save == 8),
               "save " << save << " takes " << sink.bytes.size());
  }
}

BOOST_AUTO_TEST_CASE(a_description_round_trips) {
  Identity identity = create_realm_world(0).identity();
  identity.mods = {{"levies", "1.2", 7, false}, {"flags", "", 0, true}};
  identity.content = {{"map", 99}};
  const Schema schema = create_realm_world(0).schema();
  Bytes bytes = encode_description(identity, schema);
  const Description decoded = decode_description(bytes);
  BOOST_TEST((decoded.identity == identity));
  BOOST_TEST((decoded.schema == schema));
  bytes.pop_back();
  expect_error(ErrorKind::damaged, "invalid", [&] { decode_description(bytes); });
}

BOOST_AUTO_TEST_CASE(every_truncation_is_reported_as_truncated) {
  const Bytes intact = save_to_bytes(create_village_world());
  for (std::size_t size = 0; size < intact.size(); ++size) {
    const Bytes truncated(intact.data(), intact.data() + size);
    const CheckStatus expected =
        size > 0 && size < 4 ? CheckStatus::not_mka : CheckStatus::truncated;
    BOOST_REQUIRE_MESSAGE(check_save_bytes(truncated).status == expected,
                          size << ": " << check_save_bytes(truncated).cause);
    expect_error(ErrorKind::damaged, "test.mks", [&] { load_from_bytes(truncated); });
  }
}

BOOST_AUTO_TEST_CASE(every_changed_byte_is_reported_as_corruption) {
  const Bytes intact = save_to_bytes(create_village_world());
  for (std::size_t offset = 0; offset < intact.size(); ++offset) {
    for (const std::byte flip : {std::byte{1}, std::byte{0x80}, intact[offset]}) {
      if (flip == std::byte{0}) continue;
      Bytes bytes = intact;
      bytes[offset] ^= flip;
      const CheckResult result = check_save_bytes(bytes);
      BOOST_REQUIRE_MESSAGE(result.status == CheckStatus::damaged, offset << ": " << result.cause);
      expect_error(ErrorKind::damaged, "test.mks", [&] { load_from_bytes(bytes); });
    }
  }
}

BOOST_AUTO_TEST_CASE(corruption_is_located_by_column_and_rows) {
  const CheckResult result =
      check_save_bytes(corrupt_column(save_to_bytes(create_scale_world()), "pops", "wealth"));
  BOOST_REQUIRE_EQUAL(result.gaps.size(), 1U);
  BOOST_TEST(result.cause.contains("pops.wealth rows 0 to 16383"));
}

BOOST_AUTO_TEST_CASE(zero_fill_foreign_files_and_newer_formats_are_distinguished) {
  const Bytes intact = save_to_bytes(create_scale_world());
  const auto check_zeroed_range = [&](std::size_t first, std::size_t end) {
    Bytes bytes = intact;
    std::fill(bytes.data() + first, bytes.data() + end, std::byte{0});
    return check_save_bytes(bytes).status;
  };
  BOOST_CHECK(check_save_bytes(intact).status == CheckStatus::ok);
  BOOST_CHECK(check_zeroed_range(0, intact.size()) == CheckStatus::zero_filled);
  BOOST_CHECK(check_zeroed_range(0, 4'096) == CheckStatus::zero_filled);
  BOOST_CHECK(check_zeroed_range(65'536, 69'632) == CheckStatus::zero_filled);
  BOOST_CHECK(check_zeroed_range(intact.size() - 100, intact.size()) == CheckStatus::zero_filled);
  BOOST_CHECK(check_save_bytes(Bytes(5'000, std::byte{'x'})).status == CheckStatus::not_mka);

  Bytes longer = intact;
  longer.push_back(std::byte{'\n'});
  BOOST_CHECK(check_save_bytes(longer).status == CheckStatus::damaged);

  Bytes newer = intact;
  std::ranges::copy(box::make_header(save_format_version + 1), newer.begin());
  BOOST_CHECK(detect_file_kind(*memory_source(newer)) == FileKind::save);
  BOOST_CHECK(check_save_bytes(newer).status == CheckStatus::too_new);
  expect_error(ErrorKind::incompatible, "newer release", [&] { open_save(newer); });
  expect_error(ErrorKind::incompatible, "newer release",
               [&] { salvage_save(memory_source(newer), get_single_thread_workers()); });
}

BOOST_AUTO_TEST_CASE(a_block_from_another_save_is_detected) {
  Snapshot state(create_village_world());
  Bytes bytes = save_to_bytes(state);
  state.set(state.schema().column_named(clock_table, "seed"), 0, 2);
  const Bytes other = save_to_bytes(state);
  std::copy_n(other.data() + find_block_offset(other, clock_table, "seed") - 24, 32,
              bytes.data() + find_block_offset(bytes, clock_table, "seed") - 24);
  BOOST_TEST(check_save_bytes(bytes).cause.contains("another save"));
  BOOST_CHECK_THROW(read_clock(open_save(bytes)), Error);
}

BOOST_AUTO_TEST_CASE(a_block_hash_mismatch_is_rejected) {
  const Bytes bytes =
      rewrite_index(save_to_bytes(create_village_world()), [](box::Metadata& index) {
        ++index.block_hashes[0];
        index.fingerprint = box::make_summary(index, box::Layout(index)).digest.fingerprint;
      });
  BOOST_TEST(check_save_bytes(bytes).cause.contains("doesn't match its hash"));
  expect_error(ErrorKind::damaged, "doesn't match its hash", [&] { load_from_bytes(bytes); });
}

BOOST_AUTO_TEST_CASE(an_invalid_state_is_neither_written_nor_loaded_but_can_be_salvaged) {
  using InvalidCell = std::tuple<const char*, const char*, std::uint64_t>;
  const World world = create_realm_world();
  for (const auto& [table, column, raw] : {InvalidCell{"armies", "province", 1'000'000},
                                           {"pops", "province", 50},
                                           {"pops@free", "slot", 1 << 20},
                                           {"characters", "court", make_id(900, 1)},
                                           {"countries", "name", 1 << 20},
                                           {"borders", "from", make_id(50, 1)},
                                           {"characters", "id", 0}}) {
    Snapshot state(world);
    const ColumnRef column_ref = state.schema().column_named(table, column);
    state.resize(column_ref.table, std::max<std::size_t>(state.rows(column_ref.table), 1));
    state.set(column_ref, 0, raw);
    expect_error(ErrorKind::usage, table, [&] { save_to_bytes(state); });
    MemorySink sink;
    box::write_unchecked(state, sink, get_single_thread_workers(), {});
    BOOST_CHECK(check_save_bytes(sink.bytes).status == CheckStatus::damaged);
    expect_error(ErrorKind::damaged, table, [&] { load_from_bytes(sink.bytes); });
    BOOST_CHECK_NO_THROW(load_from_bytes(
        save_to_bytes(salvage_save(memory_source(sink.bytes), get_single_thread_workers()).state)));
  }
}

#ifdef __linux__
/// Limits the address space to its current size plus 128 MiB for its lifetime.
class MemoryCap {
 public:
  MemoryCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit cap{pages * static_cast<rlim_t>(getpagesize()) + (128U << 20), before_.rlim_max};
    BOOST_TEST_REQUIRE((pages > 0));
    BOOST_TEST_REQUIRE((setrlimit(RLIMIT_AS, &cap) == 0));
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};
#else
struct MemoryCap {};
#endif

BOOST_AUTO_TEST_CASE(oversized_declared_lengths_are_rejected_on_opening) {
  const Bytes intact = save_to_bytes(create_village_world());
  [[maybe_unused]] const MemoryCap cap{};
  expect_error(ErrorKind::damaged, "row counts or list lengths", [&] {
    open_save(rewrite_index(intact, [](box::Metadata& index) { index.rows[0] = max_rows; }));
  });
  Bytes metadata =
      encode_description(create_village_world().identity(), create_village_world().schema());
  codec::store_little_endian(metadata.data(), std::uint32_t{200} << 20);
  expect_error(ErrorKind::damaged, "invalid", [&] { decode_description(metadata); });
}

/// A state with a large table of zeros that uses no memory.
class ZeroTableView final : public StateView {
 public:
  ZeroTableView() { state_.add_table({"zeros", TableKind::fixed, {{"zero", Type::u64}}}); }
  const Identity& identity() const override { return state_.identity(); }
  const Schema& schema() const override { return state_.schema(); }
  std::size_t rows(std::size_t table) const override {
    return is_zero_table(table) ? 24'000'000 : state_.rows(table);
  }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    if (!is_zero_table(column.table)) return state_.read(column, range, scratch);
    return reinterpret_cast<const std::byte*>(zeros_.data());
  }

 private:
  bool is_zero_table(std::size_t table) const { return table + 1 == schema().tables.size(); }
  Snapshot state_{create_village_world()};
  std::vector<std::uint64_t> zeros_ = std::vector<std::uint64_t>(chunk_rows);
};

BOOST_AUTO_TEST_CASE(a_state_that_compresses_too_well_is_padded_so_that_it_opens) {
  Bytes bytes = save_to_bytes(ZeroTableView(), {.compact = true});
  BOOST_CHECK_NO_THROW(open_save(bytes));
  const auto index_offset =
      *box::read_trailer(*memory_source(bytes), bytes.size() - box::trailer_bytes);
  const auto padding = std::ranges::search_n(bytes, 100, std::byte{0x55}).begin();
  BOOST_REQUIRE(padding != bytes.end());

  // Without the padding it is a well-formed small file that claims too much.
  const auto blocks_end =
      padding - bytes.begin() - static_cast<std::ptrdiff_t>(box::frame_header_bytes);
  bytes.erase(bytes.begin() + blocks_end,
              bytes.begin() + static_cast<std::ptrdiff_t>(index_offset));
  std::ranges::copy(box::make_trailer(static_cast<std::uint64_t>(blocks_end)), bytes.end() - 16);
  [[maybe_unused]] const MemoryCap cap{};
  expect_error(ErrorKind::damaged, "the limit for its file size", [&] { open_save(bytes); });
  expect_error(ErrorKind::damaged, "the file is too small",
               [&] { salvage_save(memory_source(bytes), get_single_thread_workers()); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::save_test
