/* The code blocks of docs/c-api.md. */

#include <mka.h>
#include <stdio.h>

/* NOLINTBEGIN(readability-identifier-naming): C enumerators are upper case. */
enum { SWORD, AXE, BOW };
enum { BRAVE = 1, FAST = 2, WISE = 4 };
enum { STONE, IRON };
enum { MONSTER, DOOR };
/* NOLINTEND(readability-identifier-naming) */

typedef struct Species {
  const char* name;
} Species;

typedef struct Unit {
  int hp;
  struct {
    float x;
  } position;
  struct Unit* target;
  int weapon;
  unsigned traits;
  unsigned skills;
  int stock[2];
  const Species* species;
  void (*think)(struct Unit* unit);
} Unit;

typedef struct Thing {
  int id;
  int kind;
  struct Thing* next;
} Thing;

typedef struct Monster {
  Thing thing;
  int hp;
} Monster;

typedef struct March {
  uint32_t unit;
} March;

extern uint64_t rng;
extern Unit units[200];
extern Thing* things;
extern const Species bestiary[2];

void create_battle(void);
int is_running(void);
void move_units(void);
void resolve_combat(void);
void free_all_things(void);
Thing* append_thing(int64_t kind);
void wander(Unit* unit);
void hunt(Unit* unit);
void* start_game(uint64_t seed, const mka_game* game);
void step_game(void* state);
int handle_packet(void* state, const void* data, size_t size, uint32_t player);
int handle_march(void* state, const void* command, uint32_t player);
void send_orders(void* state, uint64_t step, mka_orders* orders);
const char* check_units(void* state);
int report_error(const char* message);

static void describe(mka_item* state) {
  mka_field(state, MKA_GLOBAL(rng));
  mka_item* unit = mka_array(state, MKA_GLOBAL(units), sizeof(Unit));
  MKA_FIELD(unit, Unit, hp);
  MKA_FIELD(unit, Unit, position.x);
  mka_pointer(unit, MKA_MEMBER(Unit, target), "units");
}

mka_status run_battle(void) {
  create_battle();
  mka_watch* watch;
  if (mka_watch_start(&watch, "battle", NULL, 0, describe, NULL)) puts(mka_last_error()->message);
  while (is_running()) {
    mka_begin_tick(); /* Optional. */
    move_units();
    mka_end_part("move", MKA_HERE); /* Optional. */
    resolve_combat();
    if (mka_tick(watch)) puts(mka_last_error()->message);
  }
  return mka_watch_close(watch);
}

void load_saved_state(void);

void roll_back_watch(mka_watch* watch) {
  mka_watch_set_max_rewind(watch, 8);

  const uint64_t saved_tick = mka_watch_get_tick_count(watch);
  mka_tick(watch);
  load_saved_state();
  mka_watch_rewind_to(watch, saved_tick);
}

static void rebuild_things(void* state, const mka_saved* saved) {
  (void)state;
  free_all_things();
  for (size_t row = 0; row < mka_saved_count(saved); ++row)
    mka_saved_fill(saved, row, append_thing(mka_saved_int(saved, row, "kind")));
}

void describe_things(mka_item* state) {
  mka_item* thing = mka_list(state, MKA_GLOBAL(things), MKA_MEMBER(Thing, next));
  mka_key(thing, MKA_MEMBER(Thing, id));
  mka_rebuild(thing, rebuild_things);
  MKA_FIELD(thing, Thing, kind);
  mka_item* monster = mka_when(thing, "monster", MKA_MEMBER(Thing, kind), MONSTER, sizeof(Monster));
  MKA_FIELD(monster, Monster, hp);
}

#define WEAPONS MKA_NAMES(SWORD, AXE, BOW) /* Enumerators, or integer macros. */

void describe_unit(mka_item* unit) {
  MKA_FIELD(unit, Unit, weapon);
  mka_name_values(unit, "weapon", WEAPONS);
  MKA_FIELD(unit, Unit, traits);
  mka_name_values(unit, "traits", MKA_NAMES(BRAVE, FAST, WISE)); /* Flags. */
  MKA_FIELD(unit, Unit, skills);
  mka_name_bits(unit, "skills", WEAPONS); /* It holds 1 << BOW. */
  MKA_FIELD(unit, Unit, stock);
  mka_name_indices(unit, "stock", 0, MKA_NAMES(STONE, IRON)); /* Dimension 0. */
  mka_named_constant(unit, MKA_MEMBER(Unit, species), MKA_ELEMENTS(bestiary),
                     MKA_MEMBER(Species, name));
  mka_named_one_of(unit, MKA_MEMBER(Unit, think), MKA_FUNCTIONS(wander, hunt));
}

static void define_game(mka_game* game) {
  mka_release(game, "1.0"); /* Change it for each release. */
  mka_setting(game, "units", 200, 2, 200, "How many are on the field");
  describe(mka_state(game, 0)); /* The size is 0 for state in globals. */
  mka_on_start(game, start_game, NULL, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
  mka_input(game, "keys", handle_packet, MKA_HERE);
  mka_item* march = mka_command(game, "march", sizeof(March), handle_march, MKA_HERE);
  MKA_FIELD(march, March, unit);
  mka_bot(game, "general", send_orders, MKA_HERE);
  mka_invariant(game, "no_dead_units", check_units, MKA_HERE);
  mka_restorable(game, NULL, MKA_HERE); /* Omit it for a game that is only driven. */
}

static const mka_program battle = {"battle", "Our game", define_game};

void record_match(uint64_t seed, uint32_t player, const void* packet, size_t packet_size) {
  mka_sim* sim;
  mka_sim_start(&sim, &battle, seed, NULL); /* Or mka_sim_load(&sim, &battle, "last.mks"). */
  mka_sim_record(sim, "match.mkr");
  while (is_running()) {
    mka_send(mka_sim_orders(sim), player, "keys", packet, packet_size);
    mka_sim_step(sim);
  }
  mka_sim_save(sim, "last.mks");
  mka_sim_close(sim);
}

void undo_steps(mka_sim* sim) {
  mka_sim_keep_steps(sim, 100, 50000000); /* Retains the last 100 steps, within 50 MB. */
  mka_sim_step(sim);
  mka_sim_rewind(sim, mka_sim_steps(sim) - 1);

  mka_kept* checkpoint; /* Or manage each checkpoint yourself, as a rollback library does. */
  mka_sim_keep(sim, &checkpoint);
  mka_sim_step(sim);
  mka_sim_restore(sim, checkpoint);
  mka_kept_free(checkpoint);
}

void print_notes(const mka_sim* sim) {
  for (size_t index = 0; mka_sim_get_note(sim, index); ++index) puts(mka_sim_get_note(sim, index));
}

static void convert_delay(mka_old_save* save, size_t row) {
  const double ticks = (double)mka_old_get_int(save, "units", "delay", row);
  mka_old_set_real(save, "units", "delay", row, ticks / 60);
}

static void migrate_save(mka_old_save* save) {
  mka_old_convert_column(save, "units", "delay", MKA_F32, convert_delay);
  const size_t guard = mka_old_copy_row(save, "units", 0); /* Also copies its lists. */
  mka_old_set_int(save, "units", "id", guard, 1000);
  mka_old_set_text(save, "units", "weapon", guard, "AXE");
  mka_old_set_pointer(save, "world", "leader", 0, "units", guard);
}

void declare_migrations(mka_game* game) {
  mka_migration(game, "delays are in seconds, and there is a guard", migrate_save);
}

int read_save(void) {
  mka_save* save;
  if (mka_save_open(&save, "last.mks") != MKA_OK) return report_error(mka_last_error()->message);
  const mka_save_info* info = mka_save_contents(save); /* Step, fingerprint, tables and columns. */
  puts(info->game);
  int64_t hp[10];
  mka_save_ints(save, "units", "hp", 0, 10, hp); /* Or mka_save_reals, or mka_save_text. */
  mka_save_close(save);
  return 0;
}
