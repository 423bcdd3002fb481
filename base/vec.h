/* A growing array of any type. A zeroed one is empty; growth moves the items. */
#pragma once

#include <string.h>

#include "base/error.h"

#define HR_VEC(type)                                                                               \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Appends a zeroed item and yields its address, or NULL without memory. */
#define HR_VEC_ADD(vec)                                                                            \
	((__typeof__((vec)->items))hr_vec_add(&(vec)->items, &(vec)->count, &(vec)->capacity,      \
					      sizeof(*(vec)->items)))

/* Appends a value, or returns an out-of-memory error from the calling function. */
#define HR_VEC_PUSH(vec, ...)                                                                      \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                 \
		*HR_OR_NOMEM(HR_VEC_ADD(vec)) = pushed_;                                           \
	} while (0)

/* Spares a large vector the copying as it grows. Only a hint, so it cannot fail. */
#define HR_VEC_EXPECT(vec, count)                                                                  \
	((void)hr_vec_grow(&(vec)->items, &(vec)->capacity, sizeof(*(vec)->items), count))

#define HR_VEC_FOR_EACH(item, vec)                                                                 \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define HR_VEC_SORT(vec, compare)                                                                  \
	do {                                                                                       \
		if ((vec)->count)                                                                  \
			qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare);         \
	} while (0)

#define HR_VEC_DEINIT(vec)                                                                         \
	(free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `items` is the first member, so freeing it is all that a vector's clean-up needs. */
#define HR_AUTO_VEC HR_CLEANUP(hr_free_ptr)

bool hr_vec_grow(void *items, size_t *capacity, size_t item_size, size_t least);

static inline void *hr_vec_add(void *items, size_t *count, size_t *capacity, size_t item_size)
{
	char *array;

	if (HR_UNLIKELY(*count == *capacity) && !hr_vec_grow(items, capacity, item_size, 0))
		return NULL;
	memcpy(&array, items, sizeof(array));
	return memset(array + (*count)++ * item_size, 0, item_size);
}
