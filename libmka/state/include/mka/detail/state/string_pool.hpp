#pragma once

#include <cstdint>
#include <mka/state/snapshot.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace mka {

/// Maps pooled cells to their contents. A cell is the hash of its contents, so equal strings have
/// equal cells in any two states, and changing one string changes one cell.
class StringPool {
 public:
  StringPool() = default;
  /// Reads the string table of `state`, if it has one, up to the first malformed entry.
  explicit StringPool(const StateView& state);

  static std::uint64_t compute_cell(std::string_view contents);
  /// Adds `contents`, and returns its cell value.
  std::uint64_t add(std::string_view contents);
  void add(std::uint64_t cell, std::string_view contents);
  std::optional<std::string_view> find(std::uint64_t cell) const;
  std::size_t size() const { return contents_.size(); }

  /// Returns the string table for the cells of `state`: each entry's size as a varint and then its
  /// bytes, in hash order.
  std::vector<std::byte> encode(const StateView& state) const;
  /// Writes the result of `encode` to the string table of `state`, if it has one.
  void store(Snapshot& state) const;

 private:
  std::unordered_map<std::uint64_t, std::string> contents_;
};

}  // namespace mka
