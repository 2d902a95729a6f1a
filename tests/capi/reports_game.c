/* A game whose rows have labels and no ids. With the argument `watch` it is watched, and otherwise
 * driven. FAULT selects what differs in step 3. UNRESTORABLE removes its ability to load. */

#include <mka.h>
#include <stdlib.h>
#include <string.h>

enum { max_monsters = 12, step_count = 6 };

typedef struct Monster {
  char name[8];
  int x;
  struct Monster* leader;
} Monster;

static Monster monsters[max_monsters];
static int monster_count;
static int turn;

static int has_fault(const char* name) {
  const char* fault = getenv("FAULT");
  return turn == 3 && fault != NULL && strcmp(fault, name) == 0;
}

static void* start_game(uint64_t seed, const mka_game* game) {
  (void)seed;
  (void)game;
  turn = 0;
  for (monster_count = 0; monster_count < max_monsters; ++monster_count) {
    const Monster monster = {
        {'m', (char)('a' + monster_count)}, 100 * monster_count, &monsters[max_monsters - 1]};
    monsters[monster_count] = monster;
  }
  return NULL;
}

static void step_game(void* state) {
  (void)state;
  ++turn;
  ++monsters[0].x;
  mka_end_part("move", MKA_HERE);
  if (has_fault("remove")) {
    memmove(&monsters[3], &monsters[4], (size_t)(--monster_count - 3) * sizeof(Monster));
    for (int index = 0; index < monster_count; ++index) --monsters[index].leader;
    ++monsters[7].x;
  } else if (has_fault("swap")) {
    const Monster first = monsters[1];
    monsters[1] = monsters[5];
    monsters[5] = first;
  } else if (has_fault("cell")) {
    ++monsters[4].x;
  }
  mka_end_part("fight", MKA_HERE);
}

static void describe_game(mka_item* state) {
  mka_field(state, MKA_GLOBAL(turn));
  mka_item* monster =
      mka_counted(state, MKA_GLOBAL(monsters), MKA_GLOBAL(monster_count), sizeof(Monster));
  MKA_FIELD(monster, Monster, x);
  mka_text(monster, MKA_MEMBER(Monster, name));
  mka_pointer(monster, MKA_MEMBER(Monster, leader), "monsters");
  mka_label(monster, "name");
}

static void define_game(mka_game* game) {
  describe_game(mka_state(game, 0));
  mka_on_start(game, start_game, NULL, MKA_HERE);
  mka_on_step(game, step_game, MKA_HERE);
  if (getenv("UNRESTORABLE") == NULL) mka_restorable(game, NULL, MKA_HERE);
}

int main(int argc, char** argv) {
  static const mka_program program = {"monsters", "", define_game};
  if (argc != 2 || strcmp(argv[1], "watch") != 0) return mka_main(argc, argv, &program);
  start_game(0, NULL);
  mka_watch* watch;
  mka_watch_start(&watch, "monsters", NULL, 0, describe_game, NULL);
  while (turn < step_count) {
    step_game(NULL);
    mka_tick(watch);
  }
  return (int)mka_watch_close(watch);
}
