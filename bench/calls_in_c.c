#include <mka.h>

static uint64_t advance(uint64_t* state) { return *state = *state * 48271 + 1; }

/* Makes `count` counted calls from four sites. */
void draw_counted_in_c(uint64_t* state, int count);
void draw_counted_in_c(uint64_t* state, int count) {
  for (int draw = 0; draw < count; draw += 4) {
    (void)MKA_COUNT_CALL(advance(state));
    (void)MKA_COUNT_CALL(advance(state));
    (void)MKA_COUNT_CALL(advance(state));
    (void)MKA_COUNT_CALL(advance(state));
  }
}
