// Reading a save without its game.

#include <algorithm>
#include <bit>
#include <format>
#include <list>
#include <map>
#include <mka/error.hpp>
#include <mka/fixed.hpp>
#include <mka/save/save.hpp>
#include <mka/state/cell_texts.hpp>
#include <string>
#include <vector>

#include "boundary.hpp"
#include "item.hpp"

using namespace mka;
using namespace mka::capi;

struct mka_save {
  explicit mka_save(const Path& path) : file(path) {
    const Schema& schema = file.schema();
    for (std::size_t index = 0; index < schema.tables.size(); ++index) {
      auto& column_infos = columns.emplace_back();
      for (const ColumnInfo& column : schema.tables[index].columns) {
        const std::string& type =
            type_names.try_emplace(column.type, get_type_name(column.type)).first->second;
        column_infos.push_back({column.name.c_str(), type.c_str()});
      }
      tables.push_back({schema.tables[index].name.c_str(), file.rows(index), column_infos.size(),
                        column_infos.data()});
    }
    const Clock clock = read_clock(file);
    const Identity& identity = file.identity();
    info = {identity.game.c_str(),
            identity.release.c_str(),
            clock.step,
            clock.seed,
            file.fingerprint(),
            tables.size(),
            tables.data()};
  }

  /// Returns `table.column`. Throws a usage error unless it has `count` rows from `first`.
  ColumnRef get_column(const char* table, const char* column, std::size_t first,
                       std::size_t count) const {
    const ColumnRef column_ref = file.schema().column_named(require_non_null(table, "the table"),
                                                            require_non_null(column, "the column"));
    const std::size_t row_count = file.rows(column_ref.table);
    if (first <= row_count && count <= row_count - first) return column_ref;
    throw Error(ErrorKind::usage,
                std::format("{} has {} rows, so row {} is out of range", table, row_count,
                            std::max(first, row_count)),
                {}, file.get_name());
  }

  /// Returns a raw value. Each column caches its last chunk, so sequential reads decode it once.
  std::uint64_t get_cell(ColumnRef column_ref, std::size_t row) {
    Chunk& chunk = chunks[column_ref];
    const std::size_t first = row - row % chunk_rows;
    if (chunk.cells.empty() || chunk.first != first)
      chunk = {first,
               read_cells(file, column_ref,
                          {first, std::min(first + chunk_rows, file.rows(column_ref.table))})};
    return chunk.cells[row - first];
  }

  struct Chunk {
    std::size_t first = 0;
    std::vector<std::uint64_t> cells;
  };

  Save file;
  CellFormatter texts{file};
  std::map<ColumnRef, Chunk> chunks;
  std::string last_text;

  std::map<Type, std::string> type_names;
  std::list<std::vector<mka_column_info>> columns;
  std::vector<mka_table_info> tables;
  mka_save_info info = {};
};

namespace {

bool is_real(Type type) { return is_float(type) || type == Type::fixed; }
bool is_integer_like(Type type) {
  return !is_real(type) && !is_pooled(type) && type != Type::text && type != Type::link;
}

double cell_to_real(Type type, std::uint64_t raw) {
  if (type == Type::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
  return type == Type::f64 ? std::bit_cast<double>(raw) : std::bit_cast<Fixed>(raw).to_double();
}

template <class Number>
mka_status read_numbers(mka_save* save, const char* table, const char* column, std::size_t first,
                        std::size_t count, Number* out, bool (*is_supported_type)(Type),
                        Number (*convert)(Type, std::uint64_t)) {
  return run_with_status([&] {
    const ColumnRef column_ref =
        require_non_null(save, "the save")->get_column(table, column, first, count);
    const Type type = save->file.schema()[column_ref].type;
    if (!is_supported_type(type)) {
      throw Error(ErrorKind::usage,
                  std::format("{}.{} is of type {}", table, column, get_type_name(type)),
                  is_real(type)           ? "Read it with mka_save_reals"
                  : is_integer_like(type) ? "Read it with mka_save_ints"
                                          : "Read it with mka_save_text",
                  save->file.get_name());
    }
    for (std::size_t index = 0; index < count; ++index)
      require_non_null(out, "the array to fill")[index] =
          convert(type, save->get_cell(column_ref, first + index));
  });
}

}  // namespace

mka_status mka_save_open(mka_save** save, const char* path) {
  return run_with_status([&] {
    *require_non_null(save, "the address for the handle") = nullptr;
    *save = new mka_save(require_non_null(path, "the path"));
  });
}

const mka_save_info* mka_save_contents(const mka_save* save) {
  return save == nullptr ? nullptr : &save->info;
}

mka_status mka_save_verify(mka_save* save) {
  return run_with_status([&] {
    Workers workers(1);
    require_non_null(save, "the save")->file.verify(workers);
  });
}

mka_status mka_save_ints(mka_save* save, const char* table, const char* column, size_t first,
                         size_t count, int64_t* out) {
  return read_numbers(save, table, column, first, count, out, is_integer_like,
                      layout::cell_to_integer);
}

mka_status mka_save_reals(mka_save* save, const char* table, const char* column, size_t first,
                          size_t count, double* out) {
  return read_numbers(save, table, column, first, count, out, is_real, cell_to_real);
}

mka_status mka_save_text(mka_save* save, const char* table, const char* column, size_t row,
                         const char** text, size_t* size) {
  return run_with_status([&] {
    const ColumnRef column_ref =
        require_non_null(save, "the save")->get_column(table, column, row, 1);
    const Type type = save->file.schema()[column_ref].type;
    const std::uint64_t raw = save->get_cell(column_ref, row);
    if (!is_pooled(type) && type != Type::text) {
      save->last_text = save->texts.format(column_ref, raw);
    } else if (const auto contents = save->texts.find_contents(type, raw)) {
      save->last_text = *contents;
    } else {
      throw Error(ErrorKind::damaged,
                  std::format("the contents of {}.{} in row {} are missing", table, column, row),
                  {"Use an older save, or salvage this one", Advice::salvage},
                  save->file.get_name());
    }
    *require_non_null(text, "the address for the text") = save->last_text.c_str();
    if (size != nullptr) *size = save->last_text.size();
  });
}

void mka_save_close(mka_save* save) { delete save; }
