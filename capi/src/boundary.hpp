#pragma once

#include <mka.h>

#include <exception>
#include <string_view>
#include <type_traits>

// No exception may propagate through a C frame, so each entry point catches all exceptions. If a
// callback made the call, the exception is stored and rethrown after that callback returns.

namespace mka::capi {

/// Stores the current exception as this thread's last error, and returns its status.
mka_status record_last_error() noexcept;
/// Like `record_last_error`, and also marks this thread's current callback as failed.
mka_status fail_callback() noexcept;
bool has_callback_failed();

/// Calls `work` and returns its status, for an entry point whose caller checks the result.
template <class Work>
mka_status run_with_status(const Work& work) noexcept {
  try {
    work();
    return MKA_OK;
  } catch (...) {
    return record_last_error();
  }
}

/// Returns the result of `work`, for an entry point that callbacks call without checking. Returns
/// zero if `work` throws, which fails the current callback, or if that callback has already failed.
template <class Work>
auto run_unless_failed(const Work& work) noexcept -> decltype(work()) {
  try {
    if (!has_callback_failed()) return work();
  } catch (...) {
    fail_callback();
  }
  return decltype(work())();
}

[[noreturn]] void throw_null_error(std::string_view description);

template <class T>
T* require_non_null(T* pointer, std::string_view description) {
  if (pointer == nullptr) throw_null_error(description);
  return pointer;
}

inline const char* replace_null_with_empty(const char* text) { return text == nullptr ? "" : text; }

/// Sets the thread's context, and stores the first failure, for the duration of one callback.
struct CallbackFrame {
  explicit CallbackFrame(void* context);
  ~CallbackFrame();
  CallbackFrame(const CallbackFrame&) = delete;
  CallbackFrame& operator=(const CallbackFrame&) = delete;

  void rethrow_failure() const {
    if (failure) std::rethrow_exception(failure);
  }

  CallbackFrame* outer_frame;
  void* outer_context;
  std::exception_ptr failure;
};

/// Wraps a C function. A call rethrows the first failure of an entry point inside that function.
template <class Function>
class Callback {
 public:
  Callback(Function* function, std::string_view description)
      : function_(require_non_null(function, description)) {}

  template <class... Arguments>
  auto operator()(Arguments... arguments) const {
    CallbackFrame frame(context_);
    if constexpr (std::is_void_v<decltype(function_(arguments...))>) {
      function_(arguments...);
      frame.rethrow_failure();
    } else {
      const auto result = function_(arguments...);
      frame.rethrow_failure();
      return result;
    }
  }

 private:
  Function* function_;
  void* context_ = mka_context();
};

}  // namespace mka::capi
