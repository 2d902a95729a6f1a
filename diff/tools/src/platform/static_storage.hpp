#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace mka::diff {

/// Detects changes to the executable's global and static variables, except those of MKA and its
/// dependencies.
class StaticStorage {
 public:
  /// Returns std::nullopt if the variables cannot be listed, as in a stripped or a static program.
  static std::optional<StaticStorage> read_from_executable();

  std::size_t get_byte_count() const { return copy_.size(); }
  /// Returns the indices of the variables that changed since the previous call, or since
  /// construction.
  std::vector<std::size_t> collect_changes();
  /// Returns the short name of `variable`, such as "game::tolls()::cache".
  std::string format_name(std::size_t variable) const;

 private:
  struct Variable {
    const std::byte* address = nullptr;
    std::size_t size = 0;
    std::string name;
  };

  std::vector<Variable> variables_;
  std::vector<std::byte> copy_;
};

}  // namespace mka::diff
