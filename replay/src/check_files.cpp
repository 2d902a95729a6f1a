#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/check_files.hpp>
#include <mka/replay/repair.hpp>

namespace mka {
namespace {

std::vector<Campaign> group_into_campaigns(const std::vector<CheckedFile>& checked,
                                           const std::vector<std::size_t>& saves,
                                           FileSystem& files) {
  std::vector<SaveCandidate> candidates;
  for (const std::size_t file_index : saves) {
    const CheckedFile& file = checked[file_index];
    candidates.push_back({file.result.heading.value(), file.result.status == CheckStatus::ok,
                          files.get_status(file.path).modified});
  }
  std::vector<Campaign> campaigns = find_campaigns(candidates);
  for (Campaign& campaign : campaigns) {
    campaign.last_played = saves[campaign.last_played];
    if (campaign.latest_valid) campaign.latest_valid = saves[*campaign.latest_valid];
    for (std::size_t& save : campaign.discarded) save = saves[save];
    for (std::size_t& save : campaign.lossy) save = saves[save];
  }
  return campaigns;
}

/// Fails an intact recording whose successor in its series is missing.
CheckedFile check_series_link(CheckedFile file, FileSystem& files) {
  if (!file.is_recording || file.result.status != CheckStatus::ok) return file;
  try {
    open_next_in_series(files.open(file.path), files);
  } catch (const Error& error) {
    file.result.status = CheckStatus::damaged;
    file.result.cause =
        error.file() == format_path(file.path)
            ? error.cause()
            : "its continuation " + error.file() + " cannot be read: " + error.cause();
    file.result.next_step = error.next();
  }
  return file;
}

}  // namespace

bool is_unrelated_file(const Path& path, FileSystem& files) {
  try {
    return !has_mka_extension(path) && detect_file_kind(*files.open(path)) == FileKind::unknown;
  } catch (const Error&) {
    return false;  // `check_file` reports the read error.
  }
}

const CheckedFile* CheckedFiles::newest_good() const {
  const CheckedFile* newest = nullptr;
  for (const Campaign& campaign : campaigns) {
    if (campaign.latest_valid) newest = &files[*campaign.latest_valid];
  }
  return newest;
}

CheckedFile check_file(const Path& path, Workers& workers, FileSystem& files) {
  CheckedFile file{path};
  try {
    const SourcePtr source = files.open(path);
    file.is_recording = is_recording(source);
    file.result =
        file.is_recording ? check_recording(source, workers) : check_save(source, workers);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::system) throw;
    file.result = {CheckStatus::unreadable, error.cause(), error.next()};
  }
  return file;
}

CheckedFiles check_files(std::span<const Path> paths, Workers& workers,
                         const std::function<void(const CheckedFile&)>& on_file,
                         FileSystem& files) {
  CheckedFiles checked;
  std::vector<std::size_t> saves;
  const auto check_path = [&](const Path& path) -> const CheckedFile& {
    const CheckedFile& file =
        checked.files.emplace_back(check_series_link(check_file(path, workers, files), files));
    if (on_file) on_file(file);
    return file;
  };
  for (const Path& path : paths) {
    if (!files.get_status(path).is_directory) {
      check_path(path);
      continue;
    }
    checked.has_directory = true;
    const std::size_t previous_file_count = checked.files.size();
    for (const Path& entry : files.list_files(path)) {
      if (is_temporary_file(entry)) {
        checked.leftovers.push_back(entry);
      } else if (is_unrelated_file(entry, files)) {
        checked.skipped.push_back(entry);
      } else if (check_path(entry).result.heading) {
        saves.push_back(checked.files.size() - 1);
      }
    }
    if (checked.files.size() > previous_file_count) continue;
    throw Error(ErrorKind::usage, "the directory contains no saves or recordings",
                "Specify the directory that contains them: subdirectories are not searched",
                format_path(path));
  }
  checked.campaigns = group_into_campaigns(checked.files, saves, files);
  return checked;
}

}  // namespace mka
