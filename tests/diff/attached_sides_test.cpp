#include <boost/test/unit_test.hpp>
#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/shrink.hpp>
#include <mka/replay/recorder.hpp>
#include <stdexcept>
#include <string>

#include "mine_game.hpp"

namespace mka::test::inn::attached_sides_test {
namespace {

struct Inn {
  std::string sign = "The Crown";
  std::int32_t guests = 0;
};
struct Arrive {
  std::int32_t guests = 0;
};

void describe(Describe<Inn>& state) {
  state.value("sign", &Inn::sign);
  state.value("guests", &Inn::guests);
}
void describe(Describe<Arrive>& command) { command.field("guests", &Arrive::guests); }

template <bool is_repainted>
void define_inn(Attach<Inn>& game) {
  game.start([](std::uint64_t /*seed*/) { return Inn(); });
  game.command<Arrive>("arrive", [](Inn& inn, const Arrive& command) {
    inn.guests += command.guests;
    return true;
  });
  game.step([](Inn& inn) {
    if (inn.guests == 2) throw std::runtime_error("no room for a pair");
    if (inn.guests == 3) throw std::runtime_error("the roof fell in");
    inn.sign = is_repainted ? "The Swan" : "The Bell";
  });
  game.restorable();
}

template <bool is_repainted>
Catalog make_inn_catalog() {
  return {{{"inn", "", attach(define_inn<is_repainted>)}}};
}

/// Records one step with one `arrive` command for each of `groups`, even if the step fails.
SourcePtr record_arrivals(const std::vector<std::uint64_t>& groups) {
  const auto inn = make_inn_catalog<false>().define("inn")->create(1, {.threads = 1});
  std::vector<Command> commands;
  for (const std::uint64_t guests : groups) {
    commands.push_back({.player = 1, .sequence = static_cast<std::uint32_t>(commands.size())});
    commands.back().fields[0] = guests;
  }
  MemorySink sink;
  Recorder recorder(sink, *inn);
  if (groups.empty()) {
    recorder.step(commands);
    recorder.finish();
  } else {
    BOOST_CHECK_THROW(recorder.step(commands), Error);
  }
  return memory_source(sink.bytes);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(attached_sides)

BOOST_AUTO_TEST_CASE(differing_strings_are_reported_as_text) {
  const Desync desync =
      bisect_sides(record_arrivals({}), {make_thread_launcher(make_inn_catalog<false>()),
                                         make_thread_launcher(make_inn_catalog<true>())})
          .desync.value();
  const DifferingCell& cell = desync.columns.at(0).cells.at(0);
  BOOST_TEST(cell.values[0].value().text == "The Bell");
  BOOST_TEST(cell.values[1].value().text == "The Swan");
}

BOOST_AUTO_TEST_CASE(shrink_preserves_the_original_failure) {
  const Catalog catalog = make_inn_catalog<false>();
  const ShrinkResult shrunk =
      shrink(record_arrivals({1, 0, 2}), make_thread_launcher(catalog), catalog);
  BOOST_TEST(shrunk.failure_signature.ends_with("the roof fell in"));
  BOOST_TEST(Recording(shrunk.recording).get_command_count() == 2U);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::inn::attached_sides_test
