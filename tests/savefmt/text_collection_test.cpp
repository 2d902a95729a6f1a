#include <algorithm>
#include <mka/catalog.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/game.hpp>
#include <string>

#include "savefmt/states.hpp"

namespace mka::test::text_collection_test {
namespace {

constexpr std::size_t megabyte = std::size_t{1} << 20;

struct Sign : Table<"signs"> {
  using Message = Column<Sign, "message", Text>;
};
struct Letter : Table<"letters", dynamic> {
  using Body = Column<Letter, "body", Text>;
};
using Glossary = MapVar<TheWorld, "glossary", Text, Text>;
using Diary = ListVar<TheWorld, "diary", Text>;

struct Reminder {
  Text note;
  static constexpr auto record = describe("reminder", "note");
};

std::string make_message(std::uint64_t step) {
  return std::to_string(step) + std::string(50'000, 'x');
}

/// Each step replaces a large message. Step 6 stores a short string in every other kind of cell.
std::shared_ptr<const Rules> define_game(bool retains_messages = false,
                                         const Identity* stored = nullptr) {
  Game game("signs");
  const Catalog catalog;
  game.run_declarations({catalog, "signs", {}, stored}, [] {});
  game.table<Sign::Message>({.rows = 1});
  game.table<Letter::Body>({.archive = true});
  game.variables<Glossary, Diary>();
  game.timer([](Reminder) {});
  game.system("write", Every::step,
              [=](Now now, WriteText text, WriteAny<Sign::Message> message, WriteVar<Diary> diary,
                  WriteVar<Glossary> glossary, Create<Letter::Body> create, Destroy<Letter> destroy,
                  Timers<Reminder> reminders) {
                const Text added = text.add(make_message(now.step));
                message[Ref<Sign>{0}] = added;
                if (retains_messages) diary.append(the_world, added);
                if (now.step != 5) return;
                destroy(create(text.add("archived")));
                create(text.add("live"));
                const Text key = text.add("key");
                glossary.set(the_world, key, text.add("value"));
                diary.append(the_world, text.add("item"));
                reminders.set(now.date + 1'000, {text.add("timer")});
              });
  return std::move(game).finish();
}

std::size_t get_text_bytes(const StateView& state) {
  return state.rows(state.schema().table_named(text_table));
}

std::string read_string(const StateView& state, const char* table, const char* column) {
  return std::string(
      Strings(state).at(read_cell(state, state.schema().column_named(table, column), 0)));
}

void run_steps(World& world, int step_count) {
  for (int step = 0; step < step_count; ++step) world.step();
}

BOOST_AUTO_TEST_SUITE(text_collection)

BOOST_AUTO_TEST_CASE(unused_text_is_freed_and_every_cell_retains_its_string) {
  World world(define_game(), 1, {.threads = 1});
  std::size_t max_bytes = 0;
  for (int step = 0; step < 70; ++step) {
    world.step();
    max_bytes = std::max(max_bytes, get_text_bytes(world));
  }
  BOOST_TEST(max_bytes < megabyte);
  BOOST_TEST(world.fingerprint() == compute_state_fingerprint(world));
  BOOST_TEST(!find_validation_error(world).has_value());
  BOOST_TEST(read_string(world, "signs", "message") == make_message(69));
  BOOST_TEST(read_string(world, "letters", "body") == "live");
  BOOST_TEST(read_string(world, "letters@archive", "body") == "archived");
  BOOST_TEST(read_string(world, "world@glossary", "key") == "key");
  BOOST_TEST(read_string(world, "world@glossary", "value") == "value");
  BOOST_TEST(read_string(world, "world@diary", "value") == "item");
  BOOST_TEST(read_string(world, "timers@reminder", "note") == "timer");
}

BOOST_AUTO_TEST_CASE(a_load_and_a_restore_collect_in_the_same_steps) {
  const auto rules = define_game();
  World world(rules, 1, {.threads = 1});
  run_steps(world, 15);
  const Save save = open_save(save_to_bytes(world));
  run_steps(world, 12);
  BOOST_REQUIRE(get_text_bytes(world) < get_text_bytes(save));
  const std::uint64_t expected = world.fingerprint();

  World resumed = load_world(rules, save).world;
  run_steps(resumed, 12);
  BOOST_TEST(resumed.fingerprint() == expected);
  world.restore(save);
  run_steps(world, 12);
  BOOST_TEST(world.fingerprint() == expected);
}

BOOST_AUTO_TEST_CASE(referenced_text_is_retained) {
  World world(define_game(true), 1, {.threads = 1});
  run_steps(world, 25);
  BOOST_TEST(get_text_bytes(world) > megabyte);
  BOOST_TEST(read_string(world, "world@diary", "value") == make_message(0));
}

BOOST_AUTO_TEST_CASE(the_steps_of_an_older_recording_free_nothing) {
  Identity recorded;
  recorded.uses_format2_rules = true;
  World world(define_game(false, &recorded), 1, {.threads = 1});
  run_steps(world, 25);
  BOOST_TEST(get_text_bytes(world) > megabyte);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::text_collection_test
