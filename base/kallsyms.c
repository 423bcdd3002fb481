#include "base/kallsyms.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
bool hr_kallsym_parse(char *line, size_t length, struct hr_kallsym *symbol)
{
	char *at = line;

	if (length > HR_KALLSYMS_DIGITS && hr_kallsym_address(line, &symbol->address))
		at += HR_KALLSYMS_DIGITS;
	else if (isxdigit((unsigned char)*line))
		symbol->address = strtoull(line, &at, 16);
	if (at == line || at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;
	symbol->type = at[1];
	symbol->name = at + 3;
	symbol->module = NULL;
	at += 3 + strcspn(at + 3, " \t\r");

	char *bracket = strchr(at, '[');

	*at = '\0';
	if (bracket) {
		*strchrnul(bracket, ']') = '\0';
		symbol->module = bracket + 1;
	}
	return *symbol->name;
}

struct hr_error *hr_kallsyms_for_each(const char *path, hr_kallsym_visitor *visit, void *context)
{
	HR_AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[HR_KALLSYMS_LINE_SIZE];

	if (!file)
		return hr_error_errno(errno, "cannot open %s", path);
	while (fgets_unlocked(line, sizeof(line), file)) {
		char *end = strchrnul(line, '\n');
		struct hr_kallsym symbol;

		*end = '\0';
		if (hr_kallsym_parse(line, end - line, &symbol) && !visit(context, &symbol))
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
