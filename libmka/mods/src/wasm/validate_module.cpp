// Rejects modules that could access state outside a row, or take too long to compile.

#include <algorithm>
#include <format>
#include <utility>

#include "wasm/passes.hpp"

namespace mka::mods {
namespace {

constexpr std::size_t page_bytes = 65'536;
constexpr std::size_t max_pages = 32;
constexpr std::size_t max_functions = 2'000;
constexpr std::size_t max_globals = 256;
constexpr std::size_t max_table_entries = 1'024;
constexpr std::size_t max_instructions = 200'000;

void validate_limit(std::uint64_t count, std::size_t max, std::string_view what) {
  if (count > max)
    throw_module_error(std::format("it has {} {}, and the limit is {}", count, what, max));
}

void validate_number_type(wabt::Type type) {
  if (type == wabt::Type::I32 || type == wabt::Type::I64 || type == wabt::Type::F32 ||
      type == wabt::Type::F64)
    return;
  throw_module_error(
      std::format("it uses the type {}, and formulas have only numbers", type.GetName()));
}

void validate_signature(const wabt::FuncSignature& signature) {
  std::ranges::for_each(signature.param_types, validate_number_type);
  std::ranges::for_each(signature.result_types, validate_number_type);
}

/// Throws if `expr` is unsupported. Returns its weight towards `max_instructions`.
std::size_t validate_instruction(const wabt::Expr& expr) {
  using enum wabt::ExprType;
  switch (expr.type()) {
    case BrTable:
      return 1 + wabt::cast<wabt::BrTableExpr>(&expr)->targets.size();
      // clang-format off
    case Binary: case Block: case Br: case BrIf: case Call: case CallIndirect: case Compare:
    case Const: case Convert: case Drop: case GlobalGet: case GlobalSet: case If: case Load:
    case LocalGet: case LocalSet: case LocalTee: case Loop: case MemoryCopy: case MemoryFill:
    case MemoryGrow: case MemorySize: case Nop: case Return: case Select: case Store: case Unary:
    case Unreachable:
      // clang-format on
      return 1;
    default:
      throw_module_error(std::format("it has the instruction {}, which formulas can't use",
                                     wabt::GetExprTypeName(expr)));
  }
}

void validate_functions(const wabt::Module& module) {
  validate_limit(module.funcs.size(), max_functions, "functions");
  validate_limit(module.types.size(), max_functions, "types");
  for (wabt::TypeEntry* type : module.types)
    validate_signature(wabt::cast<wabt::FuncType>(type)->sig);
  std::size_t size = 0;
  for (wabt::Func* function : module.funcs) {
    for (const auto& locals : function->local_types.decls()) validate_number_type(locals.first);
    size += function->GetNumLocals();
    for_each_expr(function->exprs,
                  [&](const wabt::Expr& expr) { size += validate_instruction(expr); });
  }
  validate_limit(size, max_instructions, "instructions and locals");
}

/// Returns the `size` elements of `items` at the constant `offset`. Throws if they are out of
/// range.
template <class Item>
std::span<Item> get_segment_range(std::vector<Item>& items, const wabt::ExprList& offset,
                                  std::size_t size) {
  const std::size_t first = get_constant(offset).u32();
  if (first > items.size() || size > items.size() - first) {
    throw_module_error(
        std::format("a segment of size {} at offset {} exceeds its memory or table of size {}",
                    size, first, items.size()));
  }
  return std::span(items).subspan(first, size);
}

std::vector<std::uint8_t> build_initial_memory(const wabt::Module& module) {
  const std::uint64_t pages = module.memories.empty() ? 0 : module.memories[0]->page_limits.initial;
  validate_limit(pages, max_pages, "pages of memory");
  std::vector<std::uint8_t> memory(pages * page_bytes);
  for (const wabt::DataSegment* segment : module.data_segments) {
    if (segment->kind != wabt::SegmentKind::Active) continue;
    std::ranges::copy(segment->data,
                      get_segment_range(memory, segment->offset, segment->data.size()).begin());
  }
  return memory;
}

std::vector<wabt::Index> build_initial_table(const wabt::Module& module) {
  validate_limit(module.tables.size(), 1, "tables");
  const std::uint64_t size = module.tables.empty() ? 0 : module.tables[0]->elem_limits.initial;
  validate_limit(size, max_table_entries, "table entries");
  std::vector<wabt::Index> table(size, wabt::kInvalidIndex);
  for (const wabt::ElemSegment* segment : module.elem_segments) {
    if (segment->kind != wabt::SegmentKind::Active) continue;
    auto entry = get_segment_range(table, segment->offset, segment->elem_exprs.size()).begin();
    for (const wabt::ExprList& element : segment->elem_exprs) {
      const auto* function =
          element.empty() ? nullptr : wabt::dyn_cast<wabt::RefFuncExpr>(&element.front());
      *entry++ = function == nullptr ? wabt::kInvalidIndex : function->var.index();
    }
  }
  return table;
}

}  // namespace

Program validate_module(std::unique_ptr<wabt::Module> module) {
  if (!module->imports.empty()) {
    throw_module_error(std::format("it imports '{}.{}', and a mod can import nothing",
                                   module->imports[0]->module_name, module->imports[0]->field_name),
                       "Define it in the module, or pass the value as an input");
  }
  if (!module->starts.empty()) {
    throw_module_error("it has a start function, and no state of a mod outlives a row",
                       "Put constant data in a data segment");
  }
  validate_limit(module->globals.size(), max_globals, "globals");
  for (const wabt::Global* global : module->globals) {
    validate_number_type(global->type);
    get_constant(global->init_expr);
  }
  validate_functions(*module);
  Program program{nullptr, build_initial_memory(*module), build_initial_table(*module)};
  program.module = std::move(module);
  return program;
}

}  // namespace mka::mods
