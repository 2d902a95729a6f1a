/* Assertions for the tests that are written in C. A failure exits the process. */

#ifndef MKA_TESTS_CHECK_H
#define MKA_TESTS_CHECK_H

#include <mka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) expect_true(condition, #condition, __LINE__)

static inline void expect_true(bool is_true, const char* condition, int line) {
  if (is_true) return;
  printf("line %d: %s\nThe last error: %s\n", line, condition, mka_last_error()->message);
  exit(1);
}

#endif
