#pragma once

#include <functional>
#include <mka/replay/corpus.hpp>
#include <span>

// Runs each check of a corpus file in a worker process of its own.

namespace mka {

struct CorpusJob {
  CorpusRun* run = nullptr;  ///< Has the file and the thread count, and receives the result.
  bool frozen = false;
  bool runs_extra_check = false;  ///< Whether to call `CorpusOptions::extra`.
};

/// Runs `options.jobs` of `jobs` at once. Calls `on_job_end` after each, from one thread at a time.
void run_corpus_jobs(std::span<const CorpusJob> jobs, const Catalog& catalog,
                     const CorpusOptions& options, FileSystem& files,
                     const std::function<void()>& on_job_end);

}  // namespace mka
