/* The kernel's lists of its symbols and modules, from /proc or from a copy. */
#pragma once

#include "base/error.h"

#define HR_KALLSYMS_PATH "/proc/kallsyms"
#define HR_MODULES_PATH "/proc/modules"

/* The strings last until the visitor returns. */
struct hr_kallsym {
	uint64_t address; /* 0 for a reader without the privilege to see it */
	char type;	  /* as nm prints it */
	const char *name;
	const char *module; /* without brackets, and "bpf" for a BPF program; NULL in the kernel */
};

/*
 * Visits each line until `visit` returns false. The kernel takes tens of milliseconds to print the
 * whole list, so stop early where you can.
 */
typedef bool hr_kallsym_visitor(void *context, const struct hr_kallsym *symbol);
HR_MUST_USE struct hr_error *hr_kallsyms_for_each(const char *path, hr_kallsym_visitor *visit,
						  void *context);

static inline bool hr_kallsym_is_code(const struct hr_kallsym *symbol)
{
	return (symbol->type | 0x20) == 't' || (symbol->type | 0x20) == 'w';
}

/* The first symbol of that name. The error's code is ENOENT, or EPERM if its address is hidden. */
HR_MUST_USE struct hr_error *hr_kallsyms_find(const char *path, const char *name,
					      uint64_t *address);

struct hr_module {
	const char *name;
	uint64_t address;
	uint64_t size;
};

/* Visits each module until `visit` fails. A kernel without modules has no list: that is no error.
 */
typedef struct hr_error *hr_module_visitor(void *context, const struct hr_module *module);
HR_MUST_USE struct hr_error *hr_modules_for_each(const char *path, hr_module_visitor *visit,
						 void *context);
