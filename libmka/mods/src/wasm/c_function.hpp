#pragma once

#include <string>

#include "wasm/passes.hpp"

namespace mka::mods {

/// Returns "u32", "u64", "f32" or "f64".
std::string get_c_type(wabt::Type type);

/// Returns a declaration such as "Results3 function3(State* s, u64 v0)". The results are the
/// members `r0`, `r1` and so on.
std::string format_c_declaration(const Program& program, wabt::Index function);

/// Returns the body of `function`, with braces. A trap sets `s->trap` and returns, without
/// unwinding.
std::string format_c_body(const Program& program, wabt::Index function);

}  // namespace mka::mods
