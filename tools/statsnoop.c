/*
 * Shows each path whose status is asked for.
 *
 *     $ hookrec -e statsnoop --failed python3 -c pass
 *     pid   comm     error   path
 *     4620  python3  ENOENT  /usr/lib/python311.zip
 *
 * Calls on an open descriptor, which have no path, are left out.
 */
OPTION(bool, failed, false, "only the calls that fail");
OPTION(const char *, name, NULL, "only paths that hold this text");

static __thread const char *requested;

ON("?syscalls:sys_enter_newstat", "?syscalls:sys_enter_newlstat", "syscalls:sys_enter_newfstatat",
   "syscalls:sys_enter_statx")
{
	requested = args->filename;
}

ON("syscalls:sys_enter_statfs")
{
	requested = args->pathname;
}

ON("syscalls:sys_exit_?(newstat|newlstat|newfstatat|statx|statfs)")
{
	if (requested && (!failed || args->ret < 0)) {
		const char *path = str(requested), *error = hookrec_error_name(args->ret);

		if (*path && (!name || strstr(path, name)))
			emit(pid, comm, error, path);
	}
	requested = NULL;
}
