#include "base/vec.h"

#include <string.h>

void *hr_vec_add(void *items, size_t *count, size_t *capacity, size_t item_size)
{
	char *array;

	memcpy(&array, items, sizeof(array));
	if (*count == *capacity) {
		size_t wanted = *capacity ? *capacity * 2 : 8;

		array = reallocarray(array, wanted, item_size);
		if (!array)
			return NULL;
		memcpy(items, &array, sizeof(array));
		*capacity = wanted;
	}
	return memset(array + (*count)++ * item_size, 0, item_size);
}
