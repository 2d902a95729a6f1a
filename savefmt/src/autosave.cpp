#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <format>
#include <mka/error.hpp>
#include <mka/save/autosave.hpp>
#include <utility>

#include <mka/internal/native_file.hpp>
#include "container/heading.hpp"
#include "replace.hpp"

namespace mka {
namespace {

std::string format_slot_name(const std::string& name, std::uint64_t number) {
  return std::format("{}-{:06}.mks", name, number);
}

/// Returns the slot number in the file name `name`, or 0 if it is not a slot name for `prefix`.
std::uint64_t parse_slot_number(const std::string& prefix, const std::string& name) {
  if (name.size() <= prefix.size()) return 0;
  std::int64_t number = 0;
  std::from_chars(name.data() + prefix.size() + 1, name.data() + name.size(), number);
  const auto slot = static_cast<std::uint64_t>(number);
  return number > 0 && name == format_slot_name(prefix, slot) ? slot : 0;
}

/// Removes `path` if it is a temporary file that no process has written for a day.
void remove_stale_temporary(FileSystem& files, const Path& path) {
  constexpr std::chrono::hours min_age{24};
  if (!is_temporary_file(path) ||
      files.get_status(path).modified > std::filesystem::file_time_type::clock::now() - min_age) {
    return;
  }
  try {
    files.remove(path);
  } catch (const Error&) {
    return;  // It may be another user's, which must not fail the autosave.
  }
}

}  // namespace

struct Autosaver::Slot {
  std::uint64_t number = 0;
  Path path;
  SaveHeading heading;
  bool may_be_newer = false;
};

Autosaver::Autosaver(AutosaveOptions options, FileSystem& files)
    : options_(std::move(options)), files_(files), encoders_(options_.threads) {
  if (options_.slots == 0 || options_.name.empty() || utf8_path(options_.name).has_parent_path()) {
    throw Error(ErrorKind::usage,
                std::format("autosave requires at least one slot and a file name without a "
                            "directory, but slots is {} and name is '{}'",
                            options_.slots, options_.name));
  }
}

Autosaver::~Autosaver() {
  if (pending_.valid()) pending_.wait();
}

void Autosaver::prepare(const StateView& state, Workers& workers) {
  finish();
  copy_.assign(state, workers);
}

bool Autosaver::start(const StateView& state, Workers& workers, Attachments attachments) {
  if (pending_.valid() && pending_.wait_for(std::chrono::seconds{0}) != std::future_status::ready) {
    return false;
  }
  prepare(state, workers);
  // Resolved on this thread, before any further restore can drop the branch's fork.
  SaveOptions options{.compact = options_.compact,
                      .attachments = std::move(attachments),
                      .lineage = copy_.identity().lineage.resolve_for_file(read_clock(copy_).step)};
  pending_ = std::async(std::launch::async, &Autosaver::write_and_rotate, this, std::move(options));
  return true;
}

std::optional<Path> Autosaver::finish() {
  if (!pending_.valid()) return std::nullopt;
  return std::exchange(pending_, {}).get();
}

/// Finds slot files by name in a directory that cannot be listed, such as one with mode 0733.
std::vector<Path> Autosaver::probe_slot_paths() {
  // The slot numbers of earlier runs are unknown, so the first search tolerates a long run of
  // unused numbers.
  const std::uint64_t max_gap = probed_numbers_.empty() ? 10'000 : 16;
  std::set<std::uint64_t> numbers;
  std::vector<Path> paths;
  const auto probe_number = [&](std::uint64_t number) {
    Path path = options_.folder / utf8_path(format_slot_name(options_.name, number));
    if (!files_.get_status(path).is_file) return false;
    numbers.insert(number);
    paths.push_back(std::move(path));
    return true;
  };
  std::ranges::for_each(probed_numbers_, probe_number);
  std::uint64_t last_number = probed_numbers_.empty() ? 0 : *probed_numbers_.rbegin();
  for (std::uint64_t number = last_number + 1; number - last_number <= max_gap; ++number) {
    if (probe_number(number)) last_number = number;
  }
  probed_numbers_ = std::move(numbers);
  return paths;
}

/// Returns the autosaves that still have their original names, sorted by number. Also removes stale
/// temporary files.
std::vector<Autosaver::Slot> Autosaver::find_slots() {
  std::vector<Path> paths;
  try {
    paths = files_.list_files(options_.folder);
  } catch (const PermissionError&) {
    paths = probe_slot_paths();
  }
  std::vector<Slot> slots;
  for (const Path& path : paths) {
    remove_stale_temporary(files_, path);
    const std::string name = format_path(path.filename());
    const std::uint64_t number = parse_slot_number(options_.name, name);
    if (number == 0) continue;
    try {
      const container::Metadata metadata =
          container::read_metadata_frame(*files_.open(path)).metadata;
      if (metadata.autosave != name) continue;
      slots.push_back(
          {number, path, container::make_heading(metadata), may_be_newer(metadata, copy_)});
    } catch (const Error&) {
      continue;  // An unreadable file cannot be identified as an autosave.
    }
  }
  std::ranges::sort(slots, {}, &Slot::number);
  return slots;
}

bool Autosaver::is_superseded(const Slot& slot) const {
  // Mid-step saves rotate separately from the others.
  if (slot.heading.mid_step != copy_.is_in_mid_step()) return false;
  if (slot.may_be_newer || files_.get_status(slot.path).is_write_protected) return false;
  const Lineage& current = copy_.identity().lineage;
  const Lineage& stored = slot.heading.identity.lineage;
  const Clock clock = read_clock(copy_);
  if (descends_from(current, clock.step, stored, slot.heading.step)) return true;
  // A state that no simulation created has no campaign, so only this object's files rotate.
  return current.campaign == 0 && stored.campaign == 0 && slot.heading.seed == clock.seed &&
         slot.heading.step <= clock.step && written_paths_.contains(slot.path);
}

/// Writes slot `number` and returns its path. Returns `std::nullopt` if the file exists, even if
/// another process creates it during the write.
std::optional<Path> Autosaver::write_slot(std::uint64_t number, SaveOptions& options) {
  options.autosave = format_slot_name(options_.name, number);
  Path path = options_.folder / utf8_path(options.autosave);
  if (files_.get_status(path).exists) return std::nullopt;
  AtomicFile file(path, files_);
  write_save(copy_, file, encoders_, options);
  return file.commit_if_free() ? std::optional(std::move(path)) : std::nullopt;
}

Path Autosaver::write_and_rotate(SaveOptions options) {
  std::vector<Slot> slots = find_slots();
  options = add_timestamp(std::move(options));
  std::optional<Path> path;
  for (std::uint64_t number = slots.empty() ? 1 : slots.back().number + 1; !path; ++number) {
    path = write_slot(number, options);
    if (!probed_numbers_.empty()) probed_numbers_.insert(number);
  }
  written_paths_.insert(*path);
  std::erase_if(slots, [&](const Slot& slot) { return !is_superseded(slot); });
  for (std::size_t index = 0; index + options_.slots <= slots.size(); ++index) {
    files_.remove(slots[index].path);
    written_paths_.erase(slots[index].path);
  }
  return *path;
}

}  // namespace mka
