/* perf's event terms that fill a script's maps: map:NAME.value[0,2...4]=1, map:NAME.event=EVENT. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct bpf_map;
struct bpf_object;

struct hr_index_range {
	uint32_t first;
	uint32_t last;
};

struct hr_map_term {
	char *map;
	HR_VEC(struct hr_index_range) ranges; /* none means all */
	char *event;			      /* NULL for a .value term */
	uint64_t value;
	bool negative; /* then `value` is the magnitude */
};

/* Zeroed is empty. */
struct hr_terms {
	HR_VEC(struct hr_map_term) maps;
	struct hr_buf others; /* perf's own terms, with commas between them */
};

/* Reads what stood between the slashes. */
HR_MUST_USE struct hr_error *hr_terms_parse(const char *text, struct hr_terms *terms);
void hr_terms_deinit(struct hr_terms *terms);

/* Finds the term's map in an object, which may be NULL, and checks that the term suits it. */
HR_MUST_USE struct hr_error *hr_map_term_check(const struct hr_map_term *term,
					       const struct bpf_object *object,
					       struct bpf_map **map);
bool hr_map_term_covers(const struct hr_map_term *term, uint32_t index);
/* Applies a checked .value term to its loaded map. */
HR_MUST_USE struct hr_error *hr_map_term_fill(const struct hr_map_term *term,
					      const struct bpf_map *map);
