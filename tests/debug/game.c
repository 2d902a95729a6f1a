/* Usage: debug-c watch, or any `mka` command. FAULT selects a fault in step 3. A comment that
 * starts with "line:" names its line for commands_test.py. */

#include <mka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Unit {
  int id;
  int hit_points;
  struct Unit* leader;
  char name[12];
} Unit;

static Unit units[8];
static int unit_count, turn;
static int gold, tax;
static unsigned random_state;

static int has_fault(const char* name) {
  const char* const fault = getenv("FAULT");
  return turn == 3 && fault != NULL && strcmp(fault, name) == 0;
}

/* The volatile accesses keep the compiler from merging the stores. */
static inline unsigned draw_random(void) {
  *(volatile unsigned*)&random_state = random_state * 1664525U + 1013904223U; /* line: draw */
  return random_state;
}

static inline void add_gold(int amount) { *(volatile int*)&gold += amount; /* line: add_gold */ }

static inline void roll_dice(void) {
  draw_random();
  /* insertion point */
  if (has_fault("draw")) draw_random(); /* line: extra_draw */
  draw_random();
}

static void update_units(void) {
  if (has_fault("pointer")) units[0].leader = &units[2];   /* line: pointer */
  if (has_fault("text")) strcpy(units[0].name, "traitor"); /* line: text */
  if (turn != 3) return;
  units[3].hit_points += has_fault("before_move") ? 2 : 1; /* line: before_move */
  memmove(&units[1], &units[2], (size_t)(--unit_count - 1) * sizeof(Unit));
  if (has_fault("after_move")) units[2].hit_points -= 4; /* line: after_move */
}

static void step_game(void* state) {
  (void)state;
  ++turn;
  for (int line = 0; line < 20000 && getenv("LOG") != NULL; ++line)
    fprintf(line % 2 == 0 ? stderr : stdout, "#0 line %d () at log.c:1, Hardware watchpoint 2\n",
            line);
  if (has_fault("early")) units[0].hit_points = 1; /* line: early */
  roll_dice();
  add_gold(10);
  add_gold(0);
  if (has_fault("upkeep") || has_fault("early")) add_gold(-3); /* line: upkeep */
  add_gold(4);
  tax = has_fault("tax") ? 1 : 0; /* line: tax */
  update_units();
}

static void* start_game(uint64_t seed, const mka_game* game) {
  (void)seed;
  (void)game;
  memset(units, 0, sizeof units);
  for (unit_count = 0; unit_count < 5; ++unit_count) {
    units[unit_count].id = unit_count + 1;
    units[unit_count].hit_points = 10 * (unit_count + 1);
  }
  turn = 0;
  gold = 0;
  tax = 0;
  random_state = 1;
  return NULL;
}

static void describe_state(mka_item* state) {
  mka_field(state, MKA_GLOBAL(turn));
  mka_field(state, MKA_GLOBAL(gold));
  mka_field(state, MKA_GLOBAL(tax));
  mka_field(state, MKA_GLOBAL(random_state));
  mka_item* const unit =
      mka_counted(state, MKA_GLOBAL(units), MKA_GLOBAL(unit_count), sizeof(Unit));
  mka_key(unit, MKA_MEMBER(Unit, id));
  MKA_FIELD(unit, Unit, hit_points);
  mka_pointer(unit, MKA_MEMBER(Unit, leader), "units");
  mka_text(unit, MKA_MEMBER(Unit, name));
}

static void define_game(mka_game* game) {
  describe_state(mka_state(game, 0));
  mka_on_start(game, start_game, NULL, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
}

static int run_watched(void) {
  mka_watch* watch = NULL;
  start_game(0, NULL);
  if (getenv("HANDICAP") != NULL) units[4].hit_points = 5; /* line: handicap */
  mka_watch_start(&watch, "tiny", NULL, 0, describe_state, NULL);
  while (turn < 4) {
    step_game(NULL);
    mka_tick(watch);
    if (has_fault("between")) draw_random(); /* line: between */
  }
  return (int)mka_watch_close(watch);
}

int main(int argc, char** argv) {
  static const mka_program program = {"tiny", "A game with faults to debug", define_game};
  return argc == 2 && strcmp(argv[1], "watch") == 0 ? run_watched()
                                                    : mka_main(argc, argv, &program);
}
