/*
 * Shows who sends which signal to whom.
 *
 *     $ hookrec -e killsnoop
 *     time          pid   comm  signal   target  error
 *     10:42:15.004  4310  bash  SIGTERM  4290
 *     10:42:19.871  4310  bash  SIGKILL  4290    ESRCH
 *
 * The target is as the sender named it: a thread, a process or, if negative, a process group.
 * Signals that the kernel raises by itself, such as SIGSEGV, show in exitsnoop.
 */
OPTION(bool, failed, false, "only the calls that fail");
OPTION(int, signal_number, 0, "only this signal");

static __thread int target, number;
static __thread bool sending;

ON("syscalls:sys_enter_kill", "syscalls:sys_enter_tkill", "syscalls:sys_enter_tgkill")
{
	target = args->pid;
	number = args->sig;
	sending = true;
}

ON("syscalls:sys_enter_pidfd_send_signal")
{
	struct file *file = curtask->files->fdt->fd[args->pidfd];
	/* Linux 6.9 moved it to the inode. */
	struct pid *id = file->private_data ?: file->f_inode->i_private;

	target = id->numbers[curtask->thread_pid->level].nr;
	number = args->sig;
	sending = true;
}

ON("syscalls:sys_exit_?(kill|tkill|tgkill|pidfd_send_signal)")
{
	const char *time = hookrec_time_of_day(nsecs), *error = hookrec_error_name(args->ret);
	const char *signal = number ? hookrec_signal_name(number) : "0";

	if (sending && (!failed || args->ret) && (!signal_number || number == signal_number))
		emit(time, pid, comm, signal, target, error);
	sending = false;
}
