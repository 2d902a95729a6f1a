/* A watched game that counts its draws. With IS_MOVED, its lines have other numbers. The argument
 * selects a fault in tick 4: "sound" draws once more, and "particle" draws between ticks. */

#include <mka.h>
#include <string.h>

static uint32_t rng = 1;
static int32_t damage;

static int32_t roll(int32_t sides) {
  rng = rng * 1664525U + 1013904223U;
  return (int32_t)(rng >> 8) % sides;
}
/* NOLINTNEXTLINE(readability-identifier-naming): it replaces the calls of the function. */
#define roll(sides) MKA_COUNT_CALL(roll(sides))

#ifdef IS_MOVED
#define FIRST_LINE 130
#else
#define FIRST_LINE 100
#endif
#line FIRST_LINE
static void play_sound(void) { (void)roll(4); }
static void spawn_particle(void) { (void)roll(2); }
static void roll_damage(void) { damage += roll(1000 + roll(1000)); }

static void describe(mka_item* state) {
  mka_field(state, MKA_GLOBAL(rng));
  mka_generator(state, "rng");
  mka_field(state, MKA_GLOBAL(damage));
}

int main(int argc, char** argv) {
  mka_watch* watch = NULL;
  if (argc != 2 || mka_watch_start(&watch, "calls", NULL, 0, describe, NULL) != MKA_OK) return 1;
  for (int tick = 1; tick <= 6; ++tick) {
    const char* const fault = tick == 4 ? argv[1] : "none";
    if (strcmp(fault, "particle") == 0) spawn_particle();
    mka_begin_tick();
    for (int sound = strcmp(fault, "sound") == 0 ? 3 : 2; sound > 0; --sound) play_sound();
    mka_end_part("sound", MKA_HERE);
    roll_damage();
    mka_tick(watch);
  }
  return mka_watch_close(watch) == MKA_OK ? 0 : 1;
}
