#include <mka/internal/divergence/external_write.hpp>

#include <algorithm>
#include <array>
#include <mka/state/probe.hpp>
#include <mka/state/rows.hpp>
#include <optional>
#include <vector>

#include <mka/internal/divergence/origin.hpp>
#include <mka/internal/divergence/writers.hpp>

namespace mka::diff {
namespace {

constexpr std::size_t max_tested_columns = 4;
constexpr int max_perturbation_attempts = 4;

/// Returns whether changing the differing cells of `column` in `before` makes the step produce the
/// recorded fingerprint. The step may itself change those cells, so their final deltas are only a
/// first estimate. Each attempt corrects the deltas by the remaining error.
bool reproduces_recorded_step(const Player& player, const Simulation& before,
                              const DifferingColumn& column) {
  const std::size_t table = column.column_ref.table;
  std::vector<RowIdentity> rows;
  std::vector<std::uint64_t> deltas;
  for (const DifferingCell& cell : column.cells) {
    if (!cell.values[0] || !cell.values[1]) return false;
    rows.push_back(read_row_identity(player.world(), table, cell.row));
    deltas.push_back(cell.values[0]->raw - cell.values[1]->raw);
  }
  for (int attempt = 0; attempt < max_perturbation_attempts; ++attempt) {
    const auto world = before.definition().load(before, {});
    const auto find_cell_row = [&](std::size_t cell) {
      return probe_of(*world).find(table, rows[cell], column.cells[cell].row);
    };
    for (std::size_t cell = 0; cell < rows.size(); ++cell) {
      const auto row = find_cell_row(cell);
      if (!row) return false;
      probe_of(*world).poke(column.column_ref, *row, static_cast<std::int64_t>(deltas[cell]));
    }
    world->step(player.get_replayed_step().commands);
    if (world->fingerprint() == player.get_replayed_step().fingerprint) return true;
    const std::vector<std::uint64_t> tried = deltas;
    for (std::size_t cell = 0; cell < rows.size(); ++cell) {
      const auto row = find_cell_row(cell);
      if (!row) return false;
      deltas[cell] +=
          column.cells[cell].values[0]->raw - read_cell(*world, column.column_ref, *row);
    }
    if (deltas == tried) break;
  }
  return false;
}

/// Returns whether the step gives the first differing cell of `column` the same value whatever its
/// initial value is. An external write to that cell then cannot have caused the difference.
bool is_overwritten(const Player& player, const Simulation& before, const DifferingColumn& column) {
  const DifferingCell& cell = column.cells[0];
  if (!cell.values[0] || !cell.values[1]) return false;
  const RowIdentity identity = read_row_identity(player.world(), column.column_ref.table, cell.row);
  const auto initial_row = probe_of(before).find(column.column_ref.table, identity, cell.row);
  if (!initial_row) return true;
  const std::uint64_t initial = read_cell(before, column.column_ref, *initial_row);
  // The first delta exposes an increment, and the second a clamp.
  return std::ranges::all_of(std::array{cell.values[1]->raw, initial}, [&](std::uint64_t base) {
    if (cell.values[0]->raw == base) return true;
    const auto world = before.definition().load(before, {.threads = 1});
    probe_of(*world).poke(column.column_ref, *initial_row,
                          static_cast<std::int64_t>(cell.values[0]->raw - base));
    world->step(player.get_replayed_step().commands);
    const auto row = probe_of(*world).find(column.column_ref.table, identity, cell.row);
    return row && read_cell(*world, column.column_ref, *row) == cell.values[1]->raw;
  });
}

/// The replayed state before the divergent step, computed on first use.
class PreviousState {
 public:
  PreviousState(const Player& player, std::uint64_t step) : player_(player), step_(step) {}

  /// Returns null if the replay diverges before that state.
  const Simulation* get() {
    if (!earlier_) {
      earlier_.emplace(player_.get_recording(), player_.world().definition().shared_from_this(),
                       WorldOptions{}, step_);
      has_diverged_ = earlier_->seek(step_).has_value();
    }
    return has_diverged_ ? nullptr : &earlier_->world();
  }

 private:
  const Player& player_;
  std::uint64_t step_;
  std::optional<Player> earlier_;
  bool has_diverged_ = false;
};

void test_input_columns(const Player& player, std::span<const std::size_t> called,
                        PreviousState& previous, Desync& desync) {
  const Simulation& world = player.world();
  const Schema& schema = world.schema();
  if (desync.columns.size() < 2) return;
  const auto make_writer_predicate = [&](ColumnRef column) {
    return [&, column](std::size_t routine) {
      return can_change(schema, world.get_routines()[routine], column);
    };
  };
  const auto writer = std::ranges::find_if(called, [&](std::size_t routine) {
    return desync.divergence_source ? desync.divergence_source->routine ==
                                          make_routine_label(world.get_routines()[routine])
                                    : make_writer_predicate(desync.columns[0].column_ref)(routine);
  });
  if (writer == called.end()) return;
  const std::optional<AccessSet>& access_set = world.get_routines()[*writer].access_set;
  if (!access_set) return;

  std::size_t tested_column_count = 0;
  for (const DifferingColumn& column : std::span(desync.columns).subspan(1)) {
    const ColumnRef column_ref = column.column_ref;
    if (column.cell_count == 0 || column.cell_count != column.cells.size() ||
        !schema.tables[column_ref.table].is_value_column(column_ref.column) ||
        !std::ranges::binary_search(access_set->reads, column_ref) ||
        std::any_of(called.begin(), writer + 1, make_writer_predicate(column_ref)) ||
        ++tested_column_count > max_tested_columns) {
      continue;
    }
    const Simulation* const before = previous.get();
    if (before == nullptr) return;
    if (!reproduces_recorded_step(player, *before, column)) continue;
    desync.external_write = {column.get_name(), 0, true};
    desync.divergence_source.reset();
    desync.may_be_external_write = false;
    move_columns_to_front(
        desync, [&](const DifferingColumn& other) { return other.column_ref == column_ref; });
    for (DifferingColumn& other : desync.columns)
      other.upstream_columns = {desync.external_write->column};
    desync.columns[0].upstream_columns.clear();
    desync.notes.push_back({NoteKind::external_write_proven});
    return;
  }
}

}  // namespace

void test_external_writes(const Player& player, std::span<const std::size_t> called,
                          Desync& desync) {
  if (desync.external_write || !player.world().definition().can_load()) return;
  PreviousState previous(player, desync.step - 1);
  test_input_columns(player, called, previous, desync);
  if (!desync.divergence_source || !desync.may_be_external_write || desync.columns[0].cells.empty())
    return;
  const Simulation* const before = previous.get();
  if (before != nullptr && is_overwritten(player, *before, desync.columns[0]))
    desync.may_be_external_write = false;
}

}  // namespace mka::diff
