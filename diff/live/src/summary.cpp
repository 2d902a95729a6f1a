#include <algorithm>
#include <array>
#include <cassert>
#include <format>
#include <mka/detail/diff/summary.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/text.hpp>
#include <set>
#include <utility>

namespace mka {
namespace {

struct NoteFormat {
  NoteKind value;
  std::string_view text;  ///< Each "{}" stands for the next argument of the note.
};

constexpr auto note_formats = std::to_array<NoteFormat>({
    {NoteKind::stored_text, "{}"},
    {NoteKind::other_local_columns,
     "The local columns are not those of the recording, so none is named."},
    {NoteKind::other_recorded_columns, "The recordings have different columns, so none is named."},
    {NoteKind::other_watches, "The programs are in different watches, so no cell is named."},
    {NoteKind::unmatched_text, "Only {} has the {}."},
    {NoteKind::differing_text, "{}, {}: {} '{}', {} '{}'."},
    {NoteKind::reordered_rows, "Of the rows that both runs have in {}, {} are in another order."},
    {NoteKind::untracked_write,
     "The cells are equal and the hashes are not: a write set no dirty bit."},
    {NoteKind::keyframe_mismatch,
     "The keyframe of this step doesn't have the step's fingerprint: after step {}, the "
     "game changed its state in a way that MKA did not track."},
    {NoteKind::other_new_game, "A new game from this seed is not the one that was recorded."},
    {NoteKind::changed_by_loading,
     "The state changed as it was loaded, before any step was played."},
    {NoteKind::differs_before_first_tick, "They differ before their first tick."},
    {NoteKind::missing_changes,
     "The changes of {} are missing in step {} or since the keyframe before it, so not every "
     "differing cell is known. To log them, record with a larger history budget, such as "
     "MKA_HISTORY_BUDGET=100."},
    {NoteKind::missing_hashes,
     "A keyframe with the cells of {} is missing or corrupt, so they were not compared."},
    {NoteKind::no_detailed_digest,
     "This step was recorded without sketch buckets or a write log, as in format 1."},
    {NoteKind::no_stage_plan, "Without the game's code, any of these may be the origin."},
    {NoteKind::no_possible_writer,
     "No routine that ran in this step may write this column. Look outside the rules: at "
     "the user interface, an invalid pointer or faulty memory."},
    {NoteKind::step_start_not_read,
     "The state was not read at the start of this step, so a write between steps looks the "
     "same. A watched game marks that start with begin_tick, and a driven one by having a "
     "part."},
    {NoteKind::transient_difference,
     "Earlier in the step, {} differed after {}, and became equal again."},
    {NoteKind::later_writers,
     "{} already differed when {} wrote it, so the cells that differ now may be from "
     "there."},
    {NoteKind::generator_differed_earlier, "The generator {} already differed after {}."},
    {NoteKind::generator_differed_before_step,
     "The generator {} already differed before the step."},
    {NoteKind::no_counted_calls, "No call was counted in {}, so call sites are not compared."},
    {NoteKind::partial_calls,
     "Some calls in {} were not counted: another thread had a game of its own, or there were too "
     "many call sites."},
    {NoteKind::other_routines, "The runs called different routines in this step."},
    {NoteKind::other_actions, "Within the step, {} went on to {} and {} to {}."},
    {NoteKind::other_draw_counts,
     "Before that, {} drew {} random numbers in one run and {} in the other."},
    {NoteKind::other_pending_changes,
     "It requested different creations or deletions, which become visible when the engine "
     "applies them."},
    {NoteKind::other_event_possible,
     "Events are not state, so the handler may have received a different event."},
    {NoteKind::earlier_emitter_possible,
     "Events are not state, so the routine that emitted this one may have differed first."},
    {NoteKind::external_write_proven,
     "With only that changed before the step, the replay has the recorded fingerprint."},
    {NoteKind::compared_at_step_end,
     "The states were compared at the step's end, so no routine is proven."},
    {NoteKind::origin_unknown_at_step_end,
     "The states were compared at the step's end, so no routine is proven, and any of "
     "these columns may be the origin."},
    {NoteKind::needs_delay,
     "It occurred only when one run was delayed by a second, so look for a clock read. The "
     "values are those at the step's end."},
    {NoteKind::not_reproduced,
     "It was not reproduced when the steps were replayed, so no location is known. It may "
     "depend on timing, whatever else was different."},
    {NoteKind::other_first_step,
     "In a first run the fingerprints diverged at step {}. Either the bug depends on "
     "timing, or a write set no dirty bit."},
    {NoteKind::state_replaced,
     "The recorded game's state was replaced at step {}, and can be replayed from there."},
    {NoteKind::link_closed, "The link closed before the cells could be compared."},
    {NoteKind::peer_state_rejected,
     "The other peer's cells do not match the fingerprint that it sent, so they are "
     "omitted."},
    {NoteKind::step_evicted,
     "One of the peers had evicted its checkpoint of this step, so the cells could not be "
     "compared."},
    {NoteKind::other_commands,
     "The peers were given different commands in this step. Look at the network code. "
     "A rollback game must pass its guesses to predict(), not to step()."},
    {NoteKind::replay_matches_run, "Replayed here, the recording gives the {}'s state."},
    {NoteKind::replay_matches_neither, "Replayed here, the recording gives neither peer's state."},
    {NoteKind::keyframe_comparison_failed, "The stored state could not be compared: {}."},
    {NoteKind::external_write_test_failed, "The test for an external write failed: {}."},
    {NoteKind::cause_search_failed, "The search for a cause failed: {}."},
    {NoteKind::ticket_replay_failed, "The ticket's recording was not replayed: {}."},
    {NoteKind::step_failed, "The step could not be finished: {}."},
    {NoteKind::replay_failed, "The replay could not continue: {}."},
    {NoteKind::runs_failed, "The runs could not continue: {}."},
});
static_assert(covers_enum(note_formats));

struct NoteArgumentFormatter {
  std::string operator()(const std::string& text) const { return text; }
  std::string operator()(std::uint64_t number) const { return std::to_string(number); }
  std::string operator()(const std::optional<DivergenceSource>& action) const {
    if (!action) return "the end of the step";
    // An attached game has no other actions without a routine.
    if (!action->routine && action->phase == SourcePhase(Phase::fingerprint))
      return "the end of the step";
    if (!action->routine && action->phase == SourcePhase(Phase::commands))
      return "the end of the commands";
    if (!action->routine)
      return std::format("the engine's {} phase", get_phase_name(action->phase));
    return (action->is_delivery ? "the messages of " : "") + label_text(*action->routine);
  }
  std::string operator()(const std::vector<std::optional<RoutineLabel>>& routines) const {
    const auto format_routine = [](const std::optional<RoutineLabel>& routine) {
      return routine ? label_text(*routine) : "later code";
    };
    return join_strings(std::views::transform(routines, format_routine), " and ");
  }
};

}  // namespace

std::string headline(const Desync& desync) {
  std::string text = "Diverged at " + desync.calendar.format_step(desync.step);
  if (!desync.columns.empty()) text += " in " + desync.columns[0].get_name();
  if (desync.columns.empty() && desync.mismatched_command) text += " in a command's outcome";
  if (desync.divergence_source && desync.divergence_source->routine) {
    text += std::format(", by {} '{}'", get_role_name(desync.divergence_source->routine->role),
                        desync.divergence_source->routine->name);
    if (desync.may_be_external_write) text += " or an external write";
  }
  if (desync.external_write) text += ", by a write from outside the rules";
  return text + ".";
}

std::string label_text(const RoutineLabel& label) {
  return std::format("{} '{}'{}", get_role_name(label.role), label.name,
                     label.stage ? std::format(" (stage {})", *label.stage) : "");
}

std::string format_alignment_caveat(std::vector<std::string> tables) {
  const std::set<std::string> all(tables.begin(), tables.end());
  std::set<std::string> seen;
  std::erase_if(tables, [&](const std::string& name) {
    return !seen.insert(name).second ||
           (name.contains('@') && all.contains(name.substr(0, name.rfind('@'))));
  });
  if (tables.empty()) return {};
  return std::format("rows of {} have no ids, so they are matched by content: likely, not proven",
                     join_strings(tables, ", "));
}

std::string format_note(const DesyncNote& note) {
  const std::string_view format = note_formats[static_cast<std::size_t>(note.kind)].text;
  assert(std::cmp_equal(std::ranges::count(format, '{'), note.arguments.size()));
  std::array<std::string, 6> texts;
  for (std::size_t index = 0; index < note.arguments.size(); ++index)
    texts.at(index) = std::visit(NoteArgumentFormatter(), note.arguments[index]);
  return std::vformat(
      format, std::make_format_args(texts[0], texts[1], texts[2], texts[3], texts[4], texts[5]));
}

}  // namespace mka
