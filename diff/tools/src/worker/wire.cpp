#include "worker/wire.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/message_channel.hpp>
#include <ranges>

namespace mka::diff {
namespace {

template <class Wire, class Native>
constexpr bool has_last_enumerator(Native last) {
  return static_cast<int>(Wire::MAX) == static_cast<int>(last);
}
static_assert(has_last_enumerator<wire::Trial>(Trial::recording) &&
              has_last_enumerator<wire::DigestMode>(DigestMode::incremental) &&
              has_last_enumerator<wire::Speculation>(Speculation::recorded) &&
              has_last_enumerator<wire::Coverage>(Coverage::skipped) &&
              has_last_enumerator<wire::HintKind>(AuditHint::Kind::variable));

/// Converts `value` after checking its range, which the FlatBuffers verifier does not do for enums.
template <class Native, class Wire>
Native to_checked_enum(Wire value) {
  if (value < Wire::MIN || value > Wire::MAX)
    throw_protocol_error(std::format("has the invalid enum value {}", static_cast<int>(value)));
  return static_cast<Native>(value);
}

template <class Table>
Table& append_table(std::vector<std::unique_ptr<Table>>& tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

std::unique_ptr<wire::RoutineLabelT> encode_label(const std::optional<RoutineLabel>& label) {
  if (!label) return nullptr;
  auto out = std::make_unique<wire::RoutineLabelT>();
  out->role = get_role_name(label->role);
  out->name = label->name;
  out->source = label->source;
  if (label->stage) out->stage = static_cast<std::uint32_t>(*label->stage);
  return out;
}

RoutineLabel decode_required_label(const std::unique_ptr<wire::RoutineLabelT>& label) {
  if (!label) throw_protocol_error("lacks a routine");
  const auto role = parse_role(label->role);
  if (!role)
    throw_protocol_error(std::format("has a routine with the unknown role '{}'", label->role));
  RoutineLabel out{.role = *role, .name = label->name, .source = label->source};
  if (label->stage) out.stage = *label->stage;
  return out;
}

}  // namespace

void throw_protocol_error(std::string_view description) {
  throw Error(ErrorKind::damaged, std::format("worker protocol error: a message {}", description),
              "Let nothing else write to the worker's standard input or output");
}

std::size_t require_index(std::uint64_t index, std::size_t count) {
  if (index >= count)
    throw_protocol_error(std::format("has index {}, which is out of range [0, {})", index, count));
  return static_cast<std::size_t>(index);
}

Message make_data_message(ByteSpan bytes) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  wire::DataT data;
  data.bytes.assign(first, first + bytes.size());
  return data;
}

ByteSpan get_message_data(const Message& message) {
  return std::as_bytes(std::span(message.expect<wire::DataT>().bytes));
}

std::uint64_t hash_outcomes(std::span<const Outcome> outcomes) {
  return outcomes.empty() ? 0 : hash_bytes(std::as_bytes(outcomes));
}

std::optional<RoutineLabel> from_wire(const std::unique_ptr<wire::RoutineLabelT>& label) {
  return label ? std::optional(decode_required_label(label)) : std::nullopt;
}

wire::RoutineLabelsT to_wire(const std::vector<RoutineLabel>& labels) {
  wire::RoutineLabelsT out;
  for (const RoutineLabel& label : labels) out.labels.push_back(encode_label(label));
  return out;
}

std::vector<RoutineLabel> from_wire(const wire::RoutineLabelsT& labels) {
  return std::ranges::to<std::vector>(std::views::transform(labels.labels, decode_required_label));
}

wire::OpenT to_wire(const ReplayOptions& options) {
  wire::OpenT open;
  open.threads = options.world.threads;
  if (options.world.schedule) open.schedule = *options.world.schedule;
  for (const TrialPlan& plan : options.trials) {
    wire::TrialPlanT& out = append_table(open.trials);
    out.trial = static_cast<wire::Trial>(plan.trial);
    out.speculation = static_cast<wire::Speculation>(plan.speculation);
    out.sampled = plan.positions.has_value();
    if (plan.positions) out.positions = *plan.positions;
  }
  open.excluded_routines = options.excluded_routines;
  open.skips_invariants = options.skips_invariants;
  open.collects_profile = options.collects_profile;
  open.logs_setup = options.logs_setup;
  open.runs_complete_stages = options.runs_complete_stages;
  return open;
}

ReplayOptions from_wire(const wire::OpenT& open) {
  ReplayOptions options{.excluded_routines = open.excluded_routines,
                        .skips_invariants = open.skips_invariants,
                        .collects_profile = open.collects_profile,
                        .logs_setup = open.logs_setup,
                        .runs_complete_stages = open.runs_complete_stages};
  options.world.threads =
      static_cast<unsigned>(require_index(open.threads, Workers::max_threads + 1));
  if (open.schedule) options.world.schedule = *open.schedule;
  for (const auto& plan : open.trials) {
    const auto trial = to_checked_enum<Trial>(plan->trial);
    if (options.has_trial(trial) || !std::ranges::is_sorted(plan->positions))
      throw_protocol_error("has a duplicate trial or unsorted positions");
    options.trials.push_back({trial, plan->sampled ? std::optional(plan->positions) : std::nullopt,
                              to_checked_enum<Speculation>(plan->speculation)});
  }
  return options;
}

wire::StartInfoT to_wire(const StartInfo& start_info) {
  wire::StartInfoT out;
  out.step = start_info.start.step;
  out.fingerprint = start_info.start.fingerprint;
  out.build = start_info.build;
  out.state_bytes = start_info.state_bytes;
  out.is_new_game = start_info.is_new_game;
  out.counts_calls = start_info.counts_calls;
  out.systems = to_wire(start_info.systems).labels;
  for (const WorkerRoutine& routine : start_info.routines) {
    append_table(out.routines).label = encode_label(routine.label);
    if (routine.run_by) out.routines.back()->run_by = static_cast<wire::Trial>(*routine.run_by);
  }
  for (const TrialLimit& limit : start_info.limits) {
    wire::TrialLimitT& added = append_table(out.limits);
    added.trial = static_cast<wire::Trial>(limit.trial);
    added.coverage = static_cast<wire::Coverage>(limit.coverage);
    added.note = limit.note;
  }
  for (const SetupStep& step : start_info.setup_steps) {
    append_table(out.setup_steps).routine = encode_label(step.routine);
    out.setup_steps.back()->fingerprint = step.fingerprint;
  }
  return out;
}

StartInfo from_wire(const wire::StartInfoT& start_info) {
  StartInfo out{{start_info.step, start_info.fingerprint},
                start_info.build,
                start_info.state_bytes,
                start_info.is_new_game};
  out.counts_calls = start_info.counts_calls;
  for (const auto& system : start_info.systems)
    out.systems.push_back(decode_required_label(system));
  for (const auto& routine : start_info.routines) {
    out.routines.push_back({decode_required_label(routine->label)});
    if (routine->run_by) out.routines.back().run_by = to_checked_enum<Trial>(*routine->run_by);
  }
  for (const auto& limit : start_info.limits) {
    out.limits.push_back({to_checked_enum<Trial>(limit->trial),
                          to_checked_enum<Coverage>(limit->coverage), limit->note});
  }
  for (const auto& step : start_info.setup_steps)
    out.setup_steps.push_back({decode_required_label(step->routine), step->fingerprint});
  return out;
}

wire::StepResultT to_wire(const StepResult& step_result) {
  wire::StepResultT out;
  out.step = step_result.step;
  out.fingerprint = step_result.fingerprint;
  out.outcomes_hash = step_result.outcomes_hash;
  out.full_fingerprint = step_result.full_fingerprint;
  return out;
}

StepResult from_wire(const wire::StepResultT& step_result) {
  return {step_result.step, step_result.fingerprint, step_result.outcomes_hash,
          step_result.full_fingerprint};
}

wire::ActionResultT to_wire(const ActionResult& action_result) {
  wire::ActionResultT out;
  out.phase = get_phase_name(action_result.action.phase);
  out.routine = encode_label(action_result.action.routine);
  out.delivery = action_result.action.is_delivery;
  if (action_result.action.command)
    out.command = static_cast<std::uint32_t>(*action_result.action.command);
  out.draws = action_result.action.draw_counts[0];
  out.is_between_steps = action_result.is_between_steps;
  out.full_fingerprint = action_result.full_fingerprint;
  out.pending_changes_hash = action_result.pending_changes_hash;
  return out;
}

ActionResult from_wire(const wire::ActionResultT& action_result) {
  DivergenceSource action{parse_phase(action_result.phase), from_wire(action_result.routine),
                          action_result.delivery};
  if (action_result.command) action.command = *action_result.command;
  action.draw_counts[0] = action_result.draws;
  return {action, action_result.is_between_steps, action_result.full_fingerprint,
          action_result.pending_changes_hash};
}

wire::ProfileT to_wire(const RunProfile& profile) {
  wire::ProfileT out;
  for (const AuditHint& hint : profile.hints) {
    wire::HintT& added = append_table(out.hints);
    added.kind = static_cast<wire::HintKind>(hint.kind);
    added.name = hint.name;
    added.routine = encode_label(hint.routine);
    added.step = hint.step;
  }
  out.rare_positions = profile.rare_positions;
  for (const std::string& note : profile.notes) append_table(out.notes).text = note;
  return out;
}

RunProfile from_wire(const wire::ProfileT& profile) {
  RunProfile out{.rare_positions = profile.rare_positions};
  for (const auto& hint : profile.hints) {
    out.hints.push_back({to_checked_enum<AuditHint::Kind>(hint->kind), hint->name,
                         from_wire(hint->routine), hint->step});
  }
  for (const auto& note : profile.notes) out.notes.push_back(note->text);
  return out;
}

wire::FailureT to_wire(const Error& error, const std::optional<RoutineLabel>& routine) {
  wire::FailureT out;
  for (const std::byte byte : detail::encode_error(error))
    out.error.push_back(std::to_integer<std::uint8_t>(byte));
  out.routine = encode_label(routine);
  return out;
}

Error from_wire(const wire::FailureT& failed) {
  if (failed.error.empty())
    return {to_checked_enum<ErrorKind>(failed.kind), failed.cause, failed.next_step};
  return detail::decode_error(std::as_bytes(std::span(failed.error)));
}

}  // namespace mka::diff
