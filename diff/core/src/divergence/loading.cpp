#include <mka/internal/divergence/loading.hpp>

#include <algorithm>
#include <mka/replay/player.hpp>
#include <utility>

#include <mka/internal/divergence/analysis.hpp>
#include <mka/internal/divergence/origin.hpp>

namespace mka::diff {

DivergenceSource make_loading_source(const std::vector<RoutineInfo>& routines) {
  DivergenceSource source{OuterPhase::loading};
  if (std::ranges::count_if(routines, &RoutineInfo::is_load_hook) == 1)
    source.routine =
        make_routine_label(*std::ranges::find_if(routines, &RoutineInfo::is_load_hook));
  return source;
}

Desync compare_with_start(const Recording& recording, const Simulation& world,
                          const DivergenceSource& source) {
  const Save& start = recording.get_start_state();
  DivergenceInputs inputs{.schema = world.schema(),
                          .runs = {"recorded", "replayed"},
                          .step = recording.get_first_step(),
                          .calendar = recording.get_start_clock().calendar,
                          .divergence_source = source,
                          .states = {&start, &world},
                          .world = &world};
  if (start.schema().tables == world.schema().tables) {
    inputs.digests = {&start.digest(), &world.digest()};
  } else {
    inputs.notes = {{NoteKind::other_local_columns}};
  }
  return analyze_divergence(std::move(inputs));
}

std::optional<Desync> find_change_by_loading(const Recording& recording, const Catalog& catalog) {
  const auto rules = definition_for(recording, catalog);
  const Save& start = recording.get_start_state();
  if (!rules->can_load() || start.schema().tables != rules->schema.tables) {
    return std::nullopt;
  }
  Workers workers;
  start.verify(workers);
  const auto loaded = rules->load(start, {});
  const Simulation& world = *loaded;
  if (world.fingerprint() == start.fingerprint()) return std::nullopt;
  Desync desync = compare_with_start(recording, world, make_loading_source(rules->routine_infos));
  desync.notes.push_back({NoteKind::changed_by_loading});
  return desync;
}

}  // namespace mka::diff
