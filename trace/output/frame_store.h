/* Names the frames of a profile, and keeps one of each. */
#pragma once

#include "base/arena.h"
#include "trace/output/profile.h"
#include "trace/symbols/spot.h"

enum {
	HR_INLINE_LIMIT = 16 /* for one address */
};

/* Set the first two members and zero the rest. */
struct hr_frame_store {
	const struct hr_profile_options *options;
	struct hr_machine *machine;
	struct hr_arena arena;
	struct hr_table by_text;
	struct hr_table by_symbol; /* a symbol, or a DSO for its unnamed parts */
	struct hr_buf text;
};

void hr_frame_store_deinit(struct hr_frame_store *store);

/* Finds the store's own copy of a frame. One without a `function` is its own. */
HR_MUST_USE struct hr_error *hr_frame_store_intern(struct hr_frame_store *store,
						   struct hr_profile_frame wanted,
						   const struct hr_profile_frame **frame);
/*
 * Gives the innermost frame at a spot, and for how long that holds. `returns` says that the address
 * is one to return to, which may belong to the next line.
 */
HR_MUST_USE struct hr_error *hr_frame_store_look_up(struct hr_frame_store *store,
						    struct hr_spot spot, bool returns,
						    uint64_t time,
						    const struct hr_profile_frame **frame,
						    struct hr_validity *valid);

static inline struct hr_profile_frame hr_function_named(const char *name, const char *dso,
							enum hr_frame_kind kind)
{
	return (struct hr_profile_frame){ .name = name, .dso = dso, .kind = kind, .named = name };
}
