#include "trace/decode/feed.h"

/* In steps. These keep memory flat, however long the trace and however many its streams. */
enum {
	ALL_FLOWS = 1 << 20,
	MIN_FLOW = 2 << 10,
	MAX_FLOW = 64 << 10,
};

struct slot {
	struct hr_job job; /* first, so that the job leads back here */
	struct hr_feed *feed;
	void *piece;
	struct hr_flow flow;
	struct hr_error *error;
	bool more;
};

/* A ring of pieces in the making, in stream order. */
struct lane {
	struct slot *slots;
	size_t head, used;
	bool cut_to_end;
	struct hr_flow current;
};

struct hr_feed {
	const struct hr_trace_format *format;
	const struct hr_trace *trace;
	struct hr_pool *pool;
	struct hr_block_store *store;
	struct hr_code_cache **caches; /* one a worker */
	struct lane *lanes;
	size_t depth, flow_limit;
	uint64_t instructions;
};

static struct hr_error *decode(struct slot *slot, unsigned int worker)
{
	struct hr_feed *feed = slot->feed;
	struct hr_code_cache **code = &feed->caches[worker];

	if (!*code)
		*code = HR_OR_NOMEM(hr_code_cache_create(feed->store));
	slot->more = false;
	slot->flow.count = slot->flow.instructions = 0;
	slot->flow.limit = feed->flow_limit;
	HR_TRY(feed->format->decode(slot->piece, *code, &slot->flow, &slot->more));
	return slot->flow.failed || (*code)->failed ? hr_error_nomem() : NULL;
}

static void run_slot(struct hr_job *job, unsigned int worker)
{
	struct slot *slot = (struct slot *)job;

	slot->error = decode(slot, worker);
}

struct hr_error *hr_feed_create(const struct hr_trace_format *format, const struct hr_trace *trace,
				struct hr_pool *pool, struct hr_feed **result)
{
	struct hr_feed *feed = *result = HR_OR_NOMEM(calloc(1, sizeof(*feed)));
	size_t streams = HR_MAX(trace->streams.count, (size_t)1), threads = hr_pool_size(pool);

	*feed = (struct hr_feed){ .format = format, .trace = trace, .pool = pool };

	/* Calls are printed by one thread at a time, so the others need more to do meanwhile. */
	size_t slack = trace->options->call_depth ? 2 : 0;

	/* Often one stream runs on for long while the others are idle. */
	feed->depth =
		threads == 1 ? 1 : HR_MIN(2 * threads + slack, HR_MAX((size_t)4, 128 / streams));
	feed->flow_limit =
		HR_MIN(HR_MAX(ALL_FLOWS / (streams * (feed->depth + 1)), (size_t)MIN_FLOW),
		       (size_t)MAX_FLOW);
	feed->caches = HR_OR_NOMEM(calloc(threads, sizeof(*feed->caches)));
	feed->lanes = HR_OR_NOMEM(calloc(streams, sizeof(*feed->lanes)));
	return hr_block_store_create(trace->machine, &feed->store);
}

static void release_lane(struct hr_feed *feed, struct lane *lane)
{
	for (size_t i = 0; lane->slots && i < feed->depth; i++) {
		struct slot *slot = &lane->slots[i];

		hr_pool_wait(feed->pool, &slot->job);
		if (slot->piece)
			feed->format->free_piece(slot->piece);
		hr_error_free(slot->error);
		free(slot->flow.steps);
	}
	free(lane->slots);
	free(lane->current.steps);
	*lane = (struct lane){ .cut_to_end = true };
}

void hr_feed_destroy(struct hr_feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; feed->lanes && i < feed->trace->streams.count; i++)
		release_lane(feed, &feed->lanes[i]);
	for (size_t i = 0; feed->caches && i < hr_pool_size(feed->pool); i++)
		hr_code_cache_destroy(feed->caches[i]);
	hr_block_store_destroy(feed->store);
	free(feed->caches);
	free(feed->lanes);
	free(feed);
}

static struct hr_error *fill_lane(struct hr_feed *feed, size_t stream)
{
	struct lane *lane = &feed->lanes[stream];

	while (!lane->cut_to_end && lane->used < feed->depth) {
		if (!lane->slots)
			lane->slots = HR_OR_NOMEM(calloc(feed->depth, sizeof(*lane->slots)));

		struct slot *slot = &lane->slots[(lane->head + lane->used) % feed->depth];

		HR_TRY(feed->format->cut(feed->trace->streams.items[stream].state, &slot->piece));
		if ((lane->cut_to_end = !slot->piece))
			break;
		slot->feed = feed;
		slot->job.run = run_slot;
		hr_pool_submit(feed->pool, &slot->job);
		lane->used++;
	}
	return NULL;
}

static struct hr_error *take_head(struct hr_feed *feed, struct lane *lane)
{
	struct slot *slot = &lane->slots[lane->head];
	struct hr_flow spent = lane->current;

	hr_pool_wait(feed->pool, &slot->job);
	HR_TRY(HR_TAKE(slot->error));
	lane->current = slot->flow;
	slot->flow = spent;
	feed->instructions += lane->current.instructions;
	if (slot->more) {
		hr_pool_submit(feed->pool, &slot->job);
		return NULL;
	}
	feed->format->free_piece(HR_TAKE(slot->piece));
	lane->head = (lane->head + 1) % feed->depth;
	lane->used--;
	return NULL;
}

struct hr_error *hr_feed_next(struct hr_feed *feed, size_t stream, const struct hr_step **begin,
			      const struct hr_step **end)
{
	struct lane *lane = &feed->lanes[stream];

	*begin = *end = NULL;
	HR_TRY(fill_lane(feed, stream));
	while (lane->used) {
		HR_TRY(take_head(feed, lane));
		HR_TRY(fill_lane(feed, stream));
		if (lane->current.count) {
			*begin = lane->current.steps;
			*end = *begin + lane->current.count;
			return NULL;
		}
	}
	release_lane(feed, lane);
	return NULL;
}

uint64_t hr_feed_instructions(const struct hr_feed *feed)
{
	return feed->instructions;
}
