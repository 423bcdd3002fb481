#include "trace/perfdata/order.h"

#include <errno.h>
#include <fcntl.h>

#include "base/buf.h"
#include "base/sort.h"
#include "base/vec.h"
#include "trace/perfdata/input.h"

enum {
	/* Of the memory limit. */
	SLACK_SHARE = 32, /* for records that come rounds too late */
	EXPECTED_SHARE = 4,
};

/* A waiting record, in memory and in the scratch file alike. */
struct item {
	uint64_t time;
	uint64_t offset;
	uint64_t size;
	uint64_t bytes[];
};

struct run {
	uint64_t time; /* of its next item */
	uint64_t start;
	struct hr_input input;
};

struct rounds {
	uint64_t newest, newest_before; /* so far, and when the last round ended */
	uint64_t complete;		/* nothing older should come any more */
	uint64_t held_back;		/* what that was some bytes ago */
	uint64_t bytes;
	bool behind;
};

struct hr_order {
	hr_order_visitor *visit;
	void *context;
	size_t memory_limit;
	struct hr_buf items, keys, due; /* a key is an item's time and offset */
	struct rounds rounds;
	uint64_t waiting;
	uint64_t last_visited, late;
	int scratch;
	uint64_t scratch_size;
	HR_VEC(struct run) runs; /* a heap, earliest first */
};

static size_t item_size(uint64_t record_size)
{
	return sizeof(struct item) + HR_ALIGN_UP(record_size, sizeof(uint64_t));
}

static struct item *item_of(const struct hr_order *order, const struct hr_sort_key *key)
{
	return (struct item *)(order->items.data + key->at);
}

static struct hr_sort_key *keys_of(const struct hr_order *order, size_t *count)
{
	*count = order->keys.size / sizeof(struct hr_sort_key);
	return (struct hr_sort_key *)order->keys.data;
}

/* Lists in `due`, by time, what is no newer than `limit`. The other keys stay as they came. */
static struct hr_error *take_due(struct hr_order *order, uint64_t limit, struct hr_sort_key **due,
				 size_t *due_count)
{
	size_t count, kept = 0, taken = 0;
	struct hr_sort_key *keys = keys_of(order, &count);
	struct hr_sort_key *out =
		(void *)HR_OR_NOMEM(hr_buf_reserve(&order->due, order->keys.size));

	for (size_t i = 0; i < count; i++) {
		if (keys[i].key <= limit)
			out[taken++] = keys[i];
		else
			keys[kept++] = keys[i];
	}
	if (taken)
		hr_sort_keys(out, taken, keys + kept);
	order->keys.size = kept * sizeof(*keys);
	*due = out;
	*due_count = taken;
	return NULL;
}

static bool runs_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->start < b->start;
}

static void swap_runs(struct run *a, struct run *b)
{
	struct run kept = *a;

	*a = *b;
	*b = kept;
}

static void sift_down(struct run *runs, size_t count)
{
	for (size_t at = 0, child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && runs_before(&runs[child + 1], &runs[child]))
			child++;
		if (!runs_before(&runs[child], &runs[at]))
			return;
		swap_runs(&runs[at], &runs[child]);
	}
}

static void sift_up(struct run *runs, size_t at)
{
	for (; at && runs_before(&runs[at], &runs[(at - 1) / 2]); at = (at - 1) / 2)
		swap_runs(&runs[at], &runs[(at - 1) / 2]);
}

static struct hr_error *spill(struct hr_order *order)
{
	HR_AUTO_BUF struct hr_buf batch = { 0 };
	uint64_t start = order->scratch_size;
	struct hr_sort_key *keys;
	size_t count;

	if (!order->keys.size)
		return NULL;
	if (order->scratch < 0)
		HR_TRY(hr_scratch_file(&order->scratch));
	HR_TRY(take_due(order, UINT64_MAX, &keys, &count));
	for (size_t i = 0; i < count; i++) {
		const struct item *item = item_of(order, &keys[i]);

		hr_buf_add(&batch, item, item_size(item->size));
		if (batch.size < (128 << 10) && i + 1 < count)
			continue;
		HR_TRY(hr_buf_check(&batch));
		HR_TRY(hr_scratch_write(order->scratch, batch.data, batch.size));
		order->scratch_size += batch.size;
		batch.size = 0;
	}
	HR_VEC_PUSH(&order->runs, (struct run){ .time = keys[0].key,
						.start = start,
						.input = { .fd = order->scratch,
							   .seekable = true,
							   .offset = start,
							   .end = order->scratch_size } });
	sift_up(order->runs.items, order->runs.count - 1);
	order->items.size = 0;
	return NULL;
}

static struct hr_error *visit_item(struct hr_order *order, const struct item *item)
{
	order->waiting -= item->size;
	order->late += item->time < order->last_visited;
	order->last_visited = item->time;
	return order->visit(order->context, item->bytes, item->size, item->offset);
}

static struct hr_error *visit_first_run(struct hr_order *order)
{
	struct run *run = order->runs.items;
	const struct item *item = hr_input_peek(&run->input, sizeof(*item));

	if (!item || !(item = hr_input_peek(&run->input, item_size(item->size))))
		return hr_error_errno(run->input.error ?: EIO, "cannot read a temporary file");
	HR_TRY(visit_item(order, item));
	hr_input_consume(&run->input, item_size(item->size));
	if ((item = hr_input_peek(&run->input, sizeof(*item)))) {
		run->time = item->time;
	} else if (!run->input.error) {
		/* Only saves disk space, so a failure does not matter. */
		(void)!fallocate(order->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				 run->start, run->input.end - run->start);
		hr_input_deinit(&run->input);
		*run = order->runs.items[--order->runs.count];
	}
	sift_down(order->runs.items, order->runs.count);
	return NULL;
}

static struct hr_error *visit_runs_until(struct hr_order *order, uint64_t limit)
{
	while (order->runs.count && order->runs.items->time <= limit)
		HR_TRY(visit_first_run(order));
	return NULL;
}

/* Moves the items that still have keys to the front. Most of them lie side by side. */
static void drop_visited(struct hr_order *order)
{
	size_t count, to = 0;
	struct hr_sort_key *key = keys_of(order, &count);

	while (count) {
		size_t from = key->at, size = 0;

		for (; count && key->at == from + size; count--, key++) {
			size += item_size(item_of(order, key)->size);
			key->at -= from - to;
		}
		memmove(order->items.data + to, order->items.data + from, size);
		to += size;
	}
	order->items.size = to;
}

static struct hr_error *visit_until(struct hr_order *order, uint64_t limit)
{
	struct hr_sort_key *keys;
	size_t count;

	HR_TRY(take_due(order, limit, &keys, &count));
	for (size_t i = 0; i < count; i++) {
		HR_TRY(visit_runs_until(order, keys[i].key));
		HR_TRY(visit_item(order, item_of(order, &keys[i])));
	}
	drop_visited(order);
	return visit_runs_until(order, limit);
}

struct hr_error *hr_order_add(struct hr_order *order, uint64_t time, const void *bytes,
			      uint16_t size, uint64_t offset)
{
	struct item *item;
	struct hr_sort_key key;

	if (order->items.size + order->keys.size + item_size(size) >= order->memory_limit)
		HR_TRY(spill(order));
	item = (struct item *)HR_OR_NOMEM(hr_buf_reserve(&order->items, item_size(size)));
	*item = (struct item){ .time = time, .offset = offset, .size = size };
	item->bytes[(size - 1) / sizeof(uint64_t)] = 0;
	memcpy(item->bytes, bytes, size);
	key = (struct hr_sort_key){ time, order->items.size };
	hr_buf_add(&order->keys, &key, sizeof(key));
	order->items.size += item_size(size);
	order->waiting += size;
	order->rounds.bytes += size;
	order->rounds.newest = HR_MAX(order->rounds.newest, time);
	return hr_buf_check(&order->keys);
}

void hr_order_count_rest(struct hr_order *order, size_t size)
{
	order->rounds.bytes += size;
}

static struct hr_error *release(struct hr_order *order, uint64_t limit)
{
	HR_TRY(visit_until(order, limit));
	/* Forgetting the times keeps one wild timestamp from spoiling every later round. */
	if (!order->waiting)
		order->rounds = (struct rounds){ 0 };
	return NULL;
}

struct hr_error *hr_order_end_round(struct hr_order *order)
{
	struct rounds *rounds = &order->rounds;
	uint64_t limit = rounds->held_back;

	rounds->complete = rounds->newest_before;
	rounds->newest_before = rounds->newest;
	rounds->behind = true;
	if (rounds->bytes < order->memory_limit / SLACK_SHARE)
		return NULL;
	rounds->held_back = rounds->complete;
	rounds->bytes = 0;
	return release(order, limit);
}

struct hr_error *hr_order_catch_up(struct hr_order *order)
{
	if (!order->rounds.behind)
		return NULL;
	order->rounds.behind = false;
	return release(order, order->rounds.complete);
}

struct hr_error *hr_order_finish(struct hr_order *order)
{
	/* The windows on the runs take the place of the memory that made them. */
	if (order->runs.count) {
		HR_TRY(spill(order));
		hr_buf_deinit(&order->items);
		hr_buf_deinit(&order->keys);
	}
	return visit_until(order, UINT64_MAX);
}

uint64_t hr_order_waiting(const struct hr_order *order)
{
	return order->waiting;
}

uint64_t hr_order_late(const struct hr_order *order)
{
	return order->late;
}

struct hr_error *hr_order_create(size_t memory_limit, hr_order_visitor *visit, void *context,
				 struct hr_order **order)
{
	*order = HR_OR_NOMEM(malloc(sizeof(**order)));
	**order = (struct hr_order){
		.visit = visit, .context = context, .memory_limit = memory_limit, .scratch = -1
	};
	/* Memory costs nothing until it is used, while growing would use it twice. */
	hr_buf_reserve(&(*order)->items, memory_limit / EXPECTED_SHARE);
	return NULL;
}

void hr_order_destroy(struct hr_order *order)
{
	HR_VEC_FOR_EACH(run, &order->runs)
		hr_input_deinit(&run->input);
	HR_VEC_DEINIT(&order->runs);
	hr_buf_deinit(&order->items);
	hr_buf_deinit(&order->keys);
	hr_buf_deinit(&order->due);
	hr_close_ptr(&order->scratch);
	free(order);
}
