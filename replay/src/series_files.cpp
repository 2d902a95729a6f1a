#include "series_files.hpp"

#include <filesystem>
#include <format>
#include <fstream>
#include <mka/catalog.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/file_lock.hpp>
#include <mka/internal/replay/series.hpp>
#include <string>
#include <string_view>
#include <system_error>

#include "log/frame.hpp"
#include "recording_file.hpp"

namespace mka {
namespace {

constexpr std::string_view series_infix = ".watch-";

/// The inverse of `get_series_path`.
struct SeriesName {
  Path first_path;
  std::uint64_t number = 1;
};

SeriesName parse_series_name(const Path& path) {
  const std::string infix = format_path(path.stem().extension());
  if (!infix.starts_with(series_infix)) return {path};
  return {Path(path).replace_extension().replace_extension(".mkr"),
          parse_cell(Type::u64, infix.substr(series_infix.size())).value_or(1)};
}

std::optional<SeriesLink> decode_series_link(const SourcePtr& file) {
  FrameReader frames(file);
  const auto frame = frames.find_successor_frame();
  const auto payload = frame ? frames.read_payload(*frame) : std::nullopt;
  if (!payload) return std::nullopt;
  return SeriesLink{load_number(payload->data(), 8), load_number(payload->data() + 8, 8)};
}

}  // namespace

Path get_series_path(const Path& first_path, std::uint64_t number) {
  if (number == 1) return first_path;
  return Path(first_path).replace_extension(std::format("{}{}.mkr", series_infix, number));
}

std::optional<SeriesLink> read_series_link(const Path& path) try {
  if (!real_file_system().get_status(path).is_file) return std::nullopt;
  return decode_series_link(real_file_system().open(path));
} catch (const Error&) {
  return std::nullopt;
}

void append_series_link(const Path& path, const Frame& end_frame, SeriesLink link) {
  Bytes payload;
  append_little_endian(payload, 8, link.number);
  append_little_endian(payload, 8, link.campaign);
  const Bytes frame = encode_frame({.format = end_frame.format,
                                    .kind = FrameKind::successor,
                                    .step = end_frame.step,
                                    .link = end_frame.checksum},
                                   payload);
  std::ofstream stream(path, std::ios::binary | std::ios::app);
  stream.write(reinterpret_cast<const char*>(frame.data()),
               static_cast<std::streamsize>(frame.size()));
  if (stream.flush()) return;
  throw Error(ErrorKind::system, "cannot append the link to the next recording",
              "Compare the later recordings separately", format_path(path));
}

bool has_campaign(const Path& path, std::uint64_t campaign) try {
  return campaign != 0 && real_file_system().get_status(path).is_file &&
         Recording(path).get_identity().lineage.campaign == campaign;
} catch (const Error&) {
  return false;
}

void displace_later_files(const Path& path, std::optional<SeriesLink> link,
                          const Path& backup_path) try {
  FileSystem& files = real_file_system();
  const Path first_path = parse_series_name(path).first_path;
  // Each iteration vacates a name, so a cycle of links ends too.
  while (link && link->number > 1) {
    const Path later_path = get_series_path(first_path, link->number);
    const auto is_displaceable = [&](const Path& candidate) {
      return has_campaign(candidate, link->campaign) &&
             !files.get_status(candidate).is_write_protected &&
             !detail::FileLock::is_locked(candidate);
    };
    if (!is_displaceable(later_path)) return;
    // It is tested again after the move, since another process may take the name in between.
    const Path moved_path = move_to_backup(later_path, files);
    if (moved_path.empty()) return;
    if (!is_displaceable(moved_path)) {
      files.rename_if_free(moved_path, later_path);
      return;
    }
    const std::uint64_t number = link->number;
    link = read_series_link(moved_path);
    const bool is_finished = FrameReader(files.open(moved_path)).find_end_frame().has_value();
    if (!backup_path.empty()) {
      files.rename_if_free(moved_path, get_series_path(backup_path, number));
    } else if (is_finished) {
      files.remove(moved_path);
    }
  }
} catch (const Error& error) {
  print_warning(error.what());
}

bool has_series_link(const SourcePtr& file) { return decode_series_link(file).has_value(); }

SourcePtr open_next_in_series(const SourcePtr& file, FileSystem& files) {
  const auto link = decode_series_link(file);
  if (!link) return nullptr;
  if (link->campaign == 0) {
    throw Error(ErrorKind::damaged, "the game's next watch failed to start its recording",
                "Fix the failure that the game reported, and record again", file->get_name());
  }
  const SeriesName name = parse_series_name(utf8_path(file->get_name()));
  const Path path = get_series_path(name.first_path, link->number);
  // Numbers must increase, so that no set of files forms a cycle.
  if (link->number > name.number && files.get_status(path).is_file) {
    SourcePtr next = files.open(path);
    if (Recording(next).get_identity().lineage.campaign == link->campaign) return next;
  }
  throw Error(ErrorKind::damaged,
              std::format("the game continued in {}, which is missing or is from another run",
                          format_path(path)),
              "Put all recordings of the run in one directory", file->get_name());
}

void restore_series_link(const Path& path, const Path& next_path) {
  const auto old_link = read_series_link(path);
  const SeriesLink link{parse_series_name(next_path).number,
                        Recording(next_path).get_identity().lineage.campaign};
  if (old_link && old_link->campaign == link.campaign) return;
  const auto end_frame = FrameReader(real_file_system().open(path)).find_end_frame();
  if (!end_frame) return;
  std::error_code error;
  std::filesystem::resize_file(path, end_frame->offset + frame_header_bytes, error);
  if (error) {
    throw Error(ErrorKind::system,
                "cannot replace the link to the next recording: " + error.message(),
                "Make the file writable, and record the series again", format_path(path));
  }
  append_series_link(path, *end_frame, link);
}

std::optional<std::uint64_t> find_watch_number(const Path& path) {
  // Bounds the search, since the number in a file's name is arbitrary.
  constexpr std::uint64_t max_number_gap = 1'000;
  const SeriesName name = parse_series_name(path);
  std::uint64_t watch_number = 1;
  std::uint64_t earliest = name.number;
  for (std::uint64_t number = earliest; number > 1 && earliest - number < max_number_gap;) {
    const auto link = read_series_link(get_series_path(name.first_path, --number));
    if (!link || link->number != earliest ||
        !has_campaign(get_series_path(name.first_path, earliest), link->campaign))
      continue;
    earliest = number;
    ++watch_number;
  }
  return earliest == 1 ? std::optional(watch_number) : std::nullopt;
}

}  // namespace mka
