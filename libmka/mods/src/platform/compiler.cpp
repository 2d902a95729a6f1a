#include "platform/compiler.hpp"

#include <dlfcn.h>
#include <sys/utsname.h>

#include <chrono>
#include <cstdlib>
#include <format>
#include <fstream>
#include <mka/detail/isa.hpp>
#include <mka/error.hpp>
#include <mka/internal/process.hpp>
#include <mka/internal/text.hpp>
#include <thread>
#include <utility>

#include "platform/cache.hpp"
#include "platform/work_directory.hpp"

namespace mka::mods {
namespace {

namespace fs = std::filesystem;
using CommandLine = std::vector<std::string>;

using namespace std::chrono_literals;

constexpr auto poll_interval = 50ms;

[[noreturn]] void throw_compile_error(const std::string& cause) {
  throw Error(ErrorKind::system, cause, "Install GCC or Clang, or name one in MKA_CC");
}

CommandLine get_compiler_flags() {
  CommandLine all{"-O3",
                  "-shared",
                  "-fPIC",
                  "-w",
                  "-ffp-contract=off",
                  "-fno-math-errno",
                  "-fno-trapping-math",
                  "-fno-strict-aliasing",
                  "-fstack-clash-protection"};
#ifdef __i386__
  all.insert(all.end(), {"-m32", "-msse2", "-mfpmath=sse"});
#endif
  if (get_active_isa() != Isa::baseline)
    all.insert(all.end(), {"-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"});
  if (get_active_isa() == Isa::avx512)
    all.insert(all.end(), {"-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"});
  return all;
}

/// Returns the C source. Its first comment lists the platform and compiler flags, so the source
/// also serves as the cache key.
std::string make_cache_key(const Translation& translation) {
  utsname system{};
  uname(&system);
  std::string cache_key =
      std::format("/* {} {} {} {} */\n{}", system.sysname, system.machine, 8 * sizeof(void*),
                  join_strings(get_compiler_flags(), " "), translation.c_source);
  for (std::size_t formula = 0; formula < translation.writes_memory.size(); ++formula) {
    cache_key += std::format(R"(
u32 mka_formula{0}(u32 count, void* const* cells, const u32* const* rows, u8* memory) {{
  return formula{0}(count, cells, rows, memory);
}})",
                             formula);
  }
  return cache_key + "\n";
}

std::string get_compiler_name() {
  const char* name = std::getenv("MKA_CC");
  return name == nullptr || *name == '\0' ? "cc" : name;
}

[[noreturn]] void throw_timeout_error(const std::string& cause) {
  throw Error(ErrorKind::system, cause,
              "Split its largest functions, or name another C compiler in MKA_CC");
}

/// Polls `is_done`, which should block briefly, until it returns true. Returns false on timeout.
bool wait_until(const CompileOptions& options, const std::function<bool()>& is_done) {
  const auto start_time = std::chrono::steady_clock::now();
  while (!is_done()) {
    const auto elapsed = std::chrono::steady_clock::now() - start_time;
    if (elapsed >= options.timeout) return false;
    if (options.on_wait) options.on_wait(std::chrono::floor<std::chrono::milliseconds>(elapsed));
  }
  return true;
}

detail::Process start_compiler(const fs::path& source, const fs::path& library) {
  CommandLine command = get_compiler_flags();
  command.insert(command.begin(), get_compiler_name());
  command.insert(command.end(), {source.string(), "-o", library.string(), "-lm"});
  try {
    // A killed compiler leaves temporary files, so they go into the work directory.
    return detail::Process({.arguments = command,
                            .environment = {{"TMPDIR", source.parent_path().string()}},
                            .output = detail::ProcessOutput::captured,
                            .errors = detail::ProcessOutput::captured});
  } catch (const Error& error) {
    throw_compile_error("the C compiler " + error.cause());
  }
}

/// Compiles the source `cache_key` in `directory`, and returns the library's path. On timeout,
/// creates the file `timeout_marker`, unless that is empty, and throws.
fs::path build_library(const WorkDirectory& directory, const std::string& cache_key,
                       const CompileOptions& options, const fs::path& timeout_marker = {}) {
  const fs::path source = directory.get_path() / "mod.c";
  fs::path library = directory.get_path() / "mod.so";
  std::error_code ignored;
  fs::remove(library, ignored);
  if (!(std::ofstream(source) << cache_key).flush())
    throw_compile_error(source.string() + " can't be written");
  detail::Process compiler = start_compiler(source, library);
  wait_until(options, [&] { return compiler.wait(poll_interval).has_value(); });
  const std::optional<detail::ExitStatus> end = compiler.stop();
  if (!end) {
    if (!timeout_marker.empty()) std::ofstream(timeout_marker).flush();
    throw_timeout_error(
        std::format("the C compiler timed out after {} seconds", options.timeout / 1s));
  }
  // If the host program reaps all children, the exit status is lost; the library then shows
  // success.
  if (end->is_success() ||
      (end->kind == detail::ExitStatus::Kind::unknown && fs::exists(library, ignored))) {
    return library;
  }
  const std::string output = compiler.get_captured_output().substr(0, 300);
  throw_compile_error(std::format("the C compiler '{}' failed{}{}", get_compiler_name(),
                                  output.empty() ? "" : ": ", output.substr(0, output.find('\n'))));
}

std::shared_ptr<const Code> load_library(const fs::path& library, const Translation& translation) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw_compile_error(std::format("the compiled code can't be loaded: {}", dlerror()));
  std::shared_ptr<void> owner(handle, dlclose);
  std::vector<core::CompiledFormula> formulas;
  for (const bool writes_memory : translation.writes_memory) {
    void* kernel = dlsym(handle, std::format("mka_formula{}", formulas.size()).c_str());
    if (kernel == nullptr)
      throw_compile_error(
          std::format("{} has no symbol mka_formula{}", library.string(), formulas.size()));
    formulas.push_back({reinterpret_cast<core::Kernel>(kernel), writes_memory});
  }
  return make_native_code({.manifest = {}, .memory = translation.memory, .formulas = formulas},
                          std::move(owner));
}

}  // namespace

std::shared_ptr<const Code> compile_translation(const Translation& translation,
                                                const CompileOptions& options) {
  const std::string cache_key = make_cache_key(translation);
  const std::optional<fs::path> cache = prepare_cache_directory();
  if (!cache)
    return load_library(build_library(*WorkDirectory::create_temporary(), cache_key, options),
                        translation);
  const fs::path entry = get_cache_entry_path(*cache, cache_key);
  if (has_valid_trailer(entry, cache_key)) return load_library(entry, translation);

  const fs::path timeout_marker =
      get_cache_entry_path(*cache, get_compiler_name() + cache_key).replace_extension("slow");
  std::error_code error_code;
  std::unique_ptr<WorkDirectory> directory;
  const bool has_lock = wait_until(options, [&] {
    directory = WorkDirectory::try_lock(fs::path(entry).replace_extension("work"));
    if (!options.retry_after_timeout && fs::exists(timeout_marker, error_code)) {
      throw_timeout_error(
          std::format("the C compiler timed out in an earlier run. Delete {} to try again",
                      timeout_marker.string()));
    }
    if (!directory) std::this_thread::sleep_for(poll_interval);
    return directory != nullptr;
  });
  if (has_valid_trailer(entry, cache_key)) return load_library(entry, translation);
  if (!has_lock)
    throw_timeout_error(std::format("timed out after {} seconds while another process compiles it",
                                    options.timeout / 1s));
  const fs::path library = build_library(*directory, cache_key, options, timeout_marker);
  append_trailer(library, cache_key);
  fs::rename(library, entry, error_code);
  return load_library(error_code ? library : entry, translation);
}

}  // namespace mka::mods
