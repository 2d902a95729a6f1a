#include <mka/replay/cut.hpp>

#include "games.hpp"
#include "replay/recorded.hpp"

namespace mka::test::size_limit_test {
namespace {

struct SizeLimitFixture : TemporaryDirectory {
  const std::shared_ptr<const Rules> rules = Catalog{corpus::list_games()}.create("minimal");
  const RecordedGame recorded = record_game(rules, 205, 10);

  CutResult trim_to_size(const Recording& recording, std::uint64_t bytes) const {
    return fit_recording(recording, get_path("fit.mkr"), bytes);
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(size_limit, SizeLimitFixture)

BOOST_AUTO_TEST_CASE(a_trimmed_copy_is_within_its_limit_and_replays_to_the_end) {
  const Recording recording = recorded.open_recording();
  std::uint64_t from = 0;
  bool has_omitted_keyframes = false;
  for (std::uint64_t limit = 3 * recording.get_file_bytes();
       limit > 3 * recording.get_keyframes()[0].bytes; limit -= limit / 6) {
    const CutResult result = trim_to_size(recording, limit);
    const Recording copy(get_path("fit.mkr"));
    BOOST_TEST(copy.get_file_bytes() <= limit);
    BOOST_TEST(copy.get_first_step() == result.from);
    BOOST_TEST(copy.get_last_step() == 205U);
    BOOST_TEST(verify_recording(copy, rules).passed());
    BOOST_TEST(result.from / 10 + result.keyframe_count + result.omitted_keyframe_count == 21U);
    BOOST_TEST((result.keyframe_count == 1 || copy.get_keyframes().back().step == 200));
    BOOST_TEST(result.from >= from);
    from = result.from;
    has_omitted_keyframes = has_omitted_keyframes || (from == 0 && result.keyframe_count > 1 &&
                                                      result.omitted_keyframe_count > 0);
  }
  BOOST_TEST(has_omitted_keyframes);
  BOOST_TEST((from > 0));
}

BOOST_AUTO_TEST_CASE(a_trimmed_copy_preserves_the_unfinished_step) {
  Bytes truncated = recorded.bytes;
  truncated.resize(static_cast<std::size_t>(recorded.end_offsets.back() - 1));
  trim_to_size(Recording(memory_source(truncated)), truncated.size() / 3);
  const Recording copy(get_path("fit.mkr"));
  BOOST_TEST(copy.get_last_step() == 204U);
  BOOST_TEST(copy.has_unfinished_step());
}

BOOST_AUTO_TEST_CASE(a_limit_below_the_size_of_one_state_is_rejected) {
  BOOST_TEST(catch_error_message(ErrorKind::usage, [&] {
               trim_to_size(recorded.open_recording(), 100);
             }).contains("no cut"));
  BOOST_TEST(!std::filesystem::exists(get_path("fit.mkr")));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::size_limit_test
