/* The kernel's BPF helpers, by number and by name. */
#pragma once

#include "base/util.h"

/* "bpf_map_lookup_elem" for 1, and so on; NULL for a number that is no known helper. */
const char *hr_helper_name(uint64_t id);
/* The reverse; 0 for an unknown name. */
unsigned int hr_helper_id(const char *name);
