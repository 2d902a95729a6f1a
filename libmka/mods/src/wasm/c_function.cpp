// Translates one WebAssembly function to C. Each operand stack slot becomes one variable for each
// type that it has. The output contains only numbers and wabt's instruction names, no text of the
// mod.

#include "wasm/c_function.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <set>
#include <utility>

namespace mka::mods {
namespace {

using wabt::cast;
using wabt::Opcode;
using WasmType = wabt::Type;

std::string format_literal(const wabt::Const& value) {
  switch (value.type()) {
    case WasmType::I32:
      return std::format("{}u", value.u32());
    case WasmType::I64:
      return std::format("{}ull", value.u64());
    case WasmType::F32:
      return std::format("f32_reinterpret_i32({}u)", value.f32_bits());
    default:
      return std::format("f64_reinterpret_i64({}ull)", value.f64_bits());
  }
}

bool can_trap(std::string_view name) {
  return name.starts_with('i') &&
         (name.substr(4).starts_with("div_") || name.substr(4).starts_with("rem_") ||
          name.substr(4).starts_with("trunc_f"));
}

class BodyWriter {
 public:
  BodyWriter(const Program& program, const wabt::Func& function)
      : program_(program), module_(*program.module), function_(function) {}

  std::string write(wabt::Index index) {
    const wabt::TypeVector& results = function_.decl.sig.result_types;
    labels_.push_back({next_label_++, 0, results});
    write_list(function_.exprs);
    close_block(results);
    for (std::size_t result_index = 0; result_index < results.size(); ++result_index)
      write_line("r.r{} = {};", result_index, get_stack_variable(result_index));

    std::string text = std::format("{{\nResults{} r = {{0}};\n", index);
    wabt::Index local = function_.GetNumParams();
    for (const WasmType type : function_.local_types)
      text += std::format("{} v{} = 0;\n", get_c_type(type), local++);
    for (const std::string& name : stack_variables_)
      text += std::format("{} {} = 0;\n", name.substr(0, 3), name);
    return text + code_ + "return r;\n}\n";
  }

 private:
  struct Label {
    std::size_t number;
    std::size_t height;      ///< The stack height below the block's own values.
    wabt::TypeVector types;  ///< The operand types of a branch to this label.
  };

  template <class... Arguments>
  void write_line(std::format_string<Arguments...> format, Arguments&&... arguments) {
    code_.append(std::format(format, std::forward<Arguments>(arguments)...)).push_back('\n');
  }

  std::string get_stack_variable(std::size_t height, WasmType type) {
    return *stack_variables_.insert(std::format("{}_{}", get_c_type(type), height)).first;
  }
  std::string get_stack_variable(std::size_t height) {
    return get_stack_variable(height, stack_.at(height));
  }
  std::string get_top_variable() { return get_stack_variable(stack_.size() - 1); }

  std::string pop() {
    std::string name = get_top_variable();
    stack_.pop_back();
    return name;
  }

  /// Pops `count` operands, and returns them as a comma-separated list that follows `first`.
  std::string pop_arguments(std::size_t count, std::string first = {}) {
    const std::size_t base = stack_.size() - count;
    for (std::size_t index = 0; index < count; ++index)
      first.append(first.empty() ? "" : ", ").append(get_stack_variable(base + index));
    stack_.resize(base);
    return first;
  }

  void push(WasmType type, const std::string& value) {
    stack_.push_back(type);
    write_line("{} = {};", get_top_variable(), value);
  }

  void write_trap_check(const std::string& condition, const std::string& reason) {
    write_line("if ({}) {{ s->trap = {}; return r; }}", condition, reason);
  }

  std::string format_branch(std::size_t depth) {
    const Label& label = labels_.at(labels_.size() - 1 - depth);
    std::string moves;
    for (std::size_t index = 0; index < label.types.size(); ++index) {
      moves +=
          std::format("{} = {}; ", get_stack_variable(label.height + index, label.types[index]),
                      get_stack_variable(stack_.size() - label.types.size() + index));
    }
    return std::format("{{ {}goto L{}; }}", moves, label.number);
  }

  void reset_stack(const wabt::TypeVector& types) {
    stack_.resize(labels_.back().height);
    stack_.insert(stack_.end(), types.begin(), types.end());
  }

  void open_block(const wabt::Block& block, const wabt::TypeVector& branch_types) {
    labels_.push_back({next_label_++, stack_.size() - block.decl.GetNumParams(), branch_types});
  }

  void close_block(const wabt::TypeVector& results) {
    write_line("L{}:;", labels_.back().number);
    reset_stack(results);
    labels_.pop_back();
  }

  void write_block(const wabt::Block& block) {
    open_block(block, block.decl.sig.result_types);
    write_list(block.exprs);
    close_block(block.decl.sig.result_types);
  }

  void write_loop(const wabt::Block& block) {
    open_block(block, block.decl.sig.param_types);
    write_line("L{}:;", labels_.back().number);
    write_list(block.exprs);
    reset_stack(block.decl.sig.result_types);
    labels_.pop_back();
  }

  // Both arms are reached by jumps, since compilers limit how deep braces may nest.
  void write_if(const wabt::IfExpr& if_expr) {
    const wabt::FuncSignature& signature = if_expr.true_.decl.sig;
    const std::size_t else_label = next_label_++;
    write_line("if (!{}) goto L{};", pop(), else_label);
    open_block(if_expr.true_, signature.result_types);
    write_list(if_expr.true_.exprs);
    write_line("goto L{}; L{}:;", labels_.back().number, else_label);
    reset_stack(signature.param_types);
    write_list(if_expr.false_);
    close_block(signature.result_types);
  }

  void write_branch_table(const wabt::BrTableExpr& table) {
    write_line("switch ({}) {{", pop());
    for (std::size_t index = 0; index < table.targets.size(); ++index) {
      write_line("case {}: {}", index, format_branch(table.targets[index].index()));
    }
    write_line("default: {} }}", format_branch(table.default_target.index()));
  }

  void write_call(wabt::Index index) {
    const wabt::Func& callee = *module_.funcs.at(index);
    write_line("{{ Results{0} t = function{0}({1});", index,
               pop_arguments(callee.GetNumParams(), "s"));
    write_line("if (s->trap) return r;");
    for (wabt::Index result_index = 0; result_index < callee.GetNumResults(); ++result_index) {
      push(callee.GetResultType(result_index), std::format("t.r{}", result_index));
    }
    write_line("}}");
  }

  void write_operation(Opcode opcode, std::size_t operand_count) {
    std::string name = opcode.GetName();
    std::ranges::replace(name, '.', '_');
    const std::string arguments = pop_arguments(operand_count);
    if (can_trap(name)) {
      const std::string reason = std::format("{}_trap({})", name, arguments);
      write_trap_check(reason, reason);
    }
    push(opcode.GetResultType(), std::format("{}({})", name, arguments));
  }

  /// Pops an address and checks it. All sums are in 64 bits, where they can't wrap.
  std::string pop_address(std::uint64_t offset, const std::string& size) {
    std::string address = std::format("((u64){} + {}u)", pop(), static_cast<std::uint32_t>(offset));
    write_trap_check(std::format("{} + {} > memory_bytes", address, size), "trap_memory");
    return address;
  }

  static std::string format_reinterpret(WasmType type, const std::string& value, bool to_float) {
    if (!is_wasm_float(type)) return value;
    const int bits = type == WasmType::F32 ? 32 : 64;
    return std::format("{0}{2}_reinterpret_{1}{2}({3})", to_float ? 'f' : 'i', to_float ? 'i' : 'f',
                       bits, value);
  }

  void write_load(const wabt::LoadExpr& load) {
    const auto size = load.opcode.GetMemorySize();
    const std::string address = pop_address(load.offset, std::to_string(size));
    const char sign = std::string_view(load.opcode.GetName()).ends_with("_s") ? 's' : 'u';
    const std::string value =
        std::format("({0}{1})load{1}(s->memory + {2})", sign, size * 8, address);
    push(load.opcode.GetResultType(), format_reinterpret(load.opcode.GetResultType(), value, true));
  }

  void write_store(const wabt::StoreExpr& store) {
    const auto size = store.opcode.GetMemorySize();
    const std::string value = format_reinterpret(store.opcode.GetParamType2(), pop(), false);
    const std::string address = pop_address(store.offset, std::to_string(size));
    write_line("store{}(written(s, {}, {}), {});", size * 8, address, size, value);
  }

  void write_bulk_memory(bool is_copy) {
    const std::string size = pop();
    const std::string source = is_copy ? "s->memory + " + pop_address(0, size) : "(u8)" + pop();
    const std::string address = pop_address(0, size);
    write_line("STD(mem{0})(written(s, {1}, {2}), {3}, {2});", is_copy ? "move" : "set", address,
               size, source);
  }

  void write_select() {
    const std::string condition = pop();
    const std::string second = pop();
    write_line("{0} = {1} ? {0} : {2};", get_top_variable(), condition, second);
  }

  void write_global_get(wabt::Index index) {
    const wabt::Global& global = *module_.globals.at(index);
    push(global.type, global.mutable_ ? std::format("s->g{}", index)
                                      : format_literal(get_constant(global.init_expr)));
  }

  void write_expr(const wabt::Expr& expr) {
    using enum wabt::ExprType;
    switch (expr.type()) {
      case Block:
        return write_block(cast<wabt::BlockExpr>(&expr)->block);
      case Loop:
        return write_loop(cast<wabt::LoopExpr>(&expr)->block);
      case If:
        return write_if(*cast<wabt::IfExpr>(&expr));
      case Br:
        return write_line("{}", format_branch(cast<wabt::BrExpr>(&expr)->var.index()));
      case BrTable:
        return write_branch_table(*cast<wabt::BrTableExpr>(&expr));
      case Return:
        return write_line("{}", format_branch(labels_.size() - 1));
      case Unreachable:
        return write_trap_check("1", std::format("s->g{}", program_.trap_global));
      case BrIf:
        write_line("if ({})", pop());
        return write_line("{}", format_branch(cast<wabt::BrIfExpr>(&expr)->var.index()));
      case Call:
        return write_call(cast<wabt::CallExpr>(&expr)->var.index());
      case Const:
        return push(cast<wabt::ConstExpr>(&expr)->const_.type(),
                    format_literal(cast<wabt::ConstExpr>(&expr)->const_));
      case Binary:
        return write_operation(cast<wabt::BinaryExpr>(&expr)->opcode, 2);
      case Compare:
        return write_operation(cast<wabt::CompareExpr>(&expr)->opcode, 2);
      case Convert:
        return write_operation(cast<wabt::ConvertExpr>(&expr)->opcode, 1);
      case Unary:
        return write_operation(cast<wabt::UnaryExpr>(&expr)->opcode, 1);
      case Select:
        return write_select();
      case Drop:
        pop();
        return;
      case Nop:
        return;
      case LocalGet: {
        const wabt::Index local = cast<wabt::LocalGetExpr>(&expr)->var.index();
        return push(function_.GetLocalType(local), std::format("v{}", local));
      }
      case LocalSet:
        return write_line("v{} = {};", cast<wabt::LocalSetExpr>(&expr)->var.index(), pop());
      case LocalTee:
        return write_line("v{} = {};", cast<wabt::LocalTeeExpr>(&expr)->var.index(),
                          get_top_variable());
      case GlobalGet:
        return write_global_get(cast<wabt::GlobalGetExpr>(&expr)->var.index());
      case GlobalSet:
        return write_line("s->g{} = {};", cast<wabt::GlobalSetExpr>(&expr)->var.index(), pop());
      case Load:
        return write_load(*cast<wabt::LoadExpr>(&expr));
      case Store:
        return write_store(*cast<wabt::StoreExpr>(&expr));
      case MemoryCopy:
      case MemoryFill:
        return write_bulk_memory(expr.type() == MemoryCopy);
      case MemorySize:
        return push(WasmType::I32, "memory_bytes >> 16");
      default:
        throw_module_error(
            std::format("the instruction {} can't be compiled", wabt::GetExprTypeName(expr)));
    }
  }

  void write_list(const wabt::ExprList& list) {
    using enum wabt::ExprType;
    for (const wabt::Expr& expr : list) {
      write_expr(expr);
      // The rest of the list is dead code after an unconditional jump.
      if (std::ranges::contains(std::array{Br, BrTable, Return, Unreachable}, expr.type())) return;
    }
  }

  const Program& program_;
  const wabt::Module& module_;
  const wabt::Func& function_;
  wabt::TypeVector stack_;
  std::vector<Label> labels_;
  std::size_t next_label_ = 0;
  std::set<std::string> stack_variables_;
  std::string code_;
};

}  // namespace

std::string get_c_type(WasmType type) {
  std::string name = type.GetName();
  if (name[0] == 'i') name[0] = 'u';
  return name;
}

std::string format_c_declaration(const Program& program, wabt::Index function) {
  const wabt::Func& info = *program.module->funcs[function];
  std::string text = std::format("Results{0} function{0}(State* s", function);
  for (wabt::Index index = 0; index < info.GetNumParams(); ++index) {
    text += std::format(", {} v{}", get_c_type(info.GetParamType(index)), index);
  }
  return text + ")";
}

std::string format_c_body(const Program& program, wabt::Index function) {
  return BodyWriter(program, *program.module->funcs[function]).write(function);
}

}  // namespace mka::mods
