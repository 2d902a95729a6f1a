// Faults that depend on the machine or on thread scheduling.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <thread>

#include "guilds.hpp"

namespace faults {
namespace {

using namespace mka;

using Members = Read<Guild::Members>;

void define_output(Game& game, bool is_faulty) {
  game.system("workshops", Every::week,
              [is_faulty](Guilds guilds, Members members, WriteAny<Guild::Output> output) {
                // The bug: the sum has one partition for each core, so its rounding depends on the
                // core count.
                const std::size_t partition_count =
                    is_faulty ? std::max(std::thread::hardware_concurrency(), 1U) : 4;
                double total = 0;
                for (std::size_t partition = 0; partition < partition_count; ++partition) {
                  double sum = 0;
                  for (std::size_t row = partition; row < guilds.size(); row += partition_count)
                    sum += members[guilds[row]] / 7.3;
                  total += sum;
                }
                output[guilds[0]] = total;
              });
}

void define_feasts(Game& game, bool is_faulty) {
  game.system(
      "feasts", Every::week, [is_faulty](Guilds guilds, Now now, WriteAny<Guild::Feast> feast) {
        using namespace std::chrono;
        // The bug: the month comes from the system clock, not from the game's calendar.
        feast[guilds[0]] =
            is_faulty ? static_cast<std::int32_t>(
                            unsigned{year_month_day(floor<days>(system_clock::now())).month()})
                      : static_cast<std::int32_t>(now.step / 30 % 12);
      });
}

void define_search(Game& game, bool is_faulty) {
  game.system("scouts", Every::week,
              [is_faulty](Guilds guilds, Members members, WriteAny<Guild::Search> search) {
                using Clock = std::chrono::steady_clock;
                const auto deadline =
                    is_faulty ? Clock::now() + std::chrono::seconds(5) : Clock::time_point();
                std::int32_t max_members = 0;
                for (auto guild : guilds) {
                  if (is_faulty && Clock::now() > deadline)
                    break;  // The bug: a slow machine stops earlier.
                  max_members = std::max(max_members, members[guild]);
                }
                search[guilds[0]] = max_members;
              });
}

void define_mottos(Game& game, bool is_faulty) {
  game.system("mottos", Every::week, [is_faulty](Guilds guilds, WriteAny<Guild::Motto> motto) {
    // The bug: the rules measure the translated text.
    const char* language = is_faulty ? std::getenv("LANGUAGE") : nullptr;
    const bool translated = language != nullptr && std::string_view(language).contains("de");
    motto[guilds[0]] =
        static_cast<std::int32_t>(std::string_view(translated ? "Einigkeit" : "Unity").size());
  });
}

void define_tides(Game& game, bool is_faulty) {
  game.system(
      "tides", Every::week, [is_faulty](Guilds guilds, Now now, WriteAny<Guild::Tide> tide) {
        for (auto guild : guilds) {
          for (std::uint64_t hour = 0; hour < 8; ++hour) {
            const double phase =
                static_cast<double>(now.step * 8 + hour + guild.index() * 1'000) / 977;
            // The bug: the last bit of a sine depends on the processor. That of a root does not.
            tide[guild] +=
                std::bit_cast<std::uint64_t>(is_faulty ? std::sin(phase) : std::sqrt(phase));
          }
        }
      });
}

void define_margins(Game& game, bool is_faulty) {
  game.system("margins", Every::week,
              [is_faulty](Guilds guilds, Members members, WriteAny<Guild::Margin> margin) {
                for (auto guild : guilds) {
                  const double sales = members[guild] % 100;
                  // The bug: without sales this is 0/0, whose sign bit each processor chooses.
                  margin[guild] = is_faulty || sales > 0 ? sales / 4 / sales : 0;
                }
              });
}

MKA_NOINLINE std::int32_t count_watchmen(bool is_initialized) {
  // The bug: only 16 elements are initialized, and all are summed.
  std::array<volatile unsigned char, 256> posts;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (std::size_t post = 0; post < (is_initialized ? posts.size() : 16); ++post) posts[post] = 1;
  std::int32_t total = 0;
  for (const unsigned char post : posts)
    total += post;  // NOLINT(clang-analyzer-core.uninitialized.Assign)
  return total;
}

void define_caravans(Game& game, bool is_faulty) {
  constexpr std::size_t batch_rows = 64;
  const auto shared = std::make_shared<std::atomic<std::int32_t>>();
  game.system("caravans", {Every::week, batch_rows},
              [is_faulty, shared](Rows<Guild> guilds, Members members, Write<Guild::Route> route) {
                // The bug: all worker threads share one scratch value. The race window is under a
                // microsecond.
                std::atomic<std::int32_t> local_length = 0;
                std::atomic<std::int32_t>& length = is_faulty ? *shared : local_length;
                length.store(0, std::memory_order_relaxed);
                for (auto guild : guilds) {
                  route[guild] = length.load(std::memory_order_relaxed) + members[guild] % 97;
                  length.store(route[guild], std::memory_order_relaxed);
                }
              });
}

void define_trade(Game& game, bool is_faulty) {
  // The bug: these two systems share an undeclared total, so the engine may run them in any order.
  const auto turnover = std::make_shared<std::atomic<std::int32_t>>();
  game.system("buyers", Every::day,
              [=](Guilds guilds, Members members, WriteAny<Guild::Bought> bought) {
                bought[guilds[0]] = members[guilds[0]];
                if (is_faulty) *turnover += members[guilds[0]];
              });
  game.system("sellers", Every::day,
              [=](Guilds guilds, Members members, WriteAny<Guild::Sold> sold) {
                sold[guilds[0]] = is_faulty ? turnover->load() : members[guilds[0]];
              });
  game.hook("close_market", Point::step_end,
            [=](Guilds guilds, Read<Guild::Sold> sold, WriteAny<Guild::Members> members) {
              members[guilds[1]] = 1 + sold[guilds[0]] % 1'000;
              *turnover = 0;
            });
}

}  // namespace

void define_guild_machine_faults(Game& game, std::string_view fault) {
  define_output(game, fault == "core_count");
  define_feasts(game, fault == "real_date");
  define_search(game, fault == "time_budget");
  define_mottos(game, fault == "language");
  define_tides(game, fault == "maths_library");
  define_margins(game, fault == "stored_nan");
  game.system(
      "watch", Every::week,
      [is_initialized = fault != "stack_slot"](Guilds guilds, WriteAny<Guild::Watch> watch) {
        watch[guilds[0]] = count_watchmen(is_initialized);
      });
  define_caravans(game, fault == "brief_scratch");
  define_trade(game, fault == "shared_total");
}

}  // namespace faults
