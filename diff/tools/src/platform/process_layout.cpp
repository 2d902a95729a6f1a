#include "platform/process_layout.hpp"

#include <mka/detail/platform/compiler.hpp>

#ifdef MKA_LINUX

#include <sys/personality.h>

#include <algorithm>
#include <fstream>

namespace mka::diff {

detail::Process start_with_fixed_addresses(const detail::ProcessOptions& options) {
  // A child inherits the persona of the thread that starts it.
  struct PersonaScope {
    int previous = personality(0xFFFF'FFFF);
    ~PersonaScope() {
      if (previous != -1) personality(static_cast<unsigned>(previous));
    }
  } const scope;
  if (scope.previous != -1) personality(static_cast<unsigned>(scope.previous | ADDR_NO_RANDOMIZE));
  return detail::Process(options);
}

BuildInfo read_build_info(std::uint64_t process_id) {
  const std::string directory = "/proc/" + std::to_string(process_id);
  BuildInfo build;
  std::ifstream mappings(directory + "/maps");
  for (std::string line; std::getline(mappings, line);) {
    if (line.contains(" r-xp ") && line.contains('/'))
      build.modules.push_back(line.substr(line.find('/')));
  }
  std::ranges::sort(build.modules);
  std::error_code error;
  const auto time = std::filesystem::last_write_time(directory + "/exe", error);
  if (!error) build.link_time = time;
  return build;
}

}  // namespace mka::diff

#else

namespace mka::diff {

detail::Process start_with_fixed_addresses(const detail::ProcessOptions& options) {
  return detail::Process(options);
}

BuildInfo read_build_info(std::uint64_t /*process_id*/) { return {}; }

}  // namespace mka::diff

#endif
