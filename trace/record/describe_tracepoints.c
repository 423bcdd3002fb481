/* The tracing data is the head of a trace-cmd file, of version 0.6. */
#include "base/file.h"
#include "base/text.h"
#include "base/tracefs.h"
#include "trace/record/describe.h"

static void add_name(struct hr_buf *out, const char *name)
{
	hr_buf_add(out, name, strlen(name) + 1);
}

/* A file, after its size. */
static struct hr_error *add_file(int tracefs, const char *path, struct hr_buf *out)
{
	HR_AUTO_BUF struct hr_buf text = { 0 };

	HR_TRY(hr_error_prefix(hr_file_read(tracefs, path, &text), "tracefs"));
	hr_buf_add_u64(out, text.size);
	hr_buf_add(out, text.data, text.size);
	return NULL;
}

static size_t system_length(const char *tracepoint)
{
	return strcspn(tracepoint, ":");
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds the system of the first of the sorted names, with its events, and moves past them. */
static struct hr_error *add_system(int tracefs, const char *const **names, const char *const *end,
				   struct hr_buf *out)
{
	const char *first = **names, *last = "";
	HR_AUTO_FREE char *system = HR_OR_NOMEM(strndup(first, system_length(first)));
	HR_AUTO_BUF struct hr_buf formats = { 0 };
	size_t prefix = strlen(system) + 1;
	uint32_t count = 0;

	for (; *names < end && !strncmp(**names, first, prefix); last = *(*names)++) {
		HR_AUTO_FREE char *path =
			HR_OR_NOMEM(hr_format("events/%s/%s/format", system, **names + prefix));

		if (!strcmp(**names, last))
			continue;
		HR_TRY(add_file(tracefs, path, &formats));
		count++;
	}
	add_name(out, system);
	hr_buf_add_u32(out, count);
	hr_buf_add(out, formats.data, formats.size);
	return hr_buf_check(&formats);
}

static struct hr_error *add_systems(int tracefs, const char *const *names, size_t name_count,
				    struct hr_buf *out)
{
	HR_AUTO_BUF struct hr_buf systems = { 0 };
	uint32_t count = 0;

	for (const char *const *end = names + name_count; names < end; count++)
		HR_TRY(add_system(tracefs, &names, end, &systems));
	hr_buf_add_u32(out, count);
	hr_buf_add(out, systems.data, systems.size);
	return hr_buf_check(&systems);
}

/* The strings that events point to. Without them, a reader shows addresses. */
static void add_constant_strings(int tracefs, struct hr_buf *out)
{
	HR_AUTO_BUF struct hr_buf text = { 0 };
	HR_AUTO_ERROR struct hr_error *error = hr_file_read(tracefs, "printk_formats", &text);

	if (error)
		text.size = 0;
	hr_buf_add_u32(out, text.size);
	hr_buf_add(out, text.data, text.size);
}

struct hr_error *hr_describe_tracepoints(const struct hr_event_list *events, struct hr_buf *out)
{
	HR_AUTO_VEC HR_VEC(const char *) names = { 0 };
	HR_AUTO_CLOSE int tracefs = -1;

	HR_VEC_FOR_EACH(event, &events->events) {
		if ((*event)->tracepoint)
			HR_VEC_PUSH(&names, (*event)->tracepoint);
	}
	if (!names.count)
		return NULL;
	HR_VEC_SORT(&names, compare_names);
	HR_TRY(hr_tracefs_open(&tracefs));
	add_name(out, "\x17\x08\x44tracing0.6");
	hr_buf_add_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	hr_buf_add_char(out, sizeof(long));
	hr_buf_add_u32(out, getpagesize());
	add_name(out, "header_page");
	HR_TRY(add_file(tracefs, "events/header_page", out));
	add_name(out, "header_event");
	HR_TRY(add_file(tracefs, "events/header_event", out));
	hr_buf_add_u32(out, 0); /* ftrace's own formats */
	HR_TRY(add_systems(tracefs, names.items, names.count, out));
	hr_buf_add_u32(out, 0); /* kallsyms */
	add_constant_strings(tracefs, out);
	hr_buf_add_u64(out, 0); /* saved command lines */
	return hr_buf_check(out);
}
