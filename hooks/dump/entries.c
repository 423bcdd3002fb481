#include "hooks/dump/entries.h"

#include <endian.h>
#include <errno.h>

#include "base/sort.h"
#include "base/text.h"
#include "hooks/keyed.h"

bool hr_map_is_sequence(const struct hr_map *map)
{
	return map->type == BPF_MAP_TYPE_QUEUE || map->type == BPF_MAP_TYPE_STACK;
}

bool hr_map_has_entries(const struct hr_map *map)
{
	static const enum bpf_map_type types[] = {
		BPF_MAP_TYPE_HASH,	     BPF_MAP_TYPE_ARRAY,
		BPF_MAP_TYPE_PERCPU_HASH,    BPF_MAP_TYPE_PERCPU_ARRAY,
		BPF_MAP_TYPE_LRU_HASH,	     BPF_MAP_TYPE_LRU_PERCPU_HASH,
		BPF_MAP_TYPE_LPM_TRIE,	     BPF_MAP_TYPE_QUEUE,
		BPF_MAP_TYPE_STACK,	     BPF_MAP_TYPE_STACK_TRACE,
		BPF_MAP_TYPE_ARRAY_OF_MAPS,  BPF_MAP_TYPE_HASH_OF_MAPS,
		BPF_MAP_TYPE_CGROUP_STORAGE, BPF_MAP_TYPE_PERCPU_CGROUP_STORAGE,
	};

	HR_ARRAY_FOR_EACH(type, types)
		if (map->type == *type)
			return map->ops;
	return false;
}

void hr_layout_guess_stacks(struct hr_layout *layout, const char *name)
{
	static const char *const endings[] = { "stack", "stack_id", "stackid" };

	HR_VEC_FOR_EACH(field, &layout->fields) {
		const char *own = layout->fields.count == 1 ? name : field->name;

		HR_ARRAY_FOR_EACH(ending, endings)
			if (own && field->kind == HR_FIELD_INTEGER && field->size >= 4 &&
			    hr_has_suffix(own, *ending))
				field->kind = HR_FIELD_STACK;
	}
}

static int read_sequence(struct hr_entries *entries, struct hr_map *map)
{
	uint32_t count = 0;

	for (char *value; count < map->max_entries; count++) {
		value = hr_buf_reserve(&entries->values, map->value_size);
		if (!value || map->ops->pop(map, value))
			break;
		entries->values.size += map->value_size;
		hr_buf_add_u32(&entries->keys, count);
	}
	for (size_t i = 0; i < count; i++) {
		size_t at = map->type == BPF_MAP_TYPE_STACK ? count - 1 - i : i;

		map->ops->update(map, NULL, entries->values.data + at * map->value_size, BPF_ANY);
	}
	return entries->keys.failed || entries->values.failed ? -ENOMEM : 0;
}

static struct hr_error *init_layouts(struct hr_entries *entries, const struct hr_map *map,
				     bool has_stacks)
{
	struct hr_field *key;

	HR_TRY(hr_layout_init(&entries->key_layout, map->btf, map->key_type, entries->key_size,
			      map->name));
	HR_TRY(hr_layout_init(&entries->value_layout, map->btf, map->value_type, map->value_size,
			      NULL));
	key = entries->key_layout.fields.items;
	if (map->type == BPF_MAP_TYPE_STACK_TRACE)
		key->kind = HR_FIELD_INTEGER;
	else if (key->kind == HR_FIELD_HEX && (hr_map_is_array(map) || hr_map_is_sequence(map) ||
					       map->type == BPF_MAP_TYPE_ARRAY_OF_MAPS))
		key->kind = HR_FIELD_INTEGER;
	else if (has_stacks)
		hr_layout_guess_stacks(&entries->key_layout,
				       hr_map_is_array(map) ? NULL : map->name);
	if (has_stacks)
		hr_layout_guess_stacks(&entries->value_layout, NULL);
	return NULL;
}

static int compare_keys(const void *first, const void *second, void *context)
{
	const struct hr_entries *entries = context;

	return hr_layout_compare(&entries->key_layout, hr_entry_key(entries, first).data,
				 hr_entry_key(entries, second).data);
}

/* The three words by which entries go, from the least important. */
static uint64_t sort_word(const struct hr_entry *entry, int word)
{
	unsigned __int128 rank = ~(entry->rank ^ (unsigned __int128)1 << 127);

	return !word ? entry->key_start : (uint64_t)(rank >> 64 * (word - 1));
}

struct hr_error *hr_entries_sort(struct hr_entries *entries)
{
	const size_t count = entries->order.count;
	HR_AUTO_FREE struct hr_sort_key *keys = HR_OR_NOMEM(calloc(2 * count + 1, sizeof(*keys)));
	struct hr_entry *sorted = HR_OR_NOMEM(calloc(count + 1, sizeof(*sorted)));

	for (int word = 0; word < 3; word++) {
		for (size_t i = 0; i < count; i++) {
			size_t at = word ? keys[i].at : i;

			keys[i] = (struct hr_sort_key){ sort_word(&entries->order.items[at], word),
							at };
		}
		hr_sort_keys(keys, count, keys + count);
	}
	for (size_t i = 0; i < count; i++)
		sorted[i] = entries->order.items[keys[i].at];
	free(entries->order.items);
	entries->order.items = sorted;
	entries->order.capacity = count;
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && sorted[end].rank == sorted[first].rank &&
		       sorted[end].key_start == sorted[first].key_start)
			end++;
		if (end - first > 1)
			qsort_r(sorted + first, end - first, sizeof(*sorted), compare_keys,
				entries);
	}
	return NULL;
}

static uint64_t key_start(const struct hr_layout *layout, const struct hr_value *key)
{
	uint64_t start = 0;

	HR_VEC_FOR_EACH(field, &layout->fields) {
		if (!hr_field_has_value(field))
			continue;
		if (!hr_field_is_number(field))
			memcpy(&start, key->data + field->offset,
			       HR_MIN((size_t)field->size, sizeof(start)));
		else if (field->size <= sizeof(start))
			return (uint64_t)hr_field_number(field, key) ^ (uint64_t)field->is_signed
									       << 63;
		break;
	}
	return be64toh(start);
}

static struct hr_error *rank_all(struct hr_entries *entries, const struct hr_map *map)
{
	const struct hr_field *field = entries->value_layout.fields.items;
	bool by_value = (field->kind == HR_FIELD_INTEGER || field->kind == HR_FIELD_HEX) &&
			!hr_map_is_array(map) && !hr_map_is_sequence(map) &&
			!hr_map_holds_maps(map);

	for (size_t i = 0; i < entries->keys.size / entries->key_size; i++) {
		struct hr_entry entry = { .index = i };
		struct hr_value value = hr_entry_value(entries, &entry);
		struct hr_value key = hr_entry_key(entries, &entry);

		entry.key_start = key_start(&entries->key_layout, &key);
		entry.rank = by_value ? hr_field_number(field, &value) : 0;
		HR_VEC_PUSH(&entries->order, entry);
	}
	return NULL;
}

/* Copies what a dump shows of a key, and zeroes the rest. Says whether it left out any text. */
static bool copy_visible(const struct hr_entries *entries, const struct hr_entry *entry,
			 char *visible)
{
	const char *key = hr_entry_key(entries, entry).data;
	bool has_leftovers = false;

	memset(visible, 0, entries->key_size);
	HR_VEC_FOR_EACH(field, &entries->key_layout.fields) {
		const char *from = key + field->offset;
		size_t size =
			field->kind == HR_FIELD_TEXT ? strnlen(from, field->size) : field->size;

		for (unsigned int bit = field->shift; bit < field->shift + field->bits; bit++)
			visible[field->offset + bit / 8] |= from[bit / 8] & 1 << bit % 8;
		if (!field->bits)
			memcpy(visible + field->offset, from, size);
		has_leftovers |= !hr_is_zero(from + size, field->size - size);
	}
	return has_leftovers;
}

static struct hr_error *find_lookalikes(struct hr_entries *entries)
{
	HR_CLEANUP(hr_keyed_deinit) struct hr_keyed suspects = { .value_size = sizeof(size_t) };
	HR_AUTO_FREE char *visible = HR_OR_NOMEM(malloc(entries->key_size));
	size_t size = entries->key_size;

	/* Of any two that look alike, one has hidden bytes. Most maps have no such key. */
	HR_VEC_FOR_EACH(entry, &entries->order) {
		copy_visible(entries, entry, visible);
		if (memcmp(visible, hr_entry_key(entries, entry).data, size) != 0)
			HR_OR_NOMEM(hr_keyed_add(&suspects, visible, size));
	}
	for (int pass = 0; suspects.items.count && pass < 2; pass++) {
		HR_VEC_FOR_EACH(entry, &entries->order) {
			bool has_leftovers = copy_visible(entries, entry, visible);
			struct hr_keyed_item *item = hr_keyed_find(&suspects, visible, size);

			if (item && !pass)
				++*(size_t *)item->value;
			entry->has_lookalike = pass && item && *(size_t *)item->value > 1;
			entries->lookalikes += entry->has_lookalike;
			entries->has_leftovers |= entry->has_lookalike && has_leftovers;
		}
	}
	return NULL;
}

struct hr_error *hr_entries_read(struct hr_entries *entries, struct hr_map *map, bool has_stacks)
{
	int result;

	*entries = (struct hr_entries){ .key_size = hr_map_is_sequence(map) ? sizeof(uint32_t)
									    : map->key_size,
					.shape = { NULL, hr_map_stride(map), map->cpu_count } };
	if (!hr_map_has_entries(map))
		return hr_error_new("the map '%s' is of a type that cannot be printed", map->name);
	result = hr_map_is_sequence(map) ? read_sequence(entries, map)
					 : hr_map_read_all(map, &entries->keys, &entries->values);
	if (result)
		return hr_error_errno(result, "cannot read the map '%s'", map->name);
	HR_TRY(init_layouts(entries, map, has_stacks));
	HR_TRY(rank_all(entries, map));
	HR_TRY(find_lookalikes(entries));
	return hr_entries_sort(entries);
}

void hr_entries_deinit(struct hr_entries *entries)
{
	hr_layout_deinit(&entries->key_layout);
	hr_layout_deinit(&entries->value_layout);
	hr_buf_deinit(&entries->keys);
	hr_buf_deinit(&entries->values);
	HR_VEC_DEINIT(&entries->buckets);
	HR_VEC_DEINIT(&entries->order);
}
