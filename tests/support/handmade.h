/* Recordings laid out byte by byte, apart from the product's writer, for tests of the reader. */
#pragma once

#include "base/buf.h"
#include "trace/perfdata/format.h"

/* The one event is cpu-clock, with ip, tid, time, cpu, period and a call chain. */
struct perf_event_attr handmade_attr(void);

/* These append one record to `data`. A task's pid is its tid. */
void handmade_record(struct hr_buf *data, uint32_t type, uint16_t misc, const void *body,
		     size_t size);
/* The first address of the chain is the ip; all are user addresses. */
void handmade_sample(struct hr_buf *data, uint32_t tid, uint64_t time, const uint64_t *chain,
		     size_t depth);
void handmade_comm(struct hr_buf *data, uint32_t tid, uint64_t time, const char *name);
/* Names 256 bytes of the task's code, as a JIT does. */
void handmade_function(struct hr_buf *data, uint32_t tid, uint64_t address, const char *name);
void handmade_lost(struct hr_buf *data, uint64_t time, uint64_t count);
/* Appends `records` as one zstd stream, cut into records of `type` with `chunk` bytes each. */
void handmade_compressed(struct hr_buf *data, uint32_t type, const struct hr_buf *records,
			 size_t chunk);

/* These append what precedes `data_size` bytes of records. */
void handmade_pipe_start(struct hr_buf *out, const struct perf_event_attr *attr);
void handmade_file_start(struct hr_buf *out, const struct perf_event_attr *attr,
			 uint64_t data_size);

/* Puts bytes in a file that has no name, and returns a path to it. Both last until the next call.
 */
const char *handmade_path(const void *data, size_t size);
