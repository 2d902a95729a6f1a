#pragma once

#include <bit>
#include <limits>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/table_shapes.hpp>
#include <mka/state/snapshot.hpp>
#include <vector>

namespace mka::test {

/// Returns a described state with edge-case names and values: three units, two of which have
/// orders.
inline Snapshot make_battle_state() {
  Schema schema;
  schema.tables = {{.name = "units",
                    .kind = TableKind::described,
                    .columns = {{"id", Type::i32},
                                {"name", Type::string},
                                {"target", Type::link, "units"},
                                {"position.x", Type::f32},
                                {"alive", Type::boolean},
                                {"seed", Type::u64},
                                {"gold", Type::fixed},
                                {"blob", Type::bytes}},
                    .keys = 1},
                   {.name = "units@orders",
                    .kind = TableKind::described,
                    .columns = {{"owner", Type::i32}, {"position", Type::u32}, {"goal", Type::i16}},
                    .owner = "units",
                    .keys = 2},
                   {.name = "sqlite_tiles",
                    .kind = TableKind::described,
                    .columns = {{"row", Type::u8}, {"Step", Type::u8}, {"step", Type::u8}}},
                   make_tick_clock_table(),
                   make_string_pool_table()};
  Snapshot state({}, schema);
  const auto fill_table = [&](std::size_t table,
                              const std::vector<std::vector<std::uint64_t>>& rows) {
    state.resize(table, rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t column = 0; column < rows[row].size(); ++column) {
        state.set({table, column}, row, rows[row][column]);
      }
    }
  };
  StringPool pool;
  constexpr std::uint64_t max_u64 = std::numeric_limits<std::uint64_t>::max();
  constexpr std::uint64_t minus_one = 0xFFFF'FFFF;
  const auto to_bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
  fill_table(0, {{7, pool.add("Ann"), make_link(max_u64), to_bits(0.1F), 1, max_u64, max_u64 >> 1,
                  pool.add("\x01\xFF")},
                 {minus_one, pool.add("B\xC3\xB6\xC3, \xFF"), 0, 0x7FC0'0000, 0, 1, 98'304, 0},
                 {0, pool.add("=1+1"), make_link(7), to_bits(-2), 1, 2, 0, 0}});
  fill_table(1, {{7, 0, 30}, {7, 1, 31}, {0, 0, 32}});
  fill_table(2, {{1, 2, 3}});
  fill_table(3, {{5, 1}});
  pool.store(state);
  return state;
}

/// Returns `battle()` with its list inside an array element whose index has a name.
inline Snapshot create_battle_with_named_list() {
  Snapshot state = make_battle_state();
  TableInfo& list = state.edit_schema().tables[1];
  list.name = "units@orders[1]";
  list.subscript_names = {"night"};
  return state;
}

}  // namespace mka::test
