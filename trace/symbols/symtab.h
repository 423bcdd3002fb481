/* A table of symbols by address, which chooses among aliases as perf does. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/guide.h"
#include "base/vec.h"
#include "trace/symbols/space.h"

enum {
	HR_SYMTAB_GROUPS = 3,
	HR_BINDING_STUB = 16, /* beside ELF's own: a PLT stub that leads to the name */
};

struct hr_symtab_entry {
	struct hr_symbol symbol; /* first, for the guide */
	uint32_t outer; /* 1 + the index of an earlier symbol that reaches past this one's start */
	uint8_t binding;
	atomic_bool ready; /* `symbol.name` is demangled, and has its length */
};

/* Zeroed is empty. */
struct hr_symtab {
	HR_VEC(struct hr_symtab_entry) entries;
	size_t finished; /* so many come first, and then these groups */
	struct hr_symtab_group {
		size_t end;
		uint64_t limit;
	} groups[HR_SYMTAB_GROUPS];
	size_t group_count;
	atomic_bool is_ready;
	struct hr_arena strings;
	uint64_t last_start, last_limit;
	struct hr_guide guide;
	bool demangle;
	bool copies_names;
};

/* The name is copied only if the table says so. With no size, the symbol reaches to the next one,
 * or if last to `limit`.
 */
struct hr_symtab_item {
	const char *name;
	uint64_t start, size, limit;
	uint8_t binding;
};

HR_MUST_USE struct hr_error *hr_symtab_add(struct hr_symtab *table,
					   const struct hr_symtab_item *item);
/* No symbol that is added after this shortens an earlier one. Finishing ends the last group. */
void hr_symtab_end_group(struct hr_symtab *table);
/*
 * Makes the table ready for look-ups, which takes longer than filling it. Safe in several threads
 * at once. More may be added, and then this is called again.
 */
void hr_symtab_finish(struct hr_symtab *table);
void hr_symtab_deinit(struct hr_symtab *table);

/*
 * The innermost symbol at `value`, or NULL. `address` is where that value is mapped, and `valid` is
 * narrowed around it. Safe in several threads at once.
 */
const struct hr_symbol *hr_symtab_find(struct hr_symtab *table, uint64_t value, uint64_t address,
				       struct hr_validity *valid);

struct hr_symtab_query {
	const struct hr_symtab *table;
	uint64_t value;
};

/* Brings into the CPU's cache what finding these would read, without waiting for each in turn. */
void hr_symtab_prefetch(const struct hr_symtab_query *queries, size_t count);
