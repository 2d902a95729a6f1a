#include <mka/internal/table_shapes.hpp>

#include <utility>

namespace mka {
namespace {

/// Returns an id column whose row is deleted with the entity that it refers to.
ColumnInfo make_cascading_id_column(std::string name, std::string target) {
  return {std::move(name), Type::id, std::move(target), OnDelete::cascade};
}

ColumnInfo make_renamed_column(std::string name, ColumnInfo column) {
  return {.name = std::move(name),
          .type = column.type,
          .target = std::move(column.target),
          .names = std::move(column.names)};
}

}  // namespace

ColumnInfo make_id_column(const std::string& table) { return {"id", Type::id, table}; }

TableInfo make_slots_table(const std::string& owner) {
  return {owner + "@slots", TableKind::slots, {{"generation", Type::u32}}, owner};
}

TableInfo make_free_slots_table(const std::string& owner) {
  return {owner + "@free", TableKind::free_slots, {{"slot", Type::u32}}, owner};
}

TableInfo make_archive_table(const TableInfo& owner) {
  TableInfo archive{owner.name + "@archive",
                    TableKind::archive,
                    {make_id_column(owner.name), {"deleted_at", Type::u32}},
                    owner.name};
  for (std::size_t index = 1; index < owner.columns.size(); ++index) {
    const ColumnInfo& column = owner.columns[index];
    if (column.local) continue;
    archive.columns.push_back(make_renamed_column(column.name, column));
    archive.columns.back().mod = column.mod;
    archive.columns.back().index_table = column.index_table;
    archive.columns.back().subscript_names = column.subscript_names;
  }
  return archive;
}

TableInfo make_text_pool_table() {
  return {std::string(text_table), TableKind::text, {{"byte", Type::u8}}};
}

TableInfo make_string_pool_table() {
  return {std::string(string_table),
          TableKind::strings,
          {{.name = "byte", .type = Type::u8, .local = true}}};
}

TableInfo make_relation_table(std::string name, std::string from, std::string to,
                              ColumnInfo value) {
  return {std::move(name),
          TableKind::relation,
          {make_cascading_id_column("from", std::move(from)),
           make_cascading_id_column("to", std::move(to)),
           make_renamed_column("value", std::move(value))}};
}

TableInfo make_variable_table(const std::string& owner, const std::string& name, VariableKind kind,
                              ColumnInfo key, ColumnInfo value) {
  TableInfo table{format_variable_table_name(owner, name), TableKind::variable, {}, owner, kind};
  table.columns.push_back(owner.empty() ? ColumnInfo{"owner", Type::u8}
                                        : make_cascading_id_column("owner", owner));
  if (kind == VariableKind::list) table.columns.push_back({"position", Type::u32});
  if (kind == VariableKind::map)
    table.columns.push_back(make_renamed_column("key", std::move(key)));
  if (kind != VariableKind::flag)
    table.columns.push_back(make_renamed_column("value", std::move(value)));
  return table;
}

TableInfo make_timer_table(const RecordInfo& timer) {
  TableInfo table{format_timer_table_name(timer.name),
                  TableKind::timer,
                  {{"due", Type::u32}, {"sequence", Type::u32}}};
  for (const ColumnInfo& field : timer.fields)
    table.columns.push_back(make_renamed_column(field.name, field));
  return table;
}

TableInfo make_clock_table() {
  return {std::string(clock_table),
          TableKind::clock,
          {{"step", Type::u64},
           {"seed", Type::u64},
           {"start", Type::date},
           {"step_unit", Type::u8},
           {"steps_per_day", Type::u16},
           {"next_timer", Type::u32}}};
}

TableInfo make_tick_clock_table() {
  TableInfo table = make_clock_table();
  table.columns.resize(2);
  return table;
}

ClockRow to_clock_row(const Clock& clock) {
  const auto& [start, length] = clock.calendar;
  return {clock.step,
          clock.seed,
          static_cast<std::uint32_t>(start.days),
          static_cast<std::uint8_t>(length.unit),
          length.steps_per_day,
          clock.next_timer};
}

std::optional<Clock> to_clock(const ClockRow& row) {
  const StepLength length{static_cast<StepUnit>(row[3]), static_cast<std::uint16_t>(row[4])};
  const Clock clock{row[0],
                    row[1],
                    {Date{static_cast<std::int32_t>(row[2])}, length},
                    static_cast<std::uint32_t>(row[5])};
  if (!clock.calendar.is_valid() || clock.step > clock.calendar.get_max_step()) return std::nullopt;
  return clock;
}

}  // namespace mka
