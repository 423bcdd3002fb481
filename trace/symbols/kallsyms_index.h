/*
 * A kernel's list of symbols, by address. It has a hundred thousand lines or more, of which a
 * recording needs few, so a line is parsed only when an address leads to it.
 */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/guide.h"
#include "base/sort.h"
#include "base/table.h"
#include "base/vec.h"
#include "trace/symbols/space.h"

struct hr_kernel_module {
	const char *name;
	uint64_t address; /* in the boot that the symbols are from; 0 if unknown */
};

/* Zeroed is empty. */
struct hr_kallsyms_index {
	struct hr_buf text;
	bool is_mapped;
	HR_VEC(struct hr_sort_key) lines; /* by address */
	struct hr_guide guide;
	HR_VEC(struct hr_kernel_module) modules; /* by their numbers, less one */
	pthread_mutex_t lock;			 /* for the two below */
	struct hr_table parsed;			 /* by the place in `lines` */
	struct hr_arena arena;
};

HR_MUST_USE struct hr_error *hr_kallsyms_index_read(struct hr_kallsyms_index *index,
						    const char *path);
void hr_kallsyms_index_deinit(struct hr_kallsyms_index *index);

/* As hr_symtab_find(), among the symbols of the module with that number. The kernel's is 0. */
enum {
	HR_ANY_MODULE = -1
};
const struct hr_symbol *hr_kallsyms_index_find(struct hr_kallsyms_index *index, int module,
					       uint64_t value, uint64_t address,
					       struct hr_validity *valid);
/* The address of the first of the kernel's own symbols with that name; 0 if there is none. */
uint64_t hr_kallsyms_index_address(const struct hr_kallsyms_index *index, const char *name);
/* How far the kernel's own symbols reach, of those from `lowest` on. Sets nothing without any. */
void hr_kallsyms_index_reach(const struct hr_kallsyms_index *index, uint64_t lowest,
			     uint64_t *start, uint64_t *end);
