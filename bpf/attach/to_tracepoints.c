/* Finds the tracepoints that a section names, of either kind, and puts its program there. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/probe_names.h"
#include "base/text.h"
#include "base/tracefs.h"
#include "bpf/attach/site.h"
#include "bpf/context_reads.h"
#include "bpf/failure.h"
#include "probe/cookie.h"

struct search {
	const struct hr_attach *attach;
	struct hr_attach_site *site;
	struct hr_context_reads reads;
	bool has_warned;
};

static void search_deinit(struct search *search)
{
	hr_context_reads_deinit(&search->reads);
}

static struct hr_error *open_tracefs(struct hr_attach *attach)
{
	return attach->tracefs < 0 ? hr_tracefs_open(&attach->tracefs) : NULL;
}

static struct hr_error *check_reads(struct search *search, const char *system, const char *event)
{
	HR_AUTO_FORMAT struct hr_tracefs_format format = { 0 };
	struct hr_error *fault;

	if (!search->reads.reads.count || search->has_warned || search->site->overread)
		return NULL;
	HR_TRY(hr_tracefs_format(search->attach->tracefs, system, event, &format));
	fault = hr_context_reads_check(&search->reads, &format, system, event);
	if (fault && fault->code == EACCES) {
		search->site->overread = fault;
		return NULL;
	}
	search->has_warned = fault;
	hr_program_warn(search->attach->object, search->site->program, fault);
	return NULL;
}

static struct hr_error *add_tracepoint(void *context, const char *system, const char *event)
{
	struct search *search = context;
	struct hr_site_tracepoint *found = HR_OR_NOMEM(HR_VEC_ADD(&search->site->tracepoints));

	found->name = HR_OR_NOMEM(hr_format("%s:%s", system, event));
	found->origin = hr_tracepoint_origin(search->attach->tracefs, found->name);
	HR_TRY(hr_tracefs_event_id(search->attach->tracefs, system, event, &found->id));
	if (found->origin != HR_TRACEPOINT_PROBE)
		return check_reads(search, system, event);
	bpf_program__set_type(search->site->program->bpf, BPF_PROG_TYPE_KPROBE);
	return NULL;
}

struct hr_error *hr_find_tracepoints(struct hr_attach *attach, struct hr_attach_site *site)
{
	HR_CLEANUP(search_deinit) struct search search = { .attach = attach, .site = site };
	const struct hr_program_section *section = &site->program->section;

	HR_TRY(open_tracefs(attach));
	/* ON() reads by the format itself. */
	if (site->program->scope == HR_SCOPE_SECTION)
		HR_TRY(hr_context_reads_find(attach->object, site->program, &search.reads));
	return hr_tracefs_for_each_match(attach->tracefs, section->system, section->event,
					 add_tracepoint, &search);
}

struct hr_error *hr_attach_to_tracepoints(struct hr_attach *attach, struct hr_attach_site *site)
{
	HR_VEC_FOR_EACH(one, &site->tracepoints) {
		HR_CLEANUP(hr_cookie_carrier_deinit) struct hr_cookie_carrier carrier = { -1, -1 };
		struct hr_error *error;
		uint32_t name = 0;
		int code;

		if (site->program->scope != HR_SCOPE_SECTION)
			HR_TRY(hr_probe_name_add(one->name, &name));
		code = hr_cookie_carrier_init(&carrier, site->program->bpf, (uint64_t)name << 32);
		if (code)
			return hr_bpf_failure(code, "cannot attach it to %s", one->name);
		if (carrier.table >= 0)
			HR_TRY(hr_attach_keep(attach, HR_TAKE_FD(carrier.table)));
		error = hr_tracepoints_attach(attach->places.tracepoints, one->origin, one->id,
					      carrier.program >= 0
						      ? carrier.program
						      : bpf_program__fd(site->program->bpf),
					      (uint64_t)name << 32);
		if (error && error->code == EACCES && site->overread)
			return hr_error_first(HR_TAKE(site->overread), error);
		HR_TRY(site->tracepoints.count > 1 ? hr_error_prefix(error, "%s", one->name)
						   : error);
	}
	return NULL;
}

static struct hr_error *add_if_matching(void *context, const char *name)
{
	struct hr_attach_site *site = context;

	if (!fnmatch(site->program->section.event, name, FNM_EXTMATCH))
		HR_OR_NOMEM(HR_VEC_ADD(&site->tracepoints))->name = HR_OR_NOMEM(strdup(name));
	return NULL;
}

/* A module's tracepoints are not in the kernel's own BTF, so a plain name is taken on trust. */
struct hr_error *hr_find_raw_tracepoints(struct hr_attach *attach HR_UNUSED,
					 struct hr_attach_site *site)
{
	const char *pattern = site->program->section.event;

	if (!hr_has_wildcard(pattern))
		return add_if_matching(site, pattern);
	HR_TRY(hr_for_each_raw_tracepoint(add_if_matching, site));
	if (site->tracepoints.count)
		return NULL;
	return hr_error_new("no raw tracepoint matches '%s'; `hookrec list raw_tp` shows them all",
			    pattern);
}

/* These two strike out the name that they look for. */
static struct hr_error *match_name(void *context, const char *name)
{
	const char **wanted = context;

	if (*wanted && !strcmp(*wanted, name))
		*wanted = NULL;
	return NULL;
}

static struct hr_error *match_event(void *context, const char *system HR_UNUSED, const char *event)
{
	return match_name(context, event);
}

struct hr_error *hr_check_raw_tracepoint(struct hr_attach *attach, struct hr_attach_site *site)
{
	const char *wanted = site->tracepoints.items->name;

	HR_TRY(hr_for_each_raw_tracepoint(match_name, &wanted));
	if (!wanted)
		return NULL;
	HR_TRY(open_tracefs(attach));
	HR_TRY(hr_tracefs_for_each_event(attach->tracefs, match_event, &wanted));
	return wanted ? hr_section_unknown_target(hr_site_section(site)) : NULL;
}

struct hr_error *hr_attach_to_raw_tracepoints(struct hr_attach *attach, struct hr_attach_site *site)
{
	HR_VEC_FOR_EACH(one, &site->tracepoints) {
		int link = bpf_raw_tracepoint_open(one->name, bpf_program__fd(site->program->bpf));

		if (link == -ENOENT)
			return hr_section_unknown_target(hr_site_section(site));
		if (link == -EINVAL)
			return hr_error_new(
				"the kernel will not attach it to '%s'; it may read more "
				"arguments than that tracepoint has",
				one->name);
		if (link < 0)
			return hr_bpf_failure(link, "cannot attach it to '%s'", one->name);
		HR_TRY(hr_attach_keep(attach, link));
	}
	return NULL;
}
