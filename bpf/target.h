/*
 * The set of threads in which hookrec_is_target() is true: a bitmap by global thread id. A program
 * on the fork tracepoint gives each new thread its creator's bit, which also covers reused ids.
 */
#pragma once

#include <sys/types.h>

#include "bpf/assemble.h"

/* The map that include/hookrec/target.h declares. */
#define HR_TARGET_MAP "hookrec_outside"

struct hr_target;

/* It needs no privilege, and costs nothing, until a script uses it. `btf_path` may be NULL. */
HR_MUST_USE struct hr_error *hr_target_create(const char *btf_path, struct hr_target **target);
void hr_target_destroy(struct hr_target *target);
HR_DEFINE_CLEANUP(struct hr_target, hr_target_destroy)

/* For objects: the bitmap, and code for a program's start that returns `result` for outsiders. */
HR_MUST_USE struct hr_error *hr_target_map(struct hr_target *target, int *fd);
HR_MUST_USE struct hr_error *hr_target_emit_filter(struct hr_target *target, struct hr_asm *code,
						   int result);

/* The rest do nothing unless an object has used the target. */

/* Adds a running thread and, if `whole_tree`, its process and that one's descendants. */
HR_MUST_USE struct hr_error *hr_target_add(struct hr_target *target, pid_t id, bool whole_tree);

/* With this a child adds itself, so that nothing but its exec is seen of it. */
struct hr_target_ticket {
	int map_fd; /* -1 if there is nothing to do */
	pid_t tid;
};

HR_MUST_USE struct hr_error *hr_target_invite(struct hr_target *target, pid_t child,
					      struct hr_target_ticket *ticket);
/* Gives 0 or a negative errno value. Its last system call comes before it takes effect. */
int hr_target_enter(const struct hr_target_ticket *ticket);
