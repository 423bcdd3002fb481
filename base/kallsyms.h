/* The kernel's lists of its symbols and modules, from /proc or from a copy. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/error.h"

#define HR_KALLSYMS_PATH "/proc/kallsyms"
#define HR_MODULES_PATH "/proc/modules"

enum {
	HR_KALLSYMS_LINE_SIZE = 2048,
	HR_KALLSYMS_DIGITS = 16, /* of an address, as a 64-bit kernel writes it */
};

/* The strings last until the visitor returns. */
struct hr_kallsym {
	uint64_t address; /* 0 for a reader without the privilege to see it */
	char type;	  /* as nm prints it */
	const char *name;
	const char *module; /* without brackets, and "bpf" for a BPF program; NULL in the kernel */
};

/* Cuts up a line, which has a NUL in place of its newline. False if it holds no symbol. */
bool hr_kallsym_parse(char *line, size_t length, struct hr_kallsym *symbol);

/* Reads the digits all at once, where strtoull() would take most of the time. */
static inline bool hr_kallsym_address(const char *line, uint64_t *address)
{
	typedef uint8_t digits __attribute__((vector_size(HR_KALLSYMS_DIGITS)));
	typedef uint16_t digit_pairs __attribute__((vector_size(HR_KALLSYMS_DIGITS)));
	typedef uint8_t bytes __attribute__((vector_size(sizeof(*address))));
	digits text;

	memcpy(&text, line, sizeof(text));

	digit_pairs pairs = (digit_pairs)((text & 15) + (text >> 6) * 9);

	*address = be64toh((uint64_t)__builtin_convertvector(pairs << 4 | pairs >> 8, bytes));
	return !~(unsigned __int128)((text - '0' < 10) | (text - 'a' < 6));
}

/*
 * Reads the usual line without changing it, so the name is left without an end. False for any
 * other, such as a module's.
 */
static inline bool hr_kallsym_skim(const char *line, size_t length, struct hr_kallsym *symbol)
{
	const char *rest = line + HR_MIN(length, (size_t)HR_KALLSYMS_DIGITS);

	if (length < HR_KALLSYMS_DIGITS + strlen(" T f") || rest[0] != ' ' || rest[2] != ' ' ||
	    rest[3] <= ' ' || line[length - 1] <= ' ' || line[length - 1] == ']')
		return false;
	*symbol = (struct hr_kallsym){ .type = rest[1], .name = rest + 3 };
	return hr_kallsym_address(line, &symbol->address);
}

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
