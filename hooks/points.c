/* The hook points: what each section name means, and what a hook there must look like. */
#include <bpf/libbpf.h>

#include "base/text.h"
#include "hooks/state.h"

static const struct point {
	const char *name;
	const char *example; /* of what follows the slash; NULL if nothing may */
	const char *signature;
	unsigned int parameters;
} points[] = {
	[HR_HOOK_SETUP] = { "setup", NULL, "(void *ctx, int argc, char **argv)", 3 },
	[HR_HOOK_RECORD_START] = { "record_start", NULL, "(void *ctx)", 1 },
	[HR_HOOK_INTERVAL] = { "interval", "1s", "(void *ctx)", 1 },
	[HR_HOOK_EVENT] = { "event", "MAP", "(void *ctx, void *data, unsigned long size)", 3 },
	[HR_HOOK_SAMPLE] = { "sample", NULL, "(void *ctx, const struct hookrec_sample *s)", 2 },
	[HR_HOOK_RECORD_END] = { "record_end", NULL, "(void *ctx)", 1 },
	[HR_HOOK_TEST] = { "test", NULL, "(void *ctx)", 1 },
};

static struct hr_error *find_point(const char *name, enum hr_hook_point *found)
{
	struct hr_nearest nearest = { .wanted = name };
	HR_AUTO_BUF struct hr_buf all = { 0 };
	struct hr_error *error;

	HR_ARRAY_FOR_EACH(point, points) {
		if (!strcmp(point->name, name)) {
			*found = point - points;
			return NULL;
		}
		hr_nearest_offer(&nearest, point->name);
		hr_buf_printf(&all, "%s%s", all.size ? ", " : "", point->name);
	}
	error = hr_error_new("unknown hook point '" HR_HOOK_PREFIX "%s'", name);
	if (nearest.best[0])
		return hr_error_append(error, "; did you mean '" HR_HOOK_PREFIX "%s'?",
				       nearest.best);
	return hr_error_append(error, "; the hook points are %s", hr_buf_str(&all));
}

static bool carries_events(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF ||
	       bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY;
}

static struct hr_error *check_event_map(const struct bpf_object *object, const char *name)
{
	struct hr_nearest nearest = { .wanted = name };

	for (const struct bpf_map *map = NULL;
	     object && (map = bpf_object__next_map(object, map));) {
		if (strcmp(bpf_map__name(map), name)) {
			if (carries_events(map))
				hr_nearest_offer(&nearest, bpf_map__name(map));
		} else if (carries_events(map)) {
			return NULL;
		} else {
			return hr_error_new("map '%s' is neither a ring buffer nor a perf event "
					    "array, so it has no events",
					    name);
		}
	}
	return hr_error_suggest(hr_error_new("there is no map '%s'", name), &nearest);
}

/* Without ctx every argument would be in the wrong place, and nothing need crash. */
static bool lacks_context(const struct hr_hook *hook)
{
	const uint64_t *sizes = hook->function->pointee_sizes;

	if (hook->point == HR_HOOK_SETUP)
		return sizes[1];
	return (hook->point == HR_HOOK_EVENT || hook->point == HR_HOOK_SAMPLE) && sizes[0] > 1 &&
	       !sizes[1];
}

static struct hr_error *parse_section(struct hr_hook *hook, const struct bpf_object *object,
				      const char **argument)
{
	const char *text = hook->function->section + strlen(HR_HOOK_PREFIX);
	const char *slash = strchrnul(text, '/');
	HR_AUTO_FREE char *name = HR_OR_NOMEM(strndup(text, slash - text));
	const struct point *point;

	HR_TRY(find_point(name, &hook->point));
	point = &points[hook->point];
	*argument = *slash ? slash + 1 : slash;
	if (point->example && !**argument)
		return hr_error_new("the section is incomplete; write it as \"" HR_HOOK_PREFIX
				    "%s/%s\"",
				    name, point->example);
	if (!point->example && *slash)
		return hr_error_new("'" HR_HOOK_PREFIX "%s' takes nothing after it; remove '%s'",
				    name, slash);
	if (hook->function->parameter_count > point->parameters || lacks_context(hook))
		return hr_error_new("its parameters must be %s, or the first of those",
				    point->signature);
	if (hook->point == HR_HOOK_INTERVAL)
		return hr_parse_duration(*argument, &hook->period_ns);
	return hook->point == HR_HOOK_EVENT ? check_event_map(object, *argument) : NULL;
}

struct hr_error *hr_hook_parse(struct hr_hook *hook, const struct bpf_object *object,
			       const char **map_name)
{
	const struct hr_script_function *function = hook->function;

	return hr_error_prefix(parse_section(hook, object, map_name), "%s:%llu: hook '%s'",
			       function->file, (unsigned long long)function->line, function->name);
}

struct hr_error *hr_hooks_check(const struct hr_script *script, const struct bpf_object *object)
{
	for (size_t i = 0; i < script->manifest->hook_count; i++) {
		struct hr_hook hook = { .function = &script->manifest->hooks[i] };
		const char *map_name;

		HR_TRY(hr_hook_parse(&hook, object, &map_name));
	}
	return NULL;
}
