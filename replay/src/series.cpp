#include <algorithm>
#include <cstddef>
#include <exception>
#include <format>
#include <list>
#include <map>
#include <mka/catalog.hpp>
#include <mka/detail/save/file_kind.hpp>
#include <mka/internal/file_lock.hpp>
#include <mka/internal/process_events.hpp>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/recorder.hpp>
#include <mutex>
#include <optional>
#include <utility>

#include "log/frame.hpp"
#include "recording_file.hpp"
#include "series_files.hpp"

namespace mka {
namespace {

using FileTime = std::filesystem::file_time_type;

FileTime get_process_start_time() {
  static const FileTime start_time = FileTime::clock::now();
  return start_time;
}
[[maybe_unused]] const FileTime static_initialization_time = get_process_start_time();

bool is_recording_path(const Path& path) {
  FileSystem& files = real_file_system();
  return files.get_status(path).is_file &&
         detect_file_kind(*files.open(path)) == FileKind::recording;
}

bool is_path_in_use(const Path& path) try {
  if (!is_recording_path(path)) return false;
  const FileTime modified = real_file_system().get_status(path).modified;
  return detail::FileLock::is_locked(path) ||
         (modified >= get_process_start_time() && modified <= FileTime::clock::now());
} catch (const Error&) {
  return false;  // `RecordingFile` reports a file that cannot be read.
}

/// Tests the names of one series. A file is also in use if a file in use links to it, so a process
/// needs only a lock on its first file to hold them all.
class SeriesNameProbe {
 public:
  explicit SeriesNameProbe(Path first_path) : first_path_(std::move(first_path)) {}

  bool is_in_use(std::uint64_t number) {
    const Path path = get_series_path(first_path_, number);
    if (!real_file_system().get_status(path).is_file) return false;
    if (is_path_in_use(path)) return true;
    for (; next_number_ < number; ++next_number_) {
      const Path earlier_path = get_series_path(first_path_, next_number_);
      if (!is_path_in_use(earlier_path) && !is_linked(next_number_)) continue;
      if (const auto link = read_series_link(earlier_path))
        links_.emplace(link->number, link->campaign);
    }
    return is_linked(number);
  }

 private:
  bool is_linked(std::uint64_t number) const {
    const auto [begin, end] = links_.equal_range(number);
    return std::any_of(begin, end, [&](const auto& link) {
      return has_campaign(get_series_path(first_path_, number), link.second);
    });
  }

  Path first_path_;
  std::uint64_t next_number_ = 1;  ///< The first file whose link is not yet in `links_`.
  std::multimap<std::uint64_t, std::uint64_t> links_;  ///< Campaigns by number.
};

/// A process's lock on one of its recordings, which outlasts the watch.
struct SeriesLock {
  SeriesLock(const Path& path, std::uint64_t locked_campaign)
      : campaign(locked_campaign), lock(path) {}

  std::uint64_t campaign;
  detail::FileLock lock;
};

/// Bounds the descriptors of a process that records to many different paths.
constexpr std::size_t max_series_locks = 64;

/// One recording of a series. The `successor` frame is appended as soon as both `end_frame` and
/// `successor` are known, in either order, since two watches may overlap.
struct SeriesMember {
  Path path;
  std::uint64_t number = 0;
  std::optional<Frame> end_frame = {};
  std::optional<SeriesLink> successor = {};

  /// Returns whether the frame was appended.
  bool append_successor_frame() const try {
    if (!end_frame || !successor || !real_file_system().get_status(path).is_file) return false;
    const SourcePtr file = real_file_system().open(path);
    const auto stored = FrameReader(file).find_end_frame();
    if (!stored || stored->checksum != end_frame->checksum)
      return false;  // Another run has replaced it.
    append_series_link(path, *stored, *successor);
    return true;
  } catch (const Error& error) {
    print_warning(error.what());
    return false;
  }
};

struct SeriesRegistry {
  std::mutex mutex;
  /// By fork generation and first path. A child of `fork` starts its own series.
  std::map<std::pair<unsigned, Path>, std::shared_ptr<SeriesMember>> last_members;
  /// On each recording that no predecessor links to, oldest first.
  std::list<SeriesLock> locks;

  void link_to_successor(const SeriesMember& member) {
    if (!member.append_successor_frame()) return;
    locks.remove_if([&](const SeriesLock& series_lock) {
      return member.successor && series_lock.campaign == member.successor->campaign;
    });
  }
};

/// Never destroyed, since `exit` finishes recordings.
SeriesRegistry& get_series_registry() {
  static auto* const registry = new SeriesRegistry;
  return *registry;
}

/// Thrown when another process takes a path between the test for it and the commit.
struct PathInUseError : std::exception {};

}  // namespace

/// Acts as the recorder's sink, to combine a step's two frames into one write.
class SeriesRecorder::State final : private ByteSink {
 public:
  explicit State(const Path& path)
      : requested_path_(path), first_path_(std::filesystem::absolute(path).lexically_normal()) {}

  void start(Simulation& world, const RecorderOptions& options) {
    const std::scoped_lock lock(get_series_registry().mutex);
    const std::uint64_t first_number = get_next_number();
    std::uint64_t number = first_number;
    SeriesNameProbe probe(first_path_);
    while (probe.is_in_use(number) ||
           !try_start(get_series_path(requested_path_, number), world, options))
      ++number;
    add_member(number, world.identity().lineage.campaign);
    if (number == first_number) return;
    print_warning(std::format("another process records to {}, so this one records to {}",
                              format_path(get_series_path(requested_path_, first_number)),
                              format_path(get_series_path(requested_path_, number))));
  }

  void record_step() {
    defers_append_ = true;
    recorder_->step();
  }

  void record_restore() { recorder_->catch_up(); }

  void finish() {
    recorder_->finish();
    const std::scoped_lock lock(get_series_registry().mutex);
    file_->confirm_ownership();
    if (!real_file_system().get_status(member_->path).is_file) return;
    member_->end_frame = FrameReader(real_file_system().open(member_->path)).find_end_frame();
    get_series_registry().link_to_successor(*member_);
  }

  void mark_if_not_started() {
    if (member_) return;
    const std::scoped_lock lock(get_series_registry().mutex);
    add_member(get_next_number(), 0);
    // An earlier run's recording must not be mistaken for this run's.
    if (!is_recording_path(member_->path) ||
        SeriesNameProbe(first_path_).is_in_use(member_->number))
      return;
    if (const Path backup_path = move_to_backup(member_->path, real_file_system());
        !backup_path.empty())
      displace_later_files(member_->path, read_series_link(backup_path), backup_path);
  }

 private:
  std::shared_ptr<SeriesMember>& get_last_member() const {
    return get_series_registry().last_members[{detail::get_fork_generation(), first_path_}];
  }

  std::uint64_t get_next_number() const {
    const auto& last = get_last_member();
    if (!last) return 1;
    // A game that moves each recording away expects the next one at the same path.
    const bool was_moved = last->end_frame && !real_file_system().get_status(last->path).exists;
    return was_moved ? last->number : last->number + 1;
  }

  /// Returns false if another process takes `path` first.
  bool try_start(const Path& path, Simulation& world, const RecorderOptions& options) {
    file_.emplace(path, real_file_system());
    recorder_.emplace(static_cast<ByteSink&>(*this), world, options);
    std::optional<SeriesLink> replaced_link;
    std::optional<Path> backup_path;
    try {
      backup_path = file_->commit([&] {
        replaced_link = read_series_link(path);
        if (is_path_in_use(path)) throw PathInUseError();
      });
    } catch (const PathInUseError&) {
      return false;
    }
    displace_later_files(path, replaced_link, backup_path.value_or(Path()));
    return true;
  }

  void add_member(std::uint64_t number, std::uint64_t campaign) {
    member_ =
        std::make_shared<SeriesMember>(SeriesMember{get_series_path(first_path_, number), number});
    SeriesRegistry& registry = get_series_registry();
    if (campaign != 0) registry.locks.emplace_back(member_->path, campaign);
    if (const auto previous = std::exchange(get_last_member(), member_)) {
      previous->successor = {number, campaign};
      registry.link_to_successor(*previous);
    }
    if (registry.locks.size() > max_series_locks) registry.locks.pop_front();
  }

  void append(ByteSpan bytes) override {
    if (!defers_append_ && deferred_bytes_.empty()) return file_->append(bytes);
    deferred_bytes_.insert(deferred_bytes_.end(), bytes.begin(), bytes.end());
    if (std::exchange(defers_append_, false)) return;
    file_->append(deferred_bytes_);
    deferred_bytes_.clear();
  }

  Path requested_path_;
  Path first_path_;
  std::shared_ptr<SeriesMember> member_;
  std::optional<RecordingFile> file_;
  std::optional<Recorder> recorder_;
  bool defers_append_ = false;
  Bytes deferred_bytes_;
};

SeriesRecorder::SeriesRecorder(const Path& path) : state_(std::make_unique<State>(path)) {}

SeriesRecorder::~SeriesRecorder() {
  try {
    state_->mark_if_not_started();
  } catch (const std::exception&) {
    return;  // The failure that prevented the start is the one to report.
  }
}

void SeriesRecorder::start(Simulation& world, RecorderOptions options) {
  options.watched = true;
  state_->start(world, options);
}

void SeriesRecorder::record_step() { state_->record_step(); }
void SeriesRecorder::record_restore() { state_->record_restore(); }
void SeriesRecorder::finish() { state_->finish(); }

}  // namespace mka
