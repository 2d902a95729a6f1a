#include <algorithm>
#include <map>
#include <mka/detail/state/call_counter.hpp>
#include <utility>

#include "thread_calls.hpp"

namespace mka {

constinit std::atomic<int> detail::enabled_call_counter_count = 0;

class CallCounter::State {
 public:
  /// Where the calls since the last collection belong.
  enum class Interval : std::uint8_t { discarded, before_step, driven_step, watched_tick };

  State() { move_to_current_thread(); }
  ~State() { release_thread(); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ThreadCalls& move_to_current_thread() {
    ThreadCalls& current = ThreadCalls::get_current();
    if (thread_ == &current) return current;
    release_thread();
    thread_ = &current;
    ++current.use_count;
    ++current.game_count;
    return current;
  }

  /// Adds the growth of the threads' totals to `profile`.
  void collect_calls(Interval interval) {
    if (enablement.expired()) return;
    move_to_current_thread();
    if (std::exchange(has_step_ended_, false)) start_next_step();
    const ThreadCalls* const first = ThreadCalls::get_first();
    baselines_.resize(first->index + 1);
    bool has_other_games = false;
    for (const ThreadCalls* thread = first; thread != nullptr; thread = thread->next) {
      const bool has_game = thread->game_count > 0;
      const std::uint32_t released_count = thread->released_game_count;
      const bool had_game = std::exchange(baselines_[thread->index].released_game_count,
                                          released_count) != released_count;
      has_other_games = has_other_games || (thread != thread_ && (has_game || had_game));
    }
    for (const ThreadCalls* thread = first; thread != nullptr; thread = thread->next)
      collect_thread_calls(*thread, interval, thread == thread_ || !has_other_games);
    has_step_ended_ = interval == Interval::driven_step || interval == Interval::watched_tick;
  }

  void discard_pending_calls() {
    collect_calls(Interval::discarded);
    for (CallProfile::Entry& entry : profile.entries) entry.before_step = {};
    profile.is_partial = false;
  }

  CallProfile profile;

  std::multimap<std::uint32_t, std::size_t> entry_indices;  ///< By site id.
  std::weak_ptr<const void> enablement;
  bool is_watched = false;

 private:
  struct SiteBaseline {
    const ThreadCalls::Site* site = nullptr;
    std::size_t entry_index = 0;
    std::array<std::uint64_t, 2> totals = {};
  };
  /// One thread's totals at the last collection.
  struct ThreadBaseline {
    std::vector<SiteBaseline> sites;
    std::uint32_t dropped_call_count = 0;
    std::uint32_t released_game_count = 0;
  };

  void release_thread() {
    if (thread_ == nullptr) return;
    const std::uint32_t released_count = thread_->released_game_count++;
    // This game's own move to another thread is not the end of another game.
    if (thread_->index < baselines_.size() &&
        baselines_[thread_->index].released_game_count == released_count)
      ++baselines_[thread_->index].released_game_count;
    --thread_->game_count;
    --thread_->use_count;
  }

  void start_next_step() {
    for (CallProfile::Entry& entry : profile.entries) {
      entry.history.add(std::exchange(entry.in_step, {}));
      entry.before_step = {};
    }
    profile.is_partial = false;
  }

  /// The threads, and the instances of a template, share one entry for a line.
  std::size_t find_or_add_entry(const CallSite& site) {
    const std::uint32_t id = site.compute_id();
    for (auto [found, end] = entry_indices.equal_range(id); found != end; ++found) {
      if (profile.entries[found->second].site == site) return found->second;
    }
    profile.entries.push_back({site});
    return entry_indices.emplace(id, profile.entries.size() - 1)->second;
  }

  void collect_thread_calls(const ThreadCalls& thread, Interval interval, bool is_counted) {
    ThreadBaseline& baseline = baselines_[thread.index];
    for (const ThreadCalls::Site* site = baseline.sites.empty() ? thread.first_site
                                                                : baseline.sites.back().site->next;
         site != nullptr; site = site->next) {
      baseline.sites.push_back({site, find_or_add_entry(site->name)});
    }
    const std::uint32_t dropped_count = thread.dropped_call_count;
    bool has_omitted_calls =
        std::exchange(baseline.dropped_call_count, dropped_count) != dropped_count;
    // This skips the steps of other driven games, unless they are nested in this game's step.
    const std::size_t step_index = &thread == thread_ && interval == Interval::driven_step ? 1 : 0;
    for (SiteBaseline& site : baseline.sites) {
      const std::array totals{site.site->totals[0].load(std::memory_order_relaxed),
                              site.site->totals[1].load(std::memory_order_relaxed)};
      const std::uint64_t growth = totals[step_index] - site.totals[step_index];
      site.totals = totals;
      if (growth == 0 || interval == Interval::discarded) continue;
      has_omitted_calls = has_omitted_calls || !is_counted;
      if (!is_counted) continue;
      CallProfile::Entry& entry = profile.entries[site.entry_index];
      (interval == Interval::before_step ? entry.before_step : entry.in_step)
          .add({static_cast<std::uint32_t>(growth), static_cast<std::uint32_t>(growth >> 32)});
    }
    profile.is_partial = profile.is_partial || has_omitted_calls;
  }

  ThreadCalls* thread_ = nullptr;          // The last to create or step the simulation.
  std::vector<ThreadBaseline> baselines_;  // By `ThreadCalls::index`.
  bool has_step_ended_ = false;
};

CallCounter::CallCounter() : state_(std::make_unique<State>()) {}
CallCounter::~CallCounter() = default;

std::shared_ptr<const void> CallCounter::enable() {
  if (auto enablement = state_->enablement.lock()) return enablement;
  ++detail::enabled_call_counter_count;
  std::shared_ptr<const void> enablement(&detail::enabled_call_counter_count,
                                         [](std::atomic<int>* count) { --*count; });
  state_->enablement = enablement;
  state_->discard_pending_calls();
  return enablement;
}

void CallCounter::set_watched() { state_->is_watched = true; }
bool CallCounter::is_watched() const { return state_->is_watched; }

void CallCounter::run_step(void (*invoke)(void*), void* step_call) {
  ThreadCalls& thread = state_->move_to_current_thread();
  if (state_->is_watched) {
    state_->collect_calls(State::Interval::watched_tick);
    return invoke(step_call);
  }
  state_->collect_calls(State::Interval::before_step);
  {
    const auto restore =
        [index = thread.step_index.exchange(1, std::memory_order_relaxed)](ThreadCalls* calls) {
          calls->step_index.store(index, std::memory_order_relaxed);
        };
    const std::unique_ptr<ThreadCalls, decltype(restore)> scope(&thread, restore);
    invoke(step_call);
  }
  state_->collect_calls(State::Interval::driven_step);
}

void CallCounter::mark_tick_start() { state_->collect_calls(State::Interval::before_step); }
void CallCounter::discard_pending_calls() { state_->discard_pending_calls(); }
const CallProfile& CallCounter::get_profile() const { return state_->profile; }

void CallCounter::get_step_calls(StepCalls& calls) const {
  calls.clear();
  calls.is_partial = state_->profile.is_partial;
  // The order of the ids does not depend on which thread made the first call.
  for (const auto& [id, index] : state_->entry_indices) {
    const CallProfile::Entry& entry = state_->profile.entries[index];
    if (entry.before_step.count != 0) calls.entries.push_back({id, true, entry.before_step});
    if (entry.in_step.count != 0) calls.entries.push_back({id, false, entry.in_step});
  }
}

const CallSite* CallCounter::find_site(std::uint32_t id) const {
  if (state_->entry_indices.count(id) != 1) return nullptr;
  return &state_->profile.entries[state_->entry_indices.find(id)->second].site;
}

}  // namespace mka
