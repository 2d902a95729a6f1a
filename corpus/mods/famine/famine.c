// Build with:
//   clang --target=wasm32 -O2 -nostdlib -Wl,--no-entry,--strip-all famine.c -o famine.wasm

#include <stdint.h>

#define FORMULA(name) __attribute__((export_name(#name))) name

typedef int64_t fixed;  // 16 bits of fraction.

enum { worst_hunger = 7, weeks = 4 };

// Percent of the usual harvest, for each twelfth of the year.
static const uint8_t yield[12] = {40, 40, 50, 70, 90, 120, 170, 200, 180, 110, 70, 60};
// Deaths in a month, per ten thousand, for each degree of hunger.
static const uint16_t deaths[worst_hunger + 1] = {0, 0, 5, 15, 40, 80, 140, 220};

fixed FORMULA(store_grain)(fixed granary, fixed food, fixed people, float rainfall, uint32_t date,
                           int32_t days) {
  const fixed harvest = food / 100 * yield[date % 365 * 12 / 365];
  const int32_t rot = rainfall > 1 && rainfall < 3 ? (int32_t)((rainfall - 1) * 200) : 0;
  granary += ((harvest - people) / 30 - granary / 10000 * rot) * days / 7;
  return granary < 0 ? 0 : granary > people ? people : granary;
}

struct Starved {
  int32_t hunger;
  fixed size;
};

struct Starved FORMULA(starve)(int32_t hunger, fixed size, fixed granary, int32_t plague,
                               uint32_t luck) {
  // A month is as bad as its longest run of lean weeks.
  int32_t runs[weeks] = {0};
  for (int week = 0, run = 0; week < weeks; ++week, luck >>= 4) {
    const int lean = (int)(luck & 15) < (granary > 0 ? 2 : 9) + 4 * plague;
    runs[run] += lean;
    run += !lean && run + 1 < weeks;
  }
  int32_t longest = 0;
  for (int run = 0; run < weeks; ++run) longest = runs[run] > longest ? runs[run] : longest;

  hunger += longest - 1;
  hunger = hunger < 0 ? 0 : hunger > worst_hunger ? worst_hunger : hunger;
  return (struct Starved){hunger, size - size / 10000 * deaths[hunger]};
}
