#pragma once

#include <string>
#include <vector>

namespace mka::capi {

/// Returns the names in `text`, which commas separate, without the spaces around them.
std::vector<std::string> split_names(const char* text);

}  // namespace mka::capi
