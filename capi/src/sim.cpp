// A driven game that runs inside its own program.

#include <format>
#include <memory>
#include <mka/detail/attach/attached_game.hpp>
#include <mka/replay/rewind.hpp>
#include <mka/save/load_game.hpp>
#include <mka/simulation.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "boundary.hpp"
#include "game.hpp"
#include "sim_recorder.hpp"

using namespace mka;
using namespace mka::capi;

struct mka_sim {
  std::unique_ptr<Simulation> game;
  std::vector<std::string> notes = {};  ///< From `mka_sim_load`.
  std::vector<Command> commands = {};
  mka_orders orders = {game->definition(), commands};
  SimRecorder recorder = {};
  std::optional<Rewinder> rewinder = {};
};

struct mka_kept {
  std::shared_ptr<const KeptState> state;
};

namespace {

/// Game code dominates the step time, so the library starts no worker threads.
constexpr WorldOptions single_thread_options = {.threads = 1};

Settings parse_settings(const char* const* assignments) {
  Settings settings;
  for (; assignments != nullptr && *assignments != nullptr; ++assignments) {
    const std::string_view text = *assignments;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos)
      layout::throw_usage_error(std::format("the setting '{}' has no value", text),
                                "Give it as NAME=VALUE");
    settings[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  }
  return settings;
}

}  // namespace

mka_status mka_sim_start(mka_sim** sim, const mka_program* program, uint64_t seed,
                         const char* const* settings) {
  return run_with_status([&] {
    *require_non_null(sim, "the address for the handle") = nullptr;
    const Catalog catalog{{make_game_entry(program)}};
    const auto game = catalog.define(program->name, parse_settings(settings));
    *sim = new mka_sim{game->create(seed, single_thread_options)};
  });
}

mka_status mka_sim_load(mka_sim** sim, const mka_program* program, const char* path) {
  return run_with_status([&] {
    *require_non_null(sim, "the address for the handle") = nullptr;
    const Save save(Path(require_non_null(path, "the path")));
    LoadedGame loaded =
        load_game(Catalog{{make_game_entry(program)}}, save, {single_thread_options});
    *sim = new mka_sim{std::move(loaded.simulation), std::move(loaded.notes)};
  });
}

const char* mka_sim_get_note(const mka_sim* sim, size_t index) {
  return sim != nullptr && index < sim->notes.size() ? sim->notes[index].c_str() : nullptr;
}

void* mka_sim_state(mka_sim* sim) {
  void* state = nullptr;
  run_with_status([&] { state = get_attached_game(*require_non_null(sim, "the sim")->game); });
  return state;
}

mka_orders* mka_sim_orders(mka_sim* sim) { return sim == nullptr ? nullptr : &sim->orders; }
uint64_t mka_sim_steps(const mka_sim* sim) { return sim == nullptr ? 0 : sim->game->clock().step; }
uint64_t mka_sim_fingerprint(const mka_sim* sim) {
  std::uint64_t fingerprint = 0;
  if (sim != nullptr) run_with_status([&] { fingerprint = sim->game->fingerprint(); });
  return fingerprint;
}

mka_status mka_sim_step(mka_sim* sim) {
  return run_with_status([&] {
    const std::vector<Command> commands =
        std::exchange(require_non_null(sim, "the sim")->commands, {});
    const auto recording_failure = sim->recorder.step(*sim->game, commands);
    const SynchronizationPause pause(*sim->game);
    if (sim->rewinder) sim->rewinder->keep();
    if (recording_failure) throw Error(*recording_failure);
  });
}

mka_status mka_sim_save(mka_sim* sim, const char* path) {
  return run_with_status([&] {
    const Simulation& game = *require_non_null(sim, "the sim")->game;
    write_save(game, Path(require_non_null(path, "the path")), game.workers());
  });
}

mka_status mka_sim_record(mka_sim* sim, const char* path) {
  return run_with_status([&] {
    require_non_null(sim, "the sim")->recorder.finish();
    if (path != nullptr) sim->recorder.start(Path(path), *sim->game);
  });
}

mka_status mka_sim_close(mka_sim* sim) {
  const std::unique_ptr<mka_sim> owned(sim);
  return run_with_status([&] {
    if (owned) owned->recorder.finish();
  });
}

mka_status mka_sim_keep_steps(mka_sim* sim, uint64_t steps, uint64_t budget_bytes) {
  return run_with_status([&] {
    require_non_null(sim, "the sim")->rewinder.reset();
    if (steps == 0) return;
    sim->game->definition().require_load_support("rewinding");
    sim->rewinder.emplace(*sim->game, RewindOptions{steps, budget_bytes});
  });
}

mka_status mka_sim_rewind(mka_sim* sim, uint64_t step) {
  return run_with_status([&] {
    if (auto& rewinder = require_non_null(sim, "the sim")->rewinder)
      return rewinder->rewind_to(step);
    layout::throw_usage_error(
        std::format("cannot rewind to step {}, as checkpoints are not enabled", step),
        "Call mka_sim_keep_steps first");
  });
}

mka_status mka_sim_keep(mka_sim* sim, mka_kept** kept) {
  return run_with_status([&] {
    *require_non_null(kept, "the address for the handle") = nullptr;
    *kept = new mka_kept{require_non_null(sim, "the sim")->game->keep()};
  });
}

mka_status mka_sim_restore(mka_sim* sim, const mka_kept* kept) {
  return run_with_status([&] {
    require_non_null(sim, "the sim")
        ->game->restore(*require_non_null(kept, "the kept state")->state);
    const SynchronizationPause pause(*sim->game);
    if (sim->rewinder) sim->rewinder->keep();
  });
}

void mka_kept_free(mka_kept* kept) { delete kept; }
