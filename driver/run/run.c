#include "driver/run/run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "base/btf_image.h"
#include "base/file.h"
#include "base/perf_event.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/thread.h"
#include "bpf/attach/head_start.h"
#include "bpf/attach/unloading.h"
#include "bpf/failure.h"
#include "bpf/rewrite/losses.h"
#include "bpf/rewrite/printk.h"
#include "bpf/warm_up.h"
#include "driver/command.h"
#include "driver/files.h"
#include "driver/give_up.h"
#include "driver/run/events.h"
#include "driver/run/hook_live.h"
#include "driver/run/marked_script.h"
#include "driver/run/signals.h"
#include "driver/run/user_code.h"
#include "driver/run/workload.h"

enum {
	TARGET_CHECK_MS = 100, /* how often to look whether the -p and -t targets have ended */
	BRIEF_RUN_MS = 100,
};

struct run {
	struct hr_run_options *options;
	struct hr_recorder_options *recording;
	HR_VEC(struct hr_run_script) scripts;
	struct hr_workload workload;
	struct hr_target *target; /* NULL if everybody is */
	struct hr_target_ticket ticket;
	struct hr_buf carriers; /* the processes that pass the output on, by name */
	struct hr_printk *printk;
	struct hr_bpf_stdout bpf_stdout;
	struct hr_buf printed; /* by programs, and not yet written */
	struct hr_head_start head_start;
	struct hr_tracepoints tracepoints;
	struct hr_losses *losses;
	struct hr_hooks *hooks;
	struct hr_hook_live live;
	struct hr_user_code user_code;
	struct hr_recorder *recorder;
	int pipe_output;   /* the true standard output, while it is kept from the hooks; else -1 */
	uint64_t began_ns; /* when the command started */
	char *output_path; /* absolute, if a hook may change the working directory */
	bool holds_compiler;
	bool out_of_time;
	bool brief_success;
};

static const struct hr_log *const messages = &hr_stderr_log;

/* Otherwise the next file opened, perhaps the recording, would get what is printed. */
static void occupy_closed_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	hr_close_ptr(&fd);
}

static bool follows_running_tasks(const struct run *run)
{
	return run->recording->pids.count || run->recording->tids.count;
}

static bool target_is_named(const struct run *run)
{
	return run->options->command || run->recording->cgroup || follows_running_tasks(run);
}

/* Beside -p, -t or --cgroup, a command only says how long to run. */
static bool target_is_command(const struct run *run)
{
	return run->options->command && !run->recording->cgroup && !follows_running_tasks(run);
}

static pid_t target_pid(const struct run *run)
{
	if (run->recording->pids.count)
		return run->recording->pids.items[0];
	if (run->recording->cgroup)
		return 0;
	return run->recording->tids.count ? run->recording->tids.items[0] : run->workload.pid;
}

static bool hook_asked_to_exit(const struct run *run)
{
	int status;

	return hr_hooks_exit_status(run->hooks, &status);
}

static struct hr_error *take_snapshot(struct run *run)
{
	struct hr_error *error = hr_recorder_snapshot(run->recorder);

	if (!error || error->code != ENOTSUP)
		return error;
	hr_warn(messages, "SIGUSR2: %s", error->message);
	hr_error_free(error);
	return NULL;
}

static bool changes_directory(const struct hr_manifest *manifest)
{
	for (size_t i = 0; i < manifest->import_count; i++)
		if (!strcmp(manifest->imports[i], "chdir") ||
		    !strcmp(manifest->imports[i], "fchdir"))
			return true;
	return false;
}

/* Keeps the recording where the user asked for it. */
static struct hr_error *anchor_output(struct run *run)
{
	const char *name = run->recording->output ?: "perf.data";
	HR_AUTO_FREE char *here = NULL;

	if (*name == '/' || run->output_path || hr_recorder_uses_stdout(run->recording))
		return NULL;
	here = getcwd(NULL, 0);
	if (!here)
		return hr_error_errno(errno, "cannot find the working directory");
	run->output_path = HR_OR_NOMEM(hr_format("%s/%s", here, name));
	*(run->recording->output ? &run->recording->output : &run->recording->default_output) =
		run->output_path;
	return NULL;
}

static struct hr_error *open_script(struct run *run, struct hr_run_script *script)
{
	const struct hr_recorder_options *recording = run->recording;
	struct hr_object_options options = {
		.btf_path = run->options->compile.btf_path,
		.target = run->target,
		.target_is_command = target_is_command(run),
		.only_target = run->options->only_target,
		.system_wide = recording->all_cpus || recording->cpu_list,
		.adjust_results = true,
		.gated = true,
		.printk = run->printk,
		.settings = &run->options->loader,
		.find_inlining = hr_source_find_inlining,
		.losses = run->losses,
		.paths = recording->paths,
		.log = messages,
	};

	if (script->source->object)
		HR_TRY(hr_bpf_check_privilege());
	if (changes_directory(script->source->manifest))
		HR_TRY(anchor_output(run));
	HR_TRY(hr_object_open(script->source, &options, &script->object));
	HR_TRY(hr_hooks_add(run->hooks, script->source, hr_object_bpf(script->object)));
	HR_TRY(hr_attach_prepare(script->object, &script->attach));
	return hr_run_events_request(script, &run->options->record.events);
}

static struct hr_error *check_interfaces(const struct run *run)
{
	HR_VEC_FOR_EACH(script, &run->scripts)
		if (hr_attach_has(script->attach, HR_ATTACH_INTERFACE))
			return NULL;
	return run->options->interfaces.count
		       ? hr_error_new(
				 "--interface needs a script with a SEC(\"xdp\") or a tc program")
		       : NULL;
}

static struct hr_error *open_scripts(struct run *run)
{
	struct hr_run_options *options = run->options;
	HR_AUTO_ASIDE struct hr_aside warm_up = { 0 };

	if (options->scripts.count)
		hr_aside_begin(&warm_up, hr_warm_up, NULL);
	HR_VEC_FOR_EACH(request, &options->scripts) {
		struct hr_run_script *script = HR_OR_NOMEM(HR_VEC_ADD(&run->scripts));

		script->request = request;
		HR_TRY(options->paths.is_on
			       ? hr_compile_for_paths(request, options)
			       : hr_script_request_compile(request, &options->compile));
		script->source = HR_TAKE(request->source);
	}
	if (target_is_named(run))
		HR_TRY(hr_target_create(options->compile.btf_path, &run->target));
	if (run->recording->cgroup)
		HR_TRY(hr_target_set_cgroup(run->target, run->recording->cgroup));
	hr_hooks_use_target(run->hooks, run->target, options->only_target);
	HR_TRY(hr_printk_create(&run->printk));
	options->paths.options.cpu_ring_bytes = run->recording->ring_bytes;
	if (options->paths.is_on)
		HR_TRY(hr_paths_create(&options->paths.options, &run->recording->paths));
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(open_script(run, script));
	if (options->paths.is_on)
		HR_TRY(hr_error_prefix(hr_paths_check(run->recording->paths), "--trace-programs"));
	HR_TRY(check_interfaces(run));
	HR_TRY(hr_loader_settings_check(&options->loader));
	if (hr_hooks_have(run->hooks, HR_HOOK_SAMPLE) && !options->record.events.events.count)
		HR_TRY(hr_event_list_add_default(&options->record.events));
	return hr_hook_live_open(&run->live, run->hooks);
}

static struct hr_error *create_hooks(struct run *run)
{
	struct hr_hooks_options options = { .log = messages,
					    .stream = stdout,
					    .give_up = hr_give_up,
					    .dump = run->options->output.dump,
					    .row_format = run->options->output.rows };

	HR_TRY(hr_losses_create(&run->losses));
	options.losses = run->losses;
	HR_TRY(hr_hook_live_init(&run->live, &run->recorder, &options));
	HR_TRY(hr_user_code_init(&run->user_code, run->live.names, &options));
	return hr_hooks_create(&options, &run->hooks);
}

/* Hooks may ask for names in processes that have gone by then. */
static struct hr_error *follow_names(struct run *run)
{
	if (!target_pid(run) || run->recording->all_cpus)
		return hr_hook_live_follow(&run->live, -1);
	HR_VEC_FOR_EACH(pid, &run->recording->pids)
		HR_TRY(hr_hook_live_follow(&run->live, *pid));
	HR_VEC_FOR_EACH(tid, &run->recording->tids)
		HR_TRY(hr_hook_live_follow(&run->live, *tid));
	return follows_running_tasks(run) ? NULL
					  : hr_hook_live_follow(&run->live, run->workload.pid);
}

/* Tells the programs which tasks are the target's, and which are hookrec's or carry its output. */
static struct hr_error *mark_tasks(void *context)
{
	struct run *run = context;

	if (target_is_command(run))
		HR_TRY(hr_target_invite(run->target, run->workload.pid, &run->ticket));
	if (!run->recording->cgroup) {
		HR_VEC_FOR_EACH(pid, &run->recording->pids)
			HR_TRY(hr_target_add(run->target, *pid, true));
		HR_VEC_FOR_EACH(tid, &run->recording->tids)
			HR_TRY(hr_target_add(run->target, *tid, false));
	}
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_object_leave_out_hookrec(script->object, &run->carriers));
	return NULL;
}

static struct hr_error *load_scripts(struct run *run)
{
	HR_AUTO_ASIDE struct hr_aside marking = { 0 };

	run->ticket.map_fd = -1;
	if (run->scripts.count)
		hr_aside_begin(&marking, mark_tasks, run);
	HR_VEC_FOR_EACH(script, &run->scripts) {
		const struct bpf_object *opened = hr_object_bpf(script->object);

		HR_TRY(hr_object_load(script->object));
		hr_hooks_replace_object(run->hooks, opened, hr_object_bpf(script->object));
		HR_TRY(hr_run_events_fill(script));
		HR_TRY(hr_paths_describe(script->object,
					 HR_OR_NOMEM(HR_VEC_ADD(&run->recording->path_code))));
		HR_TRY(hr_unwinder_add(run->user_code.unwinder, hr_object_bpf(script->object)));
	}
	HR_TRY(hr_aside_end(&marking));
	if (run->carriers.size)
		hr_info(messages, "programs that print leave out what carries their output: %s",
			hr_buf_str(&run->carriers));
	return hr_hooks_loaded(run->hooks);
}

static void observe(void *context, const struct perf_event_header *record)
{
	struct run *run = context;

	hr_bpf_stdout_read(&run->bpf_stdout, record, &run->printed);
	hr_hook_live_observe(&run->live, record);
}

static struct hr_error *open_recorder(struct run *run)
{
	struct hr_event_list *events = &run->options->record.events;

	run->recording->log = messages;
	run->recording->command_line = hr_command_line;
	if (hr_bpf_stdout_is_used(events) || run->live.session) {
		run->recording->observe = observe;
		run->recording->observer_context = run;
	}
	run->recording->standard_output = run->pipe_output >= 0 ? run->pipe_output : STDOUT_FILENO;
	HR_TRY(hr_recorder_open(run->recording, events, run->workload.pid, &run->recorder));
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_recorder_add_symbols(run->recorder, script->source->symbols,
					       script->source->symbol_count));
	return hr_bpf_stdout_init(&run->bpf_stdout, events);
}

/* The recording, and the name that an earlier one gets. */
static struct hr_error *note_outputs(const struct run *run)
{
	const char *path = run->recording->output ?: "perf.data";
	HR_AUTO_FREE char *old = HR_OR_NOMEM(hr_format("%s.old", path));

	HR_TRY(hr_files_note_output("output", path));
	return access(path, F_OK) || hr_is_same_file(path, old)
		       ? NULL
		       : hr_files_note_output("output's earlier file", old);
}

/* All that can be undone without a trace. It stops early if a setup hook asks to exit. */
static struct hr_error *prepare(struct run *run)
{
	struct hr_run_options *options = run->options;

	if (options->only_target && !target_is_named(run))
		hr_warn(messages,
			"--only-target does nothing without a command, -p, -t or --cgroup");
	if (hr_recorder_uses_stdout(run->recording)) {
		run->pipe_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		if (run->pipe_output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
			return hr_bpf_failure(errno, "cannot record to standard output");
	}
	HR_TRY(note_outputs(run));
	if (options->command)
		HR_TRY(hr_workload_fork(&run->workload, options->command));
	hr_raise_descriptor_limit();
	HR_TRY(hr_signals_install(run->workload.pid));
	if (options->scripts.count)
		hr_head_start_begin(&run->head_start);
	HR_TRY(hr_run_options_aim(options));
	HR_TRY(create_hooks(run));
	HR_TRY(open_scripts(run));
	hr_hooks_set_target(run->hooks, target_pid(run));
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_script_options_apply(script->request->options, script->source,
					       run->hooks));
	HR_VEC_FOR_EACH(assignment, &options->assignments)
		HR_TRY(hr_hooks_set(run->hooks, *assignment));
	HR_TRY(hr_hooks_setup(run->hooks, options->arguments.items, options->arguments.count));
	if (hook_asked_to_exit(run))
		return hr_hooks_flush(run->hooks);
	HR_TRY(load_scripts(run));
	hr_signals_defer();
	HR_TRY(open_recorder(run));
	run->live.always_follows = hr_user_code_needs_following(&run->user_code);
	HR_TRY(follow_names(run));
	HR_TRY(hr_unwinder_start(run->user_code.unwinder));
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_run_events_attach(script, options, &run->tracepoints));
	hr_head_start_end(&run->head_start);
	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_attach_start(script->attach));
	return hr_recorder_start(run->recorder);
}

/* Writes what programs have printed, through the stream that hooks use, to keep the order. */
static struct hr_error *flush_output(struct run *run)
{
	HR_TRY(hr_buf_check(&run->printed));
	if (run->printed.size)
		fwrite(run->printed.data, 1, run->printed.size, stdout);
	run->printed.size = 0;
	return hr_hooks_flush(run->hooks);
}

static struct hr_error *run_iterators(struct run *run)
{
	HR_AUTO_BUF struct hr_buf text = { 0 };

	HR_VEC_FOR_EACH(script, &run->scripts)
		HR_TRY(hr_attach_iterate(script->attach, &text));
	if (text.size)
		hr_printk_add_lines(&run->printed, text.data, text.size);
	return flush_output(run);
}

static struct hr_error *start(struct run *run)
{
	HR_TRY(hr_hooks_start(run->hooks));
	HR_TRY(run_iterators(run));
	/* Before the exec: afterwards the command may run for long while we wait for a CPU. */
	run->began_ns = hr_now_ns();
	if (hook_asked_to_exit(run) || hr_signals_stop_request().signal)
		return NULL;
	if (run->workload.pid)
		HR_TRY(hr_workload_start(&run->workload, &run->ticket));
	HR_TRY(hr_recorder_commit(run->recorder));
	if (!run->workload.pid && !run->options->duration_ns)
		hr_info(messages, "running; Ctrl-C ends it");
	run->holds_compiler = run->scripts.count;
	return NULL;
}

static bool targets_have_ended(const struct run *run)
{
	HR_VEC_FOR_EACH(pid, &run->recording->pids)
		if (hr_proc_is_alive(*pid, true))
			return false;
	HR_VEC_FOR_EACH(tid, &run->recording->tids)
		if (hr_proc_is_alive(*tid, false))
			return false;
	return true;
}

static bool is_brief(const struct run *run)
{
	return hr_now_ns() - run->began_ns < BRIEF_RUN_MS * 1000000ull;
}

/* The time for poll(); it notes when the run's time is up, or its targets are gone. */
static int time_to_wait(struct run *run, uint64_t *next_check_ns)
{
	uint64_t now = hr_now_ns(), duration = run->options->duration_ns, wait_ms = INT32_MAX;

	if (duration) {
		run->out_of_time = now - run->began_ns >= duration;
		wait_ms = HR_MIN(wait_ms, (duration - (now - run->began_ns)) / 1000000 + 1);
	}
	/* A brief run would only be slowed by giving that memory back. */
	if (run->holds_compiler && !is_brief(run)) {
		run->holds_compiler = false;
		hr_btf_image_forget();
		hr_source_release_compiler();
	}
	if (run->holds_compiler)
		wait_ms = HR_MIN(wait_ms, (uint64_t)BRIEF_RUN_MS);
	if (!follows_running_tasks(run))
		return wait_ms;
	if (now >= *next_check_ns) {
		*next_check_ns = now + TARGET_CHECK_MS * 1000000ull;
		run->out_of_time |= targets_have_ended(run);
	}
	return HR_MIN(wait_ms, (uint64_t)TARGET_CHECK_MS);
}

enum source {
	SIGNALS,
	COMMAND,
	RECORDER,
	PRINTK,
	HOOKS,
	SOURCE_COUNT
};

static struct hr_error *serve(struct run *run, const struct pollfd *sources)
{
	if (sources[SIGNALS].revents)
		hr_signals_acknowledge();
	if (hr_signals_take(SIGUSR1))
		HR_TRY(hr_hooks_dump_now(run->hooks));
	if (hr_signals_take(SIGUSR2))
		HR_TRY(take_snapshot(run));
	if (sources[RECORDER].revents)
		HR_TRY(hr_recorder_drain(run->recorder));
	HR_TRY(hr_hook_live_check(&run->live));
	if (sources[PRINTK].revents)
		hr_printk_read(run->printk, &run->printed);
	if (sources[RECORDER].revents || sources[PRINTK].revents)
		HR_TRY(flush_output(run));
	return sources[HOOKS].revents ? hr_hooks_poll(run->hooks) : NULL;
}

static struct hr_error *loop(struct run *run)
{
	struct pollfd sources[SOURCE_COUNT] = {
		[SIGNALS] = { hr_signals_fd(), POLLIN, 0 },
		[COMMAND] = { run->workload.pid ? run->workload.pidfd : -1, POLLIN, 0 },
		[RECORDER] = { hr_recorder_fd(run->recorder), POLLIN, 0 },
		[PRINTK] = { hr_printk_fd(run->printk), POLLIN, 0 },
		[HOOKS] = { hr_hooks_fd(run->hooks), POLLIN, 0 },
	};
	uint64_t next_check_ns = 0;

	while (!sources[COMMAND].revents && !hr_signals_stop_request().signal &&
	       !hook_asked_to_exit(run)) {
		int timeout = time_to_wait(run, &next_check_ns);

		if (run->out_of_time)
			break;
		if (poll(sources, SOURCE_COUNT, timeout) >= 0)
			HR_TRY(serve(run, sources));
		else if (errno != EINTR)
			return hr_error_errno(errno, "cannot wait for events");
	}
	return NULL;
}

/* Ends the command if it still runs, and returns the status that it gives the run. */
static int end_command(struct run *run)
{
	struct hr_stop_request request = hr_signals_stop_request();
	struct hr_workload *workload = &run->workload;
	bool by_itself = hr_workload_has_exited(workload);

	/* A shell would say this, but sees only our status. */
	if (by_itself && workload->signal && !request.signal && workload->signal != SIGPIPE)
		hr_info(messages, "%s: %s", workload->name, strsignal(workload->signal));
	hr_workload_end(workload, request.from_terminal ? 0 : request.signal ?: SIGTERM, messages);
	if (workload->pid && !workload->started && request.signal)
		return 128 + request.signal;
	if (workload->status_lost)
		return hr_fail(hr_error_new("the command's exit status is lost: a hook waited for "
					    "any child, or ignores SIGCHLD"),
			       HR_EXIT_RECORD_FAILURE);
	/* Running for as long as was asked is a success. */
	return run->out_of_time && !by_itself ? 0 : workload->status;
}

static struct hr_error *drain_output(struct run *run)
{
	while (hr_printk_read(run->printk, &run->printed))
		HR_TRY(flush_output(run));
	return flush_output(run);
}

/* Every step runs, whatever failed before it. Returns the exit status. */
static int finish(struct run *run, struct hr_error *error)
{
	bool brief = is_brief(run);
	bool failed = hr_fail(error, true);
	int status;

	/* The recorder first: a tracepoint whose program has stopped keeps every sample. */
	failed |= hr_fail(hr_recorder_stop(run->recorder), true);
	HR_VEC_FOR_EACH(script, &run->scripts)
		hr_attach_stop(script->attach);
	if (brief && !failed)
		hr_tracepoints_abandon(&run->tracepoints);
	hr_tracepoints_detach(&run->tracepoints);
	status = end_command(run);
	failed |= hr_fail(hr_hook_live_finish(&run->live), true);
	failed |= hr_fail(drain_output(run), true);
	failed |= hr_fail(hr_hooks_finish(run->hooks), true);
	hr_user_code_report(&run->user_code);
	hr_printk_report(run->printk, messages);
	failed |= hr_fail(hr_recorder_finish(run->recorder), true);
	hr_hooks_exit_status(run->hooks, &status);
	run->brief_success = brief && !failed && !status && !hr_signals_stop_request().signal;
	return failed ? HR_EXIT_RECORD_FAILURE : status;
}

static void close_recorder(struct run *run)
{
	if (!run->recorder)
		return;
	HR_VEC_FOR_EACH(event, &run->options->record.events.events)
		if ((*event)->tracepoint)
			hr_tracepoints_hold(&run->tracepoints, (*event)->tracepoint,
					    (*event)->attr.config);
	hr_recorder_destroy(run->recorder);
}

/*
 * Whether to see the detached programs unloaded before exiting. That takes a grace period, which
 * would be much of a brief run's time unless it waits for one anyway.
 */
static bool awaits_unloading(const struct run *run)
{
	HR_VEC_FOR_EACH(script, &run->scripts)
		if (!run->brief_success || hr_attach_has(script->attach, HR_ATTACH_PROBE))
			return true;
	return false;
}

static void run_deinit(struct run *run)
{
	struct hr_unloading unloading = { 0 };

	hr_signals_defer();
	hr_workload_end(&run->workload, SIGTERM, messages);
	close_recorder(run);
	HR_VEC_FOR_EACH(script, &run->scripts)
		if (script->attach)
			hr_attach_stop(script->attach);
	if (awaits_unloading(run))
		hr_unloading_note(&unloading);
	hr_head_start_end(&run->head_start);
	hr_target_destroy(run->target);
	hr_hooks_destroy_ptr(&run->hooks);
	hr_user_code_deinit(&run->user_code);
	hr_hook_live_deinit(&run->live);
	hr_tracepoints_close(&run->tracepoints);
	HR_VEC_FOR_EACH(script, &run->scripts) {
		hr_attach_close(script->attach);
		hr_object_close(script->object);
		hr_source_close_ptr(&script->source);
	}
	HR_VEC_DEINIT(&run->scripts);
	hr_event_set_deinit(&run->bpf_stdout.events);
	hr_buf_deinit(&run->printed);
	hr_buf_deinit(&run->carriers);
	hr_printk_destroy(run->printk);
	hr_losses_destroy(run->losses);
	hr_paths_destroy(run->recording->paths);
	HR_VEC_FOR_EACH(code, &run->recording->path_code)
		hr_buf_deinit(code);
	HR_VEC_DEINIT(&run->recording->path_code);
	free(run->output_path);
	hr_close_ptr(&run->pipe_output);
	hr_unloading_wait(&unloading);
}

int hr_run(struct hr_run_options *options)
{
	HR_CLEANUP(run_deinit)
	struct run run = { options, &options->record.recorder, .pipe_output = -1 };
	struct hr_error *error;
	int status = 0;

	occupy_closed_streams();
	error = prepare(&run);
	if (!error && hr_hooks_exit_status(run.hooks, &status))
		return status;
	if (!error && hr_signals_stop_request().signal)
		return 128 + hr_signals_stop_request().signal;
	if (error)
		return hr_fail(error, run.workload.status ?: HR_EXIT_RECORD_FAILURE);
	error = start(&run);
	if (error && run.workload.status)
		return hr_fail(error, run.workload.status); /* its exec failed */
	return finish(&run, error ?: loop(&run));
}
