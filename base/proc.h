/*
 * What /proc says of running processes, and the one way to open their files. A task may end at any
 * moment, so one that has gone is no error: it has no threads and no mappings. Ids are those of our
 * pid namespace, and a process whose main thread has ended is read through another thread.
 */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct hr_elf;

typedef HR_VEC(pid_t) hr_pids;

/* These append to the list. */
HR_MUST_USE struct hr_error *hr_proc_processes(hr_pids *pids);
/* Without the kernel's own threads, which are most of a quiet machine's, where it can tell. */
HR_MUST_USE struct hr_error *hr_proc_user_processes(hr_pids *pids);
HR_MUST_USE struct hr_error *hr_proc_threads(pid_t pid, hr_pids *tids);
/* `root` and all its descendants, each after its parent. */
HR_MUST_USE struct hr_error *hr_proc_tree(pid_t root, hr_pids *pids);
/*
 * The processes, other than this one, whose name or whose program's file name is `name`. If there
 * are none, the error's code is ESRCH and its message suggests the nearest name.
 */
HR_MUST_USE struct hr_error *hr_proc_named(const char *name, hr_pids *pids);

struct hr_proc_task {
	pid_t pid; /* of its process */
	pid_t parent;
	pid_t tracer;
	pid_t inner_pid; /* what getpid() gives it */
	uid_t user;	 /* the effective one */
	bool has_ended;	 /* and has not been waited for */
	char name[64];
};

/* False if there is no such thread. */
bool hr_proc_task(pid_t tid, struct hr_proc_task *task);
/* Whether a thread still runs or, if `whole_process`, any thread of its process. */
bool hr_proc_is_alive(pid_t id, bool whole_process);
/* Whether this process runs under gdb or lldb. */
bool hr_proc_is_debugged(void);

struct hr_proc_mapping {
	uint64_t start, end, offset;
	uint32_t major, minor;
	uint64_t inode;	      /* 0 without a file */
	uint32_t prot, flags; /* as mmap() takes them */
	const char *path;     /* as perf events give it: "//anon" for none, " (deleted)" kept */
};

/* Visits a process's mappings in order, until `visit` fails. The path lasts for the call. */
typedef struct hr_error *hr_proc_mapping_visitor(void *context,
						 const struct hr_proc_mapping *mapping);
HR_MUST_USE struct hr_error *hr_proc_for_each_mapping(pid_t pid, hr_proc_mapping_visitor *visit,
						      void *context);

/* Whether a file's inode is that of a mapping. Overlay file systems add high bits to the former. */
static inline bool hr_inode_is_mapped(uint64_t of_file, uint64_t of_mapping)
{
	return (uint32_t)of_file == (uint32_t)of_mapping;
}

/* The length of a mapping's path without the " (deleted)" that the kernel may have added. */
size_t hr_proc_path_length(const char *path);

/*
 * The calls below give a descriptor that reads a regular file, or a negative errno value. They
 * never open a device or a FIFO. To the kernel, as for a uprobe, name the file by hr_fd_path(): any
 * other path may lead to another file.
 */

/*
 * The very file that is mapped, though it be replaced, deleted, a memfd or in a container. If
 * `inode` is 0, as from an event that gave a build id instead, the caller must check the file.
 */
int hr_proc_open_mapping(pid_t pid, const struct hr_proc_mapping *mapping);
/* `path` as a process sees it: symbolic links stay inside its root. */
int hr_proc_open(pid_t pid, const char *path);
/* A path that the user gave. /proc/PID/root/PATH is opened as that process sees PATH. */
int hr_proc_open_path(const char *path);

/* A folder as a process sees it. The descriptor keeps it reachable after the process has gone. */
int hr_proc_open_folder(pid_t pid, const char *path);
int hr_proc_open_root(pid_t pid);
/* As hr_proc_open(), with such a descriptor as the root. */
int hr_open_in_root(int root, const char *path);

/*
 * hr_proc_open_mapping() as an ELF file, whose debug files are also sought in the process's root.
 * `fd` may be NULL; else it gets the descriptor, which the caller closes.
 */
HR_MUST_USE struct hr_error *hr_proc_open_elf(pid_t pid, const struct hr_proc_mapping *mapping,
					      struct hr_elf **elf, int *fd);

struct hr_proc_path {
	char text[80];
};

/* /proc/self/fd/FD */
struct hr_proc_path hr_fd_path(int fd);
/* /proc/ID/ENTRY, where ID is `pid` or, once its main thread has ended, another of its threads. */
struct hr_proc_path hr_proc_path(pid_t pid, const char *entry);
