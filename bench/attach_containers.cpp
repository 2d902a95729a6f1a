// Recording and rolling back each kind of container, in C++.

#include <entt/entity/registry.hpp>
#include <mka/attach/entt.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/watch.hpp>

#include "attach_objects.hpp"

namespace mka::bench::objects {

void describe(Describe<Motion>& motion) {
  motion.field("x", &Motion::x).field("y", &Motion::y).field("z", &Motion::z);
  motion.field("speed_x", &Motion::speed_x).field("speed_y", &Motion::speed_y);
  motion.field("speed_z", &Motion::speed_z)
      .field("age", &Motion::age)
      .field("phase", &Motion::phase);
}

void describe(Describe<Status>& status) {
  status.field("id", &Status::id).field("health", &Status::health);
  status.field("flags", &Status::flags).field("kind", &Status::kind);
}

void describe(Describe<Record>& record) {
  record.field("motion", &Record::motion).field("status", &Record::status);
}

namespace {

struct RegistryWorld {
  std::int32_t tick = 0;
  entt::registry registry;

  explicit RegistryWorld(std::size_t count) {
    std::minstd_rand random(1);
    for (std::uint32_t id = 0; id < count; ++id) {
      const Record record = make_record(id, random);
      const entt::entity entity = registry.create();
      registry.emplace<Motion>(entity, record.motion);
      registry.emplace<Status>(entity, record.status);
    }
  }

  void move_objects() {
    for (Motion& motion : registry.storage<Motion>()) move_object(motion, tick % 6);
  }
  /// Calls `copy(page, bytes)` for each page of each storage.
  template <class Copy>
  void for_each_page(const Copy& copy) {
    const auto visit_pages = [&](auto& storage) {
      constexpr std::size_t page_size = entt::component_traits<Motion>::page_size;
      for (std::size_t first = 0; first < storage.size(); first += page_size) {
        auto* const page = storage.raw()[first / page_size];
        copy(page, std::min(page_size, storage.size() - first) * sizeof *page);
      }
    };
    visit_pages(registry.storage<Motion>());
    visit_pages(registry.storage<Status>());
  }
  void save(Record* records) {
    auto* out = reinterpret_cast<std::byte*>(records);
    for_each_page([&](void* page, std::size_t size) { std::memcpy(out, page, size), out += size; });
  }
  void load(const Record* records) {
    const auto* in = reinterpret_cast<const std::byte*>(records);
    for_each_page([&](void* page, std::size_t size) { std::memcpy(page, in, size), in += size; });
  }
};

void describe_state(Describe<RegistryWorld>& state) {
  auto registry =
      describe_registry(state.value("tick", &RegistryWorld::tick), &RegistryWorld::registry);
  registry.component<Motion>("motion");
  registry.component<Status>("status");
}

template <Container container>
void describe_state(Describe<World<container>>& state) {
  using State = World<container>;
  state.value("tick", &State::tick);
  const auto add_table = [&](const auto& source) {
    state.table("objects", source).field("record", &Object::record);
    state.fixed_size("objects");
  };
  if constexpr (container == Container::vector) {
    add_table([](State& world) -> auto& { return *world.objects; });
  } else if constexpr (container == Container::pointers) {
    add_table([](State& world) -> auto& {
      static std::span<Object*> pointers;
      return pointers = {world.pointers, world.count};
    });
  } else {
    add_table(linked(&State::first, &Object::next));
  }
}

void end_named_part(const char* name) { end_part(name); }

template <class State>
std::unique_ptr<Simulation> create_driven_game(std::size_t count) {
  Attach<State> game("objects");
  Describe<State> state = game.state();
  describe_state(state);
  game.start([=](std::uint64_t /*seed*/) { return std::make_unique<State>(count); });
  game.step([](State& world) { run_tick(world); });
  game.restorable();
  return std::move(game).finish()->create(1, {.threads = 1});
}

template <class State>
void benchmark_container() {
  for (const std::size_t count : object_counts) {
    for (const Job job : {Job::step, Job::two_parts}) {
      State state(count);
      Watch watch("objects", state, [](Describe<State>& fields) { describe_state(fields); },
                  {.record = get_scratch_path("objects.mkr")});
      report_job<State>(job == Job::step ? "a recorded step" : "with two parts", job, count, [&] {
        run_tick(state, job == Job::step ? nullptr : end_named_part);
        watch.tick();
      });
    }
    const auto game = create_driven_game<State>(count);
    {
      Recorder recorder(get_scratch_path("driven.mkr"), *game);
      report_job<State>("a recorded step of a driven game", Job::step, count,
                        [&] { recorder.step(); });
    }
    const auto rollback_game = create_driven_game<State>(count);
    Rewinder rewinder(*rollback_game, {.steps = checkpoint_count - 1});
    for (int step = 0; step < 4; ++step) rewinder.step();
    report_job<State>("a rollback", Job::rollback, count, [&] {
      rewinder.rewind_to(rewinder.last_step() - 3);
      for (int step = 0; step < 4; ++step) rewinder.step();
    });
    report_job<State>("a rollback with separate calls to keep", Job::rollback, count, [&] {
      rewinder.rewind_to(rewinder.last_step() - 3);
      for (int step = 0; step < 4; ++step) {
        rollback_game->step();
        rewinder.keep();
      }
    });
  }
}

const Benchmark vector{"attach/containers/vector", "A vector of objects",
                       benchmark_container<World<Container::vector>>};
const Benchmark pointers{"attach/containers/pointers", "A vector of pointers",
                         benchmark_container<World<Container::pointers>>};
const Benchmark list{"attach/containers/list", "A linked list",
                     benchmark_container<World<Container::list>>};
const Benchmark registry{"attach/containers/entt", "An EnTT registry",
                         benchmark_container<RegistryWorld>};

}  // namespace
}  // namespace mka::bench::objects
