#include <mka.h>

#include <cstdint>
#include <mka/watch.hpp>
#include <source_location>
#include <string>

#include "bench.hpp"

extern "C" void draw_counted_in_c(std::uint64_t* state, int count);

namespace mka::bench {
namespace {

constexpr int draw_count = 1'000'000;

void draw_number(std::uint64_t& state, bool is_counted,
                 const std::source_location& caller = std::source_location::current()) {
  state = state * 48'271 + 1;
  if (is_counted) count_call(caller, state);
  do_not_optimize(state);
}

template <bool is_counted>
void draw_numbers(std::uint64_t& state) {
  for (int draw = 0; draw < draw_count; draw += 4) {
    draw_number(state, is_counted);
    draw_number(state, is_counted);
    draw_number(state, is_counted);
    draw_number(state, is_counted);
  }
}

/// Reports the time that counting adds to a draw, in each language.
void measure_counted_draws(const std::string& label, double max_nanoseconds, std::uint64_t& state) {
  const auto times = time_workloads({{"plain", [&] { draw_numbers<false>(state); }},
                                     {"C++", [&] { draw_numbers<true>(state); }},
                                     {"C", [&] { draw_counted_in_c(&state, draw_count); }}},
                                    {.round_count = 31});
  for (const std::size_t index : {1U, 2U}) {
    const Measurement added{times[index].name, std::max(times[index].value - times[0].value, 0.0)};
    report_ratio(label, added.divide_by(draw_count), {"limit", max_nanoseconds * 1e-9},
                 make_max_ratio(1));
  }
}

void describe_generator_in_c(mka_item* state) {
  const mka_place rng{"rng", MKA_U64, 0, 8, 0, 8, nullptr};
  mka_field(state, &rng);
}

const Benchmark calls{
    "attach/calls", "Counting calls by call site", [] {
      std::uint64_t state = 1;
      measure_counted_draws("A call, not recording", 1, state);
      const Watch cpp_watch(
          "draws", state,
          [](Describe<std::uint64_t>& fields) { fields.value("rng", std::identity()); },
          {.record = get_scratch_path("cpp.mkr")});
      const std::string file = get_scratch_path("c.mkr").string();
      const mka_watch_options options{file.c_str(), 0, 0, nullptr};
      mka_watch* c_watch = nullptr;
      require_true(mka_watch_start(&c_watch, "draws", &state, sizeof state, describe_generator_in_c,
                                   &options) == MKA_OK,
                   "the watch starts");
      measure_counted_draws("A call, recording", 5, state);
      require_true(mka_watch_close(c_watch) == MKA_OK, "the recording is finished");
    }};

}  // namespace
}  // namespace mka::bench
