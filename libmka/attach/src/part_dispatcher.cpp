// A thread's selection cannot own its dispatcher: `exit` destroys thread-local objects before it
// runs the handlers and static destructors, which may still tick. So the selection is a slot that
// is never freed, and that slot's generation. Destroying a dispatcher increments the generation,
// and the slot is reused once no call is in progress. The slot count is the peak number of
// dispatchers.

#include "part_dispatcher.hpp"

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace mka {

struct attached::PartDispatcher::Slot {
  std::atomic<std::size_t> generation = 0;
  std::atomic<int> use_count = 1;  ///< Its dispatcher, plus each call in progress.
  StepRunner* runner = nullptr;
  PartWrapper wrapper;
  Slot* next = nullptr;
};

namespace {

using DispatcherSlot = attached::PartDispatcher::Slot;

struct DispatcherSelection {
  DispatcherSlot* slot = nullptr;
  std::size_t generation = 0;
};

thread_local DispatcherSelection selected_dispatcher;

/// Returns an unused slot. It is lock-free, since a child of `fork` could inherit a locked mutex.
DispatcherSlot& acquire_dispatcher_slot() {
  static std::atomic<DispatcherSlot*> first_slot = nullptr;
  for (DispatcherSlot* slot = first_slot; slot != nullptr; slot = slot->next) {
    if (int unused = 0; slot->use_count.compare_exchange_strong(unused, 1)) return *slot;
  }
  auto* const slot = new DispatcherSlot;
  while (!first_slot.compare_exchange_weak(slot->next, slot)) {
  }
  return *slot;
}

/// Calls `work` with the runner of this thread's selected dispatcher, if that still exists.
template <class Work>
void visit_selected_runner(const Work& work) {
  DispatcherSlot* const slot = selected_dispatcher.slot;
  if (slot == nullptr) return;
  ++slot->use_count;
  auto release = [](DispatcherSlot* used_slot) { --used_slot->use_count; };
  const std::unique_ptr<DispatcherSlot, decltype(release)> use(slot, release);
  if (slot->generation != selected_dispatcher.generation) return;
  const auto visit = [&] { work(*slot->runner); };
  slot->wrapper ? slot->wrapper(visit) : visit();
}

}  // namespace

attached::PartDispatcher::PartDispatcher(StepRunner& runner) : slot_(acquire_dispatcher_slot()) {
  slot_.runner = &runner;
  slot_.wrapper = nullptr;
}

attached::PartDispatcher::~PartDispatcher() {
  ++slot_.generation;
  --slot_.use_count;
}

void attached::PartDispatcher::set_wrapper(PartWrapper wrapper) {
  slot_.wrapper = std::move(wrapper);
}

void attached::PartDispatcher::select() const { selected_dispatcher = {&slot_, slot_.generation}; }

std::span<const Outcome> attached::PartDispatcher::run_step(std::span<const Command> commands,
                                                            Clock& clock) const {
  const DispatcherSelection outer =
      selected_dispatcher.slot == &slot_ ? DispatcherSelection() : selected_dispatcher;
  auto restore = [outer](DispatcherSelection* selection) { *selection = outer; };
  const std::unique_ptr<DispatcherSelection, decltype(restore)> scope(&selected_dispatcher,
                                                                      restore);
  select();
  return slot_.runner->run_step(commands, clock);
}

void begin_tick() {
  visit_selected_runner([](attached::StepRunner& runner) { runner.begin_tick(); });
}

void end_part(std::string_view name, const char* file, unsigned line) {
  visit_selected_runner([&](attached::StepRunner& runner) { runner.end_part(name, file, line); });
}

void end_part(std::string_view name, const std::source_location& source) {
  end_part(name, source.file_name(), source.line());
}

}  // namespace mka
