#include "bpf/section.h"

#include <bpf/libbpf.h>
#include <ctype.h>
#include <fnmatch.h>

#include "base/script.h"
#include "base/text.h"
#include "bpf/kernel_btf.h"
#include "bpf/libbpf_version.h"
#include "probe/probe.h"

enum {
	HIGHEST_FREQUENCY = 100000 /* that the kernel's timer takes */
};

/* For suggestions only: libbpf decides what it knows. */
static const char *const common_kinds[] = {
	"tracepoint", "tp",	  "raw_tracepoint", "raw_tp",	  "tp_btf",   "kprobe",
	"kretprobe",  "ksyscall", "kretsyscall",    "uprobe",	  "usdt",     "uretprobe",
	"fentry",     "fexit",	  "fmod_ret",	    "perf_event", "lsm",      "kprobe.multi",
	"iter",	      "xdp",	  "socket",	    "tc",	  "sockops",  "classifier",
	"syscall",    "cgroup",	  "cgroup_skb",	    "struct_ops", "freplace", "perfhook",
	"profile",    "tcx",	  "netkit",	    "netfilter",
};

static struct hr_error *unknown(const char *name)
{
	size_t length = strcspn(name, "/:");
	HR_AUTO_FREE char *kind = HR_OR_NOMEM(strndup(name, length));
	struct hr_nearest nearest = { .wanted = kind };
	struct hr_error *error = hr_error_new("unknown section '%s'", name);

	HR_ARRAY_FOR_EACH(known, common_kinds)
		hr_nearest_offer(&nearest, *known);
	if (!strcmp(nearest.best, "perfhook") && name[length])
		return hr_error_append(error, "; did you mean 'perfhook:%s'?", name + length + 1);
	if (nearest.best[0] && strcmp(nearest.best, kind))
		return hr_error_append(error, "; did you mean '%s%s'?", nearest.best,
				       name + length);
	return hr_error_append(error,
			       "; write 'SYSTEM:EVENT', a probe, or a section that libbpf %d.%d "
			       "knows, such as 'tracepoint/SYSTEM/EVENT' or 'kprobe/FUNCTION', in "
			       "the source or with --section",
			       libbpf_major_version(), libbpf_minor_version());
}

static bool copy_word(char *to, size_t room, const char *word, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)word[i]) && !strchr("_-*?[](|)", word[i]))
			return false;
	return length && (size_t)snprintf(to, room, "%.*s", (int)length, word) < room;
}

static bool split_tracepoint(const char *text, char separator, struct hr_program_section *section)
{
	const char *middle = strchr(text, separator);

	return middle && copy_word(section->system, sizeof(section->system), text, middle - text) &&
	       copy_word(section->event, sizeof(section->event), middle + 1, strlen(middle + 1));
}

/* "cgroup/skb" names no direction. */
static bool is_for_cgroups(const char *name, const struct hr_program_section *section)
{
	return section->type == BPF_PROG_TYPE_SOCK_OPS || section->attach_type == BPF_LSM_CGROUP ||
	       (hr_skip_prefix(name, "cgroup") && strcmp(name, "cgroup/skb"));
}

static enum hr_attachment attachment_of(const char *name, const struct hr_program_section *section)
{
	bool has_target = strchr(name, '/');

	switch (section->type) {
	case BPF_PROG_TYPE_TRACEPOINT:
		return has_target ? HR_ATTACH_TRACEPOINT : HR_ATTACH_NOTHING;
	case BPF_PROG_TYPE_RAW_TRACEPOINT:
	case BPF_PROG_TYPE_RAW_TRACEPOINT_WRITABLE:
		return has_target ? HR_ATTACH_RAW_TRACEPOINT : HR_ATTACH_NOTHING;
	case BPF_PROG_TYPE_PERF_EVENT:
		return HR_ATTACH_SAMPLING;
	case BPF_PROG_TYPE_STRUCT_OPS:
		return HR_ATTACH_OPERATION;
	case BPF_PROG_TYPE_SCHED_CLS:
		return HR_ATTACH_INTERFACE;
	default:
		break;
	}
	if (section->attach_type == BPF_XDP)
		return HR_ATTACH_INTERFACE;
	if (section->attach_type == BPF_TRACE_ITER)
		return HR_ATTACH_ITERATOR;
	if (is_for_cgroups(name, section))
		return HR_ATTACH_CGROUP;
	if (hr_probe_is_section(name))
		return HR_ATTACH_PROBE;
	return has_target ? HR_ATTACH_LIBBPF : HR_ATTACH_NOTHING;
}

static struct hr_error *parse_libbpf(const char *name, struct hr_program_section *section)
{
	const char *slash = strchr(name, '/'), *target = slash ? slash + 1 : "";

	section->attachment = attachment_of(name, section);
	if (section->attachment == HR_ATTACH_TRACEPOINT && !split_tracepoint(target, '/', section))
		return hr_error_new("section '%s' names no tracepoint; write "
				    "'tracepoint/SYSTEM/EVENT' or 'SYSTEM:EVENT'",
				    name);
	if (section->attachment == HR_ATTACH_RAW_TRACEPOINT ||
	    section->attach_type == BPF_TRACE_RAW_TP)
		snprintf(section->event, sizeof(section->event), "%s", target);
	if ((section->type == BPF_PROG_TYPE_TRACING || section->type == BPF_PROG_TYPE_LSM) &&
	    hr_has_wildcard(target) && !strstr(name, ".multi"))
		return hr_error_new("a program of section '%s' is verified for one place, so it "
				    "takes no wildcard; ON() makes one for each match",
				    name);
	return NULL;
}

static struct hr_error *parse_profile(const char *name, struct hr_program_section *section)
{
	const char *slash = strchr(name, '/');
	uint64_t frequency;

	if (!slash || !hr_parse_u64(slash + 1, &frequency) || !frequency ||
	    frequency > HIGHEST_FREQUENCY)
		return hr_error_new("section '%s' needs a number of samples a second from 1 to %d, "
				    "as in 'profile/99'",
				    name, HIGHEST_FREQUENCY);
	section->type = BPF_PROG_TYPE_PERF_EVENT;
	section->attachment = HR_ATTACH_PROFILE;
	section->frequency = frequency;
	return NULL;
}

/* perf allows keys before a tracepoint too, where they mean nothing. */
static struct hr_error *skip_keys(const char **text)
{
	static const char *const keys[] = { "exec", "module", "inlines", "force" };

	for (const char *end; (end = strchr(*text, ';')); *text = end + 1) {
		HR_AUTO_FREE char *key = HR_OR_NOMEM(strndup(*text, strcspn(*text, "=;")));
		struct hr_nearest nearest = { .wanted = key };

		HR_ARRAY_FOR_EACH(known, keys)
			hr_nearest_offer(&nearest, *known);
		if (strcmp(nearest.best, key))
			return hr_error_suggest(hr_error_new("unknown section key '%s'", key),
						&nearest);
	}
	return NULL;
}

/* bpftrace's names, which would pass for tracepoints of a system such as "kprobe". */
static struct hr_error *refuse_bpftrace_name(const char *name)
{
	static const struct {
		const char *theirs;
		const char *ours;
	} prefixes[] = {
		{ "tracepoint:", "" },	  { "rawtracepoint:", "raw_tp/" },
		{ "kprobe:", "kprobe/" }, { "kretprobe:", "kretprobe/" },
		{ "uprobe:", "uprobe/" }, { "uretprobe:", "uretprobe/" },
		{ "fentry:", "fentry/" }, { "fexit:", "fexit/" },
		{ "usdt:", "usdt/" },	  { "profile:hz:", "profile/" },
	};

	HR_ARRAY_FOR_EACH(prefix, prefixes) {
		const char *rest = hr_skip_prefix(name, prefix->theirs);

		if (rest)
			return hr_error_new("unknown section '%s'; did you mean '%s%s'?", name,
					    prefix->ours, rest);
	}
	return NULL;
}

static struct hr_error *parse_perf(const char *name, struct hr_program_section *section)
{
	struct hr_nearest hook = { .wanted = section->system };
	const char *rest = name;

	section->perf_dialect = true;
	if (hr_probe_is_perf_section(name)) {
		section->type = BPF_PROG_TYPE_KPROBE;
		section->attachment = HR_ATTACH_PROBE;
		return NULL;
	}
	HR_TRY(skip_keys(&rest));
	HR_TRY(refuse_bpftrace_name(rest));
	section->type = BPF_PROG_TYPE_TRACEPOINT;
	section->attachment = *rest == '!' ? HR_ATTACH_NOTHING : HR_ATTACH_TRACEPOINT;
	if (!split_tracepoint(rest + (*rest == '!'), ':', section))
		return unknown(name);
	hr_nearest_offer(&hook, "perfhook");
	return hook.best[0] && hook.distance <= 2 ? unknown(name) : NULL;
}

struct hr_error *hr_section_parse(const char *name, struct hr_program_section *section)
{
	*section = (struct hr_program_section){ .optional = name[0] == '?' };
	section->name = name += section->optional;
	if (hr_skip_prefix(name, HR_HOOK_PREFIX))
		return hr_error_new("'%s' is a hook, which a BPF object cannot hold; give hookrec "
				    "the .c file",
				    name);
	if (!libbpf_prog_type_by_name(name, &section->type, &section->attach_type))
		return parse_libbpf(name, section);
	/* libbpf 1.1 lacks these, and they are wildcard probes like any other. */
	if (strstr(name, "probe.multi/") && hr_probe_is_section(name)) {
		section->type = BPF_PROG_TYPE_KPROBE;
		return parse_libbpf(name, section);
	}
	if (hr_skip_prefix(name, "profile/") || !strcmp(name, "profile"))
		return parse_profile(name, section);
	return hr_libbpf_lacks_section(name) ?: parse_perf(name, section);
}

const char *hr_section_infer(const char *own_name, const char *context)
{
	/* Socket filters, cgroup programs and others get a struct __sk_buff too. */
	static const struct {
		const char *context, *name, *section;
	} clues[] = {
		{ "xdp_md", "*", "xdp" },
		{ "bpf_sock_ops", "*", "sockops" },
		{ "sk_msg_md", "*", "sk_msg" },
		{ "sk_reuseport_md", "*", "sk_reuseport" },
		{ "bpf_sk_lookup", "*", "sk_lookup" },
		{ "bpf_sysctl", "*", "cgroup/sysctl" },
		{ "bpf_cgroup_dev_ctx", "*", "cgroup/dev" },
		{ "bpf_perf_event_data", "perf*", "perf_event" },
		{ "__sk_buff", "socket*", "socket" },
		{ "__sk_buff", "tc[!x]*", "tc" },
		{ "__sk_buff", "cl[as]*", "tc" },
		{ "__sk_buff", "ingress*", "tc" },
		{ "__sk_buff", "egress*", "tc" },
		/* Older loaders ignore what follows the slash. */
		{ "*", "socket/*", "socket" },
		{ "*", "xdp/*", "xdp" },
		{ "*", "classifier/*", "tc" },
		{ "*", "action/*", "action" },
		{ "*", "sockops/*", "sockops" },
		{ "*", "sk_lookup/*", "sk_lookup" },
	};

	HR_ARRAY_FOR_EACH(clue, clues)
		if (!fnmatch(clue->context, context, 0) && !fnmatch(clue->name, own_name, 0))
			return clue->section;
	return NULL;
}

/* How the kernel's BTF names what a kind of section attaches to. */
static const struct target_kind {
	const char *section;
	const char *noun;
	const char *prefix;
	unsigned int btf_kind;
} target_kinds[] = {
	{ "raw_t", "tracepoint", "btf_trace_", BTF_KIND_TYPEDEF },
	{ "tp_btf", "tracepoint", "btf_trace_", BTF_KIND_TYPEDEF },
	{ "lsm", "LSM hook", "bpf_lsm_", BTF_KIND_FUNC },
	{ "iter", "iterator", "bpf_iter_", BTF_KIND_FUNC },
	{ "", "kernel function", "", BTF_KIND_FUNC },
};

static struct hr_error *for_each_target(const struct target_kind *kind, hr_name_visitor *visit,
					void *context)
{
	HR_AUTO_BTF struct hr_btf_image btf = { 0 };

	if (!access(HR_KERNEL_BTF, R_OK))
		HR_TRY(hr_btf_image_init(&btf, NULL));
	for (uint32_t id = 1; id < btf.type_count; id++) {
		const struct btf_type *type = btf.types[id];
		const char *name =
			hr_skip_prefix(hr_btf_image_string(&btf, type->name_off), kind->prefix);

		if (name && BTF_INFO_KIND(type->info) == kind->btf_kind)
			HR_TRY(visit(context, name));
	}
	return NULL;
}

struct hr_error *hr_for_each_raw_tracepoint(hr_name_visitor *visit, void *context)
{
	return for_each_target(&target_kinds[0], visit, context);
}

static struct hr_error *offer(void *nearest, const char *name)
{
	hr_nearest_offer(nearest, name);
	return NULL;
}

struct hr_error *hr_section_unknown_target(const char *name)
{
	const char *slash = strchr(name, '/');
	const struct target_kind *kind = target_kinds;
	struct hr_nearest nearest = { .wanted = slash ? slash + 1 : name };

	while (!hr_skip_prefix(name, kind->section))
		kind++;
	if (!strcmp(kind->noun, "tracepoint") && (hr_skip_prefix(nearest.wanted, "sys_enter_") ||
						  hr_skip_prefix(nearest.wanted, "sys_exit_")))
		return hr_error_new("unknown tracepoint '%s': a single system call has no raw one; "
				    "did you mean 'tp/syscalls/%s'?",
				    nearest.wanted, nearest.wanted);
	HR_TRY(for_each_target(kind, offer, &nearest));
	return hr_error_suggest(hr_error_new("unknown %s '%s'", kind->noun, nearest.wanted),
				&nearest);
}
