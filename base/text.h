/* Reading what users type, and suggesting what they meant. */
#pragma once

#include "base/escape.h"

/* What follows `prefix` in `text`, or NULL if it does not start with it. */
const char *hr_skip_prefix(const char *text, const char *prefix);
bool hr_has_suffix(const char *text, const char *suffix);
/* Whether fnmatch() would take it for a pattern. */
bool hr_has_wildcard(const char *text);
/* A new string for free(), or NULL without memory. */
HR_PRINTF(1, 2) char *hr_format(const char *format, ...);

/* All of `text` as a decimal or 0x number, with no sign; false otherwise or on overflow. */
bool hr_parse_u64(const char *text, uint64_t *value);
/* A positive time such as "250ms" or "1.5s", in ns, us, ms, s, m or h; seconds if bare. */
HR_MUST_USE struct hr_error *hr_parse_duration(const char *text, uint64_t *nanoseconds);

/* Finds the known name nearest to a mistyped one. Start with `{ .wanted = name }`. */
struct hr_nearest {
	const char *wanted;
	char best[256]; /* empty while nothing is near enough */
	size_t distance;
};

void hr_nearest_offer(struct hr_nearest *nearest, const char *candidate);
/* Ends the message with "; did you mean 'NAME'?" if a name was near enough. */
HR_MUST_USE struct hr_error *hr_error_suggest(struct hr_error *error,
					      const struct hr_nearest *nearest);
