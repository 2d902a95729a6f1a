#pragma once

#include <wabt/ir.h>

#include <cstdint>
#include <vector>

namespace mka::mods {

/// A store into the struct that a function returns through a pointer.
struct ResultStore {
  /// Only a computed value is sure to have its member's type: a compiler stores constants and
  /// copies memory as integers, and may merge them with their neighbours.
  enum class Source : std::uint8_t { computed, memory, constant };

  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  wabt::Type type;
  Source source = Source::computed;
  std::uint64_t bits = 0;  ///< Of a constant.
};

struct ResultAccesses {
  std::vector<ResultStore> stores;
  bool is_complete = true;  ///< The pointer never escaped, so `stores` lists all.
  bool has_loads = false;
};

/// Lists the accesses of `function` and its callees through the pointer in its first parameter.
ResultAccesses trace_result_accesses(const wabt::Module& module, wabt::Index function);

}  // namespace mka::mods
