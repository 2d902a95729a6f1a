#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mka/state/rows.hpp>
#include <optional>
#include <vector>

#include "state_diff/state_pair.hpp"

namespace mka::diff {

/// The rows of one container in each state: a table's, or those of one owner's list.
using ContainerPair = std::array<RowRange, 2>;

/// Which rows of a table correspond in two states.
struct RowMatch {
  /// Each row matches the one with its index. All vectors are then empty.
  bool is_by_index = true;
  bool is_aligned = false;  ///< See `TableDifference::is_aligned`.
  /// For each row of a side: its index on the other side, or `no_row`.
  std::array<std::vector<std::size_t>, 2> rows = {};
  std::vector<ContainerPair> containers = {};
};

/// Converts the cells of a column to numbers that are equal wherever they mean the same in both
/// states. The raw cells may differ in text offsets, enum numbering and the indices of target rows.
class CellTranslator {
 public:
  bool is_identity() const { return kind_ == Kind::identity; }
  std::uint64_t translate(std::size_t side, std::uint64_t raw) const;
  bool are_equal(std::uint64_t a, std::uint64_t b) const {
    // An unchanged pointer is no difference, even if the alignment moves its target.
    return (kind_ == Kind::link && a == b) || translate(0, a) == translate(1, b);
  }

 private:
  friend class RowMatcher;
  /// `unresolved_link` only distinguishes null pointers from others.
  enum class Kind : std::uint8_t { identity, text, enumerator, named_row, link, unresolved_link };

  Kind kind_ = Kind::identity;
  std::array<const ColumnInfo*, 2> columns_ = {};
  TextInterner* texts_ = nullptr;
  std::vector<std::size_t> named_rows_;  // The first state's row for each of the second's.
  const RowMatch* target_ = nullptr;
};

/// Matches the rows of two states: by name or key, and otherwise by their contents. The rows of a
/// list are matched within matching owners.
class RowMatcher {
 public:
  explicit RowMatcher(StatePair& states) : states_(states) {}

  const RowMatch& match_table(const TablePair& table);
  CellTranslator create_translator(const ColumnPair& column);

 private:
  /// For each side, and each row of a list's owner table: its rows in the list.
  using OwnedRows = std::array<std::vector<RowRange>, 2>;
  using CellsBySide = std::array<std::vector<std::uint64_t>, 2>;

  RowMatch compute_match(const TablePair& table);
  bool is_identified_by_position(const TablePair& table) const;
  bool has_equal_keys(const TablePair& table);
  bool has_equal_contents(const TablePair& table) const;
  std::optional<OwnedRows> find_owned_rows(const TablePair& list) const;
  std::vector<std::size_t> match_keys(const TablePair& table, std::size_t first_key,
                                      const std::vector<ContainerPair>& containers);
  CellsBySide read_translated(const ColumnPair& column);
  std::vector<CellsBySide> read_contents(const TablePair& table);
  CellsBySide hash_lists(const TablePair& list);
  void align_containers(const TablePair& table, RowMatch& match);

  StatePair& states_;
  std::map<const TablePair*, std::optional<RowMatch>> matches_;  // std::nullopt while in progress.
  std::size_t recursion_depth_ = 0;
};

}  // namespace mka::diff
