/* How library code tells the user something without printing: through a sink that it is handed. */
#pragma once

#include "base/util.h"

enum hr_level {
	HR_WARNING, /* the result is incomplete or may mislead; always shown */
	HR_INFO,    /* hidden by -q */
	HR_DEBUG,   /* shown with -v */
};

struct hr_log {
	enum hr_level level; /* messages past it are dropped */
	void (*emit)(void *context, enum hr_level level, const char *message);
	void *context;
};

/* A NULL log drops everything. A message has no final newline. errno is kept. */
HR_PRINTF(3, 4) void hr_log(const struct hr_log *log, enum hr_level level, const char *format, ...);

#define hr_warn(log, ...) hr_log(log, HR_WARNING, __VA_ARGS__)
#define hr_info(log, ...) hr_log(log, HR_INFO, __VA_ARGS__)
#define hr_debug(log, ...) hr_log(log, HR_DEBUG, __VA_ARGS__)
