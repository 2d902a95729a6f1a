#include "migrate/start_cells.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "migrate/loop_conversions.hpp"

namespace mka::migrate {
namespace {

class StartCellResolver {
  using Write = MigrationTrace::Write;

 public:
  StartCellResolver(StartTracker& tracker, const MigrationRun& run)
      : tracker_(tracker), run_(run), trace_(run.trace) {}

  void resolve_cells() && {
    require_uses_unconverted();
    find_stale_cells();
    if (!stale_cells_.empty()) probe_stale_cells();
    std::vector<CellKey> assigned_cells;
    for (const auto& [key, write] : trace_.start_writes) {
      if (write.is_raw ? is_raw_assignment(write) : is_assignment(write))
        assigned_cells.push_back(key);
    }
    for (const CellKey& key : assigned_cells) tracker_.assign_cell(key);
    for (const auto& [key, read] : trace_.start_reads) {
      if (stale_cells_.contains(key)) continue;
      tracker_.uses.try_emplace(
          key, StartTracker::Use{read.cell, read.status == StartValue::zero, run_.summary});
    }
    record_new_column_uses();
  }

 private:
  [[noreturn]] void throw_unknown_start_value(const CellAddress& cell, std::string_view cause,
                                              std::string_view migration = "this migration") const {
    const NamedRow& row = *tracker_.find_new_row(cell);
    throw Error(
        ErrorKind::game,
        std::format("the save lacks row '{}' of {}, and {}. Call declare_start_values at "
                    "the start of {}, and set the {} that '{}' started with then",
                    row.name, row.table, cause, migration, cell.key.get_column_path(), row.name));
  }

  const MigrationTrace::ColumnWrites* find_loop_writes(const MigrationTrace& trace,
                                                       const CellAddress& cell) const {
    for (const NamedRow& row : cell.named_rows) {
      const auto* writes = tracker_.is_new_row(row) ? trace.find_loop_writes(cell, row) : nullptr;
      if (writes != nullptr) return writes;
    }
    return nullptr;
  }

  /// Returns whether a loop may have changed the start value of `cell`. A conversion retains zero,
  /// so a start value that `is_zero` was nonzero only if the loop clears its column.
  bool is_converted(const CellAddress& cell, bool is_zero) const {
    const auto* writes = find_loop_writes(trace_, cell);
    return writes != nullptr && (!is_zero || (writes->has_change && !writes->has_nonzero_value));
  }

  bool is_requested(const CellAddress& cell) const {
    return std::ranges::any_of(cell.named_rows, [&](const NamedRow& row) {
      return tracker_.is_new_row(row) && trace_.requested.contains(row);
    });
  }

  void require_uses_unconverted() const {
    for (const auto& [key, use] : tracker_.uses) {
      const auto write = trace_.start_writes.find(key);
      const bool has_raw_write = write != trace_.start_writes.end() && write->second.is_raw;
      if (!is_converted(use.cell, use.is_zero) && (!has_raw_write || use.is_zero)) continue;
      const std::string migration = std::format("the migration '{}'", use.migration_summary);
      throw_unknown_start_value(use.cell, migration + " read a start value that this one converts",
                                migration);
    }
  }

  void find_stale_cells() {
    for (const auto& [key, read] : trace_.start_reads) {
      const bool is_in_loop = is_converted(read.cell, read.status == StartValue::zero);
      if (read.status == StartValue::unknown && !is_in_loop && is_requested(read.cell)) {
        throw_unknown_start_value(read.cell,
                                  "the migration reads a start value that the game no longer has");
      }
      const bool is_known = read.status == StartValue::zero || read.status == StartValue::nonzero;
      if (!is_in_loop && is_known) continue;
      stale_cells_.insert(key);
      for (const NamedRow& row : read.cell.named_rows) {
        if (tracker_.is_new_row(row)) stale_cell_by_row_.try_emplace(row, &read.cell);
      }
    }
  }

  /// Returns whether the start cell `key` got another value in `probe` than in the real run.
  bool differs_in(const MigrationTrace& probe, const CellKey& key) const {
    const auto real = trace_.start_writes.find(key);
    const auto probed = probe.start_writes.find(key);
    const bool is_real = real != trace_.start_writes.end();
    const bool is_probed = probed != probe.start_writes.end();
    return is_real && is_probed ? real->second.value != probed->second.value : is_real != is_probed;
  }

  /// Returns whether a probe of stale cells changed nothing but start cells that loops write.
  bool has_only_loop_effects(const std::optional<MigrationTrace>& probe) const {
    if (!probe || probe->effects != trace_.effects) return false;
    return std::ranges::all_of(std::array{&trace_, &*probe}, [&](const MigrationTrace* trace) {
      return std::ranges::all_of(trace->start_writes, [&](const auto& entry) {
        return !differs_in(*probe, entry.first) ||
               find_loop_writes(*trace, entry.second.cell) != nullptr;
      });
    });
  }

  void probe_stale_cells() {
    // Small values, and then the largest ones that the save has, which are in the right units.
    for (const bool is_large : {false, true}) {
      Probe probe{Probe::Kind::start_cells, stale_cells_};
      if (is_large) probe.values = trace_.largest_saved_values;
      auto result = run_.run_probe(probe);
      if (!has_only_loop_effects(result)) throw_dependence(std::move(probe));
      stale_probes_.push_back(std::move(*result));
    }
    // A division may have rounded to zero in every run so far.
    const auto may_be_rounded = [&](const auto& entry) {
      // A conversion may erase an entry before it writes it.
      return is_cleared(entry.second) &&
             (!entry.second.is_overwrite || entry.first.column.empty()) &&
             !is_computed_from_stale(entry.first);
    };
    if (std::ranges::none_of(trace_.start_writes, may_be_rounded)) return;
    auto result = run_.run_probe({Probe::Kind::start_cells, stale_cells_, {}, true});
    has_huge_probe_ = has_only_loop_effects(result);
    if (has_huge_probe_) stale_probes_.push_back(std::move(*result));
  }

  bool is_computed_from_stale(const CellKey& key) const {
    return std::ranges::any_of(stale_probes_,
                               [&](const MigrationTrace& probe) { return differs_in(probe, key); });
  }

  /// Returns whether `write` stores zero in a stale cell whose current start value may be nonzero.
  bool is_cleared(const Write& write) const {
    if (write.value.raw != 0 || !stale_cells_.contains(write.cell.key)) return false;
    const MigrationTrace::Read& read = trace_.start_reads.at(write.cell.key);
    return read.status == StartValue::nonzero ||
           (read.status == StartValue::unknown && get_traits(read.value.type).is_scalar);
  }

  /// Throws unless `write`, which depends on stale values, is only a loop's conversion.
  void require_conversion(const Write& write) {
    const CellAddress& cell = write.cell;
    if (depends_on_saved_cells(cell.key) ||
        (stale_cells_.contains(cell.key) && adds_constant(write))) {
      throw_unknown_start_value(find_stale_cell(cell),
                                std::format("the loop that writes {} does more than convert it",
                                            cell.key.get_column_path()));
    }
    if (!is_computed_from_stale(cell.key)) return;  // Zero stays zero.
    if (!conversions_) {
      auto probe = run_.run_probe(
          {Probe::Kind::uniform_cells, {}, trace_.largest_saved_values, has_huge_probe_});
      if (probe) conversions_.emplace(std::move(*probe));
    }
    const auto is_converted_row = [&](const NamedRow& row) {
      return !tracker_.is_new_row(row) || trace_.find_loop_writes(cell, row) == nullptr ||
             (conversions_ && conversions_->is_conversion(write, row));
    };
    if (std::ranges::all_of(cell.named_rows, is_converted_row)) return;
    throw_unknown_start_value(
        find_stale_cell(cell),
        std::format("the new value of {} depends on a start value, and is not "
                    "the result of one conversion for all rows",
                    cell.key.get_column_path()));
  }

  /// Narrows the failing `probe` down to one column, if that suffices, and throws for it.
  [[noreturn]] void throw_dependence(Probe probe) const {
    std::map<std::string, std::set<CellKey>> cells_by_column;
    for (const CellKey& key : stale_cells_) cells_by_column[key.get_column_path()].insert(key);
    for (const auto& [column_path, cells] : cells_by_column) {
      probe.cells = cells;
      if (cells_by_column.size() > 1 && has_only_loop_effects(run_.run_probe(probe))) continue;
      throw_unknown_start_value(
          trace_.start_reads.at(*cells.begin()).cell,
          std::format("the result depends on the former start values of {}", column_path));
    }
    throw_unknown_start_value(trace_.start_reads.at(*stale_cells_.begin()).cell,
                              "the result depends on the former start values of several columns");
  }

  const std::optional<MigrationTrace>& get_cached_probe(Probe::Kind kind) {
    if (!cached_probes_.contains(kind)) cached_probes_.emplace(kind, run_.run_probe({kind}));
    return cached_probes_.at(kind);
  }

  bool depends_on_saved_cells(const CellKey& key) {
    const auto& probe = get_cached_probe(Probe::Kind::saved_cells);
    return !probe || differs_in(*probe, key);
  }

  /// Returns whether the migration adds a constant to the cell, which no change of units does.
  bool adds_constant(const Write& write) const {
    const CellKey& key = write.cell.key;
    const auto get_increment = [&](const MigrationTrace& trace, std::uint64_t input) {
      const auto found = trace.start_writes.find(key);
      return found == trace.start_writes.end()
                 ? 0
                 : (found->second.value.raw - input) & get_cell_mask(write.value.type);
    };
    const auto read = trace_.start_reads.find(key);
    if (read == trace_.start_reads.end() || read->second.value.type != write.value.type)
      return false;
    const std::uint64_t input = read->second.value.raw;
    const std::uint64_t small_input = Probe{}.get_other_value(key, {"", write.value.type}, input);
    const std::uint64_t increment = get_increment(trace_, input);
    return increment != 0 && increment == get_increment(stale_probes_.front(), small_input);
  }

  bool is_assignment(const Write& write) {
    const CellAddress& cell = write.cell;
    const auto read = trace_.start_reads.find(cell.key);
    const bool is_update = read != trace_.start_reads.end();
    const bool is_stale = stale_cells_.contains(cell.key);
    const bool is_loop_column = find_loop_writes(trace_, cell) != nullptr;
    const bool is_constant = !is_computed_from_stale(cell.key);
    if (is_constant && is_loop_column && write.is_overwrite) return true;
    if (!is_constant || (is_stale && write.value.raw == 0 && !is_cleared(write))) {
      require_conversion(write);
      return false;
    }
    const bool is_changed = write.is_changed || is_cleared(write);
    // A number that ignores its probed input is a constant, even if it equals the start value.
    if (is_update && !is_changed) return is_stale && get_traits(read->second.value.type).is_scalar;
    if (is_loop_column) {
      // Equal results in all runs don't prove that the loop ignores the row's stale values.
      const CellAddress& stale_cell = find_stale_cell(cell);
      if (!stale_cells_.contains(stale_cell.key)) return true;
      if (!is_changed) return is_requested(cell);
      throw_unknown_start_value(stale_cell, std::format("the new value of {} may depend on a "
                                                        "start value that has changed since",
                                                        cell.key.get_column_path()));
    }
    if (is_update && read->second.status == StartValue::nonzero && !is_added_now(cell) &&
        !depends_on_saved_cells(cell.key)) {
      throw_ambiguous_update(cell);
    }
    return true;
  }

  /// Returns `cell` if it is stale, or else a stale cell of its row, or else `cell`.
  CellAddress find_stale_cell(const CellAddress& cell) const {
    if (stale_cells_.contains(cell.key)) return cell;
    for (const NamedRow& row : cell.named_rows) {
      const auto found = stale_cell_by_row_.find(row);
      if (found != stale_cell_by_row_.end()) return *found->second;
    }
    return cell;
  }

  /// Returns whether the migration's declared rows show that its own release adds `cell`.
  bool is_added_now(const CellAddress& cell) const {
    return std::ranges::any_of(cell.named_rows, [&](const NamedRow& row) {
      return trace_.introduced.contains(row) && run_.declared_tables.contains(row.table);
    });
  }

  [[noreturn]] void throw_ambiguous_update(const CellAddress& cell) const {
    throw_unknown_start_value(
        cell, "its current start value may already include this migration's change");
  }

  /// Raw reads are not traced, so the probe changes every start cell.
  bool is_raw_assignment(const Write& write) {
    const auto& probe = get_cached_probe(Probe::Kind::raw_start_cells);
    if (!probe) throw_ambiguous_update(write.cell);
    if (!differs_in(*probe, write.cell.key))
      return write.value.raw != 0 || is_requested(write.cell);
    if (is_requested(write.cell)) throw_ambiguous_update(write.cell);
    return false;
  }

  void record_new_column_uses() {
    if (trace_.new_column_reads.empty()) return;
    const auto probe = run_.run_probe({Probe::Kind::new_columns});
    const bool has_effect = !probe || probe->effects != trace_.effects ||
                            std::ranges::any_of(trace_.start_writes, [&](const auto& entry) {
                              return differs_in(*probe, entry.first);
                            });
    for (const auto& [key, read] : trace_.new_column_reads) {
      if (!read.is_used && !has_effect) continue;
      if (!read.has_start_value) throw make_new_column_error(key, run_.summary);
      tracker_.new_column_uses.try_emplace(key, run_.summary);
    }
  }

  StartTracker& tracker_;
  const MigrationRun& run_;
  const MigrationTrace& trace_;
  std::set<CellKey> stale_cells_;
  std::map<NamedRow, const CellAddress*> stale_cell_by_row_;
  std::vector<MigrationTrace> stale_probes_;
  std::map<Probe::Kind, std::optional<MigrationTrace>> cached_probes_;
  std::optional<LoopConversions> conversions_;
  bool has_huge_probe_ = false;
};

}  // namespace

void resolve_start_cells(StartTracker& tracker, const MigrationRun& run) {
  StartCellResolver(tracker, run).resolve_cells();
}

Error make_new_column_error(const CellKey& cell, const std::string& summary) {
  return {ErrorKind::incompatible,
          std::format("the save lacks {}, and the migration '{}' depends on its start values",
                      cell.get_column_path(), summary),
          "Call declare_start_values at the start of that migration, and set the values that the "
          "column started with then"};
}

}  // namespace mka::migrate
