#include <mka/internal/debug/tracer_access.hpp>

#include <mka/detail/platform/compiler.hpp>

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif
#ifdef MKA_LINUX
#include <sys/prctl.h>
#endif

namespace mka::diff {

std::uint64_t get_process_id() { return static_cast<std::uint64_t>(getpid()); }

void allow_tracer([[maybe_unused]] std::uint64_t process_id) {
#ifdef MKA_LINUX
  // It fails harmlessly on a kernel without the Yama security module.
  prctl(PR_SET_PTRACER, static_cast<unsigned long>(process_id), 0UL, 0UL, 0UL);
#endif
}

}  // namespace mka::diff
