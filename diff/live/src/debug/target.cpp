#include <mka/internal/debug/target.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <mka/detail/platform/compiler.hpp>
#include <mka/internal/debug/tracer_access.hpp>
#include <mka/internal/divergence/origin.hpp>
#include <mka/replay/trace.hpp>
#include <mka/state/cell_texts.hpp>
#include <mka/state/probe.hpp>
#include <thread>
#include <utility>

namespace mka::diff {
namespace {

/// The debugger has a breakpoint at its address, so it needs no symbol.
void run_stop_function() {
  static volatile unsigned call_count = 0;
  call_count = call_count + 1;
}
/// A call through it cannot be inlined or go to a clone of the function.
void (*volatile const stop_function)() = run_stop_function;

std::string copy_traced_memory(std::span<const std::byte> memory) {
  if (memory.empty()) return {};
  return {reinterpret_cast<const char*>(memory.data()), std::min(memory.size(), max_traced_bytes)};
}

/// Returns the number that `bytes` hold in this machine's byte order.
std::uint64_t load_native_number(std::string bytes) {
  if constexpr (std::endian::native == std::endian::big) std::ranges::reverse(bytes);
  return load_number(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size());
}

/// Returns no values if the row does not exist.
std::vector<std::uint64_t> read_row_values(const Simulation& game, std::size_t table,
                                           const RowIdentity& identity) {
  const auto row = probe_of(game).find(table, identity, no_row);
  std::vector<std::uint64_t> values;
  for (std::size_t column = 0; row && column < game.schema().tables[table].columns.size(); ++column)
    values.push_back(read_cell(game, {table, column}, *row));
  return values;
}

std::vector<std::array<std::string, 2>> list_routine_inputs(
    const Simulation& game, const RoutineInfo& routine, std::size_t table,
    const std::vector<std::uint64_t>& row_values) {
  const CellFormatter formatter(game);
  std::vector<std::array<std::string, 2>> inputs;
  for (std::size_t index = 0; index < row_values.size(); ++index) {
    const ColumnRef column{table, index};
    const auto& access_set = routine.access_set;
    if (!access_set || std::ranges::binary_search(access_set->reads, column) ||
        std::ranges::binary_search(access_set->writes, column)) {
      inputs.push_back({game.schema()[column].name, formatter.format(column, row_values[index])});
    }
  }
  return inputs;
}

ColumnRef resolve_requested_column(const Schema& schema, const CellRequest& request) {
  const std::string name = request.column.data();
  if (request.table[0] != 0) return schema.column_named(request.table.data(), name);
  for (const ColumnRef column : list_column_refs(schema)) {
    if (schema.format_column_name(column) == name) return column;
  }
  throw Error(ErrorKind::usage, "the game has no column '" + name + "'",
              "Write it as TABLE.COLUMN or TABLE.COLUMN:ROW");
}

/// Returns the identity of the row that `request` names in the current state of `game`.
RowIdentity resolve_requested_row(const Simulation& game, ColumnRef column,
                                  const CellRequest& request) {
  if (request.identity_size > 0) {
    return {request.identity.begin(),
            request.identity.begin() + static_cast<std::ptrdiff_t>(request.identity_size)};
  }
  const TracedCell cell = resolve_traced_cell(game, column, request.row.data());
  if (!is_collection_cell(game.schema(), cell)) return cell.key;
  throw Error(ErrorKind::usage, std::string("'") + request.row.data() + "' names several rows",
              "Give the row's number, or all of its keys");
}

/// The first watch takes ownership of it.
DebugTarget* startup_target = []() -> DebugTarget* {
  if (std::getenv(debug_startup_variable) == nullptr || get_debug_channel() == nullptr)
    return nullptr;
  auto* const target = new DebugTarget(*get_debug_channel(), true);
  target->begin_trace();
  return target;
}();

}  // namespace

detail::Channel* get_debug_channel() {
  // It is never destroyed, since a watch may end during `exit`.
  static const auto* const channel = new std::shared_ptr<detail::Channel>(
      detail::acquire_inherited_channel(debug_channel_variable));
  return channel->get();
}

DebugTarget::DebugTarget(detail::Channel& channel, bool is_watched)
    : channel_(channel), is_watched_(is_watched) {
  send_message(TargetMessage::hello, std::uint64_t{0});
  const auto message = detail::read_message(channel_);
  if (message && message->size() == sizeof request_)
    std::memcpy(static_cast<void*>(&request_), message->data(), sizeof request_);
}

std::unique_ptr<DebugTarget> DebugTarget::create_for_watch() {
  if (startup_target != nullptr)
    return std::unique_ptr<DebugTarget>(std::exchange(startup_target, nullptr));
  if (get_debug_channel() == nullptr) return nullptr;
  return std::make_unique<DebugTarget>(*get_debug_channel(), true);
}

template <class Message>
void DebugTarget::send_message(TargetMessage kind, const Message& message) {
  Bytes bytes{static_cast<std::byte>(kind)};
  append_debug_message(bytes, message);
  detail::write_message(channel_, bytes);
}

void DebugTarget::report_failure(const Error& error) {
  Bytes bytes = detail::encode_error(error);
  bytes.insert(bytes.begin(), static_cast<std::byte>(TargetMessage::failure));
  detail::write_message(channel_, bytes);
}

void DebugTarget::report_state(Simulation& game) {
  game_ = &game;
  const std::uint64_t step = game.clock().step;
  if (is_tracing_ && step == request_.step && request_.is_interactive == 0) {
    if (step == 0) {
      resolve_cells();
      on_action_end({});
    }
    end_trace();
  }
  if (is_tracing_) return;
  detail::write_message(channel_, {});
  if (step + 1 == request_.step && pass_count_++ == request_.pass) begin_trace();
  if (step >= request_.step && step - request_.step > max_rewind_) finish();
}

void DebugTarget::finish() {
  if (request_.pass != count_passes) return;
  send_message(TargetMessage::pass_count, pass_count_);
  std::_Exit(0);
}

void DebugTarget::resolve_cells() {
  for (std::size_t index = 0; index < cells_.size(); ++index) {
    const CellRequest& request = request_.cells[index];
    FollowedCell& cell = cells_[index];
    cell.column = resolve_requested_column(game_->schema(), request);
    try {
      cell.trace.identity = resolve_requested_row(*game_, cell.column, request);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step may create the row.
    }
  }
}

void DebugTarget::begin_trace() {
  cells_.resize(
      static_cast<std::size_t>(std::min<std::uint64_t>(request_.cell_count, max_traced_cells)));
  if (game_ != nullptr) resolve_cells();
  for (std::size_t index = 0; index < cells_.size(); ++index) sample_cell(index, nullptr);
  is_tracing_ = true;
  stop_for_debugger();
}

void DebugTarget::on_action_end(const Action& action) {
  if (game_->clock().step > request_.step) return;
  const RoutineInfo* routine = action.routine ? &game_->get_routines()[*action.routine] : nullptr;
  // The first action of a watched tick includes the code between the ticks.
  if (is_watched_ && result_.actions.empty()) routine = nullptr;
  result_.actions.push_back(routine == nullptr ? std::nullopt
                                               : std::optional(make_routine_label(*routine)));
  ++state_.action_count;
  bool has_moved = false;
  for (std::size_t index = 0; index < cells_.size(); ++index)
    has_moved = sample_cell(index, routine) || has_moved;
  if (has_moved) stop_for_debugger();
}

bool DebugTarget::sample_cell(std::size_t index, const RoutineInfo* routine) {
  FollowedCell& cell = cells_[index];
  const RowIdentity& identity = cell.trace.identity;
  const std::size_t table = cell.column.table;
  CellSample sample{state_.action_count};
  std::vector<std::uint64_t> row_values;
  if (!identity.empty()) {
    const TableInfo& info = game_->schema().tables[table];
    Probe& probe = probe_of(*game_);
    const auto memory = probe.get_watchpoint_memory(cell.column, identity);
    const auto key_memory =
        count_identifying_columns(info) == 0 || info.is_keyed()
            ? std::span<const std::byte>()
            : probe.get_watchpoint_memory({table, identity.size() - 1}, identity);
    sample.bytes = copy_traced_memory(memory);
    sample.key_bytes = copy_traced_memory(key_memory);
    if (!memory.empty()) {
      sample.location = {reinterpret_cast<std::uintptr_t>(memory.data()), sample.bytes.size(),
                         reinterpret_cast<std::uintptr_t>(key_memory.data()),
                         sample.key_bytes.size()};
    }
    row_values = read_row_values(*game_, table, identity);
  }
  if (!row_values.empty()) sample.value.raw = row_values[cell.column.column];

  std::vector<CellSample>& samples = cell.trace.samples;
  const bool has_moved = !samples.empty() && samples.back().location != sample.location;
  if (has_moved && sample.location.size > 0) ++cell.move_count;
  state_.locations[index] = {sample.location,
                             cell.move_count < max_cell_destinations
                                 ? request_.cells[index].destinations[cell.move_count]
                                 : CellLocation()};
  const bool has_changed = samples.empty() || samples.back().value.raw != sample.value.raw;
  if (has_changed || has_moved || samples.back().bytes != sample.bytes) {
    if (sample.value.raw) sample.value.text = cell_text(*game_, cell.column, *sample.value.raw);
    if (has_changed && routine != nullptr)
      sample.inputs = list_routine_inputs(*game_, *routine, table, cell.row_values);
    samples.push_back(std::move(sample));
  }
  cell.row_values = std::move(row_values);
  return has_moved;
}

void DebugTarget::stop_for_debugger() {
  if (stop_count_++ != request_.attach_stop) return stop_function();
  allow_tracer(request_.tracer_process_id);
  const ReadyReport report{get_process_id(), reinterpret_cast<std::uintptr_t>(&state_),
                           reinterpret_cast<std::uintptr_t>(stop_function), state_};
  // `write_message` allocates, which would change the addresses of later rows.
  std::array<std::byte, 5 + sizeof report> frame{};
  std::byte* const kind = store_little_endian(frame.data(), std::uint32_t{1 + sizeof report});
  *kind = static_cast<std::byte>(TargetMessage::ready);
  std::memcpy(kind + 1, &report, sizeof report);
  channel_.write(frame);
  const volatile std::uint64_t& is_attached = state_.is_attached;
  while (is_attached == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void DebugTarget::end_trace() {
  state_.has_ended = 1;
  stop_function();
  result_.step_name = game_->clock().calendar.format_step(request_.step);
  result_.may_be_repeated = max_rewind_ > 0;
  for (std::size_t index = 0; index < cells_.size(); ++index) {
    const ColumnRef column = cells_[index].column;
    CellTrace& trace = cells_[index].trace;
    const RowIdentity identity = resolve_requested_row(*game_, column, request_.cells[index]);
    if (identity != trace.identity) {
      trace = {};
      trace.identity = identity;
      trace.was_followed = false;
      sample_cell(index, nullptr);
    }
    trace.column_name = game_->schema().format_column_name(column);
    trace.row_name = format_row_identity(*game_, column.table, identity);
    trace.type = game_->schema()[column].type;
    trace.is_generator = game_->schema()[column].is_generator;
    trace.is_attached = game_->schema().tables[column.table].kind == TableKind::described;
    result_.cells.push_back(trace);
  }
  send_message(TargetMessage::result, result_);

  if (const auto message = detail::read_message(channel_)) {
    DecodedValues values;
    for (const auto& contents : decode_debug_message<DecodeRequest>(*message)) {
      const FollowedCell& cell = cells_.at(values.size());
      values.emplace_back();
      for (const std::string& bytes : contents) values.back().push_back(decode_value(cell, bytes));
    }
    send_message(TargetMessage::values, values);
  }
  std::_Exit(0);
}

/// Only the description can interpret a pointer or a bit-field, so this puts `bytes` back into the
/// cell. The game never runs again.
TracedValue DebugTarget::decode_value(const FollowedCell& cell, const std::string& bytes) const {
  Probe& probe = probe_of(*game_);
  const Type type = cell.trace.type;
  const auto memory = probe.get_watchpoint_memory(cell.column, cell.trace.identity);
  std::optional<std::uint64_t> raw;
  if (!bytes.empty() && memory.size() >= bytes.size()) {
    std::memcpy(const_cast<std::byte*>(memory.data()), bytes.data(), bytes.size());
    raw = probe.get_watchpoint_value(cell.column, cell.trace.identity);
    if (!raw && game_->schema().tables[cell.column.table].is_keyed()) return {};
  } else if ((is_integer(type) || is_float(type)) && bytes.size() == get_cell_width(type)) {
    raw = load_native_number(bytes);
  }
  if (!raw) return {std::nullopt, "(bytes " + format_hex(bytes) + ")"};
  // The string pool lacks a text that was overwritten within the step.
  const std::string text = bytes.substr(0, bytes.find('\0'));
  if (is_pooled(type) && StringPool::compute_cell(text) == *raw) return {raw, text};
  return {raw, cell_text(*game_, cell.column, *raw)};
}

}  // namespace mka::diff
