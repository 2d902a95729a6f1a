#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/simulation.hpp>

namespace mka {

/// The API through which a game makes its declarations. Bindings for other languages use that of C.
enum class ApiLanguage : std::uint8_t { cpp, c };

/// How the definition of an attached game maps cells to the game's own structs, for the libraries
/// that don't depend on the attach library.
class StructBinding {
 public:
  virtual ApiLanguage get_api_language() const = 0;
  /// Throws a usage error that names the field and the value if the game's struct for `command`,
  /// which must be well formed, cannot hold one of its values. A step rejects such a command.
  virtual void require_storable(const Command& command) const = 0;
  /// Returns false if the member of `column` doesn't exist in `row` of `game`, as in an empty
  /// optional or an inactive arm of a union. `game` must have been created from this definition.
  virtual bool has_member(const Simulation& game, ColumnRef column, std::size_t row) const = 0;
  /// Returns whether a load writes `column` through a setter, which may change the value.
  virtual bool has_setter(ColumnRef column) const = 0;

 protected:
  ~StructBinding() = default;
};

/// Returns null for a game on MKA's engine.
inline const StructBinding* find_struct_binding(const Definition& game) {
  return dynamic_cast<const StructBinding*>(&game);
}

}  // namespace mka
