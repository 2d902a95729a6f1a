#include <algorithm>
#include <array>
#include <format>
#include <mka/detail/diff/trials.hpp>
#include <mka/error.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/text.hpp>
#include <ranges>

namespace mka {
namespace {

constexpr auto trial_infos = std::to_array<TrialInfo>({
    {Trial::new_process, "new_process",
     "in a new process, with memory filled and laid out differently",
     "an uninitialised value, an order by address, the wall clock, or an unseeded generator"},
    {Trial::rehash, "rehash", "hashing every byte and rebuilding every index",
     "a write that sets no dirty bit, through a cast or a retained pointer"},
    {Trial::nan, "nan", "with the sign of each stored NaN flipped, as on another processor",
     "a NaN in the state: 0/0, infinity minus infinity, or the root of a negative number"},
    {Trial::second_game, "second_game", "after an earlier game in the same process",
     "a global or static variable that outlives its game: a counter, a cache, a generator"},
    {Trial::queries, "queries", "with the user interface's queries between the steps",
     "a query that writes state, or fills a cache that the rules then use"},
    {Trial::bots, "bots", "with the bots running between the steps, as on the host",
     "a bot that writes state, or fills a cache that the rules then use"},
    {Trial::invariants, "invariants", "with the invariants checked between the steps",
     "an invariant that writes state, or fills a cache that the rules then use"},
    {Trial::reload, "reload", "on after saving and reloading",
     "a cache that isn't saved, work left for the next step, or a load hook with side effects"},
    {Trial::late_join, "late_join", "on from a save in a new process, as a late joiner does",
     "a static or global cache, or work left there for the next step"},
    {Trial::rollback, "rollback", "ahead on predicted commands, and then rolling back",
     "a flag or cache that a restore does not reset, or that assumes that time only advances"},
    {Trial::schedule, "schedule", "with batches and systems in a shuffled order",
     "a float sum or a list built in completion order, or data that batches or systems share"},
    {Trial::threads, "threads", "on several threads",
     "a scratch buffer or other data shared by workers, or a thread-local value that outlives its "
     "step"},
    {Trial::locale, "locale", "with another locale and time zone",
     "numbers or letters handled by the locale's rules, or the local time"},
    {Trial::environment, "environment", "with another language and user in the environment",
     "a rule that uses translated text, or reads an environment variable"},
    {Trial::clock, "clock", "on other dates, with clocks that run fast",
     "the real date, or work that stops when a time budget runs out"},
    {Trial::cores, "cores", "on a machine with another number of cores",
     "work that is partitioned by the number of cores"},
    {Trial::maths, "maths", "with the maths library's code for an older processor",
     "sin, exp, pow or their like, whose last bit depends on the processor"},
    {Trial::new_game, "new_game", "from a new game, instead of the stored start",
     "a start routine that varies by run or platform, or a cache that only a new game fills"},
    {Trial::recording, "recording", "against the fingerprints in the file",
     "another build or machine made the file, or something outside the rules wrote to the state"},
});
static_assert(covers_enum(trial_infos));

}  // namespace

std::span<const TrialInfo> list_trials() { return trial_infos; }

const TrialInfo& get_trial_info(Trial trial) {
  return trial_infos[static_cast<std::size_t>(trial)];
}

Trial get_trial_by_name(std::string_view name) {
  const auto found = std::ranges::find(trial_infos, name, &TrialInfo::name);
  if (found != trial_infos.end()) return found->value;
  throw Error(ErrorKind::usage, std::format("there is no trial '{}'", name),
              "The trials are: " +
                  join_strings(std::views::transform(trial_infos, &TrialInfo::name), ", "));
}

}  // namespace mka
