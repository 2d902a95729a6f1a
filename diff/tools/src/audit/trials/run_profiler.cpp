#include "audit/trials/run_profiler.hpp"

#include <algorithm>
#include <bit>
#include <format>

#include <mka/internal/divergence/origin.hpp>
#include "platform/libc_hooks.hpp"

namespace mka::diff {
namespace {

constexpr std::size_t max_hints = 200;
constexpr std::size_t max_rare_positions = 256;
// Beyond this limit, a step's changes to variables are still detected, but not attributed to a
// routine.
constexpr std::size_t max_compared_bytes = std::size_t{4} << 20;

int get_magnitude(std::uint64_t count) { return static_cast<int>(std::bit_width(count)); }

}  // namespace

RunProfiler::RunProfiler() : has_hooks_(hook_libc()) {}

void RunProfiler::start(const Simulation& world) {
  step_ = world.clock().step;
  collect_hints(world, {}, false);
  occurrences_.clear();
  storage_ = StaticStorage::read_from_executable();
  before_ = world.digest();
}

void RunProfiler::count_feature(const Key& key) {
  Occurrences& occurrences = occurrences_[key];
  if (occurrences.step_count > 0 && occurrences.last_step == step_) return;
  if (occurrences.step_count < occurrences.first_steps.size())
    occurrences.first_steps[static_cast<std::size_t>(occurrences.step_count)] = step_;
  ++occurrences.step_count;
  occurrences.last_step = step_;
}

void RunProfiler::add_hint(const Simulation& world, AuditHint::Kind kind, std::string name,
                           std::optional<std::size_t> routine) {
  if (hints_.size() == max_hints || !known_hints_.emplace(name, routine).second) return;
  hints_.push_back({kind, std::move(name), {}, step_});
  if (routine) hints_.back().routine = make_routine_label(world.get_routines()[*routine]);
}

void RunProfiler::collect_hints(const Simulation& world, std::optional<std::size_t> routine,
                                bool variables) {
  const std::size_t routine_key = routine.value_or(SIZE_MAX);
  LibcCalls libc_calls = drain_libc_calls();
  if (libc_calls.has_allocated) count_feature({Feature::allocation, routine_key, 0, 0});
  for (LibcCall& call : libc_calls.calls) {
    count_feature({Feature::libc_call, routine_key, 0, static_cast<int>(call.kind)});
    add_hint(world, call.kind, std::move(call.name), routine);
  }
  if (!variables || !storage_) return;
  bytes_compared_ += storage_->get_byte_count();
  for (const std::size_t variable : storage_->collect_changes()) {
    count_feature({Feature::variable, variable, routine_key, 0});
    if (occurrences_[{Feature::variable, variable, routine_key, 0}].step_count == 1) {
      add_hint(world, AuditHint::Kind::variable, storage_->format_name(variable), routine);
    }
  }
}

void RunProfiler::before_step(const RecordedStep* upcoming) {
  ++step_;
  ++step_count_;
  bytes_compared_ = 0;
  if (upcoming == nullptr) return;
  for (const Command& command : upcoming->commands)
    count_feature({Feature::command, command.kind, 0, 0});
}

void RunProfiler::after_action(const Simulation& world, const Action& action) {
  if (action.routine) {
    count_feature(
        {Feature::routine, *action.routine, action.delivery ? 1 : 0, get_magnitude(action.draws)});
  }
  collect_hints(world, action.routine, bytes_compared_ < max_compared_bytes);
}

void RunProfiler::after_step(const Simulation& world) {
  collect_hints(world, {}, true);
  const Digest& now = world.digest();
  for (std::size_t table = 0; table < now.tables.size(); ++table) {
    const TableDigest& current = now.tables[table];
    const TableDigest& previous = before_.tables[table];
    if (current.rows != previous.rows)
      count_feature({Feature::rows, table, 0, current.rows > previous.rows ? 1 : -1});
    for (std::size_t column = 0; column < current.columns.size(); ++column) {
      const ColumnDigest& cells = current.columns[column];
      std::uint64_t changed = 0;
      for (std::size_t chunk = 0; chunk < cells.chunks.size(); ++chunk) {
        changed += cells.chunks[chunk] != previous.columns[column].get_chunk_hash(chunk) ? 1 : 0;
      }
      if (changed > 0) count_feature({Feature::chunks, table, column, get_magnitude(changed) / 2});
    }
  }
  before_ = now;
}

RunProfile RunProfiler::get_profile() const {
  RunProfile profile{hints_};
  if (!has_hooks_) {
    profile.notes.push_back(std::format(
        "Calls to the C library were not tracked: that requires {}.", libc_hooks_requirement));
  }
  if (!storage_) {
    profile.notes.push_back(
        std::format("Static variables were not tracked: that requires symbols, and {}.",
                    libc_hooks_requirement));
  }

  std::vector<std::pair<Feature, Occurrences>> rare;
  for (const auto& [key, occurrences] : occurrences_) {
    if (occurrences.step_count <= std::max<std::uint64_t>(step_count_ / 16, 1))
      rare.emplace_back(std::get<Feature>(key), occurrences);
  }
  // A variable that seldom changes is certainly hidden state, so variables come first.
  std::ranges::stable_sort(rare, {}, [](const auto& entry) {
    return std::pair(entry.first != Feature::variable, entry.second.step_count);
  });
  auto& positions = profile.rare_positions;
  for (std::size_t occurrence = 0; occurrence < Occurrences().first_steps.size(); ++occurrence) {
    for (const auto& [feature, occurrences] : rare) {
      if (occurrence >= occurrences.step_count) continue;
      // A feature of the state may depend on the previous step, and one outside it may affect the
      // next.
      const bool is_outside_state = feature == Feature::variable ||
                                    feature == Feature::allocation || feature == Feature::libc_call;
      const std::uint64_t position =
          occurrences.first_steps[occurrence] - (is_outside_state ? 0 : 1);
      if (positions.size() < max_rare_positions && !std::ranges::contains(positions, position)) {
        positions.push_back(position);
      }
    }
  }
  return profile;
}

}  // namespace mka::diff
