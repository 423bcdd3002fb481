/*
 * Shows each call that flushes files to disk, and how long it takes.
 *
 *     $ hookrec -e syncsnoop
 *     time          pid   comm  call   ms      error
 *     10:48:02.771  4750  sync  sync   412.07
 *     10:48:05.120  4752  vim   fsync  3.18
 */
static __thread u64 since;

ON("syscalls:sys_enter_?(sync*|f*sync|msync)")
{
	since = nsecs;
}

ON("syscalls:sys_exit_?(sync*|f*sync|msync)")
{
	const char *time = hookrec_time_of_day(nsecs), *call = syscall_name(args->__syscall_nr);
	const char *error = hookrec_error_name(args->ret);
	double ms = (nsecs - since) / 1e6;

	if (since)
		emit(time, pid, comm, call, ms, error);
	since = 0;
}
