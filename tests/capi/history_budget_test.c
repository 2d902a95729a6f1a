/* Tests mka_set_history_budget. It writes its files to the current directory. */

#include "check.h"

enum { noise_count = 2000, step_count = 8 };

/* Every cell changes unpredictably in each step, which exceeds the default budget. */
typedef struct Noise {
  uint64_t values[noise_count];
} Noise;

static char recording_path[] = "history_budget_test.mkr";
static char save_path[] = "history_budget_test.mks";

static void describe_noise(mka_item* state) {
  mka_field(mka_array(state, MKA_MEMBER(Noise, values), sizeof(uint64_t)), MKA_SELF(uint64_t));
}

static void* create_noise(uint64_t seed, const mka_game* game) {
  (void)seed, (void)game;
  return calloc(1, sizeof(Noise));
}

static void run_step(void* state) {
  uint64_t* const values = ((Noise*)state)->values;
  for (size_t index = 0; index < noise_count; ++index)
    values[index] = (values[index] ^ values[index] >> 29) * UINT64_C(0x9E3779B97F4A7C15) + index;
}

static void define_noise(mka_game* game) {
  describe_noise(mka_state(game, sizeof(Noise)));
  mka_on_start(game, create_noise, free, MKA_HERE);
  mka_on_step(game, run_step, MKA_HERE);
}

static void record_driven_game(void) {
  const mka_program program = {"noise", "", define_noise};
  mka_sim* sim;
  CHECK(mka_sim_start(&sim, &program, 1, NULL) == MKA_OK);
  CHECK(mka_sim_record(sim, recording_path) == MKA_OK);
  for (int step = 0; step < step_count; ++step) CHECK(mka_sim_step(sim) == MKA_OK);
  CHECK(mka_sim_close(sim) == MKA_OK);
}

static void record_watched_game(void) {
  const mka_watch_options options = {recording_path, 0, 0, NULL};
  void* const state = create_noise(1, NULL);
  mka_watch* watch;
  CHECK(mka_watch_start(&watch, "noise", state, sizeof(Noise), describe_noise, &options) == MKA_OK);
  for (int step = 0; step < step_count; ++step) {
    run_step(state);
    CHECK(mka_tick(watch) == MKA_OK);
  }
  CHECK(mka_watch_close(watch) == MKA_OK);
  free(state);
}

/* Returns whether a program without the recorded game can save a step between two keyframes. */
static bool has_history(void (*record_game)(void)) {
  const mka_program program = {"other", "", define_noise};
  char* arguments[] = {"other", "replay", recording_path, "--to", "6", "--save", save_path};
  record_game();
  const int exit_code = mka_main((int)(sizeof arguments / sizeof *arguments), arguments, &program);
  remove(recording_path);
  remove(save_path);
  return exit_code == 0;
}

int main(void) {
  remove(recording_path);
  remove(save_path);
  CHECK(!has_history(record_driven_game));
  CHECK(!has_history(record_watched_game));
  mka_set_history_budget(10000);
  CHECK(has_history(record_driven_game));
  CHECK(has_history(record_watched_game));
  mka_set_history_budget(0);
  CHECK(!has_history(record_driven_game));
  return 0;
}
