#include "base/buf.h"

bool hr_buf_grow(struct hr_buf *buf, size_t more)
{
	size_t capacity = HR_MAX(buf->size + more + 1, HR_MAX(buf->capacity * 2, (size_t)64));
	char *data = more < SIZE_MAX / 4 ? realloc(buf->data, capacity) : NULL;

	if (!data) {
		buf->failed = true;
		return false;
	}
	buf->data = data;
	buf->capacity = capacity;
	return true;
}

void hr_buf_deinit(struct hr_buf *buf)
{
	free(buf->data);
	*buf = (struct hr_buf){ 0 };
}

void hr_buf_fill(struct hr_buf *buf, char c, size_t count)
{
	char *end = hr_buf_reserve(buf, count);

	if (end) {
		memset(end, c, count);
		buf->size += count;
	}
}

void hr_buf_vprintf(struct hr_buf *buf, const char *format, va_list args)
{
	size_t wanted = 128;

	for (char *end; (end = hr_buf_reserve(buf, wanted));) {
		size_t room = buf->capacity - buf->size;
		va_list copy;
		int length;

		va_copy(copy, args);
		length = vsnprintf(end, room, format, copy);
		va_end(copy);
		if (length < 0) {
			buf->failed = true;
			return;
		}
		if ((size_t)length < room) {
			buf->size += length;
			return;
		}
		wanted = length;
	}
}

void hr_buf_printf(struct hr_buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	hr_buf_vprintf(buf, format, args);
	va_end(args);
}

const char *hr_buf_str(struct hr_buf *buf)
{
	char *end = hr_buf_reserve(buf, 0);

	if (buf->failed)
		return "";
	*end = '\0';
	return buf->data;
}

char *hr_buf_take(struct hr_buf *buf)
{
	char *text;

	hr_buf_str(buf);
	text = buf->failed ? NULL : HR_TAKE(buf->data);
	hr_buf_deinit(buf);
	return text;
}
