/* The threads of a process tree, by the ids that we see and by those that BPF programs see. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/vec.h"

struct hr_task_ids {
	pid_t local_tid; /* in our pid namespace */
	/* The rest are ids in the initial namespace. */
	pid_t tid;
	pid_t pid;
	pid_t parent;
};

typedef HR_VEC(struct hr_task_ids) hr_tasks;

/* Whether the two kinds of id are the same. */
bool hr_in_initial_pid_namespace(void);

/*
 * Lists thread `root` and, if `whole_tree`, all threads of its process and of the descendants of
 * that. In a pid namespace this needs the kernel's BTF. If `root` is gone, the list is empty.
 */
HR_MUST_USE struct hr_error *hr_tasks_list(pid_t root, bool whole_tree, hr_tasks *tasks);

/* The same tree's processes, from /proc alone and so without privilege. All ids are local. */
HR_MUST_USE struct hr_error *hr_processes_list(pid_t root, hr_tasks *processes);

/* Runs an attached iterator to its end, and appends what it wrote. */
HR_MUST_USE struct hr_error *hr_iterator_read(int link, struct hr_buf *out);

/* Whether a thread still runs or, if `whole_process`, any thread of its process. */
bool hr_task_is_alive(pid_t id, bool whole_process);
