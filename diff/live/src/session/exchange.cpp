#include "session/exchange.hpp"

#include <algorithm>
#include <mka/internal/enumerators.hpp>

#include <mka/internal/divergence/analysis.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <utility>

namespace mka::diff {
namespace {

/// Hashes `commands` in execution order, since peers may list them in different orders.
std::uint64_t hash_in_execution_order(const CommandWire& wire, std::span<const Command> commands) {
  std::vector<std::size_t> order;
  compute_command_order(commands, order);
  std::vector<Command> sorted;
  sorted.reserve(order.size());
  for (const std::size_t index : order) sorted.push_back(commands[index]);
  return hash_bytes(wire.encode(sorted));
}

/// Returns the phase in which routines of `role` run, or an unknown phase if there are several.
SourcePhase get_role_phase(Role role) {
  if (role == Role::command) return Phase::commands;
  if (role == Role::timer) return Phase::timers;
  return role == Role::system ? Phase::systems : SourcePhase();
}

bool has_command_mismatch(const Exchange& exchange) {
  const auto& own = exchange.local.commands_hash;
  return own && exchange.remote && exchange.remote->commands_hash &&
         own != exchange.remote->commands_hash;
}

/// Adds the routines that the peers called in the step, and their step digests. `log` is this
/// peer's.
void add_step_inputs(const Exchange& exchange, std::size_t local_run, WriteLog& log,
                     DivergenceInputs& inputs) {
  const std::vector<RoutineInfo>& routines = inputs.world->get_routines();
  for (const WriteLogEntry& entry : log.get_entries()) {
    if (!is_external_write(entry.kind)) inputs.called_routines.push_back(entry.routine);
  }
  inputs.possible_routines.assign(log.merged_routines.begin(), log.merged_routines.end());
  if (has_command_mismatch(exchange)) {
    // The other peer may have called any command handler.
    log.merged_routines.clear();
    for (std::size_t routine = 0; routine < routines.size(); ++routine) {
      if (routines[routine].role == Role::command) inputs.possible_routines.push_back(routine);
    }
  }
  const StepDigest& own = exchange.local.writers.step_digest;
  if (!own.has_details || !exchange.remote || !exchange.remote->writers.step_digest.has_details)
    return;
  inputs.step_digests = {&own, &own};
  (*inputs.step_digests)[1 - local_run] = &exchange.remote->writers.step_digest;
  inputs.calls[local_run] = exchange.local.calls;
  inputs.calls[1 - local_run] = exchange.remote->calls;
  inputs.write_log = &log;
  inputs.get_phase = [&routines](std::size_t routine) {
    return get_role_phase(routines[routine].role);
  };
}

/// Returns the calls of `step`. Their history is a few steps, which both peers probably retain.
CallProfile make_call_profile(const Timeline& timeline, std::uint64_t step,
                              const StepCalls& calls) {
  constexpr std::uint64_t history_step_count = 8;
  CallProfileBuilder builder;
  for (const CallProfile::Entry& entry :
       timeline.get_world().get_call_counter().get_profile().entries)
    builder.add_site(entry.site);
  for (std::uint64_t earlier = step - std::min(step, history_step_count); earlier < step;
       ++earlier) {
    if (const StepWriters* writers = timeline.find_writers(earlier))
      builder.add_earlier_step(writers->step_digest.calls);
  }
  return std::move(builder).build_profile(calls);
}

NoteKind get_missing_cells_reason(const Exchange& exchange) {
  if (!exchange.has_received_all()) return NoteKind::link_closed;
  return exchange.fetched && !exchange.verified_digest ? NoteKind::peer_state_rejected
                                                       : NoteKind::step_evicted;
}

}  // namespace

StepSummary make_local_summary(const Timeline& timeline, std::uint64_t step) {
  StepSummary summary{timeline.get_fingerprint(step)};
  if (const auto* commands = timeline.find_commands(step)) {
    summary.commands_hash = hash_in_execution_order(timeline.get_command_wire(), *commands);
  }
  if (const StepWriters* writers = timeline.find_writers(step)) {
    summary.writers = *writers;
    summary.calls = make_call_profile(timeline, step, writers->step_digest.calls);
  }
  return summary;
}

std::unique_ptr<live::AccountT> encode_step_summary(const StepSummary& summary,
                                                    const Schema& schema) {
  const std::vector<ColumnRef> columns = list_shared_columns(schema);
  auto out = std::make_unique<live::AccountT>();
  out->fingerprint = summary.fingerprint;
  if (summary.commands_hash) out->commands_hash = *summary.commands_hash;
  out->calls = encode_call_profile(summary.calls);
  out->detailed = summary.writers.step_digest.has_details;
  for (const StepDigest::Writer& writer : summary.writers.step_digest.writers) {
    const auto column = std::ranges::lower_bound(columns, writer.column) - columns.begin();
    out->turns.emplace_back(writer.hash, static_cast<std::uint32_t>(column), writer.id,
                            static_cast<std::uint8_t>(writer.kind));
  }
  const ColumnChanges& changes = summary.writers.step_digest.changes;
  out->change_coverage = static_cast<std::uint8_t>(changes.coverage);
  for (const ColumnChange& change : changes.entries) {
    const auto column = std::ranges::lower_bound(columns, change.column) - columns.begin();
    out->changes.emplace_back(static_cast<std::uint32_t>(change.position),
                              static_cast<std::uint32_t>(column),
                              static_cast<std::uint32_t>(change.delta));
  }
  return out;
}

StepSummary decode_step_summary(const live::AccountT* summary, const Schema& schema) {
  require_valid_peer_data(summary != nullptr, "no summary of the divergent step");
  const std::vector<ColumnRef> columns = list_shared_columns(schema);
  StepSummary out{summary->fingerprint};
  if (summary->commands_hash) out.commands_hash = *summary->commands_hash;
  out.calls = decode_call_profile(summary->calls);
  out.writers.step_digest.has_details = summary->detailed;
  for (const live::Turn& turn : summary->turns) {
    const auto kind = static_cast<WriterKind>(turn.kind());
    require_valid_peer_data(is_enumerator(kind) && turn.column() < columns.size(),
                            "a writer with an invalid kind ({}) or column index ({})",
                            static_cast<int>(kind), turn.column());
    out.writers.step_digest.writers.push_back(
        is_external_write(kind) ? StepDigest::Writer{.kind = kind, .column = columns[turn.column()]}
                                : StepDigest::Writer{kind, turn.id(), turn.hash()});
  }
  ColumnChanges& changes = out.writers.step_digest.changes;
  changes.coverage = static_cast<ChangeCoverage>(summary->change_coverage);
  require_valid_peer_data(is_enumerator(changes.coverage), "an unknown change coverage ({})",
                          static_cast<int>(changes.coverage));
  for (const live::Change& change : summary->changes) {
    require_valid_peer_data(change.column() < columns.size(),
                            "a change of column {}, which does not exist", change.column());
    changes.entries.push_back({change.position(), columns[change.column()], change.delta()});
  }
  return out;
}

LiveDesync analyze_live_desync(const Exchange& exchange, const Simulation& world, LiveRole role,
                               const Identity& peer) {
  const std::size_t own = role == LiveRole::host ? 1 : 0;
  LiveDesync found{.report = {}, .local_run = own};
  DivergenceInputs inputs{.schema = world.schema(),
                          .runs = {"guest", "host"},
                          .step = *exchange.divergent_step,
                          .calendar = world.clock().calendar,
                          .world = &world};
  found.builds[own] = world.identity().build;
  found.builds[1 - own] = peer.build;
  found.fingerprints[own] = exchange.local.fingerprint;
  found.fingerprints[1 - own] = exchange.remote ? exchange.remote->fingerprint : 0;

  if (exchange.verified_digest && exchange.sender && exchange.step == inputs.step) {
    found.states[own] = exchange.sender->get_state();
    inputs.digests[own] = &exchange.sender->get_state()->digest();
    found.states[1 - own] = exchange.fetched;
    inputs.digests[1 - own] = &*exchange.verified_digest;
    inputs.states = {found.states[0].get(), found.states[1].get()};
  } else {
    inputs.notes = {{get_missing_cells_reason(exchange)}};
  }
  WriteLog log = exchange.local.writers.log;
  if (inputs.step == 0) {
    inputs.divergence_source = DivergenceSource{.phase = OuterPhase::start, .was_observed = false};
  } else {
    add_step_inputs(exchange, own, log, inputs);
  }
  found.report = analyze_divergence(std::move(inputs));
  if (found.report.step > 0 && has_command_mismatch(exchange))
    found.report.notes.push_back({NoteKind::other_commands});
  return found;
}

}  // namespace mka::diff
