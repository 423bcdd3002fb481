/* The names that people give for functions and probes: C++, Rust and Go names, and perf's filters.
 */
#pragma once

#include "base/util.h"

/* As strcspn(), but "::", an operator's signs and all that is in brackets belong to a name. */
size_t hr_name_span(const char *text, const char *stops);
bool hr_is_glob(const char *text);

/*
 * Whether `wanted` is a C++ or Rust name, or its tail after some "::". Template arguments count
 * only if `wanted` has some, and blanks never do. `wanted` may be a glob.
 */
bool hr_cxx_name_matches(const char *wanted, const char *name);
/* The same for a mangled symbol. Here `wanted` may also choose an overload, as in "f(int)". */
bool hr_cxx_symbol_matches(const char *wanted, const char *symbol);
/* A mangled symbol's name in a form that a probe can take; NULL if it has none. Free it. */
char *hr_cxx_plain_name(const char *symbol);
/* Where the function's own name starts, after its namespaces and classes. */
const char *hr_cxx_last_name(const char *name);

/*
 * Whether a symbol is the code of the generic Go function `wanted`, which has "[...]" or nothing
 * for its type arguments. The wrappers that name real types only call that code.
 */
bool hr_go_instance_matches(const char *wanted, const char *symbol);

/* A filter is globs, each perhaps after '!', joined by '&' and, more loosely, by '|'. */
bool hr_filter_matches(const char *filter, bool (*matches)(const char *glob, const void *subject),
		       const void *subject);
