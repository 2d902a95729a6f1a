#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/catalog.hpp>
#include <mka/error.hpp>
#include <mka/replay/verify.hpp>
#include <mka/save/file_system.hpp>
#include <optional>
#include <string>
#include <vector>

// A corpus is a directory of saves and recordings that must continue to load and replay
// identically.

namespace mka {

/// Returns the files under `directory` that are saves or recordings by content or by extension, in
/// a platform-independent order. Throws `ErrorKind::usage` if there is none.
std::vector<Path> find_corpus_files(const Path& directory, FileSystem& files = real_file_system());

/// Returns whether `file` is under a directory named `frozen` within `corpus`, by its path or
/// through links. Directories above `corpus` are ignored.
bool is_frozen(const Path& file, const Path& corpus);
/// Returns whether an update must not change `file`: it is frozen, or a directory above `corpus` is
/// named exactly `frozen`, since `corpus` may be one release's subdirectory of a larger corpus.
bool is_protected_from_updates(const Path& file, const Path& corpus);

struct CorpusCheck {
  std::uint64_t steps = 0;
  std::uint64_t hashes = 0;  ///< Fingerprints compared: of steps, starts, keyframes and saves.
  /// The file is a frozen recording of older rules, which cannot be replayed. It was read in full,
  /// and its start was loaded.
  bool only_read = false;
  /// The game can't load, so a state was only checked against its own fingerprint.
  bool not_loaded = false;
  std::optional<Error> failure = {};
};

/// An additional check of a recording that replayed correctly. It fails the file by throwing.
using ExtraCheck = std::function<void(const SourcePtr& recording, const WorldOptions&)>;

struct FileCheckOptions {
  bool frozen = false;
  ProgressCallback on_progress = {};
  ExtraCheck extra = {};
};

/// Loads `file` if it is a save, or replays it if it is a recording, which must be finished and
/// have steps. A recording of a new game must also match the game's current start state. Returns
/// any `Error` in `CorpusCheck::failure`.
CorpusCheck check_corpus_file(const Path& file, const Catalog& catalog, const WorldOptions& world,
                              const FileCheckOptions& options = {},
                              FileSystem& files = real_file_system());

struct CorpusOptions {
  std::vector<unsigned> threads = {0};  ///< Each file is checked at each of these counts.
  std::optional<std::uint64_t> schedule = {};
  Shard shard = {};   ///< Files are assigned to shards round-robin, and never split.
  unsigned jobs = 0;  ///< Concurrent runs. 0 for one per core.
  /// A step that takes longer has hung. Opening a file may compile mods, and gets ten times as
  /// long.
  std::chrono::seconds timeout{120};
  /// It runs once for each file, at the first thread count, and must limit its own time.
  ExtraCheck extra = {};
  /// Counts runs. It is called on any thread, but never concurrently.
  ProgressCallback on_progress = {};
  /// The program and arguments that start a worker. It must call `run_corpus_worker`, or make this
  /// same call of `verify_corpus`, which never returns there. Required on Windows. If it is empty,
  /// the process is forked, so no other thread should be running.
  std::vector<std::string> worker_command = {};
  std::map<std::string, std::string> worker_environment = {};  ///< Added to a worker's environment.
};

/// One file at one thread count.
struct CorpusRun {
  Path file;
  unsigned threads = 0;
  CorpusCheck check = {};
  double seconds = 0;
  Path identical_to = {};  ///< If set, a file with the same bytes that passed in place of this one.
};

/// Checks each file under `directory` in a child process, so that a crash or a hang fails only that
/// file. Of files with the same bytes only one is run, if it passes.
std::vector<CorpusRun> verify_corpus(const Path& directory, const Catalog& catalog,
                                     const CorpusOptions& options = {},
                                     FileSystem& files = real_file_system());

/// Returns whether this process was started through `CorpusOptions::worker_command`.
bool is_corpus_worker();
/// Executes the one run of a corpus worker. The program should then exit normally with status 0,
/// which lets coverage tools and leak checkers write their results.
void run_corpus_worker(const Catalog& catalog, const CorpusOptions& options,
                       FileSystem& files = real_file_system());

/// Returns the error kind to report for several failures: `next` if it is `ErrorKind::game` or
/// `current` is empty, and otherwise `current`.
std::optional<ErrorKind> select_worst_error_kind(std::optional<ErrorKind> current, ErrorKind next);

}  // namespace mka
