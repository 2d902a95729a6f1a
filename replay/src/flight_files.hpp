#pragma once

#include <array>
#include <cstdint>
#include <mka/internal/lock_file.hpp>
#include <mka/replay/recording.hpp>
#include <mka/replay/verify.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mka {

/// Locks `directory` against other flight recorders while files are moved or chosen for a report.
detail::LockFile lock_flight_directory(const Path& directory);

/// The two files of one game in a flight recorder's directory. The current game's are
/// "flight-a.mkr" and "flight-b.mkr". After a crash they are renamed to "flight-crash1-a.mkr" and
/// so on, latest first, and after a clean exit to "flight-last-a.mkr" and "flight-last-b.mkr".
///
/// These names form a *slot*, which one recorder at a time locks through "flight.lock". The names
/// of further slots start with "flight-2", "flight-3" and so on.
class FlightFiles {
 public:
  /// Locks the first free slot with `slot_lock`, and returns the files of its current game.
  /// `directory` must be locked.
  static FlightFiles acquire_slot(const Path& directory, FileSystem& files,
                                  std::optional<detail::LockFile>& slot_lock);
  /// Returns the latest crash of all slots, or else the last clean exit, or else a running game.
  /// `directory` must be locked.
  static FlightFiles choose_for_report(const Path& directory, FileSystem& files);

  const std::array<Path, 2>& get_paths() const { return paths_; }
  /// Returns the recordings, oldest first. The newer continues the older or starts after its end.
  /// Throws `ErrorKind::damaged` if there are none.
  std::vector<Recording> open_recordings() const;

  /// Renames or removes the current game's files. Returns the size of the clean-exit files.
  std::uint64_t archive_last_game() const;
  void remove_clean_exit_files() const { get_clean_exit_files().remove(); }

 private:
  /// In increasing priority for a report.
  enum class ContentKind : std::uint8_t { no_steps, clean_exit, crash };

  FlightFiles(const Path& directory, FileSystem& files, int slot_number,
              const std::string& infix = "");
  FlightFiles get_crash_files(int age) const;
  FlightFiles get_clean_exit_files() const { return {directory_, *files_, slot_number_, "last-"}; }

  /// Returns the path of this slot that ends in `suffix`.
  Path get_slot_path(const std::string& suffix) const;
  /// Returns the game of this slot that is best for a report, if there is any, and its kind. A
  /// running game counts as `no_steps`.
  std::optional<std::pair<ContentKind, FlightFiles>> find_report_candidate() const;
  /// Returns the later modification time of the two files, or nothing if neither exists.
  std::optional<std::filesystem::file_time_type> get_modification_time() const;
  std::vector<SourcePtr> open_sources() const;
  ContentKind classify_content() const;
  void move_to(const FlightFiles& other) const;
  void remove() const;

  Path directory_;
  FileSystem* files_;
  int slot_number_;
  std::array<Path, 2> paths_;
};

/// Writes the latest steps in `flight` to `output` as one recording, and returns their range.
/// `world` is the game if it is running and between steps, and otherwise null.
StepRange write_flight_report(const FlightFiles& flight, const Path& output, FileSystem& files,
                              const Simulation* world);

}  // namespace mka
