#include "dungeon.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE 6

typedef struct Species {
  const char* name;
  int health;
} Species;
static const Species bestiary[] = {{"rat", 9}, {"orc", 20}, {"troll", 45}};

typedef struct Point {
  short x, y;
} Point;

typedef struct Tile {
  signed char height;
  unsigned lit : 1;
  signed scent : 5;
} Tile;

typedef enum Kind { monster_kind = -1, door_kind = 2 } Kind;

/* One list holds every kind of thing. */
typedef struct Thing {
  struct Thing* next;
  Kind kind;
  unsigned id;
  void (*think)(struct Thing* self);
} Thing;

typedef struct Monster {
  Thing thing;
  const Species* species;
  char name[12];
  int hp;
  Point at;
  struct Monster* target;
  short pack[3];
} Monster;

typedef struct Door {
  Thing thing;
  float angle;
  Tile* tile;
} Door;

typedef struct Spell {
  unsigned char active;
  int tag;
  union {
    struct {
      int fuse;
      Monster* victim;
    } bolt;
    double warmth;
  } as;
} Spell;

static uint32_t rng;
static unsigned next_id;
static long ticks;
static bool alarm_rang;
static Tile map[SIDE][SIDE];
static Thing* things;
static Monster* party[2];
static Spell spells[8];
static int recent[5];
static size_t recent_count;
static unsigned short deaths[20];
static unsigned char seen[4];
static char* motto;
static unsigned char script[16];
static size_t script_size;

/* These are not described. A load recomputes `population`, and loses `hidden`. */
static int population;
static int hidden;
static bool uses_hidden_state;

long dungeon_fault_tick;

static uint32_t draw_random(uint32_t bound) {
  rng = rng * 1664525U + 1013904223U;
  return (rng >> 8) % bound;
}

static Monster* to_monster(Thing* thing) {
  return thing != NULL && thing->kind == monster_kind ? (Monster*)thing : NULL;
}

static Monster* pick_monster(void) {
  uint32_t skip = draw_random((uint32_t)population);
  for (Thing* thing = things;; thing = thing->next) {
    if (to_monster(thing) != NULL && skip-- == 0) return (Monster*)thing;
  }
}

static void hunt_target(Thing* self);

static void move_randomly(Thing* self) {
  Monster* monster = (Monster*)self;
  monster->at.x = (short)draw_random(SIDE);
  monster->at.y = (short)draw_random(SIDE);
  map[monster->at.y][monster->at.x].scent = (int)draw_random(32) - 16;
  monster->target = pick_monster();
  if (draw_random(3) == 0) self->think = hunt_target;
}

static void hunt_target(Thing* self) {
  Monster* monster = (Monster*)self;
  if (monster->target == NULL) {
    self->think = move_randomly;
    return;
  }
  monster->target->hp -= monster->species->health / 9 + (uses_hidden_state ? hidden % 2 : 0);
  ++monster->pack[draw_random(3)];
}

static void swing_door(Thing* self) {
  Door* door = (Door*)self;
  door->angle += 0.25F;
  door->tile->lit ^= 1;
}

static void (*const thinkers[])(Thing*) = {move_randomly, hunt_target, swing_door};

/* Fills new memory with varying bytes, which must not affect the fingerprint. */
static Thing* allocate_thing(Kind kind) {
  const size_t size = kind == monster_kind ? sizeof(Monster) : sizeof(Door);
  static unsigned char fill_byte;
  Thing* thing = memset(malloc(size), ++fill_byte, size);
  thing->next = NULL;
  return thing;
}

static Thing* spawn_thing(Kind kind, void (*think)(Thing*)) {
  Thing* thing = allocate_thing(kind);
  *thing = (Thing){things, kind, next_id++, think};
  return things = thing;
}

static void spawn_monster(int species, const char* name) {
  Monster* monster = (Monster*)spawn_thing(monster_kind, move_randomly);
  monster->species = &bestiary[species];
  strcpy(monster->name, name);
  monster->hp = monster->species->health;
  monster->at = (Point){0, 0};
  monster->target = NULL;
  memset(monster->pack, 0, sizeof monster->pack);
  party[draw_random(2)] = monster;
  ++population;
}

static void set_motto(void* state, const char* text) {
  (void)state;
  free(motto);
  motto = strcpy(malloc(strlen(text) + 1), text);
}

static void free_things(void) {
  while (things != NULL) {
    Thing* next = things->next;
    free(things);
    things = next;
  }
}

void dungeon_end(void) {
  free_things();
  free(motto);
  motto = NULL;
}

void dungeon_start(uint64_t seed, int monsters) {
  rng = (uint32_t)seed;
  next_id = 0;
  ticks = population = hidden = 0;
  recent_count = script_size = 0;
  alarm_rang = false;
  party[0] = party[1] = NULL;
  memset(spells, 0, sizeof spells);
  memset(deaths, 0, sizeof deaths);
  memset(seen, 0, sizeof seen);
  set_motto(NULL, "onward");
  for (int i = 0; i < SIDE * SIDE; ++i)
    map[i / SIDE][i % SIDE] = (Tile){(signed char)(i - 9), 0, 0};
  for (int i = 0; i < monsters; ++i) {
    spawn_monster(i % 3, bestiary[i % 3].name);
    if (i % 4 != 0) continue;
    Door* door = (Door*)spawn_thing(door_kind, swing_door);
    door->angle = 0;
    door->tile = &map[i % SIDE][2];
  }
}

static void cast_spells(void) {
  Spell* new_spell = &spells[draw_random(8)];
  if (!new_spell->active) {
    new_spell->active = 1;
    new_spell->tag = (int)draw_random(2);
    new_spell->as.warmth = 1.5;
    if (new_spell->tag == 0) new_spell->as.bolt.fuse = 4;
    if (new_spell->tag == 0) new_spell->as.bolt.victim = pick_monster();
  }
  for (Spell* spell = spells; spell < spells + 8; ++spell) {
    if (!spell->active) continue;
    spell->active = spell->tag == 0 ? --spell->as.bolt.fuse > 0 : (spell->as.warmth *= 0.8) > 0.5;
    if (spell->tag == 0 && spell->as.bolt.victim != NULL) --spell->as.bolt.victim->hp;
  }
}

static void clear_references(const Monster* dead) {
  for (Thing* thing = things; thing != NULL; thing = thing->next) {
    if (to_monster(thing) != NULL && to_monster(thing)->target == dead)
      ((Monster*)thing)->target = NULL;
  }
  for (Spell* spell = spells; spell < spells + 8; ++spell) {
    if (spell->tag == 0 && spell->as.bolt.victim == dead) spell->as.bolt.victim = NULL;
  }
  for (int i = 0; i < 2; ++i) party[i] = party[i] == dead ? NULL : party[i];
}

static void remove_dead_monsters(void) {
  for (Thing** link = &things; *link != NULL;) {
    Monster* monster = to_monster(*link);
    if (monster == NULL || monster->hp > 0) {
      link = &(*link)->next;
      continue;
    }
    *link = monster->thing.next;
    clear_references(monster);
    recent_count %= 5;
    recent[recent_count++] = (int)monster->thing.id;
    ++deaths[monster->thing.id % 20];
    seen[monster->thing.id % 4] ^= (unsigned char)ticks;
    alarm_rang = true;
    --population;
    free(monster);
  }
  while (population < 3) spawn_monster(2, "stray");
}

void dungeon_tick(void) {
  ++ticks;
  ++hidden;
  for (Thing* thing = things; thing != NULL; thing = thing->next) thing->think(thing);
  mka_end_part("think", MKA_HERE);
  cast_spells();
  for (Thing* thing = things; ticks == dungeon_fault_tick && thing != NULL; thing = thing->next) {
    if (to_monster(thing) == NULL || to_monster(thing)->hp <= 0) continue;
    to_monster(thing)->hp += 100;
    break;
  }
  mka_end_part("spells", MKA_HERE);
  remove_dead_monsters();
  mka_end_part("bury", MKA_HERE);
}

static uint64_t checksum;
static void mix_integer(int64_t value) { checksum = (checksum ^ (uint64_t)value) * 1099511628211U; }
static void mix_text(const char* text) {
  while (*text != '\0') mix_integer(*text++);
}
static void mix_monster(const Monster* monster) {
  mix_integer(monster != NULL ? monster->thing.id + 1 : 0);
}

uint64_t dungeon_compute_checksum(void) {
  checksum = rng + next_id + (uint64_t)ticks + alarm_rang + (uint64_t)population;
  for (int i = 0; i < SIDE * SIDE; ++i) {
    const Tile tile = map[i / SIDE][i % SIDE];
    mix_integer(tile.height * 1000 + tile.scent * 2 + tile.lit);
  }
  for (Thing* thing = things; thing != NULL; thing = thing->next) {
    const Monster* monster = to_monster(thing);
    mix_integer(thing->id * 4 + (thing->think == hunt_target) + 2 * (thing->think == swing_door));
    if (monster == NULL) {
      mix_integer((int64_t)(((Door*)thing)->angle * 4) +
                  ((char*)((Door*)thing)->tile - (char*)map));
      continue;
    }
    mix_integer(monster->hp * 100 + monster->at.x * 10 + monster->at.y);
    mix_text(monster->name);
    mix_text(monster->species->name);
    mix_monster(monster->target);
    for (int i = 0; i < 3; ++i) mix_integer(monster->pack[i]);
  }
  for (const Spell* spell = spells; spell < spells + 8; ++spell) {
    mix_integer(spell->active);
    if (spell->active)
      mix_integer(spell->tag == 0 ? spell->as.bolt.fuse : (int)(spell->as.warmth * 1e6));
    if (spell->active && spell->tag == 0) mix_monster(spell->as.bolt.victim);
  }
  for (size_t i = 0; i < recent_count; ++i) mix_integer(recent[i]);
  for (size_t i = 0; i < script_size; ++i) mix_integer(script[i]);
  for (int i = 0; i < 20; ++i) mix_integer(deaths[i] * 256 + seen[i % 4]);
  for (int i = 0; i < 2; ++i) mix_monster(party[i]);
  mix_text(motto);
  return checksum;
}

/* The description. */

MKA_DEFINE_BITS(Tile, lit)
MKA_DEFINE_BITS(Tile, scent)

static const char* get_motto(void* state) { return (void)state, motto; }

static void get_script(void* state, mka_buffer* out) {
  (void)state;
  mka_write(out, script, script_size);
}

static int handle_script(void* state, const void* data, size_t size, uint32_t player) {
  (void)state;
  if (size > sizeof script) return 0;
  memcpy(script, data, script_size = size);
  rng += player;
  return 1;
}

static void set_script(void* state, const void* data, size_t size) {
  if (!handle_script(state, data, size, 0)) mka_fail("the script is too long");
}

static void rebuild_things(void* state, const mka_saved* saved) {
  (void)state;
  free_things();
  Thing** link = &things;
  for (size_t row = 0; row < mka_saved_count(saved); ++row, link = &(*link)->next) {
    *link = allocate_thing((Kind)mka_saved_int(saved, row, "kind"));
    mka_saved_fill(saved, row, *link);
  }
}

static void describe_things(mka_item* thing) {
  mka_key(thing, MKA_MEMBER(Thing, id));
  mka_rebuild(thing, rebuild_things);
  MKA_FIELD(thing, Thing, kind);
  mka_one_of(thing, MKA_MEMBER(Thing, think), MKA_ELEMENTS(thinkers));

  mka_item* monster = mka_when(thing, "", MKA_MEMBER(Thing, kind), monster_kind, sizeof(Monster));
  mka_constant(monster, MKA_MEMBER(Monster, species), MKA_ELEMENTS(bestiary));
  mka_text(monster, MKA_MEMBER(Monster, name));
  MKA_FIELD(monster, Monster, hp);
  MKA_FIELD(monster, Monster, pack);
  mka_pointer(monster, MKA_MEMBER(Monster, target), "things");
  mka_item* position = mka_struct(monster, MKA_MEMBER(Monster, at));
  MKA_FIELD(position, Point, x);
  MKA_FIELD(position, Point, y);

  mka_item* door = mka_when(thing, "door", MKA_MEMBER(Thing, kind), door_kind, sizeof(Door));
  MKA_FIELD(door, Door, angle);
  mka_pointer(door, MKA_MEMBER(Door, tile), "map");
}

void dungeon_describe(mka_item* state) {
  mka_field(state, MKA_GLOBAL(rng));
  mka_field(state, MKA_GLOBAL(next_id));
  mka_field(state, MKA_GLOBAL(ticks));
  mka_field(state, MKA_GLOBAL(alarm_rang));
  mka_field(state, MKA_GLOBAL(deaths));
  mka_raw(state, MKA_GLOBAL(seen));
  mka_string(state, "motto", get_motto, set_motto);
  mka_bytes(state, "script", get_script, set_script);
  mka_field(mka_counted(state, MKA_GLOBAL(recent), MKA_GLOBAL(recent_count), sizeof(int)),
            MKA_SELF(int));
  mka_pointer(mka_array(state, MKA_GLOBAL(party), sizeof(Monster*)), MKA_SELF(Monster*), "things");
  describe_things(mka_list(state, MKA_GLOBAL(things), MKA_MEMBER(Thing, next)));

  mka_item* tile = mka_array(state, MKA_GLOBAL(map), sizeof(Tile));
  MKA_FIELD(tile, Tile, height);
  MKA_BITS(tile, Tile, lit);
  MKA_BITS(tile, Tile, scent);

  mka_item* spell = mka_pool(state, MKA_GLOBAL(spells), MKA_MEMBER(Spell, active));
  MKA_FIELD(spell, Spell, tag);
  mka_item* bolt = mka_when(spell, "", MKA_MEMBER(Spell, tag), 0, sizeof(Spell));
  MKA_FIELD(bolt, Spell, as.bolt.fuse);
  mka_pointer(bolt, MKA_MEMBER(Spell, as.bolt.victim), "things");
  MKA_FIELD(mka_when(spell, "", MKA_MEMBER(Spell, tag), 1, sizeof(Spell)), Spell, as.warmth);
}

/* The callbacks of the driven game. */

enum { no_fault, hidden_state, failing_step, broken_count };
static int64_t fault;

static void* start_game(uint64_t seed, const mka_game* game) {
  fault = mka_setting_value(game, "fault");
  uses_hidden_state = fault == hidden_state;
  dungeon_start(seed, (int)mka_setting_value(game, "monsters"));
  return NULL;
}

static void end_game(void* state) { (void)state, dungeon_end(); }

static void step_game(void* state) {
  (void)state;
  dungeon_tick();
  if (ticks == 7 && fault == failing_step) mka_fail("the roof fell in");
  if (ticks == 7 && fault == broken_count) --population;
}

static int count_monsters(void) {
  int count = 0;
  for (Thing* thing = things; thing != NULL; thing = thing->next)
    count += thing->kind == monster_kind;
  return count;
}

static void recount_population(void* state) { (void)state, population = count_monsters(); }

static const char* check_population(void* state) {
  (void)state;
  return population == count_monsters() ? NULL : "the population is miscounted";
}

static void draw_game(void* state) { (void)state, dungeon_compute_checksum(); }

static int handle_summon(void* state, const void* command, uint32_t player) {
  const Summon* order = command;
  if (order->species < 0 || order->species > 2 || player > 1) return 0;
  spawn_monster(order->species, order->name);
  set_motto(state, order->name);
  return 1;
}

static void run_bot(void* state, uint64_t steps, mka_orders* orders) {
  (void)state;
  Summon order = {(int)(steps % 4), ""};
  snprintf(order.name, sizeof order.name, "pet %d", (int)(steps % 1000));
  mka_send(orders, 1, "summon", &order, sizeof order);
  if (steps % 5 == 0) mka_send(orders, 0, "keys", "n\0se", (size_t)(steps % 4));
}

static void define_game(mka_game* game) {
  static const char* const faults[] = {"none", "hidden", "step", "count"};
  mka_setting(game, "monsters", 12, 3, 1000, "How many there are at first");
  mka_choice(game, "fault", faults, 4, "A planted bug");
  mka_release(game, "1.9");
  dungeon_describe(mka_state(game, 0));
  mka_on_start(game, start_game, end_game, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
  mka_restorable(game, recount_population, MKA_HERE);

  mka_item* order = mka_command(game, "summon", sizeof(Summon), handle_summon, MKA_HERE);
  MKA_FIELD(order, Summon, species);
  mka_text(order, MKA_MEMBER(Summon, name));
  mka_input(game, "keys", handle_script, MKA_HERE);
  mka_bot(game, "summoner", run_bot, MKA_HERE);
  mka_invariant(game, "counted", check_population, MKA_HERE);
  mka_query(game, "draw", draw_game, MKA_HERE);
}

const mka_program dungeon = {"dungeon", "A game in globals", define_game};
