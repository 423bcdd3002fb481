/*
 * Shows each mount and unmount, in any mount namespace.
 *
 *     $ hookrec -e mountsnoop
 *     pid   comm    namespace   call     error  type   source  target
 *     4801  mount   4026531841  mount           tmpfs  none    /mnt
 *     4802  umount  4026531841  umount2  EBUSY                 /mnt
 *
 * A newer mount(8) takes several steps: fsopen or open_tree, and then move_mount.
 */
OPTION(bool, failed, false, "only the calls that fail");

static __thread struct request {
	const char *type, *source, *target;
	bool pending;
} asked;

ON("syscalls:sys_enter_mount")
{
	asked = (struct request){ args->type, args->dev_name, args->dir_name, true };
}

ON("syscalls:sys_enter_umount")
{
	asked = (struct request){ .target = args->name, true };
}

ON("syscalls:sys_enter_fsopen")
{
	asked = (struct request){ args->_fs_name, .pending = true };
}

ON("syscalls:sys_enter_open_tree")
{
	asked = (struct request){ .source = args->filename, .pending = true };
}

ON("syscalls:sys_enter_move_mount")
{
	asked = (struct request){ NULL, args->from_pathname, args->to_pathname, true };
}

ON("syscalls:sys_exit_?(mount|umount|fsopen|open_tree|move_mount)")
{
	const char *call = syscall_name(args->__syscall_nr), *error = hookrec_error_name(args->ret);
	const char *type = asked.type ? str(asked.type) : "";
	const char *source = asked.source ? str(asked.source) : "";
	const char *target = asked.target ? str(asked.target) : "";
	u32 namespace = curtask->nsproxy->mnt_ns->ns.inum;

	if (asked.pending && (!failed || args->ret < 0))
		emit(pid, comm, namespace, call, error, type, source, target);
	asked.pending = false;
}
