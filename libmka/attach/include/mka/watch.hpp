#pragma once

#include <functional>
#include <memory>
#include <mka/attach.hpp>
#include <mka/detail/attach/part_wrapper.hpp>
#include <mka/detail/diff/watcher.hpp>
#include <mka/detail/platform/float_check.hpp>
#include <mka/save/save.hpp>
#include <string>
#include <utility>

// All code is inline, since it joins two libraries that do not depend on each other.

namespace mka {

/// Records or compares a game that runs its own loop. Construct it once the state is initialized,
/// and call `tick` after each tick.
///
/// A failure, such as an invalid path, a full disk or an invalid description, is not thrown. It is
/// passed to `WatchOptions::on_error` once, and the game continues without being watched.
class Watch {
 public:
  /// Watches `game`, which has a `describe` function and must not move while it is watched.
  template <layout::Described T>
  Watch(std::string name, T& game, WatchOptions options = {})
      : Watch(
            std::move(name), game, [](Describe<T>& state) { describe(state); },
            std::move(options)) {}

  /// Watches `game`, whose state `description` lists.
  template <class T, std::invocable<Describe<T>&> Description>
  Watch(std::string name, T& game, Description description, WatchOptions options = {})
      : Watch(std::move(name), std::addressof(game),
              erase_description_type<T>(std::move(description)), std::move(options)) {}

  /// Watches the globals that `description` lists.
  Watch(std::string name, void (*description)(Describe<Globals>&), WatchOptions options = {})
      : Watch(std::move(name), this, erase_description_type<Globals>(description),
              std::move(options)) {}

  /// Watches the struct at `game`, whose layout `description` fills in. The C API uses this form.
  Watch(std::string name, void* game, std::function<void(layout::Item&)> description,
        WatchOptions options = {})
      : name_(std::move(name)),
        game_(game),
        description_(std::move(description)),
        options_(std::move(options)),
        watcher_(options_, [this](TickWatcher::PartWrapper wrapper) {
          return attach_game(std::move(wrapper));
        }) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Reports that a tick has ended. Unless the game is recorded or compared, it only counts ticks.
  void tick() {
    ++tick_count_;
    watcher_.tick();
  }

  /// Returns the number of ticks that led to the current state.
  std::uint64_t get_tick_count() const { return tick_count_; }

  /// Reports that the game has restored the state in which `get_tick_count()` was `tick`. Call it
  /// between ticks, after the restore. A `tick` above the current count is a failure.
  void rewind_to(std::uint64_t tick) {
    tick_count_ = tick;
    watcher_.rewind_to(tick);
  }

  /// Declares that no rewind goes back more than `tick_count` ticks from the highest tick so far.
  /// A comparison lags by that many ticks, and fails after a longer rewind. The default is 0. Call
  /// it before the first tick. A recording does not need it.
  void set_max_rewind(std::uint64_t tick_count) { watcher_.set_max_rewind(tick_count); }

  /// Writes the current state as a save to `path`, whether or not the game is being recorded.
  /// Throws `Error` if the state is invalid or the file cannot be written.
  void save(const Path& path, const SaveOptions& options = {}) const {
    const auto simulation = capture_simulation();
    write_save(*simulation, path, simulation->workers(), options);
  }

  /// Finishes the recording. The destructor and `exit` do so too.
  void finish() { watcher_.finish(); }

 private:
  template <class T, class Description>
  static std::function<void(layout::Item&)> erase_description_type(Description description) {
    return [description](layout::Item& item) {
      Describe<T> state(item);
      description(state);
    };
  }

  std::unique_ptr<AttachedSimulation> capture_simulation() const {
    AttachedBuilder builder(name_);
    if (!options_.build.empty()) builder.build(options_.build);
    description_(builder.get_state_layout());
    return AttachedSimulation::create_watched(*std::move(builder).finish(), game_, options_.seed,
                                              tick_count_);
  }

  TickWatcher::Game attach_game(TickWatcher::PartWrapper wrapper) const {
    detail::warn_if_floats_unsafe(name_, detail::has_exact_floats);
    auto simulation = capture_simulation();
    set_part_wrapper(*simulation, std::move(wrapper));
    AttachedSimulation* const attached = simulation.get();
    return {std::move(simulation),
            [attached](StepObserver* observer) { attached->enable_part_reporting(observer); },
            [attached](std::uint64_t tick) { attached->accept_restore(tick); }};
  }

  std::string name_;
  void* game_;
  std::function<void(layout::Item&)> description_;
  WatchOptions options_;
  std::uint64_t tick_count_ = 0;
  TickWatcher watcher_;
};

}  // namespace mka
