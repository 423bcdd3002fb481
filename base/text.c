#include "base/text.h"

#include <ctype.h>
#include <errno.h>

const char *hr_skip_prefix(const char *text, const char *prefix)
{
	for (; *prefix; text++, prefix++)
		if (*text != *prefix)
			return NULL;
	return text;
}

bool hr_has_wildcard(const char *text)
{
	return strpbrk(text, "*?[");
}

bool hr_has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

char *hr_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return text;
}

bool hr_parse_u64(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	errno = 0;
	*value = strtoull(text, &end,
			  text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
	return !errno && !*end;
}

struct hr_error *hr_parse_duration(const char *text, uint64_t *nanoseconds)
{
	static const struct {
		const char *name;
		double nanoseconds;
	} units[] = {
		{ "ns", 1 }, { "us", 1e3 }, { "ms", 1e6 },   { "s", 1e9 },
		{ "", 1e9 }, { "m", 60e9 }, { "h", 3600e9 },
	};
	const char *at = text;
	double number = 0, scale = 1;

	/* Not strtod: a hook may have set a locale with a decimal comma. */
	for (; isdigit((unsigned char)*at); at++)
		number = number * 10 + (*at - '0');
	if (*at == '.')
		for (at++; isdigit((unsigned char)*at); at++)
			number += (*at - '0') * (scale /= 10);
	HR_ARRAY_FOR_EACH(unit, units) {
		double rounded = number * unit->nanoseconds + 0.5;

		if (!strcmp(at, unit->name) && rounded >= 1 && rounded < 0x1p63) {
			*nanoseconds = (uint64_t)rounded;
			return NULL;
		}
	}
	return hr_error_new("'%s' is not a time; write a number above zero and ns, us, ms, s, m or "
			    "h, as in 250ms",
			    text);
}

enum {
	LONGEST_NAME = sizeof(((struct hr_nearest *)0)->best) - 1
};

/* Edits from one to the other, with a swap of neighbours as one and case ignored. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_NAME + 1];

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differ = tolower((unsigned char)a[i - 1]) !=
				      tolower((unsigned char)b[j - 1]);
			size_t gap = HR_MIN(above[j], row[j - 1]) + 1;

			row[j] = HR_MIN(above[j - 1] + differ, gap);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = HR_MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void hr_nearest_offer(struct hr_nearest *nearest, const char *candidate)
{
	size_t wanted = strlen(nearest->wanted), length = strlen(candidate), distance;
	size_t beat = nearest->best[0] ? nearest->distance : wanted / 3 + 2;

	if (wanted > LONGEST_NAME || length > LONGEST_NAME || length >= wanted + beat ||
	    wanted >= length + beat)
		return;
	distance = edit_distance(nearest->wanted, wanted, candidate, length);
	if (distance < beat) {
		memcpy(nearest->best, candidate, length + 1);
		nearest->distance = distance;
	}
}

struct hr_error *hr_error_suggest(struct hr_error *error, const struct hr_nearest *nearest)
{
	return nearest->best[0] ? hr_error_append(error, "; did you mean '%s'?", nearest->best)
				: error;
}
