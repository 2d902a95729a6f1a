// The cost of a game that creates and destroys objects in each step, and the memory of a game.

#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <mka/attach.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/rewind.hpp>

#include "attach_objects.hpp"

namespace mka::bench::objects {
namespace {

struct KeyedObject : Motion, Status {
  const void* sprite = nullptr;  ///< Not described.
};

struct ChurnWorld {
  std::int32_t tick = 0;
  std::vector<KeyedObject> objects;

  explicit ChurnWorld(std::size_t count) {
    std::minstd_rand random(1);
    while (objects.size() < count) add_object(objects.size(), random);
  }

  void add_object(std::size_t id, std::minstd_rand& random) {
    const Record record = make_record(static_cast<std::uint32_t>(id), random);
    objects.push_back({record.motion, record.status});
  }
  void move_objects() {
    for (KeyedObject& object : objects) move_object(object, tick % 6);
    std::minstd_rand random(static_cast<std::uint32_t>(tick) * 7'919 + 1);
    const std::size_t next_id = objects.back().id + std::size_t{1};
    objects.erase(objects.begin() + static_cast<std::ptrdiff_t>(random() % objects.size()));
    add_object(next_id, random);
  }
  void save(Record* out) const {
    for (const KeyedObject& object : objects) *out++ = {object, object};
  }
  void load(const Record* in) {
    for (KeyedObject& object : objects) object = {in->motion, in->status}, ++in;
  }
};

std::unique_ptr<Simulation> create_churn_game(const std::shared_ptr<ChurnWorld>& world) {
  Attach<ChurnWorld> game("churn");
  auto fields = game.state()
                    .value("tick", &ChurnWorld::tick)
                    .table("objects", &ChurnWorld::objects, key("id", &Status::id));
  fields.field("x", &Motion::x).field("y", &Motion::y).field("z", &Motion::z);
  fields.field("speed_x", &Motion::speed_x).field("speed_y", &Motion::speed_y);
  fields.field("speed_z", &Motion::speed_z)
      .field("age", &Motion::age)
      .field("phase", &Motion::phase);
  fields.field("health", &Status::health)
      .field("flags", &Status::flags)
      .field("kind", &Status::kind);
  game.set_start([=](std::uint64_t /*seed*/) { return world; });
  game.step([](ChurnWorld& state) { run_tick(state); });
  game.restorable();
  return std::move(game).finish()->create(1, {.threads = 1});
}

double measure_resident_bytes() {
  malloc_trim(0);
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void benchmark_churn() {
  for (const std::size_t count : {1'000U, 30'000U}) {
    const auto recorded_game = create_churn_game(std::make_shared<ChurnWorld>(count));
    Recorder recorder(get_scratch_path("churn.mkr"), *recorded_game);
    report_job<ChurnWorld>("a recorded step", Job::step, count, [&] { recorder.step(); }, false);

    const auto game = create_churn_game(std::make_shared<ChurnWorld>(count));
    Rewinder rewinder(*game, {.steps = checkpoint_count - 1});
    const auto run_four_steps = [&] {
      for (int step = 0; step < 4; ++step) rewinder.step();
    };
    const auto roll_back = [&] {
      rewinder.rewind_to(rewinder.last_step() - 3);
      run_four_steps();
    };
    run_four_steps();
    report_job<ChurnWorld>("a rollback", Job::rollback, count, roll_back, false);
  }
}

void benchmark_memory() {
  constexpr std::size_t count = 2'000'000;
  const auto world = std::make_shared<ChurnWorld>(count);
  const double initial_bytes = measure_resident_bytes();
  const auto report_memory = [&](const std::string& label) {
    report_ratio(label, {"MKA", measure_resident_bytes() - initial_bytes, Unit::bytes},
                 {"described", count * sizeof(Record), Unit::bytes}, make_max_ratio(2));
  };
  const auto game = create_churn_game(world);
  report_memory("two million objects");
  const auto checkpoint = game->keep();
  report_memory("with a checkpoint");
}

const Benchmark churn{"attach/churn",
                      "A vector with ids, with one removal and one new object in each step",
                      benchmark_churn};
const Benchmark memory{"attach/memory", "The memory that attaching adds", benchmark_memory};

}  // namespace
}  // namespace mka::bench::objects
