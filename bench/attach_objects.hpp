#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <format>
#include <functional>
#include <memory>
#include <mka/detail/state/digest.hpp>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "bench.hpp"

// A game of objects with twelve described members, of which one object in six changes three in each
// step. Its baseline is the hand-written code for the same job.

namespace mka::bench::objects {

struct Motion {
  std::int32_t x, y, z, speed_x, speed_y, speed_z;
  std::int32_t age, phase;
};
struct Status {
  std::uint32_t id;
  std::int32_t health, flags, kind;
};
/// The described members of one object.
struct Record {
  Motion motion;
  Status status;
};
struct Object {
  Object* next;
  Record record;
  const void* sprite;  ///< Not described.
};

inline Record make_record(std::uint32_t id, std::minstd_rand& random) {
  const auto draw = [&](int limit) { return static_cast<std::int32_t>(random() % limit); };
  return {
      {draw(1 << 24), draw(1 << 24), 0, draw(2'000) - 1'000, draw(2'000) - 1'000, 0, 0, draw(6)},
      {id, 100, draw(16), draw(40)}};
}

inline void move_object(Motion& motion, std::int32_t phase) {
  if (motion.phase != phase) return;
  motion.x += motion.speed_x;
  motion.y += motion.speed_y;
  ++motion.age;
}

enum class Container : std::uint8_t { vector, pointers, list };

/// A state that holds its objects in one of three ways. It has a standard layout, for the C API.
template <Container container>
struct World {
  std::int32_t tick = 0;
  std::uint32_t count = 0;
  Object* first = nullptr;
  Object** pointers = nullptr;
  std::vector<Object>* objects = nullptr;

  explicit World(std::size_t object_count) : count(static_cast<std::uint32_t>(object_count)) {
    std::minstd_rand random(1);
    if (container == Container::vector) {
      objects = new std::vector<Object>(count);
      first = objects->data();
      for (std::uint32_t id = 0; id < count; ++id) first[id].record = make_record(id, random);
      return;
    }
    pointers = new Object*[count];
    for (std::uint32_t id = 0; id < count; ++id) pointers[id] = new Object{};
    // After some play, a game's order is no longer that of the addresses.
    for (std::uint32_t id = 0; id < count / 8; ++id)
      std::swap(pointers[random() % count], pointers[random() % count]);
    for (std::uint32_t id = 0; id < count; ++id)
      *pointers[id] = {id + 1 < count ? pointers[id + 1] : nullptr, make_record(id, random),
                       nullptr};
    first = pointers[0];
  }
  World(const World&) = delete;
  ~World() {
    for (std::uint32_t id = 0; id < count && pointers != nullptr; ++id) delete pointers[id];
    delete[] pointers;
    delete objects;
  }

  template <class Visit>
  void for_each_record(const Visit& visit) {
    if constexpr (container == Container::vector) {
      for (Object& object : *objects) visit(object.record);
    } else if constexpr (container == Container::pointers) {
      for (Object* object : std::span(pointers, count)) visit(object->record);
    } else {
      for (Object* object = first; object != nullptr; object = object->next) visit(object->record);
    }
  }
  void move_objects() {
    for_each_record([phase = tick % 6](Record& record) { move_object(record.motion, phase); });
  }
  void save(Record* out) {
    for_each_record([&](const Record& record) { *out++ = record; });
  }
  void load(const Record* in) {
    for_each_record([&](Record& record) { record = *in++; });
  }
};

/// Runs a step. With `end_part`, it has two parts, of which the second writes one cell.
template <class State>
void run_tick(State& state, void (*end_part)(const char*) = nullptr) {
  state.move_objects();
  if (end_part != nullptr) end_part("move");
  ++state.tick;
  if (end_part != nullptr) end_part("clock");
}

/// Copies the described members to a ring of buffers, and hashes them.
template <class State>
class Baseline {
 public:
  Baseline(std::size_t count, std::size_t buffer_count)
      : state_(count), buffers_(buffer_count, std::vector<Record>(count)) {
    for (int step = 0; step < 4; ++step) run_step();
  }

  void run_step() {
    run_tick(state_);
    state_.save(get_buffer().data());
    do_not_optimize(hash_bytes(std::as_bytes(std::span(get_buffer()))));
  }
  void run_rollback() {
    state_.tick -= 3;
    state_.load(get_buffer().data());
    for (int step = 0; step < 4; ++step) run_step();
  }

 private:
  std::vector<Record>& get_buffer() {
    return buffers_[static_cast<std::size_t>(state_.tick) % buffers_.size()];
  }

  State state_;
  std::vector<std::vector<Record>> buffers_;
};

enum class Job : std::uint8_t { step, two_parts, rollback };
inline constexpr std::array<std::size_t, 3> object_counts{1'000, 30'000, 300'000};
inline constexpr std::size_t checkpoint_count = 8;

/// Times `run`, which does `job` once for `count` objects, beside the baseline.
template <class State>
void report_job(const std::string& label, Job job, std::size_t count,
                const std::function<void()>& run, bool has_target = true) {
  Baseline<State> baseline(count, job == Job::rollback ? checkpoint_count : 1);
  // Several calls in a row, so that neither side starts with the other's data in its caches.
  const int call_count = count < 10'000 ? 60 : 6;
  const auto repeat = [=](const std::function<void()>& work) {
    return [=] {
      for (int call = 0; call < call_count; ++call) work();
    };
  };
  const auto run_baseline = [&] {
    job == Job::rollback ? baseline.run_rollback() : baseline.run_step();
  };
  const auto times =
      time_workloads({{"MKA", repeat(run)}, {"copy and XXH3", repeat(run_baseline)}},
                     {.round_count = count < 100'000 ? 15 : 5, .warm_up_round_count = 2});
  constexpr std::array<std::array<double, 2>, 3> targets{{{3, 1.5}, {4, 3}, {2.5, 2}}};
  report_ratio(std::format("{}, {} objects", label, count), times[0].divide_by(call_count),
               times[1].divide_by(call_count),
               has_target
                   ? make_max_ratio(targets[static_cast<std::size_t>(job)][count < 10'000 ? 0 : 1])
                   : Target{});
}

}  // namespace mka::bench::objects
