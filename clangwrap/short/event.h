/* What `args`, arg0 and retval are in a section, each as the C that gets it from `ctx`. */
#pragma once

#include "base/buf.h"
#include "base/text.h"
#include "base/vec.h"
#include "clangwrap/frontend/kernel_types.h"

enum {
	HR_SHORT_POSITIONS = 6
};

enum hr_short_form {
	HR_SHORT_WORDS,	  /* `code` gives its value, a word at a time */
	HR_SHORT_ARRAY,	  /* `code` gives the address of `count` elements */
	HR_SHORT_ADDRESS, /* the member points to elements of its type, and `code` gives that */
};

struct hr_short_member {
	char *name;
	enum hr_short_form form;
	uint32_t type_id; /* in BTF; or 0, and the next three say what it is */
	char *type;
	uint32_t size;
	bool is_signed;
	uint32_t count;
	char *code[2];
};

/* Zeroed is empty. */
struct hr_short_event {
	HR_VEC(struct hr_short_member) members;
	struct hr_buf own_types;    /* the BTF of a probed program; empty for the kernel's */
	struct hr_buf declarations; /* that the code needs */
	char *positions[HR_SHORT_POSITIONS];
	struct hr_short_member result;
	bool is_return;
	struct hr_error *unknown; /* why there are no members, if that is a fault */
};

struct hr_compiler_options;

/* Where events are looked up. Zeroed, but for the first two members. */
struct hr_short_catalog {
	const struct hr_compiler_options *options;
	struct hr_kernel_types *kernel;
	bool has_tracefs;
	int tracefs;
};

void hr_short_catalog_deinit(struct hr_short_catalog *catalog);

/*
 * The section of a raw tracepoint that can serve in this one's place, for less; or NULL. `used` is
 * as for hr_short_spread().
 */
const char *hr_short_cheaper_section(const char *section, const char *const *used);

/* With `is_cheaper`, the program has the section that the function above gave. */
HR_MUST_USE struct hr_error *hr_short_event_init(struct hr_short_event *event,
						 struct hr_short_catalog *catalog,
						 const char *section, bool is_cheaper);
void hr_short_event_deinit(struct hr_short_event *event);
const struct hr_short_member *hr_short_event_member(const struct hr_short_event *event,
						    const char *name);

/*
 * Calls `visit` with the sections of the programs that ON needs for one section. A wildcard stays
 * as it is if one program can serve all that it matches. `used` lists, up to a NULL, what the
 * program may use: members by name, positions as "0" to "5", the result as "", all as "*".
 */
typedef void hr_short_section_visitor(void *context, const char *section);
HR_MUST_USE struct hr_error *hr_short_spread(struct hr_short_catalog *catalog, const char *section,
					     const char *const *used,
					     hr_short_section_visitor *visit, void *context);

static inline bool hr_short_has_wildcard(const char *section)
{
	return hr_has_wildcard(section + (*section == '?'));
}
