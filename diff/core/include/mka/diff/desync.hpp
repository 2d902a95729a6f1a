#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/calendar.hpp>
#include <mka/detail/state/routine_info.hpp>
#include <mka/simulation.hpp>
#include <mka/state/view.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// The first divergence of two runs. Each pair holds the first run's value, then the second's. These
// types are plain data; <mka/diff/report.hpp> formats them.

namespace mka {

struct DifferingChunk {
  std::size_t chunk = 0;
  RowRange rows = {};  ///< Empty if unknown: a keyed chunk's rows depend on the state.
};

struct CellValue {
  std::uint64_t raw = 0;
  std::string text;
};

/// The code after which a cell differs for the rest of the step.
struct CellWriter {
  enum class Kind : std::uint8_t {
    routine,
    /// The step's first routine, in a game whose state was not read at the start of the step.
    routine_or_before_step,
    before_step,
    after_step,
  };

  Kind kind = Kind::routine;
  Role role = Role::part;
  std::string name = {};  ///< Empty for an external write.

  friend bool operator==(const CellWriter&, const CellWriter&) = default;
};

struct DifferingCell {
  std::size_t row = 0;  ///< In the first run that has the row.
  std::optional<std::uint64_t> entity = {};
  std::string key = {};  ///< The row's name, or in a keyed table "owner 3v1, key 7".
  /// std::nullopt for a run that lacks the row.
  std::array<std::optional<CellValue>, 2> values = {};
  std::string label = {};  ///< The row's cell in its table's label column, if there is one.
  /// The row's index in the second run, if both runs have the row at different indices.
  std::optional<std::size_t> second_row = {};
  std::optional<CellWriter> writer = {};  ///< Set if the runs' change logs prove it.

  std::size_t get_row(std::size_t run) const { return run == 0 ? row : second_row.value_or(row); }
};

/// The rows of a table that both runs have, but in another order.
struct DifferingRowOrder {
  bool is_only_difference = false;       ///< Both runs have the same rows with the same cells.
  std::size_t row_count = 0;             ///< See `TableDifference::get_reordered_row_count`.
  std::vector<DifferingCell> rows = {};  ///< The first rows that are out of order.
};

struct DifferingColumn {
  ColumnRef column_ref;
  std::string table;
  std::string column;
  Type type = Type::i64;
  std::size_t chunk_count = 0;  ///< All chunks of the column, equal or not.
  /// The differing chunks. A recording stores 16 bits of each chunk hash, so a comparison with one
  /// misses 1 differing chunk in 65,536.
  std::vector<DifferingChunk> chunks = {};
  std::size_t cell_count = 0;  ///< The number of differing cells, or 0 if it is unproven.
  std::vector<DifferingCell> cells = {};  ///< The first differing cells, or the recovered ones.
  std::size_t estimated_cell_count = 0;   ///< Used if `cell_count` is 0. 0 if unknown.
  /// The differing columns from which the difference may have propagated to this one.
  std::vector<std::string> upstream_columns = {};
  /// The column's name with names in its subscripts, such as "world.stock[iron]".
  std::string stable_name = {};
  /// Its rows, or their owners, have no ids and were matched by a heuristic on their contents.
  /// `cells` and `cell_count` then describe that alignment, and do not prove what the game did.
  bool is_aligned = false;
  /// Matching rows have equal cells. It differs only because its rows, or the rows that it points
  /// to, are at other indices.
  bool is_displaced = false;
  /// If `is_aligned` or `is_displaced`: the first cell that differs between rows of equal index.
  std::optional<DifferingCell> first_cell_by_index = {};
  /// Set only in the first differing column of a described table.
  std::optional<DifferingRowOrder> row_order = {};

  std::string get_name() const { return stable_name.empty() ? table + "." + column : stable_name; }
  /// Returns the chunk that contains `cells[0]`, or else `chunks[0]`. Returns null if `chunks` is
  /// empty.
  const DifferingChunk* find_first_chunk() const;
};

struct DifferingRowCount {
  std::string table;
  std::array<std::size_t, 2> counts = {};
  std::string stable_name = {};  ///< The table's name with names in its subscripts.
};

/// Names a routine in a report. It holds no index, so it can be stored in a file or sent to another
/// build, whose routines may differ.
struct RoutineLabel {
  Role role = Role::system;
  std::string name;
  std::optional<std::size_t> stage = {};  ///< A system's 1-based stage.
  std::string source = {};                ///< "FILE:LINE" of its declaration, if that is known.

  /// Ignores `source`, since source paths can differ between builds.
  friend bool operator==(const RoutineLabel& a, const RoutineLabel& b) {
    return a.role == b.role && a.name == b.name && a.stage == b.stage;
  }
};

/// The inverse of `get_role_name`. Returns std::nullopt if `name` is not the name of a role.
std::optional<Role> parse_role(std::string_view name);

/// Where game code runs outside a step.
enum class OuterPhase : std::uint8_t {
  start,    ///< A new game is created.
  loading,  ///< A stored state is loaded.
  queries,  ///< Queries, bots or invariants run between two steps.
};

/// Holds std::monostate if the phase is unknown.
using SourcePhase = std::variant<std::monostate, Phase, OuterPhase>;

/// Returns the name that tickets and JSON use for `phase`. It is empty if the phase is unknown.
std::string_view get_phase_name(const SourcePhase& phase);
/// The inverse of `get_phase_name`. Any other `name` gives an unknown phase.
SourcePhase parse_phase(std::string_view name);

/// The action that caused a desync: the two runs were equal before it, and differed after it. It is
/// an `Action` described by names, so that it has the same meaning in another process.
struct DivergenceSource {
  SourcePhase phase = {};
  std::optional<RoutineLabel> routine = {};  ///< std::nullopt for the engine's own work.
  bool is_delivery = false;  ///< The action delivered a system's messages or deferred writes.
  std::optional<std::size_t> command = {};  ///< An index into the step's commands.
  std::array<std::uint64_t, 2> draw_counts = {};
  /// False if it was derived from recorded hashes, without `draw_counts`.
  bool was_observed = true;
  /// Its index among the actions that both runs traced, if it was found by comparing the traces.
  std::optional<std::size_t> trace_index = {};

  bool is_same_action(const DivergenceSource& other) const {
    return phase == other.phase && routine == other.routine && is_delivery == other.is_delivery &&
           command == other.command;
  }
};

/// A change to the state that no routine made.
struct ExternalWrite {
  std::string column;
  std::size_t run = 0;
  /// False if it came after the step and before the step was recorded.
  bool is_before_step = false;
  bool is_in_both_runs = false;  ///< The runs wrote different values. `run` is then 0.
};

/// Tickets store these numbers.
enum class CallCertainty : std::uint8_t {
  proven,
  /// The lines are paired by a guess, or the counts are totals over lines that are not paired.
  ambiguous_lines,
  uncertain_counts,  ///< A run may have made calls that it did not count.
};

/// A call site of `count_call` whose calls differ: in their number, or else in their values.
struct DifferingCalls {
  std::string file;  ///< Empty if a recording has lost the site's name.
  std::string function;
  /// Each run's lines. A run that never called the site has none, and only an ambiguous match has
  /// several.
  std::array<std::vector<std::uint32_t>, 2> lines = {};
  std::array<std::uint32_t, 2> counts = {};
  bool is_before_step = false;  ///< The calls came between the previous step and this one.
  CallCertainty certainty = CallCertainty::proven;

  /// Returns the first line of the first run that has one.
  std::uint32_t get_first_line() const { return lines[lines[0].empty() ? 1 : 0].at(0); }

  friend bool operator==(const DifferingCalls&, const DifferingCalls&) = default;
};

/// The cells in which the runs differ at the first keyframe after their divergence.
struct StoredDifference {
  std::uint64_t step = 0;
  std::vector<DifferingColumn> columns = {};
};

enum class Trial : std::uint8_t;  // See <mka/diff/audit.hpp>.

/// A trial that reproduces the recorded fingerprint of the divergent step, which the baseline
/// replay does not.
struct Cause {
  Trial trial = {};
  std::string detail = {};  ///< "at step 41", "with seed 2". May be empty.
};

/// The columns that differ after one step.
struct PropagationStep {
  std::uint64_t step = 0;
  std::vector<DifferingColumn> columns;
};

/// The comment on a kind lists its `DesyncNote::arguments`. A run is given by its entry in
/// `Desync::runs`.
enum class NoteKind : std::uint8_t {
  stored_text,  ///< The sentence that a ticket stores.

  // Comparing states.
  other_local_columns,
  other_recorded_columns,
  other_watches,
  unmatched_text,  ///< The run that has the text, and its row's key.
  differing_text,  ///< The column, the row's key, and then each run and its text.
  reordered_rows,  ///< The table and the row count.
  untracked_write,
  keyframe_mismatch,  ///< The step of the previous keyframe.
  other_new_game,
  changed_by_loading,
  differs_before_first_tick,

  missing_changes,  ///< The columns and the step.
  missing_hashes,   ///< The columns.

  // Attribution.
  no_detailed_digest,
  no_stage_plan,
  no_possible_writer,
  step_start_not_read,
  transient_difference,        ///< The column, and the routine after which it differed.
  later_writers,               ///< The column and its later writers.
  generator_differed_earlier,  ///< The generator's column, and the routine after which it differed.
  generator_differed_before_step,  ///< The generator's column.
  no_counted_calls,                ///< The run.
  partial_calls,                   ///< The run.
  other_routines,
  other_actions,      ///< Each run and its next action.
  other_draw_counts,  ///< The action, and each run's count.
  other_pending_changes,
  other_event_possible,
  earlier_emitter_possible,
  external_write_proven,
  compared_at_step_end,
  origin_unknown_at_step_end,
  needs_delay,
  not_reproduced,
  other_first_step,  ///< The step at which the first run diverged.
  state_replaced,    ///< The step of the replacement.

  // Live sessions and tickets.
  link_closed,
  peer_state_rejected,
  step_evicted,
  other_commands,
  replay_matches_run,  ///< The run.
  replay_matches_neither,

  // A part of the analysis threw. The argument is `Error::cause`.
  keyframe_comparison_failed,
  external_write_test_failed,
  cause_search_failed,
  ticket_replay_failed,
  step_failed,
  replay_failed,
  runs_failed,
};

/// A string, a number, an action (std::nullopt is the end of the step), or a list of routines
/// (std::nullopt is code that is not one known routine).
using NoteArgument = std::variant<std::string, std::uint64_t, std::optional<DivergenceSource>,
                                  std::vector<std::optional<RoutineLabel>>>;

/// A further finding of the analysis, or a limit of it.
struct DesyncNote {
  NoteKind kind = NoteKind::stored_text;
  std::vector<NoteArgument> arguments = {};

  /// Converts to a sentence. It is a template so that only its callers depend on `format_note`,
  /// which <mka/diff/live.hpp> and <mka/diff/report.hpp> declare.
  template <class Self = DesyncNote>
  operator std::string() const {
    return format_note(static_cast<const Self&>(*this));
  }
};

struct Desync {
  std::array<std::string, 2> runs;  ///< The runs' names, such as "recorded" and "replayed".
  std::uint64_t step = 0;
  Calendar calendar = {};
  std::vector<DifferingColumn> columns = {};  ///< The origin comes first.
  std::vector<DifferingRowCount> row_counts = {};
  /// The index of the step's first command that one run accepted and the other rejected.
  std::optional<std::size_t> mismatched_command = {};

  std::optional<DivergenceSource> divergence_source = {};
  std::optional<ExternalWrite> external_write = {};
  /// If no writer is proven, the routines that could have changed the origin.
  std::vector<RoutineLabel> candidates = {};
  /// Whether the diagnostics would be the same after an external write to the origin before
  /// `divergence_source` or `candidates` ran. `divergence_source` is then only the first action
  /// after which the difference is visible.
  bool may_be_external_write = false;
  /// Routines after `divergence_source` also wrote `columns[0]`, and may have caused its differing
  /// cells.
  bool has_later_writers = false;

  std::vector<RoutineLabel> systems = {};  ///< The stage plan.
  std::vector<PropagationStep> propagation = {};
  std::vector<DesyncNote> notes = {};
  /// Set only if the next keyframe is later than `step`. Otherwise its cells are those of
  /// `columns`.
  std::optional<StoredDifference> keyframe = {};
  std::optional<Cause> cause = {};
  bool is_attached = false;  ///< The game is attached, so it has no stages or phases.

  /// The sites with different counts come first.
  std::vector<DifferingCalls> calls = {};

  bool has_note(NoteKind kind) const;
};

/// Returns the distance in ULPs between the two values of `cell`. Returns std::nullopt if `type` is
/// not a float type, or a value is missing or NaN.
std::optional<std::uint64_t> compute_ulp_distance(Type type, const DifferingCell& cell);

}  // namespace mka
