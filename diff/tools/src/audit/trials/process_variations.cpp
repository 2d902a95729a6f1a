#include <format>

#include "audit/trials/trial_run.hpp"
#include "platform/libc_hooks.hpp"
#include "platform/process_environment.hpp"

namespace mka::diff {
namespace {

class MemoryVariation final : public Variation {
 public:
  explicit MemoryVariation(TrialRun& run) : Variation(run) {
    run.get_observer().stack_byte = perturb_memory(0);
  }
  void before_step() override {
    get_run().get_observer().stack_byte = perturb_memory(get_run().get_player().get_current_step());
  }
};

/// The engine does the shuffling.
class Schedule final : public Variation {
 public:
  using Variation::Variation;

  void start() override {
    if (!get_run().has_routines(Role::system))
      limit_coverage(Coverage::skipped, "the game schedules its own work");
  }
};

/// Worker threads run at every step. At the trial's active steps, their batches are forced to
/// overlap.
class ThreadOverlap final : public Variation {
 public:
  using Variation::Variation;

  void start() override {
    if (!get_run().has_routines(Role::system)) {
      limit_coverage(Coverage::partial,
                     "the game runs its own threads, and is only told how many to use");
    } else if (!Interleaver::is_available()) {
      limit_coverage(
          Coverage::partial,
          "overlaps are left to chance: forcing them needs x86-64 Linux, and no sanitizer");
    }
  }

  void before_step() override {
    const std::uint64_t position = get_run().get_player().get_current_step();
    // Forced stops consume batches, so some steps run without them.
    if (position % 9 == 8) return;
    // Most steps overlap the batches of each system. The others overlap systems with each other.
    get_run().get_observer().serializes_systems = position % 5 != 4;
    get_run().get_observer().interleaver.enable(position);
  }

  void after_step() override {
    get_run().get_observer().serializes_systems = false;
    get_run().get_observer().interleaver.disable();
  }
};

class LocaleVariation final : public Variation {
 public:
  explicit LocaleVariation(TrialRun& run) : Variation(run) {
    if (!switch_locale()) {
      limit_coverage(
          Coverage::partial,
          "for C++ streams only; C's functions need the locale tr_TR, de_DE or fr_FR installed");
    }
  }
};

/// For a trial whose variables are set as the process is started.
class EnvironmentVariation final : public Variation {
 public:
  EnvironmentVariation(TrialRun& run, Trial trial) : Variation(run) {
    if (trial == Trial::maths && !has_libm_cpu_dispatch()) {
      limit_coverage(Coverage::skipped, "it needs glibc, on an x86-64 processor with FMA");
    } else if (!has_environment_for(trial)) {
      limit_coverage(Coverage::skipped, "the launcher passes on no environment variables");
    }
  }
};

class HookedVariation : public Variation {
 public:
  explicit HookedVariation(TrialRun& run) : Variation(run) {
    if (!hook_libc())
      limit_coverage(Coverage::skipped, std::format("it needs {}", libc_hooks_requirement));
  }
};

class ClockVariation final : public HookedVariation {
 public:
  explicit ClockVariation(TrialRun& run) : HookedVariation(run) { shift_clocks_to(0); }
  void before_step() override { shift_clocks_to(get_run().get_player().get_current_step()); }

 private:
  /// Each step is a day and an hour later, so a long game meets every hour, weekday and date.
  static void shift_clocks_to(std::uint64_t position) {
    constexpr std::int64_t hour = 3'600;
    shift_clocks(hour * (400 * 24 + 7) + hour * 25 * static_cast<std::int64_t>(position % 1'461));
  }
};

class CoreCountVariation final : public HookedVariation {
 public:
  explicit CoreCountVariation(TrialRun& run) : HookedVariation(run) { change_core_count(); }
};

}  // namespace

std::unique_ptr<Variation> make_process_variation(Trial trial, TrialRun& run) {
  switch (trial) {
    case Trial::new_process:
      return std::make_unique<MemoryVariation>(run);
    case Trial::schedule:
      return std::make_unique<Schedule>(run);
    case Trial::threads:
      return std::make_unique<ThreadOverlap>(run);
    case Trial::locale:
      return std::make_unique<LocaleVariation>(run);
    case Trial::environment:
    case Trial::maths:
      return std::make_unique<EnvironmentVariation>(run, trial);
    case Trial::clock:
      return std::make_unique<ClockVariation>(run);
    case Trial::cores:
      return std::make_unique<CoreCountVariation>(run);
    default:
      return nullptr;
  }
}

}  // namespace mka::diff
