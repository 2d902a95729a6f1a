#pragma once

#include <cstdint>
#include <mka/error.hpp>
#include <mka/save/bytes.hpp>
#include <mka/save/heading.hpp>
#include <mka/state/view.hpp>
#include <mka/workers.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

enum class CheckStatus : std::uint8_t {
  ok,
  truncated,
  zero_filled,
  damaged,
  too_new,
  not_mka,
  unreadable,   ///< The operating system could not read the file.
  stray_bytes,  ///< An intact recording followed by trailing bytes.
  mid_step,     ///< An intact save of an unfinished step, which is not a valid game state.
};

/// Returns the name of `status` in reports, such as "ok" or "zero-filled".
std::string_view get_check_status_name(CheckStatus status);
/// Returns the error kind that corresponds to `status`, which must not be `ok`.
ErrorKind to_error_kind(CheckStatus status);

/// A range of rows in one column of a table.
struct CellRange {
  std::string table;
  std::string column;
  RowRange rows;
};

struct CheckResult {
  CheckStatus status = CheckStatus::ok;
  std::string cause = {};  ///< No final period. With `ok`, a warning or empty.
  NextStep next_step = {};
  std::vector<CellRange> gaps = {};  ///< The cells that the file has lost.
  std::string game = {};             ///< The game's name, or empty if it is unreadable.
  std::optional<Clock> clock = {};
  std::optional<SaveHeading> heading = {};  ///< Set for a save whose metadata is readable.
};

/// Verifies the entire save in `source` without game code, and returns the diagnosis. Throws only
/// `ErrorKind::system`, if reading fails.
CheckResult check_save(const SourcePtr& source, Workers& workers);

}  // namespace mka
