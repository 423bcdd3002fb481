#include "trace/symbols/kallsyms_index.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/kallsyms.h"

enum {
	PAGE = 4096,
	LARGEST_SYMBOL = 64 << 20,
	USUAL_LINE_SIZE = 32, /* or more */
	MODULE_BITS = 16,     /* a line's `at` is its offset, above its module's number */
};

static struct hr_error *take_text(struct hr_kallsyms_index *index, const char *path)
{
	HR_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	void *text = fd >= 0 && !fstat(fd, &status)
			     ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
			     : MAP_FAILED;

	/* The one in /proc cannot be mapped. */
	if (text == MAP_FAILED)
		return hr_read_all(fd, path, &index->text);
	index->text = (struct hr_buf){ .data = text, .size = status.st_size };
	index->is_mapped = true;
	return NULL;
}

static size_t length_of_line(const struct hr_kallsyms_index *index, size_t at)
{
	const char *line = index->text.data + at, *end = memchr(line, '\n', index->text.size - at);

	return end ? (size_t)(end - line) : index->text.size - at;
}

static bool parse_line(const struct hr_kallsyms_index *index, size_t at,
		       char copy[HR_KALLSYMS_LINE_SIZE], struct hr_kallsym *symbol)
{
	size_t length = HR_MIN(length_of_line(index, at), (size_t)HR_KALLSYMS_LINE_SIZE - 1);

	*(char *)mempcpy(copy, index->text.data + at, length) = '\0';
	return hr_kallsym_parse(copy, length, symbol);
}

static struct hr_error *number_module(struct hr_kallsyms_index *index, const char *name,
				      size_t *number)
{
	/* A module's lines come together, so it is mostly the newest. */
	for (*number = index->modules.count; *number; --*number)
		if (!strcmp(index->modules.items[*number - 1].name, name))
			return NULL;
	if (index->modules.count == UINT16_MAX)
		return hr_error_new("the list of symbols has too many modules");
	HR_VEC_PUSH(&index->modules, (struct hr_kernel_module){ .name = HR_OR_NOMEM(hr_arena_text(
									&index->arena, name)) });
	*number = index->modules.count;
	return NULL;
}

static bool names_a_place(const struct hr_kallsym *symbol)
{
	char type = symbol->type | 0x20;

	return symbol->address && (hr_kallsym_is_code(symbol) || type == 'd' || type == 'b') &&
	       symbol->name[0] != '$';
}

static struct hr_error *list_lines(struct hr_kallsyms_index *index)
{
	char copy[HR_KALLSYMS_LINE_SIZE];

	HR_VEC_EXPECT(&index->lines, index->text.size / USUAL_LINE_SIZE);
	for (size_t at = 0, length; at < index->text.size; at += length + 1) {
		const char *line = index->text.data + at;
		struct hr_kallsym symbol;
		size_t module = 0;

		length = length_of_line(index, at);
		if (!(hr_kallsym_skim(line, length, &symbol) ||
		      parse_line(index, at, copy, &symbol)) ||
		    !names_a_place(&symbol))
			continue;
		if (symbol.module)
			HR_TRY(number_module(index, symbol.module, &module));
		HR_VEC_PUSH(&index->lines,
			    (struct hr_sort_key){ symbol.address, at << MODULE_BITS | module });
	}
	return NULL;
}

struct hr_error *hr_kallsyms_index_read(struct hr_kallsyms_index *index, const char *path)
{
	pthread_mutex_init(&index->lock, NULL);
	HR_TRY(take_text(index, path));
	HR_TRY(list_lines(index));

	struct hr_sort_key *spare = HR_OR_NOMEM(malloc((index->lines.count + 1) * sizeof(*spare)));

	hr_sort_keys(index->lines.items, index->lines.count, spare);
	free(spare);
	hr_guide_make(&index->guide, index->lines.items, sizeof(*spare), index->lines.count);
	return NULL;
}

void hr_kallsyms_index_deinit(struct hr_kallsyms_index *index)
{
	if (index->is_mapped)
		munmap(index->text.data, index->text.size);
	else
		hr_buf_deinit(&index->text);
	HR_VEC_DEINIT(&index->lines);
	hr_guide_deinit(&index->guide);
	HR_VEC_DEINIT(&index->modules);
	hr_table_deinit(&index->parsed);
	hr_arena_deinit(&index->arena);
	*index = (struct hr_kallsyms_index){ 0 };
}

static int module_of(const struct hr_sort_key *line)
{
	return line->at % (1 << MODULE_BITS);
}

/* The list has no sizes, and the last symbol of a part must not reach across to the next part. */
static uint64_t end_of(const struct hr_kallsyms_index *index, const struct hr_sort_key *line)
{
	bool is_last = line + 1 == index->lines.items + index->lines.count;
	uint64_t next = is_last ? UINT64_MAX : line[1].key;
	uint64_t page_end = HR_ALIGN_UP(line->key, PAGE) + PAGE;
	bool ends_part = is_last || module_of(line + 1) != module_of(line) ||
			 next - line->key > LARGEST_SYMBOL;

	return ends_part && page_end > line->key ? HR_MIN(next, page_end) : next;
}

static struct hr_error *make_symbol(struct hr_kallsyms_index *index, const struct hr_sort_key *line,
				    struct hr_symbol **made)
{
	struct hr_symbol *symbol = HR_OR_NOMEM(hr_arena_zeros(&index->arena, sizeof(*symbol)));
	char copy[HR_KALLSYMS_LINE_SIZE];
	struct hr_kallsym parsed = { .name = "" };

	parse_line(index, line->at >> MODULE_BITS, copy, &parsed);
	*symbol = (struct hr_symbol){ line->key, end_of(index, line),
				      HR_OR_NOMEM(hr_arena_text(&index->arena, parsed.name)),
				      strlen(parsed.name) };
	*made = symbol;
	return hr_table_put(&index->parsed, line - index->lines.items, symbol);
}

const struct hr_symbol *hr_kallsyms_index_find(struct hr_kallsyms_index *index, int module,
					       uint64_t value, uint64_t address,
					       struct hr_validity *valid)
{
	const struct hr_sort_key *lines = index->lines.items;
	/* Of several at one address this finds the last, as perf does. */
	size_t after =
		hr_guide_count(&index->guide, lines, sizeof(*lines), index->lines.count, value);
	uint64_t end = after ? end_of(index, &lines[after - 1]) : 0;
	struct hr_symbol *symbol;

	if (value >= end) {
		hr_validity_around(valid, address, value, end,
				   after < index->lines.count ? lines[after].key : UINT64_MAX);
		return NULL;
	}
	hr_validity_around(valid, address, value, lines[after - 1].key, end);
	if (module != HR_ANY_MODULE && module != module_of(&lines[after - 1]))
		return NULL;
	pthread_mutex_lock(&index->lock);
	if (!(symbol = hr_table_get(&index->parsed, after - 1)))
		hr_error_free(make_symbol(index, &lines[after - 1], &symbol));
	pthread_mutex_unlock(&index->lock);
	return symbol;
}

uint64_t hr_kallsyms_index_address(const struct hr_kallsyms_index *index, const char *name)
{
	const char *text = index->text.data, *found;
	char copy[HR_KALLSYMS_LINE_SIZE];
	struct hr_kallsym symbol;

	for (size_t at = 0; at < index->text.size &&
			    (found = memmem(text + at, index->text.size - at, name, strlen(name)));
	     at += length_of_line(index, at) + 1) {
		const char *before = memrchr(text, '\n', found - text);

		at = before ? before + 1 - text : 0;
		if (parse_line(index, at, copy, &symbol) && symbol.address && !symbol.module &&
		    !strcmp(symbol.name, name))
			return symbol.address;
	}
	return 0;
}

void hr_kallsyms_index_reach(const struct hr_kallsyms_index *index, uint64_t lowest,
			     uint64_t *start, uint64_t *end)
{
	const struct hr_sort_key *lines = index->lines.items;
	size_t after = index->lines.count,
	       first = HR_COUNT_LEADING(i, after, lines[i].key < lowest);

	while (first < after && module_of(&lines[first]))
		first++;
	while (first < after && module_of(&lines[after - 1]))
		after--;
	if (first == after)
		return;
	*start = lines[first].key;
	*end = end_of(index, &lines[after - 1]);
}
