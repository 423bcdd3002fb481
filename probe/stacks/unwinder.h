/*
 * hookrec's side of the unwinder in <hookrec/unwind.h>. It loads a file's table into the kernel
 * when a stack first meets that file, and finishes the stacks that were taken until then.
 */
#pragma once

#include "base/elf.h"
#include "base/log.h"

struct bpf_object;
struct hr_unwinder;

/* The file that a process had at an address at a time, or NULL. It is called from a thread. */
typedef const struct hr_elf *hr_file_finder(void *context, int pid, uint64_t time,
					    uint64_t address);

/* Just before an object is loaded: gives its stack maps the type that its programs expect. */
void hr_unwinder_adapt(struct bpf_object *object);

/* It costs nothing until an object that takes user stacks is added. */
HR_MUST_USE struct hr_error *hr_unwinder_create(hr_file_finder *find, void *context,
						const struct hr_log *log,
						struct hr_unwinder **unwinder);
/* Before the objects are closed and the finder goes. */
void hr_unwinder_destroy(struct hr_unwinder *unwinder);

/* Takes a loaded object, or NULL, and begins to load the tables of the target's files. */
HR_MUST_USE struct hr_error *hr_unwinder_add(struct hr_unwinder *unwinder,
					     struct bpf_object *object);
bool hr_unwinder_is_used(const struct hr_unwinder *unwinder);
/* Once all are added. It waits for those tables. */
HR_MUST_USE struct hr_error *hr_unwinder_start(struct hr_unwinder *unwinder);

/* Replaces a token with up to `room` frames, and gives their number. Other stacks stay. */
size_t hr_unwinder_finish_stack(struct hr_unwinder *unwinder, uint64_t *addresses, size_t count,
				size_t room);
/* Warns of the stacks that were cut short. */
void hr_unwinder_report(struct hr_unwinder *unwinder);
