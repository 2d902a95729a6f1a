// A long array is stored as a table with a row for each element, or as such a list in each row of
// its owner. When its dimensions or their names change, each stored row moves to the position of
// its indices, together with its lists and the pointers to it. The other positions become new
// rows.

#include <algorithm>
#include <format>
#include <functional>
#include <mka/state/rows.hpp>
#include <numeric>

#include "migrate/index_matcher.hpp"
#include "migrate/list_rows.hpp"
#include "migrate/numberings.hpp"
#include "schema_queries.hpp"

namespace mka::migrate {
namespace {

/// Returns the ranges of the rows of `table` that have one owner each.
std::vector<RowRange> list_owner_ranges(const StateView& state, std::size_t table) {
  const TableInfo& info = state.schema().tables[table];
  const std::size_t row_count = state.rows(table);
  std::vector<bool> is_first(row_count, false);
  for (std::size_t key = 0; !info.owner.empty() && key + 1 < info.keys; ++key) {
    const auto cells = read_cells(state, {table, key}, {0, row_count});
    for (std::size_t row = 1; row < row_count; ++row) {
      if (cells[row] != cells[row - 1]) is_first[row] = true;
    }
  }
  std::vector<RowRange> ranges;
  for (std::size_t row = 0; row < row_count; ++row) {
    if (row == 0 || is_first[row]) ranges.push_back({row, row});
    ++ranges.back().end;
  }
  return ranges;
}

/// Makes row `i` of `table` the former row `sources[i]`, or zeros for `no_row`. `set_keys(i)` then
/// sets its keys. Lists follow their owners.
void rearrange_rows(Snapshot& state, std::size_t table, std::vector<std::size_t> sources,
                    const std::function<void(std::size_t row)>& set_keys) {
  std::vector<RowIdentity> stored_identities;
  for (const std::size_t source : sources)
    stored_identities.push_back(source == no_row ? RowIdentity()
                                                 : read_row_identity(state, table, source));
  std::ranges::replace(sources, no_row, state.rows(table));
  state.resize(table, state.rows(table) + 1);
  state.select_rows(table, sources);
  for (std::size_t row = 0; row < sources.size(); ++row) set_keys(row);

  for (std::size_t list = 0; list < state.schema().tables.size(); ++list) {
    const TableInfo& info = state.schema().tables[list];
    if (info.kind != TableKind::described || info.owner != state.schema().tables[table].name)
      continue;
    std::map<RowIdentity, RowRange> ranges;
    for (const RowRange range : list_owner_ranges(state, list)) {
      RowIdentity owner = read_row_identity(state, list, range.first);
      owner.pop_back();
      ranges.emplace(std::move(owner), range);
    }
    std::vector<std::size_t> list_sources;
    std::vector<std::size_t> owner_rows;
    for (std::size_t row = 0; row < sources.size(); ++row) {
      const auto found = ranges.find(stored_identities[row]);
      if (found == ranges.end()) continue;
      for (std::size_t source = found->second.first; source < found->second.end; ++source)
        list_sources.push_back(source);
      owner_rows.resize(list_sources.size(), row);
    }
    rearrange_rows(state, list, std::move(list_sources), [&](std::size_t row) {
      const RowIdentity owner = read_row_identity(state, table, owner_rows[row]);
      for (std::size_t key = 0; key < owner.size(); ++key) state.set({list, key}, row, owner[key]);
    });
  }
}

class ArrayMatcher {
 public:
  ArrayMatcher(Snapshot& state, std::size_t table, const TableInfo& current,
               const Definition& rules, Problems& problems)
      : state_(state), table_(table), current_(current), rules_(rules), problems_(problems) {}

  /// Returns which rows are new, or nothing if no row moves.
  std::optional<std::vector<bool>> match_elements() {
    const TableInfo& info = state_.schema().tables[table_];
    stored_ = info.dimensions;
    if (stored_.empty()) assume_dimensions();
    if (stored_.size() != current_.dimensions.size()) {
      problems_.add(std::format("the array {} had {} dimensions and has {}", info.name,
                                stored_.size(), current_.dimensions.size()),
                    "give the new array another name, and fill it in a migration");
      return std::nullopt;
    }
    for (std::size_t dimension = 0; dimension < stored_.size(); ++dimension) {
      matchers_.emplace_back(stored_[dimension].names, current_.dimensions[dimension].names,
                             rules_.value_renames);
    }
    const std::size_t problem_count = problems_.causes.size();
    for (const RowRange range : list_owner_ranges(state_, table_)) {
      match_range(range);
      if (problems_.causes.size() > problem_count) return std::nullopt;
    }
    std::vector<std::size_t> identity(state_.rows(table_));
    std::iota(identity.begin(), identity.end(), 0);
    if (sources_ == identity) return std::nullopt;
    remap_pointers();
    rearrange_rows(state_, table_, sources_, [&](std::size_t row) {
      for (std::size_t key = 0; key < info.keys; ++key)
        state_.set({table_, key}, row, keys_[row * info.keys + key]);
    });
    std::vector<bool> is_new;
    for (const std::size_t source : sources_) is_new.push_back(source == no_row);
    return is_new;
  }

 private:
  /// Before format 3, and for an ordinary sequence, only the number of rows is known.
  void assume_dimensions() {
    stored_ = current_.dimensions;
    stored_.front().length = 0;
    for (std::size_t dimension = 0; dimension < stored_.size(); ++dimension) {
      const FormerNumbering* declared = find_former_numbering(rules_, get_path(dimension));
      stored_[dimension].names = declared == nullptr ? EnumNames() : declared->names;
    }
  }

  std::string get_path(std::size_t dimension) const {
    std::string path = current_.name;
    for (std::size_t outer = 0; outer < dimension; ++outer) path += "[]";
    return path;
  }

  /// Returns the current index for each of `stored_length` indices, or `no_row` if it was removed.
  /// `length` is the current length, or 0 for a sequence, whose new length it then becomes.
  std::vector<std::size_t> match_indices(std::size_t dimension, std::size_t stored_length,
                                         std::size_t& length) {
    const EnumNames& stored_names = stored_[dimension].names;
    const EnumNames& names = current_.dimensions[dimension].names;
    std::vector<std::size_t> indices(stored_length);
    std::iota(indices.begin(), indices.end(), 0);
    if (stored_names.empty() || names.empty()) {
      if (length == 0) length = stored_length;
      check_unnamed_length(rules_, get_path(dimension), stored_length, length, !names.empty(),
                           problems_);
      return indices;
    }
    const auto translate_index = [&](std::size_t index) {
      const std::string name = matchers_[dimension].get_stored_name(index);
      if (name.empty()) return index;
      const EnumValue* current = matchers_[dimension].find_current(name);
      const std::int64_t translated = current == nullptr ? -1 : current->number;
      return translated < 0 || translated >= std::int64_t{max_named_rows}
                 ? no_row
                 : static_cast<std::size_t>(translated);
    };
    std::ranges::transform(indices, indices.begin(), translate_index);
    if (length == 0) {
      // A sequence that had an element for each value, with or without a final `count`, still does.
      const auto stored_end = static_cast<std::int64_t>(stored_length);
      if (stored_end == stored_names.back().number && translate_index(stored_length) != no_row) {
        length = translate_index(stored_length);
      } else if (stored_end - 1 == stored_names.back().number) {
        length = static_cast<std::size_t>(
            std::clamp<std::int64_t>(names.back().number, 0, max_named_rows) + 1);
      }
      for (const std::size_t index : indices)
        length = std::max(length, index == no_row ? 0 : index + 1);
    }
    std::ranges::replace_if(indices, [&](std::size_t index) { return index >= length; }, no_row);
    return indices;
  }

  void match_range(RowRange range) {
    const std::size_t inner_count = multiply_lengths(std::span(stored_).subspan(1));
    const std::size_t current_count = multiply_lengths(current_.dimensions);
    const bool is_resized_by_migration = stored_.front().length != 0 &&
                                         range.size() != inner_count * stored_.front().length &&
                                         range.size() == current_count;
    if (is_resized_by_migration || range.size() % inner_count != 0) {
      // The stored shape is unknown, so the rows are unchanged, and the restore checks their count.
      std::vector<std::size_t> sources(range.size());
      std::iota(sources.begin(), sources.end(), range.first);
      return append_rows(range, sources);
    }
    std::vector<std::vector<std::size_t>> indices;
    std::vector<std::size_t> lengths;
    std::size_t element_count = 1;
    for (std::size_t dimension = 0; dimension < stored_.size(); ++dimension) {
      lengths.push_back(current_.dimensions[dimension].length);
      indices.push_back(match_indices(
          dimension, dimension == 0 ? range.size() / inner_count : stored_[dimension].length,
          lengths.back()));
      element_count *= lengths.back();
    }
    if (!problems_.causes.empty()) return;
    if (sources_.size() + element_count > 64 * state_.rows(table_) + max_named_rows) {
      return problems_.add(std::format("the array {} has grown from {} to {} elements, which is "
                                       "too much for automatic resizing",
                                       current_.name, range.size(), element_count),
                           "resize it in a migration");
    }
    std::vector<std::size_t> sources(element_count, no_row);
    for (std::size_t row = range.first; row < range.end; ++row) {
      const std::size_t position = find_position(row, row - range.first, indices, lengths, sources);
      if (position != no_row) sources[position] = row;
    }
    append_rows(range, sources);
  }

  /// Returns the current position of `row`, which was at `stored_position`, or `no_row`.
  std::size_t find_position(std::size_t row, std::size_t stored_position,
                            const std::vector<std::vector<std::size_t>>& indices,
                            std::span<const std::size_t> lengths,
                            std::span<const std::size_t> sources) {
    std::size_t position = 0;
    std::size_t stride = 1;
    for (std::size_t dimension = indices.size(); dimension-- > 0;) {
      const std::size_t stored_index = stored_position % indices[dimension].size();
      stored_position /= indices[dimension].size();
      if (indices[dimension][stored_index] == no_row) {
        require_droppable(row, dimension, stored_index);
        return no_row;
      }
      position += indices[dimension][stored_index] * stride;
      stride *= lengths[dimension];
    }
    if (sources[position] == no_row || is_empty_row(sources[position])) return position;
    if (!is_empty_row(row)) {
      problems_.add(std::format("two elements of {} with nonzero values map to the same index",
                                current_.name),
                    "add them up in a migration, and set one to zero");
    }
    return no_row;
  }

  bool is_empty_row(std::size_t row) {
    if (is_used_.empty()) is_used_ = find_used_rows(state_, table_);
    return !is_used_[row];
  }

  void require_droppable(std::size_t row, std::size_t dimension, std::size_t stored_index) {
    if (is_empty_row(row)) return;
    std::string name = matchers_[dimension].get_stored_name(stored_index);
    if (name.empty()) name = std::to_string(stored_index);
    if (is_within_dropped_element(rules_, std::format("{}[{}]", get_path(dimension), name))) return;
    problems_.add(
        std::format("the array {} has a value for {}, which is no longer one of its indices",
                    current_.name, name),
        std::format("declare {} or {}", format_api_call(rules_, ApiCall::rename_value, name),
                    format_api_call(rules_, ApiCall::drop_row, current_.name, name)));
  }

  /// Appends the rows of one owner, whose stored rows are `range`.
  void append_rows(RowRange range, std::span<const std::size_t> sources) {
    const std::size_t key_count = state_.schema().tables[table_].keys;
    for (std::size_t position = 0; position < sources.size(); ++position) {
      sources_.push_back(sources[position]);
      for (std::size_t key = 0; key < key_count; ++key)
        keys_.push_back(key + 1 == key_count ? position : state_.get({table_, key}, range.first));
    }
  }

  void remap_pointers() {
    std::vector<std::size_t> rows(state_.rows(table_), no_row);
    for (std::size_t row = 0; row < sources_.size(); ++row) {
      if (sources_[row] != no_row) rows[sources_[row]] = row;
    }
    for (const ColumnRef column : list_column_refs(state_.schema())) {
      if (state_.schema()[column].target == current_.name) remap_pointers(column, rows);
    }
  }

  void remap_pointers(ColumnRef column, std::span<const std::size_t> rows) {
    for (std::size_t row = 0; row < state_.rows(column.table); ++row) {
      const std::uint64_t link = state_.get(column, row);
      if (link == 0 || get_linked_id(link) >= rows.size()) continue;
      const std::size_t target = rows[static_cast<std::size_t>(get_linked_id(link))];
      if (target == no_row) {
        return problems_.add(
            std::format("{} in row {} points at a removed element of {}",
                        state_.schema().format_column_name(column), row, current_.name),
            "point it elsewhere in a migration");
      }
      state_.set(column, row, make_link(target));
    }
  }

  Snapshot& state_;
  std::size_t table_;
  const TableInfo& current_;
  const Definition& rules_;
  Problems& problems_;
  std::vector<Dimension> stored_;
  std::vector<IndexMatcher> matchers_;  // For each dimension.
  std::vector<bool> is_used_;           // For each stored row. It is computed when first needed.
  std::vector<std::size_t> sources_;    // For each resulting row: its stored row, or `no_row`.
  std::vector<std::uint64_t> keys_;     // For each resulting row: its keys.
};

/// Returns the stored table for `current`, if both are arrays or sequences whose shapes may differ.
std::optional<std::size_t> find_reshaped_table(const StateView& stored, const TableInfo& current,
                                               const Definition& rules) {
  const auto table = current.dimensions.empty() ? std::nullopt : stored.schema().find(current.name);
  if (!table) return std::nullopt;
  const TableInfo& info = stored.schema().tables[*table];
  if (info.kind != TableKind::described || info.keys != current.keys) return std::nullopt;
  if (info.keys > 0 && info.columns[info.keys - 1] != current.columns[info.keys - 1])
    return std::nullopt;
  if (!info.dimensions.empty()) return info.dimensions == current.dimensions ? std::nullopt : table;
  const std::size_t element_count = multiply_lengths(current.dimensions);
  const bool has_other_size =
      element_count != 0 &&
      std::ranges::any_of(list_owner_ranges(stored, *table),
                          [&](RowRange range) { return range.size() != element_count; });
  return has_other_size || !rules.former_numberings.empty() ? table : std::nullopt;
}

}  // namespace

bool has_other_dimensions(const StateView& stored, const Definition& rules) {
  return std::ranges::any_of(rules.schema.tables, [&](const TableInfo& current) {
    return find_reshaped_table(stored, current, rules).has_value();
  });
}

std::map<std::string, std::vector<bool>> match_array_rows(Snapshot& state, const Definition& rules,
                                                          Notes& notes, Problems& problems) {
  std::map<std::string, std::vector<bool>> new_rows;
  // An owner comes before its lists, so a table's rows are final once it has been matched.
  for (const TableInfo& current : rules.schema.tables) {
    const auto table = find_reshaped_table(state, current, rules);
    if (!table) continue;
    if (auto is_new = ArrayMatcher(state, *table, current, rules, problems).match_elements()) {
      notes.push_back(
          std::format("moved the elements of {} to their current indices", current.name));
      new_rows.emplace(current.name, std::move(*is_new));
    }
  }
  return new_rows;
}

}  // namespace mka::migrate
