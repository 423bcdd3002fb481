#include "bpf/feedback.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum {
	MOST_DESCRIPTORS = 256, /* of one process; a busy server has millions */
};

/* An open pipe or terminal. The text of its link in /proc names it. */
struct channel_end {
	pid_t pid;
	int fd;
	char name[32];
};

struct search {
	HR_VEC(struct channel_end) ends;
	hr_pids *carriers;
	hr_pids ancestors;
};

static void search_deinit(struct search *search)
{
	HR_VEC_DEINIT(&search->ends);
	HR_VEC_DEINIT(&search->ancestors);
}

static bool is_pipe(const char *name)
{
	return hr_skip_prefix(name, "pipe:");
}

static bool is_terminal(const char *name)
{
	return hr_skip_prefix(name, "/dev/pts/") && !hr_has_suffix(name, "ptmx");
}

static bool holds(const hr_pids *pids, pid_t pid)
{
	HR_VEC_FOR_EACH(member, pids)
		if (*member == pid)
			return true;
	return false;
}

static struct hr_error *list_ends(struct search *search, pid_t pid)
{
	HR_CLEANUP(closedir_ptr) DIR *folder = opendir(hr_proc_path(pid, "fd").text);
	const struct dirent *entry;

	for (int i = 0; folder && i < MOST_DESCRIPTORS && (entry = readdir(folder)); i++) {
		struct channel_end end = { .pid = pid, .fd = strtol(entry->d_name, NULL, 10) };

		if (readlinkat(dirfd(folder), entry->d_name, end.name, sizeof(end.name) - 1) > 0 &&
		    (is_pipe(end.name) || is_terminal(end.name) ||
		     hr_has_suffix(end.name, "/ptmx")))
			HR_VEC_PUSH(&search->ends, end);
	}
	return NULL;
}

/* A number in the descriptor's fdinfo, or -1. */
static long figure_of(const struct channel_end *end, const char *label, int base)
{
	HR_AUTO_FREE char *path =
		hr_format("%s/%d", hr_proc_path(end->pid, "fdinfo").text, end->fd);
	HR_AUTO_BUF struct hr_buf text = { 0 };
	HR_AUTO_ERROR struct hr_error *error = path ? hr_file_read(AT_FDCWD, path, &text) : NULL;
	const char *found = strstr(hr_buf_str(&text), label);

	return found ? strtol(found + strlen(label), NULL, base) : -1;
}

/* An ancestor that reads a pipe collects the output, as a shell or a test does, unless it is sshd.
 */
static bool passes_on(const struct search *search, pid_t pid)
{
	struct hr_proc_task task;

	return !holds(&search->ancestors, pid) ||
	       (hr_proc_task(pid, &task) &&
		(hr_skip_prefix(task.name, "sshd") || !strcmp(task.name, "sudo")));
}

static bool receives(const struct search *search, const struct channel_end *end, const char *name)
{
	if (is_pipe(name))
		return !strcmp(end->name, name) &&
		       (figure_of(end, "flags:", 8) & O_ACCMODE) == O_RDONLY &&
		       passes_on(search, end->pid);
	return is_terminal(name) && hr_has_suffix(end->name, "/ptmx") &&
	       figure_of(end, "tty-index:", 10) == strtol(strrchr(name, '/') + 1, NULL, 10);
}

/* A multiplexer writes to its clients' terminals, which it holds beside its standard output. */
static struct hr_error *follow(struct search *search, pid_t pid)
{
	HR_VEC_FOR_EACH(output, &search->ends) {
		if (output->pid != pid ||
		    !(output->fd == STDOUT_FILENO ||
		      (output->fd > STDERR_FILENO && is_terminal(output->name))))
			continue;
		HR_VEC_FOR_EACH(end, &search->ends) {
			if (end->pid == getpid() || holds(search->carriers, end->pid) ||
			    !receives(search, end, output->name))
				continue;
			HR_VEC_PUSH(search->carriers, end->pid);
			HR_TRY(follow(search, end->pid));
		}
	}
	return NULL;
}

struct hr_error *hr_find_output_carriers(hr_pids *carriers)
{
	HR_CLEANUP(search_deinit) struct search search = { .carriers = carriers };
	HR_AUTO_VEC hr_pids processes = { 0 };
	struct hr_proc_task task = { .parent = getppid() };
	struct stat output;

	if (fstat(STDOUT_FILENO, &output) || !(S_ISFIFO(output.st_mode) || isatty(STDOUT_FILENO)))
		return NULL;
	for (pid_t pid = task.parent; pid && hr_proc_task(pid, &task); pid = task.parent)
		HR_VEC_PUSH(&search.ancestors, pid);
	hr_error_free(hr_proc_user_processes(&processes));
	HR_VEC_FOR_EACH(pid, &processes)
		HR_TRY(list_ends(&search, *pid));
	return follow(&search, getpid());
}
