#include "trace/decode/coresight/layout.h"

#include "trace/decode/coresight/frames.h"

enum {
	RAW_FORMAT = 0x100,
	SCAN_SIZE = 1024 * HR_ETM_FRAME_SIZE
};

static const struct hr_aux_ring *ring_of(const struct hr_aux *aux, struct hr_aux_fragment *record)
{
	const struct hr_aux_ring *of_thread = NULL;

	for (size_t i = 0; i < aux->rings.count; i++) {
		const struct hr_aux_ring *ring = aux->rings.items[i];

		if (ring->cpu >= 0 && ring->cpu == record->cpu)
			return ring;
		if (ring->cpu < 0 && (ring->tid == record->tid || aux->rings.count == 1))
			of_thread = ring;
	}
	return of_thread;
}

/* The first payload that ends after `offset`. */
static size_t buffer_after(const struct hr_aux_ring *ring, uint64_t offset)
{
	size_t low = 0;

	for (size_t high = ring->buffers.count; low < high;) {
		size_t middle = (low + high) / 2;
		const struct hr_aux_buffer *buffer = &ring->buffers.items[middle];

		if (buffer->ring_offset + buffer->size <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Without the padding, which shows where the next payload starts inside it. */
static uint64_t buffer_end(const struct hr_aux_ring *ring, size_t index)
{
	const struct hr_aux_buffer *buffer = &ring->buffers.items[index];
	uint64_t end = buffer->ring_offset + buffer->size;

	return index + 1 < ring->buffers.count && end - buffer[1].ring_offset < 8
		       ? buffer[1].ring_offset
		       : end;
}

/* `used` gets the file offset of each payload that the record reaches into. */
static struct hr_error *place_record(struct hr_etm_layout *layout, const struct hr_aux *aux,
				     struct hr_aux_fragment *record, struct hr_table *used)
{
	const struct hr_aux_ring *ring = ring_of(aux, record);
	bool overwrites = record->flags & PERF_AUX_FLAG_OVERWRITE;
	/* In a ring that is overwritten, the record gives the end. */
	uint64_t at =
		record->ring_offset - (overwrites ? HR_MIN(record->size, record->ring_offset) : 0);
	uint64_t end = overwrites ? record->ring_offset : at + HR_MIN(record->size, ~at);
	struct hr_etm_fragment fragment = {
		.ring = ring,
		.time = record->time && record->time != HR_NO_TIME ? record->time : HR_TIME_LATEST,
		.cpu = record->cpu,
		.tid = record->tid,
		.raw = record->flags & RAW_FORMAT,
	};

	for (size_t i = ring ? buffer_after(ring, at) : 0; ring && i < ring->buffers.count; i++) {
		const struct hr_aux_buffer *buffer = &ring->buffers.items[i];
		uint64_t start = HR_MAX(at, buffer->ring_offset),
			 stop = HR_MIN(end, buffer_end(ring, i));

		if (buffer->ring_offset >= end)
			break;
		if (start >= stop)
			continue;
		fragment.continues = fragment.size && start == at;
		fragment.file_offset = buffer->file_offset + (start - buffer->ring_offset);
		fragment.ring_offset = start;
		fragment.size = stop - start;
		HR_VEC_PUSH(&layout->fragments, fragment);
		HR_TRY(hr_table_put(used, buffer->file_offset, layout));
		at = stop;
	}
	/* A snapshot leaves out most of what was traced, by design. */
	if (overwrites || layout->sources.snapshot ||
	    (at >= end && !(record->flags & PERF_AUX_FLAG_TRUNCATED)))
		return NULL;
	if (!fragment.size)
		HR_VEC_PUSH(&layout->fragments, fragment);
	layout->fragments.items[layout->fragments.count - 1].truncated = true;
	return NULL;
}

/* Where no record describes a payload, it is decoded whole, less what the one before repeats. */
static struct hr_error *place_rest(struct hr_etm_layout *layout, const struct hr_aux *aux,
				   const struct hr_aux_ring *ring, const struct hr_table *used)
{
	uint64_t done = 0;

	for (size_t i = 0; i < ring->buffers.count; i++) {
		const struct hr_aux_buffer *buffer = &ring->buffers.items[i];
		uint64_t skip = done > buffer->ring_offset &&
						done - buffer->ring_offset < buffer->size &&
						layout->sources.snapshot
					? done - buffer->ring_offset
					: 0;
		uint8_t start[HR_ETM_SYNC_SIZE] = { 0 };

		done = buffer_end(ring, i);
		if (!buffer->size || hr_table_get(used, buffer->file_offset))
			continue;
		hr_error_free(
			hr_reader_read_at(aux->reader, buffer->file_offset, start, sizeof(start)));
		HR_VEC_PUSH(&layout->fragments,
			    (struct hr_etm_fragment){
				    .ring = ring,
				    .file_offset = buffer->file_offset + skip,
				    .ring_offset = buffer->ring_offset + skip,
				    .size = buffer->size - skip,
				    .time = HR_TIME_LATEST,
				    .cpu = ring->cpu,
				    .tid = ring->tid,
				    .raw = !memcmp(start, HR_ETM_SYNC, sizeof(start)),
			    });
	}
	return NULL;
}

const struct hr_etm_source *hr_etm_own_source(const struct hr_etm_layout *layout,
					      const struct hr_etm_fragment *fragment)
{
	return hr_etm_source_of_cpu(&layout->sources, fragment->cpu) ?: layout->sources.list.items;
}

static struct hr_error *add_part(struct hr_etm_layout *layout, const struct hr_trace *trace,
				 struct hr_etm_part part)
{
	const struct hr_aux_ring *ring = part.fragment->ring;
	const void *key = ring && ring->cpu < 0 ? (const void *)ring : part.source;
	size_t at = 0;

	while (at < layout->streams.count && layout->streams.items[at].key != key)
		at++;
	if (at == layout->streams.count)
		HR_VEC_PUSH(&layout->streams, (struct hr_etm_stream){ .trace = trace, .key = key });
	HR_VEC_PUSH(&layout->streams.items[at].parts, part);
	return NULL;
}

/* `*id` is the source in force, before and after. */
static struct hr_error *add_formatted(struct hr_etm_layout *layout, const struct hr_trace *trace,
				      const struct hr_etm_fragment *fragment, uint8_t *id)
{
	struct hr_etm_part part = { .fragment = fragment, .first_id = *id };
	bool seen[HR_ETM_IDS] = { [0] = true }, has_part = false, has_data = false;
	uint8_t bytes[SCAN_SIZE];

	for (uint64_t done = 0; done < fragment->size; done += SCAN_SIZE) {
		size_t size = HR_MIN(fragment->size - done, (uint64_t)SCAN_SIZE);
		struct hr_etm_frame frame;

		HR_TRY(hr_reader_read_at(trace->aux->reader, fragment->file_offset + done, bytes,
					 size));
		for (size_t at = 0; at + HR_ETM_FRAME_SIZE <= size; at += HR_ETM_FRAME_SIZE) {
			if (hr_etm_frame_is_barrier(bytes + at))
				continue;
			hr_etm_frame_unpack(bytes + at, id, &frame);
			for (size_t i = 0; i < frame.count; i++) {
				has_data |= frame.bytes[i];
				if (seen[frame.ids[i]])
					continue;
				seen[frame.ids[i]] = true;
				part.source = hr_etm_source_of_id(&layout->sources, fragment->cpu,
								  frame.ids[i]);
				has_part |= part.source != NULL;
				HR_TRY(part.source ? add_part(layout, trace, part) : NULL);
			}
		}
	}
	part.source = hr_etm_own_source(layout, fragment);
	part.is_garbage = has_data;
	return !has_part && (has_data || fragment->truncated) ? add_part(layout, trace, part)
							      : NULL;
}

/* By the lowest ring or CPU that they belong to, which is perf's order for streams without time. */
static int compare_streams(const void *left, const void *right)
{
	const struct hr_etm_part *a = ((const struct hr_etm_stream *)left)->parts.items;
	const struct hr_etm_part *b = ((const struct hr_etm_stream *)right)->parts.items;

	return HR_COMPARE(a->fragment->ring ? a->fragment->ring->index : 0,
			  b->fragment->ring ? b->fragment->ring->index : 0)
		       ?: HR_COMPARE(a->source->cpu, b->source->cpu);
}

struct hr_error *hr_etm_layout_build(struct hr_etm_layout *layout, const struct hr_trace *trace)
{
	HR_CLEANUP(hr_table_deinit) struct hr_table used = { 0 };
	const struct hr_aux *aux = trace->aux;
	uint8_t id = 0;

	for (size_t i = 0; i < aux->fragments.count; i++)
		HR_TRY(place_record(layout, aux, &aux->fragments.items[i], &used));
	for (size_t i = 0; i < aux->rings.count; i++)
		HR_TRY(place_rest(layout, aux, aux->rings.items[i], &used));
	HR_VEC_FOR_EACH(fragment, &layout->fragments) {
		if (!fragment->continues)
			id = 0;
		if (fragment->raw)
			HR_TRY(add_part(layout, trace,
					(struct hr_etm_part){
						.fragment = fragment,
						.source = hr_etm_own_source(layout, fragment) }));
		else
			HR_TRY(add_formatted(layout, trace, fragment, &id));
	}
	HR_VEC_SORT(&layout->streams, compare_streams);
	return NULL;
}

void hr_etm_layout_deinit(struct hr_etm_layout *layout)
{
	HR_VEC_FOR_EACH(stream, &layout->streams)
		HR_VEC_DEINIT(&stream->parts);
	HR_VEC_DEINIT(&layout->streams);
	HR_VEC_DEINIT(&layout->fragments);
	HR_VEC_DEINIT(&layout->sources.list);
}
