#pragma once

#include <optional>

namespace mka::diff {

/// Has `exit` call `handler`, with its status if the C library reveals that. Call it at most once.
void set_exit_status_handler(void (*handler)(std::optional<int> status));

}  // namespace mka::diff
