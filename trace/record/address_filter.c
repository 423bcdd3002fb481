/*
 * filters := filter {[","] filter}
 * filter  := ("filter" | "start" | "stop" | "tracestop") place ["/" place] ["@" FILE]
 * place   := NUMBER | "*" | SYMBOL ["#" (N | "g")]
 */
#include <errno.h>

#include "base/elf.h"
#include "base/kallsyms.h"
#include "base/text.h"
#include "trace/record/auxtrace.h"

struct place {
	const char *name; /* NULL if it was left out */
	uint64_t nth;	  /* which of the symbols of that name, from 1; 0 if there must be one */
	bool global;
};

struct filter {
	const char *action;
	struct place start, end;
	const char *file;
};

struct match {
	uint64_t start, size;
	bool global;
};

struct search {
	const char *name;
	HR_VEC(struct match) matches;
	struct hr_nearest nearest;
	const struct hr_elf *elf;
	struct hr_error *error;
};

static struct hr_error *add_match(struct search *search, struct match match)
{
	HR_VEC_FOR_EACH(other, &search->matches) {
		if (other->start == match.start)
			return NULL;
	}
	HR_VEC_PUSH(&search->matches, match);
	return NULL;
}

/* kallsyms has no sizes, so a function ends where the next symbol starts. */
static bool visit_kernel_symbol(void *context, const struct hr_kallsym *symbol)
{
	struct search *search = context;

	HR_VEC_FOR_EACH(match, &search->matches) {
		if (symbol->address > match->start &&
		    (!match->size || symbol->address - match->start < match->size))
			match->size = symbol->address - match->start;
	}
	if (!hr_kallsym_is_code(symbol))
		return true;
	if (strcmp(symbol->name, search->name))
		hr_nearest_offer(&search->nearest, symbol->name);
	else if (!symbol->address)
		search->error = hr_error_code(EPERM, "the kernel's addresses are hidden; run as "
						     "root (sudo)");
	else
		search->error = add_match(
			search, (struct match){ symbol->address, 0, symbol->type == 'T' });
	return !search->error;
}

static struct hr_error *visit_file_symbol(void *context, const struct hr_elf_symbol *symbol)
{
	struct match match = { .size = symbol->size, .global = symbol->binding == STB_GLOBAL };
	struct search *search = context;

	if (!symbol->executable)
		return NULL;
	if (strcmp(symbol->name, search->name))
		hr_nearest_offer(&search->nearest, symbol->name);
	else if (hr_elf_address_to_offset(search->elf, symbol->address, &match.start))
		return add_match(search, match);
	return NULL;
}

static struct hr_error *find_matches(struct search *search, struct hr_elf *elf)
{
	const struct hr_elf *debug;

	if (!elf) {
		HR_TRY(hr_kallsyms_for_each(HR_KALLSYMS_PATH, visit_kernel_symbol, search));
		return search->error;
	}
	debug = hr_elf_has_symtab(elf) ? elf : hr_elf_debug_file(elf, NULL);
	if (debug)
		HR_TRY(hr_elf_for_each_symbol(debug, SHT_SYMTAB, visit_file_symbol, search));
	return hr_elf_for_each_symbol(elf, SHT_DYNSYM, visit_file_symbol, search);
}

static int compare_matches(const void *a, const void *b)
{
	return HR_COMPARE(((const struct match *)a)->start, ((const struct match *)b)->start);
}

static void search_deinit(struct search *search)
{
	HR_VEC_DEINIT(&search->matches);
}

static struct hr_error *find_symbol(const struct place *place, struct hr_elf *elf,
				    struct match *found)
{
	HR_CLEANUP(search_deinit)
	struct search search = { .name = place->name, .nearest.wanted = place->name, .elf = elf };
	uint64_t number = 0;

	HR_TRY(find_matches(&search, elf));
	HR_VEC_SORT(&search.matches, compare_matches);
	if (!search.matches.count)
		return hr_error_suggest(hr_error_new("there is no function '%s' in %s", place->name,
						     elf ? elf->path : "the kernel"),
					&search.nearest);
	if (search.matches.count > 1 && !place->nth && !place->global)
		return hr_error_new("%zu functions are named '%s'; choose one by its order, as in "
				    "'%s #2', or the global one with #g",
				    search.matches.count, place->name, place->name);
	HR_VEC_FOR_EACH(match, &search.matches) {
		*found = *match;
		if (place->global ? match->global : ++number >= place->nth)
			return NULL;
	}
	return hr_error_new("no function named '%s' has that number or is global", place->name);
}

static struct hr_error *find_everything(const struct hr_elf *elf, struct match *found)
{
	if (elf) {
		*found = (struct match){ .size = elf->size };
		return NULL;
	}
	HR_TRY(hr_kallsyms_find(HR_KALLSYMS_PATH, "_stext", &found->start));
	HR_TRY(hr_kallsyms_find(HR_KALLSYMS_PATH, "_etext", &found->size));
	found->size -= found->start;
	return NULL;
}

static struct hr_error *find_range(const struct filter *filter, struct hr_elf *elf,
				   struct match *range)
{
	struct match last = { 0 };

	if (!strcmp(filter->start.name, "*"))
		HR_TRY(find_everything(elf, range));
	else if (!hr_parse_u64(filter->start.name, &range->start))
		HR_TRY(find_symbol(&filter->start, elf, range));
	if (!filter->end.name || hr_parse_u64(filter->end.name, &range->size))
		return NULL;
	HR_TRY(find_symbol(&filter->end, elf, &last));
	if (last.start < range->start)
		return hr_error_new("'%s' lies before '%s'", filter->end.name, filter->start.name);
	range->size = last.start + last.size - range->start;
	return NULL;
}

static struct hr_error *resolve(const struct filter *filter, struct hr_buf *out)
{
	bool is_point = !strcmp(filter->action, "start") || !strcmp(filter->action, "stop");
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_AUTO_FREE char *path = NULL;
	struct match range = { 0 };

	if (filter->file) {
		HR_TRY(hr_elf_open(filter->file, &elf));
		path = realpath(filter->file, NULL);
		if (!path)
			return hr_error_errno(errno, "cannot find %s", filter->file);
	}
	HR_TRY(find_range(filter, elf, &range));
	if (!is_point && !range.size)
		return hr_error_new("the size of '%s' is not known; add / SIZE",
				    filter->start.name);
	/* The kernel knows a range that stops the trace as a "stop" with a size. */
	hr_buf_printf(out, "%s%s 0x%llx", out->size ? "," : "",
		      hr_skip_prefix(filter->action, "trace") ?: filter->action,
		      (unsigned long long)range.start);
	if (!is_point || filter->end.name)
		hr_buf_printf(out, "/0x%llx", (unsigned long long)range.size);
	if (path)
		hr_buf_printf(out, "@%s", path);
	return NULL;
}

/* Words are copied out, one after another, so that the mark which ends one stays in the text. */
struct parser {
	const char *at;
	char *words;
};

static bool take_mark(struct parser *parser, char mark)
{
	parser->at += strspn(parser->at, " ");
	if (*parser->at != mark)
		return false;
	parser->at++;
	return true;
}

static const char *take_word(struct parser *parser, const char *ends)
{
	const char *start = parser->at + strspn(parser->at, " ");
	size_t length = strcspn(start, ends);
	char *word = memcpy(parser->words, start, length);

	word[length] = '\0';
	parser->words += length + !!length;
	parser->at = start + length;
	return length ? word : NULL;
}

static bool take_place(struct parser *parser, struct place *place)
{
	const char *which;

	place->name = take_word(parser, " ,/@#");
	if (!place->name || !take_mark(parser, '#'))
		return place->name;
	which = take_word(parser, " ,/@");
	place->global = which && (!strcasecmp(which, "g") || !strcmp(which, "0"));
	return place->global || (which && hr_parse_u64(which, &place->nth));
}

static bool take_filter(struct parser *parser, struct filter *filter)
{
	static const char *const actions[] = { "filter", "start", "stop", "tracestop" };
	const char *word = take_word(parser, " ,");

	HR_ARRAY_FOR_EACH(action, actions) {
		if (word && !strcmp(word, *action))
			filter->action = *action;
	}
	return filter->action && take_place(parser, &filter->start) &&
	       (!take_mark(parser, '/') || take_place(parser, &filter->end)) &&
	       (!take_mark(parser, '@') || (filter->file = take_word(parser, " ,")));
}

struct hr_error *hr_address_filters_resolve(const char *text, uint64_t most, char **resolved)
{
	HR_AUTO_FREE char *words = HR_OR_NOMEM(malloc(2 * strlen(text) + 1));
	struct parser parser = { text, words };
	HR_AUTO_BUF struct hr_buf out = { 0 };
	uint64_t count = 0;

	do {
		struct filter filter = { 0 };

		if (!take_filter(&parser, &filter))
			return hr_error_new("'%s' is no address filter; write filter|start|stop|"
					    "tracestop START [/ END_OR_SIZE] [@ FILE]",
					    text);
		HR_TRY(hr_error_prefix(resolve(&filter, &out), "address filter '%s'", text));
		count++;
	} while (take_mark(&parser, ',') || *parser.at);
	if (count > most)
		return hr_error_new("this CPU has room for %llu address filters, not %llu",
				    (unsigned long long)most, (unsigned long long)count);
	*resolved = HR_OR_NOMEM(hr_buf_take(&out));
	return NULL;
}
