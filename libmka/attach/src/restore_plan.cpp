#include "restore_plan.hpp"

#include <algorithm>
#include <mka/internal/checkpoint_builder.hpp>
#include <numeric>

namespace mka::attached {
namespace {

using RowFlags = std::vector<std::uint8_t>;

class RestorePlanner {
 public:
  RestorePlanner(const AttachedDefinition& definition, const Mirror& mirror,
                 const KeptState& target, const std::set<ColumnRef>& rebuild_inputs,
                 RestorePlan& plan)
      : tables_(definition.tables),
        mirror_(mirror),
        target_(target),
        rebuild_inputs_(rebuild_inputs),
        plan_(plan) {}

  void plan_root_tables() {
    std::vector<std::size_t> roots;
    for (std::size_t table = 0; table < tables_.size(); ++table) {
      if (!tables_[table].owner && target_.schema().tables[table].kind == TableKind::described)
        roots.push_back(table);
    }
    plan_siblings(roots, make_unmoved_runs(1), 1, false);
  }

 private:
  std::size_t get_row_count(std::size_t table) const { return target_.digest().tables[table].rows; }

  bool is_equal_column(ColumnRef column) const {
    return mirror_.get_digest()[column].hash == target_.digest()[column].hash;
  }

  /// Plans `siblings`, the tables that have one owner table with `owner_count` rows.
  void plan_siblings(std::span<const std::size_t> siblings, std::span<const RowRun> owner_runs,
                     std::size_t owner_count, bool have_owners_moved) {
    for (const std::size_t table : siblings)
      plan_table(table, owner_runs, owner_count, have_owners_moved);
    // One rebuild function may depend on another, as a multiset's two do.
    couple_rebuilds(siblings, [](const layout::Table& table) { return table.has_custom_rebuild; });
    couple_rebuilds(siblings, [](const layout::Table& table) {
      return !table.repeats.empty() || (table.has_repeated_keys && table.item.columns.empty());
    });
  }

  void couple_rebuilds(std::span<const std::size_t> siblings,
                       bool (*is_coupled)(const layout::Table&)) {
    RowFlags rebuilt;
    for (const std::size_t table : siblings) {
      const RowFlags& flags = plan_.tables[table].rebuilt_containers;
      if (!is_coupled(*tables_[table].source) || flags.empty()) continue;
      rebuilt.resize(flags.size());
      std::ranges::transform(rebuilt, flags, rebuilt.begin(), std::bit_or<std::uint8_t>());
    }
    for (const std::size_t table : siblings) {
      if (is_coupled(*tables_[table].source)) plan_.tables[table].rebuilt_containers = rebuilt;
    }
  }

  void plan_table(std::size_t table, std::span<const RowRun> owner_runs, std::size_t owner_count,
                  bool have_owners_moved) {
    const DescribedTable& described = tables_[table];
    TablePlan& plan = plan_.tables[table];
    const std::size_t row_count = get_row_count(table);
    const std::vector<RowRun> runs = align_table(table, owner_runs, owner_count, have_owners_moved);
    const bool has_moved = !are_rows_unmoved(runs, mirror_.rows(table), row_count);
    if (has_moved) {
      plan.source_rows.assign(row_count, TablePlan::no_source);
      plan.changed_rows.assign(row_count, 1);
      for (const RowRun& run : runs) {
        std::iota(&plan.source_rows[run.row], &plan.source_rows[run.row] + run.count,
                  run.source_row);
        std::fill_n(&plan.changed_rows[run.row], run.count, 0);
      }
    }
    RowFlags replaced_rows;
    for (std::size_t column = described.is_keyed() ? described.first_field : described.key_column;
         column < described.targets.size(); ++column) {
      if (!has_moved && is_equal_column({table, column})) continue;
      if (!flag_differences({table, column}, runs, plan.changed_rows)) continue;
      plan.changed_columns.push_back(column);
      if (selects_object({table, column})) flag_differences({table, column}, runs, replaced_rows);
    }
    plan_siblings(described.lists, runs, row_count, has_moved);
    for (const std::size_t list : described.lists) flag_owners(list, plan.changed_rows);
    drop_sources(table, replaced_rows);
    if (has_moved || have_owners_moved || !plan.source_rows.empty())
      flag_rebuilt_containers(table, owner_runs, owner_count);
    if (const auto list = described.sharing_list)
      plan_.first_rows[*list] = compute_first_rows(tables_, target_, *list);
  }

  /// Returns whether the game and the checkpoint both have object numbers for `table`.
  bool has_object_numbers(std::size_t table) const {
    const CheckpointItems* const stored = find_checkpoint_items(target_, table);
    return stored != nullptr && stored->object_numbers && mirror_.get_table(table).object_numbers;
  }

  const ItemList* find_target_items(std::size_t table) const {
    const CheckpointItems* const stored = find_checkpoint_items(target_, table);
    return stored != nullptr ? &stored->items : nullptr;
  }

  std::vector<RowRun> align_table(std::size_t table, std::span<const RowRun> owner_runs,
                                  std::size_t owner_count, bool have_owners_moved) {
    const DescribedTable& described = tables_[table];
    const MirrorTable& mirrored = mirror_.get_table(table);
    const std::size_t row_count = get_row_count(table);
    bool has_same_keys = !have_owners_moved && row_count == mirror_.rows(table);
    for (std::size_t column = 0; column < described.first_field; ++column)
      has_same_keys = has_same_keys && is_equal_column({table, column});
    std::vector<std::uint32_t>& first_rows = plan_.first_rows[table];
    first_rows = has_same_keys ? mirrored.first_rows : compute_first_rows(tables_, target_, table);
    first_rows.resize(owner_count + 1, first_rows.back());

    if (has_object_numbers(table) && !described.source->has_immutable_items) {
      const ObjectNumbers& numbers = find_checkpoint_items(target_, table)->object_numbers;
      if (numbers == mirrored.object_numbers) return make_unmoved_runs(row_count);
      return align_rows({mirrored.first_rows, *mirrored.object_numbers}, {first_rows, *numbers},
                        owner_runs);
    }
    const ItemList* const target_items = described.is_keyed() ? nullptr : find_target_items(table);
    const auto& addresses = mirrored.items.get_address_array();
    const bool uses_addresses =
        target_items != nullptr && addresses && target_items->get_address_array() &&
        (addresses != target_items->get_address_array()) && !described.source->has_immutable_items;
    if (has_same_keys && !uses_addresses) return make_unmoved_runs(row_count);
    std::vector<std::uint64_t> before;
    std::vector<std::uint64_t> after;
    if (uses_addresses) {
      before = mirrored.items.list_identities();
      after = target_items->list_identities();
    } else if (described.is_keyed()) {
      mirrored.columns[described.key_column].cells.read_all(before);
      after = read_cells(target_, {table, described.key_column}, {0, row_count});
    }
    return align_rows({mirrored.first_rows, before}, {first_rows, after}, owner_runs);
  }

  /// Sets the flag of each row of `runs` in which `column` differs. Returns whether there is one.
  bool flag_differences(ColumnRef column, std::span<const RowRun> runs, RowFlags& flags) const {
    flags.resize(get_row_count(column.table));
    std::uint8_t has_difference = 0;
    dispatch_on_width(get_cell_width(target_.schema()[column].type), [&]<class Cell>(
                                                                         Cell /*type*/) {
      for (const RowRun& run : runs) {
        for (std::size_t offset = 0; offset < run.count;) {
          const std::size_t row = run.row + offset;
          const std::size_t source = run.source_row + offset;
          const std::size_t count = std::min(
              {run.count - offset, leaf_rows - row % leaf_rows, leaf_rows - source % leaf_rows});
          // Within one leaf, neither view needs scratch memory.
          const std::byte* const after = target_.read(column, {row, row + count}, nullptr);
          const std::byte* const before = mirror_.read(column, {source, source + count}, nullptr);
          std::uint8_t* const out = &flags[row];
          std::uint8_t any_flag = 0;
          for (std::size_t index = 0; index < count && before != after; ++index) {
            const std::uint8_t flag =
                load_cell(before, sizeof(Cell), index) != load_cell(after, sizeof(Cell), index);
            out[index] |= flag;
            any_flag |= flag;
          }
          has_difference |= any_flag;
          offset += count;
        }
      }
    });
    return has_difference != 0;
  }

  /// Returns whether an item that differs in `column` may be another kind of object.
  bool selects_object(ColumnRef column) const {
    const DescribedTable& described = tables_[column.table];
    const layout::Table& source = *described.source;
    if (!described.find_source_column(column.column)->get) return true;
    if (!source.has_custom_rebuild) return false;
    const ColumnInfo& info = target_.schema()[column];
    const bool is_enum =
        is_integer(info.type) && (!info.names.empty() || info.unnamed == UnnamedKind::enumerators);
    // Without a key, a new object may have taken the address of a destroyed one.
    const bool is_keyed = described.is_keyed();
    return rebuild_inputs_.contains(column) ||
           (source.has_polymorphic_items ? is_enum || !is_keyed : is_enum && !is_keyed);
  }

  /// Sets the flag of each owner whose container of `list` differs.
  void flag_owners(std::size_t list, RowFlags& owner_flags) const {
    const TablePlan& plan = plan_.tables[list];
    if (plan.changed_rows.empty() && plan.rebuilt_containers.empty()) return;
    const std::vector<std::uint32_t>& first_rows = plan_.first_rows[list];
    owner_flags.resize(first_rows.size() - 1);
    for (std::size_t owner = 0; owner < owner_flags.size(); ++owner) {
      bool is_changed = plan.is_rebuilt(owner);
      for (std::size_t row = first_rows[owner]; row < first_rows[owner + 1]; ++row)
        is_changed = is_changed || plan.is_changed(row);
      if (is_changed) owner_flags[owner] = 1;
    }
  }

  /// Takes the source from each of `replaced_rows`, and from each changed row whose item must not
  /// be written.
  void drop_sources(std::size_t table, const RowFlags& replaced_rows) {
    const DescribedTable& described = tables_[table];
    const layout::Table& source = *described.source;
    TablePlan& plan = plan_.tables[table];
    const ItemList& items = mirror_.get_table(table).items;
    const ItemList* const target_items = find_target_items(table);
    const bool is_immutable =
        !plan_.reuses_items || source.has_immutable_items || source.is_read_only;
    const bool checks_addresses =
        mirror_.get_table(table).may_have_constants && !has_object_numbers(table);
    if (!is_immutable && !checks_addresses && replaced_rows.empty()) return;
    for (std::size_t row = 0; row < plan.changed_rows.size(); ++row) {
      const auto source_row = plan.find_source(row);
      if (!plan.is_changed(row) || !source_row) continue;
      const bool is_other_object =
          checks_addresses &&
          (target_items == nullptr || target_items->at(row) != items.at(*source_row));
      if (!is_immutable && !is_other_object && (replaced_rows.empty() || replaced_rows[row] == 0))
        continue;
      if (plan.source_rows.empty()) {
        plan.source_rows.resize(plan.changed_rows.size());
        std::iota(plan.source_rows.begin(), plan.source_rows.end(), 0);
      }
      plan.source_rows[row] = TablePlan::no_source;
    }
  }

  void flag_rebuilt_containers(std::size_t table, std::span<const RowRun> owner_runs,
                               std::size_t owner_count) {
    TablePlan& plan = plan_.tables[table];
    const TableRows before{mirror_.get_table(table).first_rows};
    const TableRows after{plan_.first_rows[table]};
    for (const RowRun& owners : owner_runs) {
      for (std::size_t index = 0; index < owners.count; ++index) {
        const RowRange sources = before.get_range(owners.source_row + index);
        const RowRange rows = after.get_range(owners.row + index);
        bool is_unmoved = sources.size() == rows.size();
        for (std::size_t offset = 0; offset < rows.size() && is_unmoved; ++offset)
          is_unmoved = plan.find_source(rows.first + offset) == sources.first + offset;
        if (is_unmoved) continue;
        plan.rebuilt_containers.resize(owner_count);
        plan.rebuilt_containers[owners.row + index] = 1;
      }
    }
  }

  const std::vector<DescribedTable>& tables_;
  const Mirror& mirror_;
  const KeptState& target_;
  const std::set<ColumnRef>& rebuild_inputs_;
  RestorePlan& plan_;
};

}  // namespace

const CheckpointItems* find_checkpoint_items(const KeptState& checkpoint, std::size_t table) {
  const auto* stored = static_cast<const CheckpointItems*>(
      detail::CheckpointBuilder::get_table(checkpoint, table).source_data.get());
  return stored != nullptr && stored->items.size() == checkpoint.digest().tables[table].rows
             ? stored
             : nullptr;
}

RestorePlan plan_restore(const AttachedDefinition& definition, const Mirror& mirror,
                         const KeptState& target, const std::set<ColumnRef>& rebuild_inputs,
                         bool reuses_items) {
  RestorePlan plan{std::vector<TablePlan>(definition.tables.size()),
                   std::vector<std::vector<std::uint32_t>>(definition.tables.size()), reuses_items};
  RestorePlanner(definition, mirror, target, rebuild_inputs, plan).plan_root_tables();
  return plan;
}

}  // namespace mka::attached
