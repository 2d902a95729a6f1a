#include <algorithm>
#include <format>
#include <functional>
#include <mka/detail/state/editor.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/state/rows.hpp>
#include <set>
#include <utility>

#include "migrate/access_recorder.hpp"
#include "migrate/cell_conversion.hpp"
#include "migrate/old_state.hpp"
#include "migrate/row_editor.hpp"
#include "migrate/stored_cells.hpp"
#include "migrate/type_changes.hpp"

namespace mka::migrate {
namespace {

/// Resolves a migration's names and types to stored cells, and reads and writes them.
class SnapshotEditor final : public StateEditor {
 public:
  explicit SnapshotEditor(OldState& old)
      : old_(old), accesses_(old), state_(old.state), rows_(old.state), type_changes_(old.state) {}

  MigrationTrace finish() {
    apply_pending_changes();
    if (has_raw_access_) apply_start_values(old_, StartPass::after_raw_access);
    return old_.start_tracker.end_migration();
  }

  Snapshot& get_snapshot() override {
    apply_pending_changes();
    if (!std::exchange(has_raw_access_, true)) apply_start_values(old_, StartPass::before_access);
    for (const TableInfo& table : old_.rules.schema.tables)
      accesses_.record_enumeration(table.name);
    return state_;
  }

  std::optional<std::size_t> find_row(std::string_view table, std::string_view name) override {
    const auto row = locate_row(table, name);
    accesses_.record_request({std::string(table), std::string(name)}, row.has_value());
    return row;
  }

  std::size_t get_row(std::string_view table, std::string_view name) override {
    require_row(table, name);
    return find_row(table, name).value();
  }

  std::string get_row_name(std::string_view table, std::size_t row) override {
    const std::size_t stored = old_.get_or_add_table(table);
    if (get_table_info(stored).row_names.empty()) add_new_rows();
    if (row >= get_table_info(stored).row_names.size())
      throw_migration_error(std::format("{} has no name for row {}", table, row));
    return get_table_info(stored).row_names[row];
  }

  void name_rows(std::string_view table, std::vector<std::string> names) override {
    const auto stored = state_.schema().find(table);
    if (stored && std::ranges::contains(old_.adopted_tables, table) &&
        get_table_info(*stored).row_names != names) {
      throw_migration_error(std::format(
          "{} already has the current row names: call name_rows before any row is requested, "
          "in the first migration that requests one",
          table));
    }
    if (!stored || !get_table_info(*stored).row_names.empty()) return;
    if (names.size() != state_.rows(*stored) || get_table_info(*stored).kind != TableKind::fixed) {
      throw_migration_error(std::format("{} is not a fixed table of {} rows", table, names.size()));
    }
    if (std::set(names.begin(), names.end()).size() < names.size())
      throw_migration_error(std::format("name_rows for {} has a duplicate name", table));
    state_.edit_schema().tables[*stored].row_names = std::move(names);
  }

  void declare_rows(std::string_view table, const std::vector<std::string>& names) override {
    const std::string table_name(table);
    const auto [declared, is_first] =
        old_.usage.declared_rows.try_emplace(table_name, names.begin(), names.end());
    if (!is_first || old_.usage.accessed_tables.contains(table_name)) {
      throw_migration_error(std::format(
          "declare_rows for {} must be called once, before any other access to it", table));
    }
    for (const std::string& name : names) require_row(table, name);
    reconcile_raw_access();
    old_.reveal_rows(table_name, names);
    old_.retire_unlisted_rows(table_name, declared->second);
  }

  void declare_start_values(const std::function<void()>& assign) override {
    if (old_.start_tracker.is_declaring())
      throw_migration_error("declare_start_values cannot be nested");
    old_.start_tracker.set_declaring(true);
    assign();
    old_.start_tracker.set_declaring(false);
  }

  std::vector<std::uint64_t> list_ids(std::string_view table) override {
    const std::size_t stored = old_.get_or_add_table(table);
    accesses_.record_enumeration(get_table_info(stored).name);
    std::vector<std::uint64_t> all;
    for (std::size_t row = 0; row < state_.rows(stored); ++row) {
      const auto& names = get_table_info(stored).row_names;
      if (row < names.size() && !accesses_.record_visit({get_table_info(stored).name, names[row]}))
        continue;
      all.push_back(entity_at(state_, stored, row).value_or(0));
    }
    return all;
  }

  std::vector<std::uint64_t> list_archived_ids(std::string_view table) override {
    const auto archive =
        state_.schema().find_companion(old_.get_or_add_table(table), TableKind::archive);
    if (!archive) return {};
    return read_cells(state_, {*archive, 0}, {0, state_.rows(*archive)});
  }

  std::uint64_t get(std::string_view table, const ColumnInfo& column, std::string_view element,
                    std::uint64_t id) override {
    const auto [stored, row] = locate_cell(table, column, element, id);
    ColumnRef source = stored;
    if (!are_compatible(state_.schema()[stored], column)) {
      source = type_changes_.find_staging_column(stored).value_or(stored);
      if (source == stored && old_.has_only_start_values(stored)) {
        source = type_changes_.stage_column(stored, column);
      }
    }
    return accesses_
        .record_read(get_cell_address(state_.schema(), stored, row), column,
                     stored_cells_.decode_cell(source, column, row))
        .value();
  }

  void set(std::string_view table, const ColumnInfo& column, std::string_view element,
           std::uint64_t id, std::uint64_t raw) override {
    const auto [stored, row] = locate_cell(table, column, element, id);
    const CellAddress cell = get_cell_address(state_.schema(), stored, row);
    if (old_.start_tracker.is_skipped_declaration(cell)) return;
    ColumnRef destination = stored;
    if (!are_compatible(state_.schema()[stored], column)) {
      destination = type_changes_.stage_column(stored, column);
      type_changes_.record_conversion(cell.key, id);
    }
    const std::uint64_t encoded = stored_cells_.encode_declared_cell(destination, column, raw);
    const bool is_changed = encoded != state_.get(destination, row);
    if (record_write(cell, column, raw, is_changed)) state_.set(destination, row, encoded);
  }

  std::uint64_t create(std::string_view table) override {
    accesses_.record_effect("create", table, 0);
    return rows_.create_entity(get_dynamic_table(table));
  }

  std::uint64_t copy_entity(std::string_view table, std::uint64_t id) override {
    const std::size_t stored = get_dynamic_table(table);
    if (!rows_.get_index(stored).contains({id, 0})) throw_unknown_id_error(stored, id);
    accesses_.record_effect("copy", table, id);
    const std::uint64_t copy = rows_.copy_entity(stored, id);
    type_changes_.record_copy(id, copy, get_table_info(stored).name);
    return copy;
  }

  void destroy(std::string_view table, std::uint64_t id) override {
    accesses_.record_effect("destroy", table, id);
    rows_.destroy_entity(get_dynamic_table(table), id);
  }

  std::vector<Entry> list_entries(const Keyed& keyed, std::uint64_t owner) override {
    const auto [stored, table] = locate_table(keyed, false);
    const RowEditor::Index& rows = rows_.get_index(table);
    std::vector<Entry> found;
    const auto end = rows.upper_bound({owner, UINT64_MAX});
    for (auto entry = rows.lower_bound({owner, 0}); entry != end; ++entry) {
      const CellAddress cell = get_address(stored, entry->first);
      if (old_.start_tracker.is_hidden(cell)) continue;
      found.emplace_back(stored_cells_.has_own_key(table)
                             ? stored_cells_.decode_cell({table, 1}, keyed.key, entry->second)
                             : entry->first.second,
                         accesses_
                             .record_read(cell, keyed.value,
                                          stored_cells_.decode_value(table, keyed, entry->second))
                             .value());
    }
    if (stored_cells_.has_own_key(table)) {
      accesses_.record_enumeration(keyed.key.target);
    } else if (found.empty()) {
      const auto value =
          accesses_.record_read(get_address(stored, {owner, 0}), keyed.value, std::nullopt);
      if (value) found.emplace_back(0, *value);
    }
    return found;
  }

  std::optional<std::uint64_t> find_value(const Keyed& keyed, std::uint64_t owner,
                                          std::uint64_t key) override {
    const auto [stored, table] = locate_table(keyed, false);
    const RowKey row_key{owner, stored_cells_.encode_key(table, keyed, key)};
    return accesses_.record_read(get_address(stored, row_key), keyed.value,
                                 stored_cells_.find_value(table, keyed, row_key));
  }

  void put_entry(const Keyed& keyed, std::uint64_t owner, Entry entry) override {
    const auto [stored, table] = locate_table(keyed, true);
    const RowKey key{owner, stored_cells_.encode_key(table, keyed, entry.first)};
    const CellAddress cell = get_address(stored, key);
    if (old_.start_tracker.is_skipped_declaration(cell)) return;
    if (table != stored) type_changes_.record_conversion(cell.key, owner);
    const auto column = get_table_info(table).find("value");
    const std::uint64_t encoded =
        column ? stored_cells_.encode_declared_cell({table, *column}, keyed.value, entry.second)
               : 0;
    const auto present = rows_.get_index(table).find(key);
    const bool is_changed = present == rows_.get_index(table).end() ||
                            (column && state_.get({table, *column}, present->second) != encoded);
    const bool is_list_item = get_table_info(table).variable == VariableKind::list;
    if (!record_write(cell, keyed.value, column ? entry.second : 1, is_changed, is_list_item))
      return;
    const std::size_t row = rows_.insert_entry(table, key);
    if (column) state_.set({table, *column}, row, encoded);
  }

  void erase(const Keyed& keyed, std::uint64_t owner, std::optional<std::uint64_t> key) override {
    const auto [stored, table] = locate_table(keyed, true);
    if (table != stored) type_changes_.record_conversion(get_address(stored, {}).key, owner);
    const RowKey first{owner, key ? stored_cells_.encode_key(table, keyed, *key) : 0};
    RowEditor::Index& rows = rows_.get_index(table);
    auto entry = rows.lower_bound(first);
    const auto end = rows.upper_bound(key ? first : RowKey{owner, UINT64_MAX});
    if (key || !stored_cells_.has_own_key(table)) {
      if (record_write(get_address(stored, first), keyed.value, 0, entry != end))
        rows.erase(entry, end);
      return;
    }
    accesses_.record_enumeration(keyed.key.target);
    while (entry != end) {
      const CellAddress cell = get_address(stored, entry->first);
      const bool is_applied =
          !old_.start_tracker.is_hidden(cell) && record_write(cell, keyed.value, 0, true);
      entry = is_applied ? rows.erase(entry) : std::next(entry);
    }
  }

  std::string get_text(std::uint64_t raw) override { return std::string(get_texts().at(raw)); }
  std::uint64_t add_text(std::string_view text) override {
    if (text.contains('\0')) throw_migration_error("text cannot contain a zero byte");
    return get_texts().intern(text);
  }

 private:
  const TableInfo& get_table_info(std::size_t table) const { return state_.schema().tables[table]; }

  [[noreturn]] void throw_unknown_id_error(std::size_t table, std::uint64_t id) const {
    throw_migration_error(std::format("{} has no entity with the id {}", get_table_info(table).name,
                                      format_cell(Type::id, id)));
  }

  Strings& get_texts() { return texts_ ? *texts_ : texts_.emplace(state_); }

  /// Makes the snapshot valid for code that doesn't go through this editor.
  void flush_edits() {
    rows_.restore_order();
    if (texts_) texts_->store(state_);
    texts_.reset();
  }

  /// Retains or reverts the changes that raw access made to start cells, before they are rewritten.
  void reconcile_raw_access() {
    flush_edits();
    if (has_raw_access_) apply_start_values(old_, StartPass::after_raw_access);
  }

  void apply_pending_changes() {
    flush_edits();
    type_changes_.commit([&](const CellAddress& cell, std::uint64_t id) {
      const TableInfo& table = get_table_info(state_.schema().table_named(cell.key.table));
      return old_.start_tracker.is_start_cell(cell) ||
             rows_.is_destroyed(table.columns[0].target, id) ||
             std::ranges::any_of(cell.named_rows, [&](const NamedRow& row) {
               return old_.removed_rows.is_retired(row);
             });
    });
    rows_.apply_deletions();
    rows_.restore_order();
  }

  void add_new_rows() {
    reconcile_raw_access();
    old_.add_new_rows();
  }

  /// Returns the stored row, which it adds if only the current game has it.
  std::optional<std::size_t> locate_row(std::string_view table, std::string_view name) {
    const std::size_t stored = old_.get_or_add_table(table);
    const auto current = old_.rules.schema.find(table);
    if (!get_table_info(stored).find_row_by_name(name) && current &&
        old_.rules.schema.tables[*current].find_row_by_name(name)) {
      add_new_rows();
    }
    return get_table_info(stored).find_row_by_name(name);
  }

  /// Also adds a row that only a release between the save's and the current one had.
  void require_row(std::string_view table, std::string_view name) {
    if (locate_row(table, name)) return;
    const auto is_for_row = [&](const RowSuccessor& successor) {
      return successor.table == table && successor.old_name == name;
    };
    if (std::ranges::any_of(old_.rules.row_replacements, is_for_row)) {
      reconcile_raw_access();
      old_.add_intermediate_row(old_.get_or_add_table(table), std::string(name));
    }
    if (locate_row(table, name)) return;
    const auto rename = std::ranges::find_if(old_.rules.row_renames, is_for_row);
    throw_migration_error(
        std::format("{} has no row '{}'{}", table, name,
                    rename == old_.rules.row_renames.end()
                        ? ". If a later release removed it, declare replace_row or drop_row"
                        : ". Use its new name, '" + rename->new_name + "'"));
  }

  /// Writes the start values of the new rows to a table or column that has just been added.
  void initialize_new_rows(std::string_view table, std::string_view column) {
    if (!old_.start_tracker.has_new_rows()) return;
    flush_edits();
    apply_start_values(old_, StartPass::before_access, table, column);
  }

  /// Returns whether to make the write. Text is traced by its hash, as offsets differ between runs.
  bool record_write(const CellAddress& cell, const ColumnInfo& column, std::uint64_t raw,
                    bool is_changed, bool is_list_item = false) {
    if (column.type == Type::text && raw != 0)
      raw = std::hash<std::string_view>{}(get_texts().at(raw));
    return accesses_.record_write(cell, column, {{column.type, raw}, is_changed, is_list_item});
  }

  CellAddress get_address(std::size_t table, RowKey key) const {
    return get_entry_address(state_.schema(), table, key);
  }

  std::size_t get_dynamic_table(std::string_view name) {
    const std::size_t table = old_.get_or_add_table(name);
    if (get_table_info(table).kind != TableKind::dynamic)
      throw_migration_error(std::format("{} is not dynamic", name));
    return table;
  }

  /// Returns the stored column and row, which are in the archive for a deleted entity.
  std::pair<ColumnRef, std::size_t> locate_cell(std::string_view table_name,
                                                const ColumnInfo& declared,
                                                std::string_view element, std::uint64_t id) {
    const std::size_t table = old_.get_or_add_table(table_name);
    const std::string name =
        element.empty() ? declared.name : format_element_name(declared.name, element);
    if (!get_table_info(table).find(name)) {
      ColumnInfo added = declared;
      added.name = name;
      old_.get_or_add_column(table, added);
      initialize_new_rows(table_name, name);
    }
    if (get_table_info(table).kind == TableKind::fixed) {
      const auto row = find_entity(state_, table, id);
      if (!row) throw_unknown_id_error(table, id);
      return {{table, get_table_info(table).find(name).value()}, *row};
    }
    for (const auto source :
         {std::optional(table), state_.schema().find_companion(table, TableKind::archive)}) {
      const auto column = source ? get_table_info(*source).find(name) : std::nullopt;
      if (!source || !column) continue;
      const auto row = rows_.get_index(*source).find({id, 0});
      if (row != rows_.get_index(*source).end()) return {{*source, *column}, row->second};
    }
    throw_unknown_id_error(table, id);
  }

  /// Returns the stored table, and the one that has the types of `keyed`.
  std::pair<std::size_t, std::size_t> locate_table(const Keyed& keyed, bool is_write) {
    const bool is_new = !state_.schema().find(keyed.table);
    const std::size_t table = old_.get_or_add_table(keyed.table);
    stored_cells_.require_keyed_table(table);
    if (is_new) {
      stored_cells_.copy_declared_types(table, keyed);
      initialize_new_rows(keyed.table, {});
    }
    return {table, stored_cells_.select_typed_table(table, keyed, is_write)};
  }

  OldState& old_;
  AccessRecorder accesses_;
  Snapshot& state_;
  RowEditor rows_;
  TypeChanges type_changes_;
  StoredCells stored_cells_{old_, rows_, type_changes_};
  std::optional<Strings> texts_;
  bool has_raw_access_ = false;
};

}  // namespace

MigrationTrace apply_migration(OldState& old, const Migration& migration, Probe probe) {
  old.start_tracker.begin_migration(std::move(probe));
  SnapshotEditor editor(old);
  migration.apply(editor);
  return editor.finish();
}

}  // namespace mka::migrate
