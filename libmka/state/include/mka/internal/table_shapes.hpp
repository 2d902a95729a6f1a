#pragma once

#include <array>
#include <mka/state/view.hpp>
#include <string>

// The schemas of the tables that MKA maintains for a game. Declaring a game and validating an
// untrusted schema both use these functions.

namespace mka {

ColumnInfo make_id_column(const std::string& table);
TableInfo make_slots_table(const std::string& owner);
TableInfo make_free_slots_table(const std::string& owner);
TableInfo make_archive_table(const TableInfo& owner);
TableInfo make_text_pool_table();
TableInfo make_string_pool_table();
TableInfo make_relation_table(std::string name, std::string from, std::string to, ColumnInfo value);
TableInfo make_variable_table(const std::string& owner, const std::string& name, VariableKind kind,
                              ColumnInfo key, ColumnInfo value);
TableInfo make_timer_table(const RecordInfo& timer);

TableInfo make_clock_table();
/// Returns the clock table of a game without a calendar, which has only the step and the seed.
TableInfo make_tick_clock_table();
using ClockRow = std::array<std::uint64_t, 6>;
ClockRow to_clock_row(const Clock& clock);
/// Returns nothing if `row` is not a valid clock.
std::optional<Clock> to_clock(const ClockRow& row);

}  // namespace mka
