#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <mka/save/save.hpp>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mka {

struct AutosaveOptions {
  Path folder;                    ///< The output directory, which must exist.
  std::string name = "autosave";  ///< Files are "NAME-000001.mks", numbered across runs.
  std::size_t slots = 3;          ///< The number of files to retain per campaign.
  unsigned threads = 1;           ///< The number of background encoder threads.
  bool compact = false;
};

/// Copies a state between two steps and writes it in the background.
///
/// Once the new file is durable, it deletes the oldest autosaves that the state descends from, so
/// that `slots` files remain. It never deletes saves of other campaigns, discarded branches or
/// newer releases, nor files that were renamed or not written by an autosaver.
class Autosaver {
 public:
  /// Throws `ErrorKind::usage` if `options.slots` is 0, or `options.name` is not a file name.
  explicit Autosaver(AutosaveOptions options, FileSystem& files = real_file_system());
  /// Waits for a pending write and ignores its error. Call `finish` first to receive it.
  ~Autosaver();
  Autosaver(const Autosaver&) = delete;
  Autosaver& operator=(const Autosaver&) = delete;

  /// Calls `finish`, then allocates the copy of `state`, which shortens the first `start`. Call it
  /// during loading.
  void prepare(const StateView& state, Workers& workers);
  /// Copies `state` on `workers`, starts writing it with `attachments`, and returns true. Returns
  /// false immediately if a write is pending. If the previous write failed, throws its error once
  /// and starts nothing.
  [[nodiscard]] bool start(const StateView& state, Workers& workers, Attachments attachments = {});
  /// Waits for the pending write, and returns its path or throws its error. Returns `std::nullopt`
  /// if there is none.
  std::optional<Path> finish();

 private:
  struct Slot;

  std::vector<Path> probe_slot_paths();
  std::vector<Slot> find_slots();
  bool is_superseded(const Slot& slot) const;
  std::optional<Path> write_slot(std::uint64_t number, SaveOptions& options);
  Path write_and_rotate(SaveOptions options);

  AutosaveOptions options_;
  FileSystem& files_;
  Workers encoders_;
  Snapshot copy_;
  std::set<Path> written_paths_;  // Files that this object wrote and has not deleted.
  // Slot numbers in use, if the directory cannot be listed.
  std::set<std::uint64_t> probed_numbers_;
  std::future<Path> pending_;
};

}  // namespace mka
