#pragma once

#include <cstddef>
#include <mka/detail/core/call.hpp>

#include "binding.hpp"
#include "code.hpp"

namespace mka::mods {

/// Runs `formula` on the rows of `call`. A trap throws an `ErrorKind::game` that names the entity.
void run_formula(const Binding& binding, const Code& code, std::size_t formula, Call& call);

}  // namespace mka::mods
