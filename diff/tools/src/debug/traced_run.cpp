#include "debug/traced_run.hpp"

#include <algorithm>
#include <cstring>
#include <format>
#include <mka/internal/debug/tracer_access.hpp>
#include <utility>

#include "debug/debugger.hpp"
#include "platform/process_layout.hpp"

namespace mka::diff {
namespace {

/// Returns the fixed-size struct that `bytes` hold.
template <class Struct>
Struct load_trace_struct(ByteSpan bytes) {
  if (bytes.size() != sizeof(Struct)) {
    throw Error(ErrorKind::system, "the state of the traced game could not be read",
                "Build the game and this program from the same release of MKA");
  }
  Struct value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

/// The process of a `RunPlan`.
class TargetProcess {
 public:
  TargetProcess(const RunPlan& plan, std::chrono::seconds timeout)
      : plan_(plan), timeout_(timeout), process_(start_process(plan)), messages_(process_) {
    plan_.request.tracer_process_id = get_process_id();
  }

  void send(ByteSpan message) { messages_.send(message); }

  /// Answers each `hello`, and returns the body of the next other message, which must be a `kind`.
  Bytes receive(TargetMessage kind) {
    while (auto message = messages_.receive(timeout_)) {
      const auto received = static_cast<TargetMessage>(message->front());
      message->erase(message->begin());
      if (received == kind) return std::move(*message);
      if (received == TargetMessage::failure) throw detail::decode_error(*message);
      if (received != TargetMessage::hello) break;
      const TraceRequest request =
          ++watch_count_ == plan_.program.watch_number ? plan_.request : TraceRequest();
      send(std::as_bytes(std::span(&request, 1)));
    }
    throw_exit_error();
  }

 private:
  static std::shared_ptr<detail::Process> start_process(const RunPlan& plan) {
    detail::ProcessOptions options = plan.program.process;
    options.channel_variable = debug_channel_variable;
    if (plan.request.step == 0) options.environment[debug_startup_variable] = "1";
    options.output = detail::ProcessOutput::hidden;
    options.errors = detail::ProcessOutput::captured;
    return std::make_shared<detail::Process>(
        plan.randomizes_addresses ? detail::Process(options) : start_with_fixed_addresses(options));
  }

  [[noreturn]] void throw_exit_error() {
    if (messages_.has_timed_out()) {
      throw Error(ErrorKind::system,
                  std::format("the traced game made no progress for {} s", timeout_.count()),
                  {"If it is only slow, allow it more time", Advice::wait_longer});
    }
    constexpr std::size_t shown_bytes = 300;
    const auto status = process_->stop(std::chrono::seconds(2));
    std::string output = process_->get_captured_output();
    if (output.size() == detail::Process::max_captured_bytes) output.clear();
    output.erase(output.find_last_not_of(".\r\n") + 1);
    output.erase(0, output.size() - std::min(output.size(), shown_bytes));
    std::ranges::replace(output, '\n', ' ');
    throw Error(ErrorKind::system,
                std::format("the traced game ended{} before the end of step {}{}{}",
                            status ? " with " + status->to_string() : "", plan_.request.step,
                            output.empty() ? "" : ": ", output),
                watch_count_ == 0 ? "Check that the command starts a game that is built with this "
                                    "release of MKA"
                                  : "Check that each run of the command reaches that step");
  }

  RunPlan plan_;
  std::chrono::seconds timeout_;
  std::shared_ptr<detail::Process> process_;
  detail::MessageChannel messages_;
  std::uint64_t watch_count_ = 0;
};

/// Returns at most `max_count` watchpoints that cover the first bytes of `location`.
std::vector<Watchpoint> split_into_watchpoints(const CellLocation& location,
                                               std::size_t max_count) {
  std::vector<Watchpoint> watchpoints;
  for (std::uint64_t offset = 0; offset < location.size && watchpoints.size() < max_count;) {
    std::uint64_t size = sizeof(void*);
    while ((location.address + offset) % size != 0 || offset + size > location.size) size /= 2;
    watchpoints.push_back({location.address + offset, size});
    offset += size;
  }
  return watchpoints;
}

/// One location of a cell, and the watchpoints on it.
struct WatchedLocation {
  std::size_t cell = 0;
  std::size_t slot = 0;  ///< 0 for the current location, 1 for the destination.
  std::size_t first_watchpoint = 0;
  std::size_t watchpoint_count = 0;
  std::size_t watched_size = 0;
  std::string bytes = {};  ///< At the last stop.
};

struct WatchpointPlan {
  std::vector<Watchpoint> watchpoints;
  std::vector<WatchedLocation> locations;
  std::vector<std::size_t> skipped_cells;
};

/// The first cell always gets watchpoints, and a later one only if they cover it.
WatchpointPlan plan_watchpoints(const TraceState& state, std::size_t cell_count) {
  WatchpointPlan plan;
  for (std::size_t cell = 0; cell < cell_count; ++cell) {
    const auto& locations = state.locations[cell];
    const bool has_two_locations = locations[0].size > 0 && locations[1].size > 0;
    const std::size_t max_count = max_watchpoints / (has_two_locations ? 2 : 1);
    const std::array pieces{split_into_watchpoints(locations[0], max_count),
                            split_into_watchpoints(locations[1], max_count)};
    if (plan.watchpoints.size() + pieces[0].size() + pieces[1].size() > max_watchpoints) {
      plan.skipped_cells.push_back(cell);
      continue;
    }
    // If one instruction writes both, it copies the row before it overwrites the original.
    for (const std::size_t slot : {1U, 0U}) {
      if (pieces[slot].empty()) continue;
      const Watchpoint& last = pieces[slot].back();
      plan.locations.push_back(
          {cell, slot, plan.watchpoints.size(), pieces[slot].size(),
           static_cast<std::size_t>(last.address + last.size - locations[slot].address)});
      plan.watchpoints.append_range(pieces[slot]);
    }
  }
  return plan;
}

/// Logs the watchpoint hits of the step in a `TracedRun`.
class HitLogger {
 public:
  HitLogger(Debugger& debugger, const ReadyReport& ready, TracedRun& run)
      : debugger_(debugger), state_address_(ready.state_address), state_(ready.state), run_(run) {}

  void trace_step(const std::optional<OmittedWrite>& omitted) {
    set_watchpoints();
    while (true) {
      const Debugger::Stop stop = debugger_.resume();
      if (stop.reason == Debugger::Stop::Reason::exit) return;
      if (stop.reason == Debugger::Stop::Reason::breakpoint) {
        state_ = read_struct<TraceState>(0);
        if (state_.has_ended != 0) return debugger_.detach();
        ++stop_index_;
        set_watchpoints();
        continue;
      }
      log_hit(stop.watchpoints);
      const bool is_omitted = omitted && omitted->hit + 1 == run_.hits.size();
      if (is_omitted) debugger_.write_memory(omitted->address, omitted->bytes);
      if (is_omitted || run_.hits.size() == max_watchpoint_hits) return debugger_.detach();
    }
  }

 private:
  template <class Struct>
  Struct read_struct(std::size_t offset) {
    const std::string bytes = debugger_.read_memory(state_address_ + offset, sizeof(Struct));
    return load_trace_struct<Struct>(std::as_bytes(std::span(bytes)));
  }

  std::string read_cell_memory(const WatchedLocation& watched) {
    const CellLocation& location = state_.locations[watched.cell][watched.slot];
    return debugger_.read_memory(location.address, location.size);
  }

  void set_watchpoints() {
    plan_ = plan_watchpoints(state_, run_.cells.size());
    for (const std::size_t cell : plan_.skipped_cells) run_.cells[cell].is_watched = false;
    for (WatchedLocation& watched : plan_.locations) watched.bytes = read_cell_memory(watched);
    debugger_.set_watchpoints(plan_.watchpoints);
  }

  void log_hit(const std::vector<std::size_t>& watchpoints) {
    run_.hits.push_back({read_struct<std::uint64_t>(offsetof(TraceState, action_count)),
                         stop_index_, watchpoints, debugger_.read_write_stack()});
    for (WatchedLocation& watched : plan_.locations) {
      const std::string before = std::exchange(watched.bytes, read_cell_memory(watched));
      const bool is_reported = std::ranges::any_of(watchpoints, [&](std::size_t index) {
        return index - watched.first_watchpoint < watched.watchpoint_count;
      });
      // A debugger may report only one of the watchpoints that an instruction hits.
      const bool has_changed =
          !before.empty() && !watched.bytes.empty() &&
          before.compare(0, watched.watched_size, watched.bytes, 0, watched.watched_size) != 0;
      if (!is_reported && !has_changed) continue;
      const auto& locations = state_.locations[watched.cell];
      CellHit hit{run_.hits.size() - 1, watched.slot == 1, locations[watched.slot], watched.bytes};
      for (const std::size_t slot : {0U, 1U}) {
        hit.key_bytes[slot] =
            debugger_.read_memory(locations[slot].key_address, locations[slot].key_size);
      }
      run_.cells[watched.cell].hits.push_back(std::move(hit));
    }
  }

  Debugger& debugger_;
  std::uint64_t state_address_;
  TraceState state_;
  TracedRun& run_;
  WatchpointPlan plan_;
  std::uint64_t stop_index_ = 0;
};

void decode_cell_values(TargetProcess& target, TracedRun& run) {
  DecodeRequest request;
  for (std::size_t index = 0; index < run.cells.size(); ++index) {
    TracedRun::Cell& cell = run.cells[index];
    for (const CellSample& sample : run.result.cells[index].samples)
      cell.values.emplace(sample.bytes, sample.value);
    request.emplace_back();
    for (const CellHit& hit : cell.hits) {
      if (cell.values.try_emplace(hit.bytes).second) request.back().push_back(hit.bytes);
    }
  }
  Bytes message;
  append_debug_message(message, request);
  target.send(message);
  const auto values = decode_debug_message<DecodedValues>(target.receive(TargetMessage::values));
  for (std::size_t cell = 0; cell < request.size(); ++cell) {
    for (std::size_t index = 0; index < request[cell].size(); ++index)
      run.cells[cell].values[request[cell][index]] = values.at(cell).at(index);
  }
}

}  // namespace

TracedRun trace_run(const WriteSearch& search, const RunPlan& plan,
                    const std::optional<OmittedWrite>& omitted) {
  TracedRun run{plan};
  run.cells.resize(static_cast<std::size_t>(plan.request.cell_count));
  std::optional<Debugger> debugger;
  try {
    debugger.emplace(search.debugger, search.timeout);
  } catch (const Error& error) {
    run.debugger_failure = error;
    run.plan.request.attach_stop = no_debugger;
  }
  TargetProcess target(run.plan, search.timeout);
  if (debugger) {
    const auto ready = load_trace_struct<ReadyReport>(target.receive(TargetMessage::ready));
    run.build = read_build_info(ready.process_id);
    debugger->attach(ready);
    HitLogger(*debugger, ready, run).trace_step(omitted);
  }
  run.result = decode_debug_message<TraceResult>(target.receive(TargetMessage::result));
  if (run.result.cells.size() != run.cells.size())
    throw Error(ErrorKind::damaged, "the traced game reported other cells than were requested");
  decode_cell_values(target, run);
  return run;
}

std::uint64_t count_step_passes(const WriteSearch& search, RunPlan plan) {
  plan.request.pass = count_passes;
  TargetProcess target(plan, search.timeout);
  return decode_debug_message<std::uint64_t>(target.receive(TargetMessage::pass_count));
}

void stop_at_hit(const WriteSearch& search, const TracedRun& run, std::size_t hit) {
  const WatchpointHit& selected = run.hits[hit];
  const std::size_t watchpoint = selected.watchpoints.front();
  const auto hit_number =
      std::ranges::count_if(std::span(run.hits).first(hit + 1), [&](const WatchpointHit& other) {
        return other.stop == selected.stop && std::ranges::contains(other.watchpoints, watchpoint);
      });
  RunPlan plan = run.plan;
  plan.request.attach_stop = selected.stop;
  plan.request.is_interactive = 1;
  TargetProcess target(plan, search.timeout);
  const auto ready = load_trace_struct<ReadyReport>(target.receive(TargetMessage::ready));
  run_interactive_debugger(search.debugger, ready,
                           plan_watchpoints(ready.state, run.cells.size()).watchpoints, watchpoint,
                           static_cast<std::size_t>(hit_number));
}

}  // namespace mka::diff
