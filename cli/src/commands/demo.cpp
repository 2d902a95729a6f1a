#include <algorithm>
#include <chrono>
#include <format>
#include <mka/diff/bisect.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/state/probe.hpp>
#include <random>

#include "commands/desync_output.hpp"
#include "commands/replay_options.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::uint64_t default_demo_steps = 365;
constexpr std::uint64_t demo_seed = 1;
constexpr std::size_t max_fault_row_count = 300;

class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    do {
      path_ = std::filesystem::temp_directory_path() /
              std::format("mka-demo-{:08x}", std::random_device()());
    } while (!std::filesystem::create_directory(path_));
  }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  const Path& get_path() const { return path_; }

 private:
  Path path_;
};

/// The modified cells: `row_count` rows of `column`, `stride` rows apart, from row 0.
struct InjectedFault {
  ColumnRef column;
  std::size_t stride = 1;
  std::size_t row_count = 0;
};

/// Selects evenly spaced rows in the first non-local value column of the largest table that has
/// one.
InjectedFault choose_fault(const Simulation& world) {
  std::optional<ColumnRef> best;
  for (std::size_t table = 0; table < world.schema().tables.size(); ++table) {
    const TableInfo& info = world.schema().tables[table];
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      if (!info.is_value_column(column) || info.columns[column].local) continue;
      if (world.rows(table) > (best ? world.rows(best->table) : 0)) best = {table, column};
    }
  }
  if (!best) {
    throw Error(ErrorKind::usage, "the game has no value cell for the demo to change",
                "Try other settings with --set");
  }
  const std::size_t count = std::min(world.rows(best->table), max_fault_row_count);
  return {*best, world.rows(best->table) / count, count};
}

class Demo {
 public:
  Demo(const Arguments& args, Output& out)
      : out_(out),
        catalog_(args.create_catalog()),
        settings_(parse_settings(args)),
        options_(args.get_world_options()),
        step_count_(args.get_number("--steps", 1, max_rows).value_or(default_demo_steps)) {
    if (catalog_.games.empty()) throw Error(ErrorKind::usage, "this program has no game");
  }

  int run() {
    const unsigned thread_count = record_baseline();
    if (!replay_baseline(thread_count == 1 ? 2 : 1)) return exit_different;
    const std::uint64_t step = std::max<std::uint64_t>(step_count_ * 2 / 3, 1);
    return locate_fault(step, record_with_fault(step)) ? exit_success : exit_different;
  }

 private:
  std::unique_ptr<Simulation> create_world() const {
    return catalog_.define(catalog_.games[0].name, settings_)->create(demo_seed, options_);
  }
  Path get_recording_path() const { return directory_.get_path() / "game.mkr"; }

  void start_section(std::string_view text) {
    out_.print_line(TextStyle::bold, "{}", text);
    out_.flush();
    section_start_ = std::chrono::steady_clock::now();
  }

  std::string format_elapsed_time() const {
    return std::format(
        "{:.1f} s",
        std::chrono::duration<double>(std::chrono::steady_clock::now() - section_start_).count());
  }

  /// `after_step` is called after each step, before the step is recorded. Returns the file size.
  template <class Callback>
  std::uint64_t record_game(Simulation& world, const Callback& after_step) {
    Recorder recorder(get_recording_path(), world, {.keyframe_interval = 0});
    while (world.clock().step < step_count_) {
      const auto commands = world.ask_bots();
      recorder.begin_step(commands);
      const auto outcomes = world.step(commands);
      after_step();
      recorder.end_step(outcomes);
      out_.show_progress("Recording", world.clock().step, step_count_);
    }
    recorder.finish();
    return recorder.get_bytes_written();
  }

  unsigned record_baseline() {
    const auto game = create_world();
    Simulation& world = *game;
    const unsigned thread_count = world.workers().get_thread_count();
    start_section("1. Record a game");
    out_.print_line(
        "   The game '{}' has {} of state. After each step, all of it is summed up in one",
        world.identity().game, format_size(state_bytes(world)));
    out_.print_line(
        "   64-bit fingerprint. A recording holds the start, the commands and the fingerprints.");
    out_.flush();
    const std::uint64_t bytes = record_game(world, [] {});
    out_.print_line("   Played {} on {} in {}. The recording takes {}.",
                    format_grouped_count(step_count_, "step"),
                    format_grouped_count(thread_count, "thread"), format_elapsed_time(),
                    format_size(bytes));
    out_.print_blank_line();
    out_.get_json().set(
        {{"game", world.identity().game}, {"fingerprint", hash_text(world.fingerprint())}});
    return thread_count;
  }

  bool replay_baseline(unsigned thread_count) {
    start_section(std::format("2. Replay it on {}", format_grouped_count(thread_count, "thread")));
    const Recording recording(get_recording_path());
    Player player(recording, definition_for(recording, catalog_), {.threads = thread_count});
    const Verification result =
        verify(player, {0, step_count_},
               create_step_progress_callback({0, step_count_}, "Replaying", out_));
    out_.get_json().set("steps_checked", result.checked_step_count);
    if (!result.passed()) {
      out_.print_line(
          TextStyle::error,
          "   The game diverged at step {}. Run 'mka audit' on a recording to find the cause.",
          result.step);
      return false;
    }
    out_.print_line(
        TextStyle::success, "   All {} matched, in {}: the number of threads changes nothing.",
        format_grouped_count(result.checked_step_count, "fingerprint"), format_elapsed_time());
    out_.print_blank_line();
    return true;
  }

  InjectedFault record_with_fault(std::uint64_t step) {
    start_section("3. Record it again, and let it go wrong");
    const auto game = create_world();
    Simulation& world = *game;
    InjectedFault fault;
    record_game(world, [&] {
      if (world.clock().step != step) return;
      fault = choose_fault(world);
      for (std::size_t index = 0; index < fault.row_count; ++index)
        probe_of(world).poke(fault.column, index * fault.stride, 1);
    });
    out_.print_line("   At step {}, we added 1 to the bits of {} in {}. So might a bug on a", step,
                    world.schema().format_column_name(fault.column),
                    format_grouped_count(fault.row_count, "row"));
    out_.print_line(
        "   player's machine. The recording has no note of it, and is all that the player sends.");
    out_.print_blank_line();
    out_.get_json().set(
        "poked", Json::make_object({{"step", step},
                                    {"column", world.schema().format_column_name(fault.column)},
                                    {"row", 0},
                                    {"stride", fault.stride},
                                    {"rows", fault.row_count}}));
    return fault;
  }

  bool locate_fault(std::uint64_t step, InjectedFault fault) {
    start_section("4. Find it from that one file, as 'mka bisect' does");
    out_.print_line(
        "   A replay stops at the first fingerprint that differs. The recording's hashes of each");
    out_.print_line(
        "   column, and of samples of its rows, then give some of the player's values.");
    out_.print_blank_line();
    out_.flush();
    const auto desync =
        bisect(Recording(get_recording_path()), catalog_,
               {.world = options_,
                .on_progress = create_step_progress_callback({0, step}, "Bisecting", out_)});
    if (desync) print_report({headline(*desync), false, {}, &*desync}, out_);
    const auto is_injected_cell = [&](const DifferingCell& cell) {
      return cell.row % fault.stride == 0 && cell.row / fault.stride < fault.row_count;
    };
    const bool is_found = desync && desync->step == step && !desync->columns.empty() &&
                          desync->columns[0].column_ref == fault.column &&
                          !desync->columns[0].cells.empty() &&
                          std::ranges::all_of(desync->columns[0].cells, is_injected_cell);
    out_.print_blank_line();
    out_.print_line(is_found ? TextStyle::success : TextStyle::error,
                    "Those are {}rows that we changed. The search took {}.", is_found ? "" : "not ",
                    format_elapsed_time());
    out_.get_json().set("found", is_found);
    return is_found;
  }

  Output& out_;
  Catalog catalog_;
  Settings settings_;
  WorldOptions options_;
  std::uint64_t step_count_;
  TemporaryDirectory directory_;
  std::chrono::steady_clock::time_point section_start_;
};

int execute_demo(const Arguments& args, Output& out) { return Demo(args, out).run(); }

}  // namespace

Subcommand make_demo_subcommand() {
  return {"demo",
          "Record a game, replay it, inject a fault, and locate it",
          execute_demo,
          {{"--set", "KEY=VALUE", "A setting of the program's first game", Cardinality::any},
           {"--steps", "N", "Steps to run (default: 365)"}},
          SharedOptions::simulation};
}

}  // namespace mka::cli
