// A ticket is its magic and version, four sections, their sizes, and a checksum of the first
// section and the sizes. The other three have checksums of their own. See docs/live-protocol.md.

#include <ticket_generated.h>

#include <algorithm>
#include <format>
#include <mka/diff/ticket.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <utility>

#include <mka/internal/divergence/columns.hpp>

namespace mka {
namespace {

namespace stored = diff::ticket;
using TicketStrings = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
using TicketRoutines = flatbuffers::Vector<flatbuffers::Offset<stored::Routine>>;

constexpr std::uint32_t ticket_version = 1;
constexpr std::size_t ticket_header_bytes = desync_bundle_magic.size() + 4;
constexpr std::size_t ticket_section_count = 4;  // The metadata, the two states and the recording.
constexpr std::size_t ticket_trailer_bytes = 8 * ticket_section_count + 8;
constexpr std::size_t max_ticket_metadata_bytes = std::size_t{64} << 20;

class TicketSink final : public ByteSink {
 public:
  explicit TicketSink(ByteSink& sink) : sink_(sink) {}

  void append(ByteSpan bytes) override {
    sink_.append(bytes);
    section_bytes_ += bytes.size();
  }
  void end_section() { append_little_endian(sizes_, 8, std::exchange(section_bytes_, 0)); }
  const Bytes& get_section_sizes() const { return sizes_; }

 private:
  ByteSink& sink_;
  std::uint64_t section_bytes_ = 0;
  Bytes sizes_;
};

/// A divergent state may be invalid. This view then marks it as mid-step, so that its save can be
/// inspected but not loaded.
class InspectableState final : public StateView {
 public:
  explicit InspectableState(const StateView& state)
      : state_(state), is_invalid_(find_validation_error(state).has_value()) {}

  const Identity& identity() const override { return state_.identity(); }
  const Schema& schema() const override { return state_.schema(); }
  std::size_t rows(std::size_t table) const override { return state_.rows(table); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    return state_.read(column, range, scratch);
  }
  bool is_in_mid_step() const override { return is_invalid_; }

 private:
  const StateView& state_;
  bool is_invalid_;
};

void copy_source(const ByteSource& source, ByteSink& sink) {
  constexpr std::uint64_t block_bytes = std::uint64_t{1} << 20;
  Bytes buffer;
  for (std::uint64_t offset = 0; offset < source.size(); offset += block_bytes) {
    sink.append(source.read(
        offset, static_cast<std::size_t>(std::min(block_bytes, source.size() - offset)), buffer));
  }
}

std::uint64_t compute_ticket_checksum(ByteSpan metadata, ByteSpan sizes) {
  return hash_bytes(metadata) + hash_bytes(sizes);
}

Bytes encode_ticket_metadata(const LiveDesync& live) {
  const Desync& desync = live.report;
  flatbuffers::FlatBufferBuilder out;
  const auto encode_routine = [&](const RoutineLabel& label) {
    flatbuffers::Optional<std::uint32_t> stage = flatbuffers::nullopt;
    if (label.stage) stage = static_cast<std::uint32_t>(*label.stage);
    return stored::CreateRoutineDirect(out, std::string(get_role_name(label.role)).c_str(),
                                       label.name.c_str(), stage, label.source.c_str());
  };
  const auto encode_routines = [&](const std::vector<RoutineLabel>& labels) {
    std::vector<flatbuffers::Offset<stored::Routine>> list(labels.size());
    std::ranges::transform(labels, list.begin(), encode_routine);
    return out.CreateVector(list);
  };
  std::vector<flatbuffers::Offset<stored::Column>> columns;
  for (const DifferingColumn& column : desync.columns) {
    const auto name = out.CreateString(column.get_name());
    columns.push_back(
        stored::CreateColumn(out, name, out.CreateVectorOfStrings(column.upstream_columns)));
  }
  flatbuffers::Offset<stored::DivergenceSource> stored_source;
  if (const auto& source = desync.divergence_source) {
    stored_source = stored::CreateDivergenceSourceDirect(
        out, std::string(get_phase_name(source->phase)).c_str(),
        source->routine ? encode_routine(*source->routine) : flatbuffers::Offset<stored::Routine>(),
        source->is_delivery);
  }
  flatbuffers::Offset<stored::ExternalWrite> external_write;
  if (const auto& write = desync.external_write) {
    external_write = stored::CreateExternalWriteDirect(
        out, write->column.c_str(), write->run == 1, write->is_before_step, write->is_in_both_runs);
  }
  std::vector<flatbuffers::Offset<stored::Calls>> calls;
  for (const DifferingCalls& site : desync.calls) {
    calls.push_back(stored::CreateCallsDirect(
        out, site.file.c_str(), site.function.c_str(), site.lines.data(), &site.lines[1],
        site.counts[0], site.counts[1], site.is_before_step, std::to_underlying(site.certainty)));
  }
  const auto& [start, length] = desync.calendar;
  out.Finish(stored::CreateMetadata(
      out, live.local_run == 1, desync.step, start.days, static_cast<std::uint8_t>(length.unit),
      length.steps_per_day,
      out.CreateVectorOfStrings(std::vector<std::string>{live.builds[0], live.builds[1]}),
      out.CreateVector(live.fingerprints.data(), 2), out.CreateVector(columns), stored_source,
      external_write, encode_routines(desync.candidates), encode_routines(desync.systems),
      out.CreateVectorOfStrings(std::vector<std::string>(desync.notes.begin(), desync.notes.end())),
      desync.may_be_external_write, desync.has_later_writers, out.CreateVector(calls)));
  const ByteSpan bytes = std::as_bytes(std::span(out.GetBufferPointer(), out.GetSize()));
  return {bytes.begin(), bytes.end()};
}

void require_valid_ticket(bool condition, const char* cause = "its metadata is malformed") {
  if (!condition) throw Error(ErrorKind::damaged, cause, "Get another copy");
}

/// Reads at most `metadata_bytes` of text in total, since strings in a FlatBuffer can share their
/// bytes.
class TicketMetadataReader {
 public:
  explicit TicketMetadataReader(std::size_t metadata_bytes) : remaining_bytes_(metadata_bytes) {}

  std::string read_string(const flatbuffers::String* string) {
    if (string == nullptr) return {};
    require_valid_ticket(string->size() < remaining_bytes_);
    remaining_bytes_ -= string->size() + 1;
    return string->str();
  }
  std::vector<std::string> read_strings(const TicketStrings* strings) {
    require_valid_ticket(strings != nullptr);
    std::vector<std::string> list;
    for (const flatbuffers::String* string : *strings) list.push_back(read_string(string));
    return list;
  }
  RoutineLabel read_label(const stored::Routine& routine) {
    const auto role = parse_role(read_string(routine.role()));
    require_valid_ticket(role.has_value(), "its metadata has a routine with an unknown role");
    RoutineLabel label{
        role.value(), read_string(routine.name()), {}, read_string(routine.source())};
    if (routine.stage()) label.stage = *routine.stage();
    return label;
  }
  std::vector<RoutineLabel> read_labels(const TicketRoutines* routines) {
    require_valid_ticket(routines != nullptr);
    std::vector<RoutineLabel> list;
    for (const stored::Routine* routine : *routines) list.push_back(read_label(*routine));
    return list;
  }
  DifferingCalls read_calls(const stored::Calls& stored_calls) {
    DifferingCalls calls{
        read_string(stored_calls.file()),
        read_string(stored_calls.function()),
        {read_lines(stored_calls.guest_lines()), read_lines(stored_calls.host_lines())},
        {stored_calls.guest_count(), stored_calls.host_count()},
        stored_calls.before_step(),
        static_cast<CallCertainty>(stored_calls.certainty())};
    require_valid_ticket(calls.certainty <= CallCertainty::uncertain_counts &&
                         (!calls.lines[0].empty() || !calls.lines[1].empty()));
    return calls;
  }

 private:
  std::vector<std::uint32_t> read_lines(const flatbuffers::Vector<std::uint32_t>* lines) {
    require_valid_ticket(lines != nullptr && lines->size() < remaining_bytes_);
    remaining_bytes_ -= lines->size();
    return {lines->begin(), lines->end()};
  }

  std::size_t remaining_bytes_;
};

/// Sorts the recomputed columns of `desync` in the order that `metadata` stores.
void order_ticket_columns(const stored::Metadata& metadata, TicketMetadataReader& in,
                          Desync& desync) {
  require_valid_ticket(
      metadata.columns() != nullptr && metadata.columns()->size() == desync.columns.size(),
      "its metadata does not match its states");
  auto next = desync.columns.begin();
  for (const stored::Column* column : *metadata.columns()) {
    const auto found = std::ranges::find(next, desync.columns.end(), in.read_string(column->name()),
                                         &DifferingColumn::get_name);
    require_valid_ticket(found != desync.columns.end(), "its metadata does not match its states");
    found->upstream_columns = in.read_strings(column->follows());
    std::iter_swap(next++, found);
  }
}

/// `live` has its states and their differences already.
void decode_ticket_metadata(const Bytes& bytes, LiveDesync& live) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  require_valid_ticket(!bytes.empty() && stored::VerifyMetadataBuffer(verifier));
  const stored::Metadata& metadata = *stored::GetMetadata(bytes.data());
  TicketMetadataReader in(bytes.size());
  const std::vector<std::string> builds = in.read_strings(metadata.builds());
  require_valid_ticket(builds.size() == 2 && metadata.fingerprints() != nullptr &&
                       metadata.fingerprints()->size() == 2);
  live.builds = {builds[0], builds[1]};
  // The verifier doesn't check that numbers in a list are aligned.
  const auto* const fingerprints =
      reinterpret_cast<const std::byte*>(metadata.fingerprints()->Data());
  live.fingerprints = {load_little_endian<std::uint64_t>(fingerprints),
                       load_little_endian<std::uint64_t>(fingerprints + 8)};

  Desync& desync = live.report;
  desync.runs = {"guest", "host"};
  desync.step = metadata.step();
  desync.calendar = {{metadata.start_day()},
                     {static_cast<StepUnit>(metadata.step_unit()), metadata.steps_per_day()}};
  require_valid_ticket(
      (desync.calendar.is_valid() || desync.calendar == Calendar::make_tick_calendar()) &&
      desync.step <= desync.calendar.get_max_step());
  desync.is_attached = desync.is_attached || !desync.calendar.has_dates();
  live.local_run = metadata.from_host() ? 1 : 0;
  order_ticket_columns(metadata, in, desync);
  if (const stored::DivergenceSource* stored_source = metadata.divergence_source()) {
    desync.divergence_source = {.phase = parse_phase(in.read_string(stored_source->phase())),
                                .is_delivery = stored_source->delivery(),
                                .was_observed = false};
    if (stored_source->routine() != nullptr)
      desync.divergence_source->routine = in.read_label(*stored_source->routine());
  }
  if (const stored::ExternalWrite* write = metadata.external_write()) {
    desync.external_write = {in.read_string(write->column()), write->by_host() ? 1U : 0U,
                             write->before_step(), write->in_both_runs()};
  }
  desync.candidates = in.read_labels(metadata.candidates());
  desync.systems = in.read_labels(metadata.systems());
  desync.notes.clear();
  for (const std::string& text : in.read_strings(metadata.notes()))
    desync.notes.push_back({NoteKind::stored_text, {text}});
  desync.may_be_external_write = metadata.may_be_external_write();
  desync.has_later_writers = metadata.has_later_writers();
  if (metadata.calls() == nullptr) return;
  for (const stored::Calls* calls : *metadata.calls())
    desync.calls.push_back(in.read_calls(*calls));
}

void compare_ticket_states(const SourcePtr& guest, const SourcePtr& host, LiveDesync& live) {
  const auto first = std::make_shared<const Save>(guest);
  const auto second = std::make_shared<const Save>(host, *first);
  require_valid_ticket(first->schema().tables == second->schema().tables,
                       "its two states have different tables");
  Workers workers;
  first->verify(workers);
  second->verify(workers);
  diff::compare_states({first.get(), second.get()}, first->digest(), second->digest(), live.report);
  live.states = {first, second};
}

Ticket parse_ticket(const SourcePtr& source) {
  constexpr const char* truncated_message = "this ticket is truncated or corrupt";
  require_valid_ticket(is_desync_bundle(*source), "it is not a ticket");
  require_valid_ticket(source->size() >= ticket_header_bytes + ticket_trailer_bytes,
                       truncated_message);
  Bytes buffer;
  const auto version =
      load_little_endian<std::uint32_t>(source->read(desync_bundle_magic.size(), 4, buffer).data());
  if (version != ticket_version) {
    throw Error(
        ErrorKind::incompatible,
        std::format("it has ticket format {}, and this program reads {}", version, ticket_version),
        "Use the release that wrote it");
  }
  const std::uint64_t end = source->size() - ticket_trailer_bytes;
  Bytes trailer_buffer;
  const ByteSpan trailer = source->read(end, ticket_trailer_bytes, trailer_buffer);
  ByteCursor in(trailer);
  std::array<SourcePtr, ticket_section_count> sections;
  std::uint64_t offset = ticket_header_bytes;
  for (SourcePtr& section : sections) {
    const std::uint64_t size = in.read_number(8);
    require_valid_ticket(size <= end - offset, truncated_message);
    section = make_slice_source(source, offset, size);
    offset += size;
  }
  require_valid_ticket(offset == end && sections[0]->size() <= max_ticket_metadata_bytes,
                       truncated_message);
  const ByteSpan metadata =
      sections[0]->read(0, static_cast<std::size_t>(sections[0]->size()), buffer);
  require_valid_ticket(in.read_number(8) == compute_ticket_checksum(
                                                metadata, trailer.first(8 * ticket_section_count)),
                       truncated_message);

  Ticket ticket{source->get_name(), {}, sections[3]->size() > 0 ? sections[3] : nullptr};
  if (sections[1]->size() > 0) compare_ticket_states(sections[1], sections[2], ticket.desync);
  decode_ticket_metadata(Bytes(metadata.begin(), metadata.end()), ticket.desync);
  return ticket;
}

}  // namespace

void write_ticket(const LiveDesync& desync, const SourcePtr& recording, ByteSink& sink) {
  sink.append(std::as_bytes(std::span(desync_bundle_magic)));
  Bytes version;
  append_little_endian(version, 4, ticket_version);
  sink.append(version);

  TicketSink out(sink);
  const Bytes metadata = encode_ticket_metadata(desync);
  out.append(metadata);
  out.end_section();
  Workers workers(1);
  std::optional<SaveSummary> base;
  for (const auto& state : desync.states) {
    if (state) {
      base = write_save(InspectableState(*state), out, workers,
                        {.base = base ? &*base : nullptr, .without_local = true});
    }
    out.end_section();
  }
  if (recording) copy_source(*recording, out);
  out.end_section();

  Bytes trailer = out.get_section_sizes();
  append_little_endian(trailer, 8, compute_ticket_checksum(metadata, out.get_section_sizes()));
  sink.append(trailer);
}

void write_ticket(const LiveDesync& desync, const SourcePtr& recording, const Path& path,
                  FileSystem& files) {
  AtomicFile file(path, files);
  write_ticket(desync, recording, file);
  file.commit();
}

Ticket read_ticket(const SourcePtr& source) try {
  return parse_ticket(source);
} catch (const Error& error) {
  // An embedded save's error would suggest `salvage`, which does not accept tickets.
  const bool is_corrupt = error.kind() == ErrorKind::damaged;
  throw Error(error.kind(), error.cause(), is_corrupt ? "Get another copy" : error.next(),
              source->get_name());
}

std::vector<Path> unpack_ticket(const Ticket& ticket, const Path& directory, FileSystem& files) {
  std::vector<Path> written;
  const auto write = [&](const std::string& name, const auto& fill) {
    AtomicFile file(written.emplace_back(directory / name), files);
    fill(file);
    if (file.commit_if_free()) return;
    throw Error(ErrorKind::usage, "it exists already", "Unpack the ticket into another directory",
                format_path(written.back()));
  };
  Workers workers;
  for (const std::size_t run : {0U, 1U}) {
    const auto& state = ticket.desync.states[run];
    if (!state) continue;
    write(ticket.desync.report.runs[run] + ".mks",
          [&](ByteSink& file) { write_save(*state, file, workers); });
  }
  if (ticket.recording) {
    write("recording.mkr", [&](ByteSink& file) { copy_source(*ticket.recording, file); });
  }
  return written;
}

}  // namespace mka
