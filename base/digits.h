/* Numbers and padded text for hot paths, where printf would take most of the time. */
#pragma once

#include <endian.h>

#include "base/buf.h"

enum {
	HR_FIELD_SLACK = 16,
	HR_STRIDE = 64,
};

/* Adds a field of `fill`, and gives its end, or NULL. The slack after it may be overwritten. */
static inline char *hr_buf_add_field(struct hr_buf *buf, size_t width, char fill)
{
	char *start = hr_buf_reserve(buf, width + HR_FIELD_SLACK);

	if (!start)
		return NULL;
	memset(start, fill, HR_FIELD_SLACK);
	if (HR_UNLIKELY(width > HR_FIELD_SLACK))
		memset(start, fill, width);
	buf->size += width;
	return start + width;
}

/* Text with `fill` before it, up to `width`. */
static inline void hr_buf_add_aligned(struct hr_buf *buf, const char *text, size_t size,
				      size_t width, char fill)
{
	char *end = hr_buf_add_field(buf, HR_MAX(width, size), fill);

	if (end)
		memcpy(end - size, text, size);
}

/* A digit in each byte, the first in the lowest. Each step halves all the groups at once. */
static inline uint64_t hr_eight_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;

	return tens | (twos - tens * 10) << 8;
}

/* Writes the last `count` of those, and up to 8 bytes in all. Gives their end. */
static inline char *hr_put_digits(char *at, uint64_t digits, size_t count)
{
	digits = htole64((digits | 0x3030303030303030) >> 8 * (8 - count));
	memcpy(at, &digits, sizeof(digits));
	return at + count;
}

/* As "%*lu", or "%0*lu" if `fill` is '0'. */
static inline void hr_buf_add_decimal(struct hr_buf *buf, uint64_t value, size_t width, char fill)
{
	if (HR_UNLIKELY(value >= 100000000)) {
		hr_buf_add_decimal(buf, value / 100000000, HR_MAX(width, (size_t)8) - 8, fill);
		value %= 100000000;
		width = 8;
		fill = '0';
	}

	uint64_t digits = hr_eight_digits(value);
	size_t count = 8 - __builtin_ctzll(digits | 1ull << 56) / 8;
	char *end = hr_buf_add_field(buf, HR_MAX(width, count), fill);

	if (end)
		hr_put_digits(end - count, digits, count);
}

static inline size_t hr_hex_length(uint64_t value)
{
	return 16 - __builtin_clzll(value | 1) / 4;
}

/* Writes 16 bytes at once, of which the first `width` are `value`. It must fit. */
static inline void hr_put_hex(char *at, uint64_t value, size_t width, char fill)
{
	typedef uint8_t bytes __attribute__((vector_size(8)));
	typedef uint16_t digit_pairs __attribute__((vector_size(16)));
	typedef int8_t digits __attribute__((vector_size(16)));
	const digits places = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	digit_pairs pairs =
		__builtin_convertvector((bytes)htobe64(value << 4 * (16 - width)), digit_pairs);
	digits text = (digits)(pairs >> 4 | (pairs & 15) << 8);
	digits is_filled = places < (int8_t)(width - hr_hex_length(value));

	text += '0' + ((text > 9) & ('a' - '9' - 1));
	text = (text & ~is_filled) | ((int8_t)fill & is_filled);
	memcpy(at, &text, sizeof(text));
}

/* As "%*lx", or "%0*lx". */
static inline void hr_buf_add_hex(struct hr_buf *buf, uint64_t value, size_t width, char fill)
{
	width = HR_MAX(width, hr_hex_length(value));

	size_t count = HR_MIN(width, (size_t)16);
	char *end = hr_buf_add_field(buf, width, fill);

	if (end)
		hr_put_hex(end - count, value, count, fill);
}

/* For short texts of any size, where memcpy() mispredicts. Both sides need a stride to spare. */
static inline char *hr_put_strides(char *to, const char *from, size_t size)
{
	memcpy(to, from, HR_STRIDE);
	for (size_t at = HR_STRIDE; at < size; at += HR_STRIDE)
		memcpy(to + at, from + at, HR_STRIDE);
	return to + size;
}

/* For a buffer that is copied from. A page that is read before it is written would fault twice. */
static inline bool hr_buf_spare_stride(struct hr_buf *buf)
{
	char *end = hr_buf_reserve(buf, HR_STRIDE);

	if (end)
		memset(end, 0, HR_STRIDE);
	return !buf->failed;
}

static inline void hr_buf_add_strides(struct hr_buf *buf, const char *text, size_t size)
{
	char *end = hr_buf_reserve(buf, size + HR_STRIDE);

	if (end) {
		buf->size += size;
		hr_put_strides(end, text, size);
	}
}

/* Adds spaces until what follows offset `start` is `width` long. */
static inline void hr_buf_pad_from(struct hr_buf *buf, size_t start, size_t width)
{
	if (buf->size - start < width)
		hr_buf_fill(buf, ' ', width - (buf->size - start));
}
