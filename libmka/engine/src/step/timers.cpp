#include "step/timers.hpp"

#include <algorithm>
#include <limits>

namespace mka::core {
namespace {

const std::uint64_t* get_first_row(const KeyedTable& timers) {
  return timers.get_rows().get_first_leaf()->get_row(0);
}

Key get_row_key(const std::uint64_t* row) { return {row[0], row[1]}; }

}  // namespace

TimerQueue::TimerQueue(const Rules& rules, Store& store, Routines& routines) : routines_(routines) {
  for (const std::size_t handler : routines.get_routines_by_role(Role::timer)) {
    const std::string table = format_timer_table_name(rules.routines[handler].record.name);
    kinds_.push_back({store.get_keyed_table(rules.schema.table_named(table)), handler});
  }
}

void TimerQueue::fire_due_timers() {
  while (true) {
    const Kind* next = nullptr;
    Key earliest{routines_.now.step + 1, 0};
    for (const Kind& kind : kinds_) {
      if (kind.table->get_rows().size() == 0 || get_row_key(get_first_row(*kind.table)) >= earliest)
        continue;
      next = &kind;
      earliest = get_row_key(get_first_row(*kind.table));
    }
    if (next == nullptr) return;

    Fields fields{};
    const std::uint64_t* row = get_first_row(*next->table);
    std::copy(row + SortedRows::key_words, row + next->table->get_rows().get_stride(),
              fields.begin());
    next->table->erase(earliest);
    Call call;
    call.fields = &fields;
    routines_.run_action(next->handler, call);
  }
}

std::uint64_t set_timer(KeyedTable& timers, Date due, const Fields& fields) {
  Clock& clock = timers.clock;
  const std::uint64_t step = clock.calendar.compute_step(std::max(due, clock.date() + 1));
  const Key key{std::min<std::uint64_t>(step, std::numeric_limits<std::uint32_t>::max()),
                clock.next_timer++};
  timers.put(key, fields.data());
  return key.first << 32 | key.second;
}

bool cancel_timer(KeyedTable& timers, std::uint64_t timer) {
  return timers.erase({timer >> 32, static_cast<std::uint32_t>(timer)});
}

}  // namespace mka::core
