#include "bpf/warm_up.h"

#include "base/linux.h"
#include "bpf/kernel_btf.h"

/* Both of these remember their answers. */
static void *ask(void *context HR_UNUSED)
{
	static const enum hr_linux_feature usual[] = { HR_LINUX_TASK_STORAGE, HR_LINUX_ATOMICS,
						       HR_LINUX_LOOP, HR_LINUX_COOKIES };
	HR_AUTO_BTF struct hr_btf_image types = { 0 };

	hr_error_free(hr_btf_image_init(&types, NULL));
	HR_ARRAY_FOR_EACH(feature, usual)
		hr_linux_has(*feature);
	return NULL;
}

struct hr_warm_up hr_warm_up_begin(void)
{
	struct hr_warm_up warm_up = { 0 };

	warm_up.is_started = !hr_thread_start(&warm_up.thread, ask, NULL);
	return warm_up;
}

void hr_warm_up_end(struct hr_warm_up *warm_up)
{
	if (warm_up->is_started)
		pthread_join(warm_up->thread, NULL);
}
