#include <algorithm>
#include <format>
#include <mka/detail/state/write_log.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/internal/replay/recorded_calls.hpp>
#include <mka/replay/repair.hpp>
#include <mka/replay/segments.hpp>
#include <vector>

#include <mka/internal/divergence/analysis.hpp>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/loading.hpp>

#include "bisect/recorded_run.hpp"

namespace mka {
namespace {

using namespace diff;

/// Logs the routines that a step calls, so that the step need not be replayed twice.
class RoutineLog final : public StepObserver {
 public:
  void on_action_end(const Action& action) override {
    if (action.routine) routines.push_back(*action.routine);
    if (action.routine) phases.push_back(action.phase);
  }
  void clear() {
    routines.clear();
    phases.clear();
  }
  /// Returns the phase of the first call of `routine`.
  Phase get_phase(std::size_t routine) const {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(routines, routine) - routines.begin());
    return index < phases.size() ? phases[index] : Phase::systems;
  }

  std::vector<std::size_t> routines;
  std::vector<Phase> phases;
};

/// Returns all routines that a step may call, in call order as far as that is fixed.
std::vector<std::size_t> list_step_routines(const std::vector<RoutineInfo>& all) {
  std::vector<std::size_t> routines;
  for (const Role role : {Role::command, Role::timer, Role::system, Role::hook, Role::part}) {
    for (std::size_t routine = 0; routine < all.size(); ++routine) {
      const RoutineInfo& info = all[routine];
      if (info.role == role && info.point != Point::load) routines.push_back(routine);
    }
  }
  return routines;
}

/// Continues the replay, to track the propagation of `desync` and to reach the next keyframe.
void follow_propagation(Player& player, RecordedRun& recorded, const BisectOptions& options,
                        Desync& desync) {
  const Recording& recording = player.get_recording();
  const auto keyframe = find_next_keyframe(recording, desync.step);
  const std::uint64_t stored = keyframe ? recording.get_keyframes()[*keyframe].step : 0;
  if (options.propagation_steps > 0) desync.propagation.push_back({desync.step, desync.columns});
  const auto is_in_propagation_range = [&] {
    return player.get_current_step() - desync.step < options.propagation_steps;
  };
  try {
    while (!player.is_at_end() &&
           (is_in_propagation_range() || player.get_current_step() < stored)) {
      if (recording.is_replaced(player.get_current_step())) break;
      const bool records_propagation = is_in_propagation_range();
      player.step();
      const Simulation& world = player.world();
      if (records_propagation) {
        recorded.apply_step(player);
        desync.propagation.push_back({player.get_current_step(),
                                      find_differing_columns(world.schema(), recorded.get_digest(),
                                                             world.digest(), ChunkHashes::tags)});
      }
      if (options.on_progress)
        options.on_progress(player.get_current_step(), recording.get_last_step());
      if (player.get_current_step() != stored) continue;
      if (auto columns = compare_with_keyframe(player, desync.notes)) {
        // The origin comes first here too.
        std::ranges::stable_partition(*columns, [&](const DifferingColumn& column) {
          return !desync.columns.empty() && column.column_ref == desync.columns[0].column_ref;
        });
        desync.keyframe = {stored, std::move(*columns)};
      }
    }
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::replay_failed, {error.cause()}});
  }
}

void note_replacement(const Recording& recording, Desync& desync) {
  for (const Keyframe& keyframe : recording.get_keyframes()) {
    if (!keyframe.is_replacement || keyframe.step < desync.step) continue;
    desync.notes.push_back({NoteKind::state_replaced, {keyframe.step}});
    return;
  }
}

/// Returns the digest that a recorder would have stored for the step that `player` has just
/// replayed.
StepDigest compute_replayed_step_digest(const Player& player) {
  const Simulation& world = player.world();
  Digest before = player.get_previous_digest();
  StepDigest step_digest;
  compute_step_digest(before, world.digest(), step_digest);
  const WriteLog* const log = world.get_write_log();
  if (log == nullptr) return step_digest;
  step_digest.has_details = true;
  // These hashes are not truncated, even if this run's table is much smaller.
  for (StepDigest::Column& column : step_digest.columns)
    column.check_bit_count = compute_check_bit_count(max_rows);
  for (const WriteLogEntry& write : log->get_entries()) {
    const bool has_routine = !is_external_write(write.kind);
    step_digest.writers.push_back(to_recorded_writer(
        write, has_routine
                   ? compute_writer_id(format_writer_name(world.get_routines()[write.routine]))
                   : 0));
  }
  return step_digest;
}

/// Returns the recorded and the replayed calls of the step that `player` has just replayed.
std::array<CallProfile, 2> get_call_profiles(const Player& player) {
  const CallProfile& replayed = player.world().get_call_counter().get_profile();
  if (replayed.entries.empty() && player.get_replayed_step().digest.calls.is_empty()) return {};
  return {read_call_profile(player.get_recording(), 0, player.get_current_step()), replayed};
}

Desync analyze_replay_divergence(Player& player, const Divergence& divergence,
                                 const RoutineLog& log, RecordedRun& recorded,
                                 const BisectOptions& options) {
  const Simulation& world = player.world();
  const RecordedStep recorded_step = recorded.apply_divergent_step(player);
  const StepDigest replayed = compute_replayed_step_digest(player);
  std::optional<StepDigestPair> step_digests;
  if (replayed.has_details && recorded_step.digest.has_details)
    step_digests = {&recorded_step.digest, &replayed};

  Desync desync = analyze_divergence(
      {.schema = world.schema(),
       .runs = {"recorded", "replayed"},
       .step = divergence.step,
       .calendar = world.clock().calendar,
       .mismatched_command = divergence.command_index,
       .digests = {&recorded.get_digest(), &world.digest()},
       .world = &world,
       .called_routines = log.routines,
       .get_phase = [&](std::size_t routine) { return log.get_phase(routine); },
       .step_digests = step_digests,
       .write_log = world.get_write_log(),
       .player = &player,
       .calls = get_call_profiles(player),
       .logged_runs = recorded.make_logged_runs(player, recorded_step, replayed)});
  note_replacement(player.get_recording(), desync);
  follow_propagation(player, recorded, options, desync);
  return desync;
}

void add_cause(const CauseSearch& search, Desync& desync) {
  try {
    desync.cause = find_cause(search.recording, desync.step, search.launcher, search.options);
    if (desync.cause && desync.divergence_source) desync.may_be_external_write = false;
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::cause_search_failed, {error.cause()}});
  }
}

Desync analyze_keyframe_mismatch(const Recording& recording, std::size_t index,
                                 const Save& keyframe) {
  const std::uint64_t step = recording.get_keyframes()[index].step;
  if (keyframe.schema().tables != recording.get_schema().tables) {
    throw Error(
        ErrorKind::damaged,
        std::format("the keyframe at step {} has a different schema from the start state", step),
        "Get another copy", recording.get_name());
  }
  RecordedHistory history(recording);
  history.seek(step - 1);
  Digest recorded = history.advance().get_digest();
  mask_unknown_hashes(history.get_state(), keyframe.digest(), recorded);
  Desync desync{
      .runs = {"recorded", "keyframe"},
      .step = step,
      .calendar = recording.get_start_clock().calendar,
      .notes = {{NoteKind::keyframe_mismatch, {recording.get_keyframes()[index - 1].step}}}};
  compare_digests(recording.get_schema(), recorded, keyframe.digest(), ChunkHashes::tags, desync);
  std::erase_if(desync.columns, [&](const DifferingColumn& column) {
    return recording.get_schema()[column.column_ref].local;
  });
  set_keyed_chunk_rows(keyframe, desync);
  return desync;
}

/// For a recording of a new game, returns how this program's new game differs from the stored
/// start.
std::optional<Desync> find_new_game_mismatch(const Recording& recording, const Catalog& catalog,
                                             const WorldOptions& options) {
  const auto game = definition_for(recording, catalog);
  if (!recording.starts_new_game() && game->can_load()) return std::nullopt;
  const auto created = game->create(recording.get_start_clock().seed, options);
  const Simulation& world = *created;
  if (world.fingerprint() == recording.get_start_state().fingerprint()) return std::nullopt;
  Desync desync = compare_with_start(recording, world, {OuterPhase::start});
  desync.notes.push_back({NoteKind::other_new_game});
  return desync;
}

/// Returns the first keyframe's mismatch with the recorded digest of its step, which an untracked
/// write causes. Throws if a keyframe is corrupt.
std::optional<Desync> find_untracked_write(const Recording& recording) {
  Save save = recording.get_start_state();
  for (std::size_t index = 1; index < recording.get_keyframes().size(); ++index) {
    recording.verify_keyframe(index);
    try {
      save = recording.open_keyframe(index, &save);
    } catch (const KeyframeMismatch& mismatch) {
      return analyze_keyframe_mismatch(recording, index, mismatch.get_keyframe());
    }
  }
  return std::nullopt;
}

/// Returns the last segment of `file` that holds `step`. A late repair may have started a later
/// one.
SourcePtr find_segment_with_step(const SourcePtr& file, std::uint64_t step) {
  SourcePtr found;
  for (const auto& [source, range] : split_into_segments(file)) {
    if (step > range.from && step <= range.to) found = source;
  }
  if (!found)
    throw Error(ErrorKind::usage, std::format("no segment contains the divergent step {}", step));
  return found;
}

/// Replays `recording` through the divergent step, and adds a note on which peer this program
/// matches. Returns whether the replay diverges from the recording.
bool replay_ticket(const Ticket& ticket, const Recording& recording, const Catalog& catalog,
                   const BisectOptions& options, Desync& desync) {
  Player player(recording, definition_for(recording, catalog), options.world, desync.step - 1);
  std::optional<Divergence> divergence;
  while (!divergence && player.get_current_step() < desync.step) {
    divergence = player.step();
    if (options.on_progress) options.on_progress(player.get_current_step(), desync.step);
  }
  if (divergence && divergence->step < desync.step) {
    throw Error(ErrorKind::game, std::format("it diverges at step {} already", divergence->step));
  }
  const std::uint64_t replayed =
      divergence ? divergence->replayed_fingerprint : player.get_replayed_step().fingerprint;
  DesyncNote note{NoteKind::replay_matches_neither};
  for (const std::size_t run : {0U, 1U}) {
    if (replayed == ticket.desync.fingerprints[run])
      note = {NoteKind::replay_matches_run, {desync.runs[run]}};
  }
  desync.notes.push_back(std::move(note));
  return divergence.has_value();
}

}  // namespace

Desync bisect(const Ticket& ticket, const Catalog& catalog, const BisectOptions& options) {
  Desync desync = ticket.desync.report;
  if (!ticket.recording) return desync;
  try {
    const SourcePtr segment = find_segment_with_step(ticket.recording, desync.step);
    if (replay_ticket(ticket, Recording(segment), catalog, options, desync) && options.cause &&
        !desync.external_write) {
      auto cause = *options.cause;
      cause.recording = segment;
      add_cause(cause, desync);
    }
  } catch (const Error& error) {
    desync.notes.push_back({NoteKind::ticket_replay_failed, {error.cause()}});
  }
  return desync;
}

std::optional<Desync> bisect(const Recording& recording, const Catalog& catalog,
                             const BisectOptions& options) {
  std::optional<Player> player;
  try {
    player.emplace(recording, definition_for(recording, catalog), options.world);
  } catch (const Error&) {
    if (auto desync = find_change_by_loading(recording, catalog)) return desync;
    throw;
  }
  if (player->find_start_divergence()) {
    player.reset();
    return find_new_game_mismatch(recording, catalog, options.world);
  }
  player->world().enable_diagnostics();
  const auto call_counting = player->world().get_call_counter().enable();
  RecordedRun recorded;
  for (RoutineLog log; !player->is_at_end(); log.clear()) {
    recorded.begin_step(*player);
    // An observer would undo a shuffle of the systems.
    if (const auto divergence = player->step(options.world.schedule ? nullptr : &log)) {
      if (options.world.schedule) log.routines = list_step_routines(player->world().get_routines());
      Desync desync = analyze_replay_divergence(*player, *divergence, log, recorded, options);
      player.reset();
      if (options.cause && !desync.external_write) add_cause(*options.cause, desync);
      return desync;
    }
    if (options.on_progress)
      options.on_progress(player->get_current_step(), recording.get_last_step());
  }
  player.reset();
  if (auto start = find_new_game_mismatch(recording, catalog, options.world)) return start;
  return find_untracked_write(recording);
}

}  // namespace mka
