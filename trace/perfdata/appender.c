#include "trace/perfdata/appender.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"

int hr_pwrite_all(int fd, const void *data, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, (const char *)data + done, size - done, offset + done);

		if (written > 0)
			done += written;
		else if (!written || errno != EINTR)
			return written ? -errno : -EIO;
	}
	return 0;
}

static uint64_t committed_end(const struct hr_appender *appender)
{
	return appender->header.data.offset + appender->header.data.size;
}

int hr_appender_spill(struct hr_appender *appender)
{
	struct hr_buf *pending = &appender->pending;
	size_t held = appender->table.size;
	int result;

	if (pending->failed)
		return -ENOMEM;
	if (pending->size <= held)
		return 0;
	if (appender->pipe)
		result = hr_write_all(appender->fd, pending->data, pending->size);
	else
		result = hr_pwrite_all(appender->fd, pending->data + held, pending->size - held,
				       committed_end(appender) + held + appender->spilled);
	if (!result) {
		appender->spilled += pending->size - held;
		pending->size = held;
	}
	return result;
}

static int commit_whole(struct hr_appender *appender)
{
	uint64_t start = committed_end(appender);
	struct hr_file_header header = appender->header;
	struct hr_buf *pending = &appender->pending;
	int result;

	header.data.size += appender->spilled + pending->size;
	hr_buf_add(pending, appender->table.data, appender->table.size);
	result = hr_appender_spill(appender);
	if (!result && !appender->pipe)
		result = hr_pwrite_all(appender->fd, pending->data, pending->size, start)
				 ?: hr_pwrite_all(appender->fd, &header, sizeof(header), 0);
	if (!result) {
		appender->header = header;
		appender->spilled = pending->size = 0;
	}
	return result;
}

/* How many of the first `size` pending bytes, in whole records, fit in what the file has got. */
static size_t records_that_fit(const struct hr_appender *appender, size_t size)
{
	uint64_t needed = committed_end(appender) + appender->table.size;
	struct perf_event_header record;
	struct stat status;
	size_t at = 0;

	if (appender->pipe || appender->spilled || fstat(appender->fd, &status))
		return 0;
	for (; at + sizeof(record) <= size; at += record.size) {
		memcpy(&record, appender->pending.data + at, sizeof(record));
		if (record.type == HR_RECORD_AUXTRACE || record.size > size - at ||
		    needed + at + record.size > (uint64_t)status.st_size)
			break;
	}
	return at;
}

int hr_appender_commit(struct hr_appender *appender)
{
	size_t size = appender->pending.size;
	int result = commit_whole(appender);

	if (result == -ENOSPC || result == -EDQUOT || result == -EFBIG) {
		appender->pending.size = records_that_fit(appender, size);
		if (appender->pending.size)
			commit_whole(appender);
	}
	return result;
}
