// Tests the tools on commands with text and list fields, and on list variables of any cell type.

#include <mka/attach.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/shrink.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/load.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/command_wire.hpp>

#include "libmka/marches.hpp"
#include "libmka/small_games.hpp"
#include "mine_game.hpp"
#include "temporary_directory.hpp"

namespace mka::test::marches {
namespace {

constexpr std::string_view default_march_json =
    R"({"step":1,"player":0,"sequence":0,"command":"march","fields":{)"
    R"("banner":"The Grand Army of the \u00c9tang","route":[3,1,15],"sliders":[-5,0,300],)"
    R"("note":"00ff","forced":true,"stance":"flee","plans":["charge","flee"],"rests":[true,false],)"
    R"("army":2,"escorts":["1v1",null],"wages":[1.5,2,7],"haste":0.25}})";

Catalog make_march_catalog() { return {{{"marches", "", define_game}}}; }

/// Issues `command` in the first step. Calls `after_step` after each step, before it is recorded.
SourcePtr record_command(World& world, const Command& command, int step_count,
                         const StepCallback& after_step = {}) {
  MemorySink sink;
  Recorder recorder(sink, world);
  for (int step = 0; step < step_count; ++step) {
    const auto commands = step == 0 ? std::span(&command, 1) : world.ask_bots();
    recorder.begin_step(commands);
    const auto outcomes = world.step(commands);
    if (after_step) after_step(world);
    recorder.end_step(outcomes);
  }
  recorder.finish();
  return memory_source(std::move(sink.bytes));
}

std::vector<Command> read_first_commands(const Recording& recording) {
  RecordedStep step;
  StepReader(recording).read_next(step);
  return step.commands;
}

enum class OldMood : std::uint8_t { calm, angry };
enum class NewMood : std::uint16_t { angry, bored, calm };

template <class Mood>
struct Feel {
  Mood now = {};
  std::vector<Mood> next = {};
  static constexpr auto record = mka::describe("feel", "now", "next");
};

template <class Mood>
void define_moods(Game& game) {
  using Now = NumberVar<TheWorld, "now", Mood>;
  using Next = ListVar<TheWorld, "next", Mood>;
  using Rank = MapVar<TheWorld, "rank", Mood, std::uint64_t>;
  game.variables<Now, Next, Rank>();
  game.command(
      [](const Feel<Mood>& feel, WriteVar<Now> now, WriteVar<Next> next, WriteVar<Rank> rank) {
        now.set(the_world, feel.now);
        next.assign(the_world, feel.next);
        for (std::size_t index = 0; index < feel.next.size(); ++index)
          rank.set(the_world, feel.next[index], index);
        return true;
      });
}

struct Convoy {
  std::string name;
  std::vector<std::int16_t> stops;
  std::array<std::uint8_t, 12> loads = {};
  std::array<OldMood, 20> moods = {};
};

void describe(Describe<Convoy>& convoy) {
  convoy.field("name", &Convoy::name).field("stops", &Convoy::stops);
  convoy.field("loads", &Convoy::loads).field("moods", &Convoy::moods);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(rich_commands_in_tools)

BOOST_AUTO_TEST_CASE(command_json_round_trips_and_rejects_invalid_fields) {
  const auto game = create_rules();
  const Command command = make_command(*game, make_sample_march());
  BOOST_TEST(format_command_line(game->schema, 1, command) == default_march_json);
  const auto parse_modified = [&](const std::string& original, const std::string& replacement) {
    std::string line(default_march_json);
    return CommandScript(game->schema,
                         line.replace(line.find(original), original.size(), replacement))
        .get_commands(1)[0];
  };
  BOOST_TEST((parse_modified("\\u00c9", "\xC3\x89") == command));
  BOOST_TEST((parse_modified("\"flee\"", "-1") == command));
  const auto get_parse_error = [&](const std::string& original, const std::string& replacement) {
    return catch_error_message(ErrorKind::usage, [&] { parse_modified(original, replacement); });
  };
  BOOST_TEST(contains(get_parse_error("[3,1,", "[3,-1,"), "field 'route[1]' is '-1'"));
  BOOST_TEST(contains(get_parse_error("[3,1,15]", "3"), "field 'route' is not a list"));
  BOOST_TEST(contains(get_parse_error("[3,1,", "[[3],1,"), "field 'route' is not a scalar value"));
  BOOST_TEST(contains(get_parse_error("[3,1,", "[{},1,"), "field 'route' is not a scalar value"));
  BOOST_TEST(contains(get_parse_error("-5,0,", "0,"), "field 'sliders' takes 3 items, and has 2"));
  BOOST_TEST(contains(get_parse_error("charge", "nap"), "one of: flee, hold, charge"));
}

BOOST_AUTO_TEST_CASE(a_list_of_65000_enum_names_round_trips) {
  const auto game = create_rules();
  const Command command = make_command(*game, March{.plans = std::vector(65'000, Stance::charge)});
  BOOST_TEST((CommandScript(game->schema, format_command_line(game->schema, 1, command))
                  .get_commands(1)[0] == command));
}

BOOST_AUTO_TEST_CASE(a_recording_stores_list_commands_and_bisect_finds_a_changed_item) {
  World world(create_rules(), 1, {.threads = 1});
  const Command command = make_command(*world.rules(), make_sample_march());
  const Recording intact(record_command(world, command, 6));
  BOOST_TEST((intact.get_schema() == world.schema()));
  BOOST_TEST((read_first_commands(intact) == std::vector{command}));
  BOOST_TEST(!bisect(intact, make_march_catalog()));

  world = World(create_rules(), 1, {.threads = 1});
  const Recording poked(record_command(world, command, 3, [](World& simulation) {
    const ColumnRef wages = simulation.schema().column_named("armies@wages", "value");
    if (simulation.clock().step == 2) probe_of(simulation).poke(wages, 0, 65'536);
  }));
  const auto desync = bisect(poked, make_march_catalog());
  BOOST_TEST(desync.value().step == 2U);
}

BOOST_AUTO_TEST_CASE(shrink_removes_irrelevant_items_and_characters) {
  World world(create_rules(), 1, {.threads = 1});
  March order = make_sample_march();
  order.route = {{1}, {2}, {3}, {4}, swamp, {5}};
  const ShrinkResult shrunk =
      shrink(record_command(world, make_command(*world.rules(), order), 3),
             make_thread_launcher(make_march_catalog()), make_march_catalog());
  // The army removes one item from its route before the invariant runs.
  const std::string line = format_command_line(
      world.schema(), 1, read_first_commands(Recording(shrunk.recording)).at(0));
  BOOST_TEST(contains(line, R"("banner":"\u00c9","route":[4,13],"sliders":[-5,0,300],"note":"",)"));
  BOOST_TEST(contains(line, R"("plans":[],"rests":[],"army":2,"escorts":[],"wages":[],)"));
}

BOOST_AUTO_TEST_CASE(enums_in_commands_variables_and_lists_migrate_by_name) {
  World old(build_rules(define_moods<OldMood>), 1, {.threads = 1});
  const Feel<OldMood> feel{OldMood::angry, {OldMood::calm, OldMood::angry}};
  const Recording recording(record_command(old, make_command(*old.rules(), feel), 1));
  World current(build_rules(define_moods<NewMood>), 1, {.threads = 1});
  const std::vector commands{make_command(
      *current.rules(), Feel<NewMood>{NewMood::angry, {NewMood::calm, NewMood::angry}})};
  current.step(commands);

  MemorySink sink;
  write_save(old, sink, old.workers());
  const Loaded loaded = load_world(current.rules(), Save(memory_source(std::move(sink.bytes))));
  BOOST_TEST(loaded.world.fingerprint() == current.fingerprint());
  const ColumnRef next = current.schema().column_named("world@next", "value");
  BOOST_TEST(cell_text(loaded.world, next, read_cell(loaded.world, next, 0)) == "calm");

  BOOST_TEST(!find_incompatibilities(recording, *current.rules()).empty());
  const TemporaryDirectory directory;
  rerecord_commands(recording, Catalog{{{"test", "", define_moods<NewMood>}}},
                    directory.get_path("new.mkr"));
  BOOST_TEST((read_first_commands(Recording(directory.get_path("new.mkr"))) == commands));
}

BOOST_AUTO_TEST_CASE(an_attached_game_accepts_commands_with_lists_and_many_fields) {
  Attach<Convoy> builder("convoys");
  builder.start([](std::uint64_t /*seed*/) { return Convoy(); });
  builder.step([](Convoy& /*state*/) {});
  builder.command<Convoy>("send", [](Convoy& state, const Convoy& order) { state = order; });
  const auto game = std::move(builder).finish();
  Convoy order{"salt", {4, -2}};
  order.loads.back() = 9;
  order.moods.back() = OldMood::angry;
  const std::string line = format_command_line(game->schema, 1, command_for(*game, order));
  BOOST_TEST(contains(line, R"("loads[11]":9,"stops":[4,-2],"moods":["calm",)"));

  const auto simulation = game->create(1, {});
  const CommandWire wire(game->schema);
  simulation->step(wire.decode(wire.encode(CommandScript(game->schema, line).get_commands(1))));
  const Convoy& state = state_of<Convoy>(*simulation);
  BOOST_TEST((state.name == order.name));
  BOOST_TEST((state.stops == order.stops));
  BOOST_TEST((state.loads == order.loads));
  BOOST_TEST((state.moods == order.moods));
  std::string shorter = line;
  shorter.erase(shorter.find("\"calm\","), 7);
  BOOST_TEST((simulation->step(CommandScript(game->schema, shorter).get_commands(1))[0] ==
              Outcome::rejected));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::marches
