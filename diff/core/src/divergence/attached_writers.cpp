#include <mka/internal/divergence/attached_writers.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include <mka/internal/divergence/column_history.hpp>
#include <mka/internal/divergence/columns.hpp>
#include <mka/internal/divergence/origin.hpp>
#include <mka/internal/divergence/writers.hpp>
#include <mka/internal/replay/logged_state.hpp>

namespace mka::diff {
namespace {

bool has_column_changes(StepDigestPair step_digests) {
  return std::ranges::none_of(step_digests, [](const StepDigest* run) {
    return run->changes.coverage == ChangeCoverage::none;
  });
}

using WriterListPair = std::array<std::vector<StepDigest::Writer>, 2>;

/// Returns each run's writers without the external writes.
WriterListPair get_routine_invocations(StepDigestPair step_digests) {
  WriterListPair invocations{step_digests[0]->writers, step_digests[1]->writers};
  for (std::vector<StepDigest::Writer>& writers : invocations)
    std::erase_if(writers, [](const auto& writer) { return is_external_write(writer.kind); });
  return invocations;
}

/// Returns the index after the last invocation that left both runs in equal states.
std::size_t find_first_divergent_invocation(const WriterListPair& invocations) {
  std::size_t invocation = std::min(invocations[0].size(), invocations[1].size());
  while (invocation > 0 && invocations[0][invocation - 1] != invocations[1][invocation - 1])
    --invocation;
  return invocation;
}

bool has_writer_kind(StepDigestPair step_digests, WriterKind kind) {
  return std::ranges::any_of(step_digests, [&](const StepDigest* run) {
    return std::ranges::contains(run->writers, kind, &StepDigest::Writer::kind);
  });
}

/// Format 2 stores only one hash of the state after each invocation. The difference in that hash
/// may come from a column other than the origin, so every later invocation is a candidate too.
void attribute_by_state_hashes(const Schema& schema, StepDigestPair step_digests,
                               const WriterResolver& resolve_writer, Desync& desync) {
  // That format lists what a watched game's parts wrote as written before the step.
  if (!has_writer_kind(step_digests, WriterKind::before_step))
    compare_writers(schema, step_digests, desync);
  if (desync.external_write || desync.columns.empty()) return;
  const WriterListPair invocations = get_routine_invocations(step_digests);
  const std::size_t first_invocation = find_first_divergent_invocation(invocations);
  std::vector<RoutineLabel> routines;
  for (const std::vector<StepDigest::Writer>& writers : invocations) {
    for (const StepDigest::Writer& writer : std::span(writers).subspan(first_invocation)) {
      for (const RoutineLabel& routine : resolve_writer(writer)) {
        if (!std::ranges::contains(routines, routine)) routines.push_back(routine);
      }
    }
  }
  set_writers(routines,
              first_invocation == 0 || has_writer_kind(step_digests, WriterKind::after_step),
              desync);
}

/// Subtracts from `digest` the changes of `log` that come after `position`.
Digest rewind_digest(Digest digest, const WriteLog& log, std::size_t position) {
  for (const ColumnChange& change : log.changes.entries) {
    if (change.position > position)
      digest.tables[change.column.table].columns[change.column.column].hash -= change.delta;
  }
  return digest;
}

/// For a format 2 recording, proves that the first divergent invocation wrote a column: the
/// replay's state after that invocation, with the column's recorded final hash substituted, must
/// have the invocation's recorded hash. `world` must have just replayed the step.
bool prove_by_final_hashes(const Simulation& world, const WriteLog& log,
                           StepDigestPair step_digests, const WriterResolver& resolve_writer,
                           Desync& desync) {
  const std::size_t invocation =
      find_first_divergent_invocation(get_routine_invocations(step_digests));
  const auto& writers = step_digests[0]->writers;
  if (invocation >= writers.size() || writers[invocation].kind != WriterKind::routine ||
      !std::ranges::equal(writers, step_digests[1]->writers, {}, &StepDigest::Writer::id,
                          &StepDigest::Writer::id)) {
    return false;
  }
  Digest recorded = rewind_digest(world.digest(), log, 0);
  advance_digest(*step_digests[0], recorded);
  const auto matches_invocation = [&](std::span<const DifferingColumn> columns) {
    Digest digest = rewind_digest(world.digest(), log, invocation + 1);
    for (const DifferingColumn& column : columns) {
      TableDigest& table = digest.tables[column.column_ref.table];
      table.columns[column.column_ref.column] = recorded[column.column_ref];
      table.rows = recorded.tables[column.column_ref.table].rows;
    }
    for (std::size_t table = 0; table < digest.tables.size(); ++table)
      digest.tables[table].hash = hash_table(world.schema().tables[table], digest.tables[table]);
    return get_low_bits(hash_world(digest.tables), 8 * writer_hash_bytes) ==
           writers[invocation].hash;
  };
  if (!matches_invocation(desync.columns)) {
    const auto origin = std::ranges::find_if(desync.columns, [&](const DifferingColumn& column) {
      return matches_invocation({&column, 1});
    });
    if (origin == desync.columns.end()) return false;
    std::rotate(desync.columns.begin(), origin, origin + 1);
  }
  // That format read the state before a step only once an earlier step had ended a part.
  const bool was_start_read =
      step_digests[0]->writer_names.empty() &&
      std::ranges::count(world.get_routines(), Role::part, &RoutineInfo::role) > 1;
  set_writers(resolve_writer(writers[invocation]), invocation == 0 && !was_start_read, desync);
  return true;
}

}  // namespace

void attribute_attached_step(const Schema& schema, StepDigestPair step_digests,
                             const WriterResolver& resolve_writer, Desync& desync) {
  if (!has_column_changes(step_digests))
    return attribute_by_state_hashes(schema, step_digests, resolve_writer, desync);
  std::array<StepHistory, 2> histories;
  for (const std::size_t run : {0U, 1U}) {
    histories[run].changes = step_digests[run]->changes;
    for (const StepDigest::Writer& writer : step_digests[run]->writers) {
      if (!is_external_write(writer.kind))
        histories[run].invocations.push_back(resolve_writer(writer));
    }
  }
  attribute_columns(schema, histories, desync);
}

void attribute_attached_step(const Simulation& world, const WriteLog& log,
                             StepDigestPair step_digests, Desync& desync) {
  const bool is_replay = &log == world.get_write_log();
  StepDigest replayed;
  if (is_replay) {
    // A replay writes nothing between its steps.
    replayed = *step_digests[1];
    replayed.changes = {ChangeCoverage::invocations_and_start, log.changes.entries};
    step_digests[1] = &replayed;
  }
  const std::vector<RoutineInfo>& routines = world.get_routines();
  std::map<std::uint16_t, std::vector<RoutineLabel>> labels_by_id;
  for (const RoutineInfo& routine : routines)
    labels_by_id[compute_writer_id(format_writer_name(routine))].push_back(
        make_routine_label(routine));
  const WriterResolver resolve_writer = [&](const StepDigest::Writer& writer) {
    const std::vector<RoutineLabel>& named = labels_by_id[writer.id];
    if (writer.kind != WriterKind::merged || named.empty()) return named;
    std::vector<RoutineLabel> merged;
    std::vector<RoutineLabel> same_role;
    for (std::size_t routine = 0; routine < routines.size(); ++routine) {
      if (named[0].role != routines[routine].role) continue;
      same_role.push_back(make_routine_label(routines[routine]));
      if (std::ranges::contains(log.merged_routines, routine)) merged.push_back(same_role.back());
    }
    return merged.empty() ? same_role : merged;
  };
  if (!has_column_changes(step_digests)) compare_writers(world.schema(), step_digests, desync);
  if (desync.external_write) return;
  if (is_replay && !has_column_changes(step_digests) && !desync.columns.empty() &&
      prove_by_final_hashes(world, log, step_digests, resolve_writer, desync)) {
    return;
  }
  attribute_attached_step(world.schema(), step_digests, resolve_writer, desync);
}

}  // namespace mka::diff
