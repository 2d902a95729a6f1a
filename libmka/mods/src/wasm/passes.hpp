#pragma once

#include <wabt/cast.h>
#include <wabt/ir.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "wasm/translation.hpp"

// The passes of `translate_mod`, in order.

namespace mka::mods {

/// A valid module that is within the limits and uses only supported features.
struct Program {
  std::unique_ptr<wabt::Module> module;
  std::vector<std::uint8_t> memory;       ///< The initial memory of every row.
  std::vector<wabt::Index> table;         ///< The targets of function pointers.
  std::vector<wabt::Index> entries = {};  ///< Set by `instrument_module`: one for each formula.
  wabt::Index trap_global = 0;            ///< Likewise: the global that stores a `Trap`.
  std::vector<std::uint32_t> frame_sizes = {};  ///< Likewise: bytes for each function.
};

std::unique_ptr<wabt::Module> read_module(const Mod& mod);
Program validate_module(std::unique_ptr<wabt::Module> module);
/// Adds the limit checks to the module itself, so that every backend enforces the same limits.
void instrument_module(Program& program, const Mod& mod);
std::vector<std::uint8_t> write_module(const wabt::Module& module);
void generate_c_source(const Program& program, const Manifest& manifest, Translation& translation);

// Helpers that the passes share.

[[noreturn]] void throw_module_error(const std::string& cause,
                                     const std::string& next_step = "Correct the module");

/// Returns the instruction lists that are nested directly in `expr`.
std::vector<wabt::ExprList*> get_nested_lists(wabt::Expr& expr);

/// Calls `visit` for every instruction, nested ones included.
template <class Visit>
void for_each_expr(wabt::ExprList& list, const Visit& visit) {
  for (wabt::Expr& expr : list) {
    visit(expr);
    for (wabt::ExprList* inner : get_nested_lists(expr)) for_each_expr(*inner, visit);
  }
}

/// Throws `ErrorKind::usage` unless the stores of `function`, which returns a struct through its
/// first parameter, show the layout of the outputs of `formula`.
void validate_result_struct(const wabt::Module& module, wabt::Index function,
                            const Formula& formula);

/// Returns the bytes of stack that a call of `function` is charged, on every backend.
std::uint32_t compute_frame_bytes(const wabt::Module& module, wabt::Func& function);

inline bool is_wasm_float(wabt::Type type) {
  return type == wabt::Type::F32 || type == wabt::Type::F64;
}

/// Returns the WebAssembly type in which a cell of `type` is passed.
wabt::Type to_wasm_type(Type type);

/// Returns the value of the initialiser `list` of a global or segment. Throws unless it is a
/// constant.
const wabt::Const& get_constant(const wabt::ExprList& list);

/// Formats `bytes` as a C initialiser list, such as "1,0,255,", without trailing zeros.
std::string format_byte_list(std::span<const std::uint8_t> bytes);

}  // namespace mka::mods
