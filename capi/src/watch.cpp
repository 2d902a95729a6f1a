#include <exception>
#include <functional>
#include <memory>
#include <mka/watch.hpp>
#include <optional>
#include <utility>

#include "boundary.hpp"
#include "item.hpp"
#include "sim_recorder.hpp"

using namespace mka;
using namespace mka::capi;

struct mka_watch {
  mka_watch(const char* name, void* game, std::function<void(layout::Item&)> description,
            WatchOptions options)
      : watch(name, game == nullptr ? this : game, std::move(description),
              add_error_handler(std::move(options))) {}

  WatchOptions add_error_handler(WatchOptions options) {
    options.on_error = [this](const Error& error) { failure = error; };
    return options;
  }

  /// Throws the watch's failure, if it has not been returned yet.
  void throw_failure() {
    if (failure) throw Error(*std::exchange(failure, std::nullopt));
  }

  std::optional<Error> failure;
  Watch watch;
};

namespace {

WatchOptions to_watch_options(const mka_watch_options* c_options) {
  WatchOptions options{.history_budget = capi::get_history_budget()};
  if (c_options == nullptr) return options;
  options.record = replace_null_with_empty(c_options->record);
  if (c_options->keyframe_interval != 0) options.keyframe_interval = c_options->keyframe_interval;
  options.seed = c_options->seed;
  options.build = replace_null_with_empty(c_options->release);
  return options;
}

}  // namespace

mka_status mka_watch_start(mka_watch** watch, const char* name, void* game, size_t size,
                           void (*describe)(mka_item*), const mka_watch_options* options) {
  return run_with_status([&] {
    *require_non_null(watch, "the address for the handle") = nullptr;
    // Create the watch even if the description fails, so that `compare` and `diff` report it.
    layout::Item state;
    std::exception_ptr description_failure;
    try {
      require_non_null(name, "the game's name");
      if (size > 0) require_non_null(game, "the game");
      mka_item item{size};
      Callback(describe, "describe")(&item);
      state = item.build_layout();
    } catch (...) {
      description_failure = std::current_exception();
    }
    const auto description = [state = std::move(state), description_failure](layout::Item& item) {
      if (description_failure) std::rethrow_exception(description_failure);
      item = state;
    };
    auto started = std::make_unique<mka_watch>(replace_null_with_empty(name), game, description,
                                               to_watch_options(options));
    if (description_failure) std::rethrow_exception(description_failure);
    started->throw_failure();
    *watch = started.release();
  });
}

void mka_begin_tick() {
  run_unless_failed([] { begin_tick(); });
}

void mka_end_part(const char* name, const char* file, unsigned line) {
  run_unless_failed([&] {
    end_part(require_non_null(name, "a part's name"), file == nullptr ? "?" : file, line);
  });
}

mka_status mka_tick(mka_watch* watch) {
  return run_with_status([&] {
    if (watch == nullptr) return;
    watch->watch.tick();
    watch->throw_failure();
  });
}

uint64_t mka_watch_get_tick_count(const mka_watch* watch) {
  return watch == nullptr ? 0 : watch->watch.get_tick_count();
}

mka_status mka_watch_rewind_to(mka_watch* watch, uint64_t tick) {
  return run_with_status([&] {
    if (watch == nullptr) return;
    watch->watch.rewind_to(tick);
    watch->throw_failure();
  });
}

void mka_watch_set_max_rewind(mka_watch* watch, uint64_t tick_count) {
  run_unless_failed([&] {
    if (watch != nullptr) watch->watch.set_max_rewind(tick_count);
  });
}

mka_status mka_watch_save(mka_watch* watch, const char* path) {
  return run_with_status([&] {
    require_non_null(watch, "the watch")->watch.save(require_non_null(path, "the path"));
  });
}

mka_status mka_watch_close(mka_watch* watch) {
  const std::unique_ptr<mka_watch> owned(watch);
  return run_with_status([&] {
    if (!owned) return;
    owned->watch.finish();
    owned->throw_failure();
  });
}
