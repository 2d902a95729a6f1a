/* Two releases of one game, compiled with RELEASE as 1 or 2. The options in the environment
 * variable GAME_OPTIONS select what it describes and declares. `load SAVE` prints the loaded
 * structs and the load's notes, and `watch BITS` runs a tick that flips these bits of `traits`. Any
 * other arguments go to mka_main. */

#include <mka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Species {
  const char* name;
  int health;
} Species;

static const char* last_action;
static void wander(void) { last_action = "wander"; }
static void hunt(void) { last_action = "hunt"; }

#if RELEASE == 1
typedef enum Weapon { sword, bow } Weapon;
#define WEAPON_NAMES MKA_NAMES(sword, bow)
enum { stone, iron, good_count };
#define GOOD_NAMES MKA_NAMES(stone, iron)
#define BRAVE 1
#define FAST 2
#define WISE 4
static const Species bestiary[] = {{"rat", 9}, {"dragon", 90}};
#define THINKERS MKA_FUNCTIONS(wander, hunt)
static void (*const thinkers[])(void) = {wander, hunt};
typedef short Health;
#define LEVEL_BITS 5
#define SIDEARM_BITS 2
#else
typedef enum Weapon { sword, axe, longbow } Weapon;
#define WEAPON_NAMES MKA_NAMES(sword, axe, longbow)
enum { wood, stone, iron, good_count };
#define GOOD_NAMES MKA_NAMES(wood, stone, iron)
#define BRAVE 4
#define FAST 1
#define WISE 2
static const Species bestiary[] = {{"bat", 4}, {"rat", 9}, {"dragon", 90}};
#define THINKERS MKA_FUNCTIONS(hunt, wander)
static void (*const thinkers[])(void) = {hunt, wander};
typedef float Health;
#define LEVEL_BITS 3
#define SIDEARM_BITS 1
#endif

typedef struct Unit {
  int id;
  char name[8];
  Health health;
  struct Unit* target;
  int orders[4];
  int order_count;
  int morale;
  int badges[2];
  int badge_count;
} Unit;

typedef struct Rack {
  Weapon weapon;
  int count;
  short loot[good_count][2];
} Rack;

#if RELEASE == 1
typedef enum Hand { left_hand, right_hand } Hand;
#else
typedef enum Hand { right_hand, left_hand } Hand;
#endif

typedef struct State {
  Weapon weapon;
  unsigned spare_weapon : 3;
  unsigned level : LEVEL_BITS;
  unsigned sidearm : SIDEARM_BITS;
  __extension__ Weapon holster : 2;
  __extension__ Hand hand : 1;
  bool is_armed : 1;
  unsigned traits;
  unsigned goods;
  int stock[good_count];
  int prices[good_count][2];
  const Species* pet;
  void (*think)(void);
  Rack racks[1];
  char tiles[4];
  short map[3][4];
  short* cursor;
  short cube[2][3][4];
  short flat[2 * 2 * 2 * 3];
  Unit units[4];
  int unit_count;
  float speed;
} State;

typedef struct Steer {
  unsigned gear : 3;
  signed turn : 3;
  float speed;
} Steer;

MKA_DEFINE_BITS(State, spare_weapon)
MKA_DEFINE_BITS(State, level)
MKA_DEFINE_BITS(State, sidearm)
MKA_DEFINE_BITS(State, holster)
MKA_DEFINE_BITS(State, hand)
MKA_DEFINE_BITS(State, is_armed)
MKA_DEFINE_BITS(Steer, gear)
MKA_DEFINE_BITS(Steer, turn)

static bool has_option(const char* option) {
  const char* options = getenv("GAME_OPTIONS");
  return options != NULL && strstr(options, option) != NULL;
}

/* Release 2 starts with other values than release 1 saves, so that a load must write each. */
static void* start_game(uint64_t seed, const mka_game* game) {
  (void)seed, (void)game;
  State* state = calloc(1, sizeof *state);
  state->speed = 1.5F;
#if RELEASE == 1
  state->weapon = state->racks[0].weapon = bow;
  state->spare_weapon = state->sidearm = bow;
  state->holster = bow;
  state->level = 21;
  state->traits = BRAVE | WISE;
  state->stock[stone] = 20;
  state->stock[iron] = 30;
  state->prices[iron][1] = 7;
  state->pet = &bestiary[1];
  state->think = hunt;
  memcpy(state->tiles, "a\0bc", 4);
  state->cursor = &state->map[2][1];
  state->units[0] = (Unit){1, "ant", 5, &state->units[2], {11, 12}, 2, 0, {0}, 0};
  state->units[1] = (Unit){2, "bee", 7, NULL, {21}, 1, 0, {0}, 0};
  state->units[2] = (Unit){3, "cat", 9, &state->units[1], {0}, 0, 0, {0}, 0};
  state->unit_count = 3;
  state->goods = 1U << iron;
#else
  state->units[0] = (Unit){.id = 9, .morale = 99, .badges = {8, 9}, .badge_count = 2};
  state->units[1] = (Unit){.id = 3, .morale = 50, .badges = {7}, .badge_count = 1};
  state->unit_count = 2;
#endif
  return state;
}

static void step_game(void* state) { ++((State*)state)->map[2][1]; }

static int handle_equip(void* state, const void* command, uint32_t player) {
  (void)player;
  ((State*)state)->weapon = ((const Rack*)command)->weapon;
  return 1;
}

static int handle_steer(void* state, const void* command, uint32_t player) {
  (void)player;
  ((State*)state)->level = ((const Steer*)command)->gear;
  return 1;
}

static double get_speed(void* command) { return (double)((Steer*)command)->speed; }
static void set_speed(void* command, double speed) { ((Steer*)command)->speed = (float)speed; }

static void visit_racks(void* state, mka_sink* sink) { mka_add(sink, ((State*)state)->racks, 1); }

static void raise_level(mka_old_save* save) { mka_old_set_int(save, "world", "level", 0, 32); }

static void overflow_level(mka_old_save* save) {
  mka_old_set_uint(save, "world", "level", 0, UINT64_MAX);
}

static void halve_health(mka_old_save* save, size_t row) {
  mka_old_set_real(save, "units", "health", row,
                   mka_old_get_real(save, "units", "health", row) / 2);
}

static void migrate_units(mka_old_save* save) {
  const size_t added = mka_old_add_row(save, "units", MKA_NO_ROW, 0);
  mka_old_set_int(save, "units", "id", added, 4);
  mka_old_set_text(save, "units", "name", added, "dog");
  mka_old_convert_column(save, "units", "health", MKA_F32, halve_health);
  const size_t ant = mka_old_find_by_int(save, "units", MKA_NO_ROW, 1);
  const size_t copy = mka_old_copy_row(save, "units", ant);
  mka_old_set_int(save, "units", "id", copy, 5);
  mka_old_set_pointer(save, "units", "target", added, "units",
                      mka_old_get_pointer(save, "units", "target", ant));
  mka_old_move_row(save, "units@orders", mka_old_get_item(save, "units@orders", copy, 1), added, 0);
  mka_old_remove_row(save, "units", 1);
  if (mka_old_get_int(save, "world", "weapon", 0) == 2)
    mka_old_set_text(save, "world", "weapon", 0, "axe");
  if (mka_old_has_value(save, "world", "speed", 0) || has_option("unchecked"))
    mka_old_get_real(save, "world", "speed", 0);
}

static void describe_units(mka_item* state) {
  mka_item* unit =
      mka_counted(state, MKA_MEMBER(State, units), MKA_MEMBER(State, unit_count), sizeof(Unit));
  mka_key(unit, MKA_MEMBER(Unit, id));
  mka_text(unit, MKA_MEMBER(Unit, name));
  MKA_FIELD(unit, Unit, health);
  mka_pointer(unit, MKA_MEMBER(Unit, target), "units");
  mka_field(mka_counted(unit, MKA_MEMBER(Unit, orders), MKA_MEMBER(Unit, order_count), sizeof(int)),
            MKA_SELF(int));
  if (!has_option("morale")) return;
  MKA_FIELD(unit, Unit, morale);
  mka_field(mka_counted(unit, MKA_MEMBER(Unit, badges), MKA_MEMBER(Unit, badge_count), sizeof(int)),
            MKA_SELF(int));
}

static void describe_arrays(mka_item* state) {
  mka_field(mka_array(state, MKA_MEMBER(State, map), sizeof(short)), MKA_SELF(short));
  mka_pointer(state, MKA_MEMBER(State, cursor), "map");
  mka_field(mka_array(state, MKA_MEMBER(State, cube), sizeof(short)), MKA_SELF(short));
  mka_item* element = mka_array(state, MKA_MEMBER(State, flat), sizeof(short));
  mka_field(element, MKA_SELF(short));
  MKA_DIMENSIONS(element, 2, 2, 2, 3);
}

static void describe_with_names(mka_item* state) {
  MKA_FIELD(state, State, weapon);
  mka_name_values(state, "weapon", WEAPON_NAMES);
  MKA_BITS(state, State, spare_weapon);
  mka_name_values(state, "spare_weapon", WEAPON_NAMES);
  MKA_FIELD(state, State, traits);
  mka_name_values(state, "traits", MKA_NAMES(BRAVE, FAST, WISE));
  MKA_FIELD(state, State, goods);
  mka_name_bits(state, "goods", GOOD_NAMES);
  MKA_FIELD(state, State, stock);
  mka_name_indices(state, "stock", 0, GOOD_NAMES);
  mka_field(mka_array(state, MKA_MEMBER(State, prices), sizeof(int)), MKA_SELF(int));
  mka_name_indices(state, "prices", 0, GOOD_NAMES);
  mka_named_constant(state, MKA_MEMBER(State, pet), MKA_ELEMENTS(bestiary),
                     MKA_MEMBER(Species, name));
  mka_named_one_of(state, MKA_MEMBER(State, think), THINKERS);
  mka_item* rack = mka_array(state, MKA_MEMBER(State, racks), sizeof(Rack));
  mka_key(rack, MKA_MEMBER(Rack, weapon));
  mka_name_values(rack, "weapon", WEAPON_NAMES);
  mka_field(mka_array(rack, MKA_MEMBER(Rack, loot), sizeof(short)), MKA_SELF(short));
  mka_name_indices(rack, "loot", 0, GOOD_NAMES);
}

static void declare_equip(mka_game* game) {
  mka_item* command = mka_command(game, "equip", sizeof(Rack), handle_equip, MKA_HERE);
  MKA_FIELD(command, Rack, weapon);
  mka_name_values(command, "weapon", WEAPON_NAMES);
}

static void describe_bit_fields(mka_game* game, mka_item* state) {
  if (has_option("level")) {
    MKA_BITS(state, State, level);
    mka_declare_appended(game, "world", "level");
  }
  if (has_option("holster")) MKA_BITS(state, State, holster);
  if (has_option("hand")) MKA_BITS(state, State, hand);
  if (has_option("is_armed")) MKA_BITS(state, State, is_armed);
  /* What MKA_BITS expands to in GCC. */
  if (has_option("hidden"))
    mka_bits(state, "holster", -1, mka_get_State_holster, mka_set_State_holster);
  if (has_option("plain")) mka_declare_appended(game, "world", "holster");
  if (has_option("translate")) {
    mka_name_values(state, "holster", WEAPON_NAMES);
    mka_declare_former_names(game, "world", "holster", "sword, bow");
  }
  if (has_option("raise")) mka_migration(game, "level", raise_level);
  if (has_option("overflow")) mka_migration(game, "level", overflow_level);
  if (has_option("sidearm")) {
    MKA_BITS(state, State, sidearm);
    mka_name_values(state, "sidearm", WEAPON_NAMES);
  }
  mka_item* command = mka_command(game, "steer", sizeof(Steer), handle_steer, MKA_HERE);
  MKA_BITS(command, Steer, gear);
  MKA_BITS(command, Steer, turn);
  mka_real(command, "speed", get_speed, set_speed);
}

/* Each of these descriptions needs one more declaration. */
static void describe_incompletely(mka_game* game, mka_item* state) {
  if (has_option("stock")) MKA_FIELD(state, State, stock);
  if (has_option("getter")) mka_int(state, "level", mka_get_State_level, NULL);
  if (has_option("visitor"))
    MKA_FIELD(mka_table(state, "racks", sizeof(Rack), visit_racks), Rack, count);
  if (!has_option("copper")) return;
  const mka_names goods = {"wood, stone, copper", MKA_ARGUMENT_ARRAY(int64_t, 0, 1, 2)};
  mka_field(mka_array(state, MKA_MEMBER(State, prices), sizeof(int)), MKA_SELF(int));
  mka_name_indices(state, "prices", 0, RELEASE == 1 ? GOOD_NAMES : &goods);
  if (has_option("drop")) mka_drop_row(game, "prices", "iron");
}

static void define_game(mka_game* game) {
  mka_item* state = mka_state(game, sizeof(State));
  MKA_FIELD(state, State, tiles);
  if (RELEASE == 2) MKA_FIELD(state, State, speed);
  if (has_option("named")) describe_with_names(state);
  if (has_option("named")) declare_equip(game);
  if (has_option("arrays")) describe_arrays(state);
  if (has_option("units")) describe_units(state);
  if (has_option("weapon")) MKA_FIELD(state, State, weapon);
  if (has_option("pet")) mka_constant(state, MKA_MEMBER(State, pet), MKA_ELEMENTS(bestiary));
  if (has_option("think")) mka_one_of(state, MKA_MEMBER(State, think), MKA_ELEMENTS(thinkers));
  if (has_option("appended")) mka_declare_appended(game, "world", "weapon");
  if (has_option("former")) {
    mka_name_values(state, "weapon", WEAPON_NAMES);
    mka_declare_former_names(game, "world", "weapon", "sword, bow");
  }
  if (has_option("rename")) mka_rename_value(game, "bow", "longbow");
  if (has_option("migration")) mka_migration(game, "units", migrate_units);
  describe_bit_fields(game, state);
  describe_incompletely(game, state);
  if (!has_option("unlabeled")) mka_release(game, RELEASE == 1 ? "1.0" : "2.0");
  mka_on_start(game, start_game, free, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
  mka_restorable(game, NULL, MKA_HERE);
}

static void print_state(const State* state) {
  if (state->think != NULL) state->think();
  printf("weapon=%d\nspare_weapon=%d\nrack=%d\n", (int)state->weapon, (int)state->spare_weapon,
         (int)state->racks[0].weapon);
  printf("holster=%d\n", (int)state->holster);
  printf("traits=%s\n", state->traits == (BRAVE | WISE) ? "brave and wise" : "other");
  printf("stock=%d %d\nprice=%d\n", state->stock[stone], state->stock[iron],
         state->prices[iron][1]);
  printf("pet=%s\nthink=%s\n", state->pet ? state->pet->name : "", state->think ? last_action : "");
  printf("tiles=%.2s\nspeed=%g\nunits=", &state->tiles[2], (double)state->speed);
  for (const Unit* unit = state->units; unit < state->units + state->unit_count; ++unit) {
    printf("%s%d %g >%s", unit->name, unit->id, (double)unit->health,
           unit->target ? unit->target->name : "");
    for (int index = 0; index < unit->order_count; ++index) printf(" %d", unit->orders[index]);
    printf(";");
  }
  printf("\ngoods=%s\nmorale=", state->goods == 1U << iron ? "iron" : "other");
  for (const Unit* unit = state->units; unit < state->units + state->unit_count; ++unit) {
    printf("%d", unit->morale);
    for (int index = 0; index < unit->badge_count; ++index) printf(" %d", unit->badges[index]);
    printf(";");
  }
  printf("\n");
}

static void describe_watched(mka_item* state) {
  describe_with_names(state);
  describe_arrays(state);
}

static int run_watched_game(unsigned flipped_bits) {
  State* state = start_game(0, NULL);
  mka_watch* watch;
  mka_watch_start(&watch, "game", state, sizeof *state, describe_watched, NULL);
  state->traits ^= flipped_bits;
  state->cursor += flipped_bits;
  mka_tick(watch);
  const mka_status status = mka_watch_close(watch);
  free(state);
  return (int)status;
}

int main(int argc, char** argv) {
  static const mka_program program = {"game", "", define_game};
  if (argc == 3 && strcmp(argv[1], "watch") == 0)
    return run_watched_game((unsigned)strtoul(argv[2], NULL, 10));
  if (argc != 3 || strcmp(argv[1], "load") != 0) return mka_main(argc, argv, &program);
  mka_sim* sim;
  const mka_status status = mka_sim_load(&sim, &program, argv[2]);
  if (status != MKA_OK) {
    printf("%s\n", mka_last_error()->message);
    return (int)status;
  }
  print_state(mka_sim_state(sim));
  printf("notes=");
  for (size_t index = 0; mka_sim_get_note(sim, index) != NULL; ++index)
    printf("%s;", mka_sim_get_note(sim, index));
  return (int)mka_sim_close(sim);
}
