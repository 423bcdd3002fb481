#include "bpf/warm_up.h"

#include "base/linux.h"
#include "bpf/kernel_btf.h"

struct hr_error *hr_warm_up(void *unused HR_UNUSED)
{
	static const enum hr_linux_feature usual[] = { HR_LINUX_TASK_STORAGE, HR_LINUX_ATOMICS,
						       HR_LINUX_LOOP, HR_LINUX_COOKIES };
	HR_AUTO_BTF struct hr_btf_image types = { 0 };
	struct hr_error *error = hr_btf_image_init(&types, NULL);

	HR_ARRAY_FOR_EACH(feature, usual)
		hr_linux_has(*feature);
	return error;
}
