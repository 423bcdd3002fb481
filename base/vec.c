#include "base/vec.h"

bool hr_vec_grow(void *items, size_t *capacity, size_t item_size, size_t least)
{
	size_t wanted = HR_MAX(*capacity * 2, HR_MAX(least, (size_t)8));
	char *array;

	memcpy(&array, items, sizeof(array));
	array = reallocarray(array, wanted, item_size);
	if (!array)
		return false;
	memcpy(items, &array, sizeof(array));
	*capacity = wanted;
	return true;
}
