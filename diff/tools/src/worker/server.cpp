// The worker's endpoint of the protocol.

#include <algorithm>
#include <exception>
#include <format>
#include <mka/detail/state/identity.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/save/file_system.hpp>
#include <mka/save/save.hpp>
#include <mka/state/command_wire.hpp>
#include <mutex>
#include <utility>

#include <mka/internal/divergence/origin.hpp>
#include "audit/trials/trial_run.hpp"
#include "worker/worker_channel.hpp"

namespace mka::diff {
namespace {

Message receive_message(WorkerChannel& link) {
  std::optional<Message> message = link.receive();
  if (!message) throw Error(ErrorKind::system, "the caller closed the channel");
  return std::move(*message);
}

/// The caller's file, fetched on demand so that unused keyframes are not transferred.
class RemoteFile final : public ByteSource {
 public:
  RemoteFile(WorkerChannel& link, const wire::OpenT& open)
      : link_(link), name_(open.file_name), size_(open.file_bytes) {}

  std::string get_name() const override { return name_; }
  std::uint64_t size() const override { return size_; }

 private:
  static constexpr std::size_t read_ahead_bytes = 262'144;

  ByteSpan fetch_range(std::uint64_t offset, std::size_t count, Bytes& buffer) const override {
    const std::scoped_lock lock(mutex_);
    buffer.clear();
    while (buffer.size() < count) {
      const std::uint64_t position = offset + buffer.size();
      const std::size_t remaining = count - buffer.size();
      if (position < cache_offset_ || position - cache_offset_ >= cached_.size())
        refill_cache(position, remaining);
      const ByteSpan ready =
          ByteSpan(cached_).subspan(static_cast<std::size_t>(position - cache_offset_));
      buffer.append_range(ready.first(std::min(remaining, ready.size())));
    }
    return buffer;
  }

  void refill_cache(std::uint64_t offset, std::size_t remaining) const {
    const auto count = std::min<std::uint64_t>(
        std::clamp(remaining, read_ahead_bytes, max_data_bytes), size_ - offset);
    wire::FetchT request;
    request.offset = offset;
    request.size = static_cast<std::uint32_t>(count);
    link_.send(request);
    const Message response = receive_message(link_);
    const ByteSpan bytes = get_message_data(response);
    if (bytes.size() != count)
      throw_protocol_error(std::format("has {} bytes, expected {}", bytes.size(), count));
    cached_.assign(bytes.begin(), bytes.end());
    cache_offset_ = offset;
  }

  WorkerChannel& link_;
  std::string name_;
  std::uint64_t size_;
  mutable std::mutex mutex_;
  mutable Bytes cached_;
  mutable std::uint64_t cache_offset_ = 0;
};

class RemoteSink final : public ByteSink {
 public:
  explicit RemoteSink(WorkerChannel& link) : link_(link) {}

  void append(ByteSpan bytes) override { link_.send_data(bytes); }

 private:
  WorkerChannel& link_;
};

void send_keep_alive(WorkerChannel& link, std::optional<std::uint64_t> step) {
  wire::KeepAliveT alive;
  if (step) alive.step = *step;
  link.send(alive);
}

Catalog make_catalog(WorkerChannel& link, const std::vector<GameEntry>& games,
                     const wire::OpenT& open) {
  Catalog catalog{games};
  catalog.on_progress = [&link](auto...) { send_keep_alive(link, {}); };
  for (const auto& directory : open.mod_directories) {
    std::error_code ignored;
    const Path path = utf8_path(directory->path);
    if (std::filesystem::exists(path, ignored)) catalog.mod_folders.push_back(path);
  }
  return catalog;
}

WorkerStart receive_start(WorkerChannel& link, const wire::OpenT& open) {
  WorkerStart start{.step = open.start_step, .last = open.last};
  if (open.has_start_save) {
    Bytes save;
    receive_data([&] { return receive_message(link); }, save);
    start.save = memory_source(std::move(save));
  }
  return start;
}

/// Serves the requests for one game, from its `Open` to the next.
class Server final : private ActionListener {
 public:
  Server(WorkerChannel& link, const std::vector<GameEntry>& games, const wire::OpenT& open)
      : link_(link),
        start_(receive_start(link, open)),
        recording_(std::make_shared<RemoteFile>(link, open)),
        run_(recording_, make_catalog(link, games, open), from_wire(open)) {}

  std::optional<RoutineLabel> find_failed_routine() const { return run_.find_failed_routine(); }

  /// Returns the next `Open` request, or std::nullopt at the end of the channel.
  std::optional<Message> serve_requests() {
    link_.send(to_wire(run_.start(start_, [this] { send_keep_alive(link_, {}); })));
    start_.save.reset();
    while (auto request = link_.receive()) {
      if (request->as<wire::OpenT>() != nullptr) return request;
      if (request->as<wire::RunActionT>() != nullptr) {
        trace_step();
      } else if (const auto* replay_request = request->as<wire::ReplayT>()) {
        run_steps(*replay_request);
      } else if (const auto* script = request->as<wire::RecordT>()) {
        record_script({script->from, script->to, script->steps, script->edited, script->edits});
      } else {
        link_.send(handle_query(*request));
      }
    }
    return std::nullopt;
  }

 private:
  void report_step(bool rehash) {
    link_.send(to_wire(
        StepResult{run_.get_player().get_current_step(), run_.compute_fingerprint(),
                   hash_outcomes(run_.get_player().get_outcomes()),
                   rehash ? run_.compute_state_digest(DigestMode::rehashed).fingerprint : 0}));
  }

  void run_steps(const wire::ReplayT& replay_request) {
    while (run_.get_player().get_current_step() < replay_request.last) {
      run_.step(nullptr);
      report_step(replay_request.rehash);
    }
  }

  void trace_step() {
    pending_replay_request_.reset();
    run_.step(this);
    report_step(false);
    if (pending_replay_request_) run_steps(*pending_replay_request_);
  }

  bool is_tracing() const override { return !pending_replay_request_; }

  /// Rehashes the entire state, which is slow, but attributes an undeclared write to its actual
  /// routine.
  void on_action(ActionResult action_result) override {
    action_result.full_fingerprint = run_.compute_state_digest(DigestMode::rehashed).fingerprint;
    link_.send(to_wire(action_result));
    while (!pending_replay_request_) {
      const Message request = receive_message(link_);
      if (request.as<wire::RunActionT>() != nullptr) return;
      if (const auto* replay_request = request.as<wire::ReplayT>()) {
        pending_replay_request_ = *replay_request;
      } else {
        link_.send(handle_query(request));
      }
    }
  }

  const TableInfo& get_table(std::uint32_t index) const {
    const auto& tables = recording_.get_schema().tables;
    return tables[require_index(index, tables.size())];
  }

  /// Resolves the column of `request` by name, since the world's local columns may differ from the
  /// recording's.
  template <class Request>
  ColumnRef resolve_column(const Request& request) const {
    const TableInfo& table = get_table(request.table_index);
    return run_.get_world().schema().column_named(
        table.name, table.columns[require_index(request.column, table.columns.size())].name);
  }

  /// Sends the `Data` messages for `request`, if any, and returns the final message of the
  /// response.
  Message handle_query(const Message& request) {
    if (const auto* query = request.as<wire::GetTablesT>())
      return make_tables_response(query->mode);
    if (const auto* query = request.as<wire::GetColumnsT>())
      return make_columns_response(get_table(query->table_index));
    if (const auto* query = request.as<wire::GetChunksT>()) {
      wire::HashesT chunks;
      chunks.hashes = get_digest()[resolve_column(*query)].chunks;
      return chunks;
    }
    if (const auto* query = request.as<wire::GetWritersT>()) {
      return to_wire(
          list_possible_writers(run_.get_world(), resolve_column(*query), query->at_start));
    }
    if (request.as<wire::GetProfileT>() != nullptr) return to_wire(run_.get_profile());

    const StateView& state = run_.get_state();
    if (const auto* query = request.as<wire::GetCellsT>()) {
      const ColumnRef column_ref = resolve_column(*query);
      const std::size_t rows = state.rows(column_ref.table);
      send_cells(column_ref,
                 get_chunk_range(rows, require_index(query->chunk, count_chunks(rows))));
    } else if (request.as<wire::GetStringsT>() != nullptr) {
      if (const auto table = state.schema().find(string_table))
        send_cells({*table, 0}, {0, state.rows(*table)});
    } else if (request.as<wire::GetCallsT>() != nullptr) {
      const auto calls = encode_call_profile(run_.get_world().get_call_counter().get_profile());
      link_.send_data(std::as_bytes(std::span(calls)));
    } else if (request.as<wire::GetSaveT>() != nullptr) {
      RemoteSink sink(link_);
      write_save(run_.get_world(), sink, run_.get_world().workers());
    } else {
      request.expect<wire::GetOutcomesT>();
      link_.send_data(std::as_bytes(run_.get_player().get_outcomes()));
    }
    return wire::EndT();
  }

  const Digest& get_digest() const {
    if (digest_.tables.empty())
      throw_protocol_error("has an unexpected type for this protocol state");
    return digest_;
  }

  wire::TablesT make_tables_response(wire::DigestMode mode) {
    digest_ = run_.compute_state_digest(
        mode == wire::DigestMode::incremental ? DigestMode::incremental : DigestMode::rehashed);
    wire::TablesT out;
    for (const TableInfo& table : recording_.get_schema().tables) {
      const TableDigest& digest = digest_.tables[run_.get_world().schema().table_named(table.name)];
      out.tables.emplace_back(digest.rows, digest.hash);
    }
    return out;
  }

  wire::HashesT make_columns_response(const TableInfo& table) const {
    const Schema& schema = run_.get_world().schema();
    wire::HashesT out;
    for (const ColumnInfo& column : table.columns) {
      out.hashes.push_back(
          column.local ? 0 : get_digest()[schema.column_named(table.name, column.name)].hash);
    }
    return out;
  }

  void send_cells(ColumnRef column, RowRange range) {
    const StateView& state = run_.get_state();
    const std::size_t width = get_cell_width(state.schema()[column].type);
    Bytes bytes(range.size() * width);
    copy_cells(state, column, range, bytes.data());
    swap_if_big_endian(bytes.data(), width, range.size());
    link_.send_data(bytes);
  }

  std::vector<Command> read_all_commands() const {
    std::vector<Command> commands;
    RecordedStep step;
    for (StepReader reader(recording_); reader.read_next(step);)
      commands.append_range(step.commands);
    return commands;
  }

  void apply_edits(const Script& script, std::vector<Command>& commands) const {
    if (script.edited.empty()) return;
    const std::vector<Command> edits =
        CommandWire(recording_.get_schema()).decode(std::as_bytes(std::span(script.edits)));
    for (std::size_t index = 0; index < script.edited.size(); ++index) {
      if (index >= edits.size() || script.edited[index] >= commands.size()) {
        throw_protocol_error("edits a command that the recording doesn't have");
      }
      commands[static_cast<std::size_t>(script.edited[index])] = edits[index];
    }
  }

  void record_script(const Script& script) {
    std::vector<Command> commands = read_all_commands();
    apply_edits(script, commands);
    if (script.steps.size() != commands.size() || script.to > recording_.get_last_step() + 1) {
      throw_protocol_error("has a command count or last step that does not match the recording");
    }
    Simulation& world = run_.get_player().world();
    RemoteSink sink(link_);
    std::optional<Recorder> recorder;
    std::optional<BrokenInvariant> broken;
    std::vector<Command> step_commands;
    for (std::size_t next = 0;; step_commands.clear()) {
      const std::uint64_t step = world.clock().step;
      if (step == script.from) {
        const bool new_game = recording_.starts_new_game() && step == recording_.get_first_step();
        recorder.emplace(sink, world,
                         RecorderOptions{.keyframe_interval = 0, .new_game = new_game});
      }
      broken = world.check_invariants();
      send_keep_alive(link_, step);
      if (broken || step >= script.to) break;
      for (; next < commands.size() && script.steps[next] <= step + 1; ++next) {
        if (script.steps[next] != 0) step_commands.push_back(commands[next]);
      }
      recorder ? recorder->step(step_commands) : world.step(step_commands);
    }
    if (recorder) recorder->finish();
    wire::EndT end;
    if (broken) end.broken_invariant = broken->name;
    link_.send(end);
  }

  WorkerChannel& link_;
  WorkerStart start_;
  Recording recording_;
  TrialRun run_;
  Digest digest_;
  std::optional<wire::ReplayT> pending_replay_request_;
};

}  // namespace
}  // namespace mka::diff

namespace mka {

void serve_worker_requests(std::shared_ptr<detail::Channel> channel,
                           const std::vector<GameEntry>& games, std::function<void()> on_end) {
  using namespace diff;
  WorkerChannel link(std::move(channel), nullptr, std::move(on_end));
  std::optional<Server> server;
  const auto fail = [&](const Error& error) {
    link.send(to_wire(error, server ? server->find_failed_routine() : std::nullopt));
  };
  try {
    for (auto open = link.receive(); open; open = server->serve_requests()) {
      server.emplace(link, games, open->expect<wire::OpenT>());
    }
  } catch (const Error& error) {
    fail(error);
  } catch (const std::exception& error) {
    fail({ErrorKind::system, error.what()});
  }
}

}  // namespace mka
