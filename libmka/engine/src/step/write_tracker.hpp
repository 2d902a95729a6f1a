#pragma once

#include <mka/detail/state/write_log.hpp>
#include <vector>

#include "store/store.hpp"

namespace mka::core {

/// Fills a `WriteLog` during a step. It does nothing until `enable` is called.
class WriteTracker {
 public:
  WriteTracker(const Rules& rules, Store& store) : rules_(rules), store_(store) {}

  WriteLog log;

  void enable(Workers& workers);
  bool is_enabled() const { return workers_ != nullptr; }

  /// Call before `routine` writes. It ends the current invocation of any other routine.
  void begin_invocation(std::size_t routine, WriterKind kind = WriterKind::routine);
  /// Hashes the current invocation's output and logs it. Call before the engine itself writes.
  void end_invocation();

 private:
  const Rules& rules_;
  Store& store_;
  Workers* workers_ = nullptr;
  WriterKind kind_ = WriterKind::routine;
  std::vector<std::size_t> writers_;  // The routines of the current log entry.
};

}  // namespace mka::core
