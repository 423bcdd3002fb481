#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

static const struct hr_error out_of_memory = { ENOMEM, (char *)"out of memory" };

struct hr_error *hr_error_nomem(void)
{
	return (struct hr_error *)&out_of_memory;
}

static HR_PRINTF(2, 0) struct hr_error *create(int code, const char *format, va_list args)
{
	struct hr_error *error = HR_OR_NOMEM(malloc(sizeof(*error)));

	error->code = abs(code);
	if (vasprintf(&error->message, format, args) >= 0)
		return error;
	free(error);
	return hr_error_nomem();
}

#define CREATE(code, format)                                                                       \
	({                                                                                         \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		struct hr_error *created = create(code, format, args);                             \
		va_end(args);                                                                      \
		created;                                                                           \
	})

struct hr_error *hr_error_new(const char *format, ...)
{
	return CREATE(0, format);
}

struct hr_error *hr_error_code(int code, const char *format, ...)
{
	return CREATE(code, format);
}

struct hr_error *hr_error_errno(int code, const char *format, ...)
{
	const char *remedy = abs(code) == EMFILE ? "; raise the limit with `ulimit -n`" : "";

	return hr_error_append(CREATE(code, format), ": %s%s", strerror(abs(code)), remedy);
}

static struct hr_error *join(int code, struct hr_error *left, const char *glue,
			     struct hr_error *right)
{
	struct hr_error *joined =
		hr_error_code(code, "%s%s%s", left->message, glue, right->message);

	hr_error_free(left);
	hr_error_free(right);
	return joined;
}

struct hr_error *hr_error_prefix(struct hr_error *error, const char *format, ...)
{
	return error ? join(error->code, CREATE(0, format), ": ", error) : NULL;
}

struct hr_error *hr_error_append(struct hr_error *error, const char *format, ...)
{
	return error ? join(error->code, error, "", CREATE(0, format)) : NULL;
}

struct hr_error *hr_error_first(struct hr_error *first, struct hr_error *second)
{
	if (!first)
		return second;
	hr_error_free(second);
	return first;
}

void hr_error_free(struct hr_error *error)
{
	if (!error || error == &out_of_memory)
		return;
	free(error->message);
	free(error);
}
