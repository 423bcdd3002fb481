/*
 * The bounds-checked reader for all foreign bytes. A read past the end gives zero or NULL and sets
 * `failed` for good, so a parser reads a whole structure and checks once.
 */
#pragma once

#include <string.h>

#include "base/util.h"

struct hr_cursor {
	const uint8_t *start;
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct hr_cursor hr_cursor_of(const void *data, size_t size)
{
	const uint8_t *start = data;

	return (struct hr_cursor){ start, start, size ? start + size : start, false };
}

static inline size_t hr_cursor_left(const struct hr_cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline size_t hr_cursor_offset(const struct hr_cursor *cursor)
{
	return cursor->at - cursor->start;
}

/* The next `size` bytes, which may be unaligned. */
static inline const void *hr_cursor_bytes(struct hr_cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (HR_UNLIKELY(cursor->failed || size > hr_cursor_left(cursor))) {
		cursor->failed = true;
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

/* The next `count` items, with the product checked for overflow. */
static inline const void *hr_cursor_array(struct hr_cursor *cursor, uint64_t count,
					  size_t item_size)
{
	uint64_t size;

	return hr_cursor_bytes(cursor,
			       __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A cursor over the next `size` bytes; it has failed if they are not there. */
static inline struct hr_cursor hr_cursor_sub(struct hr_cursor *cursor, uint64_t size)
{
	const void *bytes = hr_cursor_bytes(cursor, size);

	return cursor->failed ? (struct hr_cursor){ .failed = true } : hr_cursor_of(bytes, size);
}

static inline void hr_cursor_read(struct hr_cursor *cursor, void *out, size_t size)
{
	const void *bytes = hr_cursor_bytes(cursor, size);

	if (HR_LIKELY(bytes))
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

/* hr_cursor_u8() to hr_cursor_u64() read in the host's byte order. */
#define HR_CURSOR_NUMBER(bits)                                                                     \
	static inline uint##bits##_t hr_cursor_u##bits(struct hr_cursor *cursor)                   \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		hr_cursor_read(cursor, &value, sizeof(value));                                     \
		return value;                                                                      \
	}
HR_CURSOR_NUMBER(8)
HR_CURSOR_NUMBER(16)
HR_CURSOR_NUMBER(32)
HR_CURSOR_NUMBER(64)

static inline uint64_t hr_cursor_leb128(struct hr_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64;) {
		uint8_t byte = hr_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
		if (byte < 0x80)
			return is_signed && byte & 0x40 && shift < 64 ? value | ~0ull << shift
								      : value;
	}
	return value;
}

/* A string whose NUL lies inside the bounds. */
static inline const char *hr_cursor_string(struct hr_cursor *cursor)
{
	size_t left = hr_cursor_left(cursor);

	return hr_cursor_bytes(cursor, (left ? strnlen((const char *)cursor->at, left) : 0) + 1);
}
