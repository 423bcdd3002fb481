/* From the point that a spec names to addresses. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "probe/flow.h"
#include "probe/indirect.h"
#include "probe/inspect.h"
#include "probe/name.h"
#include "probe/site.h"

struct search {
	struct hr_binary *image;
	const struct hr_spec *spec;
	struct hr_nearest nearest;
	hr_points *points;
	bool depends_on_cpu;
	bool has_left_out;
};

void hr_point_format(const struct hr_binary *image, uint64_t address, struct hr_buf *out)
{
	const struct hr_function *function = hr_binary_function_at(image, address);

	if (!function) {
		if (image->elf)
			hr_elf_address_to_offset(image->elf, address, &address);
		hr_buf_printf(out, "0x%" PRIx64, address);
		return;
	}
	hr_buf_add_str(out, function->name);
	if (address != function->address)
		hr_buf_printf(out, "+%" PRIu64, address - function->address);
}

static struct hr_error *add_function(struct search *search, const struct hr_function *function)
{
	if (!function->is_indirect) {
		HR_VEC_PUSH(search->points, (struct hr_point){ .address = function->address,
							       .function = function->name });
		return NULL;
	}

	HR_AUTO_ERROR struct hr_error *error =
		hr_indirect_add_points(search->image, function, search->points);

	search->depends_on_cpu |= !error;
	if (!error || !hr_is_glob(search->spec->function))
		return HR_TAKE(error);
	if (!search->has_left_out)
		hr_warn(search->image->set->log, "leaving out a match: %s", error->message);
	search->has_left_out = true;
	return NULL;
}

static bool is_named(const struct hr_function *function, const char *name)
{
	return *function->name == *name && !strcmp(function->name, name);
}

static bool is_current(const struct hr_function *function, const char *name)
{
	return !function->is_old_version && is_named(function, name);
}

/* A copy that the compiler specialized. A ".part" is only the tail of its function. */
static bool is_clone(const struct hr_function *function, const char *name)
{
	const char *suffix = hr_skip_prefix(function->name, name);

	return suffix && *suffix == '.' && hr_function_is_callable(function) &&
	       !strstr(suffix, ".part.");
}

static bool matches_glob(const struct hr_function *function, const char *glob)
{
	return !fnmatch(glob, function->name, 0) && hr_function_is_callable(function) &&
	       !strstr(function->name, ".part.");
}

static bool is_cxx_named(const struct hr_function *function, const char *name)
{
	return hr_cxx_symbol_matches(name, function->name) && hr_function_is_callable(function) &&
	       !strstr(function->name, ".part.");
}

static bool is_go_instance(const struct hr_function *function, const char *name)
{
	return hr_go_instance_matches(name, function->name);
}

static inline struct hr_error *
add_symbols(struct search *search, bool (*matches)(const struct hr_function *, const char *))
{
	HR_VEC_FOR_EACH(function, &search->image->functions) {
		if (matches(function, search->spec->function))
			HR_TRY(add_function(search, function));
	}
	return NULL;
}

/* NAME@VERSION, NAME@@VERSION and NAME@plt look like a function of a source file. */
static struct hr_error *find_versions(struct search *search)
{
	const char *name = search->spec->function, *version = search->spec->file;

	version += *version == '@';
	HR_VEC_FOR_EACH(function, &search->image->functions) {
		if (strcmp(function->is_stub ? "plt" : function->version ?: "", version))
			continue;

		HR_AUTO_FREE char *bare =
			HR_OR_NOMEM(strndup(function->name, strcspn(function->name, "@")));

		if (!strcmp(name, bare) || (hr_is_glob(name) && !fnmatch(name, bare, 0)) ||
		    hr_cxx_symbol_matches(name, bare))
			HR_TRY(add_function(search, function));
	}
	return NULL;
}

static struct hr_error *find_symbols(struct search *search)
{
	if (strstr(search->spec->function, "::"))
		return add_symbols(search, is_cxx_named);
	/* The exact name comes first, since a generic Go function's brackets look like a glob. */
	HR_TRY(add_symbols(search, is_current));
	if (hr_is_glob(search->spec->function))
		return search->points->count ? NULL : add_symbols(search, matches_glob);
	if (!search->points->count)
		HR_TRY(add_symbols(search, is_named));
	if (!search->points->count && strchr(search->spec->function, '.'))
		HR_TRY(add_symbols(search, is_go_instance));
	/* BTF does not describe a clone's parameters, so in the kernel it is the last resort. */
	if (search->spec->dialect == HR_DIALECT_PERF &&
	    (hr_binary_is_user(search->image) || !search->points->count))
		HR_TRY(add_symbols(search, is_clone));
	return search->points->count ? NULL : add_symbols(search, is_cxx_named);
}

static struct hr_error *find_in_debug_info(struct search *search)
{
	const struct hr_inspector *inspector = search->image->set->inspector;
	const struct hr_spec *spec = search->spec;
	HR_AUTO_ERROR struct hr_error *error =
		inspector ? inspector->find_points(search->image, spec, &search->nearest,
						   search->points)
			  : hr_error_code(ENOTSUP, "no inspector");

	if (!error || error->code != ENOTSUP)
		return HR_TAKE(error);
	if (spec->file || spec->has_line)
		return hr_binary_lacks_debug_info(search->image, "to find a source file or line",
						  "probe a function or an offset");
	return NULL;
}

static int compare_points(const void *left, const void *right)
{
	const struct hr_point *a = left, *b = right;

	return HR_COMPARE(a->address, b->address) ?: HR_COMPARE(a->is_inlined, b->is_inlined) ?:
		HR_COMPARE(!a->scope.addr, !b->scope.addr) ?:
		HR_COMPARE(strspn(a->function, "_"), strspn(b->function, "_")) ?:
		strcmp(a->function, b->function);
}

/* Sorts the points, and drops repeats and unwanted inlined copies. Returns how many of those. */
static size_t sift(hr_points *points, bool keep_inlined)
{
	size_t kept = 0, inlined = 0;

	HR_VEC_SORT(points, compare_points);
	HR_VEC_FOR_EACH(point, points) {
		/* Where the kernel hides addresses, all are zero. */
		if (kept && points->items[kept - 1].address == point->address &&
		    (point->address || !strcmp(points->items[kept - 1].function, point->function)))
			continue;
		if (point->is_inlined && !keep_inlined)
			inlined++;
		else
			points->items[kept++] = *point;
	}
	points->count = kept;
	return inlined;
}

/* A C++ function is offered in the form that was asked for: with its classes, or bare. */
static void offer(struct hr_nearest *nearest, const char *symbol)
{
	HR_AUTO_FREE char *plain = hr_cxx_plain_name(symbol);

	hr_nearest_offer(nearest, symbol);
	if (plain)
		hr_nearest_offer(nearest,
				 strstr(nearest->wanted, "::") ? plain : hr_cxx_last_name(plain));
}

static struct hr_error *not_found(struct search *search)
{
	const struct hr_binary *image = search->image;
	const struct hr_spec *spec = search->spec;
	struct hr_error *error =
		hr_error_code(ENOENT, "%s has no function %s'%s'%s%s", image->name,
			      hr_is_glob(spec->function) ? "that matches " : "", spec->function,
			      !spec->file			 ? ""
			      : spec->dialect == HR_DIALECT_PERF ? " in "
								 : " of the version ",
			      spec->file ? spec->file + (*spec->file == '@') : "");

	if (image->set->needs_no_hints)
		return error;
	HR_VEC_FOR_EACH(function, &image->functions) {
		if (hr_function_is_callable(function))
			offer(&search->nearest, function->name);
	}
	if (image->elf && !spec->file && hr_user_image_imports(image, spec->function))
		return hr_error_append(error,
				       "; it takes that from a library, so probe it there, "
				       "as in 'exec=libc;%s'",
				       spec->function);
	if (image->elf && !hr_elf_has_symtab(image->elf) && !hr_elf_debug_file(image->elf, NULL))
		error = hr_error_append(error, " (it is stripped: probe an offset, as in 0x1040, "
					       "or install its debug package)");
	if (image->elf && !hr_elf_has_symtab(image->elf))
		error = hr_binary_explain_debug_link(image, error);
	if (!strcmp(search->nearest.best, spec->function))
		return error;
	return hr_error_suggest(error, &search->nearest);
}

static struct hr_error *add_offset(struct search *search)
{
	uint64_t offset = search->spec->offset;

	HR_VEC_FOR_EACH(point, search->points) {
		const struct hr_function *function =
			hr_binary_function_at(search->image, point->address);

		if (function && function->size && offset >= function->size)
			return hr_error_new("%s is only %" PRIu64 " bytes long, so +%" PRIu64
					    " is outside it",
					    function->name, function->size, offset);
		point->address += offset;
		point->scope = (Dwarf_Die){ 0 };
	}
	return NULL;
}

/* Adds to `search` what one name or wildcard finds. Each name of a list has its own fall-backs. */
static struct hr_error *find_name(struct search *search, const char *name)
{
	HR_AUTO_VEC hr_points points = { 0 };
	struct hr_spec spec = *search->spec;
	struct search one = { search->image, &spec, search->nearest, &points, false, false };

	spec.function = name;
	if (!spec.has_line)
		HR_TRY((spec.file ? find_versions : find_symbols)(&one));
	if (spec.dialect == HR_DIALECT_PERF && !(spec.file && points.count) &&
	    (!one.depends_on_cpu || hr_is_glob(name)))
		HR_TRY(find_in_debug_info(&one));
	HR_VEC_FOR_EACH(point, &points)
		HR_VEC_PUSH(search->points, *point);
	search->nearest = one.nearest;
	search->depends_on_cpu |= one.depends_on_cpu;
	return NULL;
}

/* ?(a|b) stands for a, for b and for nothing. fnmatch() would take it apart for each symbol. */
static struct hr_error *find_choices(struct search *search, const char *name)
{
	const char *open = name ? strstr(name, "?(") : NULL;
	const char *close = open ? open + 2 + hr_name_span(open + 2, ")") : "";

	if (!*close)
		return name && !*name ? NULL : find_name(search, name);
	for (const char *choice = open + 2; choice <= close + 1; choice++) {
		int length = choice <= close ? (int)hr_name_span(choice, "|)") : 0;
		HR_AUTO_FREE char *one = HR_OR_NOMEM(hr_format("%.*s%.*s%s", (int)(open - name),
							       name, length, choice, close + 1));

		HR_TRY(find_choices(search, one));
		choice += length;
	}
	return NULL;
}

static struct hr_error *find_entries(struct hr_binary *image, const struct hr_spec *spec,
				     hr_points *points, bool *depends_on_cpu)
{
	struct search search = { image, spec, { .wanted = spec->function }, points, false, false };
	bool needs_call = spec->is_return || spec->offset;

	if (spec->address)
		return image->ops->interpret(image, spec->address,
					     &HR_OR_NOMEM(HR_VEC_ADD(points))->address);
	HR_TRY(find_choices(&search, spec->function));
	*depends_on_cpu = search.depends_on_cpu;

	size_t inlined = sift(points, !spec->no_inlines && !needs_call);
	const char *what = spec->is_return ? "return" : "offset";

	if (!points->count && inlined && needs_call)
		return hr_error_new("%s is always inlined, so it has no %s to probe; probe one "
				    "of its lines",
				    spec->function, what);
	if (!points->count && inlined)
		return hr_error_new("that code is always inlined, and inlines=no leaves such "
				    "copies out");
	if (!points->count)
		return not_found(&search);
	if (inlined && !spec->no_inlines)
		hr_warn(image->set->log,
			"%zu inlined %s of %s in %s will be missed: only real calls have a%s %s",
			inlined, inlined == 1 ? "copy" : "copies", spec->function, image->name,
			spec->is_return ? "" : "n", what);
	return spec->offset ? add_offset(&search) : NULL;
}

struct hr_error *hr_points_find(struct hr_binary *image, const struct hr_spec *spec,
				hr_points *points, bool *depends_on_cpu)
{
	HR_AUTO_ERROR struct hr_error *refusal = NULL;
	HR_AUTO_VEC hr_points entries = { 0 };

	if (!image->is_go || !spec->is_return)
		return find_entries(image, spec, points, depends_on_cpu);
	HR_TRY(find_entries(image, spec, &entries, depends_on_cpu));
	HR_VEC_FOR_EACH(entry, &entries)
		refusal = hr_error_first(refusal, hr_flow_add_exits(image, entry, points));
	if (!points->count)
		return HR_TAKE(refusal);
	if (refusal)
		hr_warn(image->set->log, "leaving out some matches; the first: %s",
			refusal->message);
	hr_info(image->set->log,
		"Go moves its stacks, so the return probe goes on the ret instructions of %s",
		spec->function ?: "that function");
	return NULL;
}
