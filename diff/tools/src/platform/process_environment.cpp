#include "platform/process_environment.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <locale>
#include <memory>
#include <mka/detail/isa.hpp>
#include <random>
#include <vector>

#include <mka/internal/platform/features.hpp>

#ifdef MKA_GLIBC
#include <malloc.h>
#endif

namespace mka::diff {
namespace {

// A call through a volatile pointer is not removed as a dead store.
void* (*volatile const opaque_memset)(void*, int, std::size_t) = std::memset;

MKA_NOINLINE void fill_stack(int byte) {
  std::array<std::byte, 65'536> frame;
  opaque_memset(frame.data(), byte, frame.size());
}

constexpr std::string_view substitute_user_name = "another-player";
// The last two are the names that glibc had before 2.33.
constexpr std::string_view without_fma = "glibc.cpu.hwcaps=-FMA,-FMA4,-FMA_Usable,-FMA4_Usable";

std::string_view read_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

class DecimalComma final : public std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

std::uint8_t perturb_memory(std::uint64_t seed) {
  const int byte = 0x41 + static_cast<int>(seed % 61);
#ifdef MKA_GLIBC
  mallopt(M_PERTURB, byte);
#endif
  // Allocators cache a few freed blocks of each size, and reuse those first.
  std::vector<std::unique_ptr<std::byte[]>> blocks;
  for (std::size_t size = 16; size <= 65'536; size += size < 1'024 ? 16 : size / 2) {
    for (int copy = 0; copy < (size <= 1'024 ? 16 : 2); ++copy) {
      opaque_memset(blocks.emplace_back(new std::byte[size]).get(), byte, size);
    }
  }
  std::ranges::shuffle(blocks, std::minstd_rand(static_cast<std::uint32_t>(seed)));
  blocks.clear();
  fill_stack(byte);
  return static_cast<std::uint8_t>(byte);
}

MKA_NOINLINE void fill_next_frames(std::uint8_t byte) {
  std::array<std::byte, 8'192> frame;
  opaque_memset(frame.data(), byte, frame.size());
}

bool switch_locale() {
#ifdef _WIN32
  _putenv("TZ=FAR-13:45");
  _tzset();
#else
  setenv("TZ", "FAR-13:45", 1);
  tzset();
#endif
  std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  // Turkish also has a capital I of its own.
  for (const char* name : {"tr_TR.UTF-8", "de_DE.UTF-8", "fr_FR.UTF-8", "Turkish"}) {
    if (std::setlocale(LC_ALL, name) != nullptr) return true;
  }
  return false;
}

Launcher::Environment make_trial_environment(const ReplayOptions& options) {
  Launcher::Environment variables;
  if (options.has_trial(Trial::environment)) {
    for (const char* name : {"USER", "USERNAME", "LOGNAME", "HOSTNAME", "COMPUTERNAME"})
      variables[name] = substitute_user_name;
    variables["LANGUAGE"] = "tr:de";
    // Use only locales that every system has, since a missing one is an error in any game.
    const char* locale = read_environment_variable("LANG") == "C.UTF-8" ? "C" : "C.UTF-8";
    for (const char* name : {"LANG", "LC_ALL", "LC_MESSAGES"}) variables[name] = locale;
  }
  if (options.has_trial(Trial::maths)) {
    const std::string others(read_environment_variable("GLIBC_TUNABLES"));
    variables["GLIBC_TUNABLES"] = (others.empty() ? "" : others + ":") + std::string(without_fma);
  }
  return variables;
}

bool has_environment_for(Trial trial) {
  return trial == Trial::maths ? read_environment_variable("GLIBC_TUNABLES").ends_with(without_fma)
                               : read_environment_variable("LOGNAME") == substitute_user_name;
}

bool has_libm_cpu_dispatch() {
#ifdef MKA_GLIBC
  return detail::has_x86_fma();
#else
  return false;
#endif
}

}  // namespace mka::diff
