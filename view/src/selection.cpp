#include "selection.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cmath>
#include <compare>
#include <format>
#include <functional>
#include <limits>
#include <mka/detail/sort.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/error.hpp>
#include <mka/internal/state/element_names.hpp>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace mka::view {
namespace {

using CellPredicate = std::function<bool(std::uint64_t raw)>;

struct Operator {
  std::string_view token;
  bool accepts_less = false;
  bool accepts_equal = false;
  bool accepts_greater = false;
};

constexpr std::string_view contains_token = " ~ ";
constexpr std::array<Operator, 7> filter_operators{
    {{.token = " = ", .accepts_equal = true},
     {.token = " != ", .accepts_less = true, .accepts_greater = true},
     {.token = " < ", .accepts_less = true},
     {.token = " <= ", .accepts_less = true, .accepts_equal = true},
     {.token = " > ", .accepts_greater = true},
     {.token = " >= ", .accepts_equal = true, .accepts_greater = true},
     {.token = contains_token}}};

struct Filter {
  ColumnRef column;
  Operator operation;
  std::string value;

  bool accepts_ordering(std::strong_ordering order) const {
    if (std::is_eq(order)) return operation.accepts_equal;
    return std::is_lt(order) ? operation.accepts_less : operation.accepts_greater;
  }
};

Filter parse_filter(const Schema& schema, std::size_t table, const std::string& text) {
  const std::size_t end = std::min(text.find(' '), text.size());
  for (const Operator& operation : filter_operators) {
    if (!text.substr(end).starts_with(operation.token)) continue;
    return {schema.column_named(schema.tables[table].name, text.substr(0, end)), operation,
            text.substr(end + operation.token.size())};
  }
  throw Error(ErrorKind::usage, std::format("'{}' is not a valid filter", text),
              "Write it as 'size >= 10'");
}

/// Caches the result of `predicate` per raw value, for predicates that look up text.
CellPredicate memoize_predicate(CellPredicate predicate) {
  return [predicate = std::move(predicate),
          cache = std::unordered_map<std::uint64_t, bool>()](std::uint64_t raw) mutable {
    const auto [entry, is_new] = cache.try_emplace(raw);
    if (is_new) entry->second = predicate(raw);
    return entry->second;
  };
}

CellPredicate create_predicate(const LoadedState& state, const Filter& filter) {
  const ColumnInfo& info = state.get_schema()[filter.column];
  const ColumnValues values = state.get_values(filter.column);
  if (filter.operation.token == contains_token) {
    const CellPredicate contains = [&state, filter, values](std::uint64_t raw) {
      const auto& classic_locale = std::locale::classic();
      return boost::icontains(values.format_value(raw), filter.value, classic_locale) ||
             boost::icontains(state.get_target_name(filter.column, raw), filter.value,
                              classic_locale);
    };
    return is_quantity(values, info) ? contains : memoize_predicate(contains);
  }
  if (values.is_textual()) {
    return memoize_predicate([filter, values](std::uint64_t raw) {
      return filter.accepts_ordering(values.format_value(raw).compare(filter.value) <=> 0);
    });
  }
  StringPool unused;
  const std::string value = boost::trim_copy(filter.value, std::locale::classic());
  if (const auto bound = parse_cell_text(state.get_schema(), filter.column, value, unused)) {
    return
        [filter, type = info.type, key = compute_sort_key(info.type, *bound)](std::uint64_t raw) {
          return filter.accepts_ordering(compute_sort_key(type, raw) <=> key);
        };
  }
  if (info.target.empty()) {
    throw Error(ErrorKind::usage,
                std::format("'{}' is not a valid value for column '{}' of type {}", filter.value,
                            info.name, get_type_name(info.type)),
                "Remove that filter, and write the value in the format that the column displays");
  }
  return memoize_predicate([&state, filter](std::uint64_t raw) {
    return filter.accepts_ordering(
        state.get_target_name(filter.column, raw).compare(filter.value) <=> 0);
  });
}

/// Maps each raw value in `rows` to its rank in the lexicographic order of the values' texts.
std::unordered_map<std::uint64_t, std::uint64_t> rank_by_text(const ColumnValues& values,
                                                              Cells cells, const Rows& rows) {
  std::unordered_map<std::uint64_t, std::uint64_t> ranks;
  std::vector<std::pair<std::string, std::uint64_t>> texts;
  for (const std::uint32_t row : rows) {
    if (ranks.try_emplace(cells[row]).second)
      texts.emplace_back(values.format_value(cells[row]), cells[row]);
  }
  std::ranges::sort(texts);
  for (std::size_t rank = 0; rank < texts.size(); ++rank) ranks[texts[rank].second] = rank;
  return ranks;
}

void sort_rows(const LoadedState& state, ColumnRef column, bool is_descending, Rows& rows) {
  const Cells cells = state.get_cells(column);
  const ColumnValues values = state.get_values(column);
  const Type type = state.get_schema()[column].type;
  const auto ranks = rank_by_text(values, cells, values.is_textual() ? rows : Rows());
  // Storing each key with its row avoids a cache miss per comparison.
  std::vector<std::pair<std::uint64_t, std::uint32_t>> keyed;
  keyed.reserve(rows.size());
  for (const std::uint32_t row : rows) {
    const std::uint64_t key =
        ranks.empty() ? compute_sort_key(type, cells[row]) : ranks.at(cells[row]);
    keyed.emplace_back(is_descending ? ~key : key, row);
  }
  std::ranges::sort(keyed);
  std::ranges::transform(keyed, rows.begin(), [](const auto& pair) { return pair.second; });
}

}  // namespace

std::uint64_t compute_sort_key(Type type, std::uint64_t raw) {
  if (!is_signed(type) && !is_float(type)) return raw;
  std::int64_t value = sign_extend(type, raw);
  if (is_float(type)) {
    const double number = to_double(type, raw);
    value = std::isnan(number) ? std::numeric_limits<std::int64_t>::max()
                               : compute_total_order_key(number);
  }
  return static_cast<std::uint64_t>(value) ^ std::uint64_t{1} << 63;
}

std::string format_filter(const LoadedState& state, ColumnRef column, std::string_view comparison,
                          std::uint64_t raw) {
  return std::format("{} {} {}", state.get_schema()[column].get_stable_name(), comparison,
                     format_element_cell(state.get_schema(), column, raw)
                         .value_or(state.get_values(column).format_value(raw)));
}

Rows select_rows(const LoadedState& state, const RowSelection& selection, const Request& request) {
  const Schema& schema = state.get_schema();
  Rows rows(state.get_snapshot().rows(selection.table));
  std::iota(rows.begin(), rows.end(), 0);
  for (const std::string& text : selection.filters) {
    const Filter filter = parse_filter(schema, selection.table, text);
    const CellPredicate predicate = create_predicate(state, filter);
    const Cells cells = state.get_cells(filter.column);
    std::size_t visited_count = 0;
    std::erase_if(rows, [&](std::uint32_t row) {
      if (++visited_count % chunk_rows == 0)
        request.report_progress("Filtering", visited_count, rows.size());
      return !predicate(cells[row]);
    });
  }
  if (!selection.sort_column.empty()) {
    const ColumnRef column =
        schema.column_named(schema.tables[selection.table].name, selection.sort_column);
    sort_rows(state, column, selection.is_descending, rows);
  }
  return rows;
}

}  // namespace mka::view
