#pragma once

#include <cstdint>
#include <mka/detail/state/string_pool.hpp>
#include <mka/detail/state/strings.hpp>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mka {

/// Formats a state's cells as text. It reads the state's strings on first use, so reuse one
/// instance for many cells. Thread-safe.
class CellFormatter {
 public:
  /// `state` must outlive this object, and must not change.
  explicit CellFormatter(const StateView& state) : state_(state) {}

  /// As `format_cell`, but resolves strings and the names of enum values, rows and array elements.
  /// Formats bytes in hexadecimal, and any other link as its target's id. The result is untrusted
  /// text, which the caller must escape.
  std::string format(ColumnRef column, std::uint64_t raw) const;
  /// Returns the contents of the text, string or bytes cell `raw`, or nothing if the state lacks
  /// them.
  std::optional<std::string_view> find_contents(Type type, std::uint64_t raw) const;

 private:
  const StateView& state_;
  mutable std::once_flag load_once_;
  mutable std::optional<Strings> texts_;
  mutable StringPool pool_;
};

/// Formats one cell as `CellFormatter::format` does.
std::string cell_text(const StateView& state, ColumnRef column, std::uint64_t raw);
/// Returns the string that the text cell `raw` refers to.
std::string read_text(const StateView& view, std::uint64_t raw);

/// Parses a result of `CellFormatter::format`, except for text cells. Adds a pooled value to
/// `pool`. Returns nothing if `text` is invalid.
std::optional<std::uint64_t> parse_cell_text(const Schema& schema, ColumnRef column,
                                             std::string_view text, StringPool& pool);

/// Returns the type of the ids that the cells of the column `link` contain.
Type get_linked_type(const Schema& schema, ColumnRef link);

/// Formats `bytes` as two lowercase hexadecimal digits each.
std::string format_hex(std::string_view bytes);
std::optional<std::string> parse_hex(std::string_view text);

}  // namespace mka
