#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mka/detail/state/call_counts.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/internal/message_channel.hpp>
#include <mka/save/bytes.hpp>
#include <optional>
#include <string>
#include <vector>

// Both ends of the protocol in watch.fbs.

namespace mka::diff {

/// The environment variable that identifies the channel to `compare_programs`. A protocol that
/// cannot read the reports of earlier releases gets a new name.
inline constexpr const char* compare_channel_variable = "MKA_COMPARE_1";

struct TickReport {
  std::uint64_t step = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t watch_id = 0;
  /// A result of `list_column_hashes`. Empty if the program is of an earlier release.
  std::vector<std::uint64_t> column_hashes = {};
};

/// Returns the hash of each column of `digest`, table after table.
std::vector<std::uint64_t> list_column_hashes(const Digest& digest);

/// The termination status of a program, according to its reports so far.
struct EndReport {
  std::uint64_t open_watch_count = 0;
  std::optional<int> exit_status = {};  ///< Set if it has called `exit` since its last tick.
  bool is_status_unknown = false;       ///< It cannot see the argument of `exit`, and sent 0.
  bool was_unwinding = false;           ///< An exception has ended a watch since its last tick.
  bool has_late_rewind = false;  ///< A rewind has discarded a state that was already reported.
  std::vector<std::uint64_t> ended_watch_ids = {};  ///< The caller removes those it has handled.
};

struct PartReport {
  std::string name;
  std::string source;
  /// Each column's hash, minus its hash at the end of the previous tick.
  std::vector<std::uint64_t> column_hashes = {};

  /// Whether this is the report of `begin_tick`, and not of a part.
  bool marks_tick_start() const { return name.empty() && source.empty(); }
};

struct StateReport {
  std::vector<PartReport> parts;
  Bytes save = {};
  CallProfile calls = {};
};

// The watched program's end.

/// Sends `tick`, waits for the reply, and returns whether the reply requests the state.
bool send_tick(detail::Channel& channel, const TickReport& tick, bool starts_watch);
void send_state(detail::Channel& channel, const StateReport& state);
void send_failure(detail::Channel& channel, const Error& error);
void send_end(detail::Channel& channel, std::uint64_t watch_id, bool is_unwinding);
void send_exit(detail::Channel& channel, std::optional<int> status);
void send_late_rewind(detail::Channel& channel);

/// The endpoint in `compare_programs`. Its functions return std::nullopt at the end of the channel,
/// and after `timeout` without a report, which stops the program. They throw any failure that the
/// program reports.
class ReportReceiver {
 public:
  ReportReceiver(std::shared_ptr<detail::Channel> program, std::chrono::seconds timeout);

  /// Updates `end_report` with every report up to the tick.
  std::optional<TickReport> receive_tick(EndReport& end_report);
  void set_timeout(std::chrono::seconds timeout) { timeout_ = timeout; }
  void resume_program();
  std::optional<StateReport> request_state();

 private:
  std::shared_ptr<detail::Channel> program_;
  std::chrono::seconds timeout_;
  detail::MessageChannel messages_;
};

}  // namespace mka::diff
