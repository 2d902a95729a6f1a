#include "boundary.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <mka/error.hpp>
#include <new>
#include <utility>

#include "platform/thread_buffer.hpp"

namespace mka::capi {
namespace {

static_assert(static_cast<int>(ErrorKind::game) == MKA_ERROR_GAME &&
              static_cast<int>(ErrorKind::system) == MKA_ERROR_SYSTEM);

thread_local CallbackFrame* current_frame = nullptr;
thread_local void* current_context = nullptr;
thread_local mka_error last_error = {MKA_OK, "", "", "", ""};

void set_last_error(const Error& error) {
  const std::array<std::string_view, 4> texts{error.file(), error.cause(), error.next_step(),
                                              error.what()};
  std::size_t size = 0;
  for (const std::string_view text : texts) size += text.size() + 1;
  char* cursor = reallocate_thread_buffer(size);
  std::array<const char*, 4> copies{};
  for (std::size_t index = 0; index < texts.size(); ++index) {
    copies[index] = cursor;
    cursor = std::ranges::copy(texts[index], cursor).out;
    *cursor++ = '\0';
  }
  last_error = {static_cast<mka_status>(error.kind()), copies[0], copies[1], copies[2], copies[3]};
}

void set_last_error_from_exception() {
  try {
    throw;
  } catch (const Error& error) {
    set_last_error(error);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    set_last_error({ErrorKind::system, error.what()});
  } catch (...) {
    set_last_error({ErrorKind::game, "a callback threw an object that is not a std::exception"});
  }
}

}  // namespace

mka_status record_last_error() noexcept {
  try {
    set_last_error_from_exception();
  } catch (const std::bad_alloc&) {
    last_error = {MKA_ERROR_SYSTEM, "", "out of memory", "", "out of memory."};
  }
  return last_error.kind;
}

mka_status fail_callback() noexcept {
  if (current_frame != nullptr && !current_frame->failure)
    current_frame->failure = std::current_exception();
  return record_last_error();
}

bool has_callback_failed() { return current_frame != nullptr && current_frame->failure; }

void throw_null_error(std::string_view description) {
  throw Error(ErrorKind::usage, std::format("{} is null", description));
}

CallbackFrame::CallbackFrame(void* context)
    : outer_frame(std::exchange(current_frame, this)),
      outer_context(std::exchange(current_context, context)) {}

CallbackFrame::~CallbackFrame() {
  current_frame = outer_frame;
  current_context = outer_context;
}

}  // namespace mka::capi

using namespace mka::capi;

const mka_error* mka_last_error() { return &last_error; }
void mka_set_context(void* context) { current_context = context; }
void* mka_context() { return current_context; }

void mka_fail(const char* cause) {
  run_unless_failed(
      [&] { throw mka::Error(mka::ErrorKind::game, require_non_null(cause, "a cause")); });
}
