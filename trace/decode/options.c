#include "trace/decode/options.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum {
	DEFAULT_PERIOD_NS = 100000,
	DEFAULT_CALLCHAIN = 16,
	DEFAULT_LAST_BRANCHES = 64,
	MAX_ENTRIES = 1024,
};

static const struct {
	const char *name;
	enum hr_period_unit unit;
	uint64_t scale;
} units[] = {
	{ "i", HR_PERIOD_INSTRUCTIONS, 1 },	  { "t", HR_PERIOD_TICKS, 1 },
	{ "ms", HR_PERIOD_NANOSECONDS, 1000000 }, { "us", HR_PERIOD_NANOSECONDS, 1000 },
	{ "ns", HR_PERIOD_NANOSECONDS, 1 },
};

static const char *skip_separators(const char *text)
{
	return text + strspn(text, " ,");
}

/* Leaves `*value` alone if no digit comes. One that is too large saturates. */
static bool take_number(const char **at, uint64_t *value)
{
	const char *text = skip_separators(*at);
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	*value = strtoull(text, &end, 10);
	*at = end;
	return true;
}

static struct hr_error *parse_period(struct hr_itrace_options *options, const char **at)
{
	options->instructions = true;
	options->unit = HR_PERIOD_NANOSECONDS;
	options->period = DEFAULT_PERIOD_NS;
	if (!take_number(at, &options->period))
		return NULL;
	*at = skip_separators(*at);

	uint64_t scale = 1;

	HR_ARRAY_FOR_EACH(unit, units) {
		const char *rest = hr_skip_prefix(*at, unit->name);

		if (rest) {
			options->unit = unit->unit;
			scale = unit->scale;
			*at = rest;
			break;
		}
	}
	if (options->period > INT64_MAX / scale)
		return hr_error_new("the period is too large");
	options->period *= scale;
	return NULL;
}

static struct hr_error *parse_size(const char **at, unsigned int fallback, unsigned int *size)
{
	uint64_t value = fallback;

	take_number(at, &value);
	if (!value || value > MAX_ENTRIES)
		return hr_error_new("a call chain or branch stack holds 1 to %d entries",
				    MAX_ENTRIES);
	*size = value;
	return NULL;
}

static struct hr_error *parse_errors(struct hr_itrace_options *options, const char **at)
{
	options->errors = true;
	for (; **at == '-' || **at == '+'; *at += 2) {
		if ((*at)[1] == 'o')
			options->hide_overflows = **at == '-';
		else if ((*at)[1] == 'l')
			options->hide_losses = **at == '-';
		else
			return hr_error_new("'e' takes -o (no overflows) and -l (no lost data)");
	}
	return NULL;
}

static struct hr_error *parse_letter(struct hr_itrace_options *options, const char **at)
{
	char letter = *(*at)++;

	switch (letter) {
	case 'i':
		return parse_period(options, at);
	case 'e':
		return parse_errors(options, at);
	case 'g':
	case 'G':
		*(letter == 'G' ? &options->callchains_on_recorded : &options->callchains) = true;
		return parse_size(at, DEFAULT_CALLCHAIN, &options->callchain_size);
	case 'l':
	case 'L':
		*(letter == 'L' ? &options->last_branches_on_recorded : &options->last_branches) =
			true;
		return parse_size(at, DEFAULT_LAST_BRANCHES, &options->last_branch_count);
	case 's':
		return take_number(at, &options->skip)
			       ? NULL
			       : hr_error_new("'s' needs the number of samples to skip");
	case 'c':
	case 'r':
	case 'b':
		options->branches = true;
		options->calls |= letter == 'c';
		options->returns |= letter == 'r';
		return NULL;
	case 'x':
		options->transactions = true;
		return NULL;
	case 'w':
		options->ptwrites = true;
		return NULL;
	case 'p':
		options->power = true;
		return NULL;
	case 'Z':
		options->timeless = true;
		return NULL;
	default:
		return hr_error_new("'%c' is %s; use i, b, c, r, e, g, l, s, x, w, p, G, L or Z",
				    letter,
				    strchr("qdoIfmtaMA", letter) ? "not supported" : "unknown");
	}
}

struct hr_error *hr_itrace_parse(struct hr_itrace_options *options, const char *text)
{
	options->given = true;
	for (const char *at = skip_separators(text); *at; at = skip_separators(at))
		HR_TRY(hr_error_prefix(parse_letter(options, &at), "--itrace=%s", text));
	return NULL;
}

void hr_itrace_set_defaults(struct hr_itrace_options *options, bool calls)
{
	if (options->given)
		return;
	options->errors = options->branches = true;
	options->transactions = options->ptwrites = options->power = true;
	options->calls = calls;
	options->instructions = !calls;
	options->unit = HR_PERIOD_NANOSECONDS;
	options->period = DEFAULT_PERIOD_NS;
}
