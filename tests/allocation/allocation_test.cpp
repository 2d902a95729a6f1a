#include <algorithm>
#include <atomic>
#include <boost/test/unit_test.hpp>
#include <cstdlib>
#include <mka/world.hpp>
#include <new>

#include "games.hpp"
#include "libmka/marches.hpp"

using namespace mka;

namespace {

std::atomic<std::size_t> allocation_count = 0;

void* allocate_counted(std::size_t bytes, std::size_t alignment) {
  ++allocation_count;
  void* memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

std::size_t count_allocations(World& world, int steps) {
  const std::size_t before = allocation_count;
  const std::size_t arena = world.get_arena_bytes();
  for (int step = 0; step < steps; ++step) world.step(world.ask_bots());
  return allocation_count - before + (world.get_arena_bytes() == arena ? 0 : 1);
}

// Builds with assertions rebuild every index after each step, which does allocate.
#ifdef NDEBUG
constexpr bool is_counting_exact = true;
#else
constexpr bool is_counting_exact = false;
#endif

}  // namespace

void* operator new(std::size_t bytes) { return allocate_counted(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return allocate_counted(bytes, std::max(static_cast<std::size_t>(alignment), sizeof(void*)));
}
// AddressSanitizer's version of this form does not call the one above.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept try {
  return operator new(bytes);
} catch (const std::bad_alloc&) {
  return nullptr;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

BOOST_AUTO_TEST_CASE(the_allocation_counter_includes_engine_allocations) {
  const auto rules = Catalog{corpus::list_games()}.create("minimal");
  const std::size_t before = allocation_count;
  const World world(rules, 1);
  BOOST_TEST(allocation_count > before);
}

BOOST_AUTO_TEST_CASE(a_scale_step_allocates_nothing,
                     *boost::unit_test::enable_if<is_counting_exact>()) {
  const auto rules = Catalog{corpus::list_games()}.create("scale", {{"pops", "100000"}});
  World single_threaded(rules, 1, {.threads = 1});
  BOOST_TEST(count_allocations(single_threaded, 400) == 0U);
  World multi_threaded(rules, 1, {.threads = 4});
  multi_threaded.step();  // Starts the threads.
  BOOST_TEST(count_allocations(multi_threaded, 400) == 0U);
}

BOOST_AUTO_TEST_CASE(a_steady_realm_step_allocates_nothing,
                     *boost::unit_test::enable_if<is_counting_exact>()) {
  World world(Catalog{corpus::list_games()}.create("realm"), 1, {.threads = 2});
  count_allocations(world, 60 * days_per_year);
  BOOST_TEST(count_allocations(world, 5 * days_per_year) == 0U);
}

BOOST_AUTO_TEST_CASE(commands_with_text_and_lists_allocate_nothing_once_warm) {
  World world(test::marches::create_rules(), 1, {.threads = 1});
  const Command march = make_command(*world.rules(), test::marches::make_sample_march());
  const auto count_step_allocations = [&](bool with_commands) {
    const std::size_t before = allocation_count;
    for (int step = 0; step < 20; ++step) {
      world.step(with_commands ? std::span(&march, 1) : std::span<const Command>());
      world.step(with_commands ? world.ask_bots() : std::span<const Command>());
    }
    return allocation_count - before;
  };
  count_step_allocations(true);
  const std::size_t command_allocation_count = count_step_allocations(true);
  BOOST_TEST(command_allocation_count == (is_counting_exact ? 0 : count_step_allocations(false)));
}

BOOST_AUTO_TEST_CASE(a_steady_trade_step_allocates_nothing,
                     *boost::unit_test::enable_if<is_counting_exact>()) {
  World world(Catalog{corpus::list_games()}.create("trade"), 1, {.threads = 2});
  count_allocations(world, 5 * days_per_year);
  BOOST_TEST(count_allocations(world, days_per_year) == 0U);
}
