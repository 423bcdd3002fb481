/* The kernel's BPF helpers, by number and by name. */
#pragma once

#include "base/text.h"

/* "bpf_map_lookup_elem" for 1, and so on; NULL for a number that is no known helper. */
const char *hr_helper_name(uint64_t id);
/* The reverse; 0 for an unknown name. */
unsigned int hr_helper_id(const char *name);
void hr_helper_names_offer(struct hr_nearest *nearest);
