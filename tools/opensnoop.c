/*
 * Shows each file that is opened.
 *
 *     $ hookrec -e opensnoop cat /etc/hostname /none
 *     pid   comm  fd  error   path
 *     4601  cat   3           /etc/hostname
 *     4601  cat   -1  ENOENT  /none
 *
 * Paths are as the program gave them, so they may be relative.
 */
OPTION(bool, failed, false, "only the opens that fail");
OPTION(const char *, name, NULL, "only paths that hold this text");

/* It is read at the exit, by when the kernel has faulted its page in. */
static __thread const char *requested;

ON("?syscalls:sys_enter_open", "syscalls:sys_enter_openat", "syscalls:sys_enter_openat2")
{
	requested = args->filename;
}

ON("?syscalls:sys_enter_creat")
{
	requested = args->pathname;
}

/* One program serves all of a wildcard's matches, which the kernel then verifies only once. */
ON("syscalls:sys_exit_?(open|openat|openat2|creat)")
{
	if (requested && (!failed || args->ret < 0)) {
		const char *path = str(requested), *error = hookrec_error_name(args->ret);
		int fd = args->ret < 0 ? -1 : args->ret;

		if (!name || strstr(path, name))
			emit(pid, comm, fd, error, path);
	}
	requested = NULL;
}
