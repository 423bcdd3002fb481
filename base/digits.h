/* Numbers and padded text for hot paths, where printf would take most of the time. */
#pragma once

#include <endian.h>

#include "base/buf.h"

enum {
	HR_FIELD_SLACK = 16
};

/* Writes backwards from `end`. */
static inline void hr_hex_before(char *end, uint64_t value)
{
	do
		*--end = "0123456789abcdef"[value & 15];
	while (value >>= 4);
}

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
	size_t zeros = __builtin_ctzll(digits | 1ull << 56) / 8;
	char *end = hr_buf_add_field(buf, HR_MAX(width, 8 - zeros), fill);

	digits = htole64((digits | 0x3030303030303030) >> 8 * zeros);
	if (end)
		memcpy(end - (8 - zeros), &digits, sizeof(digits));
}

/* As "%*lx", or "%0*lx". */
static inline void hr_buf_add_hex(struct hr_buf *buf, uint64_t value, size_t width, char fill)
{
	size_t count = 16 - __builtin_clzll(value | 1) / 4;
	char *end = hr_buf_add_field(buf, HR_MAX(width, count), fill);

	if (end)
		hr_hex_before(end, value);
}

/* Adds spaces until what follows offset `start` is `width` long. */
static inline void hr_buf_pad_from(struct hr_buf *buf, size_t start, size_t width)
{
	if (buf->size - start < width)
		hr_buf_fill(buf, ' ', width - (buf->size - start));
}
