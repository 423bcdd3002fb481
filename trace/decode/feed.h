/* Keeps the pool decoding a little ahead of where each stream is being read. */
#pragma once

#include "trace/decode/format.h"
#include "trace/decode/pool.h"

struct hr_feed;

HR_MUST_USE struct hr_error *hr_feed_create(const struct hr_trace_format *format,
					    const struct hr_trace *trace, struct hr_pool *pool,
					    struct hr_feed **feed);
void hr_feed_destroy(struct hr_feed *feed);

/* A stream's next steps, which last until the next call for it; none at its end. */
HR_MUST_USE struct hr_error *hr_feed_next(struct hr_feed *feed, size_t stream,
					  const struct hr_step **begin, const struct hr_step **end);

/* How many instructions the steps so far stood for. */
uint64_t hr_feed_instructions(const struct hr_feed *feed);
