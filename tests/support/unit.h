/* What every unit test includes: cmocka, assertions on errors, and seeded randomness. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state HR_UNUSED)

/* Both take the error over. */
#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
#define assert_fails_with(call, text) check_fails_with(call, text, __FILE__, __LINE__)
void check_ok(struct hr_error *error, const char *file, int line);
void check_fails_with(struct hr_error *error, const char *text, const char *file, int line);

/* The same seed gives the same numbers on every machine. */
uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t limit);
