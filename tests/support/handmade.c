#include "tests/support/handmade.h"

#include <sys/mman.h>
#include <zstd.h>

#include "base/file.h"

struct perf_event_attr handmade_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER7,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		.sample_id_all = 1,
		.exclude_guest = 1,
	};
}

static void add_header(struct hr_buf *data, uint32_t type, uint16_t misc, size_t body_size)
{
	struct perf_event_header header = { type, misc, sizeof(header) + body_size };

	hr_buf_add(data, &header, sizeof(header));
}

void handmade_record(struct hr_buf *data, uint32_t type, uint16_t misc, const void *body,
		     size_t size)
{
	add_header(data, type, misc, size);
	hr_buf_add(data, body, size);
}

static uint64_t task_word(uint32_t tid)
{
	return (uint64_t)tid << 32 | tid;
}

void handmade_sample(struct hr_buf *data, uint32_t tid, uint64_t time, const uint64_t *chain,
		     size_t depth)
{
	const uint64_t words[] = { chain[0],  task_word(tid),	time, tid % 4, 1000,
				   depth + 1, PERF_CONTEXT_USER };

	add_header(data, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		   sizeof(words) + depth * sizeof(*chain));
	hr_buf_add(data, words, sizeof(words));
	hr_buf_add(data, chain, depth * sizeof(*chain));
}

/* Words, perhaps a name, and the fields that end every record of the kernel's. */
static void add_side_band(struct hr_buf *data, uint32_t type, const uint64_t *words, size_t count,
			  const char *name, uint32_t tid, uint64_t time)
{
	const uint64_t trailer[] = { task_word(tid), time, 0 };
	size_t length = name ? strlen(name) : 0, room = name ? HR_ALIGN_UP(length + 1, 8) : 0;

	add_header(data, type, PERF_RECORD_MISC_USER,
		   count * sizeof(*words) + room + sizeof(trailer));
	hr_buf_add(data, words, count * sizeof(*words));
	hr_buf_add(data, name, length);
	hr_buf_fill(data, 0, room - length);
	hr_buf_add(data, trailer, sizeof(trailer));
}

void handmade_comm(struct hr_buf *data, uint32_t tid, uint64_t time, const char *name)
{
	add_side_band(data, PERF_RECORD_COMM, (uint64_t[]){ task_word(tid) }, 1, name, tid, time);
}

void handmade_function(struct hr_buf *data, uint32_t tid, uint64_t address, const char *name)
{
	const uint64_t words[] = { address, (uint64_t)PERF_RECORD_KSYMBOL_TYPE_OOL << 32 | 256 };

	add_side_band(data, PERF_RECORD_KSYMBOL, words, 2, name, tid, 0);
}

void handmade_lost(struct hr_buf *data, uint64_t time, uint64_t count)
{
	add_side_band(data, PERF_RECORD_LOST, (uint64_t[]){ 0, count }, 2, NULL, 0, time);
}

void handmade_compressed(struct hr_buf *data, uint32_t type, const struct hr_buf *records,
			 size_t chunk)
{
	size_t room = ZSTD_compressBound(records->size);
	HR_AUTO_FREE char *packed = malloc(room);
	size_t size = ZSTD_compress(packed, room, records->data, records->size, 1);

	for (size_t at = 0; at < size; at += chunk) {
		size_t part = HR_MIN(chunk, size - at);
		size_t padded = type == HR_RECORD_COMPRESSED2 ? HR_ALIGN_UP(part, 8) : part;

		add_header(data, type, 0, padded + (type == HR_RECORD_COMPRESSED2 ? 8 : 0));
		if (type == HR_RECORD_COMPRESSED2)
			hr_buf_add_u64(data, part);
		hr_buf_add(data, packed + at, part);
		hr_buf_fill(data, 0, padded - part);
	}
}

static void add_attr(struct hr_buf *out, const struct perf_event_attr *attr)
{
	size_t known = HR_MIN((size_t)attr->size, sizeof(*attr));

	hr_buf_add(out, attr, known);
	hr_buf_fill(out, 0, attr->size - known);
}

void handmade_pipe_start(struct hr_buf *out, const struct perf_event_attr *attr)
{
	hr_buf_add_u64(out, HR_PERF_MAGIC);
	hr_buf_add_u64(out, HR_PIPE_HEADER_SIZE);
	add_header(out, HR_RECORD_HEADER_ATTR, 0, attr->size);
	add_attr(out, attr);
}

void handmade_file_start(struct hr_buf *out, const struct perf_event_attr *attr, uint64_t data_size)
{
	uint64_t entry = attr->size + sizeof(struct hr_file_section);
	struct hr_file_header header = {
		.magic = HR_PERF_MAGIC,
		.size = sizeof(header),
		.attr_size = entry,
		.attrs = { sizeof(header), entry },
		.data = { sizeof(header) + entry, data_size },
	};

	hr_buf_add(out, &header, sizeof(header));
	add_attr(out, attr);
	hr_buf_fill(out, 0, sizeof(struct hr_file_section));
}

const char *handmade_path(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;

	hr_close_ptr(&fd);
	fd = memfd_create("recording", MFD_CLOEXEC);
	if (fd < 0 || hr_write_all(fd, data, size))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

/* libtraceevent keeps a few bytes of a format that it cannot parse, or when it faults. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libtraceevent\n";
}
