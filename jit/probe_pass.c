#include "jit/probe_pass.h"

#include "clangwrap/passes/fetch.h"
#include "probe/inspect.h"
#include "probe/locate.h"
#include "probe/note.h"
#include "probe/parameters.h"
#include "probe/probe.h"
#include "probe/registers.h"

struct pass {
	const struct hr_source_options *options;
	struct hr_probed_files *files;
	struct hr_binaries *images;
	struct hr_buf notes;
};

static struct hr_error *refuse_unfetchable(const struct hr_spec *spec)
{
	HR_VEC_FOR_EACH(argument, &spec->arguments) {
		if (argument->root == HR_ROOT_VERBATIM || argument->root == HR_ROOT_PARAMETERS ||
		    argument->root == HR_ROOT_VARIABLES)
			return hr_error_new(
				"a program cannot take '%s'; name a variable, a register, "
				"$argN or $retval",
				argument->text);
	}
	return NULL;
}

/* Gives the plan for the arguments from `first` on. Free its variants. */
static struct hr_error *make_plan(const struct hr_sites *sites, size_t first, size_t count,
				  struct hr_fetch_plan *plan)
{
	HR_AUTO_VEC HR_VEC(const struct hr_fetch *) variants = { 0 };

	HR_VEC_FOR_EACH(site, &sites->list) {
		if (site->variant == variants.count)
			HR_VEC_PUSH(&variants,
				    site->fetches.items ? site->fetches.items + first : NULL);
	}
	*plan = (struct hr_fetch_plan){ .variants = HR_TAKE(variants.items),
					.variant_count = variants.count,
					.argument_count = count,
					.is_return = sites->is_return,
					.ip_offset = hr_convention.ip_offset };
	return NULL;
}

static void plan_deinit(struct hr_fetch_plan *plan)
{
	free((void *)plan->variants);
}

/* Plans one site with no file to go by: arguments by position as C has them, and no others. */
static struct hr_error *plan_blindly(const struct hr_spec *spec, bool by_position,
				     struct hr_sites *sites)
{
	struct hr_binary image = { .ops = spec->exec ? &hr_user_ops : &hr_kernel_ops };
	struct hr_scope scope = { .image = &image, .at_entry = true };
	struct hr_site *site = HR_OR_NOMEM(HR_VEC_ADD(&sites->list));

	HR_VEC_FOR_EACH(argument, &spec->arguments) {
		struct hr_fetch *fetch = HR_OR_NOMEM(HR_VEC_ADD(&site->fetches));

		fetch->format = argument->format;
		if (by_position)
			HR_TRY(hr_plan_argument(&scope, false, argument, fetch));
	}
	return NULL;
}

static struct hr_error *wrap(LLVMValueRef program, const struct hr_spec *spec,
			     struct hr_sites *sites)
{
	HR_CLEANUP(plan_deinit) struct hr_fetch_plan plan = { 0 };

	if (!sites->list.count)
		HR_TRY(plan_blindly(spec, false, sites));
	HR_TRY(make_plan(sites, 0, spec->arguments.count, &plan));
	return hr_fetch_wrap(program, &plan);
}

static struct hr_error *write_note(struct pass *pass, const char *section,
				   const struct hr_spec *spec, const struct hr_sites *sites)
{
	struct hr_build_id build = { 0 };
	struct hr_binary *image;

	HR_TRY(hr_binaries_get(pass->images, spec->exec, spec->module, &image));
	if (image->elf)
		build = hr_probe_identify(image->elf);
	hr_probe_note_write(section, &build, sites, &pass->notes);
	return hr_buf_check(&pass->notes);
}

/*
 * A probe without arguments can be found when the script runs, perhaps on another machine, so
 * failing here is no error. Tests need no probed file either: they can call the program's body.
 */
static struct hr_error *resolve(struct pass *pass, const char *section, const struct hr_spec *spec,
				struct hr_sites *sites)
{
	bool has_arguments = spec->arguments.count;

	if (!has_arguments && (!spec->exec || pass->options->testing))
		return NULL;

	HR_AUTO_ERROR struct hr_error *error = hr_sites_resolve(pass->images, spec, sites);

	if (!error)
		return sites->depends_on_cpu && !has_arguments
			       ? NULL
			       : write_note(pass, section, spec, sites);
	if (has_arguments && !pass->options->testing)
		return HR_TAKE(error);
	if (has_arguments)
		hr_warn(pass->options->log, "probe '%s' gets no arguments from hookrec_run(): %s",
			section, error->message);
	hr_sites_deinit(sites);
	return NULL;
}

static struct hr_elf *locate(const char *name)
{
	struct hr_elf *elf = NULL;
	HR_AUTO_CLOSE int fd = -1;

	hr_error_free(hr_probe_locate(name, &elf, &fd));
	return elf;
}

/* `elf` is NULL for a file that was not found. */
static void add_state(struct hr_buf *states, const char *name, struct hr_elf *elf)
{
	const struct hr_elf *files[] = { elf, elf ? hr_elf_debug_file(elf, NULL) : NULL };

	hr_buf_add(states, name, strlen(name) + 1);
	for (size_t i = 0; i < HR_ARRAY_SIZE(files) && files[i]; i++)
		hr_buf_printf(states, "%ju %ju %jd;", (uintmax_t)files[i]->device,
			      (uintmax_t)files[i]->inode, (intmax_t)files[i]->modified);
	hr_buf_add_char(states, '\0');
}

static const char *next_name(const char *name)
{
	return strchr(strchr(name, '\0') + 1, '\0') + 1;
}

bool hr_probed_files_are_same(const struct hr_buf *states)
{
	HR_AUTO_BUF struct hr_buf now = { 0 };

	for (size_t at = 0; at < states->size; at = next_name(states->data + at) - states->data) {
		HR_AUTO_ELF struct hr_elf *elf = locate(states->data + at);

		add_state(&now, states->data + at, elf);
	}
	return now.size == states->size && (!now.size || !memcmp(now.data, states->data, now.size));
}

static void note_file(const struct pass *pass, const char *name, struct hr_elf *elf)
{
	struct hr_probed_files *files = pass->files;
	struct hr_buf *states = &files->states;

	if (!pass->options->store)
		return;
	for (size_t at = 0; at < states->size && !states->failed;
	     at = next_name(states->data + at) - states->data)
		if (!strcmp(states->data + at, name))
			return;
	add_state(states, name, elf);
	files->are_not_all |= states->failed;
}

static bool is_go(struct pass *pass, const struct hr_spec *spec)
{
	if (!spec->exec || hr_spec_names_every_file(spec))
		return false;

	HR_AUTO_ELF struct hr_elf *elf = locate(spec->exec);

	note_file(pass, spec->exec, elf);
	return elf && hr_elf_is_go(elf);
}

/* The parser has used the same set. Sites that the object holds may have come with warnings. */
static void note_images(const struct pass *pass)
{
	pass->files->are_not_all |= pass->notes.size || pass->images->has_missed;
	HR_VEC_FOR_EACH(image, &pass->images->images) {
		if ((*image)->elf)
			note_file(pass, (*image)->key, (*image)->elf);
		else
			pass->files->are_not_all = true;
	}
}

static struct hr_error *add_argument(struct hr_spec *spec, const char *section, int index,
				     struct hr_probe_parameters *parameters)
{
	struct hr_spec_argument argument = { .root = HR_ROOT_NUMBERED, .number = -(int64_t)index };

	if (index < 0) {
		HR_AUTO_FREE char *text = HR_OR_NOMEM(hr_format("arg%d", -1 - index));

		if (spec->is_return)
			return hr_error_new("%s is gone when the function returns; save it in a "
					    "__thread variable at its entry",
					    text);
		argument.text = HR_OR_NOMEM(hr_spec_keep(spec, text, strlen(text)));
	} else {
		if (!parameters->btf)
			HR_TRY(hr_probe_parameters(section, parameters));
		if ((size_t)index % HR_PROBE_NEXT_WORD >= parameters->list.count)
			return hr_error_new("it has no parameter %d", index);
		argument.root = HR_ROOT_WORD;
		argument.number = index / HR_PROBE_NEXT_WORD;
		argument.text = argument.name =
			parameters->list.items[index % HR_PROBE_NEXT_WORD].name;
	}
	HR_VEC_PUSH(&spec->arguments, argument);
	return NULL;
}

/* Arguments by position need no file, so a tool that takes only those runs with any build of it. */
static struct hr_error *answer(struct pass *pass, LLVMValueRef program, const char *section,
			       struct hr_spec *spec, const hr_fetch_requests *requests)
{
	HR_AUTO_PARAMETERS struct hr_probe_parameters parameters = { 0 };
	HR_AUTO_SITES struct hr_sites sites = { 0 };
	HR_AUTO_FREE char *key =
		HR_OR_NOMEM(hr_probe_note_key(section, hr_fetch_program_name(program)));
	size_t first = spec->arguments.count;

	pass->images->log = NULL; /* resolving the sites warns of the same */
	HR_VEC_FOR_EACH(request, requests)
		HR_TRY(add_argument(spec, section, request->index, &parameters));
	pass->images->log = pass->options->log;
	if (!parameters.btf && spec->dialect == HR_DIALECT_LIBBPF && !is_go(pass, spec))
		HR_TRY(plan_blindly(spec, true, &sites));
	else
		HR_TRY(resolve(pass, key, spec, &sites));
	if (!sites.list.count)
		HR_TRY(plan_blindly(spec, false, &sites));
	HR_VEC_FOR_EACH(request, requests) {
		HR_CLEANUP(plan_deinit) struct hr_fetch_plan plan = { 0 };

		HR_TRY(make_plan(&sites, first++, 1, &plan));
		HR_TRY(hr_fetch_answer(request, &plan));
	}
	return NULL;
}

static struct hr_error *prepare(struct pass *pass, LLVMValueRef program, const char *section)
{
	HR_AUTO_VEC hr_fetch_requests requests = { 0 };
	HR_AUTO_SPEC struct hr_spec spec = { 0 };
	HR_AUTO_SITES struct hr_sites sites = { 0 };
	bool is_perf = hr_probe_is_perf_section(section);

	HR_TRY(hr_fetch_find_requests(program, HR_PROBE_ARGUMENT_FUNCTION, &requests));
	if (!is_perf && !requests.count && !hr_skip_prefix(section, "uretprobe"))
		return NULL;
	HR_TRY(hr_spec_parse(section, &spec));
	HR_TRY(refuse_unfetchable(&spec));
	if (requests.count)
		return answer(pass, program, section, &spec, &requests);
	/* A tool cannot find the ret instructions of Go by itself. */
	if (spec.dialect != HR_DIALECT_USDT && (is_perf || is_go(pass, &spec)))
		HR_TRY(resolve(pass, section, &spec, &sites));
	return is_perf ? wrap(program, &spec, &sites) : NULL;
}

static struct hr_error *visit(void *context, LLVMValueRef program, const char *section)
{
	section += *section == '?';
	if (!hr_probe_is_section(section))
		return NULL;
	return hr_fetch_blame(program, hr_error_prefix(prepare(context, program, section),
						       "probe '%s'", section));
}

static struct hr_error *run(struct LLVMOpaqueModule *module, void *context)
{
	const struct hr_probe_pass *setup = context;
	const struct hr_source_options *options = setup->options;
	struct pass pass = { .options = options,
			     .files = setup->files,
			     .images = &hr_compiler_binaries };

	pass.images->log = options->log;
	pass.images->btf_path = options->btf_path;

	struct hr_error *error = hr_fetch_for_each_program(module, visit, &pass);

	if (!error && pass.notes.size)
		hr_fetch_add_note(module, HR_PROBE_NOTE_SECTION, pass.notes.data, pass.notes.size);
	note_images(&pass);
	hr_buf_deinit(&pass.notes);
	hr_binaries_deinit(pass.images);
	pass.images->log = NULL;
	return error;
}

struct hr_pass hr_probe_pass(struct hr_probe_pass *setup)
{
	return (struct hr_pass){ HR_STAGE_WHOLE, run, setup };
}
