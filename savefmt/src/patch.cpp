#include <algorithm>
#include <format>
#include <map>
#include <mka/detail/state/row_names.hpp>
#include <mka/detail/state/strings.hpp>
#include <mka/error.hpp>
#include <mka/internal/chunk_reader.hpp>
#include <mka/save/inspect.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <optional>

#include "container/writer.hpp"
#include "edit_checks.hpp"
#include "repair/order.hpp"
#include "replace.hpp"

namespace mka {
namespace {

std::uint64_t parse_edit_value(const StateView& state, const CellEdit& edit, StringPool& pool,
                               const EditOptions& options) {
  const Schema& schema = state.schema();
  const Type type = schema[edit.column].type;
  if (const auto raw = parse_cell_text(schema, edit.column, edit.value, pool)) {
    if (!options.force) require_named_value(state, edit, *raw);
    return *raw;
  }
  if (!get_target_row_names(schema, schema[edit.column]).empty()) {
    throw Error(ErrorKind::usage,
                std::format("{} has no row '{}'", schema[edit.column].target, edit.value),
                {"List the table to see its names", Advice::list_rows});
  }
  if (const EnumNames& names = schema[edit.column].names; !names.empty()) {
    throw Error(ErrorKind::usage,
                std::format("the enum of {} has no value '{}'",
                            schema.format_column_name(edit.column), edit.value),
                "Write one of its names, such as " + names[0].name);
  }
  throw Error(ErrorKind::usage,
              std::format("'{}' is not a valid value for {}, whose type is {}", edit.value,
                          schema.format_column_name(edit.column), get_type_name(type)),
              "Use the format in which the column is displayed, within the type's range");
}

void require_editable(const StateView& state, const CellEdit& edit) {
  const Schema& schema = state.schema();
  const TableInfo& info = schema.tables[edit.column.table];
  if (get_traits(info.kind).is_bookkeeping ||
      edit.column.column < count_identifying_columns(info)) {
    throw Error(ErrorKind::usage,
                std::format("{} is an id, a key or managed by {}, and cannot be set",
                            schema.format_column_name(edit.column),
                            is_attached_schema(schema) ? "MKA" : "the engine"),
                "Set one of the game's own values");
  }
  if (edit.row >= state.rows(edit.column.table)) {
    throw Error(ErrorKind::usage, std::format("{} has no row {}", info.name, edit.row));
  }
}

std::vector<std::string> format_edited_cells(const StateView& state,
                                             std::span<const CellEdit> edits) {
  const CellFormatter texts(state);
  std::vector<std::string> values;
  for (const CellEdit& edit : edits) {
    values.push_back(texts.format(edit.column, read_cell(state, edit.column, edit.row)));
  }
  return values;
}

/// Returns whether no value of `column` can reorder rows, depend on other cells or invalidate the
/// state.
bool has_independent_cells(const ColumnInfo& column) {
  return column.target.empty() && column.type != Type::text && !is_pooled(column.type);
}

/// A view of a save with an overlay of edited cells.
class EditedSave final : public StateView {
 public:
  explicit EditedSave(const Save& save) : original{save} {}

  void set_cell(ColumnRef column, std::size_t row, std::uint64_t raw) {
    cells_[{column, row}] = raw;
    const container::BlockId id{column, row / chunk_rows};
    if (original.changed.contains(id)) return;
    const Save& save = original.save;
    const RowRange range = get_chunk_range(rows(column.table), id.block);
    ChunkReader reader;
    const CellsDigest old =
        hash_leaves(reader.read(save, column, range), get_cell_width(schema()[column].type), range);
    // Verify the block first, or its new hash would conceal existing corruption.
    if (old.hash != save.get_summary().block_hashes[column.table][column.column][id.block]) {
      throw Error(ErrorKind::damaged,
                  schema().format_column_name(column) + " doesn't match its hash",
                  {"Salvage it", Advice::salvage}, save.get_name());
    }
    original.changed[id] = old.parity;
  }

  const Identity& identity() const override { return original.save.identity(); }
  const Schema& schema() const override { return original.save.schema(); }
  std::size_t rows(std::size_t table) const override { return original.save.rows(table); }
  const std::byte* read(ColumnRef column, RowRange range, std::byte* scratch) const override {
    copy_cells(original.save, column, range, scratch);
    const auto end = cells_.lower_bound({column, range.end});
    for (auto cell = cells_.lower_bound({column, range.first}); cell != end; ++cell) {
      store_cell(scratch, get_cell_width(schema()[column].type), cell->first.second - range.first,
                 cell->second);
    }
    return scratch;
  }

  container::BaseSave original;

 private:
  std::map<std::pair<ColumnRef, std::size_t>, std::uint64_t> cells_;
};

PatchResult patch_numbers(const Save& save, std::span<const CellEdit> edits, const Path& path,
                          Workers& workers, const SaveOptions& options, const EditOptions& checks,
                          FileSystem& files) {
  EditedSave state(save);
  StringPool unused;
  for (const CellEdit& edit : edits) {
    require_editable(save, edit);
    state.set_cell(edit.column, edit.row, parse_edit_value(save, edit, unused, checks));
  }
  try {
    require_valid_state(save);
  } catch (const Error& error) {
    throw error.with_file(save.get_name());
  }
  AtomicFile file(path, files);
  PatchResult result{
      format_edited_cells(state, edits),
      container::write_unchecked(state, file, workers, add_timestamp(options), &state.original)};
  result.summary.kept = commit_save(file, path, state, files);
  return result;
}

}  // namespace

std::vector<std::string> apply_edits(Snapshot& state, std::span<const CellEdit> edits,
                                     const EditOptions& options) {
  const Schema& schema = state.schema();
  std::optional<Snapshot> original;
  if (is_attached_schema(schema)) original.emplace(state);
  Strings strings(state);
  StringPool pool(state);
  std::vector<bool> should_sort(schema.tables.size());
  for (const CellEdit& edit : edits) {
    require_editable(state, edit);
    const bool is_text = schema[edit.column].type == Type::text && !edit.value.contains('\0');
    state.set(edit.column, edit.row,
              is_text ? strings.intern(edit.value) : parse_edit_value(state, edit, pool, options));
    if (schema[edit.column].group_key) should_sort[edit.column.table] = true;
  }
  strings.store(state);
  pool.store(state);
  std::vector<std::string> stored = format_edited_cells(state, edits);
  for (std::size_t table = 0; table < should_sort.size(); ++table) {
    if (should_sort[table]) repair::restore_order(state, table);
  }
  if (const auto violation = find_validation_error(state)) {
    throw Error(ErrorKind::usage, "with that change the save would not load: " + violation->cause,
                "Choose another value");
  }
  if (original) require_loadable_edits(*original, state, edits, options);
  return stored;
}

Lineage create_edited_lineage(const StateView& state) {
  const std::uint64_t step = read_clock(state).step;
  return state.identity().lineage.resolve(step).create_continuation(step);
}

PatchResult patch_save(const Save& save, std::span<const CellEdit> edits, const Path& path,
                       Workers& workers, const PatchOptions& options, FileSystem& files) {
  const SaveOptions copy{.compact = options.compact,
                         .attachments = save.read_attachments(),
                         .lineage = create_edited_lineage(save)};
  const bool are_cells_independent = std::ranges::all_of(edits, [&](const CellEdit& edit) {
    return has_independent_cells(save.schema()[edit.column]);
  });
  if (are_cells_independent && !options.compact && !save.is_in_mid_step() &&
      !is_attached_schema(save.schema())) {
    return patch_numbers(save, edits, path, workers, copy, options.checks, files);
  }
  save.verify(workers);
  Snapshot state;
  state.assign(save, workers);
  return {apply_edits(state, edits, options.checks), write_save(state, path, workers, copy, files)};
}

}  // namespace mka
