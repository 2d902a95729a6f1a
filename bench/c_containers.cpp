// Recording and rolling back each kind of container, through the C API.

#include <mka.h>

#include <cstddef>

#include "attach_objects.hpp"

namespace mka::bench::objects {
namespace {

std::size_t started_object_count = 0;

void require_success(mka_status status) { require_true(status == MKA_OK, "the C call succeeds"); }

template <Container container>
void describe_world(mka_item* state) {
  using State = World<container>;
  const auto make_place = [](const char* name, int type, std::size_t size, std::size_t offset,
                             std::size_t struct_size) {
    return mka_place{name, type, 0, size, offset, struct_size, nullptr};
  };
  const mka_place tick = make_place("tick", MKA_I32, 4, offsetof(State, tick), sizeof(State));
  const mka_place count = make_place("count", MKA_U32, 4, offsetof(State, count), sizeof(State));
  const mka_place first =
      make_place("objects", MKA_POINTER, sizeof(void*), offsetof(State, first), sizeof(State));
  const mka_place next =
      make_place("next", MKA_POINTER, sizeof(void*), offsetof(Object, next), sizeof(Object));
  const auto visit_pointers = [](void* owner, mka_sink* sink) {
    mka_add_pointers(sink, static_cast<State*>(owner)->pointers, static_cast<State*>(owner)->count);
  };
  mka_field(state, &tick);
  mka_item* const items =
      container == Container::vector ? mka_counted(state, &first, &count, sizeof(Object))
      : container == Container::list ? mka_list(state, &first, &next)
                                     : mka_table(state, "objects", sizeof(Object), visit_pointers);
  const mka_place members{"members",      MKA_I32, 1, sizeof(Record), offsetof(Object, record),
                          sizeof(Object), nullptr};
  mka_field(items, &members);
  mka_fixed_size(state, "objects");
}

template <Container container>
void define_world(mka_game* game) {
  using State = World<container>;
  describe_world<container>(mka_state(game, sizeof(State)));
  mka_on_start(
      game, [](std::uint64_t, const mka_game*) -> void* { return new State(started_object_count); },
      [](void* state) { delete static_cast<State*>(state); }, __FILE__, __LINE__);
  mka_on_step(game, [](void* state) { run_tick(*static_cast<State*>(state)); }, __FILE__, __LINE__);
  mka_restorable(game, nullptr, __FILE__, __LINE__);
}

void end_c_part(const char* name) { mka_end_part(name, __FILE__, __LINE__); }

template <Container container>
void benchmark_c_container() {
  using State = World<container>;
  const std::string path = get_scratch_path("objects.mkr").string();
  for (const std::size_t count : object_counts) {
    for (const Job job : {Job::step, Job::two_parts}) {
      State state(count);
      const mka_watch_options options{path.c_str(), 0, 0, nullptr};
      mka_watch* watch = nullptr;
      require_success(mka_watch_start(&watch, "objects", &state, sizeof state,
                                      describe_world<container>, &options));
      report_job<State>(job == Job::step ? "a recorded step" : "with two parts", job, count, [&] {
        run_tick(state, job == Job::step ? nullptr : end_c_part);
        require_success(mka_tick(watch));
      });
      require_success(mka_watch_close(watch));
    }
    started_object_count = count;
    const mka_program program{"objects", "", define_world<container>};
    mka_sim* sim = nullptr;
    require_success(mka_sim_start(&sim, &program, 1, nullptr));
    require_success(mka_sim_keep_steps(sim, checkpoint_count - 1, UINT64_MAX));
    const auto run_four_steps = [&] {
      for (int step = 0; step < 4; ++step) require_success(mka_sim_step(sim));
    };
    run_four_steps();
    report_job<State>("a rollback", Job::rollback, count, [&] {
      require_success(mka_sim_rewind(sim, mka_sim_steps(sim) - 3));
      run_four_steps();
    });
    require_success(mka_sim_close(sim));
  }
}

const Benchmark c_vector{"attach/containers/c_vector", "An array of objects, in C",
                         benchmark_c_container<Container::vector>};
const Benchmark c_pointers{"attach/containers/c_pointers", "An array of pointers, in C",
                           benchmark_c_container<Container::pointers>};
const Benchmark c_list{"attach/containers/c_list", "A linked list, in C",
                       benchmark_c_container<Container::list>};

}  // namespace
}  // namespace mka::bench::objects
