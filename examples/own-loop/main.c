/* A watched game in C: balls fall into a box, on Chipmunk2D. It keeps its own loop and its globals.
 *
 *   mka compare 'example-own-loop' 'example-own-loop --nudge 40'
 *   MKA_RECORD=balls.mkr example-own-loop --steps 600 */

#include <chipmunk/chipmunk.h>
#include <mka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BALLS 120

typedef struct Ball {
  cpBody* body;
  cpShape* shape;
  int id;
  int kicks;
} Ball;

static cpSpace* space;
static cpShape* walls[3];
static Ball balls[BALLS];
static uint32_t rng = 1;

static uint32_t draw_below(uint32_t limit) {
  rng = rng * 1664525U + 1013904223U;
  return (rng >> 8) % limit;
}

static void create_world(void) {
  const cpVect corners[] = {{0, 400}, {0, 0}, {30, 0}, {30, 400}};
  space = cpSpaceNew();
  cpSpaceSetGravity(space, cpv(0, -10));
  for (int i = 0; i < 3; ++i) {
    walls[i] = cpSegmentShapeNew(cpSpaceGetStaticBody(space), corners[i], corners[i + 1], 0.5);
    cpShapeSetFriction(cpSpaceAddShape(space, walls[i]), 0.7);
  }
  for (int i = 0; i < BALLS; ++i) {
    const int layer = i / 12;
    Ball* ball = &balls[i];
    ball->id = 100 + i;
    ball->body = cpSpaceAddBody(space, cpBodyNew(1, cpMomentForCircle(1, 0, 0.9, cpvzero)));
    ball->shape = cpSpaceAddShape(space, cpCircleShapeNew(ball->body, 0.9, cpvzero));
    cpShapeSetFriction(ball->shape, 0.7);
    cpBodySetPosition(ball->body, cpv(3 + i % 12 * 2.1 + draw_below(20) * 0.01, 2 + layer * 2));
  }
}

static void destroy_world(void) {
  cpSpaceFree(space);
  for (int i = 0; i < 3; ++i) cpShapeFree(walls[i]);
  for (int i = 0; i < BALLS; ++i) {
    cpShapeFree(balls[i].shape);
    cpBodyFree(balls[i].body);
  }
}

static void kick_random_ball(void) {
  Ball* ball = &balls[draw_below(BALLS)];
  cpBodyApplyImpulseAtLocalPoint(ball->body, cpv(0, 6), cpvzero);
  ++ball->kicks;
}

/* The field list. Chipmunk hides its bodies behind functions, so their values have getters. */

static double get_x(void* ball) { return cpBodyGetPosition(((Ball*)ball)->body).x; }
static double get_y(void* ball) { return cpBodyGetPosition(((Ball*)ball)->body).y; }
static double get_vx(void* ball) { return cpBodyGetVelocity(((Ball*)ball)->body).x; }
static double get_vy(void* ball) { return cpBodyGetVelocity(((Ball*)ball)->body).y; }
static double get_angle(void* ball) { return cpBodyGetAngle(((Ball*)ball)->body); }
static double get_spin(void* ball) { return cpBodyGetAngularVelocity(((Ball*)ball)->body); }

static void describe(mka_item* state) {
  mka_field(state, MKA_GLOBAL(rng));
  mka_item* ball = mka_array(state, MKA_GLOBAL(balls), sizeof(Ball));
  mka_key(ball, MKA_MEMBER(Ball, id));
  MKA_FIELD(ball, Ball, kicks);
  mka_real(ball, "x", get_x, nullptr);
  mka_real(ball, "y", get_y, nullptr);
  mka_real(ball, "vx", get_vx, nullptr);
  mka_real(ball, "vy", get_vy, nullptr);
  mka_real(ball, "angle", get_angle, nullptr);
  mka_real(ball, "spin", get_spin, nullptr);
}

static void exit_on_error(mka_status status) {
  if (status == MKA_OK) return;
  fprintf(stderr, "error: %s\n", mka_last_error()->message);
  exit((int)status);
}

static int parse_count(const char* text, long* count) {
  char* end = nullptr;
  *count = strtol(text, &end, 10);
  return end != text && *end == '\0' && *count >= 0;
}

int main(int argc, char** argv) {
  long steps = 300;
  long nudge = -1;
  int is_valid = argc % 2;
  for (int i = 1; is_valid && i < argc; i += 2) {
    long* count = !strcmp(argv[i], "--steps")   ? &steps
                  : !strcmp(argv[i], "--nudge") ? &nudge
                                                : nullptr;
    is_valid = count != nullptr && parse_count(argv[i + 1], count);
  }
  if (!is_valid || nudge == 0 || nudge > steps) {
    fprintf(stderr, "usage: %s [--steps N] [--nudge STEP], with STEP from 1 to N\n", argv[0]);
    return 2;
  }

  create_world();
  mka_watch* watch = nullptr;
  exit_on_error(mka_watch_start(&watch, "own_loop", nullptr, 0, describe, nullptr));
  for (long step = 1; step <= steps; ++step) {
    mka_begin_tick();
    kick_random_ball();
    mka_end_part("kick", MKA_HERE);
    cpSpaceStep(space, 1.0 / 60);
    if (step == nudge) cpBodySetAngularVelocity(balls[7].body, get_spin(&balls[7]) + 1e-9);
    mka_end_part("physics", MKA_HERE);
    exit_on_error(mka_tick(watch));
  }
  exit_on_error(mka_watch_close(watch));

  printf("After %ld steps, ball %d is at height %.3f.\n", steps, balls[7].id, get_y(&balls[7]));
  destroy_world();
  return 0;
}
