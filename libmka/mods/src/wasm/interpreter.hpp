#pragma once

#include <memory>

#include "code.hpp"
#include "wasm/translation.hpp"

namespace mka::mods {

std::shared_ptr<const Code> make_interpreted_code(const Manifest& manifest,
                                                  Translation translation);

}  // namespace mka::mods
