#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mka/definition.hpp>
#include <mka/detail/compiled_mod.hpp>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "discovery.hpp"

namespace mka::mods {

/// Callbacks for a slow load or a fallback to the interpreter. Either may be empty.
struct LoadListener {
  std::function<void(const std::string&)> warn = {};
  /// See `Catalog::on_progress`.
  ProgressCallback on_progress = {};
};

/// The first arguments of a `core::Kernel`.
struct KernelArguments {
  std::uint32_t row_count = 0;
  void* const* cells = nullptr;
  const std::uint32_t* const* rows = nullptr;
};

enum class Backend : std::uint8_t { compiled_in, compiled_on_demand, interpreted };

/// A mod's formulas, ready to run on any number of threads.
class Code {
 public:
  virtual ~Code() = default;
  virtual Backend get_backend() const = 0;
  /// Runs formula number `formula`. The result is encoded like that of a `core::Kernel`.
  virtual std::uint32_t run(std::size_t formula, const KernelArguments& arguments) const = 0;
};

/// Loads `mod` with the fastest available backend, or the one that `MKA_MOD_ROUTE` selects.
std::shared_ptr<const Code> load_code(const Mod& mod, const LoadListener& listener);

/// Wraps the kernels of `mod`. `owner` is the handle of their shared library, or null if compiled
/// in.
std::shared_ptr<const Code> make_native_code(const core::CompiledMod& mod,
                                             std::shared_ptr<void> owner);

/// A thread-safe pool of reusable items. Each caller has exclusive use of one during its `work`.
template <class Item>
class Pool {
 public:
  template <class Make, class Work>
  auto run_with_item(const Make& make, const Work& work) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(make());
    Item item = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    const auto result = work(item);
    lock.lock();
    idle_.push_back(std::move(item));
    return result;
  }

 private:
  std::mutex mutex_;
  std::vector<Item> idle_;
};

}  // namespace mka::mods
