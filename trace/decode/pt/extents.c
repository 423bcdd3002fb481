#include "trace/decode/pt/extents.h"

#include "trace/decode/pt/packet.h"

enum {
	MAX_PADDING = 7,
	/* A PSB and enough after it to hold its time stamp. */
	MIN_FINGERPRINT = 48,
};

struct plan {
	struct hr_pt_extents *extents;
	uint64_t start, offset;
	enum hr_pt_joint joint; /* of the next extent */
};

static struct hr_error *add_extent(struct plan *plan, const struct hr_aux_buffer *buffer,
				   uint64_t from, uint64_t to)
{
	if (from >= to)
		return NULL;
	HR_VEC_PUSH(&plan->extents->list,
		    (struct hr_pt_extent){ buffer->file_offset + from, to - from, plan->start,
					   plan->offset, buffer->reference, plan->joint });
	plan->start += to - from;
	plan->offset += to - from;
	plan->joint = HR_PT_JOINED;
	return NULL;
}

static bool belongs_to(const struct hr_aux_fragment *fragment, const struct hr_aux_ring *ring)
{
	return ring->cpu >= 0 && fragment->cpu >= 0 ? fragment->cpu == ring->cpu
						    : fragment->tid == ring->tid;
}

/* Splits a buffer where the kernel ran out of room. `*loss` moves on through the fragments. */
static struct hr_error *add_buffer(struct plan *plan, const struct hr_aux *aux,
				   const struct hr_aux_ring *ring,
				   const struct hr_aux_buffer *buffer, uint64_t size, size_t *loss)
{
	uint64_t done = 0;

	for (; *loss < aux->fragments.count; ++*loss) {
		const struct hr_aux_fragment *fragment = &aux->fragments.items[*loss];
		uint64_t end = fragment->ring_offset + fragment->size;

		if (!belongs_to(fragment, ring) || end < buffer->ring_offset + done)
			continue;
		if (end - buffer->ring_offset > size)
			break;
		HR_TRY(add_extent(plan, buffer, done, end - buffer->ring_offset));
		done = end - buffer->ring_offset;
		if (plan->joint == HR_PT_JOINED || plan->joint == HR_PT_HOLE)
			plan->joint = HR_PT_TRUNCATED;
	}
	return add_extent(plan, buffer, done, size);
}

static struct hr_error *plan_stream(struct plan *plan, const struct hr_aux *aux,
				    const struct hr_aux_ring *ring)
{
	size_t loss = 0;

	for (size_t i = 0; i < ring->buffers.count; i++) {
		const struct hr_aux_buffer *buffer = &ring->buffers.items[i];
		bool last = i + 1 == ring->buffers.count;
		int64_t beyond =
			last ? 0 : buffer[1].ring_offset - buffer->ring_offset - buffer->size;
		uint64_t padding = beyond < 0 && beyond >= -MAX_PADDING ? -beyond : 0;

		padding = HR_MIN(padding, buffer->size);
		HR_TRY(add_buffer(plan, aux, ring, buffer, buffer->size - padding, &loss));
		plan->offset += padding;
		if (beyond > 0 && plan->joint == HR_PT_JOINED)
			plan->joint = HR_PT_HOLE;
	}
	return NULL;
}

/* Where `next` goes on from the end of `previous`; zero if it does not hold that end. */
static size_t find_overlap(const struct hr_buf *previous, const struct hr_buf *next)
{
	const uint8_t *data = (const uint8_t *)previous->data;
	size_t size = previous->size, mark = size;

	for (size_t at = 0; (at = hr_pt_find_psb(data, size, at)) + MIN_FINGERPRINT <= size;
	     at += HR_PT_PSB_SIZE)
		mark = at;
	if (mark == size || !next->size)
		return 0;

	const char *found = memmem(next->data, next->size, data + mark, size - mark);

	return found ? found - next->data + size - mark : 0;
}

static struct hr_error *plan_snapshots(struct plan *plan, const struct hr_aux *aux,
				       const struct hr_aux_ring *ring)
{
	HR_AUTO_BUF struct hr_buf previous = { 0 };
	size_t zeros = 0;

	HR_VEC_FOR_EACH(buffer, &ring->buffers) {
		HR_AUTO_BUF struct hr_buf next = { 0 };
		char *data = HR_OR_NOMEM(hr_buf_reserve(&next, buffer->size));

		HR_TRY(hr_reader_read_at(aux->reader, buffer->file_offset, data, buffer->size));
		next.size = buffer->size;

		size_t repeated = find_overlap(&previous, &next);

		if (!repeated) {
			plan->joint = HR_PT_NEW_SNAPSHOT;
		} else if (plan->extents->list.count) {
			/* Its last zeros may have been padding: this snapshot tells. */
			struct hr_pt_extent *last =
				&plan->extents->list.items[plan->extents->list.count - 1];
			size_t doubtful = HR_MIN(zeros, last->size);

			last->size -= doubtful;
			plan->start -= doubtful;
			plan->offset -= doubtful;
			repeated += zeros - doubtful;
		}
		HR_TRY(add_extent(plan, buffer, repeated, next.size));
		for (zeros = 0; zeros < MAX_PADDING && next.size && !data[next.size - 1]; zeros++)
			next.size--;
		hr_buf_deinit(&previous);
		previous = next;
		next = (struct hr_buf){ 0 };
	}
	return NULL;
}

struct hr_error *hr_pt_plan_extents(const struct hr_aux *aux, const struct hr_aux_ring *ring,
				    bool snapshots, struct hr_pt_extents *extents)
{
	struct plan plan = { .extents = extents, .joint = HR_PT_NEW_SNAPSHOT };

	return (snapshots ? plan_snapshots : plan_stream)(&plan, aux, ring);
}

uint64_t hr_pt_extents_offset(const struct hr_pt_extents *extents, uint64_t position)
{
	const struct hr_pt_extent *list = extents->list.items;
	size_t low = 0, high = extents->list.count;

	if (!high)
		return position;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(list[middle].start <= position ? &low : &high) = middle;
	}
	return list[low].offset + position - list[low].start;
}
