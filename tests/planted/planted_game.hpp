#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/attach.hpp>
#include <mka/watch.hpp>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

// An attached game that is generated from a seed, with one planted fault and several harmless
// differences that end within the step.

namespace mka::test::planted {

inline constexpr std::uint64_t fault_step = 3;
inline constexpr std::size_t value_count = 4;

struct Board {
  std::array<std::int32_t, value_count> values = {};
  std::int32_t total = 0;  ///< Follows from `values`.
};

inline void describe(Describe<Board>& state) {
  state.field("values", &Board::values).field("total", &Board::total);
}

/// Adds `amount` to a value in one routine. A routine is an index into `Plan::routines`.
struct Write {
  std::size_t routine = 0;
  std::size_t column = 0;
  std::int32_t amount = 0;
};

struct Plan {
  std::size_t command_count = 0;
  bool marks_tick_start = false;      ///< For a watched game.
  std::vector<std::string> routines;  ///< The commands, the parts, and "tick".
  std::vector<Write> common_writes;
  std::vector<Write> transient_writes;       ///< In the faulty run only. They cancel out.
  std::optional<std::size_t> fault_routine;  ///< None for a write between steps.
  std::size_t fault_column = 0;

  Plan(std::uint32_t seed, bool is_watched) {
    std::mt19937 random(seed);
    const auto draw_below = [&](std::size_t limit) -> std::size_t { return random() % limit; };
    command_count = is_watched ? 0 : draw_below(3);
    marks_tick_start = draw_below(2) == 0;
    for (std::size_t index = 0; index < command_count; ++index)
      routines.push_back("command" + std::to_string(index));
    for (std::size_t index = draw_below(5); index > 0; --index)
      routines.push_back("part" + std::to_string(index));
    routines.emplace_back("tick");
    fault_column = draw_below(value_count);
    if (draw_below(4) != 0) fault_routine = draw_below(routines.size());
    for (std::size_t count = draw_below(8); count > 0; --count)
      common_writes.push_back({draw_below(routines.size()), draw_below(value_count), 1});
    for (std::int32_t amount = 100; amount <= 400; amount *= 2) {
      const std::size_t first = draw_below(routines.size());
      const std::size_t last = first + draw_below(routines.size() - first);
      const std::size_t column = draw_below(value_count);
      // The fault's own column must be equal again before the fault, or it has two writers.
      if (column == fault_column && fault_routine && last >= *fault_routine) continue;
      transient_writes.push_back({first, column, amount});
      transient_writes.push_back({last, column, -amount});
    }
  }

  std::string get_column_name() const {
    return "world.values[" + std::to_string(fault_column) + "]";
  }
  bool has_parts() const { return routines.size() > command_count + 1; }
};

/// Runs the routines of a plan, as the reference machine does or as the faulty one.
class Machine {
 public:
  Machine(Plan plan, bool is_faulty) : plan_(std::move(plan)), is_faulty_(is_faulty) {}

  void run_routine(Board& board, std::size_t routine) const {
    apply_writes(plan_.common_writes, routine, board);
    if (!is_faulty_) return;
    apply_writes(plan_.transient_writes, routine, board);
    if (plan_.fault_routine == routine && get_step(board) + 1 == fault_step)
      board.values[plan_.fault_column] += 7;
  }

  void run_tick(Board& board) const {
    for (std::size_t routine = plan_.command_count; routine < plan_.routines.size(); ++routine) {
      run_routine(board, routine);
      if (routine + 1 < plan_.routines.size()) end_part(plan_.routines[routine]);
    }
    const auto next_step = static_cast<std::int32_t>(get_step(board) + 1);
    board.total = next_step * step_unit + board.values[plan_.fault_column];
  }

  void write_between_steps(Board& board) const {
    if (is_faulty_ && !plan_.fault_routine && get_step(board) + 1 == fault_step)
      board.values[plan_.fault_column] += 7;
  }

  void run_watched(WatchOptions options) const {
    Board board;
    Watch watch("planted", board, std::move(options));
    for (std::uint64_t step = 0; step < fault_step; ++step) {
      write_between_steps(board);
      if (plan_.marks_tick_start) begin_tick();
      run_tick(board);
      watch.tick();
    }
    watch.finish();
  }

  GameSource create_source() const {
    GameSource source;
    source.define = [machine = *this](const GameRequest& request) {
      Attach<Board> game(request.name, request.settings);
      game.start([](std::uint64_t /*seed*/) { return Board(); });
      for (std::size_t routine = 0; routine < machine.plan_.command_count; ++routine) {
        game.input(machine.plan_.routines[routine],
                   [machine, routine](Board& board, std::span<const std::byte> /*bytes*/) {
                     machine.run_routine(board, routine);
                   });
      }
      game.step([machine](Board& board) { machine.run_tick(board); });
      game.restorable();
      return std::move(game).finish();
    };
    return source;
  }

 private:
  /// `Board::total` also counts the steps, in multiples of this.
  static constexpr std::int32_t step_unit = 1'000;

  static std::uint64_t get_step(const Board& board) {
    return static_cast<std::uint64_t>(board.total / step_unit);
  }

  static void apply_writes(const std::vector<Write>& writes, std::size_t routine, Board& board) {
    for (const Write& write : writes) {
      if (write.routine == routine) board.values[write.column] += write.amount;
    }
  }

  Plan plan_;
  bool is_faulty_;
};

}  // namespace mka::test::planted
