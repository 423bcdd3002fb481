#include "bpf/attach/head_start.h"

#include <bpf/bpf.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "bpf/assemble.h"
#include "bpf/object.h"

#define RECENT_NS 200000000ull
/* Every kernel has it, and it never fires after booting. */
#define IDLE_TRACEPOINT "initcall_level"

/* A detached program stays listed for about as long as the grace period lasts. */
static bool newest_program_is_recent(void)
{
	struct bpf_prog_info info = { 0 };
	uint32_t id = 0;

	while (!bpf_prog_get_next_id(id, &id))
		;

	HR_AUTO_CLOSE int fd = id ? bpf_prog_get_fd_by_id(id) : -1;

	return fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }) &&
	       hr_clock_ns(CLOCK_BOOTTIME) - info.load_time < RECENT_NS;
}

static struct hr_error *attach_nothing(void *context)
{
	struct hr_head_start *head_start = context;
	HR_AUTO_ASM struct hr_asm code = { 0 };
	HR_AUTO_CLOSE int program = -1;

	hr_asm_return(&code, 0);
	HR_TRY(hr_asm_load_program(&code, HR_OWN_MAP_PREFIX "idle", BPF_PROG_TYPE_RAW_TRACEPOINT,
				   NULL, &program));
	head_start->link = bpf_raw_tracepoint_open(IDLE_TRACEPOINT, program);
	return NULL;
}

void hr_head_start_begin(struct hr_head_start *head_start)
{
	head_start->link = -1;
	if (newest_program_is_recent())
		hr_aside_begin(&head_start->waiter, attach_nothing, head_start);
}

void hr_head_start_end(struct hr_head_start *head_start)
{
	if (!head_start->waiter.job)
		return;
	hr_aside_deinit(&head_start->waiter);
	hr_close_ptr(&head_start->link);
	*head_start = (struct hr_head_start){ 0 };
}
