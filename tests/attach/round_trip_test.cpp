// Games that change at random, with every kind of state that a description takes.

#include <boost/test/unit_test.hpp>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <mka/replay/rewind.hpp>
#include <queue>
#include <random>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "attach/games.hpp"

namespace mka::test::round_trip_test {
namespace {

struct Point {
  float x = 0;
  double y = 0;
  bool operator==(const Point&) const = default;
};
void describe(Describe<Point>& point) { point.field("x", &Point::x).field("y", &Point::y); }

struct Route {
  std::string name;
  std::vector<Point> stops;
  bool operator==(const Route&) const = default;
};
void describe(Describe<Route>& route) {
  route.field("name", &Route::name).field("stops", &Route::stops);
}

enum class Mood : std::int8_t { grim = -1, calm };

struct Values {
  bool flag = false;
  char letter = 0;
  long count = 0;
  Mood mood = Mood::calm;
  std::array<Point, 2> corners = {};
  std::array<std::int16_t, 40> history = {};
  std::optional<Route> route;
  std::variant<std::monostate, int, Route> task;
  std::deque<Route> plans;
  std::vector<bool> bits;
  std::forward_list<std::pair<int, std::string>> log;
  std::queue<int> queue;
  std::set<int> set;
  std::map<std::string, std::vector<int>> map;
  std::unordered_map<int, Point> hashed;
  std::unordered_set<std::string> tags;
  std::string blob;
  bool operator==(const Values&) const = default;
};
void describe(Describe<Values>& values) {
  values.field("flag", &Values::flag)
      .field("letter", &Values::letter)
      .field("count", &Values::count)
      .field("mood", &Values::mood)
      .field("corners", &Values::corners)
      .field("history", &Values::history)
      .field("route", &Values::route)
      .field("task", &Values::task)
      .field("plans", &Values::plans)
      .field("bits", &Values::bits)
      .field("log", &Values::log)
      .field("queue", &Values::queue)
      .field("set", &Values::set)
      .field("map", &Values::map)
      .field("hashed", &Values::hashed)
      .field("tags", &Values::tags)
      .bytes("blob", &Values::blob, [](Values& to, std::string_view bytes) { to.blob = bytes; });
}

void mutate_values(Values& values, std::mt19937& random) {
  const int number = static_cast<int>(random() % 7) - 3;
  const std::string text(random() % 30, static_cast<char>('a' + number));
  const Point point{static_cast<float>(number), 0.1 * number};
  const Route route{text, std::vector<Point>(random() % 3, point)};
  const bool is_empty = random() % 4 == 0;
  values.flag = is_empty;
  values.letter = static_cast<char>(number);
  values.count = number;
  values.mood = is_empty ? Mood::grim : Mood::calm;
  values.corners[random() % 2] = point;
  values.history[random() % 40] = static_cast<std::int16_t>(number);
  values.route = is_empty ? std::nullopt : std::optional(route);
  if (number == 0) values.task = {};
  if (number < 0) values.task = number;
  if (number > 0) values.task = route;
  is_empty ? values.plans.clear() : values.plans.push_front(route);
  values.bits.push_back(is_empty);
  values.log.emplace_front(number, text);
  values.queue.push(number);
  if (values.set.erase(number) == 0) values.set.insert(number);
  values.map[text].push_back(number);
  if (values.hashed.erase(number) == 0) values.hashed[number] = point;
  values.tags.insert(text);
  values.blob = text + '\0' + text;
}

struct Thing {
  int id = 0;
  Values values;
  std::unique_ptr<Point> extra;
  Thing* boss = nullptr;
  std::vector<Thing*> friends;
  std::unordered_set<Thing*> enemies;
};

struct Modern {
  std::mt19937 random;
  int next_id = -2;
  Values values;
  std::list<std::unique_ptr<Thing>> things;
  std::map<Thing*, int> scores;
};
void describe(Describe<Modern>& state) {
  state.value("random", &Modern::random)
      .value("next_id", &Modern::next_id)
      .value("all", &Modern::values);
  state.pointer("scores", &Modern::scores, "things");
  state.table("things", &Modern::things, key("id", &Thing::id))
      .field("values", &Thing::values)
      .field("extra", &Thing::extra)
      .pointer("boss", &Thing::boss, "things")
      .pointer("friends", &Thing::friends, "things")
      .pointer("enemies", &Thing::enemies, "things");
}

void step_modern_game(Modern& game) {
  auto& random = game.random;
  mutate_values(game.values, random);
  game.things.push_back(std::make_unique<Thing>());
  game.things.back()->id = game.next_id++;
  const auto pick_thing = [&] {
    return std::next(game.things.begin(), static_cast<int>(random() % game.things.size()));
  };
  Thing& thing = **pick_thing();
  mutate_values(thing.values, random);
  thing.extra = thing.extra ? nullptr : std::make_unique<Point>(Point{1, 2});
  thing.boss = pick_thing()->get();
  thing.friends.push_back(pick_thing()->get());
  thing.enemies.insert(pick_thing()->get());
  ++game.scores[&thing];
  if (random() % 3 != 0) return;
  const auto erased = pick_thing();
  for (const auto& other : game.things) {
    if (other->boss == erased->get()) other->boss = nullptr;
    std::erase(other->friends, erased->get());
    other->enemies.erase(erased->get());
  }
  game.scores.erase(erased->get());
  game.things.erase(erased);
}

// An old C game.

struct Info {
  int speed;
};
const Info infos[] = {{1}, {2}, {3}};
int think_wander(int iteration) { return iteration; }
int think_chase(int iteration) { return 2 * iteration; }

struct Tile {
  char name[6];
  unsigned lit : 1;
  int height : 5;
};
struct Thinker {
  Thinker* next;
  int (*think)(int);
  enum Kind { monster, door } kind;
};
struct Monster {
  Thinker thinker;
  const Info* info;
  Tile* tile;
};
struct Door {
  Thinker thinker;
  int tag;
  union {
    int wait;
    float speed;
  };
};
struct Shot {
  bool live;
  Thinker* by;
};
void describe(Describe<Monster>& monster) {
  monster.constant("info", &Monster::info, infos).pointer("tile", &Monster::tile, "tiles");
}
void describe(Describe<Door>& door) {
  door.field("tag", &Door::tag)
      .when("wait", [](Door& it) { return it.tag == 0 ? &it.wait : nullptr; })
      .when("speed", [](Door& it) { return it.tag == 1 ? &it.speed : nullptr; });
}

std::uint32_t rng_state = 0;
Tile tiles[3][4];
Thinker* thinkers = nullptr;
Shot shots[8];
std::deque<Monster> monsters;
std::deque<Door> doors;

std::uint32_t draw_random(std::uint32_t bound) {
  return (rng_state = rng_state * 1'664'525 + 1'013'904'223) / 65'536 % bound;
}

Thinker& create_thinker(Thinker::Kind kind) {
  return kind == Thinker::door ? doors.emplace_back().thinker : monsters.emplace_back().thinker;
}

void describe_old_game(Describe<Globals> state) {
  state.value("dice", &rng_state);
  state.table("tiles", &tiles)
      .text("name", &Tile::name)
      .field(
          "lit", [](Tile& tile) { return tile.lit != 0; },
          [](Tile& tile, bool lit) { tile.lit = lit; })
      .field(
          "height", [](Tile& tile) -> int { return tile.height; },
          [](Tile& tile, int to) { tile.height = to; });
  const auto relink = [](Globals& /*none*/, const SavedItems& saved) {
    thinkers = nullptr;
    monsters.clear();
    doors.clear();
    Thinker** end = &thinkers;
    for (std::size_t row = 0; row < saved.size(); ++row, end = &(*end)->next) {
      *end = &create_thinker(saved.field<Thinker::Kind>(row, "kind"));
      saved.fill(row, **end);
    }
  };
  state.table("thinkers", linked(&thinkers, &Thinker::next, relink))
      .field("kind", &Thinker::kind)
      .one_of("think", &Thinker::think, {think_wander, think_chase})
      .when("monster",
            [](Thinker& it) {
              return it.kind == Thinker::monster ? reinterpret_cast<Monster*>(&it) : nullptr;
            })
      .when("door", [](Thinker& it) {
        return it.kind == Thinker::door ? reinterpret_cast<Door*>(&it) : nullptr;
      });
  state.table("shots", pool(&shots, &Shot::live)).pointer("by", &Shot::by, "thinkers");
}

void start_old_game(std::uint64_t seed) {
  rng_state = static_cast<std::uint32_t>(seed);
  std::memset(tiles, 0, sizeof tiles);
  std::memset(shots, 0, sizeof shots);
  thinkers = nullptr;
  monsters.clear();
  doors.clear();
}

void step_old_game() {
  Tile& tile = tiles[draw_random(3)][0];
  tile.lit = draw_random(2);
  tile.height = static_cast<int>(draw_random(16)) - 8;
  std::strcpy(tile.name, draw_random(2) == 0 ? "water" : "ice");
  const auto kind = static_cast<Thinker::Kind>(draw_random(2));
  Thinker& thinker =
      create_thinker(kind) = {thinkers, draw_random(2) == 0 ? think_wander : think_chase, kind};
  thinkers = &thinker;
  if (kind == Thinker::monster) {
    monsters.back().info = &infos[draw_random(3)];
    monsters.back().tile = &tiles[2][draw_random(4)];
  } else if ((doors.back().tag = static_cast<int>(draw_random(2))) == 0) {
    doors.back().wait = 7;
  } else {
    doors.back().speed = 0.5F;
  }
  Shot& shot = shots[draw_random(8)];
  if (shot.live) rng_state += static_cast<std::uint32_t>(shot.by->think(3));
  shot = {!shot.live, &thinker};
}

/// Saves and loads after each step, and expects the fingerprints of an uninterrupted run.
void expect_deterministic_reloads(
    const Definition& definition, std::uint64_t seed,
    const std::function<void(const Simulation&, const Simulation&)>& compare) {
  constexpr int steps = 25;
  std::vector<std::uint64_t> expected_fingerprints;
  for (const auto game = definition.create(seed, {}); expected_fingerprints.size() < steps;) {
    game->step();
    expected_fingerprints.push_back(game->fingerprint());
    BOOST_TEST_REQUIRE(game->fingerprint() == compute_digest(*game, game->workers()).fingerprint);
  }
  auto game = definition.create(seed, {});
  for (const std::uint64_t fingerprint : expected_fingerprints) {
    game->step();
    BOOST_TEST_REQUIRE(game->fingerprint() == fingerprint);
    auto loaded = load_game(definition, write_memory_save(*game)).simulation;
    compare(*game, *loaded);
    game = std::move(loaded);
  }
}

/// Rewinds after every fifth step, and expects the repeated steps to have the same fingerprints.
void expect_deterministic_rewinds(const Definition& definition, std::uint64_t seed) {
  const auto game = definition.create(seed, {});
  const void* const structs = get_attached_game(*game);
  Rewinder rewinder(*game);
  std::vector<std::uint64_t> fingerprints_by_step{game->fingerprint()};
  for (std::size_t iteration = 1; iteration <= 40; ++iteration) {
    game->step();
    const auto checkpoint = rewinder.keep();
    BOOST_TEST_REQUIRE(!find_validation_error(*checkpoint));
    const auto step = static_cast<std::size_t>(game->clock().step);
    if (step == fingerprints_by_step.size()) fingerprints_by_step.push_back(game->fingerprint());
    BOOST_TEST_REQUIRE(compute_digest(*checkpoint, game->workers()).fingerprint ==
                       fingerprints_by_step[step]);
    if (iteration % 5 == 0) rewinder.rewind_to(step - 1 - iteration % 3);
  }
  BOOST_TEST(get_attached_game(*game) == structs);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(round_trip)

BOOST_AUTO_TEST_CASE(standard_types_and_pointers_round_trip) {
  const auto definition = define_attached_game<Modern>([](Attach<Modern>& game) {
    game.start([](std::uint64_t seed) {
      auto state = std::make_unique<Modern>();
      state->random.seed(static_cast<std::uint32_t>(seed));
      return state;
    });
    game.step(step_modern_game);
    game.restorable();
  });
  const auto is_same_thing = [](const auto& a, const auto& b) {
    const auto get_id = [](const Thing* thing) { return thing == nullptr ? -99 : thing->id; };
    return a->id == b->id && a->values == b->values && !a->extra == !b->extra &&
           get_id(a->boss) == get_id(b->boss) &&
           std::ranges::equal(a->friends, b->friends, {}, get_id, get_id) &&
           a->enemies.size() == b->enemies.size();
  };
  for (const std::uint64_t seed : {1, 2}) {
    expect_deterministic_rewinds(*definition, seed);
    expect_deterministic_reloads(*definition, seed, [&](const Simulation& a, const Simulation& b) {
      BOOST_TEST((state_of<Modern>(a).values == state_of<Modern>(b).values));
      BOOST_TEST(std::ranges::equal(state_of<Modern>(a).things, state_of<Modern>(b).things,
                                    is_same_thing));
    });
  }
}

BOOST_AUTO_TEST_CASE(c_style_globals_round_trip) {
  const auto definition = define_attached_game<Globals>([](Attach<Globals>& game) {
    describe_old_game(game.state());
    game.start(start_old_game);
    game.step(step_old_game);
    game.restorable();
  });
  for (const std::uint64_t seed : {1, 2, 3}) {
    expect_deterministic_rewinds(*definition, seed);
    expect_deterministic_reloads(
        *definition, seed, [](const Simulation& old, const Simulation& /*loaded*/) {
          BOOST_TEST(
              contains(catch_error_message(ErrorKind::usage, [&] { state_of<Globals>(old); }),
                       "taken over"));
          BOOST_TEST(monsters.size() + doors.size() == old.clock().step);
        });
  }
}

BOOST_AUTO_TEST_CASE(a_failed_restore_leaves_the_game_unchanged) {
  const auto define_game = [](bool restorable) {
    return define_attached_game<Point>([restorable](Attach<Point>& game) {
      game.step([](Point& point) { point = {point.x + 1, point.y + 2}; });
      if (!restorable) return;
      game.restorable([](Point& point) {
        if (point.x == 1) throw std::runtime_error("not that one");
        if (point.x == 2) point.y = 0;
      });
    });
  };
  const auto game = define_game(true)->create(1, {});
  Rewinder rewinder(*game);
  while (game->clock().step < 3) {
    game->step();
    rewinder.keep();
  }
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { rewinder.rewind_to(1); }),
                      "not that one"));
  BOOST_TEST(contains(catch_error_message(ErrorKind::game, [&] { rewinder.rewind_to(2); }),
                      "differs from the checkpoint"));
  BOOST_TEST((state_of<Point>(*game) == Point{3, 6}));
  BOOST_TEST(game->clock().step == 3U);
  BOOST_TEST(game->fingerprint() == rewinder.at(3)->fingerprint());

  const auto driven = define_game(false)->create(1, {});
  BOOST_TEST(
      contains(catch_error_message(ErrorKind::usage, [&] { driven->restore(*driven->keep()); }),
               "Make the game restorable"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace mka::test::round_trip_test
