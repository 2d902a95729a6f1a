#include "worker/replay_worker.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/state/call_codec.hpp>
#include <mka/save/file_system.hpp>

#include "platform/process_environment.hpp"
#include "worker/worker_channel.hpp"

namespace mka::diff {
namespace {

// The time from a worker closing its pipes to its exit status, which a core dump may delay.
constexpr std::chrono::seconds exit_timeout{10};

/// Replaces each number in `text` with "N", since steps, rows and ids change as a recording
/// shrinks.
std::string mask_numbers(std::string_view text) {
  std::string out;
  bool in_number = false;
  for (const char character : text) {
    const bool digit = character >= '0' && character <= '9';
    if (!digit || !in_number) out += digit ? 'N' : character;
    in_number = digit;
  }
  return out;
}

template <class Request>
Request make_column_request(ColumnRef column) {
  Request request;
  request.table_index = static_cast<std::uint32_t>(column.table);
  request.column = static_cast<std::uint32_t>(column.column);
  return request;
}

}  // namespace

std::string FailureSignature::format_description() const {
  switch (kind) {
    case Kind::hang:
      return "hangs";
    case Kind::crash:
      return detail.empty() ? "crashes" : "crashes with " + detail;
    case Kind::routine:
      return "fails in " + detail;
    case Kind::other_failure:
      return "fails with: " + detail;
    case Kind::invariant:
      return std::format("breaks the invariant '{}'", detail);
    case Kind::trial:
      break;
  }
  return std::format("fails the trial '{}'", detail);
}

ReplayWorker::ReplayWorker(const SharedRecording& file, const WorkerSpec& spec,
                           const WorkerStart& start)
    : file_(file),
      timeout_(spec.options.timeout),
      link_(std::make_unique<WorkerChannel>(spec.launcher(make_trial_environment(spec.replay)),
                                            file.bytes)) {
  reopen(spec, start);
}

ReplayWorker::~ReplayWorker() = default;

void ReplayWorker::reopen(const WorkerSpec& spec, const WorkerStart& start) {
  name_ = spec.name;
  has_started_ = false;
  wire::OpenT open = to_wire(spec.replay);
  open.file_name = file_.bytes->get_name();
  open.file_bytes = file_.bytes->size();
  open.start_step = start.step;
  open.last = start.last;
  open.has_start_save = start.save != nullptr;
  for (const Path& directory : spec.options.mod_directories) {
    open.mod_directories.emplace_back(std::make_unique<wire::DirectoryT>())->path =
        format_path(directory);
  }
  link_->send(std::move(open));
  if (start.save == nullptr) return;
  Bytes buffer;
  link_->send_data(start.save->read(0, static_cast<std::size_t>(start.save->size()), buffer));
  link_->send(wire::EndT());
}

const StartInfo& ReplayWorker::await_start() {
  const Message response = receive();
  start_info_ = from_wire(response.expect<wire::StartInfoT>());
  has_started_ = true;
  position_ = start_info_.start.step;
  return start_info_;
}

Message ReplayWorker::receive() {
  while (true) {
    std::optional<Message> message;
    try {
      message = link_->receive(timeout_);
    } catch (const Error& error) {
      throw Error(error.kind(), std::format("side '{}': {}", name_, error.cause()), error.next());
    }
    if (!message) throw_no_response_error();
    if (message->as<wire::FailureT>() != nullptr) throw_worker_error(*message);
    const auto* step_result = message->as<wire::StepResultT>();
    if (step_result != nullptr && step_result->step != ++position_)
      throw_protocol_error("has an unexpected step number");
    const auto* alive = message->as<wire::KeepAliveT>();
    if (alive == nullptr) return std::move(*message);
    if (alive->step) position_ = *alive->step;
  }
}

Message ReplayWorker::send_request(const Message& request) {
  link_->send(request);
  return receive();
}

Bytes ReplayWorker::request_bytes(const Message& request) {
  Bytes bytes;
  link_->send(request);
  receive_data([this] { return receive(); }, bytes);
  return bytes;
}

void ReplayWorker::request_steps(std::uint64_t last, bool rehash) {
  wire::ReplayT request;
  request.last = last;
  request.rehash = rehash;
  link_->send(request);
}

StepResult ReplayWorker::receive_step() { return from_wire(receive().expect<wire::StepResultT>()); }

void ReplayWorker::request_action() { link_->send(wire::RunActionT()); }

ReplayWorker::Progress ReplayWorker::receive_action() {
  const Message response = receive();
  if (const auto* action_result = response.as<wire::ActionResultT>())
    return from_wire(*action_result);
  return from_wire(response.expect<wire::StepResultT>());
}

Digest ReplayWorker::fetch_table_hashes(DigestMode mode) {
  wire::GetTablesT request;
  request.mode = static_cast<wire::DigestMode>(mode);
  const Message response = send_request(request);
  const auto& hashes = response.expect<wire::TablesT>().tables;
  const auto& infos = file_.recording.get_schema().tables;
  if (hashes.size() != infos.size())
    throw_protocol_error(
        std::format("has {} table hashes, expected {}", hashes.size(), infos.size()));
  Digest digest;
  for (std::size_t table = 0; table < infos.size(); ++table) {
    digest.tables.push_back({require_index(hashes[table].rows(), max_rows + 1),
                             hashes[table].hash(),
                             std::vector<ColumnDigest>(infos[table].columns.size())});
  }
  digest.fingerprint = hash_world(digest.tables);
  return digest;
}

std::vector<std::uint64_t> ReplayWorker::fetch_column_hashes(std::size_t table) {
  wire::GetColumnsT request;
  request.table_index = static_cast<std::uint32_t>(table);
  auto hashes = send_request(request).expect<wire::HashesT>().hashes;
  if (hashes.size() != file_.recording.get_schema().tables[table].columns.size()) {
    throw_protocol_error(std::format("has the wrong number of column hashes ({}) for table {}",
                                     hashes.size(), table));
  }
  return hashes;
}

std::vector<std::uint64_t> ReplayWorker::fetch_chunk_hashes(ColumnRef column) {
  return send_request(make_column_request<wire::GetChunksT>(column)).expect<wire::HashesT>().hashes;
}

Bytes ReplayWorker::fetch_cells(ColumnRef column, std::size_t chunk) {
  auto request = make_column_request<wire::GetCellsT>(column);
  request.chunk = static_cast<std::uint32_t>(chunk);
  return request_bytes(request);
}

Bytes ReplayWorker::fetch_strings() { return request_bytes(wire::GetStringsT()); }

Bytes ReplayWorker::fetch_outcomes() { return request_bytes(wire::GetOutcomesT()); }

SourcePtr ReplayWorker::fetch_save() { return memory_source(request_bytes(wire::GetSaveT())); }

std::vector<RoutineLabel> ReplayWorker::fetch_writers(ColumnRef column, bool at_start) {
  auto request = make_column_request<wire::GetWritersT>(column);
  request.at_start = at_start;
  return from_wire(send_request(request).expect<wire::RoutineLabelsT>());
}

CallProfile ReplayWorker::fetch_calls() {
  if (!start_info_.counts_calls) return {};
  const Bytes bytes = request_bytes(wire::GetCallsT());
  return decode_call_profile({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

RunProfile ReplayWorker::fetch_profile() {
  return from_wire(send_request(wire::GetProfileT()).expect<wire::ProfileT>());
}

std::string ReplayWorker::record_script(const Script& script, Bytes& file) {
  wire::RecordT request;
  request.from = script.from;
  request.to = script.to;
  request.steps = script.steps;
  request.edited = script.edited;
  request.edits = script.edits;
  link_->send(std::move(request));
  return receive_data([this] { return receive(); }, file).broken_invariant;
}

void ReplayWorker::throw_worker_error(const Message& failure) {
  const auto& failed = failure.expect<wire::FailureT>();
  const Error error = from_wire(failed);
  if (const auto routine = from_wire(failed.routine)) {
    failure_signature_ = {FailureSignature::Kind::routine,
                          std::format("{} '{}'", get_role_name(routine->role), routine->name)};
  } else if (error.kind() == ErrorKind::game) {
    failure_signature_ = {FailureSignature::Kind::other_failure, mask_numbers(error.cause())};
  }
  throw Error(error.kind(), std::format("side '{}': {}", name_, error.cause()), error.next(),
              error.file());
}

void ReplayWorker::throw_no_response_error() {
  const std::string when =
      has_started_ ? std::format("after step {}", position_) : "while starting";
  if (link_->has_timed_out()) {
    failure_signature_ = FailureSignature{FailureSignature::Kind::hang};
    throw Error(ErrorKind::system,
                std::format("side '{}' hung {}: it sent no message for {} s", name_, when,
                            timeout_.count()),
                {"If it is only slow, allow it more time", Advice::wait_longer});
  }
  const std::string end =
      link_->stop(exit_timeout).transform(&detail::ExitStatus::to_string).value_or("");
  failure_signature_ = {FailureSignature::Kind::crash, end};
  throw Error(ErrorKind::system,
              std::format("side '{}' died {}{}", name_, when, end.empty() ? "" : " with " + end),
              has_started_ ? "Replay the recording with that program, under a debugger"
                           : "Check that its command starts an mka");
}

const Bytes& RemoteState::fetch_strings() const {
  const std::scoped_lock lock(mutex_);
  if (!strings_) strings_ = worker_.fetch_strings();
  return *strings_;
}

std::size_t RemoteState::rows(std::size_t table) const {
  // A digest counts no rows for the strings.
  return schema().tables[table].kind == TableKind::strings ? fetch_strings().size()
                                                           : digest_.tables[table].rows;
}

const Bytes& RemoteState::fetch_chunk(ColumnRef column, std::size_t chunk) const {
  if (const auto known = fetched_.find({column, chunk}); known != fetched_.end()) {
    return known->second;
  }
  const std::size_t width = get_cell_width(schema()[column].type);
  const std::size_t count = get_chunk_range(rows(column.table), chunk).size();
  Bytes cells = schema()[column].local ? Bytes(count * width) : worker_.fetch_cells(column, chunk);
  if (cells.size() != count * width)
    throw_protocol_error(
        std::format("has {} bytes of cells, expected {}", cells.size(), count * width));
  swap_if_big_endian(cells.data(), width, count);
  return fetched_[{column, chunk}] = std::move(cells);
}

const std::byte* RemoteState::read(ColumnRef column, RowRange range, std::byte* scratch) const {
  if (range.end > rows(column.table))
    throw_protocol_error("describes a row range outside its table");
  if (schema().tables[column.table].kind == TableKind::strings)
    return fetch_strings().data() + range.first;
  const std::scoped_lock lock(mutex_);
  const std::size_t width = get_cell_width(schema()[column].type);
  for (std::size_t row = range.first; row < range.end;) {
    const std::size_t skipped = row % chunk_rows;
    const std::size_t count = std::min(range.end - row, chunk_rows - skipped);
    std::copy_n(fetch_chunk(column, row / chunk_rows).data() + skipped * width, count * width,
                scratch + (row - range.first) * width);
    row += count;
  }
  return scratch;
}

}  // namespace mka::diff
