// Translates a module to C: its functions, and a loop over the columns for each formula. wabt's
// wasm2c isn't used, as its loads prevent vectorisation and its traps share one jmp_buf.

#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <set>

#include "platform/c_prelude.hpp"
#include "trap.hpp"
#include "wasm/c_function.hpp"

namespace mka::mods {
namespace {

using wabt::Index;

/// A formula up to this size, with all calls inlined, becomes one loop body. The compiler can then
/// keep its state in registers, remove checks that cannot fail, and vectorise.
constexpr std::size_t max_inlined_instructions = 10'000;
/// A vectorised loop stores each value once per lane. The lane count is this size divided by the
/// width of the narrowest column.
constexpr std::size_t widest_vector_bytes = 64;

class CallGraph {
 public:
  explicit CallGraph(const Program& program) : nodes_(program.module->funcs.size()) {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      nodes_[index].frame = program.frame_sizes[index];
      for_each_expr(program.module->funcs[index]->exprs,
                    [&node = nodes_[index]](const wabt::Expr& expr) {
                      ++node.size;
                      if (const auto* call = wabt::dyn_cast<wabt::CallExpr>(&expr))
                        node.calls.push_back(call->var.index());
                      node.has_stores = node.has_stores || wabt::isa<wabt::StoreExpr>(&expr) ||
                                        wabt::isa<wabt::MemoryCopyExpr>(&expr) ||
                                        wabt::isa<wabt::MemoryFillExpr>(&expr);
                    });
    }
  }

  std::set<Index> find_reachable(Index entry) const {
    std::set<Index> reached;
    for (std::vector<Index> pending{entry}; !pending.empty();) {
      const Index next = pending.back();
      pending.pop_back();
      if (reached.insert(next).second) pending.append_range(nodes_[next].calls);
    }
    return reached;
  }

  bool has_stores(Index function) const { return nodes_[function].has_stores; }

  /// Returns the frame size of `entry` with all calls inlined, or `std::nullopt` if it exceeds the
  /// instruction or stack limit, as recursion always does.
  std::optional<std::size_t> compute_inlined_frame_bytes(Index entry) const {
    std::size_t size = 0;
    std::size_t frame = 0;
    for (std::vector<Index> pending{entry}; !pending.empty() && size <= max_inlined_instructions;) {
      const Node& node = nodes_[pending.back()];
      pending.pop_back();
      size += node.size;
      frame += node.frame;
      pending.append_range(node.calls);
    }
    if (size > max_inlined_instructions || frame > max_stack_bytes) return std::nullopt;
    return frame;
  }

 private:
  struct Node {
    std::size_t size = 0;
    std::size_t frame = 0;
    bool has_stores = false;
    std::vector<Index> calls;
  };

  std::vector<Node> nodes_;
};

std::string format_c_header(const Program& program) {
  const auto to_code = [](Trap trap) { return static_cast<int>(trap); };
  std::string globals;
  for (std::size_t index = 0; index < program.module->globals.size(); ++index) {
    globals += std::format(" {} g{};", get_c_type(program.module->globals[index]->type), index);
  }
  return std::format(R"(
enum {{ trap_division = {}, trap_overflow = {}, trap_memory = {}, trap_fuel = {}, trap_codes = {} }};
enum {{ memory_bytes = {} }};
{}
static const u8 image[memory_bytes + 1] ALIGNED = {{{}}};
typedef struct {{ u8* memory; u64 low, high; u32 trap;{} }} State;
INLINE u8* written(State* s, u64 at, u64 size) {{
  s->low = at < s->low ? at : s->low;
  s->high = at + size > s->high ? at + size : s->high;
  return s->memory + at;
}}
)",
                     to_code(Trap::division), to_code(Trap::overflow), to_code(Trap::memory),
                     to_code(Trap::fuel), trap_code_count, program.memory.size(), c_prelude,
                     format_byte_list(program.memory), globals);
}

/// Inlining is never left to the compiler: an inlined callee's frame would be added to its caller's
/// at every level of a recursion, even where it isn't called.
const char* get_linkage(bool is_inlined) { return is_inlined ? "INLINE" : "NOINLINE"; }

std::string format_prototype(const Program& program, Index function, bool is_inlined) {
  const wabt::TypeVector& results = program.module->funcs[function]->decl.sig.result_types;
  std::string members = results.empty() ? " u8 none;" : "";
  for (std::size_t index = 0; index < results.size(); ++index)
    members += std::format(" {} r{};", get_c_type(results[index]), index);
  return std::format("typedef struct {{{} }} Results{};\n{} {};\n", members, function,
                     get_linkage(is_inlined), format_c_declaration(program, function));
}

std::string get_c_cell_type(Type type) {
  const char integer_prefix = is_signed(type) ? 's' : 'u';
  return std::format("{}{}", is_float(type) ? 'f' : integer_prefix, 8 * get_cell_width(type));
}

/// The pointer parameters and cell expressions of a kernel's loop. Slots of the same own column
/// share a pointer, so written memory is never aliased and the pointers can be `RESTRICT`.
struct LoopCells {
  std::string parameters;
  std::string arguments;
  std::vector<std::string> cells;  ///< For each slot.

  explicit LoopCells(const std::vector<Slot>& slots) {
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const Slot& slot = slots[index];
      const auto find_first_slot = [&](const auto& matches) {
        return static_cast<std::size_t>(std::ranges::find_if(slots, matches) - slots.begin());
      };
      const std::size_t cells_index =
          slot.is_own_column() ? find_first_slot([&](const Slot& other) { return other == slot; })
                               : index;
      if (cells_index == index) add_pointer(get_c_cell_type(slot.type), "cells", index);
      std::string row = slot.is_clock() ? "0" : "row";
      if (slot.is_indirect_column()) {
        const std::size_t rows_index = find_first_slot([&](const Slot& other) {
          return other.is_indirect_column() && other.references == slot.references;
        });
        if (rows_index == index) add_pointer("const s32", "rows", index);
        row = std::format("rows{}[row]", rows_index);
      }
      cells.push_back(std::format("cells{}[{}]", cells_index, row));
    }
  }

  void add_pointer(const std::string& type, std::string_view array, std::size_t index) {
    parameters += std::format(", {}* RESTRICT {}{}", type, array, index);
    arguments += std::format(", ({}*){}[{}]", type, array, index);
  }
};

bool has_stack_for_vectors(const Formula& formula, std::size_t frame) {
  std::size_t narrowest = 4;  // At most the width of a condition.
  for (const Slot& slot : formula.get_slots())
    narrowest = std::min<std::size_t>(narrowest, get_cell_width(slot.type));
  return frame * (widest_vector_bytes / narrowest) <= max_stack_bytes;
}

/// Returns the C source of a formula's row loop. Traps before `Trap::fuel` don't exit the loop,
/// since a second exit would prevent vectorisation.
std::string format_kernel(std::size_t number, const Formula& formula, Index entry,
                          bool writes_memory, std::size_t frame) {
  const LoopCells loop(formula.get_slots());
  std::string inputs;
  std::string outputs;
  for (std::size_t index = 0; index < loop.cells.size(); ++index) {
    if (index < formula.inputs.size()) {
      inputs += ", " + loop.cells[index];
    } else {
      outputs += std::format("{} = r.r{}; ", loop.cells[index], index - formula.inputs.size());
    }
  }
  if (!has_stack_for_vectors(formula, frame)) outputs += "ONE_ROW_AT_A_TIME;";
  // Restores word by word, so that the compiler can hoist the stores if the range is constant.
  const char* restore =
      "for (u64 at = s.low & ~7; at < s.high; at += 8) store64(memory + at, load64(image + at));";
  return std::format(R"(
INLINE u32 loop{0}(usize count, u8* RESTRICT memory{1}) {{
  u32 first = ~0u;
  for (usize row = 0; row < count; ++row) {{
    State s = {{{2}, memory_bytes}};
    Results{3} r = function{3}(&s{4});
    {5}
    {6}
    u32 failure = s.trap ? (u32)row * trap_codes + s.trap : ~0u;
    first = failure < first ? failure : first;
    if (s.trap >= trap_fuel) break;
  }}
  return first;
}}
INLINE u32 formula{0}(u32 count, void* const* cells, const u32* const* rows, u8* memory) {{
  return loop{0}(count, memory{7});
}}
)",
                     number, loop.parameters, writes_memory ? "memory" : "(u8*)image", entry,
                     inputs, outputs, writes_memory ? restore : "", loop.arguments);
}

}  // namespace

void generate_c_source(const Program& program, const Manifest& manifest, Translation& translation) {
  const CallGraph graph(program);
  std::map<Index, bool> inlined;  // Whether all formulas that call a function are inlined.
  std::string kernels;
  for (std::size_t number = 0; number < program.entries.size(); ++number) {
    const Index entry = program.entries[number];
    const std::optional<std::size_t> frame = graph.compute_inlined_frame_bytes(entry);
    bool has_stores = false;
    for (const Index function : graph.find_reachable(entry)) {
      inlined.try_emplace(function, true).first->second &= frame.has_value();
      has_stores = has_stores || graph.has_stores(function);
    }
    translation.writes_memory.push_back(has_stores);
    kernels +=
        format_kernel(number, manifest.formulas[number], entry, has_stores, frame.value_or(0));
  }
  std::string& source = translation.c_source = format_c_header(program);
  for (const auto& [function, is_inlined] : inlined)
    source += format_prototype(program, function, is_inlined);
  for (const auto& [function, is_inlined] : inlined) {
    source +=
        std::format("{} {} {}", get_linkage(is_inlined), format_c_declaration(program, function),
                    format_c_body(program, function));
  }
  source += kernels;
}

}  // namespace mka::mods
