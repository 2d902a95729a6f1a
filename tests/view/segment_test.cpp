// The viewer's responses for a recording that restarts.

#include <boost/test/unit_test.hpp>
#include <fstream>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>
#include <nlohmann/json.hpp>
#include <string>

#include "handlers.hpp"
#include "savefmt/states.hpp"

namespace mka::test::segment_test {
namespace {

/// Records steps 0 to 2, of which the last diverges, and then steps 20 to 21.
void record_two_segments(const Path& path) {
  World world = create_village_world(0);
  Recorder recorder(path, world);
  recorder.step();
  recorder.begin_step({});
  const auto outcomes = world.step();
  probe_of(world).poke(world.schema().column_named("villages", "grain"), 0, 7);
  recorder.end_step(outcomes);
  world.restore(create_village_world(20));
  recorder.step();
  recorder.finish();
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_segment_is_shown_and_verified) {
  const TemporaryDirectory directory;
  const Path path = directory.get_path("guest.mkr");
  record_two_segments(path);

  view::OpenFiles files({.paths = {path}, .catalog = make_catalog()});
  const view::Request request{{{"file", format_path(path)}}};
  const auto timeline = nlohmann::json::parse(view::describe_timeline(files, request).serialize());
  BOOST_TEST(timeline.at("segments").size() == 2U);
  const auto verification =
      nlohmann::json::parse(view::verify_recording(files, request).serialize());
  BOOST_TEST(verification.at("segment").get<int>() == 1);
  BOOST_TEST(verification.at("step").get<int>() == 2);
  const auto open_state =
      files.get_state({{{"file", format_path(path)}, {"segment", "1"}, {"step", "1"}}});
  BOOST_TEST(read_clock(open_state->get_view()).step == 1U);
  BOOST_TEST(read_clock(files.get_state(request)->get_view()).step == 20U);
  const std::string name = format_path(path);
  const auto comparison = nlohmann::json::parse(
      view::compare_states(files, {{{"file", name}, {"other", name}, {"other_segment", "1"}}})
          .serialize());
  BOOST_TEST(comparison.at("b").at("step").get<int>() == 0);
}

BOOST_AUTO_TEST_CASE(a_corrupt_segment_leaves_the_last_one_readable) {
  const TemporaryDirectory directory;
  const Path path = directory.get_path("guest.mkr");
  record_two_segments(path);
  // Offset 100 is in the first keyframe's payload.
  std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(100) << "corrupt";

  view::OpenFiles files({.paths = {path}, .catalog = make_catalog()});
  const view::Request request{{{"file", format_path(path)}}};
  BOOST_TEST(read_clock(files.get_state(request)->get_view()).step == 20U);
  const auto timeline = nlohmann::json::parse(view::describe_timeline(files, request).serialize());
  BOOST_TEST(timeline.at("segments").size() == 2U);
  const auto verification =
      nlohmann::json::parse(view::verify_recording(files, request).serialize());
  BOOST_TEST(verification.at("segment").get<int>() == 1);
  BOOST_TEST(verification.at("failure").dump().contains("corrupt"));
}

}  // namespace mka::test::segment_test
