#include "platform/thread_buffer.hpp"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

#include <cstdlib>
#include <new>

namespace mka::capi {
namespace {

/// Frees the calling thread's buffer, and has the thread's end free `buffer` instead. Returns
/// false, and changes nothing, on failure.
bool replace_thread_buffer(void* buffer) {
#ifdef _WIN32
  static const DWORD key = FlsAlloc(std::free);
  void* const previous = FlsGetValue(key);
  if (FlsSetValue(key, buffer) == 0) return false;
#else
  static pthread_key_t key;
  static const bool has_key = pthread_key_create(&key, std::free) == 0;
  if (!has_key) return false;
  void* const previous = pthread_getspecific(key);
  if (pthread_setspecific(key, buffer) != 0) return false;
#endif
  std::free(previous);
  return true;
}

}  // namespace

char* reallocate_thread_buffer(std::size_t size) {
  void* const buffer = std::malloc(size);
  if (buffer == nullptr || !replace_thread_buffer(buffer)) {
    std::free(buffer);
    throw std::bad_alloc();
  }
  return static_cast<char*>(buffer);
}

}  // namespace mka::capi
