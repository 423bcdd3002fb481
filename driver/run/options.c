/* Tells the scripts, probes and perf events in the argument of -e apart. */
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "driver/command.h"
#include "driver/run/events.h"
#include "driver/run/tool_cache.h"
#include "driver/script_files.h"
#include "probe/name.h"
#include "probe/probe.h"
#include "probe/target.h"

static bool ends_like_script(const char *text, size_t length)
{
	return length > 2 && text[length - 2] == '.' && strchr("co", text[length - 1]) &&
	       strchr(",/", text[length]);
}

static bool is_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISDIR(status.st_mode);
}

/* A path may hold commas and folders named "x.c", so the files that exist decide. 0 if none. */
static size_t existing_script_length(const char *text)
{
	for (size_t length = strlen(text); length; length--) {
		HR_AUTO_FREE char *path =
			ends_like_script(text, length) ? strndup(text, length) : NULL;

		if (path && is_file(path))
			return length;
	}
	return 0;
}

/* For a file that is missing, so that the message can say so. */
static size_t apparent_script_length(const char *text, size_t limit)
{
	if (is_file(text))
		return 0;
	for (size_t length = 1; length <= limit; length++)
		if (ends_like_script(text, length))
			return length;
	return 0;
}

struct hr_error *hr_run_options_add_script(struct hr_run_options *options, const char *path,
					   size_t length)
{
	struct hr_script_request *request = HR_OR_NOMEM(HR_VEC_ADD(&options->scripts));

	options->record.script_filter = &request->filter;
	request->is_first = options->scripts.count == 1;
	request->path = HR_OR_NOMEM(strndup(path, length));
	return NULL;
}

/* Takes "PATH[/TERMS/]" from the front of `*text`. */
static struct hr_error *take_script(struct hr_run_options *options, const char **text,
				    size_t length)
{
	const char *start = *text + length + 1, *end;
	HR_AUTO_FREE char *terms = NULL;
	struct hr_script_request *request;

	HR_TRY(hr_run_options_add_script(options, *text, length));
	request = &options->scripts.items[options->scripts.count - 1];
	*text += length;
	if (**text != '/')
		return NULL;
	end = strchr(start, '/');
	if (!end || !strchr(",", end[1]))
		return hr_error_new("'%s%s': write terms between slashes, as in '%s/TERM,TERM/'",
				    request->path, *text, request->path);
	*text = end + 1;
	terms = HR_OR_NOMEM(strndup(start, end - start));
	return hr_error_prefix(hr_terms_parse(terms, &request->terms), "%s", request->path);
}

static struct hr_error *add_probe(struct hr_run_options *options, const char *text)
{
	struct hr_probe **probe = HR_OR_NOMEM(HR_VEC_ADD(&options->probes));
	struct hr_event_sink sink = { .events = &options->record.events };

	HR_TRY(hr_probe_open(text, &(struct hr_probe_options){ .log = &hr_stderr_log }, probe));
	return hr_probe_samples(*probe, hr_event_sink_add, &sink);
}

static struct hr_error *suggest_tool(struct hr_error *error, const char *word)
{
	struct hr_nearest nearest = { .wanted = word };

	hr_tools_offer(&nearest);
	return *nearest.best ? hr_error_append(error, "\nThere is a tool '%s'.", nearest.best)
			     : error;
}

/* Takes perf's events up to the next script. */
static struct hr_error *take_events(struct hr_run_options *options, const char **text)
{
	size_t length = hr_event_item_length(*text);
	HR_AUTO_FREE char *events = NULL;
	struct hr_error *error;

	while ((*text)[length] && !existing_script_length(*text + length + 1))
		length += 1 + hr_event_item_length(*text + length + 1);
	events = HR_OR_NOMEM(strndup(*text, length));
	*text += length;
	error = hr_event_list_parse(&options->record.events, events);
	if (error && apparent_script_length(events, length)) {
		hr_error_free(error);
		return hr_error_errno(ENOENT, "cannot read %.*s",
				      (int)apparent_script_length(events, length), events);
	}
	if (error && is_file(events)) {
		hr_error_free(error);
		return hr_error_new("'%s' is no event, and a script's name must end in .c or .o",
				    events);
	}
	return error ? suggest_tool(error, events) : NULL;
}

static struct hr_error *add_items(struct hr_run_options *options, const char *text)
{
	const char *path;

	HR_TRY(hr_script_from_word(text, false, &path));
	if (path)
		return hr_run_options_add_script(options, path, strlen(path));
	if (!existing_script_length(text) && !strstr(text, "/map:") && hr_probe_is_event(text))
		return add_probe(options, text);
	do {
		size_t length = existing_script_length(text)
					?: apparent_script_length(text, strcspn(text, ",={"));

		HR_TRY(length ? take_script(options, &text, length) : take_events(options, &text));
	} while (*text++);
	return NULL;
}

struct hr_error *hr_run_options_add_event(struct hr_run_options *options, const char *text)
{
	size_t before = options->record.events.events.count;
	struct hr_error *error;

	options->record.script_filter = NULL;
	error = add_items(options, text);
	if (error && strstr(text, "(\"") && strchr(text, '{'))
		return hr_error_first(hr_error_new("-e names a script; for its text, write -E"),
				      error);
	HR_TRY(error);
	options->record.events.last_parsed = before;
	return NULL;
}

struct hr_error *hr_script_request_compile(struct hr_script_request *request,
					   const struct hr_compile_options *compile)
{
	HR_CLEANUP(hr_compile_options_deinit)
	struct hr_compile_options own = { .btf_path = compile->btf_path,
					  .marks = compile->marks,
					  .project = compile->project,
					  .store = hr_skip_prefix(request->path, HR_TOOL_FOLDER)
							   ? &hr_tool_cache
							   : NULL };
	HR_AUTO_BUF struct hr_buf way = { 0 };

	HR_VEC_FOR_EACH(flag, &compile->flags)
		HR_VEC_PUSH(&own.flags, HR_OR_NOMEM(strdup(*flag)));
	for (size_t i = 0; request->is_first && i < compile->linked.count; i++)
		HR_VEC_PUSH(&own.linked, compile->linked.items[i]);
	for (size_t i = 0; request->options && i < request->options->chosen.count; i++) {
		const struct hr_script_choice *choice = &request->options->chosen.items[i];

		if (!choice->in_section)
			continue;
		HR_TRY(hr_error_prefix(hr_compile_set_option(&own, choice->name, choice->value),
				       "--%s", choice->row->name));
		/* A module or a new probe may add to what it matches. */
		if (hr_is_glob(choice->value))
			own.store = NULL;
	}
	hr_buf_printf(&way, "%d%s", own.marks, own.btf_path ?: "");
	HR_VEC_FOR_EACH(flag, &own.flags)
		hr_buf_printf(&way, "\n%s", *flag);
	HR_VEC_FOR_EACH(file, &own.linked)
		hr_buf_printf(&way, "\n%s", *file);
	if (request->source && !strcmp(request->compiled_with, hr_buf_str(&way)))
		return NULL;
	hr_source_close_ptr(&request->source);
	request->source = NULL;
	/* Marks, which the first character stands for, change no warning. */
	own.is_quiet =
		request->compiled_with && !strcmp(request->compiled_with + 1, hr_buf_str(&way) + 1);
	HR_TRY(hr_compile_script(&own, request->path, &request->source));
	free(request->compiled_with);
	request->compiled_with = HR_OR_NOMEM(strdup(hr_buf_str(&way)));
	return NULL;
}

struct hr_error *hr_run_options_aim(const struct hr_run_options *options)
{
	const struct hr_recorder_options *recorder = &options->record.recorder;
	HR_AUTO_VEC hr_pids tasks = { 0 };

	if (recorder->all_cpus)
		return hr_probe_aim(NULL, 0, NULL);
	HR_VEC_FOR_EACH(pid, &recorder->pids)
		HR_VEC_PUSH(&tasks, *pid);
	HR_VEC_FOR_EACH(tid, &recorder->tids)
		HR_VEC_PUSH(&tasks, *tid);
	return hr_probe_aim(tasks.items, tasks.count,
			    options->command && !recorder->cgroup ? *options->command : NULL);
}

void hr_run_options_deinit(struct hr_run_options *options)
{
	HR_VEC_FOR_EACH(request, &options->scripts) {
		free(request->path);
		free(request->filter);
		free(request->compiled_with);
		hr_source_close_ptr(&request->source);
		hr_script_options_destroy_ptr(&request->options);
		hr_terms_deinit(&request->terms);
	}
	HR_VEC_FOR_EACH(probe, &options->probes)
		hr_probe_close_ptr(probe);
	HR_VEC_DEINIT(&options->scripts);
	HR_VEC_DEINIT(&options->probes);
	HR_VEC_DEINIT(&options->assignments);
	HR_VEC_DEINIT(&options->arguments);
	HR_VEC_DEINIT(&options->interfaces);
	hr_loader_settings_deinit(&options->loader);
	hr_compile_options_deinit(&options->compile);
	hr_record_options_deinit(&options->record);
}
