// Construction and loading of a store, and its `StateView` interface.

#include "store/store.hpp"

#include <algorithm>
#include <mka/error.hpp>
#include <mka/state/probe.hpp>

namespace mka::core {
namespace {

constexpr std::size_t min_capacity = 64;
constexpr std::size_t min_pool_capacity = 4'096;

bool has_index(const Rules& rules, const TableInfo& table, const ColumnInfo& column) {
  return column.on_delete != OnDelete::keep ||
         std::ranges::any_of(rules.routines, [&](const Routine& routine) {
           return std::ranges::any_of(
               routine.requirements, [&](const AccessRequirement& requirement) {
                 return requirement.access == AccessKind::index &&
                        requirement.table == table.name && requirement.name == column.name;
               });
         });
}

}  // namespace

Store::Store(const Rules& rules, std::uint64_t seed)
    : clock{0, seed, rules.calendar}, rules_(rules), identity_(rules.identity) {
  identity_.lineage = Lineage::create_root();
  make_tables(nullptr);
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    const TableKind kind = schema().tables[table].kind;
    if (kind == TableKind::fixed) get_dense_table(table)->resize(rules.table_options[table].rows);
    if (kind == TableKind::clock || kind == TableKind::text) get_dense_table(table)->resize(1);
  }
  build_indices();
}

Store::Store(const Rules& rules, const StateView& state, Workers& workers)
    : rules_(rules), identity_(rules.identity) {
  rules.require_compatible_state(state);
  make_tables(&state);
  load_cells(state, workers);
  require_valid_state(*this);
  clock = read_clock(*this);
  identity_.continue_from(state.identity(), clock.step);
  build_indices();
}

void Store::make_tables(const StateView* state) {
  const auto& infos = schema().tables;
  tables_.resize(infos.size());
  digest_.tables.resize(infos.size());
  arenas_.emplace_back();
  for (std::size_t table = 0; table < infos.size(); ++table) {
    const TableInfo& info = infos[table];
    digest_.tables[table].columns.resize(info.columns.size());
    if (info.is_keyed()) continue;
    const bool has_own_arena = info.kind == TableKind::archive || info.kind == TableKind::text;
    std::size_t capacity = rules_.table_options[table].rows;
    if (info.kind != TableKind::fixed)
      capacity = std::max(capacity, has_own_arena ? min_pool_capacity : min_capacity);
    DenseTable& dense_table = dense_.emplace_back(
        info, has_own_arena ? arenas_.emplace_back() : arenas_.front(), capacity);
    tables_[table].dense = &dense_table;
    if (info.kind == TableKind::fixed) {
      for (ColumnStore& column : dense_table.columns)
        column.fixed_row_count = static_cast<std::uint32_t>(capacity);
    }
    if (state != nullptr) dense_table.grow_capacity(state->rows(table));
    if (info.is_entity_table()) entities_.emplace_back(dense_table);
    if (info.kind == TableKind::clock) clock_row_ = &dense_table;
    if (info.kind == TableKind::text) text_.emplace(dense_table);
  }
  for (std::size_t table = 0; table < infos.size(); ++table) {
    if (infos[table].is_entity_table()) connect_entities(table);
    if (!infos[table].is_keyed()) continue;
    std::vector<EntityTable*> targets;
    for (const ColumnInfo& column : infos[table].columns)
      targets.push_back(find_target_table(column));
    tables_[table].keyed =
        &keyed_.emplace_back(infos[table], std::move(targets), rules_.table_options[table].frozen,
                             clock, digest_.tables[table]);
  }
  connect_dependents();
  for (Arena& arena : arenas_) arena.reallocate();
  std::size_t leaf_count = 0;
  for (const DenseTable& table : dense_)
    leaf_count += table.columns.size() * (table.capacity() / leaf_rows + 1);
  unhashed_.reserve(leaf_count);
}

EntityTable* Store::get_entity_table(std::size_t table) const {
  return get_dense_table(table) == nullptr ? nullptr : get_dense_table(table)->entities;
}

EntityTable* Store::find_target_table(const ColumnInfo& column) const {
  return column.target.empty() ? nullptr : get_entity_table(schema().table_named(column.target));
}

void Store::connect_entities(std::size_t table) {
  const auto find_companion = [&](TableKind kind) {
    const auto found = schema().find_companion(table, kind);
    return found ? get_dense_table(*found) : nullptr;
  };
  EntityTable& entity_table = *get_entity_table(table);
  entity_table.slots = find_companion(TableKind::slots);
  entity_table.free_slots = find_companion(TableKind::free_slots);
  entity_table.archive = find_companion(TableKind::archive);
  if (entity_table.slots != nullptr) {
    // Every slot may become free, and freeing one must not reallocate the arena.
    entity_table.free_slots->grow_capacity(entity_table.slots->capacity());
    dynamic_.push_back({&entity_table});
  }
  for (ColumnStore& column : entity_table.cells.columns) {
    EntityTable* target = find_target_table(*column.info);
    if (target == nullptr) continue;
    if (column.info->group_key) entity_table.grouping.emplace(column, *target);
    if (column.info->type == Type::ref) refs_.push_back({&column, target});
    if (has_index(rules_, entity_table.cells.info, *column.info))
      indices_.emplace_back(column, *target);
  }
}

void Store::connect_dependents() {
  for (Dependents& dependents : dynamic_) {
    for (ColumnIndex& index : indices_) {
      const ColumnInfo& info = *index.get_column().info;
      if (index.get_column().table->entities == dependents.table)
        dependents.own_indices.push_back(&index);
      if (info.target != dependents.table->cells.info.name) continue;
      if (info.on_delete == OnDelete::cascade) dependents.cascades.push_back(&index);
      if (info.on_delete == OnDelete::clear) dependents.clears.push_back(&index);
    }
    for (KeyedTable& keyed : keyed_) {
      if (keyed.depends_on(*dependents.table)) dependents.keyed.push_back(&keyed);
    }
  }
}

void Store::load_cells(const StateView& state, Workers& workers) {
  std::vector<std::pair<ColumnRef, RowRange>> chunks;
  for (std::size_t table = 0; table < tables_.size(); ++table) {
    const std::size_t count = state.rows(table);
    if (get_keyed_table(table) != nullptr) {
      chunks.push_back({{table, 0}, {}});
      continue;
    }
    get_dense_table(table)->resize(count);
    for (const ColumnStore& cells : get_dense_table(table)->columns) {
      for (std::size_t chunk = 0; chunk < count_chunks(count); ++chunk) {
        chunks.push_back({{table, cells.index}, get_chunk_range(count, chunk)});
      }
    }
  }
  workers.for_each(chunks.size(), [&](std::size_t item, unsigned) {
    const auto [column_ref, range] = chunks[item];
    if (get_keyed_table(column_ref.table) != nullptr)
      return get_keyed_table(column_ref.table)->load(state, column_ref.table);
    ColumnStore& cells = get_column(column_ref);
    copy_cells(state, column_ref, range, cells.data + range.first * cells.width);
    cells.mark_written(range, ColumnStore::Hashing::now_with_prefetch);
  });
  for (DenseTable& table : dense_) {
    for (ColumnStore& cells : table.columns) cells.mark_indexed();
  }
}

ColumnIndex& Store::get_or_add_index(ColumnRef column_ref) {
  for (ColumnIndex& index : indices_) {
    if (&index.get_column() == &get_column(column_ref)) return index;
  }
  EntityTable* target = find_target_table(schema()[column_ref]);
  if (target == nullptr || get_entity_table(column_ref.table) == nullptr ||
      schema()[column_ref].local) {
    throw Error(ErrorKind::usage, schema().format_column_name(column_ref) +
                                      " is local or not a reference, so it has no index");
  }
  ColumnIndex& new_index = indices_.emplace_back(get_column(column_ref), *target);
  new_index.rebuild();
  // A column with a delete rule has an index from the start, so this one has no rule to apply.
  for (Dependents& dependents : dynamic_) {
    if (dependents.table == get_entity_table(column_ref.table))
      dependents.own_indices.push_back(&new_index);
  }
  return new_index;
}

std::size_t Store::rows(std::size_t table) const {
  return get_dense_table(table) != nullptr ? get_dense_table(table)->size()
                                           : get_keyed_table(table)->get_rows().size();
}

const std::byte* Store::read(ColumnRef column_ref, RowRange range, std::byte* scratch) const {
  if (get_dense_table(column_ref.table) != nullptr)
    return get_column(column_ref).data + range.first * get_column(column_ref).width;
  get_keyed_table(column_ref.table)->read_column(column_ref.column, range, scratch);
  return scratch;
}

void Store::inject_fault(ColumnRef column_ref, std::size_t row, std::int64_t delta) {
  const std::uint64_t raw = compute_poked_value(*this, clock.step, column_ref, row, delta);
  if (schema().tables[column_ref.table].is_keyed())
    return get_keyed_table(column_ref.table)->overwrite_cell(column_ref.column, row, raw);
  get_column(column_ref).set(row, raw);
}

}  // namespace mka::core
