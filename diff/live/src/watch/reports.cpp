#include <mka/internal/watch/reports.hpp>

#include <watch_generated.h>

#include <array>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <utility>

namespace mka::diff {
namespace {

using Builder = flatbuffers::FlatBufferBuilder;

void require_valid_report(bool condition) {
  if (condition) return;
  throw Error(ErrorKind::damaged, "its report is malformed",
              "Build the game and this program from the same release of MKA");
}

template <class Body>
void send_report(detail::Channel& channel, Builder& out, flatbuffers::Offset<Body> body) {
  out.Finish(watched::CreateReport(out, watched::BodyTraits<Body>::enum_value, body.Union()));
  detail::write_message(channel, std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize())));
}

std::string to_std_string(const flatbuffers::String* text) {
  return text == nullptr ? "" : text->str();
}

/// Verifies `message` as it arrives, and returns the size of the save that follows it.
std::uint64_t verify_report(ByteSpan message) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(message.data()),
                                 message.size());
  require_valid_report(watched::VerifyReportBuffer(verifier));
  const watched::State* state = watched::GetReport(message.data())->body_as_State();
  return state == nullptr ? 0 : state->save_bytes();
}

/// `message` has passed `verify_report`. Throws if it is a failure.
const watched::Report& get_report(const Bytes& message) {
  const watched::Report& report = *watched::GetReport(message.data());
  const auto* failure = report.body_as_Failure();
  if (failure == nullptr) return report;
  const auto* bytes = failure->error();
  if (bytes == nullptr)
    throw Error(ErrorKind::game, to_std_string(failure->cause()),
                to_std_string(failure->next_step()));
  const Error error = detail::decode_error(std::as_bytes(std::span(bytes->data(), bytes->size())));
  // The comparison has the same exit code for every failure of a watch.
  throw Error(ErrorKind::game, error.cause(), error.next(), error.file());
}

void send_reply(detail::Channel& channel, watched::Reply reply) {
  channel.write(std::array{static_cast<std::byte>(reply)});
}

/// The verifier does not check that the elements of `hashes` are aligned.
std::vector<std::uint64_t> read_column_hashes(const flatbuffers::Vector<std::uint64_t>* hashes) {
  if (hashes == nullptr) return {};
  std::vector<std::uint64_t> values(hashes->size());
  ByteCursor in({reinterpret_cast<const std::byte*>(hashes->Data()), 8 * values.size()});
  for (std::uint64_t& value : values) value = in.read_value<std::uint64_t>();
  return values;
}

}  // namespace

std::vector<std::uint64_t> list_column_hashes(const Digest& digest) {
  std::vector<std::uint64_t> hashes;
  for (const TableDigest& table : digest.tables) {
    for (const ColumnDigest& column : table.columns) hashes.push_back(column.hash);
  }
  return hashes;
}

bool send_tick(detail::Channel& channel, const TickReport& tick, bool starts_watch) {
  Builder out;
  send_report(channel, out,
              watched::CreateTickDirect(out, tick.step, tick.fingerprint, starts_watch,
                                        tick.watch_id, &tick.column_hashes));
  Bytes reply;
  return detail::read_exactly(channel, 1, reply) &&
         reply.front() == static_cast<std::byte>(watched::Reply_send_state);
}

void send_state(detail::Channel& channel, const StateReport& state) {
  Builder out;
  std::vector<flatbuffers::Offset<watched::Part>> parts;
  parts.reserve(state.parts.size());
  for (const PartReport& part : state.parts) {
    parts.push_back(watched::CreatePartDirect(out, part.name.c_str(), part.source.c_str(),
                                              &part.column_hashes));
  }
  const std::vector<std::uint8_t> calls = encode_call_profile(state.calls);
  send_report(channel, out, watched::CreateStateDirect(out, &parts, state.save.size(), &calls));
  channel.write(state.save);
}

void send_failure(detail::Channel& channel, const Error& error) {
  Builder out;
  const Bytes bytes = detail::encode_error(error);
  const auto vector =
      out.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  send_report(channel, out, watched::CreateFailure(out, 0, 0, vector));
}

void send_end(detail::Channel& channel, std::uint64_t watch_id, bool is_unwinding) {
  Builder out(64);
  send_report(channel, out, watched::CreateEnd(out, watch_id, is_unwinding));
}

void send_exit(detail::Channel& channel, std::optional<int> status) {
  Builder out(64);
  send_report(channel, out, watched::CreateExit(out, status.value_or(0), !status));
}

void send_late_rewind(detail::Channel& channel) {
  Builder out(64);
  send_report(channel, out, watched::CreateLateRewind(out));
}

ReportReceiver::ReportReceiver(std::shared_ptr<detail::Channel> program,
                               std::chrono::seconds timeout)
    : program_(std::move(program)),
      timeout_(timeout),
      messages_(program_, {.get_trailer_size = verify_report}) {}

std::optional<TickReport> ReportReceiver::receive_tick(EndReport& end_report) {
  while (const auto message = messages_.receive(timeout_)) {
    const watched::Report& report = get_report(*message);
    if (const auto* tick = report.body_as_Tick()) {
      if (tick->starts_watch()) ++end_report.open_watch_count;
      end_report.exit_status.reset();
      end_report.was_unwinding = false;
      return TickReport{tick->step(), tick->fingerprint(), tick->watch_id(),
                        read_column_hashes(tick->column_hashes())};
    }
    if (const auto* exit_report = report.body_as_Exit()) {
      end_report.exit_status = exit_report->status();
      end_report.is_status_unknown = exit_report->is_status_unknown();
    } else if (report.body_as_LateRewind() != nullptr) {
      end_report.has_late_rewind = true;
    } else {
      require_valid_report(report.body_as_End() != nullptr && end_report.open_watch_count > 0);
      --end_report.open_watch_count;
      if (report.body_as_End()->is_unwinding()) end_report.was_unwinding = true;
      end_report.ended_watch_ids.push_back(report.body_as_End()->watch_id());
    }
  }
  return std::nullopt;
}

void ReportReceiver::resume_program() { send_reply(*program_, watched::Reply_resume); }

std::optional<StateReport> ReportReceiver::request_state() {
  send_reply(*program_, watched::Reply_send_state);
  auto message = messages_.receive(timeout_);
  if (!message) return std::nullopt;
  const watched::State* state = get_report(*message).body_as_State();
  require_valid_report(state != nullptr && state->parts() != nullptr);
  const auto report_size = static_cast<std::size_t>(message->size() - state->save_bytes());
  StateReport report;
  // Many offsets can lead to one list, so what is copied counts against the message's size.
  std::size_t copied = 0;
  for (const watched::Part* part : *state->parts()) {
    const auto* hashes = part->column_hashes();
    require_valid_report(hashes != nullptr);
    PartReport& part_report = report.parts.emplace_back(
        PartReport{to_std_string(part->name()), to_std_string(part->source())});
    copied += part_report.name.size() + part_report.source.size() + std::size_t{8} * hashes->size();
    require_valid_report(copied <= report_size);
    part_report.column_hashes = read_column_hashes(hashes);
  }
  if (const auto* calls = state->calls())
    report.calls = decode_call_profile({calls->data(), calls->size()});
  report.save = std::move(*message);
  report.save.erase(report.save.begin(),
                    report.save.begin() + static_cast<std::ptrdiff_t>(report_size));
  return report;
}

}  // namespace mka::diff
