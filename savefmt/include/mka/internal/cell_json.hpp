#pragma once

#include <cstdint>
#include <mka/state/cell_texts.hpp>
#include <optional>
#include <string>

namespace mka {

/// Appends `raw` to `out` as JSON. `type` must need no name or string lookup. Numbers have the
/// exact digits of `format_cell`; values that JSON cannot represent as numbers become strings.
void append_value_json(Type type, std::uint64_t raw, std::string& out);

/// Returns the double nearest to `raw`, a cell of `type`. A date converts to its day number.
double to_double(Type type, std::uint64_t raw);

/// Converts the cells of one column to their exported representation.
class ColumnValues {
 public:
  /// `texts` must belong to a state with `schema`, and must outlive this object.
  ColumnValues(const Schema& schema, const CellFormatter& texts, ColumnRef column);

  /// Returns the exported type. For a link, that is the type of its target's ids.
  Type get_type() const { return type_; }
  /// Returns `raw` as a raw value of `get_type()`, or `std::nullopt` for a null id or link.
  std::optional<std::uint64_t> find_value(std::uint64_t raw) const {
    if (raw == 0 && (is_link_ || type_ == Type::id)) return std::nullopt;
    return is_link_ ? get_linked_id(raw) & get_cell_mask(type_) : raw;
  }
  /// Returns whether the cells are exported as strings or names, which are untrusted input.
  bool is_textual() const { return is_textual_; }
  /// Returns the text of `raw` as valid UTF-8.
  std::string format_value(std::uint64_t raw) const;
  void append_json(std::uint64_t raw, std::string& out) const;

 private:
  const CellFormatter* texts_;
  ColumnRef column_;
  bool is_link_;
  Type type_;
  bool is_textual_;
};

}  // namespace mka
