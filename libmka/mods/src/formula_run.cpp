// Columns are passed to a formula as pointers into the arena. Only values without contiguous cells
// are copied to a buffer: variables, random numbers, and values behind an id or several references.

#include "formula_run.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <mka/detail/core/cells.hpp>
#include <mka/detail/core/random_stream.hpp>
#include <mka/error.hpp>

#include "trap.hpp"

namespace mka::mods {
namespace {

constexpr std::size_t max_slots = max_inputs + max_outputs;
constexpr std::uint32_t buffer_rows = 128;
constexpr std::uint32_t missing_row = ~std::uint32_t{0};

using RowNumbers = std::array<std::uint32_t, buffer_rows>;

constexpr RowNumbers identity_rows = [] {
  RowNumbers rows{};
  for (std::uint32_t row = 0; row < buffer_rows; ++row) rows[row] = row;
  return rows;
}();

bool requires_buffer(const BoundSlot& bound) {
  if (bound.slot.kind != Slot::Kind::column) return !bound.slot.is_clock();
  return bound.hops.size() > 1 || (bound.hops.size() == 1 && bound.hops[0].is_id);
}

std::string describe_trap(Trap trap) {
  switch (trap) {
    case Trap::division:
      return "divided by zero";
    case Trap::overflow:
      return "overflowed an integer type";
    case Trap::memory:
      return "accessed memory out of bounds";
    case Trap::call:
      return "called a null or wrongly typed function pointer";
    case Trap::fuel:
      return std::format("ran more than {} instructions, as an endless loop does", max_fuel);
    case Trap::depth:
      return std::format("nested calls more than {} deep, as runaway recursion does",
                         max_call_depth);
    case Trap::stack:
      return std::format(
          "needed more than {} KiB of stack, as deep recursion of a large function does",
          max_stack_bytes / 1'024);
    default:
      return "trapped on 'unreachable'";
  }
}

class FormulaRun {
 public:
  // The buffers are left uninitialised: most formulas use none.
  FormulaRun(const Binding& binding, Call& call) : binding_(binding), call_(call) {}

  void run(const Code& code, std::size_t formula, RowRange rows) {
    rows_ = rows;
    row_count_ = static_cast<std::uint32_t>(rows.size());
    for (std::size_t index = 0; index < binding_.slots.size(); ++index) prepare_slot(index);
    const std::uint32_t failure =
        code.run(formula, {row_count_, cells_.data(), indirect_rows_.data()});
    if (failure != no_failure) throw_trap_error(failure);
    for (std::size_t index = binding_.input_count; index < binding_.slots.size(); ++index) {
      if (binding_.slots[index].slot.is_variable()) write_variable(index);
    }
  }

 private:
  template <class Target>
  Target& get_binding(std::size_t index) const {
    return *static_cast<Target*>(call_.bindings[index]);
  }
  std::byte* get_cells(std::size_t index) const {
    return get_binding<core::ColumnCells>(index).data;
  }
  const core::TableRows& get_entities(std::size_t index = 0) const {
    return get_binding<core::TableRows>(index);
  }

  void prepare_slot(std::size_t index) {
    const BoundSlot& bound = binding_.slots[index];
    const std::size_t width = get_cell_width(bound.slot.type);
    std::byte* buffer = buffers_[index].data();
    cells_[index] = buffer;
    switch (bound.slot.kind) {
      case Slot::Kind::column:
        return prepare_column(index);
      case Slot::Kind::step:
        return store_cell(buffer, width, 0, call_.now.step);
      case Slot::Kind::date:
        return store_cell(buffer, width, 0, static_cast<std::uint32_t>(call_.now.date.days));
      case Slot::Kind::days:
        return store_cell(buffer, width, 0, static_cast<std::uint32_t>(call_.now.days));
      case Slot::Kind::random:
        return draw_random_numbers(bound, buffer);
      default:
        if (index < binding_.input_count) read_variable(bound, buffer);
    }
  }

  void prepare_column(std::size_t index) {
    const BoundSlot& bound = binding_.slots[index];
    const std::size_t width = get_cell_width(bound.slot.type);
    std::byte* cells = get_cells(bound.requirement_index);
    if (bound.hops.empty()) {
      cells_[index] = cells + rows_.first * width;
    } else if (!requires_buffer(bound)) {
      cells_[index] = cells;
      indirect_rows_[index] =
          reinterpret_cast<const std::uint32_t*>(get_cells(bound.hops[0].column)) + rows_.first;
    } else {
      const RowNumbers rows = follow_references(bound.hops);
      for (std::uint32_t row = 0; row < row_count_; ++row) {
        const std::uint64_t raw = rows[row] == missing_row ? 0 : load_cell(cells, width, rows[row]);
        store_cell(buffers_[index].data(), width, row, raw);
      }
      indirect_rows_[index] = identity_rows.data();
    }
  }

  RowNumbers follow_references(const std::vector<Hop>& hops) const {
    RowNumbers rows = identity_rows;
    for (std::uint32_t& row : rows) row += static_cast<std::uint32_t>(rows_.first);
    for (const Hop& hop : hops) {
      for (std::uint32_t& row : std::span(rows).first(row_count_)) {
        if (row == missing_row) continue;
        const std::uint64_t raw = load_cell(get_cells(hop.column), hop.is_id ? 8 : 4, row);
        row = static_cast<std::uint32_t>(
            hop.is_id ? get_entities(hop.target).find(raw).value_or(missing_row) : raw);
      }
    }
    return rows;
  }

  std::uint64_t get_variable_value(const BoundSlot& variable, std::uint64_t owner) const {
    const auto value = core::find_value(
        core::get_rows(get_binding<core::KeyedTable>(variable.requirement_index)), {owner});
    if (variable.slot.kind == Slot::Kind::flag) return value ? 1 : 0;
    return value.value_or(0);
  }

  void read_variable(const BoundSlot& bound, std::byte* buffer) const {
    const RowNumbers rows = follow_references(bound.hops);
    const core::TableRows& owners = get_entities(bound.hops.empty() ? 0 : bound.hops.back().target);
    std::uint64_t value = bound.is_world_variable ? get_variable_value(bound, 0) : 0;
    for (std::uint32_t row = 0; row < row_count_; ++row) {
      // Adjacent rows often have the same owner.
      if (!bound.is_world_variable && (row == 0 || rows[row] != rows[row - 1])) {
        value = rows[row] == missing_row ? 0 : get_variable_value(bound, owners.get_id(rows[row]));
      }
      store_cell(buffer, get_cell_width(bound.slot.type), row, value);
    }
  }

  void write_variable(std::size_t index) const {
    using Change = core::Effect::Kind;
    const BoundSlot& bound = binding_.slots[index];
    for (std::uint32_t row = 0; row < row_count_; ++row) {
      std::uint64_t value = load_cell(buffers_[index].data(), get_cell_width(bound.slot.type), row);
      if (bound.slot.kind == Slot::Kind::flag && value != 0) value = 1;
      const std::uint64_t owner = get_entities().get_id(rows_.first + row);
      if (value == get_variable_value(bound, owner)) continue;
      core::submit_effect(call_, {value == 0 ? Change::erase_all : Change::put,
                                  call_.bindings[bound.requirement_index],
                                  {owner},
                                  value});
    }
  }

  void draw_random_numbers(const BoundSlot& bound, std::byte* buffer) const {
    const core::RandomStream random_stream{call_.now.seed ^ bound.stream_key,
                                           static_cast<std::uint32_t>(call_.now.step)};
    RowNumbers words;
    random_stream.generate_first_words(call_.ids, rows_.first, std::span(words).first(row_count_));
    for (std::uint32_t row = 0; row < row_count_; ++row) {
      const std::uint64_t id = get_entities().get_id(rows_.first + row);
      store_cell(buffer, sizeof(std::uint32_t), row,
                 random_stream.draw_uniform_from_word(words[row], id, bound.slot.upper_bound - 1));
    }
    call_.draw_count += row_count_;
  }

  [[noreturn]] void throw_trap_error(std::uint32_t failure) const {
    const std::size_t row = rows_.first + failure / trap_code_count;
    throw Error(ErrorKind::game,
                std::format("on entity {} (row {} of {}), the formula {}",
                            format_cell(Type::id, get_entities().get_id(row)), row, binding_.table,
                            describe_trap(static_cast<Trap>(failure % trap_code_count))));
  }

  const Binding& binding_;
  Call& call_;
  RowRange rows_;
  std::uint32_t row_count_ = 0;
  std::array<void*, max_slots> cells_;
  std::array<const std::uint32_t*, max_slots> indirect_rows_;
  alignas(
      8) std::array<std::array<std::byte, buffer_rows * sizeof(std::uint64_t)>, max_slots> buffers_;
};

}  // namespace

void run_formula(const Binding& binding, const Code& code, std::size_t formula, Call& call) {
  const std::size_t max_slice_rows = std::ranges::any_of(binding.slots, requires_buffer)
                                         ? buffer_rows
                                         : max_rows / trap_code_count;
  FormulaRun run(binding, call);
  for (const RowRange rows : call.row_ranges) {
    for (std::size_t first = rows.first; first < rows.end; first += max_slice_rows) {
      run.run(code, formula, {first, std::min(first + max_slice_rows, rows.end)});
    }
  }
}

}  // namespace mka::mods
