#include "container/heading.hpp"

#include <chrono>
#include <format>
#include <mka/error.hpp>
#include <mka/save/save.hpp>
#include <mka/state/snapshot.hpp>

#include "container/file_analysis.hpp"

namespace mka {
namespace container {
namespace {

void require_consistent_index(bool condition) {
  if (!condition) throw Error(ErrorKind::damaged, "its index doesn't match its contents");
}

bool is_attachment_name(std::string_view name) {
  return !name.empty() && name.size() <= max_attachment_name &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == std::string::npos;
}

/// Returns the copy of the clock in `metadata`, if it is valid.
std::optional<Clock> decode_clock_copy(const Metadata& metadata) {
  const auto table = metadata.schema.find(clock_table);
  if (!table || metadata.schema.tables[*table].columns.size() != metadata.clock.size()) return {};
  Snapshot state;
  state.resize(state.add_table(metadata.schema.tables[*table]), 1);
  for (std::size_t column = 0; column < metadata.clock.size(); ++column) {
    state.set({0, column}, 0, metadata.clock[column]);
  }
  try {
    return read_clock(state);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

MetadataFrame read_metadata_frame(const ByteSource& source) {
  require_header(source);
  Bytes buffer;
  const ByteSpan frame = read_frame(source, FrameKind::metadata, header_bytes, no_tag, buffer);
  return {decode_metadata_frame(frame), header_bytes + frame.size()};
}

SaveHeading make_heading(const Metadata& metadata) {
  SaveHeading heading{.format = metadata.format,
                      .identity = metadata.identity,
                      .mid_step = metadata.mid_step,
                      .autosave = metadata.autosave};
  if (const auto clock = decode_clock_copy(metadata)) {
    heading.step = clock->step;
    heading.seed = clock->seed;
    heading.date = clock->calendar.format_date(clock->step).value_or("");
  }
  if (metadata.written > 0) heading.written = SaveTime(std::chrono::microseconds(metadata.written));
  for (const auto& [name, size] : metadata.attachments) heading.attachment_sizes[name] = size;
  return heading;
}

std::uint32_t require_header(const ByteSource& source) {
  const auto version = read_header(source);
  require_consistent_index(version && *version >= 1 && *version <= save_format_version);
  return *version;
}

ByteSpan read_frame(const ByteSource& source, FrameKind kind, std::uint64_t offset, Tag tag,
                    Bytes& buffer) {
  const auto claimed = peek_frame(source.read(offset, frame_header_bytes, buffer));
  require_consistent_index(claimed && claimed->kind == kind &&
                           claimed->get_frame_size() <= INT32_MAX);
  const ByteSpan frame =
      source.read(offset, static_cast<std::size_t>(claimed->get_frame_size()), buffer);
  const auto header = check_frame(frame);
  require_consistent_index(header && header->tag == tag);
  return frame;
}

std::optional<std::string> validate_attachments(const std::vector<AttachmentInfo>& attachments) {
  if (attachments.size() > max_attachments) {
    return std::format("a save can have at most {} attachments, but has {}", max_attachments,
                       attachments.size());
  }
  std::uint64_t bytes = 0;
  std::string_view last;
  for (const auto& [name, size] : attachments) {
    if (!is_attachment_name(name) || name <= last) {
      return std::format(
          "an attachment requires a unique name of 1 to {} lower-case letters, digits, '_', '-' "
          "or '.', and has '{}'",
          max_attachment_name, name.substr(0, 2 * max_attachment_name));
    }
    last = name;
    bytes += size;
  }
  if (bytes <= max_attachment_bytes) return std::nullopt;
  return std::format("a save's attachments exceed the total limit of {} MiB",
                     max_attachment_bytes >> 20);
}

std::uint64_t compute_attachment_frame_bytes(const Metadata& metadata) {
  std::uint64_t bytes = 0;
  for (const AttachmentInfo& info : metadata.attachments) bytes += frame_header_bytes + info.size;
  return bytes;
}

Attachments read_attachment_frames(const ByteSource& source, const Metadata& metadata,
                                   std::uint64_t offset) {
  Attachments attachments;
  Bytes buffer;
  for (const auto& [name, size] : metadata.attachments) {
    const ByteSpan frame = source.read(offset, frame_header_bytes + size, buffer);
    const auto header = check_frame(frame);
    if (!header || header->kind != FrameKind::attachment || header->tag != metadata.tag ||
        header->id.block != attachments.size()) {
      throw Error(ErrorKind::damaged, std::format("its attachment '{}' is corrupt", name),
                  {"Salvage it", Advice::salvage}, source.get_name());
    }
    attachments[name] = as_string_view(frame.subspan(frame_header_bytes));
    offset += frame.size();
  }
  return attachments;
}

}  // namespace container

namespace {

container::MetadataFrame read_metadata_or_diagnose(const ByteSource& source) {
  try {
    return container::read_metadata_frame(source);
  } catch (const Error& error) {
    throw container::make_diagnosed_error(source, error);
  }
}

}  // namespace

std::string format_save_time(SaveTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return std::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count());
}

SaveHeading read_heading(const ByteSource& source) {
  return container::make_heading(read_metadata_or_diagnose(source).metadata);
}

Attachments read_attachments(const ByteSource& source) {
  const auto [metadata, end] = read_metadata_or_diagnose(source);
  return container::read_attachment_frames(source, metadata, end);
}

}  // namespace mka
