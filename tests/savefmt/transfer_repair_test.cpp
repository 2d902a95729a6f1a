// Recovery of files that contain several saves, or that were converted to CRLF.

#include <algorithm>
#include <mka/internal/line_endings.hpp>
#include <mka/save/salvage.hpp>

#include "container/metadata.hpp"
#include "container/scan.hpp"
#include "savefmt/states.hpp"

namespace mka::test::transfer_repair_test {
namespace {

namespace box = container;

Bytes concatenate_bytes(std::initializer_list<ByteSpan> parts) {
  Bytes bytes;
  for (const ByteSpan part : parts) bytes.insert(bytes.end(), part.begin(), part.end());
  return bytes;
}

ByteSpan slice_bytes(const Bytes& bytes, std::size_t first, std::size_t end) {
  return ByteSpan(bytes).subspan(first, end - first);
}

/// Returns the save `bytes` in format 1, which has no tags and no lineage.
Bytes convert_to_format1(const Bytes& bytes) {
  Bytes out = box::make_header(1);
  std::uint64_t first_block = 0;
  for (auto [header, range] : box::scan_frames(*memory_source(bytes)).frames) {
    const ByteSpan rest =
        slice_bytes(bytes, static_cast<std::size_t>(range.first) + box::frame_header_bytes,
                    static_cast<std::size_t>(range.end));
    Bytes payload(rest.begin(), rest.end());
    if (header.kind != box::FrameKind::block) {
      box::Metadata metadata = box::decode_metadata(payload);
      metadata.format = 1;
      metadata.tag = box::no_tag;
      metadata.identity.lineage = {};
      metadata.first_block = first_block;
      payload = box::encode_metadata(metadata);
    }
    const std::size_t offset = out.size();
    header.tag = box::no_tag;
    box::append_frame(header, payload, out);
    if (header.kind == box::FrameKind::metadata) first_block = out.size();
    if (header.kind == box::FrameKind::index)
      out = concatenate_bytes({out, box::make_trailer(offset)});
  }
  return out;
}

Bytes save_in_format(int format, const StateView& state) {
  return format == 1 ? convert_to_format1(save_to_bytes(state)) : save_to_bytes(state);
}

/// Expects each cell to equal that of `original`, unless a note covers it.
void expect_unmixed_cells(const World& original, const SalvageResult& result) {
  BOOST_REQUIRE_EQUAL(read_clock(result.state).seed, original.clock().seed);
  const std::size_t table = original.schema().table_named("pops");
  for (std::size_t column = 0; column < original.schema().tables[table].columns.size(); ++column) {
    const std::string& name = original.schema()[{table, column}].name;
    const RowRange all{0, original.rows(table)};
    auto expected = read_cells(original, {table, column}, all);
    const auto found = read_cells(result.state, {table, column}, all);
    for (const auto& [action, location, reason] : result.notes) {
      if (location.table != "pops" || location.column != name) continue;
      std::copy_n(found.data() + location.rows.first, location.rows.size(),
                  expected.data() + location.rows.first);
    }
    BOOST_TEST((found == expected), name);
  }
}

Bytes convert_to_crlf(const Bytes& bytes, bool every_lf) {
  Bytes out;
  for (const std::byte byte : bytes) {
    const bool has_cr = !out.empty() && out.back() == std::byte{'\r'};
    if (byte == std::byte{'\n'} && (every_lf || !has_cr)) out.push_back(std::byte{'\r'});
    out.push_back(byte);
  }
  return out;
}

BOOST_AUTO_TEST_SUITE(transfer_repair)

BOOST_AUTO_TEST_CASE(a_retried_download_is_recovered_intact) {
  const World world = create_realm_world(24);
  for (const int format : {1, 2}) {
    const Bytes intact = save_in_format(format, world);
    BOOST_REQUIRE(check_save_bytes(intact).status == CheckStatus::ok);
    for (const std::size_t prefix_bytes :
         {std::size_t{100}, std::size_t{9'000}, intact.size() - 5}) {
      const Bytes bytes = concatenate_bytes({slice_bytes(intact, 0, prefix_bytes), intact});
      BOOST_TEST(check_save_bytes(bytes).cause.contains("precede the save"));
      const SalvageResult result = salvage_save(memory_source(bytes), get_single_thread_workers());
      BOOST_TEST(result.is_exact());
      BOOST_TEST(compute_state_fingerprint(result.state) == world.fingerprint());
    }
  }
}

BOOST_AUTO_TEST_CASE(the_newer_of_two_concatenated_saves_is_chosen_and_both_are_listed) {
  for (const int format : {1, 2}) {
    World world = create_village_world(1);
    const Bytes older = save_in_format(format, world);
    run_bot_steps(world, 4);
    const Bytes newer = save_in_format(format, world);
    const Bytes gap(512);
    for (const bool in_order : {true, false}) {
      const Bytes bytes =
          concatenate_bytes({gap, in_order ? older : newer, gap, in_order ? newer : older});
      BOOST_TEST(check_save_bytes(bytes).cause.contains("contains 2 saves"));
      const SalvageResult result = salvage_save(memory_source(bytes), get_single_thread_workers());
      BOOST_TEST(compute_state_fingerprint(result.state) == world.fingerprint());
      BOOST_TEST(result.has_every_cell());
      BOOST_TEST(!result.is_exact());
      BOOST_TEST(result.saves.size() == 2U);
      const SalvageResult other = salvage_save(memory_source(bytes), get_single_thread_workers(),
                                               nullptr, 1 - result.selected_index);
      BOOST_TEST(read_clock(other.state).step == 1U);
      expect_error(ErrorKind::usage, "no save number 3", [&] {
        salvage_save(memory_source(bytes), get_single_thread_workers(), nullptr, 2);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(the_blocks_of_two_saves_are_never_mixed) {
  const World a = create_scale_world(1);
  World b(a.rules(), 2, {.threads = 1});
  run_bot_steps(b, 1);
  for (const int format : {1, 2}) {
    const Bytes first = save_in_format(format, a);
    const Bytes second = save_in_format(format, b);
    for (const std::size_t splice_offset : {first.size() / 3, first.size() * 2 / 3}) {
      for (const std::size_t end :
           {splice_offset + first.size() / 5, second.size() - 100, second.size()}) {
        const SourcePtr file = memory_source(concatenate_bytes(
            {slice_bytes(first, 0, splice_offset), slice_bytes(second, splice_offset, end)}));
        expect_unmixed_cells(a, salvage_save(file, get_single_thread_workers(), nullptr, 0));
        if (end == second.size())
          expect_unmixed_cells(b, salvage_save(file, get_single_thread_workers(), nullptr, 1));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(blocks_after_in_place_corruption_are_recovered_without_an_index) {
  for (const int format : {1, 2}) {
    Bytes bytes = save_in_format(format, create_scale_world(1));
    bytes.resize(bytes.size() * 9 / 10);
    const std::size_t gap_count = check_save_bytes(bytes).gaps.size();
    bytes[bytes.size() / 4] ^= std::byte{1};
    std::fill_n(bytes.data() + bytes.size() / 2, 600, std::byte{0});
    BOOST_TEST(check_save_bytes(bytes).gaps.size() == gap_count + 2);
  }
}

BOOST_AUTO_TEST_CASE(crlf_is_undone_exactly) {
  const Bytes intact =
      save_to_bytes(create_realm_world(24), {.attachments = {{"notes", "one\r\ntwo\nthree\r\n"}}});
  BOOST_TEST(!undo_crlf(*memory_source(intact)));
  for (const bool every_lf : {true, false}) {
    const Bytes text = convert_to_crlf(intact, every_lf);
    BOOST_TEST(check_save_bytes(text).cause.contains("CRLF"));
    const SalvageResult result = salvage_save(memory_source(text), get_single_thread_workers());
    BOOST_TEST(result.undid_crlf);
    BOOST_TEST(result.has_every_cell());
    BOOST_TEST(result.attachments.at("notes") == "one\r\ntwo\nthree\r\n");
  }
  const SourcePtr undone = undo_crlf(*memory_source(convert_to_crlf(intact, true)));
  Bytes buffer;
  BOOST_TEST_REQUIRE((undone->size() == intact.size()));
  BOOST_TEST((std::ranges::equal(undone->read(0, intact.size(), buffer), intact)));
}

BOOST_AUTO_TEST_CASE(borrowing_from_a_lossy_save_or_another_campaign_warns) {
  World world = create_village_world(1);
  const Bytes first = save_to_bytes(world);
  const Save intact = open_save(first);
  const Save lossy = open_save(
      save_to_bytes(salvage_save(memory_source(corrupt_column(first, "villages", "grain")),
                                 get_single_thread_workers())
                        .state));
  const Save other_campaign = open_save(save_to_bytes(create_village_world(1)));
  run_bot_steps(world, 3);
  const SourcePtr corrupt =
      memory_source(corrupt_column(save_to_bytes(world), "villages", "grain"));
  BOOST_TEST(salvage_save(corrupt, get_single_thread_workers(), &intact).warnings.empty());
  BOOST_TEST(salvage_save(corrupt, get_single_thread_workers(), &other_campaign)
                 .warnings.at(0)
                 .contains("another campaign"));
  const SalvageResult result = salvage_save(corrupt, get_single_thread_workers(), &lossy);
  BOOST_TEST(result.warnings.at(0).contains("zeros"));
  BOOST_TEST(result.notes.at(0).reason == "from a salvaged save");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::transfer_repair_test
