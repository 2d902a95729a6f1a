#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/detail/rules.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace mka::mods {

inline constexpr std::size_t max_inputs = 32;
inline constexpr std::size_t max_outputs = 16;

/// An input or output of a formula.
struct Slot {
  enum class Kind : std::uint8_t { column, variable, flag, step, date, days, random };

  Kind kind = Kind::column;
  std::vector<std::string> references = {};  ///< The path from the row to the value's owner.
  std::string name = {};                     ///< Of the column, variable or random stream.
  Type type = Type::u32;
  std::uint32_t upper_bound = 0;  ///< Exclusive, for a random number.

  bool is_variable() const { return kind == Kind::variable || kind == Kind::flag; }
  bool is_clock() const { return kind == Kind::step || kind == Kind::date || kind == Kind::days; }
  bool is_own_column() const { return kind == Kind::column && references.empty(); }
  bool is_indirect_column() const { return kind == Kind::column && !references.empty(); }

  friend bool operator==(const Slot&, const Slot&) = default;
};

struct Formula {
  std::string name;  ///< Also the name of the function that the module exports.
  std::string table;
  Every every = Every::day;
  std::vector<Slot> inputs = {};
  std::vector<Slot> outputs = {};

  /// Returns the inputs, followed by the outputs.
  std::vector<Slot> get_slots() const;
};

/// A column or variable that a mod adds to a table.
struct StateDeclaration {
  std::string table;
  ColumnInfo info;
  bool is_flag = false;
};

struct Manifest {
  std::string name;
  std::string version;
  std::string game;  ///< Empty if unspecified.
  std::string module;
  bool is_cosmetic = false;
  std::vector<StateDeclaration> columns;
  std::vector<StateDeclaration> variables;
  std::vector<Formula> formulas;
  std::string canonical_json;  ///< The JSON with sorted keys and no spaces or comments.
};

[[noreturn]] void throw_manifest_error(const std::string& cause,
                                       std::string next_step = "Correct the manifest");

/// Parses `text`, and validates what is independent of the game. Throws `ErrorKind::usage` if it is
/// invalid, and `ErrorKind::incompatible` if its format is newer.
Manifest parse_manifest(std::string_view text);

}  // namespace mka::mods
