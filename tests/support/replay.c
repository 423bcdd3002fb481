#include "tests/support/replay.h"

#include "base/proc.h"

struct hr_error *replay_recording(int fd, const char *kallsyms,
				  const struct hr_itrace_options *options,
				  const struct hr_itrace_output *output)
{
	HR_CLEANUP(hr_session_close_ptr) struct hr_session *session = NULL;
	HR_CLEANUP(hr_itrace_close_ptr) struct hr_itrace *itrace = NULL;

	HR_TRY(hr_session_open(
		&(struct hr_session_options){ .path = hr_fd_path(fd).text, .kallsyms = kallsyms },
		&session));
	HR_TRY(hr_itrace_open(session, options, NULL, &itrace));
	if (!itrace)
		return hr_error_new("the recording has no trace");
	hr_itrace_set_output(itrace, output);
	HR_TRY(hr_session_run(session, &(struct hr_sink){ 0 }));
	return hr_itrace_conclude(itrace);
}
