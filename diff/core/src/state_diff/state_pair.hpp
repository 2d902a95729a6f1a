#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mka/detail/state/strings.hpp>
#include <mka/diff/state_diff.hpp>
#include <optional>
#include <string_view>
#include <vector>

// The two states of a diff. A *side* is 0 for the first state and 1 for the second.

namespace mka::diff {

/// Maps equal strings to equal numbers, for two states whose text tables differ.
class TextInterner {
 public:
  TextInterner(const StateView& a, const StateView& b)
      : texts_{Strings(a), Strings(b)}, combined_(texts_[0]) {}

  std::uint64_t intern(std::size_t side, std::uint64_t raw) {
    return combined_.intern(texts_[side].at(raw));
  }
  /// Compares the text tables by content, whatever the offsets are.
  TableDifference compare(std::size_t max_details) const;

 private:
  std::array<Strings, 2> texts_;
  Strings combined_;
};

/// A column of both states, by side.
using ColumnPair = std::array<ColumnRef, 2>;

/// A table that both states have, with compatible keys.
struct TablePair {
  std::array<std::size_t, 2> tables = {};  ///< By side.
  std::vector<ColumnPair> columns = {};    ///< Those that have the same name and type in both.
  /// The pair of the tables that own these lists, and those of their own lists.
  const TablePair* owner = nullptr;
  std::vector<const TablePair*> lists = {};

  ColumnPair get_key_column(std::size_t key) const {
    return {ColumnRef{tables[0], key}, ColumnRef{tables[1], key}};
  }
};

class StatePair {
 public:
  /// Pairs the tables and columns of `a` and `b` by name, and appends the others to `notes`.
  StatePair(const StateView& a, const StateView& b, const StateDiffOptions& options,
            std::vector<SchemaNote>& notes);
  StatePair(const StatePair&) = delete;
  StatePair& operator=(const StatePair&) = delete;

  const StateView& get_view(std::size_t side) const { return *views_[side]; }
  const std::vector<TablePair>& get_tables() const { return tables_; }
  /// Returns the pair of the first state's table `name`, or null.
  const TablePair* find_table(std::string_view name) const;
  const TableInfo& get_info(const TablePair& table, std::size_t side) const {
    return get_view(side).schema().tables[table.tables[side]];
  }
  const ColumnInfo& get_info(const ColumnPair& column, std::size_t side) const {
    return get_view(side).schema()[column[side]];
  }
  std::size_t get_row_count(const TablePair& table, std::size_t side) const {
    return get_view(side).rows(table.tables[side]);
  }
  /// Returns null if both states have the same text table.
  TextInterner* get_text_interner() { return texts_ ? &*texts_ : nullptr; }

  std::vector<std::uint64_t> read_column(const ColumnPair& column, std::size_t side) const;

  using ChunkVisitor = std::function<bool(RowRange rows, const std::byte* a, const std::byte* b)>;
  /// Calls `visit` for each chunk of the shared row indices whose raw cells differ, until it
  /// returns false.
  void for_each_unequal_chunk(const ColumnPair& column, const ChunkVisitor& visit) const;
  /// Returns whether the row counts and all raw cells of `column` are equal.
  bool has_equal_cells(const ColumnPair& column) const;

 private:
  bool has_same_text_table() const;
  void link_lists_to_owners();

  std::array<const StateView*, 2> views_;
  std::array<const Digest*, 2> digests_;
  std::vector<TablePair> tables_;
  std::map<std::string_view, TablePair*> tables_by_name_;
  std::optional<TextInterner> texts_;
};

}  // namespace mka::diff
