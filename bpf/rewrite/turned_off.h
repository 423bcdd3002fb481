/* Finds the maps that only code uses which a constant turns off, as an OPTION that is not given. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/rewrite/bytecode.h"

/* The names of the maps that some code may still come to use, with repeats. */
typedef HR_VEC(const char *) hr_map_names;

/* `settled` is the opened object, whose constants will not change any more. */
HR_MUST_USE struct hr_error *hr_list_used_maps(const struct hr_bytecode *bytecode,
					       const struct bpf_object *settled,
					       hr_map_names *names);
