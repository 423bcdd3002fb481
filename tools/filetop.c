/*
 * Shows, each second, the files that are read and written the most.
 *
 *     $ hookrec -e filetop
 *     bytes[comm="postgres", operation=write, file="000000010000000000000007"]: 8437760
 *     bytes[comm="grep", operation=read, file="syslog"]: 1310720
 *
 * It counts the read and write families of system calls on regular files, whether or not they reach
 * a disk. It does not see mapped files, sendfile(), copy_file_range() or io_uring.
 */
OPTION(const char *, interval, "1s", "the time between two tables");
OPTION(int, top, 20, "the rows of a table");

#define CALLS(at, verb)                                                                            \
	"syscalls:sys_" at "?(" verb "|" verb "v|p" verb "64|p" verb "v|p" verb "v2)"

enum operation {
	read,
	write
};

static __thread struct file *opened;

ON(CALLS("enter_", "read"), CALLS("enter_", "write"))
{
	opened = curtask->files->fdt->fd[args->fd];
}

static void note(enum operation operation, long size)
{
	if (size > 0 && opened && opened->f_inode->i_mode >> 12 == 8 /* a regular file */) {
		const char *file = str(opened->f_path.dentry->d_name.name, NAME_MAX + 1);

		sum(bytes, size, comm, operation, file);
	}
	opened = NULL;
}

ON(CALLS("exit_", "read"))
{
	note(read, args->ret);
}

ON(CALLS("exit_", "write"))
{
	note(write, args->ret);
}

ON("perfhook:interval/${interval}", "perfhook:record_end")
{
	hookrec_redraw();
	print(bytes, top);
	clear(bytes);
}
