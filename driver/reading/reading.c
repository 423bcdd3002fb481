#include "driver/reading/reading.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

#include "base/text.h"
#include "driver/command.h"
#include "driver/files.h"
#include "driver/reading/piped_input.h"

#define AT(member) .at = offsetof(struct hr_read_options, member)

const struct hr_option hr_read_option_table[] = {
	{ .help = "The recording" },
	{ "input", 'i', "FILE", hr_option_text, AT(session.path),
	  "a file or directory, or - for standard input (perf.data)" },
	{ "symfs", 0, "DIR", hr_option_text, AT(session.symfs),
	  "look for programs and libraries below DIR" },
	{ "kallsyms", 0, "FILE", hr_option_input, AT(session.kallsyms),
	  "kernel symbols of the recording machine" },
	{ "vmlinux", 'k', "FILE", hr_option_input, AT(session.vmlinux),
	  "its kernel, with debug information" },
	{ "demangle", 0, NULL, hr_option_false, AT(session.no_demangle) },
	{ "no-demangle", 0, NULL, hr_option_true, AT(session.no_demangle),
	  "leave C++ and Rust names as they are" },
	{ "force", 'f', .apply = hr_option_ignore }, /* perf needs it for another user's file */
	HR_QUIET_OPTION("print only warnings and errors beside the result"),
	HR_VERBOSE_OPTION("also print details of the work"),
	HR_HELP_OPTION,

	{ .help = "Which samples (lists take commas)" },
	{ "time", 0, "START,STOP", hr_option_text, AT(filter.time),
	  "in seconds; or a share, as in 10%/2 or 20%-30%" },
	{ "cpu", 'C', "LIST", hr_option_text, AT(filter.cpus), "by CPU, as in 0,2-3" },
	{ "comms", 'c', "LIST", hr_option_text, AT(filter.comms), "by command name" },
	{ "pid", 0, "LIST", hr_option_text, AT(filter.pids), "by process" },
	{ "tid", 0, "LIST", hr_option_text, AT(filter.tids), "by thread" },
	{ "symbols", 'S', "LIST", hr_option_text, AT(filter.symbols), "by function" },
	{ "dsos", 0, "LIST", hr_option_text, AT(filter.dsos), "by program or library" },
	{ "max-stack", 0, "N", hr_option_count, AT(max_stack), "use only the N innermost frames",
	  UINT32_MAX },
	{ .rows = hr_itrace_option_table, AT(itrace) },
	{ 0 },
};

struct hr_error *hr_note_recording(const char *path)
{
	HR_AUTO_FREE char *data = HR_OR_NOMEM(hr_format("%s/data", path));

	/* It may be a directory. */
	HR_TRY(hr_files_note_input(path));
	return hr_files_note_input(data);
}

struct hr_error *hr_read_options_finish(struct hr_read_options *options, char **operands)
{
	HR_CLEANUP(hr_filter_deinit) struct hr_filter filter = { 0 };

	if (*operands && !options->session.path)
		options->session.path = *operands++;
	if (*operands)
		return hr_error_new("unexpected argument '%s'", *operands);
	HR_TRY(hr_note_recording(options->session.path ?: "perf.data"));
	HR_TRY(hr_files_note_input("/dev/stdin"));
	return hr_filter_init(&filter, &options->filter, NULL);
}

/* perf reads a pipe whenever it is given one; a script's idle standard input would then hang us. */
static const char *default_path(void)
{
	/* In this order, a writer that ends meanwhile is not missed. */
	return hr_input_is_pipe() && (access("perf.data", F_OK) || hr_input_is_from_sibling() ||
				      hr_input_holds_recording())
		       ? "-"
		       : "perf.data";
}

static void on_first_interrupt(int signal HR_UNUSED)
{
	static const char notice[] =
		"\nhookrec: reading on until the pipe ends; Ctrl-C again stops\n";
	int saved = errno;

	(void)!write(STDERR_FILENO, notice, sizeof(notice) - 1);
	errno = saved;
}

/* Ctrl-C is how the recorder at the pipe's other end is stopped, and its last records count. */
static void outlast_recorder(void)
{
	struct sigaction action;

	if (sigaction(SIGINT, NULL, &action) || action.sa_handler != SIG_DFL)
		return;
	action = (struct sigaction){ .sa_handler = on_first_interrupt,
				     .sa_flags = SA_RESTART | SA_RESETHAND };
	sigaction(SIGINT, &action, NULL);
}

struct hr_error *hr_reading_open(struct hr_reading *reading, const struct hr_read_options *options,
				 bool show_progress)
{
	struct hr_session_options session = options->session;
	struct hr_error *error;

	/* Blocks that are mapped one by one would be faulted in anew each time that they grow. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TOP_PAD, 4 << 20);
	hr_progress_init(&reading->progress, show_progress);
	hr_text_output_init(&reading->output, STDOUT_FILENO);
	session.log = &reading->progress.log;
	session.path = session.path ?: default_path();
	if (!strcmp(session.path, "-") && hr_input_is_pipe())
		outlast_recorder();
	error = hr_session_open(&session, &reading->session);
	if (error && !options->session.path && !access("perf.data", F_OK) &&
	    !strcmp(session.path, "-"))
		return hr_error_append(error,
				       "\nFor the file in place of the pipe, give -i perf.data.");
	if (error && !options->session.path &&
	    (error->code == ENOENT || !strcmp(session.path, "-")))
		return hr_error_append(error, "\nThere is no perf.data here: make one with "
					      "`hookrec record`, or name a recording with -i.");
	HR_TRY(error);
	reading->passed_pipe_over =
		!options->session.path && strcmp(session.path, "-") != 0 && hr_input_is_pipe();
	if (session.symfs && access(session.symfs, F_OK))
		hr_warn(session.log, "--symfs %s: %s", session.symfs, strerror(errno));
	reading->header = hr_session_header(reading->session);
	reading->machine = hr_session_machine(reading->session);
	hr_reader_watch(hr_session_reader(reading->session), hr_progress_update,
			&reading->progress);
	return hr_filter_init(&reading->filter, &options->filter, reading->header);
}

struct hr_error *hr_reading_decode(struct hr_reading *reading,
				   const struct hr_read_options *options)
{
	reading->trace_wanted = options->itrace.given;
	return hr_itrace_open(reading->session, &options->itrace, &reading->progress.log,
			      &reading->itrace);
}

struct hr_error *hr_reading_run(struct hr_reading *reading, const struct hr_sink *sink)
{
	struct hr_error *error = hr_session_run(reading->session, sink);
	HR_AUTO_ERROR struct hr_error *of_trace = NULL;

	if (error && error->code == EPIPE)
		return error;
	of_trace = hr_itrace_conclude(reading->itrace);
	if (!of_trace)
		return error;
	if (!error && (reading->trace_wanted || !reading->used_records))
		return HR_TAKE(of_trace);
	/* What was stopped early has not seen the whole trace. */
	if (!error)
		hr_warn(&reading->progress.log, "%s", of_trace->message);
	return error;
}

bool hr_reading_takes(struct hr_reading *reading, const struct hr_sample *sample)
{
	reading->used_records |= !sample->event->synthesized;
	return hr_filter_keeps(&reading->filter, reading->machine, sample);
}

void hr_reading_close(struct hr_reading *reading)
{
	hr_progress_clear(&reading->progress);
	if (reading->passed_pipe_over && hr_input_holds_recording())
		hr_warn(&reading->progress.log,
			"this was perf.data; for the recording on standard input, give -i -");
	hr_text_output_deinit(&reading->output);
	hr_filter_deinit(&reading->filter);
	hr_itrace_close_ptr(&reading->itrace);
	hr_session_close(reading->session);
}

int hr_reading_status(struct hr_error *error)
{
	if (error && error->code == EPIPE)
		hr_error_free(HR_TAKE(error));
	return hr_fail(error, HR_EXIT_FAILURE);
}
