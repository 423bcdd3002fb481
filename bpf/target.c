#include "bpf/target.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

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
};

struct hr_target {
	const char *btf_path;
	int map_fd;
	int fork_link;
	uint64_t *outside;
};

struct hr_error *hr_target_create(const char *btf_path, struct hr_target **target)
{
	*target = HR_OR_NOMEM(malloc(sizeof(**target)));
	**target = (struct hr_target){ btf_path, -1, -1, NULL };
	return NULL;
}

void hr_target_destroy(struct hr_target *target)
{
	if (!target)
		return;
	if (target->outside)
		munmap(target->outside, BITMAP_SIZE);
	hr_close_ptr(&target->fork_link);
	hr_close_ptr(&target->map_fd);
	free(target);
}

static uint64_t *map_bitmap(int fd)
{
	void *words = mmap(NULL, BITMAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return words == MAP_FAILED ? NULL : words;
}

struct hr_error *hr_target_map(struct hr_target *target, int *fd)
{
	if (target->map_fd < 0) {
		HR_TRY(hr_asm_create_array(HR_TARGET_MAP, WORDS, BPF_F_MMAPABLE, &target->map_fd));
		target->outside = map_bitmap(target->map_fd);
		if (!target->outside)
			return hr_bpf_failure(errno, "cannot map the target's bitmap");
		memset(target->outside, 0xff, BITMAP_SIZE);
	}
	*fd = target->map_fd;
	return NULL;
}

/* Points r0 at the word for the thread id in `reg`, and leaves its bit's number there. */
static size_t emit_find_word(struct hr_asm *code, int map_fd, int reg)
{
	hr_asm_emit(code, BPF_ALU | BPF_MOV | BPF_X, BPF_REG_1, reg, 0, 0);
	hr_asm_imm(code, BPF_RSH, BPF_REG_1, 6);
	hr_asm_imm(code, BPF_AND, reg, 63);
	hr_asm_store(code, BPF_W, BPF_REG_10, KEY, BPF_REG_1);
	hr_asm_map(code, BPF_REG_1, map_fd);
	hr_asm_address(code, BPF_REG_2, BPF_REG_10, KEY);
	hr_asm_call(code, BPF_FUNC_map_lookup_elem);
	return hr_asm_jump_if(code, BPF_JEQ, BPF_REG_0, 0);
}

/* Sets r0 to the current thread's bit, and moves the context to r6. It uses r7. */
static void emit_current_bit(struct hr_asm *code, int map_fd)
{
	size_t if_missing;

	hr_asm_reg(code, BPF_MOV, BPF_REG_6, BPF_REG_1);
	hr_asm_call(code, BPF_FUNC_get_current_pid_tgid);
	hr_asm_reg(code, BPF_MOV, BPF_REG_7, BPF_REG_0);
	if_missing = emit_find_word(code, map_fd, BPF_REG_7);
	hr_asm_load(code, BPF_DW, BPF_REG_0, BPF_REG_0, 0);
	hr_asm_reg(code, BPF_RSH, BPF_REG_0, BPF_REG_7);
	hr_asm_imm(code, BPF_AND, BPF_REG_0, 1);
	hr_asm_land(code, if_missing);
}

struct hr_error *hr_target_emit_filter(struct hr_target *target, struct hr_asm *code, int result)
{
	size_t if_inside;
	int map_fd;

	HR_TRY(hr_target_map(target, &map_fd));
	emit_current_bit(code, map_fd);
	if_inside = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_0, 0);
	hr_asm_return(code, result);
	hr_asm_land(code, if_inside);
	hr_asm_reg(code, BPF_MOV, BPF_REG_1, BPF_REG_6);
	return NULL;
}

/* For sched_process_fork(parent, child), which runs in the parent before the child can. */
static void emit_inherit(struct hr_asm *code, int map_fd, int tid_offset)
{
	size_t if_missing, if_inside;

	emit_current_bit(code, map_fd);
	hr_asm_reg(code, BPF_MOV, BPF_REG_8, BPF_REG_0);
	hr_asm_address(code, BPF_REG_1, BPF_REG_10, KEY);
	hr_asm_imm(code, BPF_MOV, BPF_REG_2, sizeof(pid_t));
	hr_asm_load(code, BPF_DW, BPF_REG_3, BPF_REG_6, 8);
	hr_asm_imm(code, BPF_ADD, BPF_REG_3, tid_offset);
	hr_asm_call(code, BPF_FUNC_probe_read_kernel);
	hr_asm_load(code, BPF_W, BPF_REG_7, BPF_REG_10, KEY);
	if_missing = emit_find_word(code, map_fd, BPF_REG_7);
	hr_asm_imm(code, BPF_MOV, BPF_REG_1, 1);
	hr_asm_reg(code, BPF_LSH, BPF_REG_1, BPF_REG_7);
	if_inside = hr_asm_jump_if(code, BPF_JEQ, BPF_REG_8, 0);
	hr_asm_atomic(code, BPF_OR, BPF_REG_0, BPF_REG_1);
	hr_asm_return(code, 0);
	hr_asm_land(code, if_inside);
	hr_asm_imm(code, BPF_XOR, BPF_REG_1, -1);
	hr_asm_atomic(code, BPF_AND, BPF_REG_0, BPF_REG_1);
	hr_asm_land(code, if_missing);
	hr_asm_return(code, 0);
}

static struct hr_error *find_tid_offset(const struct hr_target *target, int *offset)
{
	/* Only the running kernel's own is sure to be right. */
	const char *path = access(HR_KERNEL_BTF, R_OK) ? target->btf_path : NULL;
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };

	HR_TRY(hr_error_prefix(hr_btf_image_init(&btf, path), "cannot follow the target"));
	return hr_kernel_btf_offset(&btf, "task_struct", "pid", offset);
}

/* A raw tracepoint, since the kernel skips the other kind while a map is in use on that CPU. */
static struct hr_error *follow_forks(struct hr_target *target)
{
	HR_AUTO_ASM struct hr_asm code = { 0 };
	HR_AUTO_CLOSE int program = -1;
	int tid_offset = 0;

	if (target->fork_link >= 0)
		return NULL;
	HR_TRY(find_tid_offset(target, &tid_offset));
	emit_inherit(&code, target->map_fd, tid_offset);
	HR_TRY(hr_asm_load_program(&code, HR_OWN_MAP_PREFIX "fork", BPF_PROG_TYPE_RAW_TRACEPOINT,
				   NULL, &program));
	target->fork_link = bpf_raw_tracepoint_open("sched_process_fork", program);
	return target->fork_link < 0 ? hr_bpf_failure(errno, "cannot follow the target's forks")
				     : NULL;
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
	HR_TRY(follow_forks(target));
	/* A thread may fork after it was listed and before it is let in. */
	for (int scan = 0; grew && scan < MOST_SCANS; scan++) {
		HR_AUTO_VEC hr_tasks tasks = { 0 };

		HR_TRY(hr_tasks_list(id, whole_tree, &tasks));
		grew = false;
		/* We descend from the shell that may be the target, but are no part of its work. */
		HR_VEC_FOR_EACH(task, &tasks)
			if (task->local_tid != getpid())
				grew |= let_in(target->outside, task->tid);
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
	HR_TRY(follow_forks(target));
	HR_TRY(hr_tasks_list(child, false, &tasks));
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
	outside = map_bitmap(ticket->map_fd);
	if (!outside)
		return -errno;
	let_in(outside, ticket->tid);
	return 0;
}
