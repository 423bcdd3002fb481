/* hookrec list: what a script or -e can name on this machine. */
#include <fnmatch.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tracefs.h"
#include "bpf/section.h"
#include "driver/command.h"
#include "driver/script_files.h"
#include "probe/parameters.h"
#include "probe/probe.h"
#include "trace/record/event.h"
#include "trace/record/pmu.h"

struct listing {
	const char *pattern; /* NULL for all */
	const char *file;
	bool verbose;
	int tracefs;
	size_t shown;
	const char *only_label; /* of perf's kinds, those whose label holds this */
};

static const char usage[] =
	"Usage: hookrec list [OPTIONS] [PATTERN...]\n\n"
	"Lists events and probe points. PATTERN is part of a name, a glob such as 'sched:*', or\n"
	"a kind: hw, sw, cache, pmu, tracepoint, raw_tp, kprobe or tools. Kernel functions are\n"
	"listed only with a pattern.\n\n";

static bool matches(const struct listing *listing, const char *name)
{
	/* A listed name may have brackets of its own. */
	if (!listing->pattern || !strcmp(listing->pattern, name))
		return true;
	if (hr_has_wildcard(listing->pattern))
		return !fnmatch(listing->pattern, name, FNM_CASEFOLD | FNM_EXTMATCH);
	return strcasestr(name, listing->pattern);
}

static void show(struct listing *listing, const char *name, const char *label)
{
	HR_AUTO_BUF struct hr_buf safe = { 0 };

	hr_buf_add_printable(&safe, name, strlen(name));
	printf("  %-50s [%s]\n", hr_buf_str(&safe), label);
	listing->shown++;
}

/*
 * A pattern may be for the whole section name, or for what follows its prefix. `describe` says what
 * `args` holds there.
 */
static struct hr_error *show_section(struct listing *listing, const char *prefix, const char *name,
				     const char *label,
				     struct hr_error *(*describe)(const char *, struct hr_buf *))
{
	HR_AUTO_FREE char *section = HR_OR_NOMEM(hr_format("%s%s", prefix, name));
	HR_AUTO_BUF struct hr_buf lines = { 0 };

	if (!matches(listing, name) &&
	    !(strchr(listing->pattern, '/') && matches(listing, section)))
		return NULL;
	show(listing, section, label);

	/* What cannot be probed has no arguments to show. */
	HR_AUTO_ERROR struct hr_error *error = listing->verbose ? describe(section, &lines) : NULL;

	fputs(hr_buf_str(&lines), stdout);
	return NULL;
}

static struct hr_error *visit_event(void *context, const char *name, const char *alias,
				    const char *label)
{
	struct listing *listing = context;
	HR_AUTO_FREE char *both = HR_OR_NOMEM(hr_format("%s OR %s", name, alias ?: ""));

	if (listing->only_label && !strstr(label, listing->only_label))
		return NULL;
	if (matches(listing, name) || (alias && matches(listing, alias)))
		show(listing, alias ? both : name, label);
	return NULL;
}

static struct hr_error *list_events(struct listing *listing)
{
	return hr_for_each_known_event(visit_event, listing);
}

static struct hr_error *show_fields(int tracefs, const char *system, const char *event)
{
	HR_AUTO_FREE char *path = HR_OR_NOMEM(hr_format("events/%s/%s/format", system, event));
	HR_AUTO_BUF struct hr_buf format = { 0 };
	char *rest;

	HR_TRY(hr_file_read(tracefs, path, &format));
	rest = format.data;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *field = hr_skip_prefix(line, "\tfield:");
		const char *offset = field ? strstr(field, "offset:") : NULL;

		if (offset && !strstr(field, " common_"))
			printf("      %.*s;  /* at byte %ld */\n", (int)strcspn(field, ";"), field,
			       strtol(offset + strlen("offset:"), NULL, 10));
	}
	return NULL;
}

static struct hr_error *visit_tracepoint(void *context, const char *system, const char *event)
{
	struct listing *listing = context;
	HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format("%s:%s", system, event));
	HR_AUTO_FREE char *section = HR_OR_NOMEM(hr_format("tracepoint/%s/%s", system, event));

	if (!matches(listing, name) && !matches(listing, event) &&
	    !(strchr(listing->pattern, '/') && matches(listing, section)))
		return NULL;
	show(listing, name, "Tracepoint event");
	return listing->verbose ? show_fields(listing->tracefs, system, event) : NULL;
}

static struct hr_error *list_tracepoints(struct listing *listing)
{
	if (listing->tracefs < 0)
		HR_TRY(hr_tracefs_open(&listing->tracefs));
	return hr_tracefs_for_each_event(listing->tracefs, visit_tracepoint, listing);
}

static struct hr_error *visit_raw_tracepoint(void *listing, const char *name)
{
	return show_section(listing, "raw_tp/", name, "Raw tracepoint, also as tp_btf/",
			    hr_raw_tracepoint_describe);
}

static struct hr_error *list_raw_tracepoints(struct listing *listing)
{
	return hr_for_each_raw_tracepoint(visit_raw_tracepoint, listing);
}

static struct hr_error *visit_kernel_function(void *listing, const char *name)
{
	return show_section(listing, "kprobe/", name, "Kernel function",
			    hr_probe_parameters_describe);
}

static struct hr_error *list_kernel_functions(struct listing *listing)
{
	return hr_probe_for_each_function(NULL, NULL, NULL, visit_kernel_function, listing);
}

static struct hr_error *visit_user_function(void *context, const char *name)
{
	struct listing *listing = context;
	HR_AUTO_FREE char *prefix = HR_OR_NOMEM(hr_format("uprobe/%s:", listing->file));

	return show_section(listing, prefix, name, "User function", hr_probe_parameters_describe);
}

static struct hr_error *visit_marker(void *context, const char *name)
{
	struct listing *listing = context;
	HR_AUTO_FREE char *prefix = HR_OR_NOMEM(hr_format("usdt/%s:", listing->file));

	return show_section(listing, prefix, name, "USDT marker", hr_probe_parameters_describe);
}

/* A stripped file may still have markers. */
static struct hr_error *list_file(struct listing *listing)
{
	HR_AUTO_ERROR struct hr_error *error =
		hr_probe_for_each_function(listing->file, NULL, NULL, visit_user_function, listing);

	HR_TRY(hr_probe_for_each_marker(listing->file, visit_marker, listing));
	return listing->shown ? NULL : HR_TAKE(error);
}

/* The FILE of a pattern such as uprobe/FILE:* or usdt/FILE:*, or NULL. */
static char *file_in(const char *pattern)
{
	const char *file = hr_skip_prefix(pattern, "uprobe/") ?: hr_skip_prefix(pattern, "usdt/");

	return file && strchr(file, ':') ? strndup(file, strcspn(file, ":")) : NULL;
}

/* A tool's opening comment starts with a line that says what it is for. */
static struct hr_error *list_tools(struct listing *listing)
{
	for (const struct hr_embedded *tool = hr_tools; tool->name; tool++) {
		const char *purpose = tool->start + strspn(tool->start, "/* \n");

		if (!strchr(tool->name, '/'))
			listing->shown +=
				printf("%-15.*s %.*s\n", (int)strcspn(tool->name, "."), tool->name,
				       (int)strcspn(purpose, "\n"), purpose) > 0;
	}
	return NULL;
}

static const struct kind {
	const char *name;
	const char *label;
	struct hr_error *(*list)(struct listing *listing);
} kinds[] = {
	{ "hw", "Hardware event", list_events },   { "sw", "Software", list_events },
	{ "cache", "cache", list_events },	   { "pmu", "PMU", list_events },
	{ "tracepoint", NULL, list_tracepoints },  { "raw_tp", NULL, list_raw_tracepoints },
	{ "kprobe", NULL, list_kernel_functions }, { "tools", NULL, list_tools },
};

static bool wants_kernel_functions(const char *pattern)
{
	return pattern && !strchr(pattern, ':') &&
	       (hr_skip_prefix(pattern, "kprobe/") || hr_pmu_has(HR_PMU_FOLDER, "kprobe"));
}

/* What one kind lacks, such as privilege, does not keep the others from being listed. */
static void list_leniently(struct listing *listing, struct hr_error *(*list)(struct listing *),
			   const char *what)
{
	HR_AUTO_ERROR struct hr_error *error = list(listing);

	if (error)
		hr_warn(&hr_stderr_log, "%s are left out: %s", what, error->message);
}

static struct hr_error *list_pattern(struct listing *listing, const char *pattern)
{
	HR_AUTO_FREE char *named = pattern && !listing->file ? file_in(pattern) : NULL;

	listing->pattern = pattern;
	listing->only_label = NULL;
	if (named) {
		struct listing inner = *listing;
		struct hr_error *error;

		inner.file = named;
		error = list_file(&inner);
		listing->shown = inner.shown;
		return error;
	}
	if (listing->file)
		return list_file(listing);
	HR_ARRAY_FOR_EACH(kind, kinds) {
		if (pattern && !strcmp(pattern, kind->name)) {
			listing->pattern = NULL;
			listing->only_label = kind->label;
			return kind->list(listing);
		}
	}
	list_leniently(listing, list_events, "counters");
	list_leniently(listing, list_tracepoints, "tracepoints");
	if (!pattern || !strchr(pattern, ':'))
		list_leniently(listing, list_raw_tracepoints, "raw tracepoints");
	if (wants_kernel_functions(pattern))
		list_leniently(listing, list_kernel_functions, "kernel functions");
	return NULL;
}

static int list_patterns(struct listing *listing, char **patterns)
{
	int status = 0;

	/* With no pattern there is one round, for everything. */
	for (char **pattern = patterns; pattern == patterns || (*patterns && *pattern); pattern++) {
		struct hr_error *error;

		listing->shown = 0;
		error = list_pattern(listing, *pattern);
		if (!error && !listing->shown)
			error = hr_error_new("nothing matches '%s'", *pattern ?: "*");
		status |= hr_fail(error, HR_EXIT_FAILURE);
	}
	hr_close_ptr(&listing->tracefs);
	return status;
}

#define AT(member) .at = offsetof(struct listing, member)

static const struct hr_option table[] = {
	{ "exec", 'x', "FILE", hr_option_text, AT(file),
	  "list the functions and USDT markers of a program or library instead" },
	{ "verbose", 'v', NULL, hr_option_true, AT(verbose),
	  "also show what `args` holds at each" },
	HR_HELP_OPTION,
	{ 0 },
};

static int run(char **argv)
{
	struct listing listing = { .tracefs = -1 };
	struct hr_error *error = hr_options_parse(table, &listing, argv);

	return error ? hr_fail_usage(error) : list_patterns(&listing, argv + 1);
}

const struct hr_command hr_command_list = {
	.name = "list",
	.summary = "list events and probe points",
	.run = run,
	.usage = usage,
	.options = table,
	.epilogue = "Exit status: 0, 1 if nothing matches, 2 for wrong usage.\n",
};
