#include "bpf/terms.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

#include "base/text.h"
#include "bpf/failure.h"

#define MAP_PREFIX "map:"

static bool parse_index(const char *text, uint32_t *index)
{
	uint64_t value = 0;
	bool valid = hr_parse_u64(text, &value) && value <= UINT32_MAX;

	*index = value;
	return valid;
}

static struct hr_error *parse_indices(char *text, struct hr_map_term *term)
{
	if (!strcmp(text, "all"))
		return NULL;
	for (char *item; (item = strsep(&text, ","));) {
		char *dots = strstr(item, "...");
		struct hr_index_range range;

		if (dots)
			*dots = '\0';
		if (!parse_index(item, &range.first) ||
		    !parse_index(dots ? dots + strlen("...") : item, &range.last) ||
		    range.last < range.first)
			return hr_error_new(
				"bad indices; write [all], or a list such as [0,2...5]");
		HR_VEC_PUSH(&term->ranges, range);
	}
	return NULL;
}

static struct hr_error *parse_map_term(const char *text, struct hr_map_term *term)
{
	char *value = term->map = HR_OR_NOMEM(strdup(text));
	char *indices = strsep(&value, "=");
	char *field = strrchr(strsep(&indices, "["), '.');

	if (!value || !*value || !field || (indices && !hr_has_suffix(indices, "]")) ||
	    (strcmp(field, ".value") && strcmp(field, ".event")))
		return hr_error_new("write map:NAME.value[INDICES]=NUMBER or "
				    "map:NAME.event[INDICES]=EVENT");
	*field++ = '\0';
	if (indices) {
		indices[strlen(indices) - 1] = '\0';
		HR_TRY(parse_indices(indices, term));
	}
	if (!strcmp(field, "event")) {
		term->event = value;
		return NULL;
	}
	term->negative = *value == '-';
	if (!hr_parse_u64(value + term->negative, &term->value))
		return hr_error_new("'%s' is not a number that fits in 64 bits", value);
	return NULL;
}

/* Up to a comma outside brackets. */
static size_t term_length(const char *text)
{
	bool in_brackets = false;
	size_t length = 0;

	for (; text[length] && (in_brackets || text[length] != ','); length++)
		if (text[length] == '[' || text[length] == ']')
			in_brackets = text[length] == '[';
	return length;
}

struct hr_error *hr_terms_parse(const char *text, struct hr_terms *terms)
{
	while (*text) {
		size_t length = term_length(text);
		HR_AUTO_FREE char *term = HR_OR_NOMEM(strndup(text, length));

		text += length + (text[length] == ',');
		if (hr_skip_prefix(term, MAP_PREFIX))
			HR_TRY(hr_error_prefix(
				parse_map_term(term + strlen(MAP_PREFIX),
					       HR_OR_NOMEM(HR_VEC_ADD(&terms->maps))),
				"term '%s'", term));
		else
			hr_buf_printf(&terms->others, "%s%s", terms->others.size ? "," : "", term);
	}
	return hr_buf_check(&terms->others);
}

void hr_terms_deinit(struct hr_terms *terms)
{
	HR_VEC_FOR_EACH(term, &terms->maps) {
		free(term->map);
		HR_VEC_DEINIT(&term->ranges);
	}
	HR_VEC_DEINIT(&terms->maps);
	hr_buf_deinit(&terms->others);
}

static struct hr_error *find_map(const struct bpf_object *object, const char *name,
				 struct bpf_map **map)
{
	struct hr_nearest nearest = { .wanted = name };

	for (*map = NULL; object && (*map = bpf_object__next_map(object, *map));) {
		if (!strcmp(bpf_map__name(*map), name))
			return NULL;
		hr_nearest_offer(&nearest, bpf_map__name(*map));
	}
	return hr_error_suggest(hr_error_new("unknown map '%s'", name), &nearest);
}

static struct hr_error *check_value(const struct hr_map_term *term, const struct bpf_map *map)
{
	uint32_t size = bpf_map__value_size(map);
	uint64_t sign_bit;

	if (bpf_map__type(map) != BPF_MAP_TYPE_ARRAY)
		return hr_error_new("map '%s' is not an array, so .value cannot fill it",
				    term->map);
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return hr_error_new("map '%s' has values of %u bytes; .value takes 1, 2, 4 or 8",
				    term->map, size);
	sign_bit = 1ull << (8 * size - 1);
	if (term->value > (term->negative ? sign_bit : 2 * sign_bit - 1))
		return hr_error_new("%s%" PRIu64 " does not fit the %u-byte values of map '%s'",
				    term->negative ? "-" : "", term->value, size, term->map);
	return NULL;
}

struct hr_error *hr_map_term_check(const struct hr_map_term *term, const struct bpf_object *object,
				   struct bpf_map **map)
{
	uint32_t entries;

	HR_TRY(find_map(object, term->map, map));
	if (!term->event)
		HR_TRY(check_value(term, *map));
	else if (bpf_map__type(*map) != BPF_MAP_TYPE_PERF_EVENT_ARRAY)
		return hr_error_new("map '%s' is not a perf event array, so .event cannot fill it",
				    term->map);
	/* libbpf gives a perf event array of no stated size an entry for each CPU. */
	entries = bpf_map__max_entries(*map) ?: (uint32_t)libbpf_num_possible_cpus();
	HR_VEC_FOR_EACH(range, &term->ranges)
		if (range->last >= entries)
			return hr_error_new("index %u is out of range: map '%s' has %u entries",
					    range->last, term->map, entries);
	return NULL;
}

bool hr_map_term_covers(const struct hr_map_term *term, uint32_t index)
{
	HR_VEC_FOR_EACH(range, &term->ranges)
		if (index >= range->first && index <= range->last)
			return true;
	return !term->ranges.count;
}

struct hr_error *hr_map_term_fill(const struct hr_map_term *term, const struct bpf_map *map)
{
	uint64_t value = term->negative ? -term->value : term->value;
	const char *bytes = (const char *)&value;

	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		bytes += sizeof(value) - bpf_map__value_size(map);
	for (uint32_t index = 0; index < bpf_map__max_entries(map); index++) {
		int result = hr_map_term_covers(term, index)
				     ? bpf_map_update_elem(bpf_map__fd(map), &index, bytes, BPF_ANY)
				     : 0;

		if (result)
			return hr_bpf_failure(result, "cannot fill map '%s'", term->map);
	}
	return NULL;
}
