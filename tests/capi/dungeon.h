/* A test game with all its state in globals, and each kind of C data structure. */

#ifndef DUNGEON_H
#define DUNGEON_H

#include <mka.h>

typedef struct Summon {
  int species;
  char name[12];
} Summon;

extern const mka_program dungeon;
/* If nonzero, the tick whose "spells" part adds 100 hit points to one monster. */
extern long dungeon_fault_tick;

void dungeon_start(uint64_t seed, int monsters);
void dungeon_tick(void);
void dungeon_end(void);
void dungeon_describe(mka_item* state);
/* Returns a checksum of the state that is independent of the description. */
uint64_t dungeon_compute_checksum(void);

#endif
