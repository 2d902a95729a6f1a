#include "platform/exit_status.hpp"

#include <cstdlib>
#include <new>

#include <mka/internal/platform/features.hpp>

#ifdef MKA_GLIBC
#include <dlfcn.h>
#endif

namespace mka::diff {
namespace {

void (*exit_status_handler)(std::optional<int> status) = nullptr;

#ifdef MKA_GLIBC
/// Unlike `atexit`, `on_exit` keeps its handler when `dlclose` unloads the code.
void prevent_unloading() {
  // Looked up by name, since the linker warns of a reference to `dlopen` in a static program.
  auto* const open_library = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  Dl_info library{};
  if (open_library != nullptr && dladdr(static_cast<void*>(&exit_status_handler), &library) != 0)
    open_library(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
#endif

}  // namespace

void set_exit_status_handler(void (*handler)(std::optional<int> status)) {
  exit_status_handler = handler;
#ifdef MKA_GLIBC
  prevent_unloading();
  const int result = on_exit([](int status, void*) { exit_status_handler(status); }, nullptr);
#else
  const int result = std::atexit([] { exit_status_handler(std::nullopt); });
#endif
  if (result != 0) throw std::bad_alloc();
}

}  // namespace mka::diff
