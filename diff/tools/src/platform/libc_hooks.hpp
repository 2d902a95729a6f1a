#pragma once

#include <cstdint>
#include <mka/diff/audit.hpp>
#include <mka/internal/game_code.hpp>
#include <string>
#include <string_view>
#include <vector>

// Logs and alters the results that game code gets from the C library. No symbol is overridden: a
// worker process redirects its own imports at run time, so other programs are unaffected.

namespace mka::diff {

using detail::GameCode;

/// Installs the hooks in the libraries loaded so far. Returns false if that is unsupported.
bool hook_libc();
inline constexpr std::string_view libc_hooks_requirement =
    "a dynamically linked program with glibc, on x86-64 or AArch64 Linux, and no sanitizer";

struct LibcCall {
  AuditHint::Kind kind = AuditHint::Kind::clock;
  std::string name;
};
struct LibcCalls {
  std::vector<LibcCall> calls;
  bool has_allocated = false;
};
/// Returns and clears the distinct calls that game code has made on this thread.
LibcCalls drain_libc_calls();

/// Shifts the date that game code reads by `date_seconds`, and advances all clocks by one second at
/// each read.
void shift_clocks(std::int64_t date_seconds);
/// Makes game code see a different number of cores.
void change_core_count();

}  // namespace mka::diff
