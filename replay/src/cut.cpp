#include <algorithm>
#include <bit>
#include <format>
#include <map>
#include <mka/internal/replay/recorded_history.hpp>
#include <mka/replay/cut.hpp>
#include <mka/replay/history.hpp>
#include <set>

#include "log/log_writer.hpp"

namespace mka {
namespace {

/// A view of a replayed state that reports the build and machine of the original recording.
class RecordedIdentityView final : public StateView {
 public:
  RecordedIdentityView(const Simulation& world, const Recording& recording)
      : world_(world), identity_(world.identity()) {
    identity_.build = recording.get_identity().build;
    identity_.machine = recording.get_identity().machine;
  }

  const Identity& identity() const override { return identity_; }
  const Schema& schema() const override { return world_.schema(); }
  std::size_t rows(std::size_t table) const override { return world_.rows(table); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    return world_.read(column, range, scratch);
  }

 private:
  const Simulation& world_;
  Identity identity_;
};

/// Writes keyframes by copying or reconstructing stored states, or else by replaying to their step.
class KeyframeProducer {
 public:
  KeyframeProducer(const Recording& recording, const Catalog& catalog, const WorldOptions& options)
      : recording_(recording), catalog_(catalog), options_(options), workers_(options.threads) {}

  bool has_keyframe(std::uint64_t step) const {
    return recording_.get_keyframes()[recording_.get_keyframe_index(step)].step == step;
  }

  /// Appends the state at `step` to `log`. If the replay diverges first, returns the divergence
  /// instead.
  std::optional<Divergence> write_keyframe(std::uint64_t step, LogWriter& log) {
    if (const StateView* state = stored_states_.find_stored_state(step)) {
      log.append_keyframe(*state, workers_);
      return std::nullopt;
    }
    // If the game is missing too, this reports what the recording lacks.
    if (!player_ && stored_states_.find_game_error()) stored_states_.at(step);
    if (!player_) player_.emplace(recording_, definition_for(recording_, catalog_), options_, step);
    if (const auto divergence = player_->seek(step)) return divergence;
    log.append_keyframe(RecordedIdentityView(player_->world(), recording_),
                        player_->world().workers());
    return std::nullopt;
  }

  void write_replacement(std::uint64_t step, LogWriter& log) {
    const Save state = recording_.open_keyframe(recording_.get_keyframe_index(step));
    log.append_replacement(state, state.fingerprint(), workers_);
  }

  Error make_unreachable_start_error(const Divergence& divergence) const {
    const Keyframe& usable =
        recording_.get_keyframes()[recording_.get_keyframe_index(divergence.step - 1)];
    return {ErrorKind::game, make_divergence_error(*player_, divergence).cause(),
            "Cut from before that step, or from a keyframe such as the one at step " +
                std::to_string(usable.step),
            recording_.get_name()};
  }

 private:
  const Recording& recording_;
  const Catalog& catalog_;
  WorldOptions options_;
  Workers workers_;
  RecordedStates stored_states_{recording_, catalog_, options_};
  std::optional<Player> player_;
};

/// Stores the name of each writer and call site with its first use after each output keyframe.
class CutNames {
 public:
  /// Reads the names that precede the state `from`, since the last keyframe.
  CutNames(const Recording& recording, std::uint64_t from) {
    std::uint64_t last = recording.get_keyframes()[recording.get_keyframe_index(from)].step;
    StepReader reader(recording, last);
    for (RecordedStep step; last < from && reader.read_next(step); ++last) {
      names_.add_names(step.digest);
      add_sites(step.digest.calls);
    }
  }

  /// Adds the names that `digest` lacks as the next step of `log`.
  void add_missing_names(const LogWriter& log, StepDigest& digest) {
    if (log.ends_in_keyframe()) {
      written_names_.clear();
      written_site_ids_.clear();
    }
    add_missing_sites(digest.calls);
    names_.add_names(digest);
    written_names_.insert(digest.writer_names.begin(), digest.writer_names.end());
    for (const StepDigest::Writer& writer : digest.writers) {
      if (is_external_write(writer.kind)) continue;
      for (const std::string& name : names_.find_names(writer.id)) {
        if (digest.writer_names.size() < digest.writers.size() &&
            written_names_.insert(name).second)
          digest.writer_names.push_back(name);
      }
    }
  }

 private:
  void add_sites(const StepCalls& calls) {
    for (const CallSite& site : calls.new_sites) sites_[site.compute_id()] = site;
  }

  void add_missing_sites(StepCalls& calls) {
    add_sites(calls);
    calls.new_sites.clear();
    for (const StepCalls::Entry& entry : calls.entries) {
      const auto site = sites_.find(entry.site_id);
      if (site != sites_.end() && written_site_ids_.insert(entry.site_id).second)
        calls.new_sites.push_back(site->second);
    }
  }

  std::map<std::uint32_t, CallSite> sites_;
  std::set<std::uint32_t> written_site_ids_;
  WriterNames names_;
  std::set<std::string> written_names_;
};

void require_restorable(const Recording& recording, const Catalog& catalog) {
  // A game with mods runs on the engine, which can always load. Defining it could compile the mods.
  if (!recording.get_identity().mods.empty()) return;
  std::shared_ptr<const Definition> rules;
  try {
    rules = catalog.define(recording.get_identity());
  } catch (const Error& error) {
    // A cut at a keyframe needs no game code.
    if (error.kind() == ErrorKind::incompatible) return;
    throw;
  }
  rules->require_load_support("a cut that starts at a later step");
}

class NullSink final : public ByteSink {
 public:
  void append(ByteSpan /*bytes*/) override {}
};

/// Chooses the start and the keyframes of a cut of at most `max_bytes`. The start is the earliest
/// keyframe that fits together with all later steps. Each keyframe is measured as a full one, since
/// its predecessor in the output is not yet known.
class CutPlan {
 public:
  CutPlan(const Recording& recording, KeyframeProducer& producer, StepRange range,
          std::uint64_t max_bytes)
      : recording_(recording), producer_(producer) {
    const auto remaining_bytes = measure_remaining_bytes(range);
    std::uint64_t min_bytes = UINT64_MAX;
    for (const auto& [step, bytes] : remaining_bytes) {
      const bool is_last = step == remaining_bytes.rbegin()->first;
      if (bytes > max_bytes && !is_last) continue;
      const std::uint64_t required_bytes = bytes + measure_keyframe_bytes(step);
      min_bytes = std::min(min_bytes, required_bytes);
      if (required_bytes > max_bytes) continue;
      from = step;
      choose_keyframes(remaining_bytes, max_bytes - required_bytes);
      return;
    }
    throw Error(
        ErrorKind::usage,
        std::format("no cut that reaches step {} fits in {} bytes: the smallest requires {}",
                    range.to, max_bytes, min_bytes),
        "Increase the size limit", recording.get_name());
  }

  std::uint64_t from = 0;
  std::set<std::uint64_t> keyframe_steps;
  std::uint64_t omitted_keyframe_count = 0;

 private:
  using BytesByStep = std::map<std::uint64_t, std::uint64_t>;
  /// A keyframe's metadata is compressed, so its size varies slightly between writes.
  static constexpr std::uint64_t keyframe_margin_bytes = 256;

  std::uint64_t measure_keyframe_bytes(std::uint64_t step) {
    NullSink sink;
    LogWriter log(sink, recording_.get_schema());
    if (const auto divergence = producer_.write_keyframe(step, log))
      throw producer_.make_unreachable_start_error(*divergence);
    return log.get_bytes_written() + keyframe_margin_bytes;
  }

  /// Returns, for each candidate start step, the size of the output without its start keyframe.
  BytesByStep measure_remaining_bytes(StepRange range) {
    NullSink sink;
    LogWriter log(sink, recording_.get_schema());
    BytesByStep preceding_bytes{{range.from, log.get_bytes_written()}};
    std::uint64_t replacement_bytes = 0;
    StepReader reader(recording_, range.from);
    RecordedStep step;
    while (reader.read_next(step) && (step.step <= range.to || !step.is_complete)) {
      log.append_step(step);
      if (!step.is_complete || !producer_.has_keyframe(step.step)) continue;
      log.reset_window();
      if (recording_.is_replaced(step.step)) replacement_bytes += measure_keyframe_bytes(step.step);
      preceding_bytes[step.step] = log.get_bytes_written() + replacement_bytes;
    }
    log.finish();
    for (auto& entry : preceding_bytes)
      entry.second = log.get_bytes_written() + replacement_bytes - entry.second;
    return preceding_bytes;
  }

  /// Bugs are usually near the end, so the priority is: the last keyframe, those 1, 2, 4, ...
  /// before it, and then the rest from last to first.
  void choose_keyframes(const BytesByStep& candidates, std::uint64_t available_bytes) {
    std::vector<std::uint64_t> steps;
    std::vector<std::uint64_t> others;
    std::size_t distance_from_end = 0;
    for (auto candidate = candidates.rbegin(); candidate->first != from; ++candidate) {
      if (recording_.is_replaced(candidate->first)) continue;
      (distance_from_end == 0 || std::has_single_bit(distance_from_end) ? steps : others)
          .push_back(candidate->first);
      ++distance_from_end;
    }
    steps.insert(steps.end(), others.begin(), others.end());
    for (const std::uint64_t step : steps) {
      const std::uint64_t bytes = measure_keyframe_bytes(step);
      if (bytes > available_bytes) break;
      available_bytes -= bytes;
      keyframe_steps.insert(step);
    }
    omitted_keyframe_count = steps.size() - keyframe_steps.size();
  }

  const Recording& recording_;
  KeyframeProducer& producer_;
};

}  // namespace

CutResult write_cut(const Recording& recording, const Catalog& catalog, const Path& output,
                    const CutOptions& options, FileSystem& files) {
  require_step_range(recording, options.range);
  if (options.max_bytes && options.keyframe_interval) {
    throw Error(ErrorKind::usage, "a cut cannot have both a size limit and a keyframe interval",
                "Specify only one of them");
  }
  KeyframeProducer producer(recording, catalog, options.world);
  std::optional<CutPlan> plan;
  if (options.max_bytes) plan.emplace(recording, producer, options.range, *options.max_bytes);
  const std::uint64_t from = plan ? plan->from : options.range.from;
  const std::uint64_t to = options.range.to;
  if (from != recording.get_first_step()) require_restorable(recording, catalog);
  AtomicFile file(output, files);
  LogWriter log(file, recording.get_schema(),
                {.is_new_game = recording.starts_new_game() && from == recording.get_first_step(),
                 .is_watched = recording.is_watched()});
  if (const auto divergence = producer.write_keyframe(from, log))
    throw producer.make_unreachable_start_error(*divergence);

  CutResult result{.from = from, .omitted_keyframe_count = plan ? plan->omitted_keyframe_count : 0};
  const auto interval = options.keyframe_interval;
  StepReader reader(recording, from);
  RecordedStep step;
  CutNames names(recording, from);
  while (log.get_last_step() < to && reader.read_next(step)) {
    names.add_missing_names(log, step.digest);
    log.append_step(step);
    if (options.on_progress) options.on_progress(step.step, to);
    if (recording.is_replaced(step.step)) {
      producer.write_replacement(step.step, log);
      continue;
    }
    const bool is_keyframe_due = interval ? *interval != 0 && (step.step - from) % *interval == 0
                                 : plan   ? plan->keyframe_steps.contains(step.step)
                                          : producer.has_keyframe(step.step);
    if (!is_keyframe_due || result.divergent_step) continue;
    if (const auto divergence = producer.write_keyframe(step.step, log)) {
      result.divergent_step = divergence->step;
    }
  }
  if (options.preserves_unfinished_end && reader.read_next(step) && !step.is_complete)
    log.append_step(step);
  options.preserves_unfinished_end ? log.flush() : log.finish();
  file.commit();
  result.file_bytes = log.get_bytes_written();
  result.keyframe_count = log.get_keyframe_count();
  return result;
}

CutResult fit_recording(const Recording& recording, const Path& output, std::uint64_t max_bytes,
                        const Catalog& catalog, FileSystem& files) {
  const auto completion_error = recording.find_completion_error();
  if (completion_error && recording.get_completion_status() == CompletionStatus::corrupt)
    throw Error(*completion_error);
  return write_cut(recording, catalog, output,
                   {.range = {recording.get_first_step(), recording.get_last_step()},
                    .max_bytes = max_bytes,
                    .preserves_unfinished_end = completion_error.has_value()},
                   files);
}

}  // namespace mka
