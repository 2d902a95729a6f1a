// The parent sends one request. The worker responds with a `step` message whenever it samples a new
// step, and then with the `result`. So the parent's timeout measures the duration of one step.

#include "corpus/corpus_job.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <memory>
#include <mka/internal/message_channel.hpp>
#include <mka/workers.hpp>
#include <mutex>
#include <new>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace mka {
namespace {

constexpr const char* job_channel_variable = "MKA_JOB_CHANNEL";
/// For a worker to exit after its result.
constexpr std::chrono::seconds worker_exit_timeout{60};
constexpr std::chrono::milliseconds progress_interval{100};

// Values of the worker's current step outside a replay.
constexpr std::uint64_t step_while_loading = UINT64_MAX;
constexpr std::uint64_t step_in_extra_check = UINT64_MAX - 1;

/// The first byte of a worker's message.
enum class JobMessage : std::uint8_t { step, result };

/// Samples `current_step`, since a message for each step would slow down a fast game. The extra
/// check limits its own time, so keep-alives are sent while it runs.
void send_job_progress(const std::stop_token& stop, detail::Channel& channel,
                       const std::atomic<std::uint64_t>& current_step) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any wake;
  std::uint64_t sent_step = step_while_loading;
  while (!wake.wait_for(lock, stop, progress_interval, [&] { return stop.stop_requested(); })) {
    const std::uint64_t step = current_step;
    if (step == step_in_extra_check) {
      detail::write_message(channel, {});
    } else if (std::exchange(sent_step, step) != step) {
      std::array<std::byte, 1 + sizeof step> message{static_cast<std::byte>(JobMessage::step)};
      store_little_endian(&message[1], step);
      detail::write_message(channel, message);
    }
  }
}

CorpusCheck execute_job_request(ByteSpan request, detail::Channel& channel, const Catalog& catalog,
                                const CorpusOptions& options, FileSystem& files) {
  ByteCursor in(request);
  const std::string file = detail::read_string(in);
  const WorldOptions world{.threads = in.read_value<std::uint32_t>(), .schedule = options.schedule};
  std::atomic<std::uint64_t> current_step = step_while_loading;
  FileCheckOptions check{in.read_number(1) != 0,
                         [&](auto step, auto /*end*/) { current_step = step; }};
  if (in.read_number(1) != 0 && options.extra) {
    check.extra = [&](const SourcePtr& source, const WorldOptions& world_options) {
      current_step = step_in_extra_check;
      options.extra(source, world_options);
    };
  }
  const std::jthread sampler(send_job_progress, std::ref(channel), std::cref(current_step));
  try {
    return check_corpus_file(utf8_path(file), catalog, world, check, files);
  } catch (const std::bad_alloc&) {
    return {.failure = Error(ErrorKind::system, "out of memory", {}, file)};
  } catch (const std::exception& error) {
    return {.failure = Error(ErrorKind::game, error.what(), {}, file)};
  }
}

/// The worker's end.
void serve_corpus_job(detail::Channel& channel, const Catalog& catalog,
                      const CorpusOptions& options, FileSystem& files) {
  const auto request = detail::read_message(channel);
  if (!request) return;
  const CorpusCheck check = execute_job_request(*request, channel, catalog, options, files);
  Bytes result;
  append_little_endian(result, 1, std::to_underlying(JobMessage::result));
  append_little_endian(result, 8, check.steps);
  append_little_endian(result, 8, check.hashes);
  append_little_endian(result, 1, check.only_read ? 1 : 0);
  append_little_endian(result, 1, check.not_loaded ? 1 : 0);
  if (check.failure) result.append_range(detail::encode_error(*check.failure));
  std::fflush(nullptr);
  detail::write_message(channel, result);
}

/// The parent's end. A crash or a hang of `worker` becomes the failure of `job.run`.
void supervise_corpus_job(std::shared_ptr<detail::Process> worker, const CorpusJob& job,
                          const CorpusOptions& options) {
  CorpusRun& run = *job.run;
  const auto start_time = std::chrono::steady_clock::now();
  detail::MessageChannel channel(std::move(worker));
  Bytes request;
  detail::append_string(request, format_path(run.file));
  append_little_endian(request, 4, run.threads);
  append_little_endian(request, 1, job.frozen ? 1 : 0);
  append_little_endian(request, 1, job.runs_extra_check ? 1 : 0);
  channel.send(request);

  std::uint64_t step = step_while_loading;
  std::chrono::seconds timeout = 10 * options.timeout;
  bool has_result = false;
  while (!has_result) {
    const auto message = channel.receive(timeout);
    if (!message) break;
    ByteCursor in(*message, "a corpus worker's message is malformed");
    has_result = static_cast<JobMessage>(in.read_number(1)) == JobMessage::result;
    if (has_result) {
      run.check = {in.read_number(8), in.read_number(8), in.read_number(1) != 0,
                   in.read_number(1) != 0};
      if (in.get_remaining_size() != 0)
        run.check.failure = detail::decode_error(in.get_remaining_bytes());
    } else {
      step = in.read_number(8);
      timeout = options.timeout;
    }
  }
  run.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time).count();

  const auto end = channel.stop(worker_exit_timeout).value_or(detail::ExitStatus());
  const auto fail_run = [&](const std::string& cause, const NextStep& next) {
    run.check.failure = Error(ErrorKind::game, cause, next, format_path(run.file));
  };
  const NextStep debug("Open the file under a debugger");
  if (channel.has_timed_out()) {
    fail_run(std::format(
                 "the game made no progress for {} s {}{}", timeout.count(),
                 step == step_while_loading ? "while the file was being loaded"
                                            : std::format("after step {}", step),
                 options.worker_command.empty() ? ", in a fork without the program's threads" : ""),
             {"If it is only slow, wait longer", Advice::wait_longer});
  } else if (!has_result) {
    fail_run(std::format("the game crashed on this file ({})", end.to_string()), debug);
  } else if (!run.check.failure && !end.is_success() &&
             end.kind != detail::ExitStatus::Kind::unknown) {
    // A sanitizer reports its findings in this way.
    fail_run(std::format("the game's process failed at exit, after it had checked this file ({})",
                         end.to_string()),
             debug);
  }
}

}  // namespace

// A fork would copy the locks that other threads hold. So the forks of a batch of jobs are created
// before the threads that supervise them, and each waits for its request.
void run_corpus_jobs(std::span<const CorpusJob> jobs, const Catalog& catalog,
                     const CorpusOptions& options, FileSystem& files,
                     const std::function<void()>& on_job_end) {
  detail::ProcessOptions process{.arguments = options.worker_command,
                                 .environment = options.worker_environment,
                                 .output = detail::ProcessOutput::to_stderr,
                                 .channel_variable = job_channel_variable};
  const unsigned thread_count = Workers(options.jobs).get_thread_count();
  std::size_t batch_size = jobs.size();
  if (options.worker_command.empty()) {
    if (!detail::can_fork()) {
      throw Error(ErrorKind::usage, "no command starts a worker process, and Windows cannot fork",
                  "Set CorpusOptions::worker_command, or pass as argv[0] a program that gives its "
                  "command line to mka::cli::run or mka_main");
    }
    process.fork_main = [&](detail::Channel& channel) {
      serve_corpus_job(channel, catalog, options, files);
    };
    // Each waiting fork takes two processes and three file descriptors.
    batch_size = std::max(thread_count, std::min(4 * thread_count, 48U));
  }
  while (!jobs.empty()) {
    const auto batch = jobs.first(std::min(batch_size, jobs.size()));
    jobs = jobs.subspan(batch.size());
    const auto start_worker = [&] { return std::make_shared<detail::Process>(process); };
    std::vector<std::shared_ptr<detail::Process>> forks(batch.size());
    if (process.fork_main) std::ranges::generate(forks, start_worker);
    std::atomic<std::size_t> next_index = 0;
    std::mutex callback_mutex;
    Workers(thread_count, true).for_each(thread_count, [&](std::size_t, unsigned) {
      for (std::size_t index = next_index++; index < batch.size(); index = next_index++) {
        supervise_corpus_job(forks[index] ? std::move(forks[index]) : start_worker(), batch[index],
                             options);
        const std::scoped_lock lock(callback_mutex);
        on_job_end();
      }
    });
  }
}

bool is_corpus_worker() {
  // Cached, since taking the channel removes the variable.
  static const bool is_worker = std::getenv(job_channel_variable) != nullptr;
  return is_worker;
}

void run_corpus_worker(const Catalog& catalog, const CorpusOptions& options, FileSystem& files) {
  static std::atomic<bool> has_run = false;
  if (has_run.exchange(true)) return;
  const auto channel = detail::acquire_inherited_channel(job_channel_variable);
  if (!channel) {
    throw Error(ErrorKind::system, std::string(job_channel_variable) + " names no open pipe",
                "Unset the variable, and don't close inherited file descriptors in main");
  }
  serve_corpus_job(*channel, catalog, options, files);
}

}  // namespace mka
