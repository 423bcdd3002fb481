#include "tests/support/pt_replay.h"

#include <errno.h>
#include <sys/mman.h>

static void write_recording(const struct pt_replay *replay, int fd)
{
	const struct pt_moment start = { .pid = 1, .tsc = 1 };
	struct pt_recording_options options = replay->recording;
	struct pt_recording recording;

	options.cpus = options.kernel = true;
	pt_recording_begin(&recording, fd, &options);
	pt_put_record(
		&recording, start,
		(struct hr_record){ .type = PERF_RECORD_ITRACE_START, .itrace_start = { 1, 1 } });
	pt_put_patch(&recording, start, "code", PT_CODE, NULL, replay->code, replay->code_size);
	if (replay->add_records)
		replay->add_records(&recording);
	pt_put_trace(&recording, start, 0, replay->trace, replay->trace_size);
	pt_recording_end(&recording);
}

struct hr_error *pt_replay(const struct pt_replay *replay)
{
	HR_AUTO_CLOSE int fd = memfd_create("recording", 0);
	HR_CLEANUP(hr_session_close_ptr) struct hr_session *session = NULL;
	HR_CLEANUP(hr_itrace_close_ptr) struct hr_itrace *itrace = NULL;
	char path[32];

	if (fd < 0)
		return hr_error_errno(errno, "memfd_create");
	write_recording(replay, fd);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	HR_TRY(hr_session_open(
		&(struct hr_session_options){ .path = path, .kallsyms = replay->kallsyms },
		&session));
	HR_TRY(hr_itrace_open(session, &replay->itrace, NULL, &itrace));
	hr_itrace_set_output(itrace, &replay->output);
	HR_TRY(hr_session_run(session, &(struct hr_sink){ 0 }));
	return hr_itrace_conclude(itrace);
}
