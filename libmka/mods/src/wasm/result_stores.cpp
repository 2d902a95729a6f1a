// An abstract interpretation that follows the result pointer through locals, constant offsets and
// calls, and lists the stores through it.

#include "wasm/result_stores.hpp"

#include <wabt/ir-util.h>

#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "wasm/passes.hpp"

namespace mka::mods {
namespace {

// Beyond these limits the pointer counts as escaped, which bounds the analysis time.
constexpr std::size_t max_pointer_locals = 16;
constexpr std::size_t max_traced_calls = 16;

struct TracedValue {
  enum class Kind : std::uint8_t {
    other,
    loaded,
    constant,
    possible_constant,
    pointer,
    possible_pointer
  };

  Kind kind = Kind::other;
  std::uint64_t number = 0;  ///< A constant's bits, or a pointer's offset in the struct.

  bool may_be_pointer() const { return kind == Kind::pointer || kind == Kind::possible_pointer; }
  ResultStore::Source get_source() const {
    if (kind == Kind::loaded) return ResultStore::Source::memory;
    return kind == Kind::constant || kind == Kind::possible_constant
               ? ResultStore::Source::constant
               : ResultStore::Source::computed;
  }
  friend bool operator==(const TracedValue&, const TracedValue&) = default;
};

class ResultTracer {
 public:
  explicit ResultTracer(const wabt::Module& module) : module_(module), context_(module) {}

  ResultAccesses trace(wabt::Index function) {
    calls_.emplace_back(function, 0, 0);
    // NOLINTNEXTLINE(modernize-loop-convert): tracing a function appends to `calls_`.
    for (std::size_t next = 0; next < calls_.size(); ++next) {
      const auto [callee, parameter, offset] = calls_[next];
      locals_ = Locals{{parameter, {TracedValue::Kind::pointer, offset}}};
      labels_.assign(1, std::nullopt);
      reset_assignments(*module_.funcs[callee]);
      trace_list(module_.funcs[callee]->exprs);
    }
    return std::move(accesses_);
  }

 private:
  using Kind = TracedValue::Kind;
  using Locals = std::map<wabt::Index, TracedValue>;  // Those that may contain the pointer.
  using Stack = std::vector<TracedValue>;

  /// The value of a local when it isn't the pointer. It is flow-insensitive, as merging paths would
  /// cost time for each local at each branch: the last assignment represents all.
  struct Assignments {
    std::size_t count = 0;
    TracedValue last = {};
  };

  void reset_assignments(wabt::Func& function) {
    assignments_.assign(function.GetNumParams(), {.count = 1});
    assignments_.resize(function.GetNumParamsAndLocals());
    for_each_expr(function.exprs, [this](const wabt::Expr& expr) {
      if (const auto* set = wabt::dyn_cast<wabt::LocalSetExpr>(&expr))
        ++assignments_.at(set->var.index()).count;
      if (const auto* tee = wabt::dyn_cast<wabt::LocalTeeExpr>(&expr))
        ++assignments_.at(tee->var.index()).count;
    });
  }

  static TracedValue pop(Stack& stack) {
    if (stack.empty()) return {};
    const TracedValue value = stack.back();
    stack.pop_back();
    return value;
  }

  void mark_escaped(const TracedValue& value) {
    if (value.may_be_pointer()) accesses_.is_complete = false;
  }

  /// Merges the locals of one more path into `joined`. No value means unreachable.
  void join_paths(std::optional<Locals>& joined, const std::optional<Locals>& path) {
    if (!path) return;
    if (!joined) joined = path;
    for (auto& [local, value] : *joined) {
      const auto other = path->find(local);
      if (other == path->end() || other->second != value) value = {Kind::possible_pointer};
    }
    for (const auto& entry : *path) joined->try_emplace(entry.first, Kind::possible_pointer);
    if (joined->size() <= max_pointer_locals) return;
    accesses_.is_complete = false;
    joined->clear();
  }

  void trace_branch(const wabt::Var& label, const Stack& stack) {
    if (!stack.empty()) mark_escaped(stack.back());
    join_paths(labels_.at(labels_.size() - 1 - label.index()), locals_);
  }

  void trace_list(const wabt::ExprList& list) {
    Stack stack;
    for (const wabt::Expr& expr : list) {
      if (!locals_) return;
      if (!trace_control(expr, stack) && !trace_pointer_use(expr, stack)) trace_other(expr, stack);
    }
    for (const TracedValue& value : stack) mark_escaped(value);
  }

  void trace_block(const wabt::Block& block, const wabt::ExprList* else_list, bool is_loop,
                   Stack& stack) {
    for (wabt::Index index = 0; index < block.decl.GetNumParams(); ++index)
      mark_escaped(pop(stack));
    const std::optional<Locals> entry = locals_;
    labels_.emplace_back();
    trace_list(block.exprs);
    if (else_list != nullptr) {
      join_paths(labels_.back(), std::exchange(locals_, entry));
      trace_list(*else_list);
    }
    // Only a loop's first iteration is traced, which represents all if the pointer is unchanged.
    if (is_loop && labels_.back() && labels_.back() != entry) accesses_.is_complete = false;
    if (!is_loop) join_paths(locals_, labels_.back());
    labels_.pop_back();
    stack.resize(stack.size() + block.decl.GetNumResults());
  }

  bool trace_control(const wabt::Expr& expr, Stack& stack) {
    if (const auto* block = wabt::dyn_cast<wabt::BlockExpr>(&expr)) {
      trace_block(block->block, nullptr, false, stack);
    } else if (const auto* loop = wabt::dyn_cast<wabt::LoopExpr>(&expr)) {
      trace_block(loop->block, nullptr, true, stack);
    } else if (const auto* if_expr = wabt::dyn_cast<wabt::IfExpr>(&expr)) {
      pop(stack);
      trace_block(if_expr->true_, &if_expr->false_, false, stack);
    } else if (const auto* conditional = wabt::dyn_cast<wabt::BrIfExpr>(&expr)) {
      pop(stack);
      trace_branch(conditional->var, stack);
    } else if (const auto* jump = wabt::dyn_cast<wabt::BrExpr>(&expr)) {
      trace_branch(jump->var, stack);
      locals_.reset();
    } else if (const auto* table = wabt::dyn_cast<wabt::BrTableExpr>(&expr)) {
      pop(stack);
      for (const wabt::Var& label : table->targets) trace_branch(label, stack);
      trace_branch(table->default_target, stack);
      locals_.reset();
    } else if (wabt::isa<wabt::ReturnExpr>(&expr) || wabt::isa<wabt::UnreachableExpr>(&expr)) {
      for (const TracedValue& value : stack) mark_escaped(value);
      locals_.reset();
    } else {
      return false;
    }
    return true;
  }

  void set_local(wabt::Index local, const TracedValue& value) {
    if (!locals_) return;
    auto& [count, last] = assignments_.at(local);
    last = value.may_be_pointer() ? TracedValue{} : value;
    if (count > 1 && last.kind == Kind::constant) last.kind = Kind::possible_constant;
    locals_->erase(local);
    if (locals_->size() == max_pointer_locals) return mark_escaped(value);
    if (value.may_be_pointer()) locals_->emplace(local, value);
  }

  TracedValue get_local(wabt::Index local) const {
    return locals_ && locals_->contains(local) ? locals_->at(local) : assignments_.at(local).last;
  }

  void trace_call(wabt::Index function, Stack& stack) {
    const wabt::Func& callee = *module_.funcs.at(function);
    for (wabt::Index parameter = callee.GetNumParams(); parameter-- > 0;) {
      const TracedValue argument = pop(stack);
      if (argument.kind == Kind::pointer && calls_.size() < max_traced_calls) {
        calls_.emplace_back(function, parameter, argument.number);
      } else {
        mark_escaped(argument);
      }
    }
    stack.resize(stack.size() + callee.GetNumResults());
  }

  bool trace_pointer_use(const wabt::Expr& expr, Stack& stack) {
    if (const auto* get = wabt::dyn_cast<wabt::LocalGetExpr>(&expr)) {
      stack.push_back(get_local(get->var.index()));
    } else if (const auto* set = wabt::dyn_cast<wabt::LocalSetExpr>(&expr)) {
      set_local(set->var.index(), pop(stack));
    } else if (const auto* tee = wabt::dyn_cast<wabt::LocalTeeExpr>(&expr)) {
      stack.push_back(pop(stack));
      set_local(tee->var.index(), stack.back());
    } else if (const auto* call = wabt::dyn_cast<wabt::CallExpr>(&expr)) {
      trace_call(call->var.index(), stack);
    } else if (const auto* store = wabt::dyn_cast<wabt::StoreExpr>(&expr)) {
      const TracedValue value = pop(stack);
      const TracedValue address = pop(stack);
      mark_escaped(value);
      if (address.kind == Kind::possible_pointer) mark_escaped(address);
      if (address.kind != Kind::pointer) return true;
      accesses_.stores.push_back({address.number + std::uint64_t{store->offset},
                                  store->opcode.GetMemorySize(), store->opcode.GetParamType2(),
                                  value.get_source(), value.number});
    } else if (const auto* load = wabt::dyn_cast<wabt::LoadExpr>(&expr)) {
      if (pop(stack).may_be_pointer()) accesses_.has_loads = true;
      const bool is_copy =
          load->opcode == wabt::Opcode::I32Load || load->opcode == wabt::Opcode::I64Load;
      stack.push_back({is_copy ? Kind::loaded : Kind::other});
    } else {
      return false;
    }
    return true;
  }

  void trace_binary(wabt::Opcode opcode, Stack& stack) {
    using wabt::Opcode;
    const TracedValue right = pop(stack);
    const TracedValue left = pop(stack);
    if (opcode == Opcode::I32Add && left.kind == Kind::pointer && right.kind == Kind::constant) {
      return stack.push_back(
          {Kind::pointer, static_cast<std::uint32_t>(left.number + right.number)});
    }
    mark_escaped(left);
    mark_escaped(right);
    stack.emplace_back();
  }

  /// The result is computed if either operand is; else loaded if either is; else a possible
  /// constant.
  void trace_select(Stack& stack) {
    pop(stack);
    const TracedValue second = pop(stack);
    const TracedValue first = pop(stack);
    mark_escaped(first);
    mark_escaped(second);
    using enum ResultStore::Source;
    if (first.get_source() == computed || second.get_source() == computed) {
      stack.emplace_back();
    } else if (first.get_source() == memory || second.get_source() == memory) {
      stack.push_back({Kind::loaded});
    } else {
      stack.push_back({Kind::possible_constant, first.number != 0 ? first.number : second.number});
    }
  }

  void trace_other(const wabt::Expr& expr, Stack& stack) {
    if (const auto* binary = wabt::dyn_cast<wabt::BinaryExpr>(&expr)) {
      return trace_binary(binary->opcode, stack);
    }
    const auto* constant = wabt::dyn_cast<wabt::ConstExpr>(&expr);
    if (constant != nullptr && constant->const_.type() == wabt::Type::I32) {
      return stack.push_back({Kind::constant, constant->const_.u32()});
    }
    if (constant != nullptr && constant->const_.type() == wabt::Type::I64) {
      return stack.push_back({Kind::constant, constant->const_.u64()});
    }
    if (wabt::isa<wabt::SelectExpr>(&expr)) return trace_select(stack);
    const auto arity = context_.GetExprArity(expr);
    for (wabt::Index index = 0; index < arity.nargs; ++index) mark_escaped(pop(stack));
    stack.resize(stack.size() + arity.nreturns);
  }

  const wabt::Module& module_;
  wabt::ModuleContext context_;
  /// Each has a function, the parameter that holds the pointer, and its offset in the struct.
  std::vector<std::tuple<wabt::Index, wabt::Index, std::uint64_t>> calls_;
  std::vector<Assignments> assignments_;  // For each local of the function that is being traced.
  std::optional<Locals> locals_;
  std::vector<std::optional<Locals>> labels_;  // The paths that branch to each enclosing block.
  ResultAccesses accesses_;
};

}  // namespace

ResultAccesses trace_result_accesses(const wabt::Module& module, wabt::Index function) {
  return ResultTracer(module).trace(function);
}

}  // namespace mka::mods
