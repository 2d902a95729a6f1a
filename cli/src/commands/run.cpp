#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <fstream>
#include <mka/cli/drill.hpp>
#include <mka/internal/replay/command_text.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/load_game.hpp>
#include <mka/state/probe.hpp>
#include <system_error>

#include "commands/mod_checks.hpp"
#include "commands/profile.hpp"
#include "commands/replay_options.hpp"
#include "commands/save_output.hpp"
#include "subcommands.hpp"

namespace mka::cli {
namespace {

constexpr std::uint64_t default_steps = 365;
constexpr std::uint64_t max_script_bytes = std::uint64_t{1} << 30;

void validate_run_options(const Arguments& args) {
  const auto reject_combination = [&](std::string_view first_option, std::string_view second_option,
                                      const char* hint) {
    if (!args.has_value(first_option) || !args.has_value(second_option)) return;
    throw Error(ErrorKind::usage,
                std::format("{} cannot be combined with {}", first_option, second_option), hint);
  };
  reject_combination("--steps", "--to", "Remove one of them");
  reject_combination("--set", "--load", "A save has its own settings");
  reject_combination("--seed", "--load", "A save has its own seed");
  for (const char* option : {"--keyframes", "--history-budget"}) {
    if (args.has_value(option) && !args.has_value("--record"))
      throw Error(ErrorKind::usage, std::format("{} requires --record", option));
  }
  for (const Path& save : args.get_paths("--save")) {
    if (args.has_value("--record") && is_same_file(save, args.get_path("--record"))) {
      throw Error(ErrorKind::usage, "--save and --record name the same file",
                  "Use different paths");
    }
  }
  for (const char* output : {"--save", "--record"}) {
    for (const char* input : {"--load", "--commands"}) args.reject_overwrite(input, output);
  }
  // Check that `--save` is writable before a long run.
  if (args.has_value("--save")) const AtomicFile write_probe(args.get_path("--save"));
}

struct StartedGame {
  std::unique_ptr<Simulation> world;
  Attachments attachments = {};  ///< Copied from `--load` to `--save`.
};

StartedGame start_game(const Arguments& args, Output& out) {
  WorldOptions options = args.get_world_options();
  options.profile = args.has_value("--profile");
  const Catalog catalog = args.create_catalog();
  const std::string game = args.get_string("GAME");
  if (!args.has_value("--load")) {
    const std::uint64_t seed = args.get_number("--seed").value_or(1);
    return {catalog.define(game, parse_settings(args))->create(seed, options)};
  }
  const Save save(args.get_path("--load"));
  if (save.identity().game != game) {
    throw Error(ErrorKind::incompatible,
                std::format("this is a save of {}, not of {}", save.identity().game, game), {},
                save.get_name());
  }
  LoadedGame loaded = load_game(catalog, save, {.world = options});
  for (const std::string& note : loaded.notes) out.print_warning(note);
  for (const auto& note :
       list_unused_mod_notes(args, save.identity(), loaded.simulation->identity())) {
    out.print_warning(note);
  }
  return {std::move(loaded.simulation),
          args.has_value("--save") ? save.read_attachments() : Attachments()};
}

/// Reads `path` sequentially, so that it may be a pipe.
std::string read_stream(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> buffer; file; text.append(buffer.data(), file.gcount())) {
    if (text.size() > max_script_bytes) throw Error(ErrorKind::usage, "the file exceeds 1 GiB");
    file.read(buffer.data(), buffer.size());
  }
  if (file.eof()) return text;
  throw Error(ErrorKind::system, "cannot read the file: " + std::generic_category().message(errno));
}

std::optional<CommandScript> read_script(const Arguments& args, const Definition& game) try {
  if (!args.has_value("--commands")) return std::nullopt;
  return CommandScript(game, read_stream(args.get_path("--commands")));
} catch (const Error& error) {
  throw error.with_file(args.get_string("--commands"));
}

StepRange compute_run_range(const Arguments& args, const Clock& clock, std::uint64_t last_command) {
  const std::uint64_t last = clock.calendar.get_max_step();
  if (const auto steps = args.get_number("--steps", 0, last - clock.step)) {
    return {clock.step, clock.step + *steps};
  }
  const std::uint64_t default_end =
      last_command > clock.step ? last_command : clock.step + default_steps;
  const std::uint64_t to =
      args.get_step("--to", clock.calendar).value_or(std::min(default_end, last));
  if (to >= clock.step && to <= last) return {clock.step, to};
  throw Error(ErrorKind::usage,
              std::format("--to {} is out of range: the run starts at {}, and ends by step {}",
                          args.get_string("--to"), clock.calendar.format_step(clock.step), last));
}

/// The state of one `mka run`.
class GameRun {
 public:
  GameRun(const Arguments& args, Output& out)
      : args_(args),
        out_(out),
        game_(start_game(args, out)),
        script_(read_script(args, world_.definition())),
        step_range_(
            compute_run_range(args, world_.clock(), script_ ? script_->get_last_step() : 0)) {
    for (const std::string& text : args.get_strings("--poke")) {
      pokes_.push_back(parse_poke(text, world_, step_range_));
    }
    if (script_) warn_about_unused_commands();
    if (!args.has_value("--record")) return;
    // A poked row of a dynamic table may not exist at its step. That usage error must not destroy
    // an existing recording at the output path.
    const bool may_be_rejected = std::ranges::any_of(pokes_, [&](const Poke& poke) {
      return world_.schema().tables[poke.column.table].kind != TableKind::fixed;
    });
    recorder_.emplace(
        args.get_path("--record"), world_,
        RecorderOptions{
            .keyframe_interval = args.get_number("--keyframes").value_or(default_keyframe_interval),
            .live = !may_be_rejected,
            .new_game = !args.has_value("--load"),
            .history_budget = static_cast<std::uint32_t>(
                args.get_number("--history-budget", 0, max_history_budget)
                    .value_or(default_history_budget))});
  }

  void run_steps() {
    const ProgressCallback on_progress =
        create_step_progress_callback(step_range_, "Playing", out_);
    times_.record_lap(Activity::starting);
    check_invariants();
    while (world_.clock().step < step_range_.to) {
      run_step();
      check_invariants();
      on_progress(world_.clock().step, step_range_.to);
      times_.record_lap(Activity::other);
    }
    if (!recorder_) return;
    recorder_->finish();
    times_.record_lap(Activity::recording);
    if (const auto& backup_path = recorder_->kept()) {
      out_.print_warning(
          std::format("{} held a recording that was unfinished or another run's. It is now {}",
                      args_.get_string("--record"), format_path(*backup_path)));
      out_.get_json().set("kept_recording", format_path(*backup_path));
    }
  }

  void print_summary() {
    const Clock& clock = world_.clock();
    set_state_keys(out_, clock.calendar, clock.step, world_.fingerprint());
    out_.get_json().set({{"game", world_.identity().game},
                         {"seed", clock.seed},
                         {"steps_run", step_range_.get_step_count()},
                         {"commands", command_count_},
                         {"rejected", rejected_count_}});
    out_.print_line("Played {} of {}, with {} ({} rejected)",
                    format_grouped_count(step_range_.get_step_count(), "step"),
                    world_.identity().game, format_grouped_count(command_count_, "command"),
                    format_grouped_count(rejected_count_));
    out_.print_line("At {} the fingerprint is {}", clock.calendar.format_step(clock.step),
                    hash_text(world_.fingerprint()));
    if (recorder_) {
      const std::uint64_t bytes = recorder_->get_bytes_written();
      out_.print_line("Recorded as {} ({})", args_.get_string("--record"), format_size(bytes));
      out_.get_json().set(
          {{"recording", args_.get_string("--record")}, {"recording_bytes", bytes}});
    }
    save_if_requested(args_, world_, out_, {.attachments = game_.attachments});
    times_.record_lap(Activity::other);
    if (args_.has_value("--profile")) print_profile(world_, times_, out_);
    if (first_invariant_error_) throw Error(*first_invariant_error_);
  }

 private:
  using Activity = RunTimes::Activity;

  void warn_about_unused_commands() {
    const std::size_t used = script_->count_commands_after(step_range_.from) -
                             script_->count_commands_after(step_range_.to);
    if (used == script_->size()) return;
    out_.print_warning(std::format("{}: {} omitted, as the run covers steps {} to {}",
                                   args_.get_string("--commands"),
                                   format_grouped_count(script_->size() - used, "command"),
                                   step_range_.from + 1, step_range_.to));
  }

  void run_step() {
    const std::uint64_t number = world_.clock().step + 1;
    const auto commands = script_ ? script_->get_commands(number) : world_.ask_bots();
    times_.record_lap(script_ ? Activity::other : Activity::bots);
    if (recorder_) {
      recorder_->begin_step(commands);
      times_.record_lap(Activity::recording);
    }
    const auto outcomes = world_.step(commands);
    for (const Poke& poke : pokes_) {
      if (poke.step == number) probe_of(world_).poke(poke.column, poke.row, poke.delta);
    }
    times_.record_lap(Activity::steps);
    if (recorder_) {
      recorder_->end_step(outcomes);
      times_.record_lap(Activity::recording);
    }
    command_count_ += outcomes.size();
    rejected_count_ += std::ranges::count(outcomes, Outcome::rejected);
  }

  void check_invariants() {
    // Invariants are still evaluated after the first violation, as in a replay.
    if (const auto broken = world_.check_invariants(); broken && !first_invariant_error_) {
      set_invariant_keys(out_, *broken, world_.clock().step);
      first_invariant_error_ = make_invariant_error(*broken, world_.clock());
    }
    times_.record_lap(Activity::invariants);
  }

  const Arguments& args_;
  Output& out_;
  RunTimes times_{args_.has_value("--profile")};
  StartedGame game_;
  Simulation& world_ = *game_.world;
  std::optional<CommandScript> script_;
  StepRange step_range_;
  std::vector<Poke> pokes_;
  std::optional<Recorder> recorder_;
  std::optional<Error> first_invariant_error_;
  std::uint64_t command_count_ = 0;
  std::uint64_t rejected_count_ = 0;
};

int execute_run(const Arguments& args, Output& out) {
  validate_run_options(args);
  GameRun run(args, out);
  run.run_steps();
  run.print_summary();
  return exit_success;
}

}  // namespace

Poke parse_poke(const std::string& text, const Simulation& world, StepRange step_range) {
  const auto make_poke_error = [&](const std::string& cause) {
    return Error(ErrorKind::usage, std::format("--poke {}: {}", text, cause));
  };
  const auto fields = split_string(text, ':');
  if (fields.size() != 4) throw make_poke_error("write it as STEP:TABLE.COLUMN:ROW:DELTA");
  const std::uint64_t step = parse_number("STEP of --poke", fields[0]);
  if (step <= step_range.from || step > step_range.to) {
    throw make_poke_error(std::format("STEP is outside the run's steps, {} to {}",
                                      step_range.from + 1, step_range.to));
  }
  const auto [column, row] =
      parse_cell_name(world.schema(), std::format("{}:{}", fields[1], fields[2]));
  const TableInfo& table = world.schema().tables[column.table];
  if (!table.is_value_column(column.column))
    throw make_poke_error("references, ids and keys cannot be poked");
  if (world.schema()[column].local)
    throw make_poke_error("a local column is not part of the fingerprint");
  const std::size_t row_count =
      table.kind == TableKind::fixed ? world.rows(column.table) : max_rows;
  if (row_count == 0) throw make_poke_error("the table has no rows");
  const auto delta = parse_cell(Type::i64, fields[3].substr(fields[3].starts_with('+') ? 1 : 0));
  if (!delta) throw make_poke_error("DELTA must be a signed 64-bit integer");
  if ((*delta & get_cell_mask(world.schema()[column].type)) == 0) {
    throw make_poke_error(std::format("DELTA has no effect on a value of type {}",
                                      get_type_name(world.schema()[column].type)));
  }
  if (const auto element = table.owner.empty() ? parse_element(table, row) : std::nullopt)
    return {step, column, static_cast<std::size_t>(*element), static_cast<std::int64_t>(*delta)};
  const auto named = table.find_row_by_name(row);
  if (!named && !table.row_names.empty() && is_valid_name(row)) {
    throw make_poke_error(std::format("{} has no row '{}'", table.name, row));
  }
  const std::uint64_t row_index =
      named ? *named : parse_number("ROW of --poke", row, 0, row_count - 1);
  return {step, column, static_cast<std::size_t>(row_index), static_cast<std::int64_t>(*delta)};
}

Subcommand make_run_subcommand() {
  return {
      "run",
      "Run a game, and record or save it",
      execute_run,
      {{"GAME", "", "One of those that 'mka games' lists", Cardinality::once},
       {"--set", "KEY=VALUE", "A setting of a new game", Cardinality::any},
       {"--seed", "N", "The seed of a new game (default: 1)"},
       {"--load", "SAVE", "Resume from a save"},
       {"--steps", "N", "Steps to run (default: 365, or to the last of --commands)"},
       make_to_parameter(),
       {"--commands", "FILE", "Read commands from JSON Lines, instead of running the game's bots"},
       {"--record", "FILE", "Write a recording"},
       make_keyframes_parameter(std::to_string(default_keyframe_interval)),
       {"--history-budget", "N",
        "Log an attached game's changes in up to N times the bytes (default: 2)"},
       {"--save", "FILE", "Write the last state as a save"},
       make_compact_parameter(),
       {"--poke", "STEP:TABLE.COLUMN:ROW:DELTA", "Inject a fault into a cell", Cardinality::any},
       {"--profile", "", "Print the run time by phase, stage and system"}},
      SharedOptions::simulation};
}

}  // namespace mka::cli
