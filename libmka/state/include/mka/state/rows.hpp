#pragma once

#include <cstddef>
#include <cstdint>
#include <mka/state/view.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Row identities, which are independent of position: for matching rows between states, and for
// naming them in reports.

namespace mka {

class CellFormatter;

inline constexpr std::size_t no_row = SIZE_MAX;

/// The raw values of a row's identifying columns. With one column, `second` is zero. With more than
/// two, `first` is a hash of all but the last.
using RowKey = std::pair<std::uint64_t, std::uint64_t>;

/// Returns the number of leading columns that identify a row. If it is 0, the row index does.
std::size_t count_identifying_columns(const TableInfo& table);
/// Returns whether the row keys of `a` and `b` are comparable.
bool are_keys_compatible(const TableInfo& a, const TableInfo& b);

std::vector<RowKey> read_row_keys(const StateView& state, std::size_t table);
/// Returns, for each key in `a`, its index in `b`, or `no_row`. No row is matched twice.
std::vector<std::size_t> match_rows(const std::vector<RowKey>& a, const std::vector<RowKey>& b);

/// The raw values of a row's identifying columns, or else its number.
using RowIdentity = std::vector<std::uint64_t>;

RowIdentity read_row_identity(const StateView& state, std::size_t table, std::size_t row);
/// Formats `identity` as "row 7", "row grain", "id 12v3" or "from 1v1, to 4v1". The result is
/// untrusted text.
std::string format_row_identity(const StateView& state, std::size_t table,
                                std::span<const std::uint64_t> identity);
/// The same with the `formatter` of `state`, which reads its strings once for all calls.
std::string format_row_identity(const StateView& state, const CellFormatter& formatter,
                                std::size_t table, std::span<const std::uint64_t> identity);
/// Returns the cell of `row` in the label column of `table` as untrusted text, or an empty string
/// if there is no such column. `formatter` is that of `state`.
std::string format_row_label(const StateView& state, const CellFormatter& formatter,
                             std::size_t table, std::size_t row);

/// Returns the first row whose identity starts with `identity`. Uses binary search in a keyed
/// table. In any other, tries row `hint` and then scans.
std::optional<std::size_t> find_row(const StateView& state, std::size_t table,
                                    std::span<const std::uint64_t> identity,
                                    std::size_t hint = no_row);

/// Parses `text` as a row's name, an entity id ("12v3"), or the values of the leading keys after an
/// '@' ("@42", "@42,0"). The row need not exist. Returns nothing for any other text.
std::optional<RowIdentity> parse_row_identity(const Schema& schema, std::size_t table,
                                              std::string_view text);

/// Returns the id of the entity that `row` is or belongs to, or nothing for any other row.
std::optional<std::uint64_t> entity_at(const StateView& view, std::size_t table, std::size_t row);
/// Returns the first row for which `entity_at` returns `id`.
std::optional<std::size_t> find_entity(const StateView& view, std::size_t table, std::uint64_t id);

}  // namespace mka
