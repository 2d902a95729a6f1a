#pragma once

#include <cstdint>
#include <functional>
#include <mka/internal/file_lock.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <vector>

namespace mka {

/// Moves the recording at `path` to the first free "NAME.kept-N.mkr", and returns that path.
/// Returns an empty path if the file no longer exists.
Path move_to_backup(const Path& path, FileSystem& files);

/// A recorder's output file. Committing it never destroys a recording that is unfinished or locked,
/// or that another recorder has created at the path since construction.
class RecordingFile final : public ByteSink {
 public:
  RecordingFile(const Path& path, FileSystem& files);

  void append(ByteSpan bytes) override;
  /// Moves the file durably to its path. Returns the backup path of the previous file, if it was
  /// backed up. `before_move` is called before that file is moved, and may throw to leave it in
  /// place.
  std::optional<Path> commit(const std::function<void()>& before_move = {});
  /// Syncs the committed file. Throws `ErrorKind::system` if another recorder has taken over the
  /// path.
  void confirm_ownership();

 private:
  /// Identifies a recording: the checksum or hash of its last frame depends on all earlier steps.
  struct Signature {
    std::uint64_t file_bytes = 0;
    std::uint64_t last_bytes_hash = 0;

    friend bool operator==(const Signature&, const Signature&) = default;
  };

  Signature read_signature(const Path& path) const;
  bool is_unfinished(const Path& path) const;
  std::vector<Path> list_backup_paths() const;
  void remove_oldest_backups();

  FileSystem& files_;
  AtomicFile file_;
  Path path_;  ///< Absolute, as the working directory may change.
  Signature own_signature_;
  /// The signature of the file that was at the path on construction, if it may be replaced.
  std::optional<Signature> replaceable_signature_;
  std::optional<detail::FileLock> lock_;
};

}  // namespace mka
