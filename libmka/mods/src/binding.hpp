#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/rules.hpp>
#include <string>
#include <vector>

#include "manifest.hpp"

namespace mka::mods {

// The indices in these types refer to `Binding::requirements`, and so also to `Call::bindings`.

/// A reference that an input follows.
struct Hop {
  std::size_t column = 0;
  std::size_t target = 0;  ///< The table that it refers to.
  bool is_id = false;
};

struct BoundSlot {
  Slot slot;
  std::vector<Hop> hops = {};
  std::size_t requirement_index = 0;  ///< The column or variable.
  bool is_world_variable = false;
  std::uint64_t stream_key = 0;
};

/// A formula's inputs and outputs, resolved against a game's schema.
struct Binding {
  std::string table;
  std::vector<AccessRequirement> requirements;  ///< Index 0 is the entities of `table`.
  std::vector<BoundSlot> slots;
  std::size_t input_count = 0;
};

/// Resolves `formula` in `schema`. Throws `ErrorKind::usage` if a column or variable is missing,
/// has another type, or may not be accessed.
Binding bind_formula(const Schema& schema, const Manifest& manifest, const Formula& formula);

/// Returns the table `name`. Throws `ErrorKind::usage` unless it is a fixed or dynamic table.
const TableInfo& get_entity_table(const Schema& schema, const std::string& name);

}  // namespace mka::mods
