#include <algorithm>
#include <map>
#include <mka/state/rows.hpp>

#include "repair/order.hpp"
#include "repair/recovery_state.hpp"
#include "schema_queries.hpp"

namespace mka::repair {
namespace {

constexpr std::string_view missing_target_reason = "their target row is missing";

/// Restores the engine's invariants in dependency order: unique ids, cascading deletions, valid
/// references, slot tables, group order, and unique keys.
class ConstraintRepairer {
 public:
  explicit ConstraintRepairer(RecoveryState& recovery)
      : recovery_(recovery),
        state_(recovery.state),
        schema_(recovery.get_schema()),
        row_of_slot_(schema_.tables.size()) {
    std::map<std::string_view, std::size_t> tables;
    for (const TableInfo& info : schema_.tables) tables.emplace(info.name, tables.size());
    for (const ColumnRef column : list_column_refs(schema_)) {
      if (schema_[column].target.empty() || schema_[column].type == Type::link) continue;
      links_.push_back({column, tables.at(schema_[column].target)});
    }
  }

  void repair_tables() {
    for_each_table(TableKind::dynamic, &ConstraintRepairer::assign_slots);
    cascade_removals();
    for (const Link& link : links_) clear_dangling_references(link);
    for_each_table(TableKind::dynamic, &ConstraintRepairer::rebuild_slots);
    for_each_table(TableKind::fixed, &ConstraintRepairer::repair_group_order);
    for (const TableKindTraits& kind : table_kind_traits) {
      if (kind.is_keyed) for_each_table(kind.value, &ConstraintRepairer::repair_keys);
    }
  }

 private:
  struct Link {
    ColumnRef column;
    std::size_t target = 0;
  };
  using Row = std::pair<std::size_t, std::size_t>;  // A table and a row.

  void for_each_table(TableKind kind, void (ConstraintRepairer::*repair_table)(std::size_t)) {
    for (std::size_t table = 0; table < schema_.tables.size(); ++table) {
      if (schema_.tables[table].kind == kind) (this->*repair_table)(table);
    }
  }

  template <class Visit>
  void for_each_cell(ColumnRef column, const Visit& visit) const {
    for (std::size_t row = 0; row < state_.rows(column.table); ++row) {
      if (!recovery_.is_removed(column.table, row)) visit(row, state_.get(column, row));
    }
  }

  /// Maps each slot of `table` to the first row that uses it, and removes the other rows. Original
  /// rows therefore take precedence over those from the older save.
  void assign_slots(std::size_t table) {
    std::vector<std::size_t>& rows = row_of_slot_[table];
    rows.assign(state_.rows(*schema_.find_companion(table, TableKind::slots)), no_row);
    for_each_cell({table, 0}, [&](std::size_t row, std::uint64_t id) {
      if (get_id_generation(id) == 0 || get_id_slot(id) >= rows.size() ||
          rows[get_id_slot(id)] != no_row) {
        return recovery_.remove_row(table, row, "their ids are invalid or duplicates");
      }
      rows[get_id_slot(id)] = row;
    });
  }

  std::size_t find_live_row(std::size_t table, std::uint64_t id) const {
    const std::size_t slot = get_id_slot(id);
    if (schema_.tables[table].kind == TableKind::fixed) {
      return slot < state_.rows(table) && get_id_generation(id) == 1 ? slot : no_row;
    }
    const std::size_t row = slot < row_of_slot_[table].size() ? row_of_slot_[table][slot] : no_row;
    const bool is_live =
        row != no_row && !recovery_.is_removed(table, row) && state_.get({table, 0}, row) == id;
    return is_live ? row : no_row;
  }

  /// Transitively removes each row that requires a missing target.
  void cascade_removals() {
    std::vector<std::pair<Row, Row>> dependents;  // Pairs of a target and a row that requires it.
    std::vector<Row> pending_removals;
    for (const Link& link : links_) {
      const ColumnInfo& info = schema_[link.column];
      const bool is_keyed = schema_.tables[link.column.table].is_keyed();
      // A reference cannot be null, so a row that refers to an empty table must be removed.
      const bool has_empty_target = info.type == Type::ref && state_.rows(link.target) == 0;
      if (info.on_delete != OnDelete::cascade && !has_empty_target) continue;
      for_each_cell(link.column, [&](std::size_t row, std::uint64_t id) {
        if (id == 0 && !is_keyed && !has_empty_target) return;
        const std::size_t target = has_empty_target ? no_row : find_live_row(link.target, id);
        if (target == no_row) return pending_removals.push_back({link.column.table, row});
        dependents.push_back({{link.target, target}, {link.column.table, row}});
      });
    }
    std::ranges::sort(dependents);
    for (std::size_t next = 0; next < pending_removals.size(); ++next) {
      const Row row = pending_removals[next];
      if (recovery_.is_removed(row.first, row.second)) continue;
      recovery_.remove_row(row.first, row.second, missing_target_reason);
      for (const auto& pair :
           std::ranges::equal_range(dependents, row, {}, &std::pair<Row, Row>::first)) {
        pending_removals.push_back(pair.second);
      }
    }
  }

  void clear_dangling_references(const Link& link) {
    const ColumnInfo& info = schema_[link.column];
    if (info.type != Type::ref && info.on_delete != OnDelete::clear) return;
    for_each_cell(link.column, [&](std::size_t row, std::uint64_t raw) {
      const std::uint64_t id = info.type == Type::ref ? make_id(get_id_generation(raw), 1) : raw;
      if (find_live_row(link.target, id) == no_row)
        recovery_.repair_cell(link.column, row, 0, missing_target_reason);
    });
  }

  void rebuild_slots(std::size_t table) {
    const ColumnRef slots{*schema_.find_companion(table, TableKind::slots), 0};
    const ColumnRef free{*schema_.find_companion(table, TableKind::free_slots), 0};
    // A free slot's generation must be at least that of every stale id, or reusing the slot would
    // make such an id valid.
    std::vector<std::uint32_t> generations(state_.rows(slots.table), 1);
    for (const Link& link : links_) {
      if (link.target != table) continue;
      for_each_cell(link.column, [&](std::size_t, std::uint64_t id) {
        if (get_id_slot(id) >= generations.size()) return;
        generations[get_id_slot(id)] =
            std::max(generations[get_id_slot(id)], get_id_generation(id));
      });
    }
    std::vector<bool> is_assigned(generations.size());
    for_each_cell({table, 0}, [&](std::size_t, std::uint64_t id) {
      generations[get_id_slot(id)] = get_id_generation(id);
      is_assigned[get_id_slot(id)] = true;
    });
    for_each_cell(slots, [&](std::size_t slot, std::uint64_t stored) {
      if (!is_assigned[slot] && stored != 0) return;
      recovery_.repair_cell(slots, slot, generations[slot], "computed from the ids in use");
    });

    for_each_cell(free, [&](std::size_t row, std::uint64_t slot) {
      if (slot >= is_assigned.size() || is_assigned[static_cast<std::size_t>(slot)]) {
        return recovery_.remove_row(free.table, row, "those slots are not free");
      }
      is_assigned[static_cast<std::size_t>(slot)] = true;
    });
    std::size_t row = state_.rows(free.table);
    state_.resize(free.table,
                  row + static_cast<std::size_t>(std::ranges::count(is_assigned, false)));
    recovery_.add_row_note(RecoveryAction::repaired, free.table, {row, state_.rows(free.table)},
                           "slots without a row are free");
    for (std::size_t slot = is_assigned.size(); slot-- > 0;) {
      if (!is_assigned[slot]) state_.set(free, row++, slot);
    }
  }

  /// Rows of a fixed table cannot move, so a key that is out of order joins the group before it.
  void repair_group_order(std::size_t table) {
    const auto key = schema_.tables[table].find_group_key();
    if (!key) return;
    std::uint64_t last = 0;
    for_each_cell({table, *key}, [&](std::size_t row, std::uint64_t group) {
      last = std::max(last, group);
      recovery_.repair_cell({table, *key}, row, last,
                            "moved to the preceding group to preserve the sort order");
    });
  }

  void repair_keys(std::size_t table) {
    const TableInfo& info = schema_.tables[table];
    const bool is_global = info.kind == TableKind::variable && info.owner.empty();
    std::vector<std::size_t> rows;
    for_each_cell({table, 0}, [&](std::size_t row, std::uint64_t owner) {
      if (is_global && owner != 0)
        return recovery_.remove_row(table, row, "a global variable cannot have an owner");
      rows.push_back(row);
    });
    sort_rows(state_, table, rows);
    const std::vector<RowKey> keys = read_row_keys(state_, table);
    std::uint64_t position = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const RowKey* last = index == 0 ? nullptr : &keys[rows[index - 1]];
      if (last != nullptr && *last == keys[rows[index]]) {
        recovery_.remove_row(table, rows[index], "their keys are duplicates");
      } else if (info.variable == VariableKind::list) {
        const RowKey& key = keys[rows[index]];
        position = last != nullptr && last->first == key.first ? position + 1 : key.second;
        recovery_.repair_cell({table, 1}, rows[index], position,
                              "moved up to close a gap in their list");
      }
    }
  }

  RecoveryState& recovery_;
  Snapshot& state_;
  const Schema& schema_;
  std::vector<Link> links_;
  std::vector<std::vector<std::size_t>> row_of_slot_;  // For each dynamic table.
};

}  // namespace

void repair_constraints(RecoveryState& recovery) { ConstraintRepairer(recovery).repair_tables(); }

}  // namespace mka::repair
