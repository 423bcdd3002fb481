/*
 * A growing run of bytes or text. A failed allocation sticks, so a writer adds freely and checks
 * once. A zeroed struct is empty.
 */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/error.h"

struct hr_buf {
	char *data;
	size_t size;
	size_t capacity;
	bool failed;
};

bool hr_buf_grow(struct hr_buf *buf, size_t more);
void hr_buf_deinit(struct hr_buf *buf);
#define HR_AUTO_BUF HR_CLEANUP(hr_buf_deinit)

/* Room for `more` bytes and a NUL at the end, not yet counted in `size`; NULL without memory. */
static inline char *hr_buf_reserve(struct hr_buf *buf, size_t more)
{
	if (HR_UNLIKELY(buf->capacity - buf->size <= more) && !hr_buf_grow(buf, more))
		return NULL;
	return buf->data + buf->size;
}

static inline void hr_buf_add(struct hr_buf *buf, const void *data, size_t size)
{
	char *end = hr_buf_reserve(buf, size);

	if (end && size) {
		memcpy(end, data, size);
		buf->size += size;
	}
}

static inline void hr_buf_add_str(struct hr_buf *buf, const char *text)
{
	hr_buf_add(buf, text, strlen(text));
}

static inline void hr_buf_add_char(struct hr_buf *buf, char c)
{
	hr_buf_add(buf, &c, 1);
}

/* Numbers in the host's byte order. */
static inline void hr_buf_add_u32(struct hr_buf *buf, uint32_t value)
{
	hr_buf_add(buf, &value, sizeof(value));
}

static inline void hr_buf_add_u64(struct hr_buf *buf, uint64_t value)
{
	hr_buf_add(buf, &value, sizeof(value));
}

void hr_buf_fill(struct hr_buf *buf, char c, size_t count);
HR_PRINTF(2, 3) void hr_buf_printf(struct hr_buf *buf, const char *format, ...);
HR_PRINTF(2, 0) void hr_buf_vprintf(struct hr_buf *buf, const char *format, va_list args);

/* The content as a C string, valid until the next change; "" after a failure. */
const char *hr_buf_str(struct hr_buf *buf);
/* Hands the content, NUL-terminated, to the caller and empties `buf`; NULL after a failure. */
char *hr_buf_take(struct hr_buf *buf);

HR_MUST_USE static inline struct hr_error *hr_buf_check(const struct hr_buf *buf)
{
	return buf->failed ? hr_error_nomem() : NULL;
}
