#include "probe/probe.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/thread.h"
#include "probe/attach.h"
#include "probe/events.h"
#include "probe/inspect.h"
#include "probe/locate.h"
#include "probe/multi.h"
#include "probe/name.h"
#include "probe/note.h"
#include "probe/semaphore.h"
#include "probe/target.h"
#include "probe/usdt.h"

/* It is there if the compiler's pass is, and so not in a stand-alone tool. */
#pragma weak hr_inspector

#define MARKER_TABLE "hookrec_markers"
#define LIBBPF_MARKER_TABLE "__bpf_usdt_specs"

struct hr_probe {
	char *text;
	const struct hr_log *log;
	bool is_section;
	struct hr_spec spec;
	struct hr_sites sites;
	struct hr_temporary temporary;
	int marker_table; /* or -1 */
	bool has_raised;
	struct hr_links links;
	bool is_detached;
	bool has_closer;
	pthread_t closer;
	struct hr_probe *next; /* the same in another file, for HR_EVERY_FILE */
};

struct hr_error *hr_probe_check_support(const char *section)
{
	static const char *const need_kprobes[] = { "kprobe", "kretprobe", "ksyscall",
						    "kretsyscall" };
	size_t length = strcspn(section, "./");

	HR_ARRAY_FOR_EACH(kind, need_kprobes) {
		if (strlen(*kind) == length && !strncmp(section, *kind, length) &&
		    strchr(section, '/'))
			return hr_probe_pmu_type(&hr_kernel_ops, NULL);
	}
	return NULL;
}

static struct hr_error *read_note(const struct hr_probe *probe,
				  const struct hr_probe_options *options, struct hr_build_id *build,
				  struct hr_sites *noted)
{
	HR_AUTO_ELF struct hr_elf *object = NULL;

	if (!probe->is_section || probe->spec.dialect == HR_DIALECT_USDT)
		return NULL;
	/* Opening copies the object, and most have no notes. */
	if (!probe->spec.arguments.count &&
	    !memmem(options->object, options->object_size, HR_PROBE_NOTE_SECTION,
		    sizeof(HR_PROBE_NOTE_SECTION)))
		return NULL;
	HR_TRY(hr_elf_open_memory("the BPF object", options->object, options->object_size,
				  &object));

	Elf_Data *notes = elf_getdata(hr_elf_section(object, HR_PROBE_NOTE_SECTION, NULL), NULL);
	HR_AUTO_FREE char *own =
		HR_OR_NOMEM(hr_probe_note_key(probe->text, options->program ?: ""));
	const char *keys[] = { own, probe->text };

	HR_ARRAY_FOR_EACH(key, keys) {
		if (notes && notes->d_buf && !noted->list.count)
			HR_TRY(hr_probe_note_read(notes->d_buf, notes->d_size, *key, build, noted));
	}
	if (!noted->list.count && probe->spec.arguments.count)
		return hr_error_new(
			"the code that fetches its arguments is made when hookrec "
			"compiles the script, and this object has none; give hookrec the .c file");
	return NULL;
}

static struct hr_error *use_user_note(struct hr_probe *probe, struct hr_binaries *images,
				      const struct hr_build_id *build, struct hr_sites *noted)
{
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_AUTO_CLOSE int fd = -1;
	char texts[2][HR_BUILD_ID_TEXT_SIZE];

	HR_TRY(hr_probe_locate(probe->spec.exec, &elf, &fd));

	struct hr_build_id actual = hr_probe_identify(elf);

	if (hr_build_id_equal(build, &actual)) {
		probe->sites = *noted;
		*noted = (struct hr_sites){ 0 };
		return hr_sites_init(&probe->sites, &probe->spec, elf, fd);
	}
	/* Symbols can still say where a function is, but not where it is inlined. */
	if (!noted->list.items->fetches.count &&
	    (images->inspector || (noted->list.count == 1 && probe->spec.function)))
		return hr_sites_resolve(images, &probe->spec, &probe->sites);
	return hr_error_new(
		"it was compiled for the build %s of %s, but that file now has the build id "
		"%s; compile the script again against this one",
		hr_build_id_format(build, texts[0]), elf->path,
		hr_build_id_format(&actual, texts[1]));
}

/* Any kernel will do in which the arguments lie where the compiled code looks for them. */
static struct hr_error *match_kernel_note(struct hr_sites *sites, const struct hr_sites *noted)
{
	HR_VEC_FOR_EACH(site, &sites->list) {
		const struct hr_site *alike = NULL;

		HR_VEC_FOR_EACH(old, &noted->list)
			alike = hr_sites_fetch_alike(site, old) ? old : alike;
		if (!alike)
			return hr_error_new(
				"it was compiled for another kernel, and in this one the "
				"arguments of %s lie elsewhere; compile the script with this "
				"kernel's BTF (--btf), or read members with BPF_CORE_READ",
				site->shown);
		site->cookie = site->variant = alike->variant;
	}
	return NULL;
}

static struct hr_error *find_sites(struct hr_probe *probe, const struct hr_probe_options *options,
				   struct hr_binaries *images, const char *file)
{
	HR_AUTO_SITES struct hr_sites noted = { 0 };
	struct hr_spec *spec = &probe->spec;
	struct hr_build_id build;

	HR_TRY(hr_spec_parse(probe->text, spec));
	if (file)
		spec->exec = HR_OR_NOMEM(hr_spec_keep(spec, file, strlen(file)));
	HR_TRY(hr_probe_pmu_type(spec->exec ? &hr_user_ops : &hr_kernel_ops, NULL));
	if (probe->is_section && !spec->group)
		spec->group = "perf_bpf_probe";
	HR_TRY(read_note(probe, options, &build, &noted));
	if (noted.list.count && spec->exec)
		return use_user_note(probe, images, &build, &noted);
	HR_TRY(hr_sites_resolve(images, spec, &probe->sites));
	if (noted.list.count)
		HR_TRY(match_kernel_note(&probe->sites, &noted));
	return hr_sites_try(&probe->sites, false);
}

/* A wildcard's section with one of its matches in the pattern's place. */
static char *site_section(const struct hr_probe *probe, const struct hr_site *site)
{
	const struct hr_spec *spec = &probe->spec;
	HR_AUTO_FREE char *holder = strndup(site->shown, strcspn(site->shown, "+ "));
	const char *symbol = site->function ?: holder ?: "";
	HR_AUTO_FREE char *plain = hr_demangle(symbol);

	if (spec->dialect == HR_DIALECT_USDT)
		return hr_format("usdt/%s:%s", spec->exec, site->shown);
	return hr_format("%c%sprobe/%s%s%s", spec->exec ? 'u' : 'k', spec->is_return ? "ret" : "",
			 spec->exec ?: "", spec->exec ? ":" : "", plain ?: symbol);
}

static struct hr_error *name_sites(struct hr_probe *probe, const struct hr_probe_options *options,
				   bool is_wildcard)
{
	/* The compiler takes "operator[]" for a wildcard too, and leaves `probe` to us. */
	if (!options->name_site || !(is_wildcard || hr_has_wildcard(probe->text)))
		return NULL;
	HR_VEC_FOR_EACH(site, &probe->sites.list) {
		HR_AUTO_FREE char *name =
			HR_OR_NOMEM(is_wildcard ? site_section(probe, site) : strdup(probe->text));
		uint32_t number;

		HR_TRY(options->name_site(options->name_context, name, &number));
		site->cookie |= (uint64_t)number << 32;
	}
	return NULL;
}

/* `file`, if given, takes the place of the one that the text names. */
static struct hr_error *open_one(const char *text, const char *file,
				 const struct hr_probe_options *options, struct hr_binaries *images,
				 struct hr_probe **result)
{
	HR_CLEANUP(hr_probe_close_ptr)
	struct hr_probe *probe = HR_OR_NOMEM(calloc(1, sizeof(*probe)));

	probe->marker_table = -1;
	probe->log = options->log;
	probe->text = HR_OR_NOMEM(strdup(text));
	probe->is_section = options->object;
	HR_TRY(find_sites(probe, options, images, file));
	HR_TRY(name_sites(probe, options, probe->sites.is_wildcard || file));
	if (probe->spec.exec && !file)
		HR_TRY(hr_probe_note_file(probe->spec.exec, probe->sites.path, probe->sites.fd));
	*result = HR_TAKE(probe);
	return NULL;
}

static struct hr_error *open_everywhere(const char *text, const struct hr_probe_options *options,
					struct hr_binaries *images, struct hr_probe **first)
{
	struct hr_probe **last = first;
	const hr_target_files *files;

	if (!options->object || hr_probe_is_perf_section(text))
		return hr_error_new("only a script's uprobe/, uretprobe/ and usdt/ sections take "
				    "'" HR_EVERY_FILE "' for a file");
	HR_TRY(hr_probe_target_files(&files));
	if (!files->count)
		return open_one(text, "libc", options, images, first);
	HR_VEC_FOR_EACH(file, files) {
		images->needs_no_hints = true;

		HR_AUTO_ERROR struct hr_error *error =
			open_one(text, file->path, options, images, last);

		images->needs_no_hints = false;
		if (error && error->code != ENOENT && error->code != ENOEXEC)
			return HR_TAKE(error);
		if (!error)
			last = &(*last)->next;
	}
	return *first ? NULL
		      : hr_error_code(ENOENT, "none of the %zu files that the target maps has it",
				      files->count);
}

struct hr_error *hr_probe_open(const char *text, const struct hr_probe_options *options,
			       struct hr_probe **result)
{
	HR_CLEANUP(hr_probe_close_ptr) struct hr_probe *probe = NULL;
	HR_AUTO_IMAGES struct hr_binaries own = { 0 };
	HR_AUTO_SPEC struct hr_spec spec = { 0 };
	struct hr_binaries *images = &own;

	if (options->cache)
		images = *options->cache =
			HR_OR_NOMEM(*options->cache ?: calloc(1, sizeof(*images)));
	images->inspector = &hr_inspector;
	images->log = options->log;

	struct hr_error *error = hr_spec_parse(text, &spec);

	if (!error)
		error = hr_spec_names_every_file(&spec)
				? open_everywhere(text, options, images, &probe)
				: open_one(text, NULL, options, images, &probe);
	HR_TRY(hr_error_prefix(error, "probe '%s'", text));
	*result = HR_TAKE(probe);
	return NULL;
}

void hr_probe_cache_free(struct hr_binaries *cache)
{
	if (cache)
		hr_binaries_deinit(cache);
	free(cache);
}

void hr_probe_forgo_samples(struct hr_probe *probe, const struct bpf_object *object,
			    struct bpf_program *program)
{
	struct bpf_map *map;

	/* Programs that call each other's tails must be of one attach type. */
	bpf_object__for_each_map(map, object) {
		if (bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY)
			return;
	}
	/* An object that was compiled with libbpf's own header needs libbpf to attach markers. */
	if (probe->spec.dialect != HR_DIALECT_USDT ||
	    !bpf_object__find_map_by_name(object, LIBBPF_MARKER_TABLE) ||
	    bpf_object__find_map_by_name(object, MARKER_TABLE))
		hr_multi_adopt(&probe->sites, program);
}

static void raise_semaphores(struct hr_probe *probe)
{
	if (!probe->has_raised)
		hr_semaphores_raise(&probe->sites, probe->log, &probe->links);
	probe->has_raised = true;
}

struct hr_error *hr_probe_define(struct hr_probe *probe, const struct hr_probe_event **events,
				 size_t *count)
{
	/* A section's arguments are meant for its program, which gets them right. */
	if (!probe->temporary.janitor && !probe->is_section)
		hr_sites_warn_of_fields(&probe->sites, probe->log);
	if (!probe->temporary.janitor)
		HR_TRY(hr_error_prefix(hr_temporary_init(&probe->temporary, &probe->sites,
							 probe->is_section, probe->log),
				       "probe '%s'", probe->text));
	raise_semaphores(probe);
	*events = probe->temporary.events.items;
	*count = probe->temporary.events.count;
	return NULL;
}

static struct hr_error *attach_with_libbpf(struct hr_probe *probe, struct bpf_program *program)
{
	struct bpf_link **link = HR_OR_NOMEM(HR_VEC_ADD(&probe->links.links));

	*link = bpf_program__attach_usdt(program, -1, hr_fd_path(probe->sites.fd).text,
					 probe->spec.group, probe->spec.name, NULL);
	if (*link)
		return NULL;
	probe->links.links.count--;
	return hr_error_errno(errno, "libbpf, whose <bpf/usdt.bpf.h> the object was compiled with, "
				     "cannot attach to the marker; give hookrec the .c file");
}

static struct hr_error *attach(struct hr_probe *probe, struct bpf_program *program)
{
	bool is_marker = probe->spec.dialect == HR_DIALECT_USDT;

	if (is_marker) {
		HR_AUTO_CLOSE int foreign =
			hr_program_map(bpf_program__fd(program), LIBBPF_MARKER_TABLE);

		raise_semaphores(probe);
		if (foreign >= 0)
			return attach_with_libbpf(probe, program);
		probe->marker_table = hr_program_map(bpf_program__fd(program), MARKER_TABLE);
		if (probe->marker_table >= 0)
			HR_TRY(hr_usdt_fill_table(&probe->sites, probe->marker_table));
	}
	if (hr_multi_is_expected(program))
		return hr_multi_attach(&probe->sites, program, probe->log, &probe->links);
	/* The sites of a marker share an event, and each needs a cookie of its own. */
	if (probe->temporary.janitor && !is_marker)
		return hr_attach_temporary(&probe->temporary, program, &probe->links);
	return hr_attach_sites(&probe->sites, program, probe->log, &probe->links);
}

struct hr_error *hr_probe_attach(struct hr_probe *probe, struct bpf_program *program)
{
	for (; probe; probe = probe->next)
		HR_TRY(hr_error_prefix(attach(probe, program), "probe '%s'", probe->text));
	return NULL;
}

static void *close_links(void *links)
{
	hr_links_close(links);
	return NULL;
}

void hr_probe_detach(struct hr_probe *probe)
{
	if (probe->next)
		hr_probe_detach(probe->next);
	if (probe->is_detached || (!probe->links.links.count && !probe->links.descriptors.count))
		return;

	uint64_t missed = probe->spec.exec ? 0 : hr_links_missed(&probe->links);

	probe->is_detached = true;
	if (probe->marker_table >= 0)
		hr_usdt_report(&probe->sites, probe->marker_table, probe->log);
	probe->has_closer = !hr_thread_start(&probe->closer, close_links, &probe->links);
	if (missed)
		hr_warn(probe->log,
			"probe '%s' missed %" PRIu64 " hits, inside another probe or "
			"with too many calls waiting to return; fentry and fexit have no such "
			"limit",
			probe->text, missed);
}

void hr_probe_close(struct hr_probe *probe)
{
	if (!probe)
		return;
	hr_probe_detach(probe);
	hr_probe_close(probe->next);
	if (probe->has_closer)
		pthread_join(probe->closer, NULL);
	hr_links_close(&probe->links);
	hr_close_ptr(&probe->marker_table);
	hr_temporary_deinit(&probe->temporary);
	hr_sites_deinit(&probe->sites);
	hr_spec_deinit(&probe->spec);
	free(probe->text);
	free(probe);
}
