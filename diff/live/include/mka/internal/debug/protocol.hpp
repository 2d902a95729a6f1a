#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/diff/desync.hpp>
#include <mka/internal/message_channel.hpp>
#include <mka/state/rows.hpp>
#include <optional>
#include <string>
#include <vector>

// The protocol between `mka debug` and the game process whose writes it traces, the *target*.
//
// The target sends `hello`, receives a `TraceRequest`, and runs at full speed up to the step. It
// then sends a `ReadyReport`, and waits until a debugger has attached. During the step it publishes
// the cells' addresses in a `TraceState`, and calls a *stop function* whenever they change. After
// the step it sends a `TraceResult`, and then decodes the bytes that the debugger has read.
//
// The fixed-size structs have the same layout in 32-bit and 64-bit processes. They are sent as they
// are, so that the target's heap does not depend on their contents.

namespace mka::diff {

inline constexpr const char* debug_channel_variable = "MKA_DEBUG_1";
/// If it is set, the trace starts before `main`, and ends at the first watch's initial state.
inline constexpr const char* debug_startup_variable = "MKA_DEBUG_STARTUP";
inline constexpr std::size_t max_traced_cells = 4;
inline constexpr std::size_t max_cell_destinations = 8;
/// Only this many bytes of a wider cell are compared.
inline constexpr std::size_t max_traced_bytes = 256;
/// As `TraceRequest::pass`: trace nothing, and reply with the number of passes.
inline constexpr std::uint64_t count_passes = UINT64_MAX;
/// As `TraceRequest::attach_stop`: no debugger will attach.
inline constexpr std::uint64_t no_debugger = UINT64_MAX;

enum class TargetMessage : std::uint8_t { hello, ready, result, values, pass_count, failure };

/// The memory of a cell, and of its row's id. A size is 0 if there is no such memory.
struct CellLocation {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint64_t key_address = 0;
  std::uint64_t key_size = 0;

  bool operator==(const CellLocation&) const = default;
};

struct CellRequest {
  using Name = std::array<char, 512>;  ///< Ends with a zero.

  Name table = {};
  Name column = {};
  Name row = {};  ///< In the state after the step. Used if `identity_size` is 0.
  std::uint64_t identity_size = 0;
  std::array<std::uint64_t, max_keys> identity = {};
  /// The locations to which the cell moved in an earlier run, in order.
  std::array<CellLocation, max_cell_destinations> destinations = {};
};

struct TraceRequest {
  std::uint64_t step = 0;
  std::uint64_t pass = 0;  ///< A game that rewinds runs a step several times. Counts from 0.
  std::uint64_t starts_at_keyframe = 0;
  std::uint64_t attach_stop = 0;     ///< The stop, from 0, at which to wait for the debugger.
  std::uint64_t is_interactive = 0;  ///< If set, the target sends no result, and continues.
  std::uint64_t tracer_process_id = 0;
  std::uint64_t cell_count = 0;  ///< If 0, the watch that sent `hello` is not traced.
  std::array<CellRequest, max_traced_cells> cells = {};
};

struct TraceState {
  std::uint64_t is_attached = 0;  ///< The debugger sets it.
  std::uint64_t has_ended = 0;
  std::uint64_t action_count = 0;
  /// For each cell, its current location and its next destination.
  std::array<std::array<CellLocation, 2>, max_traced_cells> locations = {};
};

struct ReadyReport {
  std::uint64_t process_id = 0;
  std::uint64_t state_address = 0;
  std::uint64_t stop_address = 0;
  TraceState state;
};

struct TracedValue {
  /// Empty if the row is absent, or if the description cannot read the bytes.
  std::optional<std::uint64_t> raw = {};
  std::string text = "(no row)";
};

/// A cell between two actions.
struct CellSample {
  std::uint64_t action_count = 0;
  CellLocation location = {};
  std::string bytes = {};
  std::string key_bytes = {};
  TracedValue value = {};
  /// If the last action changed the value: the names and earlier values of the row's cells that its
  /// routine may read.
  std::vector<std::array<std::string, 2>> inputs = {};
};

struct CellTrace {
  std::string column_name;
  std::string row_name;
  Type type = Type::i64;
  bool is_generator = false;
  bool is_attached = false;
  RowIdentity identity;
  /// If false, the request's row had another identity before the step, and `samples` holds only
  /// the state after the step.
  bool was_followed = true;
  /// The cell at the start of the step, and after each action that changed or moved it.
  std::vector<CellSample> samples;
};

struct TraceResult {
  std::string step_name;
  bool may_be_repeated = false;  ///< The game may rewind and run the step again.
  std::vector<std::optional<RoutineLabel>> actions;  ///< Empty where no routine is proven.
  std::vector<CellTrace> cells;
};

/// For each cell, contents of its memory.
using DecodeRequest = std::vector<std::vector<std::string>>;
using DecodedValues = std::vector<std::vector<TracedValue>>;

/// These are defined for `TraceResult`, `DecodeRequest`, `DecodedValues` and `std::uint64_t`.
/// Decoding throws `ErrorKind::damaged` if `bytes` is malformed.
template <class Message>
void append_debug_message(Bytes& out, Message message);
template <class Message>
Message decode_debug_message(ByteSpan bytes);

}  // namespace mka::diff
