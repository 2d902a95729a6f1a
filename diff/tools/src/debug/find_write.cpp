// With two programs, each differing column is a candidate. They are traced a few at a time,
// together with the best so far, since only the hits of one run show which write comes first.

#include <algorithm>
#include <deque>
#include <format>
#include <mka/internal/diff/debug.hpp>

#include "debug/cell_history.hpp"
#include "debug/omission.hpp"

namespace mka {
namespace {

using namespace diff;

constexpr std::size_t max_candidate_cells = 24;
/// Runs to learn a row's identity, to learn its addresses, and to log its writes; and one spare.
constexpr int max_trace_attempts = 4;

void set_query_values(const DifferingCell& cell, std::optional<std::size_t> program_run,
                      CellQuery& query) {
  const auto get_raw = [&](std::size_t run) {
    return cell.values[run] ? std::optional(cell.values[run]->raw) : std::nullopt;
  };
  for (const std::size_t run : {0U, 1U}) {
    if (program_run && run != *program_run) {
      query.recorded_value = get_raw(run);
    } else {
      query.rows[program_run ? 0 : run] = get_raw(run) ? std::to_string(cell.get_row(run)) : "";
      query.expected_values[program_run ? 0 : run] = get_raw(run);
    }
  }
}

CellRequest make_cell_request(const CellQuery& query, std::size_t run) {
  const auto copy_name = [](const std::string& name) {
    CellRequest::Name copy{};
    if (name.size() >= copy.size()) {
      throw Error(ErrorKind::usage, std::format("the name '{}' exceeds the limit of {} bytes", name,
                                                copy.size() - 1));
    }
    std::ranges::copy(name, copy.begin());
    return copy;
  };
  return {copy_name(query.table), copy_name(query.column), copy_name(query.rows[run])};
}

/// Traces cells in one program, and remembers how that program reproduces the divergence.
class ProgramTracer {
 public:
  ProgramTracer(const WriteSearch& search, std::size_t run)
      : search_(search), run_(run), plan_{search.programs[run], {.step = search.step}} {}

  /// Returns a run that has those of `queries` whose rows this program has.
  TracedRun trace_cells(const std::vector<const CellQuery*>& queries) {
    if (is_plan_final_) return trace_with_plan(queries);
    is_plan_final_ = true;
    // A keyframe lacks undescribed state, and a bug may depend on randomized addresses.
    plan_.request.starts_at_keyframe = 1;
    TracedRun run = trace_with_plan(queries);
    if (run.result.may_be_repeated) {
      plan_.request.pass = count_step_passes(search_, plan_) - 1;
      if (plan_.request.pass > 0) run = trace_with_plan(queries);
    }
    if (!has_expected_values(run, queries) && !plan_.program.is_watched) {
      plan_.request.starts_at_keyframe = 0;
      run = trace_with_plan(queries);
    }
    if (has_expected_values(run, queries)) return run;
    plan_.randomizes_addresses = true;
    TracedRun randomized = trace_with_plan(queries);
    if (!create_cell_history(randomized, 0).gap_index) return randomized;
    plan_.randomizes_addresses = false;
    return run;
  }

 private:
  bool has_expected_values(const TracedRun& run,
                           const std::vector<const CellQuery*>& queries) const {
    const auto matches = [&](const CellQuery* query, const CellTrace& cell) {
      const std::optional<std::uint64_t>& expected = query->expected_values[run_];
      return !expected || expected == cell.samples.back().value.raw;
    };
    return std::ranges::equal(queries, run.result.cells, matches);
  }

  TracedRun trace_with_plan(const std::vector<const CellQuery*>& queries) const {
    RunPlan plan = plan_;
    for (const CellQuery* query : queries) {
      plan.request.cells.at(static_cast<std::size_t>(plan.request.cell_count++)) =
          make_cell_request(*query, run_);
    }
    for (int attempt = 1;; ++attempt) {
      TracedRun run = trace_run(search_, plan);
      bool must_repeat = false;
      for (std::size_t cell = 0; cell < queries.size(); ++cell)
        must_repeat = update_cell_request(run, cell, plan.request.cells[cell]) || must_repeat;
      if (!must_repeat || attempt == max_trace_attempts) return run;
    }
  }

  const WriteSearch& search_;
  std::size_t run_;
  RunPlan plan_;
  bool is_plan_final_ = false;
};

/// Returns the logs of each of `queries`, without their differences.
std::vector<CellFinding> trace_queries(std::vector<ProgramTracer>& tracers,
                                       const std::vector<const CellQuery*>& queries) {
  std::vector<CellFinding> findings(queries.size(),
                                    {.runs = std::vector<CellHistory>(tracers.size())});
  for (std::size_t run = 0; run < tracers.size(); ++run) {
    std::vector<const CellQuery*> present = queries;
    std::erase_if(present, [&](const CellQuery* query) { return query->rows[run].empty(); });
    if (present.empty()) continue;
    const auto trace = std::make_shared<const TracedRun>(tracers[run].trace_cells(present));
    for (std::size_t index = 0, cell = 0; index < queries.size(); ++index) {
      if (queries[index]->rows[run].empty()) continue;
      findings[index].cell = trace->result.cells[cell];
      findings[index].runs[run] = create_cell_history(*trace, cell);
      findings[index].traces[run] = trace;
      findings[index].trace_indices[run] = cell++;
    }
  }
  return findings;
}

bool has_watchpoints(const CellFinding& finding) {
  return std::ranges::all_of(std::array{0U, 1U}, [&](std::size_t run) {
    return !finding.traces[run] ||
           finding.traces[run]->cells[finding.trace_indices[run]].is_watched;
  });
}

void compare_runs(const CellQuery& query, CellFinding& finding) {
  auto& runs = finding.runs;
  for (const std::size_t run : {0U, 1U}) {
    if (finding.traces[run] || !runs[1 - run].initial_value.raw) continue;
    finding.difference = {WriteVerdict::removed};
    return;
  }
  if (query.expected_values[0] != query.expected_values[1] &&
      runs[0].get_final_value().raw == runs[1].get_final_value().raw && !runs[0].gap_index &&
      !runs[1].gap_index) {
    finding.difference = {WriteVerdict::not_reproduced};
    return;
  }
  finding.difference = align_writes(runs[0], runs[1], finding.cell.is_generator);
  if (!finding.difference.names_write()) return;
  const std::size_t run = finding.difference.get_run();
  finding.cell = finding.traces[run]->result.cells[finding.trace_indices[run]];
}

/// Returns the earliest and latest time at which the difference of `finding` may lie in `run`. The
/// hit with index N has the time 2N + 1, so that even times lie between hits.
std::pair<std::size_t, std::size_t> get_hit_range(const CellFinding& finding, std::size_t run) {
  const std::vector<CellWrite>& writes = finding.runs[run].writes;
  const std::size_t index = finding.difference.indices[run];
  const bool has_next = index < writes.size() && writes[index].hit;
  const std::size_t next = has_next ? 2 * *writes[index].hit + 1 : SIZE_MAX;
  const WriteVerdict verdict = finding.difference.verdict;
  const bool lacks_write = verdict == (run == 0 ? WriteVerdict::extra : WriteVerdict::missing);
  if (!lacks_write && has_next) return {next, next};
  return {index > 0 && writes[index - 1].hit ? 2 * *writes[index - 1].hit + 2 : 0, next - 1};
}

/// `a` and `b` name writes, and come from one trace of each program.
bool is_shown_to_precede(const CellFinding& a, const CellFinding& b) {
  return std::ranges::any_of(std::array{0U, 1U}, [&](std::size_t run) {
    return get_hit_range(a, run).second < get_hit_range(b, run).first;
  });
}

WriteFindings find_differing_write(const WriteSearch& search) {
  std::vector<ProgramTracer> tracers{{search, 0}, {search, 1}};
  std::deque<const CellQuery*> pending;
  for (const CellQuery& query : search.cells) {
    if (pending.size() < max_candidate_cells) pending.push_back(&query);
  }
  WriteFindings result;
  const CellQuery* best = nullptr;
  for (const std::size_t total = pending.size(); !pending.empty();) {
    if (search.on_progress) search.on_progress(total - pending.size(), total);
    std::vector<const CellQuery*> batch(best != nullptr ? 1 : 0, best);
    const std::size_t first_new = batch.size();
    for (; batch.size() < max_traced_cells && !pending.empty(); pending.pop_front())
      batch.push_back(pending.front());
    std::vector<CellFinding> findings = trace_queries(tracers, batch);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      CellFinding& finding = findings[index];
      // The first new cell is not tried again, so that the search ends.
      if (!has_watchpoints(finding) && index > first_new) pending.push_back(batch[index]);
      if (!has_watchpoints(finding)) continue;
      compare_runs(*batch[index], finding);
      const bool is_named = finding.find_named_frame() != nullptr;
      if (index < first_new && !is_named) best = nullptr;
      if (result.first.runs.empty() || index < first_new || (is_named && best == nullptr)) {
        result.first = std::move(finding);
        if (is_named) best = batch[index];
      } else if (is_named) {
        const bool is_earlier = is_shown_to_precede(finding, result.first);
        if (is_earlier) {
          std::swap(finding, result.first);
          best = batch[index];
        }
        result.others.insert(is_earlier ? result.others.begin() : result.others.end(),
                             std::move(finding));
      }
    }
    const auto& traces = result.first.traces;
    if (traces[traces[0] ? 0 : 1]->debugger_failure) break;
  }
  return result;
}

WriteFindings find_single_run_write(const WriteSearch& search) {
  std::vector<ProgramTracer> tracers{{search, 0}};
  const CellQuery& query = search.cells.front();
  CellFinding finding = std::move(trace_queries(tracers, {&query}).front());
  const CellHistory& history = finding.runs[0];
  const TracedRun& run = *finding.traces[0];
  const auto run_without_write = [&](std::size_t index) {
    const std::size_t hit = history.writes[index].hit.value_or(0);
    const auto cell_hit = std::ranges::find(run.cells[0].hits, hit, &CellHit::hit);
    const OmittedWrite omitted{
        hit, cell_hit->location.address,
        index == 0 ? finding.cell.samples[0].bytes : history.writes[index - 1].bytes};
    return trace_run(search, run.plan, omitted).result.cells[0].samples.back().value.raw;
  };
  if (history.gap_index) {
    finding.difference = {WriteVerdict::incomplete};
  } else if (history.writes.size() == 1) {
    finding.difference = {WriteVerdict::only};
  } else if (query.recorded_value && !run.plan.randomizes_addresses &&
             std::ranges::all_of(history.writes,
                                 [](const CellWrite& write) { return write.hit.has_value(); })) {
    try {
      if (const auto index =
              find_omitted_write(history, finding.cell, *query.recorded_value, run_without_write)) {
        finding.difference = {WriteVerdict::omission, {*index}};
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an omission may crash the game.
    }
  }
  return {.first = std::move(finding)};
}

/// Sets the members of `result` that describe the routine, and why stacks are missing.
void describe_first_finding(WriteFindings& result) {
  const CellFinding& finding = result.first;
  const CellWrite* const named = finding.find_named_write();
  const std::size_t run = finding.get_shown_run();
  const TracedRun& trace = *finding.traces[run];
  result.step_name = trace.result.step_name;
  result.failure = trace.debugger_failure;
  const std::vector<CellSample>& samples = finding.cell.samples;
  result.routine_values = {samples.front().value.text, samples.back().value.text};
  for (std::size_t index = 1; index < samples.size() && !result.routine; ++index) {
    const auto action = static_cast<std::size_t>(samples[index].action_count - 1);
    if (samples[index].value.raw == samples[index - 1].value.raw) continue;
    if ((named != nullptr && named->action != action) || !trace.result.actions.at(action)) continue;
    result.routine = trace.result.actions[action];
    result.routine_values = {samples[index - 1].value.text, samples[index].value.text};
    result.inputs = samples[index].inputs;
  }

  const std::vector<CellWrite>& writes = finding.runs[run].writes;
  const auto has_address = [](const CellSample& sample) { return sample.location.size > 0; };
  const auto has_stack = [](const CellWrite& write) { return !write.stack.empty(); };
  if (result.failure || writes.empty() || std::ranges::any_of(writes, has_stack)) return;
  if (std::ranges::none_of(samples, has_address)) {
    result.failure = Error(ErrorKind::usage, "the cell has no fixed address for a watchpoint",
                           "Set a breakpoint in its setter, or describe the member itself");
  } else if (!finding.cell.is_attached || std::ranges::any_of(writes, [](const CellWrite& write) {
               return write.hit.has_value();
             })) {
    result.failure = Error(ErrorKind::system,
                           finding.cell.is_attached
                               ? "no write has a source line, as the game has no debug information"
                               : "no write has a source line: the game has no debug information, "
                                 "or else the engine made the writes for its routines",
                           "Compile the game with -g; it may stay optimised");
  }
}

}  // namespace

const CellWrite* CellFinding::find_named_write() const {
  if (!difference.names_write()) return nullptr;
  return &runs[difference.get_run()].writes[difference.indices[difference.get_run()]];
}

const StackFrame* CellFinding::find_named_frame() const {
  const CellWrite* const write = find_named_write();
  if (write == nullptr || write->stack.empty()) return nullptr;
  return &write->stack[difference.generator_frame_count];
}

std::vector<CellQuery> list_cell_queries(const Desync& desync,
                                         std::optional<std::size_t> program_run) {
  std::vector<CellQuery> queries;
  for (const DifferingColumn& column : desync.columns) {
    for (const DifferingCell& cell : column.first_cell_by_index
                                         ? std::span(&*column.first_cell_by_index, 1)
                                         : std::span(column.cells)) {
      if (program_run ? !cell.values[*program_run] : !cell.values[0] && !cell.values[1]) continue;
      set_query_values(cell, program_run,
                       queries.emplace_back(CellQuery{column.table, column.column}));
      break;
    }
  }
  return queries;
}

CellQuery make_cell_query(const std::string& table, const std::string& column,
                          const std::string& row, const Desync* desync,
                          std::optional<std::size_t> program_run) {
  CellQuery query{table, column, {row, row}};
  for (std::size_t index = 0; desync != nullptr && index < desync->columns.size(); ++index) {
    const DifferingColumn& differing = desync->columns[index];
    if (differing.table != table || differing.column != column || differing.is_aligned) continue;
    for (const DifferingCell& cell : differing.cells) {
      if (std::to_string(cell.get_row(program_run.value_or(0))) == row &&
          (!program_run || cell.values[*program_run])) {
        set_query_values(cell, program_run, query);
      }
    }
  }
  return query;
}

WriteFindings find_writes(const WriteSearch& search) {
  WriteFindings result =
      search.programs.size() == 1 ? find_single_run_write(search) : find_differing_write(search);
  describe_first_finding(result);
  return result;
}

void debug_write(const WriteSearch& search, const CellFinding& finding) {
  const WriteDifference& difference = finding.difference;
  const std::size_t preferred = std::min(difference.get_run(), finding.runs.size() - 1);
  for (const std::size_t run : {preferred, finding.runs.size() - 1 - preferred}) {
    for (const CellWrite& write :
         std::span(finding.runs[run].writes).subspan(difference.indices[run])) {
      if (write.hit) return stop_at_hit(search, *finding.traces[run], *write.hit);
    }
  }
}

}  // namespace mka
