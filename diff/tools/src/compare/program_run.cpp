// A side of a comparison that is a running program. See watch.fbs for its reports.

#include <algorithm>
#include <chrono>
#include <format>
#include <map>
#include <mka/internal/watch/reports.hpp>
#include <mka/save/save.hpp>
#include <set>
#include <utility>

#include "compare/compared_run.hpp"

namespace mka::diff {
namespace {

/// Shells report a fatal signal as an exit code from this value up.
constexpr std::uint32_t min_signal_exit_code = 128;
/// Limits on how far a program runs past the last compared tick, to reveal a rewind.
constexpr int max_lookahead_ticks = 64;
constexpr std::chrono::seconds max_lookahead_time{3};

StepHistory create_tick_history(const Schema& schema, const std::vector<PartReport>& parts) {
  const std::vector<ColumnRef> columns = list_column_refs(schema);
  StepHistory history{.changes = {ChangeCoverage::invocations}};
  std::vector<std::uint64_t> previous_hashes(columns.size());
  for (const PartReport& part : parts) {
    if (part.marks_tick_start() && history.invocations.empty()) {
      history.changes.coverage = ChangeCoverage::invocations_and_start;
    } else {
      history.invocations.push_back({{Role::part, part.name, {}, part.source}});
    }
    for (std::size_t index = 0; index < std::min(columns.size(), part.column_hashes.size());
         ++index) {
      const std::uint64_t hash = part.column_hashes[index];
      const std::uint64_t delta = hash - std::exchange(previous_hashes[index], hash);
      if (delta != 0)
        history.changes.entries.push_back({history.invocations.size(), columns[index], delta});
    }
  }
  return history;
}

class ProgramRun final : public ComparedRun {
 public:
  ProgramRun(std::string name, const std::string& command, const CompareOptions& options)
      : name_(std::move(name)),
        timeout_(options.timeout),
        hides_exit_status_(command.find_first_of("|;&\n") != std::string::npos),
        process_(std::make_shared<detail::Process>(detail::ProcessOptions{
            .shell_line = command,
            .output = options.redirects_output ? detail::ProcessOutput::to_stderr
                                               : detail::ProcessOutput::inherited,
            .channel_variable = compare_channel_variable})),
        reports_(process_, timeout_) {}

  void resume() override {
    if (std::exchange(awaits_reply_, false)) reports_.resume_program();
  }

  bool advance(const ComparedRun* /*leader*/) override {
    save_.reset();
    auto tick = receive_next_tick();
    remove_ended_watches();
    if (!tick) {
      exit_code_ = wait_for_exit_code();
      return false;
    }
    tick_ = std::move(*tick);
    if (tick_.step == 0) add_watch();
    const auto watch = watches_.find(tick_.watch_id);
    if (watch == watches_.end()) throw_invalid_report("a tick of a watch that has not started");
    watch_ = watch->second;
    if (!tick_.column_hashes.empty() && tick_.column_hashes.size() != watch_->first_columns.back())
      throw_invalid_report("a tick with the wrong number of columns");
    state_ = {watch_->number, tick_.step, tick_.fingerprint, tick_.step == 0};
    has_ticked_ = has_ticked_ || tick_.step > 0;
    return true;
  }

  void require_no_late_rewind() override {
    if (failure_ && end_report_.has_late_rewind) throw Error(*failure_);
    try {
      run_lookahead_ticks();
    } catch (const Error&) {
      // No other failure affects the compared ticks.
      if (end_report_.has_late_rewind) throw;
    }
  }

  const RunState& get_state() const override { return state_; }
  bool is_watch_open(std::uint64_t watch_number) const override {
    return open_watch_numbers_.contains(watch_number);
  }
  const Schema& get_schema() const override { return watch_->schema; }
  const Identity& get_identity() const override { return watch_->identity; }
  std::optional<int> get_exit_code() const override { return exit_code_; }

  std::uint64_t get_column_hash(ColumnRef column) override {
    // A program of an earlier release sends its hashes only within a save.
    if (tick_.column_hashes.empty())
      tick_.column_hashes = list_column_hashes(fetch_save().digest());
    return tick_.column_hashes[watch_->first_columns[column.table] + column.column];
  }

  StepDetails read_details() override {
    const Save& save = fetch_save();
    return {.digest = save.digest(),
            .calendar = read_clock(save).calendar,
            .state = save_,
            .history = create_tick_history(save.schema(), state_report_.parts),
            .calls = state_report_.calls};
  }

 private:
  struct WatchInfo {
    std::uint64_t number = 0;
    Identity identity;
    Schema schema;
    /// The index of each table's first column among all columns, and then the column count.
    std::vector<std::size_t> first_columns = {0};
  };

  /// Adds the program's name to an error that `receive` throws.
  template <class Receive>
  std::invoke_result_t<Receive> receive_report(Receive receive) try {
    return receive();
  } catch (const Error& error) {
    failure_ = Error(error.kind(), std::format("program '{}': {}", name_, error.cause()),
                     error.next(), error.file());
    throw Error(*failure_);
  }

  /// Receives further ticks and discards them.
  void run_lookahead_ticks() {
    if (failure_ || has_channel_ended_) return;
    reports_.set_timeout(std::min(timeout_, max_lookahead_time));
    const auto deadline = std::chrono::steady_clock::now() + max_lookahead_time;
    for (int count = 0; count < max_lookahead_ticks; ++count) {
      if (!receive_next_tick() || std::chrono::steady_clock::now() > deadline) return;
    }
  }

  std::optional<TickReport> receive_next_tick() {
    resume();
    auto tick = receive_report([this] { return reports_.receive_tick(end_report_); });
    awaits_reply_ = tick.has_value();
    has_channel_ended_ = !tick;
    return tick;
  }

  [[noreturn]] void throw_invalid_report(std::string_view description) const {
    throw Error(ErrorKind::damaged, std::format("program '{}' reported {}", name_, description),
                "Build the game and this program from the same release of MKA");
  }

  /// Requests the current state once. The program continues after it has sent it.
  const Save& fetch_save() {
    if (save_) return *save_;
    awaits_reply_ = false;
    auto report = receive_report([this] { return reports_.request_state(); });
    if (!report) {
      wait_for_exit_code();
      throw Error(ErrorKind::system,
                  std::format("program '{}' ended before it sent its state", name_));
    }
    state_report_ = std::move(*report);
    save_ = std::make_shared<const Save>(memory_source(
        std::exchange(state_report_.save, {}), std::format("the state of program '{}'", name_)));
    if (tick_.step > 0 && save_->schema().tables != watch_->schema.tables)
      throw_invalid_report("a state that its watch does not describe");
    return *save_;
  }

  void add_watch() {
    const Save& save = fetch_save();
    WatchInfo watch{++watch_count_, save.identity(), save.schema()};
    for (const TableInfo& table : watch.schema.tables)
      watch.first_columns.push_back(watch.first_columns.back() + table.columns.size());
    // A program of an earlier release may use one id for all its watches.
    remove_watch(tick_.watch_id);
    open_watch_numbers_.insert(watch.number);
    watches_[tick_.watch_id] = std::make_shared<const WatchInfo>(std::move(watch));
  }

  void remove_watch(std::uint64_t watch_id) {
    if (const auto node = watches_.extract(watch_id))
      open_watch_numbers_.erase(node.mapped()->number);
  }

  void remove_ended_watches() {
    for (const std::uint64_t watch_id : std::exchange(end_report_.ended_watch_ids, {}))
      remove_watch(watch_id);
  }

  /// Returns the code with which the game called `exit`, if `end`, the status of the command, is
  /// consistent with that. The command may be a pipeline or a script that ends with success.
  std::optional<int> find_reported_exit_code(const detail::ExitStatus& end) const {
    if (!end_report_.exit_status || end.kind != detail::ExitStatus::Kind::exited) return {};
    const auto code = static_cast<std::uint8_t>(*end_report_.exit_status);
    if (end.is_success()) return code;
    const bool is_consistent =
        end_report_.is_status_unknown ? end.number < min_signal_exit_code : end.number == code;
    return is_consistent ? std::optional(static_cast<int>(end.number)) : std::nullopt;
  }

  int wait_for_exit_code() {
    const auto end = process_->wait(timeout_);
    const auto reported_code = end ? find_reported_exit_code(*end) : std::nullopt;
    const std::string outcome = reported_code
                                    ? std::format("ended with exit code {}", *reported_code)
                                : end ? "ended with " + end->to_string()
                                      : std::format("sent no message for {} s", timeout_.count());
    if (!has_ticked_) {
      throw Error(ErrorKind::usage,
                  std::format("program '{}' never reported a tick: it {}", name_, outcome),
                  "Check that the command starts a game that has a watch, and calls its tick");
    }
    // An exception that ends a watch is a failure, even if `main` turns it into an exit code.
    const bool has_thrown = end_report_.was_unwinding && reported_code.value_or(0) != 0;
    if (has_thrown || (!reported_code && !(end && end->is_success()))) {
      throw Error(ErrorKind::system,
                  std::format("program '{}' {} after {}", name_, outcome, format_position()),
                  end ? NextStep("Run it alone, under a debugger")
                      : NextStep("If it is only slow, allow it more time", Advice::wait_longer));
    }
    require_reported_end();
    return reported_code.value_or(0);
  }

  /// The command's exit status may be that of another process, as in a pipeline or a script.
  void require_reported_end() const {
    if (end_report_.open_watch_count == 0 && (end_report_.exit_status || !hides_exit_status_))
      return;
    throw Error(ErrorKind::system,
                std::format("program '{}' ended after {} without {}: it crashed, was killed "
                            "or called _exit",
                            name_, format_position(),
                            end_report_.open_watch_count > 0 ? "finishing its watch"
                                                             : "reporting its exit"),
                "Run it alone, under a debugger");
  }

  std::string name_;
  std::chrono::seconds timeout_;
  bool hides_exit_status_;
  EndReport end_report_;
  std::shared_ptr<detail::Process> process_;
  ReportReceiver reports_;
  std::map<std::uint64_t, std::shared_ptr<const WatchInfo>> watches_;  // By `TickReport::watch_id`.
  std::set<std::uint64_t> open_watch_numbers_;
  std::uint64_t watch_count_ = 0;
  std::optional<int> exit_code_;
  std::optional<Error> failure_;  // The last error of `receive_report`.
  bool has_ticked_ = false;
  bool has_channel_ended_ = false;

  // The current state.
  TickReport tick_;
  RunState state_;
  std::shared_ptr<const WatchInfo> watch_;
  std::shared_ptr<const Save> save_;
  StateReport state_report_;
  bool awaits_reply_ = false;
};

}  // namespace

std::unique_ptr<ComparedRun> start_program_run(std::string name, const std::string& command,
                                               const CompareOptions& options) {
  return std::make_unique<ProgramRun>(std::move(name), command, options);
}

}  // namespace mka::diff
