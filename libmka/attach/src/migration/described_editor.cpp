
#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/attach/described_editor.hpp>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/api_spelling.hpp>
#include <mka/internal/state/unset_cells.hpp>
#include <mka/internal/table_shapes.hpp>
#include <utility>

#include "migration/cell_codec.hpp"
#include "migration/missing_schema.hpp"
#include "migration/row_tree.hpp"

namespace mka {
namespace attached {
namespace {

class SnapshotDescribedEditor final : public DescribedEditor {
 public:
  SnapshotDescribedEditor(Snapshot& state, const AttachedDefinition& game)
      : state_(state), game_(game), rows_(state, game), strings_(state) {}

  void finish() {
    if (strings_.size() > 0) state_.add_table(make_string_pool_table());
    strings_.store(state_);
    rows_.finish();
  }

  std::optional<std::size_t> find_table(std::string_view name) override {
    const auto table = state_.schema().find(name);
    if (table && get_info(*table).kind == TableKind::described) return table;
    require_known_table(game_, name);
    if (name != "world") return std::nullopt;
    const std::size_t world = append_table(name, std::nullopt);
    rows_.insert_row(world, 0, SIZE_MAX);
    return world;
  }

  std::size_t get_table(std::string_view name) override {
    if (const auto table = find_table(name)) return *table;
    layout::throw_usage_error(
        std::format("the table {} is newer than the save", name),
        std::format("Check with {}, and leave it to the constructor; or call {}, and fill it",
                    format_api_call(game_, ApiCall::has_table),
                    format_api_call(game_, ApiCall::add_table)));
  }

  void add_table(std::string_view name) override {
    if (find_table(name)) return;
    const std::size_t separator = name.rfind('@');
    const auto owner = separator == std::string_view::npos
                           ? std::nullopt
                           : std::optional(get_table(name.substr(0, separator)));
    const std::size_t table = append_table(name, owner);
    for (std::size_t container = 0; container < (owner ? state_.rows(*owner) : 1); ++container) {
      if (!owner || !rows_.is_removed({*owner, container}))
        rows_.add_array_elements(table, container);
    }
  }

  std::string get_table_name(std::size_t table) const override {
    return get_info(table).get_stable_name();
  }
  std::size_t get_row_count(std::size_t table) const override { return state_.rows(table); }

  const std::vector<std::size_t>& list_rows(std::size_t table,
                                            std::optional<std::size_t> owner) override {
    return rows_.list_rows(table, rows_.get_container(table, owner));
  }

  std::optional<Row> find_row(std::size_t table, std::optional<std::size_t> owner,
                              const ValueType& type, const layout::Datum& key) override {
    const std::size_t container = rows_.get_container(table, owner);
    const auto key_column = rows_.get_key_column(table);
    if (!key_column) {
      const std::vector<std::size_t>& rows = rows_.list_rows(table, container);
      const auto& dimensions = get_info(table).dimensions;
      ColumnInfo indices{"index", Type::i64};
      if (dimensions.size() == 1) indices.names = dimensions.front().names;
      const auto index = get_codec(table, nullptr).find_number(indices, type, key);
      if (!index || *index < 0 || *index >= std::ssize(rows)) return std::nullopt;
      return Row{table, rows[static_cast<std::size_t>(*index)]};
    }
    const ColumnInfo& column = get_info(table).columns[*key_column];
    const auto number = get_codec(table, &column).find_number(column, type, key);
    if (!number) return std::nullopt;
    const auto [index, is_new] = key_indices_.try_emplace(table);
    for (std::size_t row = 0; is_new && row < state_.rows(table); ++row) index_key({table, row});
    const auto found = index->second.find({container, *number});
    if (found == index->second.end()) return std::nullopt;
    const Row row{table, found->second};
    // An entry stays in the index after its row was removed, was moved or got another key.
    return get_key(row) == found->first ? std::optional(row) : std::nullopt;
  }

  Row insert_row(std::size_t table, std::optional<std::size_t> owner, std::size_t index) override {
    return rows_.insert_row(table, rows_.get_container(table, owner), index);
  }

  Row copy_row(Row row) override {
    rows_.require_row(row);
    const Row copy = rows_.copy_row(row, rows_.get_container(row));
    if (const auto key = rows_.get_key_column(row.table))
      mark_unset(state_, {row.table, *key}, copy.number, true);
    index_list_keys(copy);
    return copy;
  }

  void move_row(Row row, std::optional<std::size_t> owner, std::size_t index) override {
    rows_.require_row(row);
    rows_.move_row(row, rows_.get_container(row.table, owner), index);
    index_key(row);
  }

  void remove_row(Row row) override {
    rows_.require_row(row);
    rows_.remove_row(row);
  }

  bool has_value(Row row, std::string_view column) override {
    return !rows_.is_removed(row) && find_cell(row, column).has_value();
  }

  layout::Datum get_value(Row row, std::string_view column, const ValueType& type) override {
    const auto [info, raw] = get_cell(row, column);
    return get_codec(row.table, info).decode(*info, raw, type);
  }

  void set_value(Row row, std::string_view name, const ValueType& type,
                 const layout::Datum& value) override {
    const ColumnRef column = get_writable_column(row, name, type);
    store_cell(row, column,
               get_codec(row.table, &state_.schema()[column]).encode(state_, column, type, value));
  }

  std::optional<Row> get_pointer(Row row, std::string_view column) override {
    const auto [info, raw] = get_cell(row, column);
    if (info->type != Type::link || (raw != 0 && info->target.empty()))
      layout::throw_usage_error(
          std::format("{} is not a pointer to a row", format_column(row, column)));
    if (raw == 0) return std::nullopt;
    const Row target{get_table(info->target), static_cast<std::size_t>(get_linked_id(raw))};
    return rows_.is_removed(target) ? std::nullopt : std::optional(target);
  }

  void set_pointer(Row row, std::string_view name, std::optional<Row> target) override {
    const ColumnRef column = get_writable_column(row, name, {Type::link});
    ColumnInfo& info = state_.edit_schema().tables[row.table].columns[column.column];
    if (info.type != Type::link) {
      layout::throw_usage_error(
          std::format("{} is not a pointer", format_column(row, name)),
          "Change its type with " + format_api_call(game_, ApiCall::convert_column));
    }
    if (!target) return store_cell(row, column, 0);
    rows_.require_row(*target);
    const TableInfo& target_info = get_info(target->table);
    if (state_.schema().find(info.target) != target->table) {
      // A column of null pointers has no target yet that could conflict.
      const auto cells = state_.cells(column);
      if (!target_info.owner.empty() || !info.names.empty() ||
          std::ranges::count(cells, std::byte{0}) != std::ssize(cells)) {
        layout::throw_usage_error(
            std::format("{} cannot point into {}", format_column(row, name), target_info.name));
      }
      info.target = target_info.name;
    }
    store_cell(row, column, make_link(target->number));
  }

  void convert_column(std::string_view table_name, std::string_view name, const ValueType& type,
                      const std::function<void(Row)>& convert) override {
    if (conversion_) {
      layout::throw_usage_error(format_api_call(game_, ApiCall::convert_column) +
                                " was called during another conversion");
    }
    const auto table = find_table(table_name);
    if (!table) return require_known_column(game_, table_name, name);
    const auto column = find_column(*table, name);
    if (!column) return;
    const ColumnInfo old_info = state_.schema()[*column];
    ColumnInfo new_info = make_missing_column(old_info.name, type, find_current(*table, old_info));
    new_info.name = old_info.name;
    new_info.subscript_names = old_info.subscript_names;

    const std::size_t row_count = state_.rows(*table);
    const ColumnRef mask = add_unset_mask(state_, *column);
    conversion_ = Conversion{*column, old_info, read_cells(state_, *column, {0, row_count}),
                             read_cells(state_, mask, {0, row_count})};
    replace_column(state_, *column, std::move(new_info), std::vector<std::uint64_t>(row_count));
    std::ranges::fill(state_.cells(mask), std::byte{1});
    key_indices_.erase(*table);
    for (std::size_t row = 0; row < row_count; ++row) {
      if (has_value({*table, row}, name)) convert({*table, row});
    }
    conversion_.reset();
  }

 private:
  /// The old cells of the column that `convert_column` is replacing.
  struct Conversion {
    ColumnRef column;
    ColumnInfo info;
    std::vector<std::uint64_t> cells;
    std::vector<std::uint64_t> unset_mask;
  };
  using Cell = std::pair<const ColumnInfo*, std::uint64_t>;
  /// A container, and `ColumnInfo::to_number` of a key, which widening its column doesn't change.
  using ContainerKey = std::pair<std::size_t, std::int64_t>;

  const TableInfo& get_info(std::size_t table) const { return state_.schema().tables[table]; }
  std::string format_column(Row row, std::string_view column) const {
    return std::format("{}.{}", get_table_name(row.table), column);
  }

  const ColumnInfo* find_current(std::size_t table, const ColumnInfo& column) const {
    return find_current_column(game_, get_info(table), column.get_stable_name());
  }

  /// `column` is null for the indices of `table`.
  CellCodec get_codec(std::size_t table, const ColumnInfo* column) {
    if (column == nullptr) return {get_info(table), find_current_indices(table), game_, strings_};
    const ColumnInfo* current = column->names.empty() ? nullptr : find_current(table, *column);
    return {get_info(table), current == nullptr ? nullptr : &current->names, game_, strings_};
  }

  const EnumNames* find_current_indices(std::size_t table) const {
    const auto current = game_.schema.find(get_table_name(table));
    if (!current || game_.schema.tables[*current].dimensions.size() != 1) return nullptr;
    return &game_.schema.tables[*current].dimensions.front().names;
  }

  std::size_t append_table(std::string_view name, std::optional<std::size_t> owner) {
    const std::size_t table =
        state_.add_table(make_missing_table(game_, name, owner ? &get_info(*owner) : nullptr));
    rows_.track_table(table);
    return table;
  }

  std::optional<ColumnRef> find_column(std::size_t table, std::string_view name) const {
    const auto column = get_info(table).find(name);
    if (!column) {
      require_known_column(game_, get_table_name(table), name);
      return std::nullopt;
    }
    if (*column < get_info(table).keys && column != rows_.get_key_column(table)) {
      layout::throw_usage_error(std::format("{}.{} is generated from the row's owner and position",
                                            get_table_name(table), name),
                                "Get the rows from their container, or change it with " +
                                    format_api_call(game_, ApiCall::move_row));
    }
    return ColumnRef{table, *column};
  }

  std::optional<Cell> find_cell(Row row, std::string_view name) const {
    const auto column = find_column(row.table, name);
    if (!column) return std::nullopt;
    if (conversion_ && conversion_->column == *column) {
      if (row.number >= conversion_->cells.size() || conversion_->unset_mask[row.number] != 0)
        return std::nullopt;
      return Cell{&conversion_->info, conversion_->cells[row.number]};
    }
    if (is_unset(state_, *column, row.number)) return std::nullopt;
    return Cell{&state_.schema()[*column], state_.get(*column, row.number)};
  }

  Cell get_cell(Row row, std::string_view column) const {
    rows_.require_row(row);
    if (const auto cell = find_cell(row, column)) return *cell;
    layout::throw_usage_error(
        std::format("{} is unset in row {}, as the save has no value for it",
                    format_column(row, column), row.number),
        std::format("Check with {}, or use {}, which skips unset cells: they get "
                    "the value that the constructor gives",
                    format_api_call(game_, ApiCall::has_value),
                    format_api_call(game_, ApiCall::convert_column)));
  }

  ColumnRef get_writable_column(Row row, std::string_view name, const ValueType& type) {
    rows_.require_row(row);
    if (const auto column = find_column(row.table, name)) return *column;
    const ColumnInfo* current = find_current_column(game_, get_info(row.table), name);
    ColumnInfo info = make_missing_column(name, type, current);
    // A literal such as 1.5 is a double, even where the member is a float.
    if (current != nullptr && is_float(info.type) && is_float(current->type))
      info.type = current->type;
    const ColumnRef column = state_.add_column(row.table, std::move(info));
    std::ranges::fill(state_.cells(add_unset_mask(state_, column)), std::byte{1});
    return column;
  }

  void store_cell(Row row, ColumnRef column, std::uint64_t raw) {
    state_.set(column, row.number, raw);
    mark_unset(state_, column, row.number, false);
    if (column.column == rows_.get_key_column(row.table)) index_key(row);
  }

  std::optional<ContainerKey> get_key(Row row) const {
    const auto key = rows_.get_key_column(row.table);
    if (!key || rows_.is_removed(row) || is_unset(state_, {row.table, *key}, row.number)) return {};
    const ColumnRef column{row.table, *key};
    return ContainerKey{rows_.get_container(row),
                        state_.schema()[column].to_number(state_.get(column, row.number))};
  }

  void index_key(Row row) {
    const auto index = key_indices_.find(row.table);
    if (index == key_indices_.end()) return;
    if (const auto key = get_key(row)) index->second[*key] = row.number;
  }

  void index_list_keys(Row owner) {
    for (const std::size_t list : rows_.get_list_tables(owner.table)) {
      for (const std::size_t item : rows_.list_rows(list, owner.number)) {
        index_key({list, item});
        index_list_keys({list, item});
      }
    }
  }

  Snapshot& state_;
  const AttachedDefinition& game_;
  RowTree rows_;
  StringPool strings_;
  std::optional<Conversion> conversion_;
  /// For each table that `find_row` has searched: the row that last got each key.
  std::map<std::size_t, std::map<ContainerKey, std::size_t>> key_indices_;
};

}  // namespace
}  // namespace attached

void AttachedBuilder::add_typed_migration(std::string summary,
                                          std::function<void(DescribedEditor&)> migrate) {
  // The definition owns its migrations, so it outlives this pointer.
  migration(std::move(summary),
            [game = definition_.get(), migrate = std::move(migrate)](Snapshot& state) {
              attached::SnapshotDescribedEditor editor(state, *game);
              migrate(editor);
              editor.finish();
            });
}

}  // namespace mka
