#include <mka/save/autosave.hpp>
#include <mka/save/salvage.hpp>

#include "savefmt/states.hpp"

namespace mka::test::metadata_test {
namespace {

const Attachments menu_attachments{{title_attachment, "Île-de-France"},
                                   {thumbnail_attachment, std::string("\x89PNG\0\r\n", 7)},
                                   {play_time_attachment, "3600"},
                                   {"empty", ""}};

bool is_descendant_of_save(const World& later, const Save& earlier) {
  return descends_from(later.identity().lineage, later.clock().step, earlier.identity().lineage,
                       earlier.get_heading().step);
}

BOOST_AUTO_TEST_SUITE(save_metadata)

BOOST_AUTO_TEST_CASE(attachments_round_trip_and_do_not_affect_the_fingerprint) {
  const World world = create_village_world();
  const Save save = open_save(save_to_bytes(world, {.attachments = menu_attachments}));
  save.verify(get_single_thread_workers());
  BOOST_CHECK(save.read_attachments() == menu_attachments);
  BOOST_TEST(save.fingerprint() == world.fingerprint());

  const DirectoryFixture directory;
  Autosaver saver({.folder = directory.path});
  BOOST_REQUIRE(saver.start(world, get_single_thread_workers(), menu_attachments));
  BOOST_CHECK(Save(saver.finish().value()).read_attachments() == menu_attachments);
}

BOOST_AUTO_TEST_CASE(metadata_and_attachments_are_read_from_a_file_prefix) {
  const World world = create_scale_world();
  Bytes bytes = save_to_bytes(world, {.attachments = menu_attachments});
  bytes.resize(4'000);
  const SourcePtr start = memory_source(bytes);
  BOOST_CHECK(read_attachments(*start) == menu_attachments);
  const SaveHeading heading = read_heading(*start);
  BOOST_TEST(heading.format == 3U);
  BOOST_TEST(heading.step == 3U);
  BOOST_TEST(heading.date == world.clock().date().text());
  BOOST_TEST(heading.attachment_sizes.at(thumbnail_attachment) == 7U);
}

BOOST_AUTO_TEST_CASE(a_corrupt_attachment_is_detected_and_affects_no_other_data) {
  Bytes bytes = save_to_bytes(create_village_world(), {.attachments = menu_attachments});
  *std::ranges::search(bytes, std::as_bytes(std::span("3600", 4))).begin() = std::byte{'4'};
  BOOST_CHECK(check_save_bytes(bytes).status == CheckStatus::damaged);
  expect_error(ErrorKind::damaged, "play_time", [&] { open_save(bytes).read_attachments(); });
  BOOST_TEST(load_from_bytes(bytes).world.fingerprint() == create_village_world().fingerprint());
  Attachments rest = menu_attachments;
  rest.erase(play_time_attachment);
  BOOST_CHECK(salvage_save(memory_source(bytes), get_single_thread_workers()).attachments == rest);
}

BOOST_AUTO_TEST_CASE(invalid_or_oversized_attachments_are_rejected) {
  Attachments many;
  while (many.size() <= max_attachments) many[std::to_string(many.size())];
  for (const Attachments& invalid :
       {many, Attachments{{"", "x"}}, Attachments{{"../x", "x"}},
        Attachments{{"a", std::string(max_attachment_bytes + 1, 0)}}}) {
    expect_error(ErrorKind::usage, "attachment",
                 [&] { save_to_bytes(create_village_world(), {.attachments = invalid}); });
  }
}

BOOST_AUTO_TEST_CASE(saving_without_local_omits_local_cells) {
  Snapshot state(create_village_world());
  const ColumnRef pinned = state.add_column(0, {.name = "pinned", .local = true});
  state.set(pinned, 1, 7);
  BOOST_TEST(read_cell(open_save(save_to_bytes(state)), pinned, 1) == 7U);
  const Save sent = open_save(save_to_bytes(state, {.without_local = true}));
  sent.verify(get_single_thread_workers());
  BOOST_TEST(read_cell(sent, pinned, 1) == 0U);
  BOOST_TEST(sent.fingerprint() == compute_state_fingerprint(state));
}

BOOST_AUTO_TEST_CASE(lineage_tracks_campaign_and_ancestry_across_loads) {
  World world = create_village_world(1);
  const Bytes first = save_to_bytes(world);
  run_bot_steps(world, 1);
  const Save discarded = open_save(save_to_bytes(world));
  BOOST_TEST(is_descendant_of_save(world, open_save(first)));
  BOOST_TEST(!is_descendant_of_save(create_village_world(5), open_save(first)));

  World reloaded = load_from_bytes(first).world;
  run_bot_steps(reloaded, 5);
  reloaded = load_from_bytes(save_to_bytes(reloaded)).world;
  BOOST_TEST(reloaded.identity().lineage.campaign == world.identity().lineage.campaign);
  BOOST_TEST(is_descendant_of_save(reloaded, open_save(first)));
  BOOST_TEST(!is_descendant_of_save(reloaded, discarded));
}

BOOST_AUTO_TEST_CASE(releases_are_ordered_by_versions_and_then_by_number) {
  const auto make_identity = [](const char* label, std::uint32_t rules = 1) {
    Identity identity;
    identity.release = label;
    identity.rules_version = rules;
    return identity;
  };
  BOOST_TEST(is_newer_release(make_identity("1.10"), make_identity("1.9.3")));
  BOOST_TEST(is_newer_release(make_identity("Steam v2.0-beta"), make_identity("1.9")));
  BOOST_TEST(is_newer_release(make_identity("1.0", 2), make_identity("1.9")));
  BOOST_TEST(!is_newer_release(make_identity("1.9"), make_identity("1.9")));
  BOOST_TEST(!is_newer_release(make_identity("9f3c2a1"), make_identity("1a2b3c4")));
  BOOST_TEST(!is_newer_release(make_identity("1.9"), make_identity("")));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::metadata_test
