#include "bpf/support.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "bpf/assemble.h"
#include "bpf/failure.h"
#include "bpf/kernel_btf.h"
#include "bpf/object.h"

#define TRIAL_NAME HR_OWN_MAP_PREFIX "trial"

static struct hr_error *try_program(enum bpf_prog_type type, const struct hr_btf_target *target,
				    int *program)
{
	HR_AUTO_ASM struct hr_asm code = { 0 };

	HR_TRY(hr_bpf_check_privilege());
	hr_asm_return(&code, 0);
	return hr_asm_load_program(&code, TRIAL_NAME, type, target, program);
}

struct hr_error *hr_try_programs(void)
{
	HR_AUTO_CLOSE int program = -1;

	return try_program(BPF_PROG_TYPE_TRACEPOINT, NULL, &program);
}

struct hr_error *hr_try_kernel_types(void)
{
	if (!access(HR_KERNEL_BTF, R_OK))
		return NULL;
	return hr_error_new("no " HR_KERNEL_BTF
			    "; use a kernel with CONFIG_DEBUG_INFO_BTF, or give "
			    "its types with --btf FILE");
}

struct hr_error *hr_try_raw_tracepoints(void)
{
	HR_AUTO_CLOSE int program = -1;
	HR_AUTO_CLOSE int link = -1;

	HR_TRY(try_program(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, &program));
	link = bpf_raw_tracepoint_open("sched_process_fork", program);
	return link < 0 ? hr_bpf_failure(link, "cannot attach one") : NULL;
}

struct hr_error *hr_try_ring_buffers(void)
{
	HR_AUTO_CLOSE int map = -1;

	HR_TRY(hr_bpf_check_privilege());
	map = bpf_map_create(BPF_MAP_TYPE_RINGBUF, TRIAL_NAME, 0, 0, getpagesize(), NULL);
	if (map == -EINVAL)
		return hr_error_new("they need Linux 5.8; use a perf event array");
	return map < 0 ? hr_bpf_failure(map, "cannot create one") : NULL;
}

struct hr_error *hr_try_fentry(void)
{
	HR_AUTO_CLOSE int program = -1;
	HR_AUTO_CLOSE int link = -1;
	HR_AUTO_ERROR struct hr_error *error = NULL;
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };
	uint32_t function;

	HR_TRY(hr_bpf_check_privilege());
	HR_TRY(hr_try_kernel_types());
	HR_TRY(hr_btf_image_init(&btf, NULL));
	/* The kernel has this function only for such trials. */
	function = hr_kernel_btf_find(&btf, "bpf_fentry_test1", BTF_KIND_FUNC);
	error = try_program(BPF_PROG_TYPE_TRACING,
			    &(struct hr_btf_target){ BPF_TRACE_FENTRY, function }, &program);
	if (!error)
		link = bpf_raw_tracepoint_open(NULL, program);
	if (link >= 0)
		return NULL;
	return hr_error_new(
		"the kernel refuses them (%s); they need CONFIG_FUNCTION_TRACER, and no "
		"policy against them",
		strerror(error ? error->code : -link));
}

struct hr_error *hr_try_pinning(void)
{
	struct statfs folder;

	if (!statfs("/sys/fs/bpf", &folder) && folder.f_type == BPF_FS_MAGIC)
		return NULL;
	return hr_error_new("bpffs is not mounted; run `mount -t bpf bpf /sys/fs/bpf`");
}
