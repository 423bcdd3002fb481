#include "trace/symbols/live_events.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/cpus.h"
#include "base/file.h"
#include "trace/symbols/state.h"

enum {
	RING_SIZE = 128 * 1024
};

struct ring {
	int cpu;
	int fd; /* -1 until something is followed */
	struct perf_event_mmap_page *page;
};

struct hr_live_events {
	struct perf_event_attr attr;
	struct hr_event_set set;
	HR_VEC(struct ring) rings;
	HR_VEC(int) descriptors;
	int epoll, interrupt;
	bool warned;
	uint64_t record[(UINT16_MAX + 1) / 8];
};

HR_DEFINE_CLEANUP(struct hr_live_events, hr_live_events_destroy)

static struct hr_error *watch(struct hr_live_events *events, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	if (fd < 0 || epoll_ctl(events->epoll, EPOLL_CTL_ADD, fd, &wanted))
		return hr_error_errno(errno, "cannot wait for side-band events");
	return NULL;
}

struct hr_error *hr_live_events_create(struct hr_live_events **out)
{
	HR_CLEANUP(hr_live_events_destroy_ptr)
	struct hr_live_events *events = HR_OR_NOMEM(calloc(1, sizeof(*events)));
	struct hr_cpus cpus;

	events->attr = (struct perf_event_attr){
		.size = sizeof(events->attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.comm = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = RING_SIZE / 8,
	};
	events->epoll = epoll_create1(EPOLL_CLOEXEC);
	events->interrupt = eventfd(0, EFD_CLOEXEC);
	HR_TRY(watch(events, events->interrupt));
	HR_TRY(hr_event_set_add(&events->set, &events->attr, "dummy", NULL));
	HR_TRY(hr_cpus_online(&cpus));
	HR_CPUS_FOR_EACH(cpu, &cpus)
		HR_VEC_PUSH(&events->rings, (struct ring){ .cpu = cpu, .fd = -1 });
	*out = HR_TAKE(events);
	return NULL;
}

void hr_live_events_destroy(struct hr_live_events *events)
{
	if (!events)
		return;
	HR_VEC_FOR_EACH(ring, &events->rings)
		if (ring->page)
			munmap(ring->page, getpagesize() + RING_SIZE);
	HR_VEC_FOR_EACH(fd, &events->descriptors)
		close(*fd);
	hr_close_ptr(&events->epoll);
	hr_close_ptr(&events->interrupt);
	HR_VEC_DEINIT(&events->rings);
	HR_VEC_DEINIT(&events->descriptors);
	hr_event_set_deinit(&events->set);
	free(events);
}

static int open_event(struct perf_event_attr *attr, int32_t tid, int cpu)
{
	attr->inherit = tid >= 0;
	for (;;) {
		int fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0 || errno != EINVAL || !attr->build_id)
			return fd;
		attr->build_id = 0; /* before Linux 5.12 */
	}
}

static struct hr_error *attach(struct ring *ring, int fd)
{
	if (ring->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)
			       ? hr_error_errno(errno, "cannot share a side-band ring")
			       : NULL;

	void *page =
		mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return hr_error_errno(errno, "cannot map a side-band ring");
	ring->page = page;
	ring->fd = fd;
	return NULL;
}

struct hr_error *hr_live_events_follow(struct hr_live_events *events, int32_t tid)
{
	HR_VEC_FOR_EACH(ring, &events->rings) {
		HR_AUTO_CLOSE int opened = open_event(&events->attr, tid, ring->cpu);

		if (opened < 0)
			return errno == ESRCH
				       ? NULL
				       : hr_error_errno(errno, "cannot follow processes' mappings");
		HR_VEC_PUSH(&events->descriptors, opened);

		int fd = HR_TAKE_FD(opened);

		HR_TRY(attach(ring, fd));
		HR_TRY(watch(events, fd));
	}
	return NULL;
}

/* Everything in a ring is made of aligned words, so a word never wraps. */
static uint64_t word_at(const struct ring *ring, uint64_t offset)
{
	const uint64_t *words = (const void *)((const char *)ring->page + ring->page->data_offset);

	return words[(ring->page->data_tail + offset) % RING_SIZE / 8];
}

/* The size of the next record, 0 if there is none. Its last word is its time. */
static size_t peek(const struct ring *ring, uint64_t *time)
{
	if (!ring->page ||
	    __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) == ring->page->data_tail)
		return 0;

	union {
		uint64_t word;
		struct perf_event_header header;
	} first = { word_at(ring, 0) };

	*time = word_at(ring, first.header.size - 8);
	return first.header.size;
}

static struct hr_error *feed_next(struct hr_live_events *events, struct ring *ring,
				  struct hr_machine *machine)
{
	struct hr_record record;
	uint64_t time;
	size_t size = peek(ring, &time);

	for (size_t i = 0; i < size / 8; i++)
		events->record[i] = word_at(ring, 8 * i);
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size, __ATOMIC_RELEASE);
	HR_TRY(hr_record_parse(&events->set, events->record, size, &record));
	if (record.type == PERF_RECORD_LOST && !events->warned) {
		hr_warn(machine->options.log,
			"processes started too fast to follow; some user addresses may lack names");
		events->warned = true;
	}
	return hr_machine_feed(machine, &record);
}

struct hr_error *hr_live_events_drain(struct hr_live_events *events, struct hr_machine *machine)
{
	for (uint64_t now = hr_now_ns();;) {
		struct ring *oldest = NULL;
		uint64_t time, oldest_time = now;

		HR_VEC_FOR_EACH(ring, &events->rings) {
			if (peek(ring, &time) && time <= oldest_time) {
				oldest = ring;
				oldest_time = time;
			}
		}
		if (!oldest)
			return NULL;
		HR_TRY(feed_next(events, oldest, machine));
	}
}

bool hr_live_events_wait(struct hr_live_events *events)
{
	struct epoll_event ready;

	return epoll_wait(events->epoll, &ready, 1, -1) == 1 ? ready.data.fd != events->interrupt
							     : errno == EINTR;
}

void hr_live_events_interrupt(struct hr_live_events *events)
{
	eventfd_write(events->interrupt, 1);
}
