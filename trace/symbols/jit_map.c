#include "trace/symbols/jit_map.h"

#include "base/search.h"
#include "base/table.h"

enum {
	CHUNK = 64 << 10 /* also the longest line */
};

struct piece {
	uint64_t start, end;
	const struct hr_symbol *symbol;
};

/* Disjoint pieces, in order. */
struct hr_jit_run {
	struct piece *pieces;
	size_t count;
};

void hr_jit_map_deinit(struct hr_jit_map *map)
{
	HR_VEC_FOR_EACH(run, &map->runs)
		free(run->pieces);
	HR_VEC_FOR_EACH(symbol, &map->symbols)
		free(*symbol);
	HR_VEC_DEINIT(&map->runs);
	HR_VEC_DEINIT(&map->symbols);
}

const struct hr_symbol *hr_jit_map_find(const struct hr_jit_map *map, uint64_t address,
					struct hr_validity *valid)
{
	for (size_t i = map->runs.count; i--;) {
		const struct piece *pieces = map->runs.items[i].pieces;
		size_t count = map->runs.items[i].count;
		size_t at = HR_COUNT_LEADING(k, count, pieces[k].end <= address);

		if (at)
			hr_validity_clip(valid, pieces[at - 1].end, UINT64_MAX);
		if (at < count &&
		    hr_validity_split(valid, address, pieces[at].start, pieces[at].end))
			return pieces[at].symbol;
	}
	return NULL;
}

/* Lays `newer` over `older`, which becomes the result. */
static struct hr_error *merge(struct hr_jit_run *older, const struct hr_jit_run *newer)
{
	struct piece *merged =
		HR_OR_NOMEM(calloc(older->count + 2 * newer->count, sizeof(*merged)));
	struct piece *old = older->pieces, *end = old + older->count;
	size_t count = 0;

	for (const struct piece *new = newer->pieces; new < newer->pieces + newer->count; new ++) {
		for (; old < end && old->end <= new->start; old++)
			merged[count++] = *old;
		if (old < end && old->start < new->start)
			merged[count++] = (struct piece){ old->start, new->start, old->symbol };
		merged[count++] = *new;
		while (old < end && old->end <= new->end)
			old++;
		if (old < end)
			old->start = HR_MAX(old->start, new->end);
	}
	while (old < end)
		merged[count++] = *old++;
	free(older->pieces);
	*older = (struct hr_jit_run){ merged, count };
	return NULL;
}

static struct hr_error *add_piece(struct hr_jit_map *map, struct piece piece)
{
	HR_AUTO_FREE struct piece *single = HR_OR_NOMEM(malloc(sizeof(*single)));
	struct hr_jit_run *last = HR_OR_NOMEM(HR_VEC_ADD(&map->runs));

	*single = piece;
	*last = (struct hr_jit_run){ HR_TAKE(single), 1 };
	for (; map->runs.count > 1 && last[-1].count < 2 * last->count; map->runs.count--) {
		HR_TRY(merge(last - 1, last));
		free(last--->pieces);
	}
	return NULL;
}

char *hr_jit_map_parse(char *line, uint64_t *start, uint64_t *end)
{
	uint64_t size;

	if (!strncmp(line, "\xef\xbb\xbf", 3))
		line += 3;
	*start = strtoull(line, &line, 16);
	size = strtoull(line, &line, 16);
	*end = *start + HR_MIN(size, ~*start);
	return *start < *end && (*line == ' ' || *line == '\t') ? line + 1 : NULL;
}

static struct hr_error *add_line(struct hr_jit_map *map, char *line)
{
	struct hr_validity valid = HR_ALWAYS_VALID;
	uint64_t start, end;

	if (!(line = hr_jit_map_parse(line, &start, &end)))
		return NULL;

	size_t length = strcspn(line, "\r");
	const struct hr_symbol *known = hr_jit_map_find(map, start, &valid);

	line[length] = '\0';
	/* A map that is written afresh repeats most of itself. */
	if (known && known->start == start && known->end == end && !strcmp(known->name, line))
		return valid.end >= end ? NULL
					: add_piece(map, (struct piece){ start, end, known });

	struct hr_symbol **slot = HR_OR_NOMEM(HR_VEC_ADD(&map->symbols));
	struct hr_symbol *symbol = *slot = HR_OR_NOMEM(malloc(sizeof(*symbol) + length + 1));

	*symbol = (struct hr_symbol){ start, end, memcpy(symbol + 1, line, length + 1), length };
	return add_piece(map, (struct piece){ start, end, symbol });
}

static bool is_continued(const struct hr_jit_map *map, int fd, char *room)
{
	size_t size = map->tail_size;

	return pread(fd, room, size, map->offset - size) == (ssize_t)size &&
	       hr_hash_bytes(room, size) == map->tail_hash;
}

struct hr_error *hr_jit_map_read(struct hr_jit_map *map, int fd, bool may_grow)
{
	HR_AUTO_FREE char *text = HR_OR_NOMEM(malloc(CHUNK + 1));

	if (map->offset && !is_continued(map, fd, text))
		map->offset = 0;
	for (ssize_t size; (size = pread(fd, text, CHUNK, map->offset)) > 0;) {
		char *last_end = memrchr(text, '\n', size);

		if (!last_end && may_grow && size < CHUNK)
			break;
		size = last_end ? last_end + 1 - text : size;
		map->offset += size;
		map->tail_size = HR_MIN(size, (ssize_t)256);
		map->tail_hash = hr_hash_bytes(text + size - map->tail_size, map->tail_size);
		text[size] = '\0';
		for (char *line = text, *end; line < text + size; line = end + 1) {
			end = strchrnul(line, '\n');
			*end = '\0';
			HR_TRY(add_line(map, line));
		}
	}
	return NULL;
}
