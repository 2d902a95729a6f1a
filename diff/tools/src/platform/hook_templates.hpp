#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <ctime>
#include <mka/diff/audit.hpp>
#include <string_view>
#include <vector>

#include "platform/imports.hpp"

// Shared by the files that hook the C library. Its functions are defined only with
// MKA_READS_OWN_ELF.

namespace mka::diff {

/// Records a call for `drain_libc_calls`, if game code makes it.
void log_libc_call(AuditHint::Kind kind, const char* function, std::string_view argument = {});

template <std::size_t size>
struct FunctionName {
  constexpr FunctionName(const char (&name)[size]) { std::copy_n(name, size, text.begin()); }
  std::array<char, size> text = {};
};

/// The C library's own function of that name.
template <FunctionName name>
inline void* original_function = nullptr;

template <FunctionName name, class Result, class... Arguments>
Result call_original(Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(original_function<name>)(arguments...);
}

/// Logs the call, and forwards it to the original function.
template <AuditHint::Kind kind, FunctionName name, class Result, class... Arguments>
Result log_and_call(Arguments... arguments) {
  log_libc_call(kind, name.text.data());
  return call_original<name, Result>(arguments...);
}

template <FunctionName name, class Function>
Redirection make_redirection(Function* hook) {
  return {name.text.data(), reinterpret_cast<void*>(hook), &original_function<name>};
}

/// Appends the hooks that shift clock readings forward, and the deadlines of timed waits back.
void add_clock_hooks(std::vector<Redirection>& hooks);
/// Adds this thread's shift to `now`, a reading of `clock`.
void shift_clock_reading(clockid_t clock, timespec& now);
/// Returns `deadline` without this thread's shift, in `storage`. Returns null for null.
const timespec* unshift_deadline(const timespec* deadline, timespec& storage);

}  // namespace mka::diff
