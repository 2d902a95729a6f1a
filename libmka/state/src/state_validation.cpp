#include <algorithm>
#include <format>
#include <functional>
#include <mka/detail/isa.hpp>
#include <mka/error.hpp>
#include <mka/internal/chunk_reader.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <mka/state/view.hpp>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace mka {
namespace {

using Values = std::span<const std::uint64_t>;

class StateValidator {
 public:
  explicit StateValidator(const StateView& view) : view_(view), schema_(view.schema()) {
    for (std::size_t table = 0; table < schema_.tables.size(); ++table) {
      tables_[schema_.tables[table].name] = table;
    }
  }

  std::optional<ValidationError> validate() {
    check_clock();
    check_text();
    live_generations_.resize(schema_.tables.size());
    for (std::size_t table = 0; table < schema_.tables.size() && !error_; ++table) {
      if (schema_.tables[table].kind == TableKind::dynamic) check_slots(table);
    }
    for (std::size_t table = 0; table < schema_.tables.size() && !error_; ++table) {
      const TableInfo& info = schema_.tables[table];
      for (std::size_t column = 0; column < info.columns.size(); ++column) {
        check_targets({table, column});
      }
      if (!info.row_names.empty() && info.row_names.size() != view_.rows(table)) {
        report_error({table, 0}, 0,
                     "is in a table whose row count differs from its number of row names");
      }
      if (info.is_keyed()) check_keys(table);
      if (info.kind == TableKind::described) check_described(table);
      if (const auto key = info.find_group_key()) check_groups({table, *key});
    }
    return error_;
  }

 private:
  void report_error(ColumnRef column, std::size_t row, std::string_view cause) {
    if (error_) return;
    error_ = {column, row,
              std::format("{} at row {} {}", schema_.format_column_name(column), row, cause)};
  }

  /// Reports the first cell of `column` for which `is_valid` returns false.
  template <class Cell, class Test>
  void check_cells(ColumnRef column, std::string_view cause, const Test& is_valid) {
    const std::size_t rows = view_.rows(column.table);
    for (std::size_t chunk = 0; chunk < count_chunks(rows) && !error_; ++chunk) {
      const RowRange range = get_chunk_range(rows, chunk);
      const std::byte* cells = reader_.read(view_, column, range);
      for (std::size_t row = 0; row < range.size(); ++row) {
        if (!is_valid(load_cell(cells, sizeof(Cell), row)))
          return report_error(column, range.first + row, cause);
      }
    }
  }

  /// A vectorised `check_cells` for 4-byte cells, where `is_valid` takes a cell and its
  /// predecessor. Such columns are the longest, and every save and load validates them.
  template <class Test>
  void check_refs(ColumnRef column, std::string_view cause, const Test& is_valid) {
    const std::size_t rows = view_.rows(column.table);
    std::uint32_t last = 0;
    unsigned invalid_mask = 0;
    for (std::size_t chunk = 0; chunk < count_chunks(rows) && !error_; ++chunk) {
      const RowRange range = get_chunk_range(rows, chunk);
      const std::span cells(
          reinterpret_cast<const std::uint32_t*>(reader_.read(view_, column, range)), range.size());
      run_with_active_isa([&] {
        unsigned found = is_valid(cells[0], last) ? 0 : 1;
        for (std::size_t row = 1; row < cells.size(); ++row)
          found |= is_valid(cells[row], cells[row - 1]) ? 0 : 1;
        invalid_mask = found;
      });
      for (std::size_t row = 0; invalid_mask != 0; ++row) {
        if (!is_valid(cells[row], row == 0 ? last : cells[row - 1]))
          return report_error(column, range.first + row, cause);
      }
      last = cells.back();
    }
  }

  void check_clock() {
    try {
      read_clock(view_);
    } catch (const Error& error) {
      error_ = {{tables_.at(clock_table), 0}, 0, error.cause()};
    }
  }

  void check_text() {
    if (!tables_.contains(text_table)) return;
    const ColumnRef bytes{tables_.at(text_table), 0};
    text_.resize(view_.rows(bytes.table));
    copy_cells(view_, bytes, {0, text_.size()}, text_.data());
    if (text_.empty() || text_.front() != std::byte{0} || text_.back() != std::byte{0}) {
      report_error(bytes, 0, "must start and end with a zero byte");
    }
  }

  /// Checks that each slot of `table` is listed exactly once, as live or as free.
  void check_slots(std::size_t table) {
    const std::string& name = schema_.tables[table].name;
    const ColumnRef slots{tables_.at(name + "@slots"), 0};
    const ColumnRef free{tables_.at(name + "@free"), 0};
    auto& generations = live_generations_[table];
    check_cells<std::uint32_t>(slots, "is zero", [&](std::uint64_t generation) {
      generations.push_back(get_id_generation(generation));
      return generation != 0;
    });
    std::vector<bool> seen(generations.size());
    const auto claim_slot = [&](std::uint64_t slot) {
      if (slot >= seen.size() || seen[slot]) return false;
      seen[slot] = true;
      return true;
    };
    check_cells<std::uint64_t>({table, 0}, "is a duplicate id, or was never allocated",
                               [&](std::uint64_t id) {
                                 return claim_slot(get_id_slot(id)) &&
                                        generations[get_id_slot(id)] == get_id_generation(id);
                               });
    check_cells<std::uint32_t>(free, "is live, listed twice or out of range",
                               [&](std::uint64_t slot) {
                                 if (!claim_slot(slot)) return false;
                                 generations[slot] = 0;
                                 return true;
                               });
    const auto unclaimed_slot =
        static_cast<std::size_t>(std::find(seen.begin(), seen.end(), false) - seen.begin());
    if (unclaimed_slot < seen.size())
      report_error(slots, unclaimed_slot, "is neither live nor free");
  }

  void check_targets(ColumnRef column) {
    const ColumnInfo& info = schema_[column];
    if (info.type == Type::text) {
      check_cells<std::uint32_t>(
          column, "is not the offset of a string in the text table", [&](std::uint64_t offset) {
            return offset == 0 || (offset < text_.size() && text_[offset - 1] == std::byte{0});
          });
    }
    if (info.type != Type::ref && info.on_delete == OnDelete::keep) return;
    const std::size_t target = tables_.at(info.target);
    const std::size_t rows = view_.rows(target);
    const std::string cause = std::format("points at nothing in {}", info.target);
    if (info.type == Type::ref) {
      const auto end = static_cast<std::uint32_t>(std::min(rows, max_rows));
      return check_refs(column, cause,
                        [end](std::uint32_t row, std::uint32_t /*before*/) { return row < end; });
    }
    const bool is_fixed = schema_.tables[target].kind == TableKind::fixed;
    const bool is_nullable = !schema_.tables[column.table].is_keyed();
    const auto& generations = live_generations_[target];
    check_cells<std::uint64_t>(column, cause, [&](std::uint64_t id) {
      const std::size_t slot = get_id_slot(id);
      if (get_id_generation(id) == 0) return id == 0 && is_nullable;
      if (is_fixed) return slot < rows && get_id_generation(id) == 1;
      return slot < generations.size() && generations[slot] == get_id_generation(id);
    });
  }

  void check_keys(std::size_t table) {
    const TableInfo& info = schema_.tables[table];
    const bool is_world_variable = info.kind == TableKind::variable && info.owner.empty();
    std::pair<std::uint64_t, std::uint64_t> last;
    for_each_row(view_, table, info.get_key_column_count(), [&](std::size_t row, Values values) {
      const std::pair key{values.front(), values.back()};
      if (row > 0 && key <= last) report_error({table, 0}, row, "is out of order, or a duplicate");
      if (is_world_variable && key.first != 0)
        report_error({table, 0}, row, "must be 0 in a variable of the world");
      if (info.variable == VariableKind::list && row > 0 && key.first == last.first &&
          key.second != last.second + 1) {
        report_error({table, 1}, row, "leaves a gap in its list");
      }
      last = key;
    });
  }

  void check_described(std::size_t table) {
    const TableInfo& info = schema_.tables[table];
    for (std::size_t column = 0; column < info.columns.size(); ++column) {
      const Type type = info.columns[column].type;
      if (type == Type::boolean) {
        check_cells<std::uint8_t>({table, column}, "is neither true nor false",
                                  [](std::uint64_t raw) { return raw <= 1; });
      } else if (is_pooled(type)) {
        check_cells<std::uint64_t>(
            {table, column}, "refers to contents that are missing from the string table",
            [&](std::uint64_t raw) { return formatter_.find_contents(type, raw).has_value(); });
      } else if (!info.columns[column].target.empty()) {
        check_links({table, column});
      }
    }
    if (info.keys == 0) return;
    const std::vector<RowKey> keys = read_row_keys(view_, table);
    std::vector<std::size_t> order(keys.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    const auto get_key = [&](std::size_t row) { return keys[row]; };
    if (!std::ranges::is_sorted(keys)) std::ranges::stable_sort(order, {}, get_key);
    const auto duplicate = std::ranges::adjacent_find(order, {}, get_key);
    if (duplicate != order.end())
      report_error({table, info.keys - 1}, duplicate[1], "is a duplicate key");
  }

  void check_links(ColumnRef column) {
    const std::size_t target = tables_.at(schema_[column].target);
    const Type type = get_linked_type(schema_, column);
    std::vector<RowKey> keys = read_row_keys(view_, target);
    std::ranges::sort(keys);
    check_cells<std::uint64_t>(
        column, "points at nothing in " + schema_[column].target, [&](std::uint64_t link) {
          const std::uint64_t raw = get_linked_id(link) & get_cell_mask(type);
          return link == 0 || (link == make_link_from_cell(type, raw) &&
                               std::ranges::binary_search(keys, RowKey{raw, 0}));
        });
  }

  void check_groups(ColumnRef key) {
    constexpr std::string_view cause = "is out of order";
    if (schema_.tables[key.table].kind == TableKind::fixed) {
      return check_refs(key, cause, std::greater_equal());
    }
    const std::size_t rows = view_.rows(key.table);
    std::pair<std::uint64_t, std::uint64_t> last;
    for (std::size_t chunk = 0; chunk < count_chunks(rows); ++chunk) {
      const RowRange range = get_chunk_range(rows, chunk);
      const auto groups = read_cells(view_, key, range);
      const auto ids = read_cells(view_, {key.table, 0}, range);
      for (std::size_t row = 0; row < range.size(); ++row) {
        const std::pair sort_key{groups[row], ids[row]};
        if (sort_key <= last) return report_error(key, range.first + row, cause);
        last = sort_key;
      }
    }
  }

  const StateView& view_;
  const Schema& schema_;
  std::unordered_map<std::string_view, std::size_t> tables_;
  std::vector<std::vector<std::uint32_t>> live_generations_;  // By table and slot. 0 if dead.
  std::vector<std::byte> text_;
  CellFormatter formatter_{view_};
  ChunkReader reader_;
  std::optional<ValidationError> error_;
};

}  // namespace

std::optional<ValidationError> find_validation_error(const StateView& view) {
  return StateValidator(view).validate();
}

void require_valid_state(const StateView& view) {
  if (const auto validation_error = find_validation_error(view)) {
    throw Error(ErrorKind::damaged, validation_error->cause,
                {"Use an older save, or salvage this one", Advice::salvage});
  }
}

}  // namespace mka
