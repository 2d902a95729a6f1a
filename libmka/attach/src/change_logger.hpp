#pragma once

#include <cstddef>
#include <memory>
#include <mka/internal/state/change_log.hpp>
#include <vector>

#include "mirror.hpp"

namespace mka::attached {

/// Moves the pending changes of a mirror to each `ChangeLog` that still has a reader.
class ChangeLogger {
 public:
  explicit ChangeLogger(Mirror& mirror) : mirror_(mirror) {}

  std::shared_ptr<ChangeLog> create_log();
  void clear_log(ChangeLog& log);
  void clear_all_logs();

  /// Call it before each capture. `is_in_step` is false for one between steps.
  void begin_capture(bool is_in_step);
  /// Logs the capture's changes at `position`, or before the step in a log that holds no ended step
  /// if the capture was between steps.
  void end_capture(std::size_t position, bool is_in_step);
  void end_step();

 private:
  struct Reader {
    std::shared_ptr<ChangeLog> log;
    bool has_ended_step = false;
    std::vector<std::size_t> cell_counts = {};  // By index in `columns_`.
  };

  void clear_reader(Reader& reader);
  void append_batch(Reader& reader, std::size_t index, ChangeLog::Capture& capture);

  Mirror& mirror_;
  std::vector<ColumnRef> columns_;  // All but those of the clock and the strings.
  std::vector<Reader> readers_;
  std::vector<std::vector<CellChange>> spare_cells_;
};

}  // namespace mka::attached
