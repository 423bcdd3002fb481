#include "base/kallsyms.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
typedef uint16_t eight_pairs __attribute__((vector_size(16)));
typedef uint8_t eight_bytes __attribute__((vector_size(8)));

/* As strtoull(), which would take most of the time. The kernel's 16 digits are read all at once. */
static uint64_t parse_address(char *line, char **end)
{
	sixteen_bytes text;

	memcpy(&text, line, sizeof(text));
	if (~(unsigned __int128)((text - '0' < 10) | (text - 'a' < 6)))
		return strtoull(line, end, 16);

	eight_pairs pairs = (eight_pairs)((text & 15) + (text >> 6) * 9);

	*end = line + sizeof(text);
	return be64toh((uint64_t)__builtin_convertvector(pairs << 4 | pairs >> 8, eight_bytes));
}

/* "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". Cuts the line up. */
static bool parse_symbol(char *line, struct hr_kallsym *symbol)
{
	char *at;

	symbol->address = parse_address(line, &at);
	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;
	symbol->type = at[1];
	symbol->name = at + 3;
	symbol->module = NULL;
	at += 3 + strcspn(at + 3, " \t\r\n");

	char *bracket = *at == '\n' ? NULL : strchr(at, '[');

	*at = '\0';
	if (bracket) {
		bracket[strcspn(bracket, "]\n")] = '\0';
		symbol->module = bracket + 1;
	}
	return *symbol->name;
}

struct hr_error *hr_kallsyms_for_each(const char *path, hr_kallsym_visitor *visit, void *context)
{
	HR_AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[2048] = "";

	if (!file)
		return hr_error_errno(errno, "cannot open %s", path);
	while (fgets_unlocked(line, sizeof(line), file)) {
		struct hr_kallsym symbol;

		if (parse_symbol(line, &symbol) && !visit(context, &symbol))
			return NULL;
	}
	return ferror(file) ? hr_error_errno(errno, "cannot read %s", path) : NULL;
}

struct search {
	const char *name;
	uint64_t address;
	bool found;
};

static bool check_name(void *context, const struct hr_kallsym *symbol)
{
	struct search *search = context;

	search->found = !strcmp(symbol->name, search->name);
	search->address = symbol->address;
	return !search->found;
}

struct hr_error *hr_kallsyms_find(const char *path, const char *name, uint64_t *address)
{
	struct search search = { .name = name };

	HR_TRY(hr_kallsyms_for_each(path, check_name, &search));
	if (!search.found)
		return hr_error_code(ENOENT, "%s has no symbol %s", path, name);
	if (!search.address)
		return hr_error_code(
			EPERM, "%s hides addresses; run as root or lower kernel.kptr_restrict",
			path);
	*address = search.address;
	return NULL;
}

struct hr_error *hr_modules_for_each(const char *path, hr_module_visitor *visit, void *context)
{
	HR_AUTO_FCLOSE FILE *file = fopen(path, "re");
	HR_AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return errno == ENOENT ? NULL : hr_error_errno(errno, "cannot open %s", path);
	while (getline(&line, &capacity, file) > 0) {
		char name[64];
		struct hr_module module = { .name = name };

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &module.size,
			   &module.address) == 3)
			HR_TRY(visit(context, &module));
	}
	return NULL;
}
