#include "trace/symbols/symtab.h"

#include <pthread.h>

#include "base/elf.h"
#include "base/sort.h"
#include "base/text.h"

void hr_symtab_deinit(struct hr_symtab *table)
{
	hr_arena_deinit(&table->strings);
	HR_VEC_DEINIT(&table->entries);
	hr_guide_deinit(&table->guide);
	*table = (struct hr_symtab){ 0 };
}

static char *spell_out(const struct hr_symtab *table, const struct hr_symtab_entry *entry)
{
	const char *name = entry->symbol.name;
	HR_AUTO_FREE char *plain = table->demangle ? hr_demangle(name) : NULL;

	if (entry->binding != HR_BINDING_STUB)
		return HR_TAKE(plain);
	return plain ? hr_format("%s@plt", plain)
		     : hr_format("%.*s@plt", (int)strcspn(name, "@"), name);
}

/* Most names of a large library are never shown, so each is spelled out when first wanted. */
static const char *name_of(struct hr_symtab *table, struct hr_symtab_entry *entry)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (HR_LIKELY(atomic_load_explicit(&entry->ready, memory_order_acquire)))
		return entry->symbol.name;
	pthread_mutex_lock(&lock);
	if (!entry->ready) {
		HR_AUTO_FREE char *plain = spell_out(table, entry);
		const char *kept = plain ? hr_arena_text(&table->strings, plain) : NULL;

		/* Prefetching may be reading it. */
		if (kept)
			__atomic_store_n(&entry->symbol.name, kept, __ATOMIC_RELAXED);
		entry->symbol.name_length = strlen(entry->symbol.name);
		atomic_store_explicit(&entry->ready, true, memory_order_release);
	}
	pthread_mutex_unlock(&lock);
	return entry->symbol.name;
}

struct hr_error *hr_symtab_add(struct hr_symtab *table, const struct hr_symtab_item *item)
{
	const char *name = table->copies_names
				   ? HR_OR_NOMEM(hr_arena_text(&table->strings, item->name))
				   : item->name;
	struct hr_symtab_entry *entry = HR_OR_NOMEM(HR_VEC_ADD(&table->entries));

	entry->symbol.start = item->start;
	entry->symbol.end = item->start + HR_MIN(item->size, ~item->start);
	entry->symbol.name = name;
	entry->binding = item->binding;
	atomic_store_explicit(&table->is_ready, false, memory_order_relaxed);
	if (item->start >= table->last_start) {
		table->last_start = item->start;
		table->last_limit = HR_MAX(item->limit, item->start);
	}
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct hr_symtab_entry *a = left, *b = right;

	return HR_COMPARE(a->symbol.start, b->symbol.start);
}

/* Sorts what is out of order and merges it in: a few stubs may have joined a finished table. */
static void sort(struct hr_symtab_entry *entries, size_t count)
{
	size_t sorted = 1;

	while (sorted < count && compare_entries(&entries[sorted - 1], &entries[sorted]) <= 0)
		sorted++;
	if (sorted >= count)
		return;

	size_t rest = count - sorted;
	HR_AUTO_FREE struct hr_symtab_entry *tail = malloc(rest * sizeof(*tail));
	HR_AUTO_FREE struct hr_sort_key *keys = malloc(rest * sizeof(*keys));

	if (!tail || !keys) {
		qsort(entries, count, sizeof(*entries), compare_entries);
		return;
	}
	for (size_t i = 0; i < rest; i++)
		keys[i] = (struct hr_sort_key){ entries[sorted + i].symbol.start, sorted + i };
	hr_sort_keys(keys, rest, (struct hr_sort_key *)tail);
	for (size_t i = 0; i < rest; i++)
		tail[i] = entries[keys[i].at];
	while (rest) {
		bool from_head =
			sorted && compare_entries(&entries[sorted - 1], &tail[rest - 1]) > 0;

		entries[--count] = from_head ? entries[--sorted] : tail[--rest];
	}
}

static int strength(const struct hr_symtab_entry *entry)
{
	bool is_global = entry->binding == STB_GLOBAL || entry->binding == HR_BINDING_STUB;

	return is_global ? 2 : entry->binding != STB_WEAK;
}

/* Whether `b` is a better name for an address than `a`, which came first. */
static bool is_better(struct hr_symtab *table, struct hr_symtab_entry *a, struct hr_symtab_entry *b)
{
	int order = HR_COMPARE(b->symbol.end > b->symbol.start, a->symbol.end > a->symbol.start)
			    ?: HR_COMPARE(strength(b), strength(a));

	/* The dynamic symbols repeat many of the others. */
	if (order || !strcmp(a->symbol.name, b->symbol.name))
		return order > 0;

	const char *first = name_of(table, a), *second = name_of(table, b);

	order = HR_COMPARE(strspn(first, "_"), strspn(second, "_"))
			?: HR_COMPARE(b->symbol.name_length, a->symbol.name_length);
	return order ? order > 0
		     : hr_skip_prefix(first, "SyS") || hr_skip_prefix(first, "compat_SyS");
}

static void link_to_outer(struct hr_symtab_entry *entries, size_t at)
{
	size_t outer = at;

	while (outer && entries[outer - 1].symbol.end <= entries[at].symbol.start)
		outer = entries[outer - 1].outer;
	entries[at].outer = outer;
}

/* Works a group that starts at `from` into the entries that are finished. */
static void finish_group(struct hr_symtab *table, size_t from, struct hr_symtab_group group)
{
	struct hr_symtab_entry *entries = table->entries.items;
	size_t count = table->finished + group.end - from, kept = 0;

	if (from == group.end)
		return;
	memmove(entries + table->finished, entries + from, (group.end - from) * sizeof(*entries));
	sort(entries, count);
	for (size_t i = 0; i < count; i++) {
		struct hr_symtab_entry *entry = &entries[i];

		/* Of aliases without a size only the last gets one, so it wins: as in perf. */
		if (entry->symbol.end == entry->symbol.start)
			entry->symbol.end = i + 1 < count ? entry[1].symbol.start : group.limit;
		if (!kept || entries[kept - 1].symbol.start != entry->symbol.start)
			kept++;
		else if (!is_better(table, &entries[kept - 1], entry))
			continue;
		entries[kept - 1] = *entry;
		link_to_outer(entries, kept - 1);
	}
	table->finished = kept;
}

void hr_symtab_end_group(struct hr_symtab *table)
{
	table->groups[table->group_count++] =
		(struct hr_symtab_group){ table->entries.count, table->last_limit };
}

void hr_symtab_finish(struct hr_symtab *table)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	if (HR_LIKELY(atomic_load_explicit(&table->is_ready, memory_order_acquire)))
		return;
	pthread_mutex_lock(&lock);
	if (!table->is_ready) {
		size_t from = table->finished;

		hr_symtab_end_group(table);
		for (size_t i = 0; i < table->group_count; from = table->groups[i++].end)
			finish_group(table, from, table->groups[i]);
		table->group_count = 0;
		table->entries.count = table->finished;
		hr_guide_make(&table->guide, table->entries.items, sizeof(*table->entries.items),
			      table->entries.count);
		table->is_ready = true;
	}
	pthread_mutex_unlock(&lock);
}

/* How many entries start at `value` or before it. */
static size_t count_until(const struct hr_symtab *table, uint64_t value)
{
	return hr_guide_count(&table->guide, table->entries.items, sizeof(*table->entries.items),
			      table->entries.count, value);
}

const struct hr_symbol *hr_symtab_find(struct hr_symtab *table, uint64_t value, uint64_t address,
				       struct hr_validity *valid)
{
	struct hr_symtab_entry *entries = table->entries.items;
	size_t after = count_until(table, value);
	uint64_t start = after ? entries[after - 1].symbol.start : 0;
	uint64_t end = after < table->entries.count ? entries[after].symbol.start : UINT64_MAX;

	for (; after && entries[after - 1].symbol.end <= value; after = entries[after - 1].outer)
		start = HR_MAX(start, entries[after - 1].symbol.end);
	if (after) {
		end = HR_MIN(end, entries[after - 1].symbol.end);
		name_of(table, &entries[after - 1]);
	}
	hr_validity_around(valid, address, value, start, end);
	return after ? &entries[after - 1].symbol : NULL;
}

void hr_symtab_prefetch(const struct hr_symtab_query *queries, size_t count)
{
	const struct hr_symtab_query *query, *end = queries + count;

	for (query = queries; query < end; query++)
		__builtin_prefetch(hr_guide_stretch(&query->table->guide, query->value));
	for (query = queries; query < end; query++) {
		const uint32_t *stretch = hr_guide_stretch(&query->table->guide, query->value);

		__builtin_prefetch(&query->table->entries.items[stretch[0] - !!stretch[0]]);
		__builtin_prefetch(&query->table->entries.items[(stretch[0] + stretch[1]) / 2]);
	}
	for (query = queries; query < end; query++) {
		size_t after = count_until(query->table, query->value);
		const struct hr_symtab_entry *entry = &query->table->entries.items[after - !!after];

		__builtin_prefetch(__atomic_load_n(&entry->symbol.name, __ATOMIC_RELAXED));
	}
}
