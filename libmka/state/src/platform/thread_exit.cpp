#include "platform/thread_exit.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

#include <atomic>

namespace mka {
namespace {

#ifdef _WIN32
using ThreadExitKey = DWORD;

void (*thread_exit_handler)(void*) = nullptr;

// On 32-bit x86, the calling convention of the callback differs from that of the handler.
void NTAPI call_thread_exit_handler(void* argument) { thread_exit_handler(argument); }

bool create_exit_key(ThreadExitKey& key, void (*handler)(void*)) {
  thread_exit_handler = handler;
  key = FlsAlloc(call_thread_exit_handler);
  return key != FLS_OUT_OF_INDEXES;
}
void set_exit_argument(ThreadExitKey key, void* argument) {
  // A fiber may end while its thread continues, so a thread that runs fibers gets no handler.
  if (IsThreadAFiber() == 0) FlsSetValue(key, argument);
}
void delete_exit_key(ThreadExitKey key) { FlsFree(key); }
#else
using ThreadExitKey = pthread_key_t;

bool create_exit_key(ThreadExitKey& key, void (*handler)(void*)) {
  return pthread_key_create(&key, handler) == 0;
}
void set_exit_argument(ThreadExitKey key, void* argument) { pthread_setspecific(key, argument); }
void delete_exit_key(ThreadExitKey key) { pthread_key_delete(key); }
#endif

// These outlive `exit_key_deleter`, since a later exit handler may still create a game.
constinit ThreadExitKey thread_exit_key = {};
constinit std::atomic<bool> has_thread_exit_key = false;

/// Deletes the key when this code is unloaded, so that no thread calls an unmapped handler.
struct ExitKeyDeleter {
  ~ExitKeyDeleter() {
    if (has_thread_exit_key.exchange(false)) delete_exit_key(thread_exit_key);
  }
};
const ExitKeyDeleter exit_key_deleter;

}  // namespace

void set_thread_exit_handler(void (*handler)(void*), void* argument) {
  [[maybe_unused]] static const bool is_initialized = [handler] {
    has_thread_exit_key = create_exit_key(thread_exit_key, handler);
    return true;
  }();
  if (has_thread_exit_key) set_exit_argument(thread_exit_key, argument);
}

}  // namespace mka
