#include "code.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <format>
#include <mka/error.hpp>
#include <optional>
#include <string_view>

#ifdef MKA_WITH_WABT
#include "platform/compiler.hpp"
#include "wasm/interpreter.hpp"
#endif

namespace mka::mods {
namespace {

/// Never destroyed, since a game may load in an exit handler.
std::vector<core::CompiledMod>& get_registered_mods() {
  static auto* const mods = new std::vector<core::CompiledMod>;
  return *mods;
}

/// Compares the full manifest as well as the hash: the manifest determines which pointers the
/// kernels receive, and a hash can be forged.
const core::CompiledMod* find_registered_mod(const Mod& mod) {
  const auto manifest = std::as_bytes(std::span(mod.manifest.canonical_json));
  for (const core::CompiledMod& compiled : get_registered_mods()) {
    if (compiled.hash == mod.hash &&
        std::ranges::equal(std::as_bytes(compiled.manifest), manifest)) {
      return &compiled;
    }
  }
  return nullptr;
}

class NativeCode final : public Code {
 public:
  NativeCode(const core::CompiledMod& mod, std::shared_ptr<void> owner)
      : owner_(std::move(owner)),
        formulas_(mod.formulas.begin(), mod.formulas.end()),
        memory_(mod.memory.begin(), mod.memory.end()) {}

  Backend get_backend() const override {
    return owner_ ? Backend::compiled_on_demand : Backend::compiled_in;
  }

  std::uint32_t run(std::size_t formula, const KernelArguments& arguments) const override {
    const auto run_kernel = [&](std::uint8_t* memory) {
      return formulas_[formula].kernel(arguments.row_count, arguments.cells, arguments.rows,
                                       memory);
    };
    if (!formulas_[formula].writes_memory) return run_kernel(nullptr);
    return copies_.run_with_item([&] { return memory_; },
                                 [&](Memory& copy) { return run_kernel(copy.data()); });
  }

 private:
  using Memory = std::vector<std::uint8_t>;

  std::shared_ptr<void> owner_;
  std::vector<core::CompiledFormula> formulas_;
  Memory memory_;
  mutable Pool<Memory> copies_;
};

/// Returns the backend that `MKA_MOD_ROUTE` selects, if it is set.
std::optional<Backend> get_forced_backend() {
  const char* value = std::getenv("MKA_MOD_ROUTE");
  const std::string_view backend = value == nullptr ? "" : value;
  if (backend.empty()) return std::nullopt;
  if (backend == "compile") return Backend::compiled_on_demand;
  if (backend == "interpret") return Backend::interpreted;
  throw Error(ErrorKind::usage, std::format("MKA_MOD_ROUTE can't be '{}'", backend),
              "Unset it, or use compile or interpret");
}

#ifdef MKA_WITH_WABT
/// Returns a callback that reports compile progress to `listener`, and warns once after two
/// seconds.
auto make_wait_callback(const Mod& mod, const LoadListener& listener) {
  return [&mod, &listener, has_warned = false](std::chrono::milliseconds elapsed) mutable {
    const std::chrono::milliseconds timeout = CompileOptions().timeout;
    if (listener.on_progress) {
      listener.on_progress(static_cast<std::uint64_t>(elapsed.count()),
                           static_cast<std::uint64_t>(timeout.count()));
    }
    if (elapsed < std::chrono::seconds(2) || !listener.warn || std::exchange(has_warned, true))
      return;
    listener.warn(std::format("mod '{}' is being compiled, which may take up to {} seconds",
                              mod.manifest.name, timeout.count() / 1'000));
  };
}

std::shared_ptr<const Code> load_module(const Mod& mod, std::optional<Backend> backend,
                                        const LoadListener& listener) {
  Translation translation = translate_mod(mod);
  const CompileOptions options{.retry_after_timeout = backend == Backend::compiled_on_demand,
                               .on_wait = make_wait_callback(mod, listener)};
  std::string reason = "MKA_MOD_ROUTE is 'interpret'";
  try {
    if (backend != Backend::interpreted) return compile_translation(translation, options);
  } catch (const Error& error) {
    if (backend == Backend::compiled_on_demand || error.kind() != ErrorKind::system)
      throw error.with_file(mod.module_file);
    reason = error.cause();
  }
  static std::atomic<bool> has_warned;
  if (listener.warn && !has_warned.exchange(true)) {
    listener.warn(
        std::format("mod '{}' runs in the interpreter, which gives the same results but is far "
                    "slower, because {}",
                    mod.manifest.name, reason));
  }
  return make_interpreted_code(mod.manifest, std::move(translation));
}
#else
std::shared_ptr<const Code> load_module(const Mod& mod, std::optional<Backend> backend,
                                        const LoadListener& /*listener*/) {
  throw Error(ErrorKind::incompatible,
              std::format("this program was built without wabt, so it runs only mods that were "
                          "compiled into it, and {}",
                          !backend ? std::format("this version of '{}' wasn't", mod.manifest.name)
                                   : "MKA_MOD_ROUTE selects another backend"),
              "Use a build with wabt, or compile the mod in with mka_compile_mods",
              mod.manifest_file);
}
#endif

}  // namespace

std::shared_ptr<const Code> make_native_code(const core::CompiledMod& mod,
                                             std::shared_ptr<void> owner) {
  return std::make_shared<NativeCode>(mod, std::move(owner));
}

std::shared_ptr<const Code> load_code(const Mod& mod, const LoadListener& listener) {
  const std::optional<Backend> backend = get_forced_backend();
  const core::CompiledMod* compiled = backend ? nullptr : find_registered_mod(mod);
  return compiled != nullptr ? make_native_code(*compiled, nullptr)
                             : load_module(mod, backend, listener);
}

}  // namespace mka::mods

bool mka::core::register_compiled_mod(const CompiledMod& mod) {
  mods::get_registered_mods().push_back(mod);
  return true;
}
