/* Lists processes and threads, and reads their state and their mappings. */
#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"

enum {
	KTHREADD_PID = 2,
	COMM_LENGTH = 15,
	MOST_WALKED = 256, /* processes; a larger tree is likely most of the machine */
};

static struct hr_proc_path path_of(pid_t id, const char *entry)
{
	struct hr_proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", id, entry);
	return path;
}

struct hr_proc_path hr_fd_path(int fd)
{
	struct hr_proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

static bool read_text(const char *path, struct hr_buf *text)
{
	HR_AUTO_ERROR struct hr_error *error = hr_file_read(AT_FDCWD, path, text);

	return !error;
}

static struct hr_error *list_ids(const char *path, hr_pids *ids)
{
	HR_CLEANUP(closedir_ptr) DIR *folder = opendir(path);
	uint64_t id;

	if (!folder && errno != ENOENT && errno != ESRCH)
		return hr_error_errno(errno, "cannot list %s", path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (hr_parse_u64(entry->d_name, &id))
			HR_VEC_PUSH(ids, id);
	return NULL;
}

struct hr_error *hr_proc_processes(hr_pids *pids)
{
	return list_ids("/proc", pids);
}

struct hr_error *hr_proc_threads(pid_t pid, hr_pids *tids)
{
	return list_ids(path_of(pid, "task").text, tids);
}

struct hr_proc_path hr_proc_path(pid_t pid, const char *entry)
{
	HR_AUTO_VEC hr_pids threads = { 0 };
	char unused;

	if (readlink(path_of(pid, "root").text, &unused, 1) < 0 && errno == ENOENT)
		hr_error_free(hr_proc_threads(pid, &threads));
	HR_VEC_FOR_EACH(tid, &threads)
		if (readlink(path_of(*tid, "root").text, &unused, 1) > 0)
			return path_of(*tid, entry);
	return path_of(pid, entry);
}

/* The number in a column of a line of the status, or in the last one that there is. */
static long status_number(char *status, const char *label, int column)
{
	char *at = strstr(status, label);
	long number = 0;

	for (at = at ? strchr(at, '\t') : NULL; at && *at == '\t' && column-- >= 0;)
		number = strtol(at, &at, 10);
	return number;
}

bool hr_proc_task(pid_t tid, struct hr_proc_task *task)
{
	HR_AUTO_BUF struct hr_buf status = { 0 };
	char *name = read_text(path_of(tid, "status").text, &status)
			     ? (char *)hr_skip_prefix(status.data, "Name:\t")
			     : NULL;

	*task = (struct hr_proc_task){ 0 };
	if (!name)
		return false;
	for (size_t i = 0; i + 1 < sizeof(task->name) && *name && *name != '\n'; name++) {
		bool is_escaped = *name == '\\' && name[1];

		name += is_escaped;
		task->name[i++] = is_escaped && *name == 'n' ? '\n' : *name;
	}
	task->pid = status_number(name, "\nTgid:", 0);
	task->parent = status_number(name, "\nPPid:", 0);
	task->tracer = status_number(name, "\nTracerPid:", 0);
	task->inner_pid = status_number(name, "\nNStgid:", INT_MAX) ?: task->pid;
	task->user = status_number(name, "\nUid:", 1);
	task->has_ended = strstr(name, "\nState:\tZ") || strstr(name, "\nState:\tX");
	return task->pid;
}

bool hr_proc_is_debugged(void)
{
	struct hr_proc_task self, tracer;

	return hr_proc_task(getpid(), &self) && self.tracer && hr_proc_task(self.tracer, &tracer) &&
	       (strstr(tracer.name, "gdb") || strstr(tracer.name, "lldb"));
}

bool hr_proc_is_alive(pid_t id, bool whole_process)
{
	HR_AUTO_CLOSE int fd = whole_process ? pidfd_open(id, 0) : -1;
	struct hr_proc_task task;

	if (fd >= 0)
		return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) <= 0;
	return (!kill(id, 0) || errno != ESRCH) && !(hr_proc_task(id, &task) && task.has_ended);
}

/* For lists whose ids will be handed to the kernel. */
static struct hr_error *check_namespace(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return hr_error_new("/proc belongs to another pid namespace; mount it again");
	return NULL;
}

/* Fails if a task ends meanwhile, and on a kernel without these files. */
static struct hr_error *add_children(pid_t pid, hr_pids *pids)
{
	HR_AUTO_VEC hr_pids threads = { 0 };

	HR_TRY(hr_proc_threads(pid, &threads));
	HR_VEC_FOR_EACH(tid, &threads) {
		HR_AUTO_FREE char *path =
			HR_OR_NOMEM(hr_format("/proc/%d/task/%d/children", pid, *tid));
		HR_AUTO_BUF struct hr_buf text = { 0 };
		pid_t child;

		HR_TRY(hr_file_read(AT_FDCWD, path, &text));
		for (char *at = text.data; (child = strtol(at, &at, 10));)
			HR_VEC_PUSH(pids, child);
	}
	return NULL;
}

struct hr_error *hr_proc_user_processes(hr_pids *pids)
{
	HR_CLEANUP(hr_table_deinit) struct hr_table is_kernels = { 0 };
	HR_AUTO_VEC hr_pids all = { 0 }, kernels = { 0 };
	struct hr_proc_task task;

	if (hr_proc_task(KTHREADD_PID, &task) && !task.parent && !strcmp(task.name, "kthreadd"))
		hr_error_free(add_children(KTHREADD_PID, &kernels));
	HR_VEC_FOR_EACH(pid, &kernels)
		HR_TRY(hr_table_put(&is_kernels, *pid, pid));
	HR_TRY(hr_proc_processes(&all));
	HR_VEC_FOR_EACH(pid, &all)
		if (!hr_table_get(&is_kernels, *pid))
			HR_VEC_PUSH(pids, *pid);
	return NULL;
}

static struct hr_error *walk_down(pid_t root, hr_pids *pids)
{
	HR_VEC_PUSH(pids, root);
	for (size_t i = 0; i < pids->count; i++) {
		if (pids->count > MOST_WALKED)
			return hr_error_new("the tree is large");
		HR_TRY(add_children(pids->items[i], pids));
	}
	return NULL;
}

/* The kernel may pass over a child when another ends, so two walks must agree. */
static bool is_tree_steady(pid_t root, hr_pids *tree)
{
	HR_AUTO_VEC hr_pids again = { 0 };
	HR_AUTO_ERROR struct hr_error *error = walk_down(root, tree) ?: walk_down(root, &again);

	return !error && tree->count == again.count &&
	       !memcmp(tree->items, again.items, again.count * sizeof(*again.items));
}

/* Asks every process on the machine for its parent. */
static struct hr_error *search_tree(pid_t root, hr_pids *pids)
{
	HR_CLEANUP(hr_table_deinit) struct hr_table members = { 0 };
	HR_AUTO_VEC hr_pids all = { 0 }, parents = { 0 };
	struct hr_proc_task task;
	size_t known;

	HR_TRY(hr_proc_processes(&all));
	HR_VEC_FOR_EACH(pid, &all)
		HR_VEC_PUSH(&parents, hr_proc_task(*pid, &task) ? task.parent : -1);
	do {
		known = members.count;
		for (size_t i = 0; i < all.count; i++) {
			pid_t pid = all.items[i];

			if (hr_table_get(&members, pid) ||
			    (pid != root && !hr_table_get(&members, parents.items[i])))
				continue;
			HR_TRY(hr_table_put(&members, pid, pids));
			HR_VEC_PUSH(pids, pid);
		}
	} while (known != members.count);
	return NULL;
}

struct hr_error *hr_proc_tree(pid_t root, hr_pids *pids)
{
	HR_AUTO_VEC hr_pids tree = { 0 };
	struct hr_proc_task task;

	HR_TRY(check_namespace());
	if (!hr_proc_task(root, &task) || task.pid != root || !is_tree_steady(root, &tree))
		return search_tree(root, pids);
	HR_VEC_FOR_EACH(pid, &tree)
		HR_VEC_PUSH(pids, *pid);
	return NULL;
}

static bool has_name(const struct hr_proc_task *task, const char *name)
{
	char path[PATH_MAX] = "";
	const char *program;

	if (readlink(hr_proc_path(task->pid, "exe").text, path, sizeof(path) - 1) > 0)
		path[hr_proc_path_length(path)] = '\0';
	program = basename(path);
	if (!strcmp(task->name, name) || (*program && !strcmp(program, name)))
		return true;
	/* The kernel cuts a long name. The program's file has the rest, unless it is a script. */
	return strlen(task->name) == COMM_LENGTH && hr_skip_prefix(name, task->name) &&
	       !hr_skip_prefix(program, task->name);
}

struct hr_error *hr_proc_named(const char *name, hr_pids *pids)
{
	struct hr_nearest nearest = { .wanted = name };
	HR_AUTO_VEC hr_pids all = { 0 };
	size_t before = pids->count;
	struct hr_proc_task task;

	HR_TRY(check_namespace());
	HR_TRY(hr_proc_processes(&all));
	HR_VEC_FOR_EACH(pid, &all) {
		if (*pid == getpid() || !hr_proc_task(*pid, &task) ||
		    (task.has_ended && !hr_proc_is_alive(*pid, true)))
			continue;
		if (has_name(&task, name))
			HR_VEC_PUSH(pids, *pid);
		hr_nearest_offer(&nearest, task.name);
	}
	if (pids->count > before)
		return NULL;
	return hr_error_suggest(hr_error_code(ESRCH, "no process is called '%s'", name), &nearest);
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, struct hr_proc_mapping *mapping)
{
	const char *mode;

	mapping->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	mapping->end = strtoull(line + 1, &line, 16);
	if (strlen(line) < sizeof(" rwxp "))
		return false;
	mode = line + 1;
	mapping->offset = strtoull(mode + 4, &line, 16);
	mapping->major = strtoul(line, &line, 16);
	mapping->minor = strtoul(line + (*line == ':'), &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	mapping->path = line + strspn(line, " ");
	if (!*mapping->path || hr_skip_prefix(mapping->path, "[anon:"))
		mapping->path = "//anon";
	mapping->prot = (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0) |
			(mode[2] == 'x' ? PROT_EXEC : 0);
	mapping->flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	return true;
}

struct hr_error *hr_proc_for_each_mapping(pid_t pid, hr_proc_mapping_visitor *visit, void *context)
{
	HR_AUTO_BUF struct hr_buf maps = { 0 };
	struct hr_proc_mapping mapping;

	for (char *rest = read_text(hr_proc_path(pid, "maps").text, &maps) ? maps.data : NULL;
	     rest;)
		if (parse_mapping(strsep(&rest, "\n"), &mapping))
			HR_TRY(visit(context, &mapping));
	return NULL;
}

size_t hr_proc_path_length(const char *path)
{
	static const char mark[] = " (deleted)";

	return strlen(path) - (hr_has_suffix(path, mark) ? strlen(mark) : 0);
}
