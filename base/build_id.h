/* Build ids, which tell one build of a program or a kernel from every other. */
#pragma once

#include "base/error.h"

#define HR_BUILD_ID_SIZE 20 /* all that a recording can hold; a longer one is cut */
#define HR_BUILD_ID_TEXT_SIZE (2 * HR_BUILD_ID_SIZE + 1)

struct hr_build_id {
	uint8_t bytes[HR_BUILD_ID_SIZE]; /* padded with zeros */
	uint8_t size;			 /* 0 if there is none */
};

struct hr_build_id hr_build_id_of(const void *bytes, size_t size);
/* Padding does not count, since old recordings do not say how long an id is. */
bool hr_build_id_equal(const struct hr_build_id *a, const struct hr_build_id *b);
/* Writes hex digits and returns `text`. */
const char *hr_build_id_format(const struct hr_build_id *id, char text[HR_BUILD_ID_TEXT_SIZE]);

/* Finds the id among ELF notes in the host's byte order. */
bool hr_build_id_from_notes(const void *notes, size_t size, struct hr_build_id *id);
/* The id of the running kernel if `module` is NULL, else of that loaded module. */
bool hr_build_id_of_kernel(const char *module, struct hr_build_id *id);
