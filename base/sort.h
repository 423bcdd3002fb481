/* Sorts by 64-bit keys, where qsort() and its calls of a comparison would take most of the time. */
#pragma once

#include "base/util.h"

struct hr_sort_key {
	uint64_t key;
	size_t at; /* where the caller has the item */
};

/* Equal keys keep their order. `spare` has room for as many. */
void hr_sort_keys(struct hr_sort_key *keys, size_t count, struct hr_sort_key *spare);
