/* A C game that ends in unusual ways: lifetime-game-c MODE */

#include <mka.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int32_t gold;
static int exits_in_next_step;

static void describe(mka_item* state) { mka_field(state, MKA_GLOBAL(gold)); }

static void describe_and_fail(mka_item* state) {
  (void)state;
  mka_fail("the description is broken");
}

static void* call_exit(void* unused) {
  (void)unused;
  exit(0);
}

static void start_exit_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, call_exit, NULL);
  pthread_detach(thread);
}

static void print_failure(mka_status status) {
  if (status != MKA_OK) printf("failure: %s\n", mka_last_error()->message);
}

static void print_last_error(void) { printf("at exit: %s\n", mka_last_error()->message); }

static void* start_game(uint64_t seed, const mka_game* game) {
  (void)seed;
  (void)game;
  gold = 0;
  return NULL;
}

static void step_game(void* state) {
  const struct timespec delay = {0, 50000000};
  (void)state;
  ++gold;
  if (!exits_in_next_step) return;
  exits_in_next_step = 0;
  start_exit_thread();
  nanosleep(&delay, NULL);
}

static void define_game(mka_game* game) {
  describe(mka_state(game, 0));
  mka_on_start(game, start_game, NULL, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
}

static void run_sim(int exits_on_thread) {
  static const mka_program program = {"treasury", "Counts gold", define_game};
  mka_sim* sim;
  print_failure(mka_sim_start(&sim, &program, 1, NULL));
  print_failure(mka_sim_record(sim, "sim.mkr"));
  exits_in_next_step = exits_on_thread;
  if (exits_on_thread) {
    for (;;) mka_sim_step(sim);
  }
  for (int step = 0; step < 1000; ++step) print_failure(mka_sim_step(sim));
  printf("gold %d\n", (int)gold);
  print_failure(mka_sim_close(sim));
}

static void run_watch(void (*description)(mka_item*), int exits_on_thread) {
  mka_watch* watch;
  print_failure(mka_watch_start(&watch, "treasury", NULL, 0, description, NULL));
  for (int tick = 0; tick < 1000; ++tick) {
    ++gold;
    print_failure(mka_tick(watch));
  }
  if (exits_on_thread) {
    start_exit_thread();
    for (;;) mka_tick(watch);
  }
  print_failure(mka_watch_close(watch));
}

/* Runs 5 ticks. Before each, it runs `predicted_count` ticks with a wrong result and rewinds. */
static void run_predicting_watch(int predicted_count) {
  mka_watch* watch;
  print_failure(mka_watch_start(&watch, "treasury", NULL, 0, describe, NULL));
  mka_watch_set_max_rewind(watch, 2);
  for (int tick = 0; tick < 5; ++tick) {
    const int32_t saved_gold = gold;
    const uint64_t saved_tick = mka_watch_get_tick_count(watch);
    for (int predicted = 0; predicted < predicted_count; ++predicted) {
      gold += 100;
      print_failure(mka_tick(watch));
    }
    gold = saved_gold;
    print_failure(mka_watch_rewind_to(watch, saved_tick));
    ++gold;
    print_failure(mka_tick(watch));
  }
  print_failure(mka_watch_close(watch));
}

static mka_watch* late_watch;
static int late_increment;

static void run_late_ticks(void) {
  for (int tick = 0; tick < 3; ++tick) {
    mka_begin_tick();
    gold += late_increment;
    mka_end_part("late", MKA_HERE);
    print_failure(mka_tick(late_watch));
  }
  print_failure(mka_watch_close(late_watch));
}

int main(int argc, char** argv) {
  const char* const mode = argc > 1 ? argv[1] : "";
  mka_save* save;
  if (strcmp(mode, "watch") == 0) run_watch(describe, 0);
  if (strcmp(mode, "watch-exit-on-thread") == 0) run_watch(describe, 1);
  if (strcmp(mode, "predict") == 0 && argc > 2)
    run_predicting_watch((int)strtol(argv[2], NULL, 10));
  if (strcmp(mode, "sim") == 0) run_sim(0);
  if (strcmp(mode, "sim-exit-on-thread") == 0) run_sim(1);
  if (strcmp(mode, "invalid-second-level") == 0) {
    run_watch(describe, 0);
    run_watch(describe_and_fail, 0);
  }
  if (strcmp(mode, "tick-at-exit") == 0 && argc > 2) {
    late_increment = (int)strtol(argv[2], NULL, 10);
    print_failure(mka_watch_start(&late_watch, "treasury", NULL, 0, describe, NULL));
    atexit(run_late_ticks);
  }
  if (strcmp(mode, "error-at-exit") == 0) {
    atexit(print_last_error);
    mka_save_open(&save, "missing.mks");
  }
  return 0;
}
