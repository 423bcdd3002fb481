#include "bpf/target.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cgroup.h"
#include "base/linux.h"
#include "base/text.h"
#include "bpf/failure.h"
#include "bpf/kernel_btf.h"
#include "bpf/object.h"
#include "bpf/tasks.h"

enum {
	THREAD_LIMIT = 4 << 20, /* the most that kernel.pid_max can be raised to */
	WORDS = THREAD_LIMIT / 64,
	BITMAP_SIZE = THREAD_LIMIT / 8,
	KEY = -4,	/* on the stack */
	MOST_SCANS = 8, /* of a tree that keeps growing */
	DEEPEST_CGROUP = 32,
};

struct hr_target {
	const char *btf_path;
	int map_fd;
	uint64_t *outside;
	HR_VEC(int) links; /* of the programs that keep the bitmap true */
	int cgroup_fd;
	int cgroup_map; /* holds that, once a program tests it */
	uint64_t cgroup_id;
};

struct hr_error *hr_target_create(const char *btf_path, struct hr_target **target)
{
	*target = HR_OR_NOMEM(malloc(sizeof(**target)));
	**target = (struct hr_target){
		.btf_path = btf_path, .map_fd = -1, .cgroup_fd = -1, .cgroup_map = -1
	};
	return NULL;
}

void hr_target_destroy(struct hr_target *target)
{
	if (!target)
		return;
	if (target->outside)
		munmap(target->outside, BITMAP_SIZE);
	HR_VEC_FOR_EACH(link, &target->links)
		close(*link);
	HR_VEC_DEINIT(&target->links);
	hr_close_ptr(&target->cgroup_map);
	hr_close_ptr(&target->cgroup_fd);
	hr_close_ptr(&target->map_fd);
	free(target);
}

struct hr_error *hr_target_set_cgroup(struct hr_target *target, const char *path)
{
	struct stat folder;

	HR_TRY(hr_cgroup_open(path, &target->cgroup_fd));
	if (fstat(target->cgroup_fd, &folder))
		return hr_error_errno(errno, "cannot read cgroup '%s'", path);
	target->cgroup_id = folder.st_ino;
	return NULL;
}

uint64_t hr_target_cgroup_id(const struct hr_target *target)
{
	return target ? target->cgroup_id : 0;
}

int hr_target_cgroup_fd(const struct hr_target *target)
{
	return target ? target->cgroup_fd : -1;
}

static uint64_t *map_bitmap(int fd, int flags)
{
	void *words = mmap(NULL, BITMAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);

	return words == MAP_FAILED ? NULL : words;
}

struct hr_error *hr_target_map(struct hr_target *target, int *fd)
{
	if (target->map_fd < 0) {
		HR_TRY(hr_asm_create_array(HR_TARGET_MAP, WORDS, BPF_F_MMAPABLE, &target->map_fd));
		target->outside = map_bitmap(target->map_fd, MAP_POPULATE);
		if (!target->outside)
			return hr_bpf_failure(errno, "cannot map the target's bitmap");
		memset(target->outside, 0xff, BITMAP_SIZE);
	}
	*fd = target->map_fd;
	return NULL;
}

/* Points r0 at the word for the thread id in r7, and leaves its bit's number in r8. */
static size_t emit_find_word(struct hr_asm *code, int map_fd)
{
	hr_asm_reg(code, BPF_MOV, BPF_REG_1, BPF_REG_7);
	hr_asm_imm(code, BPF_RSH, BPF_REG_1, 6);
	hr_asm_reg(code, BPF_MOV, BPF_REG_8, BPF_REG_7);
	hr_asm_imm(code, BPF_AND, BPF_REG_8, 63);
	hr_asm_store(code, BPF_W, BPF_REG_10, KEY, BPF_REG_1);
	hr_asm_map(code, BPF_REG_1, map_fd);
	hr_asm_address(code, BPF_REG_2, BPF_REG_10, KEY);
	hr_asm_call(code, BPF_FUNC_map_lookup_elem);
	return hr_asm_jump_if(code, BPF_JEQ, BPF_REG_0, 0);
}

/* Sets the bit in r1 of the word at r0, or clears it. Other CPUs change the word's other bits. */
static void emit_change(struct hr_asm *code, bool is_set)
{
	size_t if_done;

	if (hr_linux_has(HR_LINUX_ATOMICS)) {
		hr_asm_imm(code, BPF_XOR, BPF_REG_1, is_set ? 0 : -1);
		hr_asm_atomic(code, is_set ? BPF_OR : BPF_AND, BPF_REG_0, BPF_REG_1);
		return;
	}
	hr_asm_load(code, BPF_DW, BPF_REG_2, BPF_REG_0, 0);
	hr_asm_reg(code, BPF_AND, BPF_REG_2, BPF_REG_1);
	if_done = hr_asm_jump_if(code, is_set ? BPF_JNE : BPF_JEQ, BPF_REG_2, 0);
	hr_asm_imm(code, BPF_MUL, BPF_REG_1, is_set ? 1 : -1);
	hr_asm_atomic(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
	hr_asm_land(code, if_done);
}

/* Ends a program by putting the thread in r7 outside if r9 is set, and else inside. */
static void emit_set_bit(struct hr_asm *code, int map_fd)
{
	size_t if_missing = emit_find_word(code, map_fd), if_inside;

	hr_asm_imm(code, BPF_MOV, BPF_REG_1, 1);
	hr_asm_reg(code, BPF_LSH, BPF_REG_1, BPF_REG_8);
	if_inside = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_9, 0);
	emit_change(code, true);
	hr_asm_return(code, 0);
	hr_asm_land(code, if_inside);
	emit_change(code, false);
	hr_asm_land(code, if_missing);
	hr_asm_return(code, 0);
}

static struct hr_error *read_kernel_types(const struct hr_target *target, struct hr_btf_image *btf)
{
	/* Only the running kernel's own is sure to be right. */
	const char *path = access(HR_KERNEL_BTF, R_OK) ? target->btf_path : NULL;

	return hr_error_prefix(hr_btf_image_init(btf, path), "cannot follow the target");
}

/* Puts a thread's id into r7. */
static struct hr_error *emit_thread(const struct hr_target *target, struct hr_asm *code,
				    struct hr_task_place place)
{
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };
	int tid_offset;

	if (place.kind == HR_TASK_CURRENT) {
		hr_asm_call(code, BPF_FUNC_get_current_pid_tgid);
		hr_asm_emit(code, BPF_ALU | BPF_MOV | BPF_X, BPF_REG_7, BPF_REG_0, 0, 0);
		return NULL;
	}
	if (place.kind == HR_TASK_ID) {
		hr_asm_load(code, BPF_W, BPF_REG_7, BPF_REG_6, place.offset);
		return NULL;
	}
	HR_TRY(read_kernel_types(target, &btf));
	HR_TRY(hr_kernel_btf_offset(&btf, "task_struct", "pid", &tid_offset));
	hr_asm_address(code, BPF_REG_1, BPF_REG_10, KEY);
	hr_asm_imm(code, BPF_MOV, BPF_REG_2, sizeof(pid_t));
	hr_asm_load(code, BPF_DW, BPF_REG_3, BPF_REG_6, place.offset);
	hr_asm_imm(code, BPF_ADD, BPF_REG_3, tid_offset);
	hr_asm_call(code, BPF_FUNC_probe_read_kernel);
	hr_asm_load(code, BPF_W, BPF_REG_7, BPF_REG_10, KEY);
	return NULL;
}

/* Raw, since the kernel skips the other kind of tracepoint while a map is in use on that CPU. */
static struct hr_error *keep_up(struct hr_target *target, const struct hr_asm *code,
				const char *name, const char *tracepoint,
				const struct hr_btf_target *typed)
{
	HR_AUTO_CLOSE int program = -1;
	HR_AUTO_CLOSE int link = -1;

	HR_TRY(hr_asm_load_program(code, name,
				   typed ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_RAW_TRACEPOINT,
				   typed, &program));
	link = bpf_raw_tracepoint_open(typed ? NULL : tracepoint, program);
	if (link < 0)
		return hr_bpf_failure(link, "cannot follow the target at %s", tracepoint);
	HR_VEC_PUSH(&target->links, link);
	link = -1;
	return NULL;
}

/* Sets the bit of the task that is a tracepoint's argument by walking up from its cgroup. */
static struct hr_error *emit_refresh(const struct hr_target *target, const struct hr_btf_image *btf,
				     int argument, struct hr_asm *code)
{
	int tid, set, cgroup, node, id, parent, owner;
	size_t start, if_inside, if_root;

	HR_TRY(hr_kernel_btf_offset(btf, "task_struct", "pid", &tid));
	HR_TRY(hr_kernel_btf_offset(btf, "task_struct", "cgroups", &set));
	HR_TRY(hr_kernel_btf_offset(btf, "css_set", "dfl_cgrp", &cgroup));
	HR_TRY(hr_kernel_btf_offset(btf, "cgroup", "kn", &node));
	HR_TRY(hr_kernel_btf_offset(btf, "kernfs_node", "id", &id));
	/* A cgroup starts with its own state. */
	HR_TRY(hr_kernel_btf_offset(btf, "cgroup_subsys_state", "parent", &parent));
	HR_TRY(hr_kernel_btf_offset(btf, "cgroup_subsys_state", "cgroup", &owner));
	hr_asm_load(code, BPF_DW, BPF_REG_1, BPF_REG_1, argument * (int)sizeof(uint64_t));
	hr_asm_load(code, BPF_W, BPF_REG_7, BPF_REG_1, tid);
	hr_asm_load(code, BPF_DW, BPF_REG_1, BPF_REG_1, set);
	hr_asm_load(code, BPF_DW, BPF_REG_1, BPF_REG_1, cgroup);
	hr_asm_wide(code, BPF_REG_2, target->cgroup_id);
	hr_asm_imm(code, BPF_MOV, BPF_REG_3, 0);
	hr_asm_imm(code, BPF_MOV, BPF_REG_9, 0);
	start = hr_asm_count(code);
	hr_asm_load(code, BPF_DW, BPF_REG_0, BPF_REG_1, node);
	hr_asm_load(code, BPF_DW, BPF_REG_0, BPF_REG_0, id);
	if_inside = hr_asm_jump_if_reg(code, BPF_JEQ, BPF_REG_0, BPF_REG_2);
	hr_asm_load(code, BPF_DW, BPF_REG_1, BPF_REG_1, parent);
	if_root = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_1, 0);
	hr_asm_load(code, BPF_DW, BPF_REG_1, BPF_REG_1, owner);
	hr_asm_imm(code, BPF_ADD, BPF_REG_3, 1);
	hr_asm_repeat_if(code, BPF_JLT, BPF_REG_3, DEEPEST_CGROUP, start);
	hr_asm_land(code, if_root);
	hr_asm_imm(code, BPF_MOV, BPF_REG_9, 1);
	hr_asm_land(code, if_inside);
	emit_set_bit(code, target->map_fd);
	return NULL;
}

/*
 * A helper tells only the current task's cgroup. For the other task of a scheduler event, the
 * bitmap is brought up to date whenever a task is about to run.
 */
static struct hr_error *follow_cgroup(struct hr_target *target)
{
	static const struct {
		const char *type;
		int argument;
	} tracepoints[] = { { "btf_trace_sched_process_fork", 1 },
			    { "btf_trace_sched_waking", 0 },
			    { "btf_trace_sched_switch", 2 } };
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };

	HR_TRY(read_kernel_types(target, &btf));
	HR_ARRAY_FOR_EACH(tracepoint, tracepoints) {
		HR_AUTO_ASM struct hr_asm code = { 0 };
		uint32_t id = hr_kernel_btf_find(&btf, tracepoint->type, BTF_KIND_TYPEDEF);

		HR_TRY(emit_refresh(target, &btf, tracepoint->argument, &code));
		HR_TRY(keep_up(target, &code, HR_OWN_MAP_PREFIX "cgroup",
			       hr_skip_prefix(tracepoint->type, "btf_trace_"),
			       &(struct hr_btf_target){ BPF_TRACE_RAW_TP, id }));
	}
	return NULL;
}

static struct hr_error *emit_cgroup_test(struct hr_target *target, struct hr_asm *code)
{
	if (target->cgroup_map < 0) {
		target->cgroup_map =
			bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, HR_OWN_MAP_PREFIX "cgroup",
				       sizeof(uint32_t), sizeof(target->cgroup_fd), 1, NULL);
		if (target->cgroup_map < 0 ||
		    bpf_map_update_elem(target->cgroup_map, &(uint32_t){ 0 }, &target->cgroup_fd,
					BPF_ANY))
			return hr_bpf_failure(errno, "cannot hand the cgroup to the programs");
	}
	hr_asm_map(code, BPF_REG_1, target->cgroup_map);
	hr_asm_imm(code, BPF_MOV, BPF_REG_2, 0);
	hr_asm_call(code, BPF_FUNC_current_task_under_cgroup);
	hr_asm_imm(code, BPF_XOR, BPF_REG_0, 1);
	return NULL;
}

struct hr_error *hr_target_emit_test(struct hr_target *target, struct hr_asm *code,
				     struct hr_task_place place)
{
	size_t if_missing;
	int map_fd;

	if (target->cgroup_id && place.kind == HR_TASK_CURRENT)
		return emit_cgroup_test(target, code);
	HR_TRY(hr_target_map(target, &map_fd));
	if (target->cgroup_id && !target->links.count)
		HR_TRY(follow_cgroup(target));
	HR_TRY(emit_thread(target, code, place));
	if_missing = emit_find_word(code, map_fd);
	hr_asm_load(code, BPF_DW, BPF_REG_0, BPF_REG_0, 0);
	hr_asm_reg(code, BPF_RSH, BPF_REG_0, BPF_REG_8);
	hr_asm_imm(code, BPF_AND, BPF_REG_0, 1);
	hr_asm_land(code, if_missing);
	return NULL;
}

/*
 * sched_process_fork(parent, child) runs in the parent, before the child can. What a process of
 * `barren` starts is outside.
 */
static struct hr_error *follow_forks(struct hr_target *target, const hr_tasks *barren)
{
	HR_AUTO_ASM struct hr_asm code = { 0 };

	if (target->links.count)
		return NULL;
	hr_asm_reg(&code, BPF_MOV, BPF_REG_6, BPF_REG_1);
	HR_TRY(hr_target_emit_test(target, &code, (struct hr_task_place){ HR_TASK_CURRENT, 0 }));
	hr_asm_reg(&code, BPF_MOV, BPF_REG_9, BPF_REG_0);
	hr_asm_call(&code, BPF_FUNC_get_current_pid_tgid);
	hr_asm_imm(&code, BPF_RSH, BPF_REG_0, 32);
	HR_VEC_FOR_EACH(task, barren) {
		size_t if_other = hr_asm_jump_if(&code, BPF_JNE, BPF_REG_0, task->pid);

		hr_asm_imm(&code, BPF_MOV, BPF_REG_9, 1);
		hr_asm_land(&code, if_other);
	}
	HR_TRY(emit_thread(target, &code,
			   (struct hr_task_place){ HR_TASK_POINTER, sizeof(uint64_t) }));
	emit_set_bit(&code, target->map_fd);
	return keep_up(target, &code, HR_OWN_MAP_PREFIX "fork", "sched_process_fork", NULL);
}

/* Returns whether the thread was outside. */
static bool let_in(uint64_t *outside, pid_t tid)
{
	uint64_t bit = 1ull << tid % 64;

	return tid < THREAD_LIMIT &&
	       __atomic_fetch_and(&outside[tid / 64], ~bit, __ATOMIC_SEQ_CST) & bit;
}

struct hr_error *hr_target_add(struct hr_target *target, pid_t id, bool whole_tree)
{
	bool grew = true;

	if (!target->outside)
		return NULL;
	HR_TRY(follow_forks(target, &(hr_tasks){ 0 }));
	/* A thread may fork after it was listed and before it is let in. */
	for (int scan = 0; grew && scan < MOST_SCANS; scan++) {
		HR_AUTO_VEC hr_tasks tasks = { 0 };
		pid_t ours = -1;

		HR_TRY(hr_tasks_list(id, whole_tree ? HR_WHOLE_TREE : HR_ONE_THREAD, &tasks));
		grew = false;
		/* We descend from the shell that may be the target, but are no part of its work. */
		HR_VEC_FOR_EACH(task, &tasks) {
			if (task->local_tid == getpid())
				ours = task->pid;
			if (task->pid != ours)
				grew |= let_in(target->outside, task->tid);
		}
	}
	return NULL;
}

struct hr_error *hr_target_add_hookrec(struct hr_target *target, const pid_t *others, size_t count)
{
	HR_AUTO_VEC hr_tasks barren = { 0 };

	if (!target->outside)
		return NULL;
	for (size_t i = 0; i <= count; i++) {
		HR_AUTO_VEC hr_tasks threads = { 0 };

		if (i == count)
			HR_TRY(follow_forks(target, &barren));
		HR_TRY(hr_tasks_list(i < count ? others[i] : getpid(), HR_WHOLE_PROCESS, &threads));
		HR_VEC_FOR_EACH(thread, &threads)
			let_in(target->outside, thread->tid);
		if (threads.count)
			HR_VEC_PUSH(&barren, *threads.items);
	}
	return NULL;
}

struct hr_error *hr_target_invite(struct hr_target *target, pid_t child,
				  struct hr_target_ticket *ticket)
{
	HR_AUTO_VEC hr_tasks tasks = { 0 };

	*ticket = (struct hr_target_ticket){ .map_fd = target->map_fd };
	if (!target->outside)
		return NULL;
	HR_TRY(follow_forks(target, &(hr_tasks){ 0 }));
	HR_TRY(hr_tasks_list(child, HR_ONE_THREAD, &tasks));
	if (!tasks.count)
		return hr_error_new("the command was killed before it started");
	ticket->tid = tasks.items->tid;
	return NULL;
}

int hr_target_enter(const struct hr_target_ticket *ticket)
{
	uint64_t *outside;

	if (ticket->map_fd < 0)
		return 0;
	outside = map_bitmap(ticket->map_fd, 0);
	if (!outside)
		return -errno;
	let_in(outside, ticket->tid);
	return 0;
}
