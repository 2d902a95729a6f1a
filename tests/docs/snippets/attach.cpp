// The code blocks of docs/attach.md.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/attach.hpp>
#include <mka/catalog.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/load_game.hpp>
#include <mka/save/save.hpp>
#include <mka/watch.hpp>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

namespace docs::attach {

struct Point {
  float x = 0;
  float y = 0;
};

struct Unit {
  std::uint32_t id = 0;
  std::int32_t hp = 0;
  Point position;
  std::vector<Point> orders;
  Unit* target = nullptr;
  const char* title = "";
};

enum class Kind : std::uint8_t { ball, box };
enum class Weapon : std::uint8_t { sword, bow };
enum class OrderKind : std::uint8_t { attack, hold };

struct Body {
  Kind kind = Kind::ball;
  Body* next = nullptr;
};

struct Battle {
  std::uint64_t rng = 0;
  std::vector<Unit> units;
  std::vector<Body> bodies;

  void rebuild_grid();
};

struct Scene {
  Body* first_body = nullptr;

  void clear();
  Body& create_body(Kind kind);
};

struct March {
  std::uint32_t unit = 0;
  Point to;
};

Battle create_battle();
bool is_running();
void move_units(Battle& battle);
void resolve_combat(Battle& battle);
void render_battle(const Battle& battle);
void define_game(mka::Attach<Battle>& game);

void describe(mka::Describe<Point>& point) { point.field("x", &Point::x).field("y", &Point::y); }

void describe(mka::Describe<Battle>& state) {
  state.value("rng", &Battle::rng);
  state.table("units", &Battle::units, mka::key("id", &Unit::id))
      .field("hp", &Unit::hp)
      .field("position", &Unit::position)  // The columns position.x and position.y.
      .field("orders", &Unit::orders)      // A list: the table units@orders.
      .pointer("target", &Unit::target, "units");
}

void run_battle() {
  Battle battle = create_battle();
  mka::Watch watch("battle", battle);  // Create it before the first tick.
  while (is_running()) {
    mka::begin_tick();  // Optional.
    move_units(battle);
    mka::end_part("move");  // Optional.
    resolve_combat(battle);
    mka::end_part("fight");
    watch.tick();
  }
}

void load_saved_state();

void roll_back(mka::Watch& watch) {
  watch.set_max_rewind(8);

  const std::uint64_t saved_tick = watch.get_tick_count();
  watch.tick();
  load_saved_state();
  watch.rewind_to(saved_tick);
}

void describe_scene(mka::Describe<Scene>& state) {
  const auto visit = [](Scene& scene, mka::AddItem add) {
    for (Body* body = scene.first_body; body != nullptr; body = body->next) add(*body);
  };
  const auto rebuild = [](Scene& scene, const mka::SavedItems& saved) {
    scene.clear();
    for (std::size_t row = 0; row < saved.size(); ++row) {
      saved.fill(row, scene.create_body(saved.field<Kind>(row, "kind")));
    }
  };
  state.table("bodies", mka::items<Body>(visit, rebuild)).field("kind", &Body::kind);
}

void record_session(std::uint64_t seed, std::uint32_t player) {
  const mka::Catalog catalog{{{"battle", "Our game", mka::attach(define_game)}}};
  const auto definition = catalog.define("battle");
  const auto game = definition->create(seed, {});
  mka::Recorder recorder("session.mkr", *game, {.new_game = true});

  const std::vector commands{mka::command_for(*definition, March{7, {1, 2}}, player)};
  recorder.step(commands);
  render_battle(mka::state_of<Battle>(*game));
}

void declare_restorable(mka::Attach<Battle>& game) {
  game.restorable([](Battle& battle) { battle.rebuild_grid(); });
}

void save_and_load(const mka::Catalog& catalog, std::unique_ptr<mka::Simulation>& game) {
  mka::write_save(*game, "quick.mks", game->workers());
  game = mka::load_game(catalog, mka::Save("quick.mks")).simulation;
}

void describe_derived_members(mka::Describe<Battle>& state) {
  state.table("units", &Battle::units).field("title", &Unit::title).derived("title");
  state.table("bodies", &Battle::bodies).field("kind", &Body::kind);
  state.fixed_size("bodies");
}

void declare_migration(mka::Attach<Battle>& game) {
  game.migration("delays are in seconds, and there is a guard", [](mka::AttachedMigrator& save) {
    save.convert_column<int>("units", "delay", [](int ticks) { return ticks / 60.0; });
    const mka::SavedTable units = save.get_table("units");
    for (const mka::SavedRow& unit : units.get_rows()) {
      if (unit.get<std::string>("weapon") == "sling") unit.set("weapon", Weapon::bow);
    }
    const mka::SavedRow guard = units.add_row();
    guard.set("id", 1000);
    guard.get_list("orders").add_row().set("kind", OrderKind::hold);
    save.get_world().set("leader", guard);
  });
}

struct Board {
  std::int32_t score = 0;
};

struct Key {
  std::int32_t code = 0;
};

constexpr std::int32_t quit_key = -1;

/// Plays until the game ends or `read_key` returns `quit_key`.
void run_main_loop(Board& board, std::uint64_t seed, const std::function<std::int32_t()>& read_key);

class Session {
 public:
  explicit Session(std::uint64_t seed) : thread_([this, seed] { run_game(seed); }) {
    is_idle_.acquire();
  }
  ~Session() {
    while (!has_ended_) send_key(quit_key);
    thread_.join();
  }

  /// Resumes the game, and returns when it reads the next key or ends.
  void send_key(std::int32_t key) {
    if (has_ended_) return;
    key_ = key;
    has_key_.release();
    is_idle_.acquire();
  }

  Board board;

 private:
  void run_game(std::uint64_t seed) {
    run_main_loop(board, seed, [this] {  // Replaces the game's blocking read.
      is_idle_.release();
      has_key_.acquire();
      return key_;
    });
    has_ended_ = true;
    is_idle_.release();
  }

  std::int32_t key_ = 0;
  bool has_ended_ = false;
  std::binary_semaphore has_key_{0};
  std::binary_semaphore is_idle_{0};
  std::thread thread_;  // Last, because it uses the other members.
};

void describe(mka::Describe<Board>& board) { board.field("score", &Board::score); }
void describe(mka::Describe<Key>& key) { key.field("code", &Key::code); }

void define_blocking_game(mka::Attach<Session>& game) {
  game.state().value("board", &Session::board);
  game.start([](std::uint64_t seed) { return std::make_unique<Session>(seed); });
  game.command<Key>("key", [](Session& session, const Key& key) { session.send_key(key.code); });
  game.step([](Session&) {});
}

}  // namespace docs::attach
