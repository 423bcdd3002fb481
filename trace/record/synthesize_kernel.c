#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/build_id.h"
#include "base/kallsyms.h"
#include "base/text.h"
#include "trace/record/synthesize.h"

static void put_map(const struct hr_synthesizer *synthesizer, const char *module, const char *name,
		    uint64_t start, uint64_t size)
{
	struct hr_record record =
		hr_synthetic_record(synthesizer, PERF_RECORD_MMAP2, PERF_RECORD_MISC_KERNEL);
	struct hr_build_id id = { 0 };

	hr_build_id_of_kernel(module, &id);
	/* The kernel's "offset" is the address of the symbol that ends its name. */
	record.mmap = (struct hr_mmap_record){ .pid = -1,
					       .start = start,
					       .size = size,
					       .offset = module ? 0 : start,
					       .prot = PROT_READ | PROT_EXEC,
					       .build_id = id.bytes,
					       .build_id_size = id.size,
					       .path = name };
	hr_writer_put(synthesizer->writer, &record);
}

/* The image's size by /proc/iomem, which takes a thousandth of the time of kallsyms; or 0. */
static uint64_t image_size(void)
{
	HR_AUTO_FCLOSE FILE *file = fopen("/proc/iomem", "re");
	uint64_t first = 0, last = 0;
	char line[256];

	while (file && fgets(line, sizeof(line), file)) {
		char *dash;

		if (!strstr(line, " : Kernel "))
			continue;
		if (strstr(line, " : Kernel code"))
			first = strtoull(line, NULL, 16);
		dash = strchr(line, '-');
		if (dash)
			last = HR_MAX(last, (uint64_t)strtoull(dash + 1, NULL, 16));
	}
	return first && last > first ? last + 1 - first : 0;
}

struct module {
	char name[64];
	uint64_t address, size;
};

typedef HR_VEC(struct module) module_list;

static struct hr_error *add_module(void *context, const struct hr_module *module)
{
	struct module *added = HR_OR_NOMEM(HR_VEC_ADD((module_list *)context));

	snprintf(added->name, sizeof(added->name), "%s", module->name);
	added->address = module->address;
	added->size = module->size;
	return NULL;
}

static int compare_modules(const void *a, const void *b)
{
	return HR_COMPARE(((const struct module *)a)->address, ((const struct module *)b)->address);
}

static struct hr_error *put_modules(const struct hr_synthesizer *synthesizer)
{
	HR_AUTO_VEC module_list modules = { 0 };

	HR_TRY(hr_modules_for_each(HR_MODULES_PATH, add_module, &modules));
	HR_VEC_SORT(&modules, compare_modules);
	HR_VEC_FOR_EACH(module, &modules) {
		HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format("[%s]", module->name));

		/* The size counts a module's data too, which newer kernels keep elsewhere. */
		if (module + 1 < modules.items + modules.count)
			module->size = HR_MIN(module->size, module[1].address - module->address);
		if (module->address)
			put_map(synthesizer, module->name, name, module->address, module->size);
	}
	return NULL;
}

static uint64_t address_of(const char *symbol)
{
	uint64_t address;
	HR_AUTO_ERROR struct hr_error *error = hr_kallsyms_find(HR_KALLSYMS_PATH, symbol, &address);

	return error ? 0 : address;
}

struct hr_error *hr_synthesize_kernel(const struct hr_synthesizer *synthesizer, bool *found)
{
	const char *name = "[kernel.kallsyms]_text";
	uint64_t start = address_of("_text"), size;

	if (!start) {
		name = "[kernel.kallsyms]_stext";
		start = address_of("_stext");
	}
	*found = start;
	if (!start)
		return NULL;
	size = image_size();
	if (!size)
		size = HR_MAX(address_of("_etext"), start) - start;
	put_map(synthesizer, NULL, name, start, size);
	return put_modules(synthesizer);
}
