#include "probe/binary.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/sort.h"
#include "base/text.h"
#include "probe/inspect.h"
#include "probe/name.h"
#include "probe/probe.h"

enum {
	BLOCK_SIZE = 256 << 10
};

static void image_destroy(struct hr_binary *image)
{
	if (image->debug)
		image->set->inspector->release(image->debug);
	if (image->elf) {
		dwarf_cfi_end(image->eh_frame);
		hr_elf_close(image->elf);
		close(image->fd);
	}
	HR_VEC_FOR_EACH(module, &image->btfs)
		btf__free(module->btf);
	HR_VEC_DEINIT(&image->btfs);
	HR_VEC_FOR_EACH(block, &image->blocks)
		free(*block);
	HR_VEC_DEINIT(&image->blocks);
	HR_VEC_DEINIT(&image->functions);
	free(image->key);
	free(image->name);
	free(image);
}

HR_DEFINE_CLEANUP(struct hr_binary, image_destroy)

void hr_binaries_deinit(struct hr_binaries *images)
{
	HR_VEC_FOR_EACH(image, &images->images)
		image_destroy(*image);
	HR_VEC_DEINIT(&images->images);
	btf__free(HR_TAKE(images->btf));
	images->has_missed = false;
}

struct hr_error *hr_binary_sort_functions(struct hr_binary *image)
{
	size_t count = image->functions.count;
	HR_AUTO_FREE struct hr_sort_key *keys =
		HR_OR_NOMEM(malloc((2 * count + 1) * sizeof(*keys)));
	struct hr_function *functions = image->functions.items;

	for (size_t i = 0; i < count; i++)
		keys[i] = (struct hr_sort_key){ functions[i].address, i };
	hr_sort_keys(keys, count, keys + count);
	/* In place, cycle by cycle, since fresh memory is slow. */
	for (size_t start = 0; start < count; start++) {
		struct hr_function first = functions[start];

		for (size_t to = start, from; (from = keys[to].at) != to; to = from) {
			functions[to] = from == start ? first : functions[from];
			keys[to].at = to;
		}
	}
	return NULL;
}

static void note_reaches(struct hr_binary *image)
{
	uint64_t reach = 0;

	HR_VEC_FOR_EACH(function, &image->functions)
		function->reach = reach = HR_MAX(reach, function->address + (function->size ?: 1));
}

struct hr_error *hr_binaries_get(struct hr_binaries *images, const char *exec, const char *module,
				 struct hr_binary **image)
{
	const struct hr_binary_ops *ops = exec ? &hr_user_ops : &hr_kernel_ops;
	const char *key = exec ?: module ?: "";

	HR_VEC_FOR_EACH(known, &images->images) {
		*image = *known;
		if ((*image)->ops == ops && !strcmp((*image)->key, key))
			return NULL;
	}

	HR_CLEANUP(image_destroy_ptr) struct hr_binary *new = HR_OR_NOMEM(calloc(1, sizeof(*new)));

	new->ops = ops;
	new->set = images;
	new->key = HR_OR_NOMEM(strdup(key));

	struct hr_error *error = exec ? hr_user_image_read(new) : hr_kernel_image_read(new);

	images->has_missed |= error != NULL;
	HR_TRY(error);
	note_reaches(new);
	HR_VEC_PUSH(&images->images, new);
	*image = HR_TAKE(new);
	return NULL;
}

static const char *keep(struct hr_binary *image, const char *text, size_t length)
{
	if (!image->blocks.count || image->block_used + length >= BLOCK_SIZE) {
		char **block = HR_VEC_ADD(&image->blocks);

		if (!block || !(*block = calloc(1, HR_MAX(length + 1, (size_t)BLOCK_SIZE))))
			return NULL;
		image->block_used = 0;
	}

	char *copy = image->blocks.items[image->blocks.count - 1] + image->block_used;

	image->block_used += length + 1;
	return memcpy(copy, text, length);
}

struct hr_error *hr_binary_add_function(struct hr_binary *image, struct hr_function function)
{
	size_t length = function.version ? strcspn(function.name, "@") : strlen(function.name);

	function.name = HR_OR_NOMEM(keep(image, function.name, length));
	if (function.version)
		function.version =
			HR_OR_NOMEM(keep(image, function.version, strlen(function.version)));
	if (function.module)
		function.module =
			HR_OR_NOMEM(keep(image, function.module, strlen(function.module)));
	HR_VEC_PUSH(&image->functions, function);
	return NULL;
}

/* Of several names for one function, the one that people know has the fewest underscores. */
static bool is_as_plain(const char *name, const char *other)
{
	return strspn(name, "_") <= strspn(other, "_");
}

const struct hr_function *hr_binary_function_at(const struct hr_binary *image, uint64_t address)
{
	const struct hr_function *functions = image->functions.items, *best = NULL;
	size_t low = 0;

	for (size_t high = image->functions.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (functions[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low && functions[low - 1].reach > address; low--) {
		const struct hr_function *function = &functions[low - 1];

		if (best && function->address != best->address)
			break;
		if (address - function->address < (function->size ?: 1) &&
		    (!best || is_as_plain(function->name, best->name)))
			best = function;
	}
	return best;
}

bool hr_function_is_callable(const struct hr_function *function)
{
	return !function->is_stub && !strstr(function->name, ".cold") &&
	       !hr_skip_prefix(function->name, "__pfx_") &&
	       !hr_skip_prefix(function->name, "__cfi_");
}

struct hr_error *hr_binary_explain_debug_link(const struct hr_binary *image, struct hr_error *error)
{
	Elf_Data *link =
		image->elf ? elf_getdata(hr_elf_section(image->elf, ".gnu_debuglink", NULL), NULL)
			   : NULL;

	if (!link || !link->d_buf || hr_elf_debug_file(image->elf, NULL))
		return error;
	return hr_error_append(error, "; its debug file %.*s is missing, or is of another build",
			       (int)HR_MIN(link->d_size, (size_t)NAME_MAX), (char *)link->d_buf);
}

struct hr_error *hr_binary_lacks_debug_info(const struct hr_binary *image, const char *purpose,
					    const char *otherwise)
{
	if (!image->set->inspector)
		return hr_error_code(ENOTSUP,
				     "debug info is needed %s, and a stand-alone tool reads none; "
				     "build the tool where %s has it, or %s",
				     purpose, image->name, otherwise);

	struct hr_error *error = hr_error_code(
		ENOTSUP,
		"debug info is needed %s, and %s has no debug info for this code; %s, or %s",
		purpose, image->name,
		hr_binary_is_user(image) ? "compile it with -g, install its debug package"
					 : "install the kernel's debug package",
		otherwise);

	return hr_binary_explain_debug_link(image, error);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool name_matches(const char *glob, const void *name)
{
	return !fnmatch(glob, name, 0) || !fnmatch(glob, hr_cxx_last_name(name), 0);
}

/* A C++ function is listed by its plain name, unless the filter asks for mangled ones. */
static struct hr_error *listed_name(struct hr_binary *image, const char *symbol, const char *filter,
				    const char **name)
{
	HR_AUTO_FREE char *plain = hr_cxx_plain_name(symbol);

	*name = NULL;
	if (plain && hr_filter_matches(filter, name_matches, plain))
		*name = HR_OR_NOMEM(keep(image, plain, strlen(plain)));
	else if ((!plain || hr_skip_prefix(filter, "_Z")) &&
		 hr_filter_matches(filter, name_matches, symbol))
		*name = symbol;
	return NULL;
}

static bool has_own_functions(const struct hr_binary *image)
{
	HR_VEC_FOR_EACH(function, &image->functions) {
		if (!function->is_stub)
			return true;
	}
	return false;
}

struct hr_error *hr_probe_for_each_function(const char *file, const char *module,
					    const char *pattern, hr_probe_function_visitor *visit,
					    void *context)
{
	HR_AUTO_IMAGES struct hr_binaries images = { 0 };
	HR_AUTO_VEC HR_VEC(const char *) names = { 0 };
	struct hr_binary *image;

	HR_TRY(hr_binaries_get(&images, file, module, &image));
	if (!has_own_functions(image))
		return hr_error_code(ENOENT,
				     "%s names no functions: it is stripped; install its "
				     "debug package, or probe it by offset (0xOFFSET)",
				     image->name);
	HR_VEC_FOR_EACH(function, &image->functions) {
		const char *name;

		HR_TRY(listed_name(image, function->name, pattern ?: "*", &name));
		if (name && hr_function_is_callable(function))
			HR_VEC_PUSH(&names, name);
	}
	HR_VEC_SORT(&names, compare_names);
	HR_VEC_FOR_EACH(name, &names) {
		if (name == names.items || strcmp(name[-1], *name))
			HR_TRY(visit(context, *name));
	}
	return NULL;
}
