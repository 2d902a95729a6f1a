#include "wasm/translation.hpp"

#include <format>
#include <mka/error.hpp>
#include <mka/internal/platform/float_mode.hpp>
#include <utility>

#include "wasm/passes.hpp"

namespace mka::mods {

void throw_module_error(const std::string& cause, const std::string& next_step) {
  throw Error(ErrorKind::usage, cause, next_step);
}

std::vector<wabt::ExprList*> get_nested_lists(wabt::Expr& expr) {
  if (auto* block = wabt::dyn_cast<wabt::BlockExpr>(&expr)) return {&block->block.exprs};
  if (auto* loop = wabt::dyn_cast<wabt::LoopExpr>(&expr)) return {&loop->block.exprs};
  if (auto* if_expr = wabt::dyn_cast<wabt::IfExpr>(&expr))
    return {&if_expr->true_.exprs, &if_expr->false_};
  return {};
}

wabt::Type to_wasm_type(Type type) {
  if (is_float(type)) return type == Type::f32 ? wabt::Type::F32 : wabt::Type::F64;
  return get_cell_width(type) == 8 ? wabt::Type::I64 : wabt::Type::I32;
}

const wabt::Const& get_constant(const wabt::ExprList& list) {
  if (list.size() != 1 || !wabt::isa<wabt::ConstExpr>(&list.front())) {
    throw_module_error("a global's initialiser or a segment's offset is not a constant");
  }
  return wabt::cast<wabt::ConstExpr>(&list.front())->const_;
}

std::string format_byte_list(std::span<const std::uint8_t> bytes) {
  while (!bytes.empty() && bytes.back() == 0) bytes = bytes.first(bytes.size() - 1);
  std::string list = bytes.empty() ? "0" : "";
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    list.append(std::to_string(bytes[index])).append(index % 32 == 31 ? ",\n" : ",");
  }
  return list;
}

Translation translate_mod(const Mod& mod) {
  const DefaultFloatMode float_mode;  // The text format has decimal numbers to round.
  try {
    Program program = validate_module(read_module(mod));
    instrument_module(program, mod);
    Translation translation;
    translation.wasm = write_module(*program.module);
    generate_c_source(program, mod.manifest, translation);
    translation.memory = std::move(program.memory);
    return translation;
  } catch (const Error& error) {
    throw error.with_file(mod.module_file);
  }
}

std::string generate_ahead_of_time_source(const std::vector<Mod>& mods) {
  // C's headers come first, as each mod would otherwise include them within its own namespace.
  std::string source =
      "// Made by mka-modc.\n#include <math.h>\n#include <stdint.h>\n#include <string.h>\n"
      "#include <mka/detail/compiled_mod.hpp>\n#include <mka/detail/isa.hpp>\n";
  for (std::size_t index = 0; index < mods.size(); ++index) {
    const Translation translation = translate_mod(mods[index]);
    std::string formulas;
    for (std::size_t formula = 0; formula < translation.writes_memory.size(); ++formula) {
      formulas += std::format(R"(
{{[](u32 count, void* const* cells, const u32* const* rows, u8* memory) {{
  u32 failure;
  mka::run_with_active_isa([&] {{ failure = formula{}(count, cells, rows, memory); }});
  return failure;
}}, {}}},)",
                              formula, bool{translation.writes_memory[formula]});
    }
    const std::string& manifest = mods[index].manifest.canonical_json;
    source += std::format(
        R"(
namespace {{ namespace mod{} {{
{}
const u8 manifest[] = {{{}}};
const mka::core::CompiledFormula formulas[] = {{{}}};
const bool registered = mka::core::register_compiled_mod({{{}u, manifest, {{image, {}}}, formulas}});
}} }}
)",
        index, translation.c_source,
        format_byte_list({reinterpret_cast<const std::uint8_t*>(manifest.data()), manifest.size()}),
        formulas, mods[index].hash, translation.memory.size());
  }
  return source;
}

}  // namespace mka::mods
