/* "watched TICKS NUDGE" and "recorded TICKS FILE" run the game's own loop, and leave through exit()
 * without closing anything. Any other arguments are mka's. */

#include <stdlib.h>
#include <string.h>

#include "dungeon.h"

static void require_ok(mka_status status) {
  if (status != MKA_OK) exit((int)status);
}

int main(int argc, char** argv) {
  if (argc == 4 && strcmp(argv[1], "watched") == 0) {
    static mka_watch* watch;
    dungeon_fault_tick = atol(argv[3]);
    dungeon_start(1, 12);
    require_ok(mka_watch_start(&watch, "dungeon", NULL, 0, dungeon_describe, NULL));
    for (long remaining_count = atol(argv[2]);; --remaining_count) {
      dungeon_tick();
      if (remaining_count == 0) exit(0);
      require_ok(mka_tick(watch));
    }
  }
  if (argc == 4 && strcmp(argv[1], "recorded") == 0) {
    static mka_sim* sim;
    const Summon order = {1, "Grub"};
    require_ok(mka_sim_start(&sim, &dungeon, 3, NULL));
    require_ok(mka_sim_record(sim, argv[3]));
    require_ok(mka_send(mka_sim_orders(sim), 0, "summon", &order, sizeof order));
    for (long remaining_count = atol(argv[2]); remaining_count > 0; --remaining_count)
      require_ok(mka_sim_step(sim));
    exit(0);
  }
  return mka_main(argc, argv, &dungeon);
}
