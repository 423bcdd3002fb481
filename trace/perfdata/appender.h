/*
 * The writer's way to the disk. A perf.data file keeps its table of features right after its data,
 * so new data must overwrite the table. The appender writes everything else first, the new table
 * included, and only then the bytes that replace the old table, and the header. A full disk thus
 * leaves the file as it was, and so does SIGKILL, but for the instant between those two writes.
 *
 * Calls return 0 or a negative errno value.
 */
#pragma once

#include "base/buf.h"
#include "trace/perfdata/format.h"

struct hr_appender {
	int fd;
	bool pipe;
	struct hr_file_header header;
	struct hr_buf table;   /* empty for a pipe */
	struct hr_buf pending; /* callers add to it; at a commit it ends with a whole record */
	uint64_t spilled;      /* written since the last commit, and no longer in `pending` */
};

/* The offset that the next byte added to `pending` will have. */
static inline uint64_t hr_appender_position(const struct hr_appender *appender)
{
	return appender->header.data.offset + appender->header.data.size + appender->spilled +
	       appender->pending.size;
}

/* Frees memory in the middle of a large payload. Nothing becomes part of the file yet. */
int hr_appender_spill(struct hr_appender *appender);
/* Makes all that was added a part of the file; on a full disk, as many records as fit. */
int hr_appender_commit(struct hr_appender *appender);

int hr_pwrite_all(int fd, const void *data, size_t size, uint64_t offset);
