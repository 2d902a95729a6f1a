#include "commands/profile.hpp"

#include <algorithm>
#include <format>
#include <numeric>
#include <utility>

namespace mka::cli {

void RunTimes::record_lap(Activity activity) {
  if (!is_enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  durations_[static_cast<std::size_t>(activity)] += now - std::exchange(lap_start_, now);
}

void print_profile(const Simulation& world, const RunTimes& times, Output& out) {
  const Profile& profile = world.profile();
  const auto& routines = world.get_routines();
  const auto systems_by_stage = group_systems_by_stage(routines);
  const auto step_count = static_cast<double>(std::max<std::uint64_t>(profile.steps, 1));
  const auto& durations = times.get_durations();
  const auto total = std::accumulate(durations.begin(), durations.end(), Profile::Time(1));
  const auto print_header = [&](std::string_view title) {
    out.print_blank_line();
    out.print_line(TextStyle::bold, "{:<36} {:>10} {:>10} {:>7}", title, "ms", "us a step",
                   "share");
  };
  const auto print_row = [&](std::string_view indent, std::string_view name, Profile::Time time) {
    const auto nanoseconds = static_cast<double>(time.count());
    out.print_line("{}{:<{}} {:>10.2f} {:>10.2f} {:>6.1f}%", indent, name, 36 - indent.size(),
                   nanoseconds / 1e6, nanoseconds / 1e3 / step_count,
                   100 * nanoseconds / static_cast<double>(total.count()));
    return Json::make_object({{"name", name}, {"seconds", nanoseconds / 1e9}});
  };

  constexpr std::array<std::string_view, RunTimes::activity_count> activity_names{
      "starting", "bots", "steps", "invariants", "recording", "other"};
  Json activities = Json::make_array();
  print_header("The whole run");
  for (std::size_t activity = 0; activity < activity_names.size(); ++activity) {
    activities.push(print_row("", activity_names[activity], durations[activity]));
  }

  Json phases = Json::make_array();
  const bool is_attached = is_attached_schema(world.schema());
  print_header(is_attached ? "Within the steps" : "Phase");
  for (std::size_t phase = 0; phase < phase_count; ++phase) {
    const bool is_unused = is_attached && profile.phases[phase].count() == 0;
    const std::string_view name = get_step_phase_name(static_cast<Phase>(phase));
    phases.push(is_unused ? Json::make_object({{"name", name}, {"seconds", 0.0}})
                          : print_row("", name, profile.phases[phase]));
  }

  Json stages = Json::make_array();
  if (!is_attached) print_header("Stage, and system on all threads");
  for (std::size_t index = 0; index < profile.stages.size(); ++index) {
    Json stage = print_row("", std::format("stage {}", index + 1), profile.stages[index]);
    Json systems = Json::make_array();
    for (const std::size_t system : systems_by_stage[index]) {
      systems.push(print_row("  ", routines[system].name, profile.routines[system]));
    }
    Json deliveries = Json::make_array();
    for (const std::size_t system : systems_by_stage[index]) {
      const Profile::Time deferred = profile.deliveries[system];
      if (deferred.count() == 0) continue;
      deliveries.push(print_row("  ", routines[system].name + ": writes, messages", deferred));
    }
    stage.set("systems", systems);
    stage.set("deliveries", deliveries);
    stage.set("preparing", print_row("  ", "preparing the stage", profile.preparing[index]));
    stages.push(stage);
  }

  std::vector<Json> others;
  for (std::size_t index = 0; index < profile.routines.size(); ++index) {
    const RoutineInfo& routine = routines[index];
    if (routine.role == Role::system || profile.routines[index].count() == 0) continue;
    if (others.empty()) print_header("Other game code");
    others.push_back(print_row("", std::format("{} {}", get_role_name(routine.role), routine.name),
                               profile.routines[index]));
  }
  out.get_json().set("profile", Json::make_object({{"steps", profile.steps},
                                                   {"run", activities},
                                                   {"phases", phases},
                                                   {"stages", stages},
                                                   {"other", others}}));
}

}  // namespace mka::cli
