/*
 * Shows the reads, writes and syncs of regular files that take long.
 *
 *     $ hookrec -e fileslower --min-ms 5
 *     time          pid   comm      call       bytes   ms     file
 *     10:47:12.440  4702  postgres  fdatasync  0       18.20  000000010000000000000007
 *     10:47:13.006  4711  grep      read       131072  7.93   syslog
 *
 * It does not see mapped files, sendfile(), copy_file_range() or io_uring.
 */
OPTION(unsigned int, min_ms, 10, "only calls that take at least so many milliseconds");

#define CALLS(at, verb)                                                                            \
	"syscalls:sys_" at "?(" verb "|" verb "v|p" verb "64|p" verb "v|p" verb "v2)"

static __thread struct file *opened;
static __thread u64 since;

ON(CALLS("enter_", "read"), CALLS("enter_", "write"), "syscalls:sys_enter_f*sync")
{
	opened = curtask->files->fdt->fd[args->fd];
	since = opened->f_inode->i_mode >> 12 == 8 /* a regular file */ ? nsecs : 0;
}

ON(CALLS("exit_", "read"), CALLS("exit_", "write"), "syscalls:sys_exit_f*sync")
{
	if (since && args->ret >= 0 && nsecs - since >= min_ms * 1000000ull) {
		const char *time = hookrec_time_of_day(nsecs),
			   *call = syscall_name(args->__syscall_nr);
		const char *file = str(opened->f_path.dentry->d_name.name, NAME_MAX + 1);
		double ms = (nsecs - since) / 1e6;
		long bytes = args->ret;

		emit(time, pid, comm, call, bytes, ms, file);
	}
	since = 0;
}
