#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void hr_log(const struct hr_log *log, enum hr_level level, const char *format, ...)
{
	int saved_errno = errno;
	char *message;
	va_list args;

	if (!log || level > log->level)
		return;
	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	va_end(args);
	log->emit(log->context, level, message ? message : format);
	free(message);
	errno = saved_errno;
}
