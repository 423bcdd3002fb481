/*
 * Reads a BPF ring buffer. The kernel sends a wake-up for a record only if the reader has caught up
 * with it, so telling the kernel of our progress in large steps is what keeps wake-ups rare.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "hooks/events/buffer.h"

enum {
	STEPS = 16,
	FIRST_MAPPED = 256 << 10,
	OVERWRITES = 1 << 19, /* BPF_F_RB_OVERWRITE, from Linux 6.19 */
	/* Of the kernel's positions, the third is that of the oldest record that is still whole. */
	OLDEST = 2,
};

struct ring {
	struct hr_buffer buffer;
	size_t page;
	unsigned long *consumer;
	const unsigned long *producer; /* its page is followed by the data */
	size_t mapped;		       /* of the data */
	unsigned long position, limit;
	bool watched;
};

static struct hr_error *watch(struct hr_buffer *buffer, int epoll)
{
	struct ring *ring = (struct ring *)buffer;
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT };

	if (epoll_ctl(epoll, ring->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, buffer->map->fd,
		      &event))
		return hr_error_errno(errno, "cannot wait for the map '%s'", buffer->map->name);
	ring->watched = true;
	return NULL;
}

/* In a ring that overwrites, what has been read counts only if the kernel has not passed it since.
 */
static bool was_overtaken(struct ring *ring)
{
	unsigned long oldest;

	if (HR_LIKELY(!(ring->buffer.map->flags & OVERWRITES)))
		return false;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	oldest = __atomic_load_n(&ring->producer[OLDEST], __ATOMIC_ACQUIRE);
	if (oldest <= ring->position)
		return false;
	ring->buffer.overwritten += oldest - ring->position;
	ring->position = oldest;
	ring->limit = HR_MAX(ring->limit, oldest);
	return true;
}

static bool map_data(struct ring *ring, size_t size)
{
	if (mmap((void *)ring->producer, ring->page + size, PROT_READ, MAP_SHARED | MAP_FIXED,
		 ring->buffer.map->fd, (off_t)ring->page) == MAP_FAILED)
		return false;
	ring->mapped = size;
	return true;
}

/* Mapping a large ring takes a millisecond, and most runs use only its start. */
static size_t begin(struct hr_buffer *buffer)
{
	struct ring *ring = (struct ring *)buffer;
	unsigned long limit = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);

	if (limit <= ring->mapped || ring->mapped == buffer->size || map_data(ring, buffer->size))
		ring->limit = limit;
	return ring->limit - ring->position;
}

static void end(struct hr_buffer *buffer)
{
	struct ring *ring = (struct ring *)buffer;

	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_SEQ_CST);
}

static const char *data_at(const struct ring *ring, unsigned long position)
{
	return (const char *)ring->producer + ring->page + (position & (ring->buffer.size - 1));
}

/* The kernel offers the data twice in a row, but mapping the second takes milliseconds. */
static void copy_out(const struct ring *ring, unsigned long position, size_t size,
		     struct hr_buf *record)
{
	size_t until_end = ring->buffer.size - (position & (ring->buffer.size - 1));

	hr_buf_add(record, data_at(ring, position), HR_MIN(size, until_end));
	if (size > until_end)
		hr_buf_add(record, data_at(ring, 0), size - until_end);
}

static bool next(struct hr_buffer *buffer, struct hr_buf *record)
{
	struct ring *ring = (struct ring *)buffer;

	while (ring->position != ring->limit) {
		uint32_t header = __atomic_load_n((const uint32_t *)data_at(ring, ring->position),
						  __ATOMIC_ACQUIRE);
		uint32_t size = header & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
		bool wanted = !(header & BPF_RINGBUF_DISCARD_BIT);
		size_t before = record->size;

		if (was_overtaken(ring))
			continue;
		if (header & BPF_RINGBUF_BUSY_BIT)
			break;
		if (wanted)
			copy_out(ring, ring->position + BPF_RINGBUF_HDR_SZ, size, record);
		if (was_overtaken(ring)) {
			record->size = before;
			continue;
		}
		ring->position += HR_ALIGN_UP(size + BPF_RINGBUF_HDR_SZ, 8);
		if (ring->position - *ring->consumer >= buffer->size / STEPS)
			end(buffer);
		if (wanted)
			return true;
	}
	return false;
}

static void close_ring(struct hr_buffer *buffer)
{
	struct ring *ring = (struct ring *)buffer;

	if (ring->consumer != MAP_FAILED)
		munmap(ring->consumer, ring->page);
	if (ring->producer != MAP_FAILED)
		munmap((void *)ring->producer, ring->page + buffer->size);
	free(ring);
}

struct hr_error *hr_ring_buffer_open(const struct hr_map *map, struct hr_buffer **buffer)
{
	static const struct hr_buffer_ops ops = { watch, begin, next, end, NULL, close_ring };
	struct ring *ring = HR_OR_NOMEM(calloc(1, sizeof(*ring)));

	*buffer = &ring->buffer;
	ring->buffer = (struct hr_buffer){ &ops, map, .size = map->max_entries };
	ring->page = sysconf(_SC_PAGESIZE);
	ring->consumer = mmap(NULL, ring->page, PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
	/* The addresses are taken now, so that no limit on them can stop the reading later. */
	ring->producer = mmap(NULL, ring->page + map->max_entries, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (ring->consumer == MAP_FAILED || ring->producer == MAP_FAILED ||
	    !map_data(ring, map->flags & OVERWRITES
				    ? map->max_entries
				    : HR_MIN(map->max_entries, (uint32_t)FIRST_MAPPED)))
		return hr_error_errno(errno, "cannot map the ring buffer '%s'", map->name);
	ring->position = ring->limit = *ring->consumer;
	return NULL;
}
