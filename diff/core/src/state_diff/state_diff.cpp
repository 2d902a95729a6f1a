#include <algorithm>
#include <array>
#include <mka/diff/state_diff.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/rows.hpp>
#include <utility>

#include "state_diff/row_alignment.hpp"
#include "state_diff/row_matcher.hpp"
#include "state_diff/state_pair.hpp"

namespace mka {
namespace {

using CellFormatterPair = std::array<CellFormatter, 2>;

/// Lists the differences between the matched rows of one table.
class TableComparer {
 public:
  TableComparer(const diff::StatePair& states, const CellFormatterPair& formatters,
                diff::RowMatcher& matcher, const diff::TablePair& table, std::size_t max_details)
      : states_(states),
        formatters_(formatters),
        matcher_(matcher),
        table_(table),
        info_(states.get_info(table, 0)),
        match_(matcher.match_table(table)),
        max_details_(max_details),
        result_{.name = info_.name, .is_aligned = match_.is_aligned} {}

  TableDifference compare() && {
    add_unmatched_rows(0);
    add_unmatched_rows(1);
    for (const diff::ColumnPair& column : table_.columns) {
      if (column[0].column >= count_identifying_columns(info_)) compare_column(column);
    }
    const bool has_equal_rows =
        result_.columns.empty() && result_.only_in_a + result_.only_in_b == 0;
    for (const diff::ContainerPair& container : match_.containers)
      compare_order(container, has_equal_rows);
    return std::move(result_);
  }

 private:
  RowDifference describe_row(std::optional<std::size_t> row_a,
                             std::optional<std::size_t> row_b) const {
    const std::size_t side = row_a ? 0 : 1;
    const std::size_t row = row_a.value_or(row_b.value_or(0));
    const StateView& state = states_.get_view(side);
    const std::size_t table = table_.tables[side];
    return {.column = {},
            .key = format_row_identity(state, formatters_[side], table,
                                       read_row_identity(state, table, row)),
            .row_a = row_a,
            .row_b = row_b,
            .label = format_row_label(state, formatters_[side], table, row)};
  }

  void add_unmatched_rows(std::size_t side) {
    const std::size_t first = match_.is_by_index ? states_.get_row_count(table_, 1 - side) : 0;
    const std::size_t end = states_.get_row_count(table_, side);
    for (std::size_t row = first; row < end; ++row) {
      if (!match_.is_by_index && match_.rows[side][row] != no_row) continue;
      if (++(side == 0 ? result_.only_in_a : result_.only_in_b) > max_details_) continue;
      result_.details.push_back(side == 0 ? describe_row(row, {}) : describe_row({}, row));
    }
  }

  void compare_column(const diff::ColumnPair& column) {
    const ColumnInfo& info = states_.get_info(column, 0);
    const diff::CellTranslator translator = matcher_.create_translator(column);
    std::size_t cell_count = 0;
    const auto compare_cells = [&](std::size_t row_a, std::uint64_t a, std::size_t row_b,
                                   std::uint64_t b) {
      if (translator.is_identity() ? a == b : translator.are_equal(a, b)) return;
      if (++cell_count > max_details_) return;
      RowDifference& detail = result_.details.emplace_back(describe_row(row_a, row_b));
      detail.column = info.name;
      detail.a = formatters_[0].format(column[0], a);
      detail.b = formatters_[1].format(column[1], b);
    };
    if (match_.is_by_index && translator.is_identity()) {
      const std::size_t width = get_cell_width(info.type);
      states_.for_each_unequal_chunk(column, [&](RowRange rows, const auto* a, const auto* b) {
        for (std::size_t offset = 0; offset < rows.size(); ++offset) {
          compare_cells(rows.first + offset, load_cell(a, width, offset), rows.first + offset,
                        load_cell(b, width, offset));
        }
        return true;
      });
    } else {
      const std::vector<std::uint64_t> a = states_.read_column(column, 0);
      const std::vector<std::uint64_t> b = states_.read_column(column, 1);
      for (std::size_t row = 0; row < a.size(); ++row) {
        const std::size_t other = match_.is_by_index ? row : match_.rows[0][row];
        if (other < b.size()) compare_cells(row, a[row], other, b[other]);
      }
    }
    if (cell_count > 0) result_.columns.push_back({info.name, cell_count});
  }

  void compare_order(const diff::ContainerPair& container, bool has_equal_rows) {
    const RowRange a = container[0];
    const auto rows = std::span(match_.rows[0]).subspan(a.first, a.size());
    const auto has_moved = [&](std::size_t offset) {
      return rows[offset] != container[1].first + offset;
    };
    for (std::size_t offset = 0; has_equal_rows && offset < rows.size(); ++offset) {
      if (has_moved(offset)) ++result_.moved_row_count;
    }
    // The engine reorders its tables whenever it deletes or regroups an entity.
    if (info_.kind != TableKind::described) return;
    for (const std::size_t offset : diff::find_reordered_rows(rows)) {
      if (!has_equal_rows) ++result_.reordered_row_count;
      if ((!has_equal_rows || has_moved(offset)) && result_.reordered_rows.size() < max_details_)
        result_.reordered_rows.push_back(describe_row(a.first + offset, rows[offset]));
    }
  }

  const diff::StatePair& states_;
  const CellFormatterPair& formatters_;
  diff::RowMatcher& matcher_;
  const diff::TablePair& table_;
  const TableInfo& info_;
  const diff::RowMatch& match_;
  std::size_t max_details_;
  TableDifference result_;
};

}  // namespace

StateDiff diff_states(const StateView& a, const StateView& b, const StateDiffOptions& options) {
  a.synchronize();
  b.synchronize();
  StateDiff result;
  diff::StatePair states(a, b, options, result.schema_notes);
  diff::RowMatcher matcher(states);
  const CellFormatterPair formatters{CellFormatter(a), CellFormatter(b)};
  for (const diff::TablePair& table : states.get_tables()) {
    if (states.get_info(table, 0).kind == TableKind::text) {
      if (const diff::TextInterner* texts = states.get_text_interner())
        result.tables.push_back(texts->compare(options.details_per_column));
      continue;
    }
    TableDifference found =
        TableComparer(states, formatters, matcher, table, options.details_per_column).compare();
    if (found.only_in_a + found.only_in_b + found.moved_row_count + found.columns.size() > 0)
      result.tables.push_back(std::move(found));
  }
  return result;
}

}  // namespace mka
