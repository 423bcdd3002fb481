#include "tests/support/unit.h"

#include <string.h>

void check_ok(struct hr_error *error, const char *file, int line)
{
	if (!error)
		return;
	print_error("unexpected error: %s\n", error->message);
	hr_error_free(error);
	_fail(file, line);
}

void check_fails_with(struct hr_error *error, const char *text, const char *file, int line)
{
	bool matches = error && strstr(error->message, text);

	if (!matches)
		print_error("wanted an error with '%s', got: %s\n", text,
			    error ? error->message : "success");
	hr_error_free(error);
	if (!matches)
		_fail(file, line);
}

uint64_t random_next(uint64_t *seed)
{
	uint64_t value = *seed += 0x9e3779b97f4a7c15ull;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ull;
	value = (value ^ value >> 27) * 0x94d049bb133111ebull;
	return value ^ value >> 31;
}

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
