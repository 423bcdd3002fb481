#include "bpf/attach/attach.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/probe_names.h"
#include "base/text.h"
#include "bpf/attach/site.h"
#include "bpf/failure.h"
#include "bpf/tasks.h"
#include "probe/probe.h"

struct hr_error *hr_attach_keep(struct hr_attach *attach, int fd)
{
	HR_AUTO_CLOSE int owned = fd;

	HR_VEC_PUSH(&attach->descriptors, fd);
	owned = -1;
	return NULL;
}

void hr_site_leave(const struct hr_attach *attach, const struct hr_attach_site *site,
		   const char *reason)
{
	hr_warn(attach->object->options.log, "program '%s' is loaded but not attached: %s",
		site->program->function->name, reason);
}

static bool may_keep_samples(const struct hr_program *program)
{
	return hr_program_filters_samples(program) && !program->returns_only_zero;
}

static struct hr_error *name_site(void *context HR_UNUSED, const char *name, uint32_t *number)
{
	return hr_probe_name_add(name, number);
}

static struct hr_error *find_probe(struct hr_attach *attach, struct hr_attach_site *site)
{
	const struct hr_object *object = attach->object;
	struct hr_probe_options options = { .object = object->script->object,
					    .object_size = object->script->object_size,
					    .program = site->program->function->name,
					    .name_site = site->program->scope == HR_SCOPE_SECTION
								 ? NULL
								 : name_site,
					    .log = object->options.log,
					    .cache = &attach->symbols };

	HR_TRY(hr_probe_open(hr_site_section(site), &options, &site->probe));
	if (!may_keep_samples(site->program))
		hr_probe_forgo_samples(site->probe, object->bpf, site->program->bpf);
	return NULL;
}

static struct hr_error *attach_probe(struct hr_attach *attach HR_UNUSED,
				     struct hr_attach_site *site)
{
	return hr_probe_attach(site->probe, site->program->bpf);
}

static struct hr_error *leave_unattached(struct hr_attach *attach, struct hr_attach_site *site)
{
	HR_AUTO_FREE char *reason =
		HR_OR_NOMEM(hr_format("section '%s' does not say where", hr_site_section(site)));

	if (!site->program->section.perf_dialect && !site->program->function->in_map)
		hr_site_leave(attach, site, reason);
	return NULL;
}

static struct hr_error *find_for_libbpf(struct hr_attach *attach HR_UNUSED,
					struct hr_attach_site *site)
{
	return hr_probe_check_support(hr_site_section(site));
}

/* libbpf goes by the section that the program lies in. */
static struct bpf_link *link_by_section(const struct hr_program *program)
{
	if (!program->is_moved)
		return bpf_program__attach(program->bpf);
	if (program->section.attachment == HR_ATTACH_ITERATOR)
		return bpf_program__attach_iter(program->bpf, NULL);
	return bpf_program__attach_trace(program->bpf);
}

static struct hr_error *attach_with_libbpf(struct hr_attach *attach, struct hr_attach_site *site)
{
	HR_AUTO_MESSAGES struct hr_libbpf_messages messages = {
		.log = attach->object->options.log
	};
	int code;

	hr_libbpf_listen(&messages);
	site->link = link_by_section(site->program);
	code = errno;
	if (site->link)
		return NULL;
	if (code == EOPNOTSUPP && !messages.text.size)
		return leave_unattached(attach, site);
	return hr_libbpf_failure(&messages, code, "cannot attach it");
}

static const struct {
	hr_site_step *find;
	hr_site_step *check; /* in place of attaching */
	hr_site_step *attach;
} kinds[] = {
	[HR_ATTACH_NOTHING] = { NULL, NULL, leave_unattached },
	[HR_ATTACH_TRACEPOINT] = { hr_find_tracepoints, NULL, hr_attach_to_tracepoints },
	[HR_ATTACH_RAW_TRACEPOINT] = { hr_find_raw_tracepoints, hr_check_raw_tracepoint,
				       hr_attach_to_raw_tracepoints },
	[HR_ATTACH_PROBE] = { find_probe, NULL, attach_probe },
	[HR_ATTACH_SAMPLING] = { NULL, NULL, hr_attach_to_sampling_events },
	[HR_ATTACH_PROFILE] = { hr_check_profile, NULL, hr_attach_to_profile },
	[HR_ATTACH_INTERFACE] = { NULL, NULL, hr_attach_to_interfaces },
	[HR_ATTACH_CGROUP] = { NULL, NULL, hr_attach_to_cgroup },
	[HR_ATTACH_ITERATOR] = { NULL, NULL, attach_with_libbpf },
	[HR_ATTACH_OPERATION] = { NULL, NULL, NULL },
	[HR_ATTACH_LIBBPF] = { find_for_libbpf, NULL, attach_with_libbpf },
};

static enum hr_attachment kind_of(const struct hr_attach_site *site)
{
	return site->program->section.attachment;
}

static struct hr_error *take_step(struct hr_attach *attach, struct hr_attach_site *site,
				  hr_site_step *step)
{
	const struct hr_program *program = site->program;
	struct hr_error *error;

	if (!step || !bpf_program__autoload(program->bpf) || program->verdict.failure)
		return NULL;
	error = hr_program_blame(attach->object, program, step(attach, site));
	if (error && error->code == ENOENT && program->scope == HR_SCOPE_SECTION &&
	    attach->object->programs.count > 1)
		error = hr_error_append(error, "\n  `--skip %s` runs the others without it",
					program->function->name);
	if (!error || !program->is_dispensable)
		return hr_program_fail(attach->object, program, HR_PROGRAM_UNATTACHABLE, error);
	hr_debug(attach->object->options.log, "left out: %s", error->message);
	hr_error_free(error);
	if (step == kinds[kind_of(site)].find)
		bpf_program__set_autoload(program->bpf, false);
	return NULL;
}

struct hr_error *hr_attach_prepare(struct hr_object *object, struct hr_attach **result)
{
	HR_CLEANUP(hr_attach_close_ptr)
	struct hr_attach *attach = HR_OR_NOMEM(calloc(1, sizeof(*attach)));

	attach->object = object;
	attach->tracefs = -1;
	HR_VEC_FOR_EACH(program, &object->programs)
		if (!program->section.optional)
			HR_VEC_PUSH(&attach->sites, (struct hr_attach_site){ .program = program });
	HR_VEC_FOR_EACH(site, &attach->sites)
		HR_TRY(take_step(attach, site, kinds[kind_of(site)].find));
	hr_probe_cache_free(HR_TAKE(attach->symbols));
	*result = HR_TAKE(attach);
	return NULL;
}

static void destroy_links(struct hr_attach *attach)
{
	/* These only begin to close, so they come first. */
	HR_VEC_FOR_EACH(site, &attach->sites)
		if (site->probe)
			hr_probe_detach(site->probe);
	HR_VEC_FOR_EACH(site, &attach->sites)
		bpf_link__destroy(HR_TAKE(site->link));
	HR_VEC_FOR_EACH(link, &attach->operations)
		bpf_link__destroy(*link);
	HR_VEC_DEINIT(&attach->operations);
	HR_VEC_FOR_EACH(fd, &attach->descriptors)
		close(*fd);
	HR_VEC_DEINIT(&attach->descriptors);
}

void hr_attach_close(struct hr_attach *attach)
{
	if (!attach)
		return;
	destroy_links(attach);
	HR_VEC_FOR_EACH(site, &attach->sites) {
		hr_probe_close_ptr(&site->probe);
		hr_error_free(site->overread);
		HR_VEC_FOR_EACH(one, &site->tracepoints)
			free(one->name);
		HR_VEC_DEINIT(&site->tracepoints);
	}
	HR_VEC_DEINIT(&attach->sites);
	hr_probe_cache_free(attach->symbols);
	hr_close_ptr(&attach->tracefs);
	free(attach);
}

struct hr_error *hr_attach_check(struct hr_attach *attach)
{
	HR_VEC_FOR_EACH(site, &attach->sites)
		HR_TRY(take_step(attach, site, kinds[kind_of(site)].check));
	return NULL;
}

bool hr_attach_is_doubtful(const struct hr_attach *attach)
{
	HR_VEC_FOR_EACH(site, &attach->sites)
		if (site->overread)
			return true;
	return false;
}

struct hr_error *hr_attach_try_doubtful(struct hr_attach *attach)
{
	HR_CLEANUP(hr_tracepoints_close) struct hr_tracepoints tracepoints = { 0 };

	attach->places = (struct hr_attach_places){ .tracepoints = &tracepoints };
	HR_VEC_FOR_EACH(site, &attach->sites)
		if (site->overread)
			HR_TRY(hr_program_blame(attach->object, site->program,
						hr_attach_to_tracepoints(attach, site)));
	return NULL;
}

bool hr_attach_has(const struct hr_attach *attach, enum hr_attachment kind)
{
	HR_VEC_FOR_EACH(site, &attach->sites)
		if (kind_of(site) == kind)
			return true;
	return false;
}

struct hr_error *hr_probe_samples(struct hr_probe *probe, hr_sample_source_visitor *visit,
				  void *context)
{
	const struct hr_probe_event *events;
	size_t count;

	HR_TRY(hr_probe_define(probe, &events, &count));
	for (const struct hr_probe_event *event = events; event < events + count; event++) {
		HR_AUTO_FREE char *tracepoint =
			HR_OR_NOMEM(hr_format("%s:%s", event->system, event->event));

		HR_TRY(visit(context, event->name, tracepoint, event->id));
	}
	return NULL;
}

struct hr_error *hr_attach_samples(struct hr_attach *attach, hr_sample_source_visitor *visit,
				   void *context)
{
	HR_VEC_FOR_EACH(site, &attach->sites) {
		const struct hr_program *program = site->program;

		if (!may_keep_samples(program))
			continue;
		HR_VEC_FOR_EACH(one, &site->tracepoints)
			HR_TRY(visit(context, one->name, one->name, one->id));
		if (site->probe)
			HR_TRY(hr_program_blame(attach->object, program,
						hr_probe_samples(site->probe, visit, context)));
	}
	return NULL;
}

static struct hr_error *register_operations(struct hr_attach *attach, const struct bpf_map *map)
{
	struct bpf_link **link = HR_OR_NOMEM(HR_VEC_ADD(&attach->operations));

	*link = bpf_map__attach_struct_ops(map);
	if (!*link && errno == EEXIST)
		return hr_error_new("the kernel already has one of that name; `bpftool struct_ops` "
				    "lists and removes them");
	/* The kernel logs nothing when it refuses a member. */
	if (!*link && errno == EINVAL)
		return hr_error_new("the kernel finds it invalid; look for a missing callback, "
				    "a bad name, or a flag that this kernel does not have, and at "
				    "`dmesg`");
	return *link ? NULL
		     : hr_error_append(hr_bpf_failure(errno, "cannot register it"),
				       "; `dmesg` may say why");
}

struct hr_error *hr_attach_programs(struct hr_attach *attach, const struct hr_attach_places *places)
{
	const struct bpf_map *map;

	attach->places = *places;
	HR_VEC_FOR_EACH(site, &attach->sites)
		HR_TRY(take_step(attach, site, kinds[kind_of(site)].attach));
	if (!attach->object->bpf)
		return NULL;
	bpf_object__for_each_map(map, attach->object->bpf)
		if (bpf_map__type(map) == BPF_MAP_TYPE_STRUCT_OPS && bpf_map__autocreate(map))
			HR_TRY(hr_error_prefix(register_operations(attach, map),
					       "%s: struct_ops '%s'", attach->object->script->path,
					       bpf_map__name(map)));
	return NULL;
}

static int set_gate(const struct hr_object *object, uint64_t is_open)
{
	if (object->gate < 0)
		return 0;
	return bpf_map_update_elem(object->gate, &(uint32_t){ 0 }, &is_open, BPF_ANY);
}

struct hr_error *hr_attach_start(struct hr_attach *attach)
{
	int result = set_gate(attach->object, true);

	attach->started = true;
	return result ? hr_bpf_failure(result, "cannot start the programs") : NULL;
}

struct hr_error *hr_attach_iterate(struct hr_attach *attach, struct hr_buf *out)
{
	HR_VEC_FOR_EACH(site, &attach->sites)
		if (kind_of(site) == HR_ATTACH_ITERATOR && site->link)
			HR_TRY(hr_program_blame(attach->object, site->program,
						hr_iterator_read(bpf_link__fd(site->link), out)));
	return NULL;
}

static void report_misses(const struct hr_attach *attach, const struct hr_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	if (!bpf_obj_get_info_by_fd(bpf_program__fd(program->bpf), &info, &size) &&
	    info.recursion_misses)
		hr_warn(attach->object->options.log,
			"program '%s' missed %llu events, which came while their CPU was busy with "
			"BPF%s",
			program->function->name, info.recursion_misses,
			program->section.type == BPF_PROG_TYPE_TRACEPOINT
				? "; a raw_tp or tp_btf program misses fewer"
				: "");
}

/* The kernel takes a scheduler out by itself when that makes a mistake, or starves a task. */
static void report_ejection(const struct hr_attach *attach)
{
	HR_AUTO_BUF struct hr_buf state = { 0 };

	if (!attach->operations.count || !hr_object_is_scheduler(attach->object))
		return;
	hr_error_free(hr_file_read(AT_FDCWD, "/sys/kernel/sched_ext/state", &state));
	if (hr_skip_prefix(hr_buf_str(&state), "disabl"))
		hr_warn(attach->object->options.log,
			"the scheduler was taken out before the run ended; `dmesg` says why");
}

void hr_attach_stop(struct hr_attach *attach)
{
	if (!attach->started)
		return;
	attach->started = false;
	set_gate(attach->object, false);
	report_ejection(attach);
	destroy_links(attach);
	HR_VEC_FOR_EACH(site, &attach->sites)
		report_misses(attach, site->program);
}
