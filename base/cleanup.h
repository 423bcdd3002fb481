/* Scope clean-up: a variable declared with one of these is released when its block ends. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HR_CLEANUP(function) __attribute__((cleanup(function)))

/* Defines destroy##_ptr, for use as `HR_CLEANUP(destroy_ptr) type *x = NULL`. */
#define HR_DEFINE_CLEANUP(type, destroy)                                                           \
	static inline void destroy##_ptr(type **pointer)                                           \
	{                                                                                          \
		if (*pointer)                                                                      \
			destroy(*pointer);                                                         \
	}

/* Moves a pointer or a descriptor out of a variable that would release it. */
#define HR_TAKE(pointer)                                                                           \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})
#define HR_TAKE_FD(fd)                                                                             \
	({                                                                                         \
		int taken_ = (fd);                                                                 \
		(fd) = -1;                                                                         \
		taken_;                                                                            \
	})

static inline void hr_free_ptr(void *pointer)
{
	free(*(void **)pointer);
}

static inline void hr_close_ptr(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

HR_DEFINE_CLEANUP(FILE, fclose)
HR_DEFINE_CLEANUP(DIR, closedir)

#define HR_AUTO_FREE HR_CLEANUP(hr_free_ptr)
#define HR_AUTO_CLOSE HR_CLEANUP(hr_close_ptr)
#define HR_AUTO_FCLOSE HR_CLEANUP(fclose_ptr)
