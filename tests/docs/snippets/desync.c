#include <mka.h>

int roll(int sides);
/* NOLINTNEXTLINE(readability-identifier-naming): it replaces the calls of the function. */
#define roll(sides) MKA_COUNT_CALL(roll(sides))

int roll_two_dice(void);
int roll_two_dice(void) { return roll(6) + roll(6); }

typedef struct Monster {
  int kind;
} Monster;

void describe_monster(mka_item* monster);
void describe_monster(mka_item* monster) {
  MKA_FIELD(monster, Monster, kind);
  mka_label(monster, "kind");
}
