/*
 * A set of threads that programs can test, such as those in which hookrec_is_target() is true. It
 * is a bitmap by global thread id. A program on the fork tracepoint gives each new thread its
 * creator's bit, which also covers reused ids. For a cgroup, the kernel is asked instead.
 */
#pragma once

#include <sys/types.h>

#include "bpf/assemble.h"

/* What include/hookrec/target.h declares. */
#define HR_TARGET_MAP "hookrec_outside"
#define HR_TARGET_CGROUP "hookrec_target_cgroup"

struct hr_target;

/* It needs no privilege, and costs nothing, until a script uses it. `btf_path` may be NULL. */
HR_MUST_USE struct hr_error *hr_target_create(const char *btf_path, struct hr_target **target);
void hr_target_destroy(struct hr_target *target);
HR_DEFINE_CLEANUP(struct hr_target, hr_target_destroy)

/* Makes it a cgroup and all below that. Call it before any object uses the target, and add none. */
HR_MUST_USE struct hr_error *hr_target_set_cgroup(struct hr_target *target, const char *path);
/* The cgroup's id and its folder; 0 and -1 if the target is none, or is NULL. */
uint64_t hr_target_cgroup_id(const struct hr_target *target);
int hr_target_cgroup_fd(const struct hr_target *target);

/* Where a program finds a thread. */
struct hr_task_place {
	enum {
		HR_TASK_CURRENT,
		HR_TASK_ID,	 /* its id is in the context */
		HR_TASK_POINTER, /* its task_struct's address is */
	} kind;
	int offset;
};

/* For objects: the bitmap. */
HR_MUST_USE struct hr_error *hr_target_map(struct hr_target *target, int *fd);
/*
 * Code that sets r0 to 0 for a thread inside, and to 1 for any other. It takes the context from r6,
 * and uses r7 and r8. Unless the target is a cgroup, it leaves the thread's id in r7.
 */
HR_MUST_USE struct hr_error *hr_target_emit_test(struct hr_target *target, struct hr_asm *code,
						 struct hr_task_place place);

/* The rest do nothing unless an object has used the target. */

/* Adds a running thread and, if `whole_tree`, its process and that one's descendants. */
HR_MUST_USE struct hr_error *hr_target_add(struct hr_target *target, pid_t id, bool whole_tree);
/* Adds hookrec with all that it starts from now on, and other processes without what they start. */
HR_MUST_USE struct hr_error *hr_target_add_hookrec(struct hr_target *target, const pid_t *others,
						   size_t count);

/* With this a child adds itself, so that nothing but its exec is seen of it. */
struct hr_target_ticket {
	int map_fd; /* -1 if there is nothing to do */
	pid_t tid;
};

HR_MUST_USE struct hr_error *hr_target_invite(struct hr_target *target, pid_t child,
					      struct hr_target_ticket *ticket);
/* Gives 0 or a negative errno value. Its last system call comes before it takes effect. */
int hr_target_enter(const struct hr_target_ticket *ticket);
