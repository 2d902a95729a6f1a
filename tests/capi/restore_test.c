/* Tests restores in place, for each kind of container in the C API. */

#include <string.h>

#include "check.h"

enum { capacity = 12, max_unit_count = 1000 };
enum { idle, walking, flying, mode_count };

typedef struct Unit {
  uint32_t id;
  uint32_t sprite; /* Not described. */
  int32_t health;
  bool is_live;
  int32_t mode; /* The tag of `motion`. */
  union {
    int16_t distance;
    double altitude;
  } motion;
  uint8_t orders[3];
  int32_t order_count;
  struct Unit* enemy; /* Null, or an element of `World.pointers`. */
  struct Unit* next;
} Unit;

typedef struct World {
  uint32_t random_state;
  uint32_t last_id;
  Unit ordered[capacity];
  size_t ordered_count;
  Unit unordered[capacity];
  size_t unordered_count;
  Unit slots[capacity];
  Unit* pointers[capacity];
  size_t pointer_count;
  Unit* first;
  int load_count; /* Not described. */
} World;

static bool describes_count_as_field;
static bool omits_list_key;

/* ---- The game ---- */

static uint32_t draw_number(World* world, size_t limit) {
  world->random_state = world->random_state * 1664525U + 1013904223U;
  return (uint32_t)((world->random_state >> 8) % limit);
}

static Unit make_unit(World* world) { return (Unit){.id = ++world->last_id, .is_live = true}; }

static Unit* allocate_unit(Unit value) {
  Unit* const unit = malloc(sizeof(Unit));
  CHECK(unit != NULL);
  *unit = value;
  return unit;
}

static Unit* link_unit(World* world) {
  Unit* const unit = allocate_unit(make_unit(world));
  unit->next = world->first;
  return world->first = unit;
}

typedef struct Units {
  Unit* items[5 * capacity + max_unit_count];
  size_t count;
  size_t inline_count;   /* The first items are in the two counted arrays. */
  size_t embedded_count; /* These first items have no allocation of their own. */
} Units;

static void list_units(World* world, Units* units) {
  Unit** next = units->items;
  for (size_t index = 0; index < world->ordered_count; ++index) *next++ = &world->ordered[index];
  for (size_t index = 0; index < world->unordered_count; ++index)
    *next++ = &world->unordered[index];
  units->inline_count = (size_t)(next - units->items);
  for (size_t slot = 0; slot < capacity; ++slot) {
    if (world->slots[slot].is_live) *next++ = &world->slots[slot];
  }
  units->embedded_count = (size_t)(next - units->items);
  for (size_t index = 0; index < world->pointer_count; ++index) *next++ = world->pointers[index];
  for (Unit* unit = world->first; unit != NULL; unit = unit->next) *next++ = unit;
  units->count = (size_t)(next - units->items);
}

static void mutate_array(World* world, Unit* array, size_t* count) {
  if (*count > 0 && draw_number(world, 3) == 0) {
    const size_t index = draw_number(world, *count);
    array[index] = array[--*count];
  }
  if (*count < capacity && draw_number(world, 2) == 0) array[(*count)++] = make_unit(world);
}

static void mutate_allocated_units(World* world) {
  if (world->pointer_count > 0 && draw_number(world, 3) == 0) {
    Unit** const removed = &world->pointers[draw_number(world, world->pointer_count)];
    Units units;
    list_units(world, &units);
    for (size_t index = 0; index < units.count; ++index) {
      if (units.items[index]->enemy == *removed) units.items[index]->enemy = NULL;
    }
    free(*removed);
    *removed = world->pointers[--world->pointer_count];
  }
  if (world->pointer_count < capacity && draw_number(world, 2) == 0)
    world->pointers[world->pointer_count++] = allocate_unit(make_unit(world));
  for (Unit** link = &world->first; *link != NULL; link = &(*link)->next) {
    if (draw_number(world, 16) != 0) continue;
    Unit* const removed = *link;
    *link = removed->next;
    free(removed);
    break;
  }
  if (draw_number(world, 2) == 0) link_unit(world);
}

static void run_step(void* state) {
  World* const world = state;
  mutate_array(world, world->ordered, &world->ordered_count);
  mutate_array(world, world->unordered, &world->unordered_count);
  Unit* const slot = &world->slots[draw_number(world, capacity)];
  *slot = slot->is_live ? (Unit){.is_live = false} : make_unit(world);
  mutate_allocated_units(world);
  Units units;
  list_units(world, &units);
  for (size_t index = 0; index < units.count; ++index) {
    Unit* const unit = units.items[index];
    if (draw_number(world, 4) != 0) continue;
    unit->health = (int32_t)draw_number(world, 100);
    unit->order_count = (int32_t)draw_number(world, sizeof unit->orders + 1);
    memset(unit->orders, unit->health, sizeof unit->orders);
    if (world->pointer_count > 0)
      unit->enemy = world->pointers[draw_number(world, world->pointer_count)];
    if (index < units.embedded_count) unit->mode = (int32_t)draw_number(world, mode_count);
    if (unit->mode == walking) unit->motion.distance = (int16_t)draw_number(world, 3);
    if (unit->mode == flying) unit->motion.altitude = draw_number(world, 3) / 3.0;
  }
}

static void* create_world(uint64_t seed, const mka_game* game) {
  (void)game;
  World* const world = calloc(1, sizeof(World));
  CHECK(world != NULL);
  world->random_state = (uint32_t)seed;
  return world;
}

static void destroy_world(void* state) {
  Units units;
  list_units(state, &units);
  for (size_t index = units.embedded_count; index < units.count; ++index) free(units.items[index]);
  free(state);
}

/* ---- Its description ---- */

static void free_removed_units(const mka_saved* saved) {
  void* unit;
  for (size_t index = 0; (unit = mka_saved_removed(saved, index)) != NULL; ++index) free(unit);
}

static Unit* reuse_or_create_unit(const mka_saved* saved, size_t row) {
  Unit* unit = mka_saved_reuse(saved, row);
  if (unit == NULL) mka_saved_fill(saved, row, unit = allocate_unit((Unit){.is_live = true}));
  return unit;
}

static void visit_pointers(void* state, mka_sink* sink) {
  const World* const world = state;
  mka_add_pointers(sink, world->pointers, world->pointer_count);
}

static void rebuild_pointers(void* state, const mka_saved* saved) {
  World* const world = state;
  free_removed_units(saved);
  world->pointer_count = mka_saved_count(saved);
  for (size_t row = 0; row < world->pointer_count; ++row)
    world->pointers[row] = reuse_or_create_unit(saved, row);
}

static void rebuild_list(void* state, const mka_saved* saved) {
  Unit** link = &((World*)state)->first;
  free_removed_units(saved);
  for (size_t row = 0; row < mka_saved_count(saved); ++row) {
    *link = reuse_or_create_unit(saved, row);
    link = &(*link)->next;
  }
  *link = NULL;
}

static void describe_unit(mka_item* unit) {
  MKA_FIELD(unit, Unit, health);
  MKA_FIELD(unit, Unit, mode);
  MKA_FIELD(mka_when(unit, "", MKA_MEMBER(Unit, mode), walking, sizeof(Unit)), Unit,
            motion.distance);
  MKA_FIELD(mka_when(unit, "", MKA_MEMBER(Unit, mode), flying, sizeof(Unit)), Unit,
            motion.altitude);
  mka_field(mka_counted(unit, MKA_MEMBER(Unit, orders), MKA_MEMBER(Unit, order_count), 1),
            MKA_SELF(uint8_t));
  mka_pointer(unit, MKA_MEMBER(Unit, enemy), "pointers");
}

static mka_item* describe_keyed_unit(mka_item* unit) {
  mka_key(unit, MKA_MEMBER(Unit, id));
  describe_unit(unit);
  return unit;
}

static void count_load(void* state) { ++((World*)state)->load_count; }

static void define_world(mka_game* game) {
  mka_item* const state = mka_state(game, sizeof(World));
  MKA_FIELD(state, World, random_state);
  MKA_FIELD(state, World, last_id);
  if (describes_count_as_field) MKA_FIELD(state, World, unordered_count);
  mka_any_order(describe_keyed_unit(mka_counted(state, MKA_MEMBER(World, unordered),
                                                MKA_MEMBER(World, unordered_count), sizeof(Unit))));
  describe_keyed_unit(mka_counted(state, MKA_MEMBER(World, ordered),
                                  MKA_MEMBER(World, ordered_count), sizeof(Unit)));
  mka_item* const slot = mka_pool(state, MKA_MEMBER(World, slots), MKA_MEMBER(Unit, is_live));
  MKA_FIELD(slot, Unit, id);
  describe_unit(slot);
  mka_rebuild(describe_keyed_unit(mka_table(state, "pointers", sizeof(Unit), visit_pointers)),
              rebuild_pointers);
  mka_item* const node = mka_list(state, MKA_MEMBER(World, first), MKA_MEMBER(Unit, next));
  (omits_list_key ? mka_field : mka_key)(node, MKA_MEMBER(Unit, id));
  describe_unit(node);
  mka_rebuild(node, rebuild_list);
  mka_on_start(game, create_world, destroy_world, MKA_HERE);
  mka_on_step(game, run_step, MKA_HERE);
  mka_restorable(game, count_load, MKA_HERE);
}

/* ---- Tests ---- */

static mka_sim* start_game(uint64_t seed) {
  static const mka_program program = {"units", "", define_world};
  mka_sim* sim;
  CHECK(mka_sim_start(&sim, &program, seed, NULL) == MKA_OK);
  return sim;
}

/* Returns a checksum of the units that uses neither their order nor the description. */
static uint64_t compute_checksum(World* world) {
  Units units;
  list_units(world, &units);
  uint64_t sum = 0;
  for (size_t index = 0; index < units.count; ++index) {
    const Unit* const unit = units.items[index];
    uint64_t hash = ((uint64_t)unit->health * 31 + (uint64_t)unit->mode) * 31;
    if (unit->mode == walking) hash += (uint64_t)unit->motion.distance;
    if (unit->mode == flying) hash += (uint64_t)(unit->motion.altitude * 100);
    for (int32_t order = 0; order < unit->order_count; ++order)
      hash = hash * 31 + unit->orders[order] + 1;
    sum += (hash * 31 + (unit->enemy != NULL ? unit->enemy->id : 0) + 1) * unit->id;
  }
  return sum;
}

static void test_units_on_both_sides_retain_addresses_and_sprites(uint64_t seed) {
  mka_sim* const sim = start_game(seed);
  World* const world = mka_sim_state(sim);
  size_t retained_count = 0;
  for (int round = 0; round < 30; ++round) {
    mka_kept* checkpoint;
    for (int step = 0; step < 2; ++step) CHECK(mka_sim_step(sim) == MKA_OK);
    CHECK(mka_sim_keep(sim, &checkpoint) == MKA_OK);
    const uint64_t checksum = compute_checksum(world);
    for (int step = 0; step <= round % 5; ++step) CHECK(mka_sim_step(sim) == MKA_OK);

    const Unit* addresses_by_id[max_unit_count] = {NULL};
    Units units;
    list_units(world, &units);
    for (size_t index = 0; index < units.count; ++index) {
      Unit* const unit = units.items[index];
      addresses_by_id[unit->sprite = unit->id] = unit;
    }
    world->load_count = 0;
    CHECK(mka_sim_restore(sim, checkpoint) == MKA_OK);
    CHECK(world->load_count == 1);
    CHECK(compute_checksum(world) == checksum);
    list_units(world, &units);
    for (size_t index = 0; index < units.count; ++index) {
      const Unit* const unit = units.items[index];
      if (addresses_by_id[unit->id] == NULL) continue;
      CHECK(unit->sprite == unit->id);
      CHECK(index < units.inline_count || unit == addresses_by_id[unit->id]);
      ++retained_count;
    }
    mka_kept_free(checkpoint);
  }
  CHECK(retained_count > 100);
  CHECK(mka_sim_close(sim) == MKA_OK);
}

static void test_changed_tag_replaces_only_its_item(void) {
  mka_sim* const sim = start_game(1);
  World* const world = mka_sim_state(sim);
  Unit* const retained = link_unit(world);
  link_unit(world);
  retained->sprite = 7;
  for (int round = 0; round < 2; ++round) {
    mka_kept* checkpoint;
    CHECK(mka_sim_keep(sim, &checkpoint) == MKA_OK);
    world->first->mode = walking;
    world->first->sprite = 8;
    world->load_count = 0;
    CHECK(mka_sim_restore(sim, checkpoint) == MKA_OK);
    CHECK(world->first->mode == idle && world->first->sprite == 0);
    CHECK(world->first->next == retained && retained->sprite == 7);
    /* The first restore needs one attempt to identify the tag. */
    CHECK(world->load_count == 2 - round);
    mka_kept_free(checkpoint);
  }
  CHECK(mka_sim_close(sim) == MKA_OK);
}

static void test_unordered_array_whose_count_is_also_a_field(void) {
  describes_count_as_field = true;
  mka_sim* const sim = start_game(1);
  describes_count_as_field = false;
  World* const world = mka_sim_state(sim);
  mka_kept* checkpoint;
  world->unordered[world->unordered_count++] = make_unit(world);
  CHECK(mka_sim_keep(sim, &checkpoint) == MKA_OK);
  world->unordered[world->unordered_count++] = world->unordered[0];
  world->unordered[0] = make_unit(world);
  CHECK(mka_sim_restore(sim, checkpoint) == MKA_OK);
  CHECK(world->unordered_count == 1 && world->unordered[0].id == 1);
  mka_kept_free(checkpoint);
  CHECK(mka_sim_close(sim) == MKA_OK);
}

static void test_checkpoint_of_equal_cells_has_current_addresses(void) {
  omits_list_key = true;
  mka_sim* const sim = start_game(1);
  omits_list_key = false;
  World* const world = mka_sim_state(sim);
  mka_kept *earlier, *checkpoint;
  Unit* const original = link_unit(world);
  CHECK(mka_sim_keep(sim, &earlier) == MKA_OK);
  world->first = allocate_unit(*original);
  world->first->sprite = 7;
  free(original);
  CHECK(mka_sim_keep(sim, &checkpoint) == MKA_OK);
  world->first->health = 5;
  CHECK(mka_sim_restore(sim, checkpoint) == MKA_OK);
  CHECK(world->first->health == 0 && world->first->sprite == 7);
  mka_kept_free(earlier);
  mka_kept_free(checkpoint);
  CHECK(mka_sim_close(sim) == MKA_OK);
}

static void test_null_in_added_pointers_is_rejected(void) {
  mka_sim* const sim = start_game(1);
  World* const world = mka_sim_state(sim);
  mka_kept* checkpoint;
  world->pointer_count = 1;
  CHECK(mka_sim_keep(sim, &checkpoint) == MKA_ERROR_GAME);
  CHECK(strstr(mka_last_error()->message, "pointers: the container has a null pointer") != NULL);
  world->pointer_count = 0;
  CHECK(mka_sim_close(sim) == MKA_OK);
}

int main(void) {
  for (uint64_t seed = 1; seed <= 3; ++seed)
    test_units_on_both_sides_retain_addresses_and_sprites(seed);
  test_changed_tag_replaces_only_its_item();
  test_unordered_array_whose_count_is_also_a_field();
  test_checkpoint_of_equal_cells_has_current_addresses();
  test_null_in_added_pointers_is_rejected();
  return 0;
}
