// Schedules a corpus check. The first pass runs each distinct file, and a copy with the same bytes
// reuses a passing result. A failure names its file, and may not apply to a frozen copy, so the
// second pass runs the copies of files that failed. It also runs each copy that requires a
// continuation file.

#include <cstdlib>
#include <format>
#include <mka/internal/replay/series.hpp>
#include <mka/replay/corpus.hpp>
#include <utility>

#include "corpus/corpus_job.hpp"
#include "corpus/identical_files.hpp"

namespace mka {
namespace {

std::vector<Path> select_shard_files(const std::vector<Path>& paths, const CorpusOptions& options) {
  const Shard shard = options.shard;
  if (shard.index < 1 || shard.index > shard.count || options.threads.empty()) {
    throw Error(ErrorKind::usage, std::format("these options select no shard, or no thread count: "
                                              "shard {} of {}, with {} thread counts",
                                              shard.index, shard.count, options.threads.size()));
  }
  std::vector<Path> selected;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    if (index % shard.count == shard.index - 1) selected.push_back(paths[index]);
  }
  return selected;
}

/// Returns, for each of `paths`, the index of the file with its bytes that the first pass runs.
/// That one is frozen only if all are, since a frozen recording may pass without being replayed.
std::vector<std::size_t> choose_originals(const std::vector<Path>& paths,
                                          const std::vector<bool>& frozen, FileSystem& files) {
  std::vector<std::size_t> originals = find_identical_files(paths, files);
  std::vector<std::size_t> choice_by_first = originals;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    std::size_t& choice = choice_by_first[originals[index]];
    if (frozen[choice] && !frozen[index]) choice = index;
  }
  for (std::size_t& original : originals) original = choice_by_first[original];
  return originals;
}

}  // namespace

std::vector<CorpusRun> verify_corpus(const Path& directory, const Catalog& catalog,
                                     const CorpusOptions& options, FileSystem& files) {
  if (is_corpus_worker()) {
    run_corpus_worker(catalog, options, files);
    std::_Exit(0);
  }
  const std::vector<Path> paths = select_shard_files(find_corpus_files(directory, files), options);
  const std::size_t runs_per_file = options.threads.size();
  std::vector<CorpusRun> runs;
  std::vector<bool> frozen;
  for (const Path& path : paths) {
    frozen.push_back(is_frozen(path, directory));
    for (const unsigned threads : options.threads) runs.push_back({path, threads});
  }
  const std::vector<std::size_t> originals = choose_originals(paths, frozen, files);
  const auto get_original_run = [&](std::size_t run) {
    return originals[run / runs_per_file] * runs_per_file + run % runs_per_file;
  };

  std::size_t done_count = 0;
  const auto report_progress = [&] {
    if (options.on_progress) options.on_progress(++done_count, runs.size());
  };
  const auto execute_runs = [&](const std::vector<std::size_t>& indices) {
    std::vector<CorpusJob> jobs;
    jobs.reserve(indices.size());
    for (const std::size_t run : indices)
      jobs.push_back({&runs[run], frozen[run / runs_per_file], run % runs_per_file == 0});
    if (!jobs.empty()) run_corpus_jobs(jobs, catalog, options, files, report_progress);
  };

  std::vector<std::size_t> pending;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (get_original_run(run) == run) pending.push_back(run);
  }
  execute_runs(std::exchange(pending, {}));
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (get_original_run(run) == run) continue;
    const CorpusRun& original = runs[get_original_run(run)];
    if (original.check.failure || has_series_link(files.open(runs[run].file))) {
      pending.push_back(run);
      continue;
    }
    runs[run].check = original.check;
    runs[run].identical_to = original.file;
    report_progress();
  }
  execute_runs(pending);
  return runs;
}

std::optional<ErrorKind> select_worst_error_kind(std::optional<ErrorKind> current, ErrorKind next) {
  return current && next != ErrorKind::game ? current : next;
}

}  // namespace mka
