/* Tests the C API in one process. It writes its files to the current directory. */

#include <mka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "dungeon.h"

#define EXPECT_ERROR(call, kind, expected_text) \
  CHECK((call) == (kind) && strstr(mka_last_error()->message, expected_text) != NULL)

static const char* const path = "capi_test.mks";

static void run_steps(mka_sim* sim, int steps) {
  for (int i = 0; i < steps; ++i) {
    const Summon order = {(int)(mka_sim_steps(sim) % 3), "Snik"};
    CHECK(mka_send(mka_sim_orders(sim), 1, "summon", &order, sizeof order) == MKA_OK);
    CHECK(mka_send(mka_sim_orders(sim), 0, "keys", "a\0b", 3) == MKA_OK);
    CHECK(mka_sim_step(sim) == MKA_OK);
  }
}

static void test_loaded_game_continues_identically(void) {
  const char* const settings[] = {"monsters=9", NULL};
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    mka_sim *first, *second;
    CHECK(mka_sim_start(&first, &dungeon, seed, settings) == MKA_OK);
    run_steps(first, 7 * (int)seed);
    CHECK(mka_sim_save(first, path) == MKA_OK);
    const uint64_t saved = dungeon_compute_checksum();
    run_steps(first, 20);
    const uint64_t later = dungeon_compute_checksum();
    CHECK(later != saved);

    CHECK(mka_sim_load(&second, &dungeon, path) == MKA_OK);
    CHECK(dungeon_compute_checksum() == saved);
    run_steps(second, 20);
    CHECK(dungeon_compute_checksum() == later);
    CHECK(mka_sim_fingerprint(second) == mka_sim_fingerprint(first));
    EXPECT_ERROR(mka_sim_step(first), MKA_ERROR_USAGE, "globals");
    CHECK(mka_sim_close(first) == MKA_OK && mka_sim_close(second) == MKA_OK);
    remove(path);
  }
}

static void test_rewound_game_continues_identically(void) {
  mka_sim* sim;
  mka_kept* kept;
  CHECK(mka_sim_start(&sim, &dungeon, 3, NULL) == MKA_OK);
  EXPECT_ERROR(mka_sim_rewind(sim, 0), MKA_ERROR_USAGE, "mka_sim_keep_steps");
  CHECK(mka_sim_keep_steps(sim, 8, 1000000) == MKA_OK);
  run_steps(sim, 5);
  const uint64_t early = dungeon_compute_checksum();
  CHECK(mka_sim_keep(sim, &kept) == MKA_OK);
  run_steps(sim, 15);
  const uint64_t later = dungeon_compute_checksum();

  EXPECT_ERROR(mka_sim_rewind(sim, 11), MKA_ERROR_USAGE, "first is step 12");
  CHECK(mka_sim_rewind(sim, 12) == MKA_OK && mka_sim_steps(sim) == 12);
  run_steps(sim, 8);
  CHECK(dungeon_compute_checksum() == later);
  CHECK(mka_sim_restore(sim, kept) == MKA_OK && dungeon_compute_checksum() == early);
  run_steps(sim, 15);
  CHECK(dungeon_compute_checksum() == later);
  CHECK(mka_sim_close(sim) == MKA_OK);
  mka_kept_free(kept);
}

static void test_invalid_calls_return_errors(void) {
  mka_sim* sim;
  const char* const unknown[] = {"dragons=1", NULL};
  const char* const failing[] = {"fault=step", NULL};
  EXPECT_ERROR(mka_sim_start(&sim, &dungeon, 1, unknown), MKA_ERROR_USAGE, "dragons");
  CHECK(sim == NULL);
  EXPECT_ERROR(mka_sim_step(sim), MKA_ERROR_USAGE, "null");
  CHECK(mka_sim_start(&sim, &dungeon, 1, failing) == MKA_OK);
  EXPECT_ERROR(mka_send(mka_sim_orders(sim), 0, "dance", "", 0), MKA_ERROR_USAGE,
               "no command 'dance'");
  EXPECT_ERROR(mka_send(mka_sim_orders(sim), 0, "summon", "ab", 2), MKA_ERROR_USAGE,
               "bytes, not 2");
  run_steps(sim, 6);
  EXPECT_ERROR(mka_sim_step(sim), MKA_ERROR_GAME, "step 7: the roof fell in");
  CHECK(mka_sim_close(sim) == MKA_OK);
}

typedef struct Node {
  struct Node* next;
  int id;
} Node;

typedef struct Sample {
  struct {
    int kind;
  } head;
  signed char tiny;
  char letter;
  unsigned short wide;
  long span;
  uint64_t huge;
  float half;
  bool yes;
  const char* label;
  char name[4];
  Node* nodes;
  int count;
  Node* chosen;
} Sample;

static Node nodes[3];
static Sample sample;

static void reset_sample(void) {
  for (int i = 0; i < 3; ++i) nodes[i] = (Node){&nodes[(i + 1) % 3], 30 - i};
  sample = (Sample){{1},  -3,   (char)200, 65535, -5, UINT64_MAX, 0.5F,
                    true, "hi", "abc",     nodes, 3,  &nodes[1]};
}

static void* find_chosen(void* game) { return ((Sample*)game)->chosen; }

static void visit_nodes(void* game, mka_sink* sink) { mka_add(sink, ((Sample*)game)->nodes, 3); }

static void describe_sample(mka_item* state) {
  mka_field(mka_struct(state, MKA_MEMBER(Sample, head)),
            &(mka_place){"kind", MKA_I32, 0, sizeof(int), 0, sizeof(int), NULL});
  MKA_FIELD(mka_when(state, "", MKA_MEMBER(Sample, head.kind), 1, sizeof(Sample)), Sample, tiny);
  MKA_FIELD(state, Sample, letter);
  MKA_FIELD(state, Sample, wide);
  MKA_FIELD(state, Sample, span);
  MKA_FIELD(state, Sample, huge);
  MKA_FIELD(state, Sample, half);
  MKA_FIELD(state, Sample, yes);
  mka_text(state, MKA_MEMBER(Sample, label));
  mka_text(state, MKA_MEMBER(Sample, name));
  mka_pointer(state, MKA_MEMBER(Sample, chosen), "nodes");
  MKA_FIELD(mka_part(state, "best", sizeof(Node), find_chosen), Node, id);
  mka_key(mka_counted(state, MKA_MEMBER(Sample, nodes), MKA_MEMBER(Sample, count), sizeof(Node)),
          MKA_MEMBER(Node, id));
  mka_item* sorted = mka_table(state, "sorted", sizeof(Node), visit_nodes);
  mka_key(sorted, MKA_MEMBER(Node, id));
  mka_any_order(sorted);
  mka_place ring = *MKA_MEMBER(Sample, nodes);
  ring.name = "ring";
  MKA_FIELD(mka_list(state, &ring, MKA_MEMBER(Node, next)), Node, id);
}

/* Saves the sample, and then resets it for the next test. */
static mka_status save_sample(void (*describe)(mka_item*)) {
  mka_watch* watch;
  const mka_watch_options options = {NULL, 0, 77, "2.1"};
  mka_status status = mka_watch_start(&watch, "sample", &sample, sizeof sample, describe, &options);
  CHECK(mka_tick(watch) == MKA_OK);
  if (status == MKA_OK) status = mka_watch_save(watch, path);
  CHECK(mka_watch_close(watch) == MKA_OK);
  reset_sample();
  return status;
}

static bool has_cell_text(mka_save* save, const char* table, const char* column,
                          const char* expected) {
  const char* text;
  return mka_save_text(save, table, column, 0, &text, NULL) == MKA_OK && !strcmp(text, expected);
}

static void test_save_has_declared_types(void) {
  mka_save* save;
  CHECK(save_sample(describe_sample) == MKA_OK);
  CHECK(mka_save_open(&save, path) == MKA_OK && mka_save_verify(save) == MKA_OK);
  const mka_save_info* info = mka_save_contents(save);
  CHECK(!strcmp(info->game, "sample") && !strcmp(info->release, "2.1"));
  CHECK(info->step == 1 && info->seed == 77);

  const char* const cells[][3] = {
      {"head.kind", "i32", "1"}, {"tiny", "i8", "-3"},     {"letter", "u8", "200"},
      {"wide", "u16", "65535"},  {"span", "i64", "-5"},    {"huge", "u64", "18446744073709551615"},
      {"half", "f32", "0.5"},    {"yes", "bool", "true"},  {"label", "string", "hi"},
      {"name", "string", "abc"}, {"chosen", "link", "29"}, {"best.id", "i32", "29"}};
  const mka_table_info* world = &info->tables[0];
  CHECK(world->rows == 1 && world->column_count == sizeof cells / sizeof cells[0]);
  for (size_t i = 0; i < world->column_count; ++i) {
    CHECK(!strcmp(world->columns[i].name, cells[i][0]));
    CHECK(!strcmp(world->columns[i].type, cells[i][1]));
    CHECK(has_cell_text(save, "world", cells[i][0], cells[i][2]));
  }

  int64_t ids[3];
  double half;
  CHECK(mka_save_ints(save, "ring", "id", 1, 2, ids) == MKA_OK && ids[0] == 29 && ids[1] == 28);
  CHECK(mka_save_ints(save, "sorted", "id", 0, 3, ids) == MKA_OK && ids[0] == 28 && ids[2] == 30);
  CHECK(mka_save_ints(save, "world", "tiny", 0, 1, ids) == MKA_OK && ids[0] == -3);
  CHECK(mka_save_reals(save, "world", "half", 0, 1, &half) == MKA_OK && half == 0.5);
  EXPECT_ERROR(mka_save_ints(save, "world", "half", 0, 1, ids), MKA_ERROR_USAGE, "mka_save_reals");
  EXPECT_ERROR(mka_save_ints(save, "ring", "id", 2, SIZE_MAX, ids), MKA_ERROR_USAGE, "has 3 rows");
  EXPECT_ERROR(mka_save_ints(save, "rung", "id", 0, 1, ids), MKA_ERROR_USAGE, "rung");
  mka_save_close(save);
}

static void test_invalid_file_error_has_path(void) {
  mka_save* save;
  FILE* file = fopen(path, "wb");
  fputs("This is not a save, whatever its name says.", file);
  fclose(file);
  CHECK(mka_save_open(&save, path) == MKA_ERROR_DAMAGED && save == NULL);
  const mka_error* error = mka_last_error();
  CHECK(error->kind == MKA_ERROR_DAMAGED && !strcmp(error->file, path));
  CHECK(*error->cause != '\0' && *error->next_step != '\0');
  remove(path);
}

static void test_capture_error_has_location(void) {
  Node unlisted_node;
  sample.chosen = &unlisted_node;
  unlisted_node.id = 0;
  EXPECT_ERROR(save_sample(describe_sample), MKA_ERROR_GAME, "world.chosen");
  memcpy(sample.name, "full", 4);
  EXPECT_ERROR(save_sample(describe_sample), MKA_ERROR_GAME, "no zero terminator");
  sample.count = -1;
  EXPECT_ERROR(save_sample(describe_sample), MKA_ERROR_GAME, "'count' is -1");
  nodes[2].next = &nodes[1];
  EXPECT_ERROR(save_sample(describe_sample), MKA_ERROR_GAME, "cycle");
  nodes[2].id = 30;
  EXPECT_ERROR(save_sample(describe_sample), MKA_ERROR_GAME, "id 30 twice");
}

static int error_case;

static void describe_with_error(mka_item* state) {
  mka_place place = *MKA_MEMBER(Sample, wide);
  if (error_case == 0) place.type = MKA_I32;
  if (error_case == 1) place.offset = sizeof(Sample) - 1;
  if (error_case == 2) MKA_FIELD(state, Node, id);
  if (error_case == 3) MKA_FIELD(state, Sample, chosen);
  if (error_case == 4) MKA_FIELD(state, Sample, head);
  if (error_case == 5) mka_pointer(state, MKA_MEMBER(Sample, huge), "nodes");
  if (error_case == 6) mka_text(state, MKA_MEMBER(Sample, chosen));
  if (error_case == 7) mka_raw(state, MKA_GLOBAL(nodes));
  if (error_case == 8)
    MKA_FIELD(mka_array(state, MKA_MEMBER(Sample, nodes), sizeof(Node)), Node, id);
  if (error_case == 9) mka_array(state, MKA_GLOBAL(nodes), sizeof(Node) + 1);
  if (error_case == 10) mka_when(state, "", MKA_MEMBER(Sample, count), 1, sizeof(Sample));
  if (error_case == 11) mka_key(state, MKA_MEMBER(Sample, count));
  if (error_case == 12) mka_real(state, "nothing", NULL, NULL);
  if (error_case == 13) mka_pointer(state, MKA_MEMBER(Sample, chosen), "nowhere");
  if (error_case == 14) {
    mka_item* node = mka_array(state, MKA_GLOBAL(nodes), sizeof(Node));
    MKA_FIELD(node, Node, id);
    mka_when(node, "", MKA_MEMBER(Node, id), 1, sizeof(Sample));
  }
  mka_field(state, &place);
}

static void test_invalid_description_is_rejected(void) {
  const char* const causes[] = {"'wide' has 2 bytes",      "within its struct",
                                "'id' is in a struct",     "'chosen' is not a number",
                                "'head' is not a number",  "'huge' is not a pointer",
                                "not a char array",        "array of bytes",
                                "'nodes' is not an array", "made of items",
                                "described yet",           "not a container",
                                "getter is null",          "nowhere",
                                "exceeds the item size"};
  for (error_case = 0; error_case < (int)(sizeof causes / sizeof causes[0]); ++error_case)
    EXPECT_ERROR(save_sample(describe_with_error), MKA_ERROR_USAGE, causes[error_case]);
  CHECK(save_sample(describe_with_error) == MKA_OK);
  remove(path);
}

static Node slots[3];
static Node* first_node;
static int used;
static int shape;

static void* start_shapes(uint64_t seed, const mka_game* game) {
  (void)seed, (void)game;
  used = 3;
  for (int i = 0; i < 3; ++i) slots[i] = (Node){i < 2 ? &slots[i + 1] : NULL, i + 1};
  first_node = slots;
  return NULL;
}

static void run_empty_step(void* state) { (void)state; }

static void declare_restorable(mka_game* game, void* (*start)(uint64_t, const mka_game*)) {
  mka_on_start(game, start, NULL, MKA_HERE);
  mka_on_step(game, run_empty_step, MKA_HERE);
  mka_restorable(game, NULL, MKA_HERE);
}

static int64_t get_total(void* state) {
  (void)state;
  return slots[0].id + slots[1].id;
}

static void define_shapes(mka_game* game) {
  mka_item* state = mka_state(game, 0);
  mka_place array = *MKA_GLOBAL(slots);
  mka_place pointer = *MKA_GLOBAL(first_node);
  pointer.name = array.name;
  if (shape == 1) array.size = 2 * sizeof(Node);
  mka_item* node = shape == 3 ? mka_list(state, &pointer, MKA_MEMBER(Node, next))
                              : mka_counted(state, shape == 2 || shape == 4 ? &pointer : &array,
                                            MKA_GLOBAL(used), sizeof(Node));
  MKA_FIELD(node, Node, id);
  if (shape == 3) mka_when(node, "", MKA_MEMBER(Node, id), 9, sizeof(Sample));
  if (shape == 4) mka_fixed_size(state, "slots");
  if (shape >= 5) mka_int(state, "total", get_total, NULL);
  if (shape == 6) mka_derived(state, "total");
  declare_restorable(game, start_shapes);
}

static void test_load_checks_array_capacity(void) {
  const mka_program program = {"shapes", NULL, define_shapes};
  mka_sim* sim;
  CHECK(mka_sim_start(&sim, &program, 1, NULL) == MKA_OK && mka_sim_save(sim, path) == MKA_OK);
  CHECK(mka_sim_close(sim) == MKA_OK);
  CHECK(mka_sim_load(&sim, &program, path) == MKA_OK && mka_sim_close(sim) == MKA_OK);
  shape = 1;
  EXPECT_ERROR(mka_sim_load(&sim, &program, path), MKA_ERROR_INCOMPATIBLE, "large enough for 3");
  remove(path);
}

static void test_unloadable_description_needs_declaration(void) {
  const mka_program program = {"shapes", NULL, define_shapes};
  mka_sim* sim;
  shape = 2;
  EXPECT_ERROR(mka_sim_start(&sim, &program, 1, NULL), MKA_ERROR_USAGE,
               "no function that rebuilds it");
  shape = 3;
  EXPECT_ERROR(mka_sim_start(&sim, &program, 1, NULL), MKA_ERROR_USAGE, "differ in size");
  shape = 5;
  EXPECT_ERROR(mka_sim_start(&sim, &program, 1, NULL), MKA_ERROR_USAGE, "world.total");
  for (shape = 4; shape <= 6; shape += 2) {
    CHECK(mka_sim_start(&sim, &program, 1, NULL) == MKA_OK);
    slots[1].id = 7;
    CHECK(mka_sim_step(sim) == MKA_OK);
    CHECK(mka_sim_save(sim, path) == MKA_OK);
    CHECK(mka_sim_close(sim) == MKA_OK);
    CHECK(mka_sim_load(&sim, &program, path) == MKA_OK);
    CHECK(slots[1].id == 7);
    CHECK(mka_sim_close(sim) == MKA_OK);
    remove(path);
  }
}

typedef enum { soil, rock } Ground;
static char grid[3][6];
static short cube[2][2][3];
static Ground grounds[2][2];
static bool describes_grid_as_text;

static void* start_grids(uint64_t seed, const mka_game* game) {
  (void)seed, (void)game;
  memset(grid, 0, sizeof grid);
  memset(cube, 0, sizeof cube);
  return NULL;
}

static void define_grids(mka_game* game) {
  mka_item* state = mka_state(game, 0);
  (describes_grid_as_text ? mka_text : mka_field)(state, MKA_GLOBAL(grid));
  mka_field(state, MKA_GLOBAL(cube));
  mka_name_indices(state, "grid", 1, MKA_NAMES(soil, rock));
  declare_restorable(game, start_grids);
}

static void test_multidimensional_field_round_trips(void) {
  const mka_program program = {"grids", NULL, define_grids};
  mka_sim* sim;
  mka_save* save;
  int64_t cell = 0;
  CHECK(MKA_GLOBAL(grounds)->type & MKA_TYPE_IS_ENUM);
  CHECK(!(MKA_GLOBAL(cube)->type & MKA_TYPE_IS_ENUM));
  CHECK(mka_sim_start(&sim, &program, 1, NULL) == MKA_OK);
  grid[2][5] = 'x';
  cube[1][0][2] = -7;
  CHECK(mka_sim_save(sim, path) == MKA_OK);
  CHECK(mka_sim_close(sim) == MKA_OK);

  CHECK(mka_save_open(&save, path) == MKA_OK);
  CHECK(mka_save_ints(save, "world", "cube[1][0][2]", 0, 1, &cell) == MKA_OK);
  CHECK(cell == -7);
  mka_save_close(save);
  CHECK(mka_sim_load(&sim, &program, path) == MKA_OK);
  CHECK(grid[2][5] == 'x');
  CHECK(cube[1][0][2] == -7);
  CHECK(mka_sim_close(sim) == MKA_OK);
  remove(path);

  describes_grid_as_text = true;
  EXPECT_ERROR(mka_sim_start(&sim, &program, 1, NULL), MKA_ERROR_USAGE, "not a char array");
}

int main(void) {
  remove(path);
  reset_sample();
  test_loaded_game_continues_identically();
  test_rewound_game_continues_identically();
  test_invalid_calls_return_errors();
  test_save_has_declared_types();
  test_invalid_file_error_has_path();
  test_capture_error_has_location();
  test_invalid_description_is_rejected();
  test_load_checks_array_capacity();
  test_unloadable_description_needs_declaration();
  test_multidimensional_field_round_trips();
  return 0;
}
