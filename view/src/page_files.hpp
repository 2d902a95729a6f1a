#pragma once

#include <string_view>

namespace mka::view {

/// Returns the embedded contents of view/page/`name`, or an empty view if there is no such file.
std::string_view get_page_file(std::string_view name);

}  // namespace mka::view
