#pragma once

#include <cstdint>
#include <mka/state/snapshot.hpp>
#include <string>
#include <string_view>
#include <unordered_map>

namespace mka {

/// A copy of a state's text table, if it has one. Converts between strings and text cells.
class Strings {
 public:
  explicit Strings(const StateView& state);

  /// Returns the string at offset `raw`, or an empty one if that is out of range. `intern`
  /// invalidates the result.
  std::string_view at(std::uint64_t raw) const;
  /// Returns the offset of `text`, which must contain no zero byte, and appends it if it is new.
  std::uint64_t intern(std::string_view text);
  const std::string& get_bytes() const { return bytes_; }

  /// Overwrites the text table of `state`, if it has one.
  void store(Snapshot& state) const;

 private:
  std::string bytes_;
  std::unordered_map<std::string, std::uint64_t> offsets_;  // Filled by the first `intern`.
};

}  // namespace mka
