#include "state_diff/row_matcher.hpp"

#include <algorithm>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/state/element_names.hpp>
#include <utility>

#include "state_diff/row_alignment.hpp"

namespace mka::diff {
namespace {

/// Limits the stack use for a chain of tables that point into each other.
constexpr std::size_t max_match_recursion_depth = 32;

/// Returns a number for the second state's `raw` that equals no cell of the first state.
constexpr std::uint64_t make_unmatched_cell(std::uint64_t raw) {
  return raw ^ std::uint64_t{0xA5A5} << 48;
}

std::uint64_t translate_enumerator(const ColumnInfo& a, const ColumnInfo& b, std::uint64_t raw) {
  const auto name = find_enum_name(b.names, b.to_number(raw));
  if (!name && !find_enum_name(a.names, a.to_number(raw))) return raw;
  const auto number = name ? find_enum_number(a.names, *name) : std::nullopt;
  return number ? a.to_raw(*number) : make_unmatched_cell(raw);
}

/// Returns a hash of the first `key_count` cells of each row of `table`. With no keys, it hashes
/// the row index as one key.
std::vector<std::uint64_t> hash_leading_keys(const StateView& state, std::size_t table,
                                             std::size_t key_count) {
  std::vector<std::uint64_t> hashes(state.rows(table));
  for (std::size_t key = 0; key < std::max<std::size_t>(key_count, 1); ++key) {
    const auto cells = read_cells(state, {table, key}, {0, key_count == 0 ? 0 : hashes.size()});
    for (std::size_t row = 0; row < hashes.size(); ++row)
      hashes[row] = extend_hash(hashes[row], key_count == 0 ? row : cells[row]);
  }
  return hashes;
}

std::size_t find_matching_row(const RowMatch& match, std::size_t row_a, std::size_t row_count_b) {
  if (!match.is_by_index) return match.rows[0][row_a];
  return row_a < row_count_b ? row_a : no_row;
}

/// Completes `match` from its `rows[0]`.
void add_inverse_rows(RowMatch& match, std::size_t row_count_b) {
  match.rows[1].assign(row_count_b, no_row);
  for (std::size_t row = 0; row < match.rows[0].size(); ++row) {
    const std::size_t other = match.rows[0][row];
    if (other != no_row) match.rows[1][other] = row;
    if (other != (row < row_count_b ? row : no_row)) match.is_by_index = false;
  }
  if (match.is_by_index) match = {.is_aligned = match.is_aligned};
}

}  // namespace

std::uint64_t CellTranslator::translate(std::size_t side, std::uint64_t raw) const {
  if (kind_ == Kind::text) return texts_->intern(side, raw);
  if (kind_ == Kind::unresolved_link) return raw == 0 ? 0 : 1;
  if (side == 0 || kind_ == Kind::identity) return raw;
  if (kind_ == Kind::enumerator) return translate_enumerator(*columns_[0], *columns_[1], raw);
  if (kind_ == Kind::named_row) {
    const Type type = columns_[0]->type;
    const auto row = find_referenced_row(type, raw);
    if (!row || *row >= named_rows_.size()) return raw;
    return named_rows_[*row] == no_row ? make_unmatched_cell(raw)
                                       : make_row_reference(type, named_rows_[*row]);
  }
  const std::vector<std::size_t>& rows = target_->rows[1];
  if (raw == 0 || get_linked_id(raw) >= rows.size()) return raw;
  const std::size_t row = rows[static_cast<std::size_t>(get_linked_id(raw))];
  return row == no_row ? make_unmatched_cell(raw) : make_link(row);
}

CellTranslator RowMatcher::create_translator(const ColumnPair& column) {
  using enum CellTranslator::Kind;
  const ColumnInfo& a = states_.get_info(column, 0);
  const ColumnInfo& b = states_.get_info(column, 1);
  const auto names_a = get_target_row_names(states_.get_view(0).schema(), a);
  const auto names_b = get_target_row_names(states_.get_view(1).schema(), b);
  const TablePair* const target = a.target == b.target ? states_.find_table(a.target) : nullptr;
  CellTranslator translator;
  translator.columns_ = {&a, &b};
  translator.texts_ = states_.get_text_interner();
  if (is_renumbered(b.names, a.names)) {
    translator.kind_ = enumerator;
  } else if (are_names_different(names_a, names_b)) {
    translator.kind_ = named_row;
    translator.named_rows_ = match_names(names_b, names_a);
  } else if (a.type == Type::text && translator.texts_ != nullptr) {
    translator.kind_ = text;
  } else if (a.type == Type::link && target != nullptr && target->owner == nullptr &&
             is_identified_by_position(*target)) {
    const auto known = matches_.find(target);
    if (known == matches_.end() ? recursion_depth_ >= max_match_recursion_depth : !known->second) {
      translator.kind_ = unresolved_link;
    } else {
      translator.target_ = &match_table(*target);
      if (!translator.target_->is_by_index) translator.kind_ = CellTranslator::Kind::link;
    }
  }
  return translator;
}

const RowMatch& RowMatcher::match_table(const TablePair& table) {
  std::optional<RowMatch>& match = matches_[&table];
  if (match) return *match;
  ++recursion_depth_;
  match = compute_match(table);
  --recursion_depth_;
  return *match;
}

RowMatch RowMatcher::compute_match(const TablePair& table) {
  const TableInfo& info = states_.get_info(table, 0);
  const std::vector<std::string>& names_b = states_.get_info(table, 1).row_names;
  const std::size_t row_count_b = states_.get_row_count(table, 1);
  const RowMatch* const owners = table.owner == nullptr ? nullptr : &match_table(*table.owner);
  const bool has_positions = is_identified_by_position(table);
  const bool has_other_names = are_names_different(info.row_names, names_b);
  if (!has_other_names && (owners == nullptr || owners->is_by_index) && has_equal_keys(table) &&
      (!has_positions || has_equal_contents(table))) {
    return {};
  }

  RowMatch match;
  const auto owned = owners == nullptr ? std::nullopt : find_owned_rows(table);
  if (owners != nullptr && owned) {
    match.is_aligned = owners->is_aligned;
    for (std::size_t owner = 0; owner < (*owned)[0].size(); ++owner) {
      const std::size_t other = find_matching_row(*owners, owner, (*owned)[1].size());
      if (other != no_row) match.containers.push_back({(*owned)[0][owner], (*owned)[1][other]});
    }
  } else {
    match.containers = {{RowRange{0, states_.get_row_count(table, 0)}, RowRange{0, row_count_b}}};
  }
  if (has_other_names) {
    match.rows[0] = match_names(info.row_names, names_b);
  } else if (has_positions && (owned || info.owner.empty())) {
    align_containers(table, match);
  } else {
    match.rows[0] = match_keys(table, owned ? info.keys - 1 : 0, match.containers);
  }
  add_inverse_rows(match, row_count_b);
  return match;
}

/// Returns whether the rows of `table` have only their position in a sequence. The elements of a
/// grid, or of an array that an enum indexes, are identified by their subscripts instead.
bool RowMatcher::is_identified_by_position(const TablePair& table) const {
  const TableInfo& info = states_.get_info(table, 0);
  if (info.kind != TableKind::described || has_row_names(info)) return false;
  if (info.keys == 0) return true;
  if (!is_position_column(info.columns[info.keys - 1])) return false;
  // A game's own key may have that name, but would not count the rows.
  for (const std::size_t side : {0U, 1U}) {
    std::uint64_t next = 0;
    for (const std::uint64_t position :
         states_.read_column(table.get_key_column(info.keys - 1), side)) {
      if (position != next && (position != 0 || info.owner.empty())) return false;
      next = position + 1;
    }
  }
  return true;
}

bool RowMatcher::has_equal_keys(const TablePair& table) {
  for (std::size_t key = 0; key < count_identifying_columns(states_.get_info(table, 0)); ++key) {
    const ColumnPair column = table.get_key_column(key);
    if (!create_translator(column).is_identity() || !states_.has_equal_cells(column)) return false;
  }
  return true;
}

/// Returns whether `table` and its lists have equal raw cells.
bool RowMatcher::has_equal_contents(const TablePair& table) const {
  return states_.get_row_count(table, 0) == states_.get_row_count(table, 1) &&
         std::ranges::all_of(table.columns,
                             [&](const auto& column) { return states_.has_equal_cells(column); }) &&
         std::ranges::all_of(table.lists,
                             [&](const TablePair* list) { return has_equal_contents(*list); });
}

/// Returns std::nullopt unless the rows of `list` are in the order of their owners.
std::optional<RowMatcher::OwnedRows> RowMatcher::find_owned_rows(const TablePair& list) const {
  OwnedRows owned;
  for (const std::size_t side : {0U, 1U}) {
    const StateView& state = states_.get_view(side);
    const auto owners =
        hash_leading_keys(state, list.tables[side], states_.get_info(list, side).keys - 1);
    std::size_t row = 0;
    for (const std::uint64_t owner : hash_leading_keys(state, list.owner->tables[side],
                                                       states_.get_info(*list.owner, side).keys)) {
      const std::size_t first = row;
      while (row < owners.size() && owners[row] == owner) ++row;
      owned[side].push_back({first, row});
    }
    if (row < owners.size()) return std::nullopt;
  }
  return owned;
}

/// Matches the rows of each of `containers` by their key columns from `first_key` on.
std::vector<std::size_t> RowMatcher::match_keys(const TablePair& table, std::size_t first_key,
                                                const std::vector<ContainerPair>& containers) {
  std::array<std::vector<RowKey>, 2> keys;
  for (const std::size_t side : {0U, 1U}) {
    // Rows outside `containers` have keys that the other side lacks.
    keys[side].assign(states_.get_row_count(table, side), {containers.size() + side, 0});
    for (std::size_t index = 0; index < containers.size(); ++index) {
      const RowRange rows = containers[index][side];
      for (std::size_t row = rows.first; row < rows.end; ++row) keys[side][row].first = index;
    }
  }
  const std::size_t key_count = count_identifying_columns(states_.get_info(table, 0));
  for (std::size_t key = first_key; key < key_count; ++key) {
    const CellsBySide cells = read_translated(table.get_key_column(key));
    for (const std::size_t side : {0U, 1U}) {
      for (std::size_t row = 0; row < keys[side].size(); ++row) {
        auto& [prefix, last] = keys[side][row];
        if (key > first_key) prefix = extend_hash(prefix, last);
        last = cells[side][row];
      }
    }
  }
  return match_rows(keys[0], keys[1]);
}

RowMatcher::CellsBySide RowMatcher::read_translated(const ColumnPair& column) {
  const CellTranslator translator = create_translator(column);
  CellsBySide cells{states_.read_column(column, 0), states_.read_column(column, 1)};
  if (translator.is_identity()) return cells;
  for (const std::size_t side : {0U, 1U}) {
    for (std::uint64_t& cell : cells[side]) cell = translator.translate(side, cell);
  }
  return cells;
}

/// Returns the columns of `table` that do not depend on the positions of its rows or their owners,
/// the label first. Each list adds a column of hashes.
std::vector<RowMatcher::CellsBySide> RowMatcher::read_contents(const TablePair& table) {
  const TableInfo& info = states_.get_info(table, 0);
  const bool has_own_key = info.keys > 0 && !is_identified_by_position(table);
  std::vector<CellsBySide> columns;
  for (const ColumnPair& column : table.columns) {
    if (column[0].column + (has_own_key ? 1 : 0) < info.keys) continue;
    columns.insert(states_.get_info(column, 0).is_label ? columns.begin() : columns.end(),
                   read_translated(column));
  }
  for (const TablePair* list : table.lists) columns.push_back(hash_lists(*list));
  return columns;
}

/// Returns a hash of the rows of `list` for each row of its owner table.
RowMatcher::CellsBySide RowMatcher::hash_lists(const TablePair& list) {
  CellsBySide hashes;
  for (const std::size_t side : {0U, 1U})
    hashes[side].resize(states_.get_row_count(*list.owner, side));
  const auto owned = find_owned_rows(list);
  if (!owned) return hashes;
  for (const CellsBySide& column : read_contents(list)) {
    for (const std::size_t side : {0U, 1U}) {
      for (std::size_t owner = 0; owner < hashes[side].size(); ++owner) {
        const RowRange rows = (*owned)[side][owner];
        for (std::size_t row = rows.first; row < rows.end; ++row)
          hashes[side][owner] = extend_hash(hashes[side][owner], column[side][row]);
      }
    }
  }
  return hashes;
}

void RowMatcher::align_containers(const TablePair& table, RowMatch& match) {
  std::vector<CellsBySide> columns = read_contents(table);
  CellsBySide cells;
  std::array<RowContents, 2> contents;
  for (const std::size_t side : {0U, 1U}) {
    const std::size_t row_count = states_.get_row_count(table, side);
    cells[side].resize(row_count * columns.size());
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const std::vector<std::uint64_t> values = std::move(columns[column][side]);
      for (std::size_t row = 0; row < row_count; ++row)
        cells[side][row * columns.size() + column] = values[row];
    }
    contents[side] = {cells[side], columns.size(), row_count};
  }
  const std::vector<Dimension>& dimensions = states_.get_info(table, 0).dimensions;
  const bool is_fixed_size = !dimensions.empty() && dimensions[0].length > 0;
  match.rows[0].assign(contents[0].row_count, no_row);
  for (const auto& [a, b] : match.containers) {
    const std::vector<std::size_t> rows =
        align_rows(contents[0].slice(a), contents[1].slice(b), is_fixed_size);
    if (b.size() == 0) continue;
    if (a.size() > 0 && a.size() != b.size()) match.is_aligned = true;
    for (std::size_t offset = 0; offset < rows.size(); ++offset) {
      if (rows[offset] != offset) match.is_aligned = true;
      if (rows[offset] != no_row) match.rows[0][a.first + offset] = b.first + rows[offset];
    }
  }
}

}  // namespace mka::diff
