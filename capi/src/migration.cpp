// The C bindings of `DescribedEditor`.

#include "migration.hpp"

#include <bit>
#include <cstdint>
#include <format>
#include <optional>
#include <string_view>

#include "item.hpp"

using namespace mka;
using namespace mka::capi;

struct mka_old_save {
  DescribedEditor& editor;
};

namespace {

using EditorRow = DescribedEditor::Row;

DescribedEditor& get_editor(mka_old_save* save) {
  return require_non_null(save, "the old save")->editor;
}

std::optional<std::size_t> find_old_table(mka_old_save* save, const char* table) {
  return get_editor(save).find_table(require_non_null(table, "a table"));
}

EditorRow get_old_row(mka_old_save* save, const char* table, std::size_t row) {
  return {get_editor(save).get_table(require_non_null(table, "a table")), row};
}

std::optional<std::size_t> to_optional_row(std::size_t row) {
  return row == MKA_NO_ROW ? std::nullopt : std::optional(row);
}

/// Returns `MKA_NO_ROW` if `find` returns no row or fails, so that a loop over its result ends.
template <class Find>
std::size_t find_row_number(const Find& find) {
  const std::optional<EditorRow> row = run_unless_failed(find);
  return row ? row->number : MKA_NO_ROW;
}

std::size_t find_old_row(mka_old_save* save, const char* table, std::size_t owner, Type key_type,
                         const layout::Datum& key) {
  return find_row_number([&]() -> std::optional<EditorRow> {
    const auto index = find_old_table(save, table);
    if (!index) return std::nullopt;
    return save->editor.find_row(*index, to_optional_row(owner), {key_type}, key);
  });
}

layout::Datum get_old_value(mka_old_save* save, const char* table, const char* column,
                            std::size_t row, Type type) {
  return run_unless_failed([&] {
    return get_editor(save).get_value(get_old_row(save, table, row),
                                      require_non_null(column, "a column"), {type});
  });
}

void set_old_value(mka_old_save* save, const char* table, const char* column, std::size_t row,
                   Type type, const layout::Datum& value) {
  run_unless_failed([&] {
    get_editor(save).set_value(get_old_row(save, table, row), require_non_null(column, "a column"),
                               {type}, value);
  });
}

}  // namespace

void capi::run_migration(const Callback<void(mka_old_save*)>& migrate, DescribedEditor& editor) {
  mka_old_save save{editor};
  migrate(&save);
}

int mka_old_has_table(mka_old_save* save, const char* table) {
  return run_unless_failed([&] { return find_old_table(save, table).has_value(); });
}

void mka_old_add_table(mka_old_save* save, const char* table) {
  run_unless_failed([&] { get_editor(save).add_table(require_non_null(table, "a table")); });
}

size_t mka_old_count_rows(mka_old_save* save, const char* table) {
  return run_unless_failed([&] {
    const auto index = find_old_table(save, table);
    return index ? save->editor.get_row_count(*index) : 0;
  });
}

size_t mka_old_count_items(mka_old_save* save, const char* table, size_t owner) {
  return run_unless_failed([&] {
    const auto index = find_old_table(save, table);
    return index ? save->editor.list_rows(*index, to_optional_row(owner)).size() : 0;
  });
}

size_t mka_old_get_item(mka_old_save* save, const char* table, size_t owner, size_t index) {
  return run_unless_failed([&] {
    const auto& rows =
        get_editor(save).list_rows(get_old_row(save, table, 0).table, to_optional_row(owner));
    if (index < rows.size()) return rows[index];
    layout::throw_usage_error(
        std::format("item index {} is out of range [0, {}) in this container of {}", index,
                    rows.size(), table));
  });
}

size_t mka_old_find_by_int(mka_old_save* save, const char* table, size_t owner, int64_t key) {
  return find_old_row(save, table, owner, Type::i64, {static_cast<std::uint64_t>(key)});
}

size_t mka_old_find_by_text(mka_old_save* save, const char* table, size_t owner, const char* key) {
  return find_old_row(save, table, owner, Type::string, {.contents = replace_null_with_empty(key)});
}

size_t mka_old_add_row(mka_old_save* save, const char* table, size_t owner, size_t index) {
  return run_unless_failed([&] {
    return get_editor(save)
        .insert_row(get_old_row(save, table, 0).table, to_optional_row(owner), index)
        .number;
  });
}

size_t mka_old_copy_row(mka_old_save* save, const char* table, size_t row) {
  return run_unless_failed(
      [&] { return get_editor(save).copy_row(get_old_row(save, table, row)).number; });
}

void mka_old_move_row(mka_old_save* save, const char* table, size_t row, size_t owner,
                      size_t index) {
  run_unless_failed([&] {
    get_editor(save).move_row(get_old_row(save, table, row), to_optional_row(owner), index);
  });
}

void mka_old_remove_row(mka_old_save* save, const char* table, size_t row) {
  run_unless_failed([&] { get_editor(save).remove_row(get_old_row(save, table, row)); });
}

int mka_old_has_value(mka_old_save* save, const char* table, const char* column, size_t row) {
  return run_unless_failed([&] {
    const auto index = find_old_table(save, table);
    return index && save->editor.has_value({*index, row}, require_non_null(column, "a column"));
  });
}

int64_t mka_old_get_int(mka_old_save* save, const char* table, const char* column, size_t row) {
  return static_cast<std::int64_t>(get_old_value(save, table, column, row, Type::i64).raw);
}

uint64_t mka_old_get_uint(mka_old_save* save, const char* table, const char* column, size_t row) {
  return get_old_value(save, table, column, row, Type::u64).raw;
}

double mka_old_get_real(mka_old_save* save, const char* table, const char* column, size_t row) {
  return std::bit_cast<double>(get_old_value(save, table, column, row, Type::f64).raw);
}

const char* mka_old_get_text(mka_old_save* save, const char* table, const char* column, size_t row,
                             size_t* size) {
  const std::string_view text = get_old_value(save, table, column, row, Type::string).contents;
  if (size != nullptr) *size = text.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the editor ends it with a zero.
  return replace_null_with_empty(text.data());
}

size_t mka_old_get_pointer(mka_old_save* save, const char* table, const char* column, size_t row) {
  return find_row_number([&] {
    return get_editor(save).get_pointer(get_old_row(save, table, row),
                                        require_non_null(column, "a column"));
  });
}

void mka_old_set_int(mka_old_save* save, const char* table, const char* column, size_t row,
                     int64_t value) {
  set_old_value(save, table, column, row, Type::i64, {static_cast<std::uint64_t>(value)});
}

void mka_old_set_uint(mka_old_save* save, const char* table, const char* column, size_t row,
                      uint64_t value) {
  set_old_value(save, table, column, row, Type::u64, {value});
}

void mka_old_set_real(mka_old_save* save, const char* table, const char* column, size_t row,
                      double value) {
  set_old_value(save, table, column, row, Type::f64, {std::bit_cast<std::uint64_t>(value)});
}

void mka_old_set_text(mka_old_save* save, const char* table, const char* column, size_t row,
                      const char* text) {
  set_old_value(save, table, column, row, Type::string,
                {.contents = replace_null_with_empty(text)});
}

void mka_old_set_bytes(mka_old_save* save, const char* table, const char* column, size_t row,
                       const void* data, size_t size) {
  run_unless_failed([&] {
    if (size > 0) require_non_null(data, "data");
    set_old_value(save, table, column, row, Type::bytes,
                  {.contents = {static_cast<const char*>(data), size}});
  });
}

void mka_old_set_pointer(mka_old_save* save, const char* table, const char* column, size_t row,
                         const char* target_table, size_t target_row) {
  run_unless_failed([&] {
    std::optional<EditorRow> target;
    if (target_row != MKA_NO_ROW) target = get_old_row(save, target_table, target_row);
    get_editor(save).set_pointer(get_old_row(save, table, row),
                                 require_non_null(column, "a column"), target);
  });
}

void mka_old_convert_column(mka_old_save* save, const char* table, const char* column, int type,
                            void (*convert)(mka_old_save*, size_t)) {
  run_unless_failed([&] {
    if (type < MKA_U8 || type > MKA_C_STRING)
      layout::throw_usage_error(
          std::format("type {} is outside the range MKA_U8 to MKA_C_STRING", type));
    const Callback call(convert, "convert");
    get_editor(save).convert_column(require_non_null(table, "a table"),
                                    require_non_null(column, "a column"), {to_cell_type(type)},
                                    [&](EditorRow row) { call(save, row.number); });
  });
}
