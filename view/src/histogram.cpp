#include "histogram.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <span>
#include <utility>

#include "selection.hpp"

namespace mka::view {
namespace {

constexpr std::size_t max_bins = 24;

/// Rounds `width` up to 1, 2 or 5 times a power of ten.
double round_width(double width) {
  const double power = std::pow(10.0, std::floor(std::log10(width)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (factor * power >= width) return factor * power;
  }
  return 10 * power;
}

class Histogram {
 public:
  Histogram(const LoadedState& state, ColumnRef column, const Rows& rows)
      : state_(state),
        column_(column),
        values_(state.get_values(column)),
        type_(state.get_schema()[column].type) {
    const Cells cells = state.get_cells(column);
    sorted_.reserve(rows.size());
    for (const std::uint32_t row : rows) sorted_.push_back(cells[row]);
    std::ranges::sort(sorted_, {},
                      [this](std::uint64_t raw) { return compute_sort_key(type_, raw); });
  }

  Json build_json() && {
    const bool is_additive = is_quantity(values_, state_.get_schema()[column_]);
    const bool is_ordered = is_additive || type_ == Type::date;
    std::vector<Run> runs = find_most_frequent_runs();
    add_statistic("distinct", std::to_string(distinct_count_));
    if (is_ordered && !sorted_.empty()) add_summary_statistics(is_additive);
    if (!is_ordered || distinct_count_ <= max_bins || !add_range_bins()) {
      if (is_ordered) std::ranges::sort(runs, {}, [](Run run) { return run.data(); });
      for (const Run run : runs) add_value_bin(run);
    }
    return Json::make_object(
        {{"bins", bins_}, {"others", sorted_.size() - binned_count_}, {"facts", statistics_}});
  }

 private:
  /// A contiguous range of `sorted_`.
  using Run = std::span<const std::uint64_t>;

  double to_number(std::uint64_t raw) const { return to_double(type_, raw); }

  /// Returns the runs of the `max_bins` most frequent values, longest first. Also computes
  /// `distinct_count_`.
  std::vector<Run> find_most_frequent_runs() {
    std::vector<Run> runs;
    for (auto first = sorted_.begin(); first != sorted_.end(); ++distinct_count_) {
      const std::uint64_t key = compute_sort_key(type_, *first);
      const auto end = std::find_if(first, sorted_.end(),
                                    [&](auto raw) { return compute_sort_key(type_, raw) != key; });
      const Run run(first, end);
      runs.insert(std::ranges::upper_bound(runs, run.size(), std::greater(), &Run::size), run);
      if (runs.size() > max_bins) runs.pop_back();
      first = end;
    }
    return runs;
  }

  void add_statistic(const std::string& name, const std::string& value) {
    statistics_.push(std::vector{name, value});
  }

  void add_summary_statistics(bool is_additive) {
    add_statistic("minimum", values_.format_value(sorted_.front()));
    add_statistic("median", values_.format_value(sorted_[sorted_.size() / 2]));
    add_statistic("maximum", values_.format_value(sorted_.back()));
    if (!is_additive) return;
    double total = 0;
    for (const std::uint64_t raw : sorted_) total += to_number(raw);
    add_statistic("mean", std::format("{:.7g}", total / static_cast<double>(sorted_.size())));
    add_statistic("total", format_rounded(total));
  }

  void add_bin(const std::string& label, Run run, const std::vector<std::string>& filters) {
    bins_.push(Json::make_object({{"label", label}, {"count", run.size()}, {"filters", filters}}));
    binned_count_ += run.size();
  }

  void add_value_bin(Run run) {
    const std::string name = state_.get_target_name(column_, run[0]);
    const std::string text = values_.format_value(run[0]);
    add_bin(name.empty() ? text : name + ' ' + text, run,
            {format_filter(state_, column_, "=", run[0])});
  }

  /// Adds bins of equal width, which exclude infinities and NaNs. Returns false, and adds none, if
  /// there is no finite value or doubles cannot resolve the width.
  bool add_range_bins() {
    const auto is_finite = [this](std::uint64_t raw) { return std::isfinite(to_number(raw)); };
    auto first = std::ranges::find_if(sorted_, is_finite);
    const auto last = std::find_if_not(first, sorted_.end(), is_finite);
    if (first == last) return false;
    const double width = round_width(to_number(last[-1]) / max_bins - to_number(*first) / max_bins);
    const double start = std::floor(to_number(*first) / width);
    if (!std::isnormal(width) || std::abs(start) > 1e11) return false;
    for (int bin = 0; first != last; ++bin) {
      const double low = (start + bin) * width;
      const double high = (start + bin + 1) * width;
      const auto end =
          std::partition_point(first, last, [&](auto raw) { return to_number(raw) < high; });
      const Run run(first, end);
      std::vector<std::string> filters;
      if (!run.empty()) {
        filters = {format_filter(state_, column_, ">=", run.front()),
                   format_filter(state_, column_, "<=", run.back())};
      }
      add_bin(type_ == Type::date ? "from " + values_.format_value(static_cast<std::uint32_t>(
                                                  static_cast<std::int64_t>(low)))
                                  : format_rounded(low) + " to " + format_rounded(high),
              run, filters);
      first = end;
    }
    return true;
  }

  const LoadedState& state_;
  ColumnRef column_;
  ColumnValues values_;
  Type type_;
  std::vector<std::uint64_t> sorted_;
  std::size_t distinct_count_ = 0;
  std::size_t binned_count_ = 0;
  Json bins_ = Json::make_array();
  Json statistics_ = Json::make_array();
};

}  // namespace

Json create_histogram_json(const LoadedState& state, ColumnRef column, const Rows& rows) {
  return Histogram(state, column, rows).build_json();
}

std::string format_rounded(double number) { return std::format("{:.12g}", number); }

}  // namespace mka::view
