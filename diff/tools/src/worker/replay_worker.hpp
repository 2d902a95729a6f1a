#pragma once

#include <map>
#include <memory>
#include <mka/replay/recording.hpp>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "worker/protocol.hpp"

namespace mka::diff {

class WorkerChannel;
struct Message;

/// A recording, and its bytes for workers to fetch.
struct SharedRecording {
  explicit SharedRecording(const SourcePtr& source) : bytes(source), recording(source) {}

  SourcePtr bytes;
  Recording recording;
};

/// Specifies how to start one worker process, and how it replays.
struct WorkerSpec {
  std::string name;  ///< The name of its run in reports.
  Launcher launcher;
  WorkerOptions options = {};
  ReplayOptions replay = {};
};

/// Classifies a run's failure. Equal signatures are treated as the same bug.
struct FailureSignature {
  enum class Kind : std::uint8_t { hang, crash, routine, other_failure, invariant, trial };

  Kind kind = Kind::hang;
  std::string detail = {};  ///< The exit status, routine, error message, invariant or trial.

  /// Returns, for example, "crashes with signal 11" or "hangs".
  std::string format_description() const;
  friend bool operator==(const FailureSignature&, const FailureSignature&) = default;
};

/// The caller's endpoint of the protocol. Its functions throw an error that names the worker if
/// that fails, crashes or hangs.
class ReplayWorker {
 public:
  /// Starts loading without waiting, so that two workers can load concurrently.
  ReplayWorker(const SharedRecording& file, const WorkerSpec& spec, const WorkerStart& start);
  ~ReplayWorker();
  /// Starts another game in the same process.
  void reopen(const WorkerSpec& spec, const WorkerStart& start);

  /// Waits until the worker has loaded its start state.
  const StartInfo& await_start();
  const StartInfo& get_start_info() const { return start_info_; }

  /// Requests a replay up to step `last`. Call `receive_step` once for each step.
  void request_steps(std::uint64_t last, bool rehash = false);
  StepResult receive_step();
  /// Requests one action. Call `receive_action` for its result.
  void request_action();
  using Progress = std::variant<ActionResult, StepResult>;
  Progress receive_action();

  /// Returns the row count and hash of each table. The next two functions query the same digest.
  Digest fetch_table_hashes(DigestMode mode);
  std::vector<std::uint64_t> fetch_column_hashes(std::size_t table);
  std::vector<std::uint64_t> fetch_chunk_hashes(ColumnRef column);
  /// Returns the cells of `chunk`, little-endian.
  Bytes fetch_cells(ColumnRef column, std::size_t chunk);
  Bytes fetch_strings();
  /// Returns the command outcomes of the last step, one byte each.
  Bytes fetch_outcomes();
  SourcePtr fetch_save();
  std::vector<RoutineLabel> fetch_writers(ColumnRef column, bool at_start);
  RunProfile fetch_profile();
  /// Returns the counted calls of the last step.
  CallProfile fetch_calls();
  /// Runs `script`, and appends its recording to `file`, which retains the received bytes if the
  /// worker crashes. Returns the name of the violated invariant, or an empty string.
  std::string record_script(const Script& script, Bytes& file);

  /// Returns the last step that the worker is known to have finished.
  std::uint64_t get_position() const { return position_; }
  /// Has a value once the game has failed, or the worker has crashed or hung.
  const std::optional<FailureSignature>& get_failure_signature() const {
    return failure_signature_;
  }

 private:
  Message receive();
  Message send_request(const Message& request);
  Bytes request_bytes(const Message& request);
  [[noreturn]] void throw_worker_error(const Message& failure);
  [[noreturn]] void throw_no_response_error();

  const SharedRecording& file_;
  std::string name_;
  std::chrono::seconds timeout_;
  std::unique_ptr<WorkerChannel> link_;
  StartInfo start_info_;
  bool has_started_ = false;
  std::uint64_t position_ = 0;
  std::optional<FailureSignature> failure_signature_;
};

/// A worker's current state, fetched one chunk at a time on demand. Local columns read as zero,
/// except the string table.
class RemoteState final : public StateView {
 public:
  RemoteState(ReplayWorker& worker, const Recording& recording, const Digest& digest)
      : worker_(worker), recording_(recording), digest_(digest) {}

  const Identity& identity() const override { return recording_.get_identity(); }
  const Schema& schema() const override { return recording_.get_schema(); }
  std::size_t rows(std::size_t table) const override;
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override;

 private:
  const Bytes& fetch_chunk(ColumnRef column, std::size_t chunk) const;
  const Bytes& fetch_strings() const;

  ReplayWorker& worker_;
  const Recording& recording_;
  const Digest& digest_;
  mutable std::recursive_mutex mutex_;
  mutable std::map<std::pair<ColumnRef, std::size_t>, Bytes> fetched_;
  mutable std::optional<Bytes> strings_;
};

}  // namespace mka::diff
