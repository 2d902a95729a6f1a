// Rewrites a module so that it enforces its own limits, identically on every backend: fuel, call
// depth and stack use are counted in new globals, observable NaNs are canonicalised, indirect calls
// become direct ones, and each formula gets an entry function that resets the globals.

#include <algorithm>
#include <format>
#include <map>
#include <mka/internal/text.hpp>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "trap.hpp"
#include "wasm/passes.hpp"

namespace mka::mods {
namespace {

using wabt::Index;
using wabt::Opcode;
using WasmType = wabt::Type;

/// A call costs one extra level of depth per this many instructions and locals in the callee.
constexpr std::size_t size_per_level = 512;
constexpr std::uint32_t bytes_per_fuel_log2 = 3;
constexpr std::uint32_t result_area_bytes = max_outputs * 8;

wabt::Var make_var(Index index) { return wabt::Var(index, {}); }

/// Inserts instructions before a position in a list.
class ExprWriter {
 public:
  ExprWriter(wabt::ExprList& list, wabt::ExprList::iterator position)
      : list_(list), position_(position) {}
  explicit ExprWriter(wabt::ExprList& list) : ExprWriter(list, list.end()) {}

  template <class Expr, class... Arguments>
  ExprWriter& add(Arguments&&... arguments) {
    list_.insert(position_, std::make_unique<Expr>(std::forward<Arguments>(arguments)...));
    return *this;
  }
  ExprWriter& add_constant(std::uint32_t value) {
    return add<wabt::ConstExpr>(wabt::Const::I32(value));
  }
  ExprWriter& get_local(Index local) { return add<wabt::LocalGetExpr>(make_var(local)); }
  ExprWriter& set_local(Index local) { return add<wabt::LocalSetExpr>(make_var(local)); }
  ExprWriter& get_global(Index global) { return add<wabt::GlobalGetExpr>(make_var(global)); }
  ExprWriter& set_global(Index global) { return add<wabt::GlobalSetExpr>(make_var(global)); }
  ExprWriter& add_binary(Opcode opcode) { return add<wabt::BinaryExpr>(opcode); }
  ExprWriter& add_compare(Opcode opcode) { return add<wabt::CompareExpr>(opcode); }
  /// wabt 1.0.40 dropped the constructor's list of types.
  template <class Select = wabt::SelectExpr>
  ExprWriter& add_select() {
    if constexpr (std::is_default_constructible_v<Select>) {
      return add<Select>();
    } else {
      return add<Select>(wabt::TypeVector{});
    }
  }
  ExprWriter& add_call(Index function) { return add<wabt::CallExpr>(make_var(function)); }

  /// Adds an `if`, and returns the writer of its body.
  ExprWriter add_if() {
    const auto if_expr = list_.insert(position_, std::make_unique<wabt::IfExpr>());
    return ExprWriter(wabt::cast<wabt::IfExpr>(&*if_expr)->true_.exprs);
  }

  ExprWriter& get_locals(Index count) {
    for (Index local = 0; local < count; ++local) get_local(local);
    return *this;
  }

 private:
  wabt::ExprList& list_;
  wabt::ExprList::iterator position_;
};

/// Returns the maximum number of instructions in one pass through `list`. Inner loops are metered
/// separately.
std::uint32_t compute_pass_cost(wabt::ExprList& list) {
  std::uint32_t cost = 0;
  for (wabt::Expr& expr : list) {
    ++cost;
    if (wabt::isa<wabt::LoopExpr>(&expr)) continue;
    for (wabt::ExprList* inner : get_nested_lists(expr)) cost += compute_pass_cost(*inner);
  }
  return cost;
}

/// Returns the type of the float on top of the stack, if `expr` makes the bits of a NaN observable.
std::optional<WasmType> find_observed_float_type(const wabt::Expr& expr) {
  if (const auto* store = wabt::dyn_cast<wabt::StoreExpr>(&expr)) {
    if (is_wasm_float(store->opcode.GetParamType2())) return store->opcode.GetParamType2();
  } else if (const auto* convert = wabt::dyn_cast<wabt::ConvertExpr>(&expr)) {
    if (convert->opcode == Opcode::I32ReinterpretF32) return WasmType::F32;
    if (convert->opcode == Opcode::I64ReinterpretF64) return WasmType::F64;
  } else if (const auto* binary = wabt::dyn_cast<wabt::BinaryExpr>(&expr)) {
    if (binary->opcode == Opcode::F32Copysign) return WasmType::F32;
    if (binary->opcode == Opcode::F64Copysign) return WasmType::F64;
  }
  return std::nullopt;
}

/// Pushes the value of `local`, with any NaN replaced by the canonical positive quiet NaN.
void push_canonical_value(ExprWriter& out, Index local, WasmType type) {
  if (!is_wasm_float(type)) {
    out.get_local(local);
    return;
  }
  const bool is_f32 = type == WasmType::F32;
  out.add<wabt::ConstExpr>(is_f32 ? wabt::Const::F32(0x7fc0'0000)
                                  : wabt::Const::F64(0x7ff8'0000'0000'0000));
  out.get_local(local).get_local(local).get_local(local).add_compare(is_f32 ? Opcode::F32Ne
                                                                            : Opcode::F64Ne);
  out.add_select();
}

Index add_local(wabt::Func& function, WasmType type) {
  function.local_types.AppendDecl(type, 1);
  return function.GetNumParamsAndLocals() - 1;
}

wabt::TypeVector get_wasm_types(const std::vector<Slot>& slots) {
  wabt::TypeVector types;
  for (const Slot& slot : slots) types.push_back(to_wasm_type(slot.type));
  return types;
}

wabt::FuncSignature make_signature(wabt::TypeVector parameters, wabt::TypeVector results) {
  wabt::FuncSignature signature;
  signature.param_types = std::move(parameters);
  signature.result_types = std::move(results);
  return signature;
}

std::string format_signature(const wabt::FuncSignature& signature) {
  const auto format_types = [](const wabt::TypeVector& types) {
    return "(" + join_strings(types | std::views::transform(&WasmType::GetName), ", ") + ")";
  };
  return format_types(signature.param_types) + " -> " + format_types(signature.result_types);
}

class Instrumenter {
 public:
  explicit Instrumenter(Program& program)
      : program_(program),
        module_(*program.module),
        original_global_count_(static_cast<Index>(module_.globals.size())) {
    fuel_ = add_global(max_fuel);
    remaining_depth_ = add_global(max_call_depth);
    program.trap_global = add_global(static_cast<std::uint32_t>(Trap::unreachable));
  }

  void run(const Mod& mod) {
    // The loop appends dispatchers, so it iterates over a copy.
    for (wabt::Func* function : std::vector(module_.funcs)) replace_indirect_calls(function->exprs);
    for (wabt::Func* function : module_.funcs) {
      std::size_t size = function->GetNumParamsAndLocals();
      for_each_expr(function->exprs, [&](const wabt::Expr&) { ++size; });
      depth_costs_.push_back(static_cast<std::uint32_t>(1 + size / size_per_level));
      program_.frame_sizes.push_back(compute_frame_bytes(module_, *function));
    }
    if (can_exceed_stack()) remaining_stack_ = add_global(max_stack_bytes);
    for (wabt::Func* function : module_.funcs) {
      scratch_locals_.clear();
      add_fuel_metering(*function, function->exprs);
    }
    for (const Formula& formula : mod.manifest.formulas)
      program_.entries.push_back(add_entry(formula, mod));
    module_.exports.clear();
    for (const Index entry : program_.entries) add_export(wabt::ExternalKind::Func, entry);
    add_export(wabt::ExternalKind::Global, program_.trap_global);
  }

 private:
  /// In most modules the depth limit is reached first, and stack use then needn't be counted.
  bool can_exceed_stack() const {
    std::uint64_t formula = 0;  // The formula's own call costs no depth.
    std::uint64_t calls = 0;
    for (std::size_t index = 0; index < depth_costs_.size(); ++index) {
      const std::uint64_t frame = program_.frame_sizes[index];
      formula = std::max(formula, frame);
      calls = std::max(calls, frame * max_call_depth / depth_costs_[index]);
    }
    return formula + calls > max_stack_bytes;
  }

  Index add_global(std::uint32_t value) {
    auto field = std::make_unique<wabt::GlobalModuleField>();
    field->global.type = WasmType::I32;
    field->global.mutable_ = true;
    ExprWriter(field->global.init_expr).add_constant(value);
    module_.AppendField(std::move(field));
    return static_cast<Index>(module_.globals.size() - 1);
  }

  Index add_function(const wabt::FuncSignature& signature) {
    auto type = std::make_unique<wabt::FuncType>();
    type->sig = signature;
    auto type_field = std::make_unique<wabt::TypeModuleField>();
    type_field->type = std::move(type);
    module_.AppendField(std::move(type_field));
    auto field = std::make_unique<wabt::FuncModuleField>();
    field->func.decl.sig = signature;
    module_.AppendField(std::move(field));
    return static_cast<Index>(module_.funcs.size() - 1);
  }

  void add_export(wabt::ExternalKind kind, Index index) {
    auto field = std::make_unique<wabt::ExportModuleField>();
    field->export_ = {std::to_string(module_.exports.size()), kind, make_var(index)};
    module_.AppendField(std::move(field));
  }

  void write_trap(ExprWriter out, Trap reason) const {
    out.add_constant(static_cast<std::uint32_t>(reason))
        .set_global(program_.trap_global)
        .add<wabt::UnreachableExpr>();
  }

  /// Returns the function that replaces indirect calls with `signature`. Its last parameter is the
  /// table index, which selects a direct call.
  Index get_dispatcher(const wabt::FuncSignature& signature) {
    const auto [iterator, is_new] = dispatchers_.try_emplace(format_signature(signature));
    if (!is_new) return iterator->second;
    wabt::FuncSignature with_index = signature;
    with_index.param_types.push_back(WasmType::I32);
    iterator->second = add_function(with_index);
    ExprWriter out(module_.funcs.back()->exprs);
    for (Index entry = 0; entry < program_.table.size(); ++entry) {
      const Index target = program_.table[entry];
      if (target >= module_.funcs.size() || !(module_.funcs[target]->decl.sig == signature))
        continue;
      out.get_local(signature.GetNumParams()).add_constant(entry).add_compare(Opcode::I32Eq);
      out.add_if().get_locals(signature.GetNumParams()).add_call(target).add<wabt::ReturnExpr>();
    }
    write_trap(out, Trap::call);
    return iterator->second;
  }

  void replace_indirect_calls(wabt::ExprList& list) {
    for (auto iterator = list.begin(); iterator != list.end();) {
      for (wabt::ExprList* inner : get_nested_lists(*iterator)) replace_indirect_calls(*inner);
      const auto* call = wabt::dyn_cast<wabt::CallIndirectExpr>(&*iterator);
      if (call != nullptr) ExprWriter(list, iterator).add_call(get_dispatcher(call->decl.sig));
      iterator = call != nullptr ? list.erase(iterator) : std::next(iterator);
    }
  }

  /// Emits code that subtracts the two top operands, the value of `global` and a cost, stores the
  /// result in `global`, and traps with `reason` if it is negative.
  void write_charge(ExprWriter& out, Index global, Trap reason) const {
    out.add_binary(Opcode::I32Sub)
        .set_global(global)
        .get_global(global)
        .add_constant(0)
        .add_compare(Opcode::I32LtS);
    write_trap(out.add_if(), reason);
  }

  /// Emits code that subtracts `amount` from `global` before a call, and adds it back after the
  /// call.
  void write_scoped_charge(ExprWriter before, ExprWriter after, Index global, std::uint32_t amount,
                           Trap reason) const {
    write_charge(before.get_global(global).add_constant(amount), global, reason);
    after.get_global(global).add_constant(amount).add_binary(Opcode::I32Add).set_global(global);
  }

  Index get_scratch_local(wabt::Func& function, WasmType type) {
    const auto [iterator, is_new] = scratch_locals_.try_emplace(type);
    if (is_new) iterator->second = add_local(function, type);
    return iterator->second;
  }

  /// Makes `body`, of a function or loop, consume fuel at the start of each pass.
  void add_fuel_metering(wabt::Func& function, wabt::ExprList& body) {
    const std::uint32_t cost = compute_pass_cost(body) + 1;
    add_runtime_checks(function, body);
    ExprWriter out(body, body.begin());
    write_charge(out.get_global(fuel_).add_constant(cost), fuel_, Trap::fuel);
  }

  void add_runtime_checks(wabt::Func& function, wabt::ExprList& list) {
    for (auto iterator = list.begin(); iterator != list.end();) {
      const auto next = std::next(iterator);
      ExprWriter before(list, iterator);
      for (wabt::ExprList* inner : get_nested_lists(*iterator)) {
        wabt::isa<wabt::LoopExpr>(&*iterator) ? add_fuel_metering(function, *inner)
                                              : add_runtime_checks(function, *inner);
      }
      if (const auto type = find_observed_float_type(*iterator)) {
        const Index local = get_scratch_local(function, *type);
        push_canonical_value(before.set_local(local), local, *type);
      } else if (const auto* call = wabt::dyn_cast<wabt::CallExpr>(&*iterator)) {
        const Index callee = call->var.index();
        const ExprWriter after(list, next);
        write_scoped_charge(before, after, remaining_depth_, depth_costs_.at(callee), Trap::depth);
        if (remaining_stack_)
          write_scoped_charge(before, after, *remaining_stack_, program_.frame_sizes[callee],
                              Trap::stack);
      } else if (wabt::isa<wabt::MemoryCopyExpr>(&*iterator) ||
                 wabt::isa<wabt::MemoryFillExpr>(&*iterator)) {
        const Index size = get_scratch_local(function, WasmType::I32);
        before.set_local(size).get_local(size).get_global(fuel_).get_local(size).add_constant(
            bytes_per_fuel_log2);
        write_charge(before.add_binary(Opcode::I32ShrU), fuel_, Trap::fuel);
      } else if (wabt::isa<wabt::MemoryGrowExpr>(&*iterator)) {
        // -1 means that growing failed.
        before.add<wabt::DropExpr>().add_constant(~std::uint32_t{0});
        list.erase(iterator);
      }
      iterator = next;
    }
  }

  Index get_exported_function(const Formula& formula) const {
    std::string others;
    for (const wabt::Export* item : module_.exports) {
      if (item->kind != wabt::ExternalKind::Func) continue;
      if (item->name == formula.name) return item->var.index();
      if (others.size() < 200) others.append(others.empty() ? "" : ", ").append(item->name, 0, 200);
    }
    throw_module_error(
        std::format("it exports no function '{}'", formula.name),
        "Export the formula under that name. It exports: " + (others.empty() ? "none" : others));
  }

  /// C returns a struct through a pointer into the caller's stack. Returns the address reserved for
  /// that struct, or zero if `actual` isn't the signature of such a function.
  std::uint32_t find_result_area(const wabt::FuncSignature& actual, wabt::TypeVector inputs) const {
    inputs.insert(inputs.begin(), WasmType::I32);
    if (!(actual == make_signature(inputs, {})) || original_global_count_ == 0) return 0;
    const wabt::Global& stack = *module_.globals[0];
    if (stack.type != WasmType::I32 || !stack.mutable_) return 0;
    const std::uint32_t top = get_constant(stack.init_expr).u32();
    if (top < result_area_bytes || top > program_.memory.size()) return 0;
    return top - result_area_bytes;
  }

  static void load_struct(ExprWriter& out, std::uint32_t address, const wabt::TypeVector& fields) {
    std::uint32_t offset = 0;
    for (const WasmType type : fields) {
      const Opcode integer_load = type == WasmType::I32 ? Opcode::I32Load : Opcode::I64Load;
      const Opcode float_load = type == WasmType::F32 ? Opcode::F32Load : Opcode::F64Load;
      const Opcode load = is_wasm_float(type) ? float_load : integer_load;
      const auto size = static_cast<std::uint32_t>(load.GetMemorySize());
      offset = (offset + size - 1) / size * size;
      out.add_constant(address + offset).add<wabt::LoadExpr>(load, make_var(0), 1, 0);
      offset += size;
    }
  }

  /// Adds the function that runs for each row: it resets the globals, calls `formula`, and
  /// canonicalises NaN results. Returns its index.
  Index add_entry(const Formula& formula, const Mod& mod) {
    const Index target = get_exported_function(formula);
    const wabt::FuncSignature& actual = module_.funcs.at(target)->decl.sig;
    const wabt::FuncSignature expected =
        make_signature(get_wasm_types(formula.inputs), get_wasm_types(formula.outputs));
    const std::uint32_t area =
        formula.outputs.size() > 1 ? find_result_area(actual, expected.param_types) : 0;
    if (area == 0 && !(actual == expected)) {
      throw_module_error(
          std::format("its function '{}' is {}, but the manifest's inputs and outputs make it {}",
                      formula.name, format_signature(actual), format_signature(expected)),
          "Correct the module or the manifest");
    }
    // An existing file must still open with the mod version that created it.
    if (area != 0 && !mod.is_stored_version) validate_result_struct(module_, target, formula);
    const Index entry = add_function(expected);
    wabt::Func& function = *module_.funcs.back();
    ExprWriter out(function.exprs);
    for (Index global = 0; global < module_.globals.size(); ++global) {
      if (!module_.globals[global]->mutable_) continue;
      out.add<wabt::ConstExpr>(get_constant(module_.globals[global]->init_expr)).set_global(global);
    }
    if (remaining_stack_) {
      write_charge(out.get_global(*remaining_stack_).add_constant(program_.frame_sizes[target]),
                   *remaining_stack_, Trap::stack);
    }
    if (area != 0) out.add_constant(area).set_global(0).add_constant(area);
    out.get_locals(expected.GetNumParams()).add_call(target);
    if (area != 0) load_struct(out, area, expected.result_types);
    std::vector<Index> results;
    for (const WasmType type : expected.result_types) results.push_back(add_local(function, type));
    std::for_each(results.rbegin(), results.rend(), [&](Index local) { out.set_local(local); });
    for (const Index local : results)
      push_canonical_value(out, local, function.GetLocalType(local));
    program_.frame_sizes.push_back(compute_frame_bytes(module_, function));
    return entry;
  }

  Program& program_;
  wabt::Module& module_;
  Index original_global_count_;
  Index fuel_ = 0;
  Index remaining_depth_ = 0;
  std::optional<Index> remaining_stack_;
  std::vector<std::uint32_t> depth_costs_;  ///< By function index.
  std::map<std::string, Index> dispatchers_;
  std::map<WasmType::Enum, Index> scratch_locals_;
};

}  // namespace

void instrument_module(Program& program, const Mod& mod) { Instrumenter(program).run(mod); }

}  // namespace mka::mods
