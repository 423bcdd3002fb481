/* What must hold of the probe grammar for any text, for its property test and its fuzzer. */
#pragma once

#include <stdbool.h>

/* The text is refused with a message, or names one point and reads back the same once printed. */
bool probe_spec_is_sound(const char *text);
