// Estimates an upper bound of a function's native stack frame. A C compiler may retain any computed
// value, for instance to reuse it, so the operand stack's height is no bound. Instead, each
// computed value counts as one stack slot. Constants and copies of locals count as none.

#include <algorithm>

#include "wasm/passes.hpp"

namespace mka::mods {
namespace {

/// The return address, saved registers and padding.
constexpr std::size_t fixed_bytes = 128;

std::size_t count_block_values(const wabt::Block& block) {
  return block.decl.GetNumParams() + block.decl.GetNumResults();
}

std::size_t count_produced_values(const wabt::Module& module, const wabt::Expr& expr) {
  using enum wabt::ExprType;
  switch (expr.type()) {
    case Block:
      return count_block_values(wabt::cast<wabt::BlockExpr>(&expr)->block);
    case Loop:
      return count_block_values(wabt::cast<wabt::LoopExpr>(&expr)->block);
    case If:
      return count_block_values(wabt::cast<wabt::IfExpr>(&expr)->true_);
    case Call: {
      // Multiple results are returned in memory, and then copied.
      const std::size_t results =
          module.GetFunc(wabt::cast<wabt::CallExpr>(&expr)->var)->GetNumResults();
      return results > 1 ? 2 * results : results;
    }
      // clang-format off
    case Binary: case Compare: case Convert: case GlobalGet: case Load: case MemoryCopy:
    case MemoryFill: case Select: case Store: case Unary:
      // clang-format on
      return 1;
    default:
      return 0;
  }
}

}  // namespace

std::uint32_t compute_frame_bytes(const wabt::Module& module, wabt::Func& function) {
  std::size_t value_count = function.GetNumParamsAndLocals() + function.GetNumResults();
  std::size_t max_argument_count = 0;
  for_each_expr(function.exprs, [&](const wabt::Expr& expr) {
    value_count += count_produced_values(module, expr);
    if (const auto* call = wabt::dyn_cast<wabt::CallExpr>(&expr)) {
      max_argument_count =
          std::max<std::size_t>(max_argument_count, module.GetFunc(call->var)->GetNumParams());
    }
  });
  return static_cast<std::uint32_t>(fixed_bytes + 8 * (value_count + max_argument_count));
}

}  // namespace mka::mods
