/* Small macros that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HR_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define HR_ARRAY_FOR_EACH(item, array)                                                             \
	for (__typeof__(&(array)[0]) item = (array); item < (array) + HR_ARRAY_SIZE(array); item++)
#define HR_MIN(a, b)                                                                               \
	({                                                                                         \
		__auto_type min_a_ = (a);                                                          \
		__auto_type min_b_ = (b);                                                          \
		min_a_ < min_b_ ? min_a_ : min_b_;                                                 \
	})
#define HR_MAX(a, b)                                                                               \
	({                                                                                         \
		__auto_type max_a_ = (a);                                                          \
		__auto_type max_b_ = (b);                                                          \
		max_a_ > max_b_ ? max_a_ : max_b_;                                                 \
	})
#define HR_ALIGN_UP(value, to) (((value) + (to) - 1) / (to) * (to))
/* Negative, zero or positive, as qsort wants it. */
#define HR_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define HR_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define HR_MUST_USE __attribute__((warn_unused_result))
#define HR_UNUSED __attribute__((unused))
#define HR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
