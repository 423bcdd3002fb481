/* Probes in the kernel and its modules. */
#include <bpf/btf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/kallsyms.h"
#include "base/text.h"
#include "probe/site.h"

#define BTF_FOLDER "/sys/kernel/btf/"

struct reading {
	struct hr_binary *image;
	struct hr_error *error;
	uint64_t text_end;
	bool in_init; /* the kernel has freed that code */
};

static bool add_symbol(void *context, const struct hr_kallsym *symbol)
{
	struct reading *reading = context;
	struct hr_binary *image = reading->image;
	const char *name = symbol->name, *module = symbol->module;

	if (!module && *name == '_') {
		if (!strcmp(name, "_text") || (!image->text && !strcmp(name, "_stext")))
			image->text = symbol->address;
		if (!strcmp(name, "_etext"))
			reading->text_end = symbol->address;
		if (!strcmp(name, "_sinittext") || !strcmp(name, "_einittext"))
			reading->in_init = name[1] == 's';
	}
	if (!hr_kallsym_is_code(symbol))
		return true;
	if (image->is_module ? !module || strcmp(module, image->name)
	    : module	     ? !strcmp(module, "bpf") || hr_skip_prefix(module, "__builtin__")
			     : reading->in_init ||
			       (reading->text_end && symbol->address >= reading->text_end))
		return true;
	reading->error = hr_binary_add_function(
		image,
		(struct hr_function){ .name = name, .module = module, .address = symbol->address });
	return !reading->error;
}

static bool same_module(const struct hr_function *a, const struct hr_function *b)
{
	return a->module && b->module ? !strcmp(a->module, b->module) : a->module == b->module;
}

/* kallsyms has no sizes: a function reaches to the next, and a module's last to its page's end. */
static void infer_sizes(struct hr_binary *image, uint64_t text_end)
{
	struct hr_function *functions = image->functions.items;
	const struct hr_function *next = NULL;

	for (size_t i = image->functions.count; i--;) {
		struct hr_function *function = &functions[i];
		uint64_t end =
			function->module ? HR_ALIGN_UP(function->address + 1, 4096) : text_end;

		if (i + 1 < image->functions.count && function[1].address > function->address)
			next = function + 1;
		if (next && same_module(function, next))
			end = next->address;
		function->size = end > function->address ? end - function->address : 0;
	}
}

static struct btf *kernel_btf(struct hr_binaries *images)
{
	const char *path = images->btf_path ?: BTF_FOLDER "vmlinux";

	if (!images->btf && !access(path, R_OK))
		images->btf = btf__parse(path, NULL);
	return images->btf;
}

bool hr_kernel_describes(struct hr_binaries *images, const char *function)
{
	return kernel_btf(images) &&
	       btf__find_by_name_kind(images->btf, function, BTF_KIND_FUNC) > 0;
}

/* `btf` becomes NULL where there is none. */
static struct hr_error *load_btf(struct hr_binary *image, const char *module, struct btf **btf)
{
	*btf = kernel_btf(image->set);
	if (!module || !*btf)
		return NULL;
	HR_VEC_FOR_EACH(known, &image->btfs) {
		if (!strcmp(known->module, module)) {
			*btf = known->btf;
			return NULL;
		}
	}

	HR_AUTO_FREE char *path = HR_OR_NOMEM(hr_format(BTF_FOLDER "%s", module));
	struct hr_module_btf *entry = HR_OR_NOMEM(HR_VEC_ADD(&image->btfs));

	entry->module = module;
	/* A module's BTF extends that of the running kernel, and of no other. */
	if (!image->set->btf_path && !access(path, R_OK))
		entry->btf = btf__parse_split(path, *btf);
	*btf = entry->btf;
	return NULL;
}

/* For another machine's kernel, its BTF is all that there is to go by. */
static struct hr_error *read_btf_functions(struct hr_binary *image)
{
	const struct btf *btf = kernel_btf(image->set);

	if (!btf)
		return hr_error_new("cannot read BTF from %s", image->set->btf_path);
	for (uint32_t id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (btf_is_func(type) && name)
			HR_TRY(hr_binary_add_function(image, (struct hr_function){ .name = name }));
	}
	return NULL;
}

static struct hr_error *offer_module(void *nearest, const struct hr_module *module)
{
	hr_nearest_offer(nearest, module->name);
	return NULL;
}

/* A module may be given by its file, and with dashes. */
static char *module_name(const char *key)
{
	const char *file = basename(key);
	char *name = strndup(file, strcspn(file, "."));

	for (char *dash = name; dash && (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

struct hr_error *hr_kernel_image_read(struct hr_binary *image)
{
	struct reading reading = { .image = image };

	image->is_module = *image->key;
	image->name =
		HR_OR_NOMEM(image->is_module ? module_name(image->key) : strdup("the kernel"));
	if (image->set->btf_path && !image->is_module)
		return read_btf_functions(image);
	HR_TRY(hr_kallsyms_for_each(HR_KALLSYMS_PATH, add_symbol, &reading));
	HR_TRY(reading.error);
	if (image->is_module && !image->functions.count) {
		struct hr_nearest nearest = { .wanted = image->name };

		HR_TRY(hr_modules_for_each(HR_MODULES_PATH, offer_module, &nearest));
		return hr_error_suggest(
			hr_error_code(ENOENT,
				      "no module '%s' is loaded; load it "
				      "first (modprobe), or leave the module out if it is built in",
				      image->name),
			&nearest);
	}
	if (!image->text)
		return NULL;
	HR_TRY(hr_binary_sort_functions(image));
	infer_sizes(image, reading.text_end);
	return NULL;
}

static bool is_code(const struct hr_binary *image, uint64_t address)
{
	return image->text && hr_binary_function_at(image, address);
}

static struct hr_error *hidden(void)
{
	return hr_error_code(EPERM, "the kernel hides its addresses; run as root, with the sysctl "
				    "kernel.kptr_restrict below 2");
}

static struct hr_error *interpret(struct hr_binary *image, uint64_t number, uint64_t *address)
{
	*address = number;
	if (!image->text)
		return hidden();
	if (is_code(image, number))
		return NULL;
	return hr_error_new(
		"0x%" PRIx64 " is outside the executable code (the text) of %s; %s", number,
		image->name,
		(int64_t)number > 0
			? "for an offset in a program, name the file (-x FILE or exec=FILE)"
			: "addresses change at each boot, so take it from /proc/kallsyms");
}

static bool is_unique(const struct hr_binary *image, const struct hr_function *function)
{
	HR_VEC_FOR_EACH(other, &image->functions) {
		if (other != function && *other->name == *function->name &&
		    !strcmp(other->name, function->name) &&
		    (!function->module || same_module(other, function)))
			return false;
	}
	return true;
}

/* Two static functions may share a name, and then only an address tells them apart. */
static struct hr_error *place(struct hr_binary *image, const struct hr_spec *spec,
			      const struct hr_point *point, struct hr_site *site)
{
	const struct hr_function *function = hr_binary_function_at(image, site->address);

	if (!image->text) {
		site->symbol = HR_OR_NOMEM(strdup(point->function));
		site->offset = spec->offset;
		return NULL;
	}
	if (!function)
		return hr_error_new("%s is outside the executable code of %s", site->shown,
				    image->name);
	if (spec->is_return && function->address != site->address)
		return hr_error_new("cannot probe %s: %%return needs the first instruction of a "
				    "function",
				    site->shown);
	if (is_unique(image, function)) {
		site->symbol = HR_OR_NOMEM(hr_format("%s%s%s", function->module ?: "",
						     function->module ? ":" : "", function->name));
		site->offset = site->address - function->address;
	} else if (function->module) {
		site->offset = site->address;
	} else {
		site->symbol = HR_OR_NOMEM(strdup("_text"));
		site->offset = site->address - image->text;
	}
	site->is_unchecked = function->address != site->address;
	return NULL;
}

static struct hr_error *btf_scope(struct hr_binary *image, const char *function, const char *module,
				  struct hr_scope *scope)
{
	struct btf *btf;

	HR_TRY(load_btf(image, module, &btf));
	return btf && function ? hr_btf_scope(btf, function, scope) : NULL;
}

const struct hr_binary_ops hr_kernel_ops = {
	.events_file = "kprobe_events",
	.pmu = "kprobe",
	.interpret = interpret,
	.is_code = is_code,
	.place = place,
	.scope = btf_scope,
};
