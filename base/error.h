/* The one error type: a fallible call returns NULL, or an error that the caller owns. */
#pragma once

#include "base/cleanup.h"
#include "base/util.h"

struct hr_error {
	int code;      /* an errno value, or 0 */
	char *message; /* names the cause and the remedy; no final newline */
};

/* These never return NULL: without memory they give hr_error_nomem(). */
HR_MUST_USE HR_PRINTF(1, 2) struct hr_error *hr_error_new(const char *format, ...);
/* Keeps `code` for callers to test, and leaves the message as given. */
HR_MUST_USE HR_PRINTF(2, 3) struct hr_error *hr_error_code(int code, const char *format, ...);
/* Keeps `code`, of either sign, and ends the message with ": " and its description. */
HR_MUST_USE HR_PRINTF(2, 3) struct hr_error *hr_error_errno(int code, const char *format, ...);
HR_MUST_USE struct hr_error *hr_error_nomem(void);

/* Put text and ": " before the message, or text after it. Both pass NULL through. */
HR_MUST_USE HR_PRINTF(2, 3) struct hr_error *hr_error_prefix(struct hr_error *error,
							     const char *format, ...);
HR_MUST_USE HR_PRINTF(2, 3) struct hr_error *hr_error_append(struct hr_error *error,
							     const char *format, ...);

/* For steps that must all run: returns the earlier error and frees the other. */
HR_MUST_USE struct hr_error *hr_error_first(struct hr_error *first, struct hr_error *second);

void hr_error_free(struct hr_error *error);

HR_DEFINE_CLEANUP(struct hr_error, hr_error_free)
#define HR_AUTO_ERROR HR_CLEANUP(hr_error_free_ptr)

/* Returns from the calling function if `call` fails. */
#define HR_TRY(call)                                                                               \
	do {                                                                                       \
		struct hr_error *tried_ = (call);                                                  \
		if (HR_UNLIKELY(tried_))                                                           \
			return tried_;                                                             \
	} while (0)

/* Yields `pointer`, or returns an out-of-memory error from the calling function. */
#define HR_OR_NOMEM(pointer)                                                                       \
	({                                                                                         \
		__auto_type got_ = (pointer);                                                      \
		if (HR_UNLIKELY(!got_))                                                            \
			return hr_error_nomem();                                                   \
		got_;                                                                              \
	})
