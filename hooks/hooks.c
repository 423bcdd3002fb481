/* The life of a run's scripts, from adding them to their last hook. */
#include <bpf/libbpf.h>

#include "base/text.h"
#include "bpf/object.h"
#include "hooks/guard.h"
#include "hooks/state.h"

struct hr_hooks *hr_current_hooks;

struct hr_error *hr_hooks_create(const struct hr_hooks_options *options, struct hr_hooks **hooks)
{
	*hooks = HR_OR_NOMEM(calloc(1, sizeof(**hooks)));
	(*hooks)->options = *options;
	(*hooks)->output_mode = -1;
	hr_current_hooks = *hooks;
	return NULL;
}

static void destroy_script(struct hr_hooked_script *script, bool in_kernel)
{
	HR_VEC_FOR_EACH(map, &script->maps)
		hr_map_close(map);
	HR_VEC_DEINIT(&script->maps);
	hr_sections_deinit(script, in_kernel);
	free(script->argv);
	free(script);
}

void hr_hooks_destroy(struct hr_hooks *hooks)
{
	if (!hooks)
		return;
	hr_shadows_deinit(hooks);
	hr_loop_close(hooks);
	hr_guard_deinit();
	HR_VEC_FOR_EACH(script, &hooks->scripts)
		destroy_script(*script, hooks->in_kernel);
	HR_TABLE_FOR_EACH(slot, &hooks->layouts) {
		hr_layout_deinit(slot->value);
		free(slot->value);
	}
	HR_VEC_FOR_EACH(text, &hooks->texts)
		free(*text);
	HR_VEC_DEINIT(&hooks->texts);
	HR_VEC_DEINIT(&hooks->scripts);
	HR_VEC_DEINIT(&hooks->hooks);
	hr_table_deinit(&hooks->maps);
	hr_table_deinit(&hooks->layouts);
	hr_table_deinit(&hooks->warned);
	hr_table_deinit(&hooks->refusals);
	if (hr_current_hooks == hooks)
		hr_current_hooks = NULL;
	free(hooks);
}

static struct hr_map *script_map(const struct hr_hooked_script *script, const char *name)
{
	HR_VEC_FOR_EACH(map, &script->maps)
		if (!strcmp(map->name, name))
			return map;
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct hr_map *)a)->name, ((const struct hr_map *)b)->name);
}

static struct hr_error *add_maps(struct hr_hooks *hooks, struct hr_hooked_script *script)
{
	const struct hr_manifest *manifest = script->script->manifest;
	struct bpf_map *definition;

	bpf_object__for_each_map(definition, script->object) {
		if (bpf_map__is_internal(definition))
			HR_TRY(hr_sections_add(script, definition));
		else
			hr_map_describe(HR_OR_NOMEM(HR_VEC_ADD(&script->maps)), script->object,
					definition);
	}
	/* For dumps. The order in the object is the compiler's whim. */
	HR_VEC_SORT(&script->maps, compare_names);
	for (size_t i = 0; i < manifest->map_count; i++) {
		struct hr_map *map = script_map(script, manifest->maps[i].name);

		if (map)
			HR_TRY(hr_table_put(&hooks->maps, (uintptr_t)manifest->maps[i].address,
					    map));
	}
	return NULL;
}

static void find_code(struct hr_hooked_script *script)
{
	script->code_start = UINTPTR_MAX;
	for (size_t i = 0; i < script->script->symbol_count; i++) {
		const struct hr_script_symbol *symbol = &script->script->symbols[i];

		script->code_start = HR_MIN(script->code_start, symbol->address);
		script->code_end = HR_MAX(script->code_end, symbol->address + symbol->size);
	}
}

struct hr_error *hr_hooks_add(struct hr_hooks *hooks, const struct hr_script *script,
			      struct bpf_object *object)
{
	HR_AUTO_FREE struct hr_hooked_script *owned = HR_OR_NOMEM(calloc(1, sizeof(*owned)));
	struct hr_hooked_script *added;

	HR_VEC_PUSH(&hooks->scripts, owned);
	added = HR_TAKE(owned);
	added->script = script;
	added->object = object;
	find_code(added);
	if (object)
		HR_TRY(add_maps(hooks, added));
	for (size_t i = 0; i < script->manifest->hook_count; i++) {
		struct hr_hook hook = { .function = &script->manifest->hooks[i], .script = added };
		const char *map_name;

		HR_TRY(hr_hook_parse(&hook, object, &map_name));
		if (hook.point == HR_HOOK_EVENT)
			hook.map = script_map(added, map_name);
		HR_VEC_PUSH(&hooks->hooks, hook);
	}
	return NULL;
}

bool hr_hooks_have(const struct hr_hooks *hooks, enum hr_hook_point point)
{
	HR_VEC_FOR_EACH(hook, &hooks->hooks)
		if (hook->point == point)
			return true;
	return false;
}

bool hr_hooks_need_names(const struct hr_hooks *hooks)
{
	HR_VEC_FOR_EACH(script, &hooks->scripts) {
		const struct hr_manifest *manifest = (*script)->script->manifest;

		HR_VEC_FOR_EACH(map, &(*script)->maps)
			if (map->type == BPF_MAP_TYPE_STACK_TRACE)
				return true;
		for (size_t i = 0; i < manifest->import_count; i++)
			if (!strcmp(manifest->imports[i], "hookrec_usym"))
				return true;
	}
	return false;
}

static struct hr_error *call_setup(struct hr_hooks *hooks, struct hr_hook *hook,
				   char *const *arguments, size_t count)
{
	struct hr_hooked_script *script = hook->script;

	/* Hooks may keep it, and getopt() reorders it. */
	if (!script->argv) {
		script->argv = HR_OR_NOMEM(calloc(count + 2, sizeof(char *)));
		script->argv[0] = (char *)script->script->path;
		for (size_t i = 0; i < count; i++)
			script->argv[i + 1] = arguments[i];
	}
	/* hookrec's own use of getopt() must not show. */
	optind = 0;
	(void)!getopt(1, script->argv, "");
	opterr = 1;
	hr_hooks_batch_output(hooks, false);
	return hr_hook_call(hooks, hook, count + 1, (uintptr_t)script->argv);
}

struct hr_error *hr_hooks_setup(struct hr_hooks *hooks, char *const *arguments, size_t count)
{
	if (count && !hr_hooks_have(hooks, HR_HOOK_SETUP))
		hr_warn(hooks->options.log,
			"the argument '%s' is not used: there is no " HR_HOOK_PREFIX "setup hook",
			arguments[0]);
	if (hooks->hooks.count)
		HR_TRY(hr_guard_init());
	HR_VEC_FOR_EACH(hook, &hooks->hooks)
		if (hook->point == HR_HOOK_SETUP && !hooks->exit_requests)
			HR_TRY(call_setup(hooks, hook, arguments, count));
	HR_VEC_FOR_EACH(script, &hooks->scripts)
		hr_sections_publish(*script);
	hr_loop_prepare(hooks);
	HR_TABLE_FOR_EACH(slot, &hooks->maps)
		hr_map_prepare_kernel(slot->value);
	return hr_hooks_flush(hooks);
}

struct hr_error *hr_hooks_use_maps(struct hr_hooks *hooks, hr_map_opener *opener, void *context)
{
	HR_VEC_FOR_EACH(script, &hooks->scripts)
		HR_VEC_FOR_EACH(map, &(*script)->maps)
			HR_TRY(opener(context, map));
	return NULL;
}

struct hr_error *hr_hooks_loaded(struct hr_hooks *hooks)
{
	hooks->in_kernel = true;
	HR_TRY(hr_hooks_use_maps(hooks, hr_map_open_kernel, NULL));
	HR_VEC_FOR_EACH(script, &hooks->scripts)
		HR_TRY(hr_sections_share(*script));
	return hr_loop_open(hooks);
}

void hr_hooks_set_target(struct hr_hooks *hooks, int pid)
{
	hooks->target_pid = pid;
}

struct hr_error *hr_hooks_start(struct hr_hooks *hooks)
{
	HR_VEC_FOR_EACH(hook, &hooks->hooks) {
		if (hook->point != HR_HOOK_RECORD_START)
			continue;
		hr_hooks_batch_output(hooks, false);
		HR_TRY(hr_hook_call(hooks, hook, 0, 0));
	}
	hooks->started = true;
	hr_shadows_fence_early(hooks);
	HR_TRY(hr_hooks_flush(hooks));
	return hr_loop_start(hooks);
}

bool hr_hooks_exit_status(const struct hr_hooks *hooks, int *status)
{
	if (hooks->exit_requests)
		*status = hooks->exit_status;
	return hooks->exit_requests;
}

/* For steps that must all run, where each failure should be heard. */
static struct hr_error *join_errors(struct hr_error *first, struct hr_error *second)
{
	if (first && second)
		first = hr_error_append(first, "\n%s", second->message);
	return hr_error_first(first, second);
}

struct hr_error *hr_hooks_finish(struct hr_hooks *hooks, enum hr_dump_format format)
{
	struct hr_error *error = NULL;

	/* If the start failed there is nothing to sum up. */
	if (!hooks->started)
		return hr_hooks_flush(hooks);
	if (!hooks->output_failed)
		error = hr_loop_drain(hooks);
	hr_hooks_batch_output(hooks, !isatty(STDOUT_FILENO));
	HR_VEC_FOR_EACH(hook, &hooks->hooks)
		if (hook->point == HR_HOOK_RECORD_END)
			error = join_errors(error, hr_hook_call(hooks, hook, 0, 0));
	error = join_errors(error, hr_hooks_dump(hooks, format));
	error = join_errors(error, hr_hooks_flush(hooks));
	hr_hooks_report_shortfalls(hooks);
	return error;
}

struct hr_map *hr_hooks_map_at(struct hr_hooks *hooks, const void *address)
{
	return hr_table_get(&hooks->maps, (uintptr_t)address);
}

struct hr_map *hr_hooks_map_named(struct hr_hooks *hooks, const char *name)
{
	struct hr_map *map = NULL;

	for (size_t i = 0; i < hooks->scripts.count && !map; i++)
		map = script_map(hooks->scripts.items[i], name);
	return map;
}

struct hr_map *hr_hook_map(const void *address)
{
	struct hr_map *map = hr_current_hooks ? hr_hooks_map_at(hr_current_hooks, address) : NULL;

	if (HR_LIKELY(map && map->ops))
		return map;
	if (!map)
		hr_hook_fail(
			"passed something that is no map; pass a map's address, as in &counts");
	else if (hr_current_hooks->started || hr_current_hooks->in_kernel)
		hr_hook_fail("used the map '%s', whose type is not available here", map->name);
	else
		hr_hook_fail("used the map '%s' before it exists; use it from " HR_HOOK_PREFIX
			     "record_start on",
			     map->name);
	return NULL;
}

const struct hr_layout *hr_hooks_value_layout(struct hr_hooks *hooks, struct hr_map *map)
{
	struct hr_layout *layout = hr_table_get(&hooks->layouts, (uintptr_t)map);
	HR_AUTO_ERROR struct hr_error *error = NULL;

	if (layout || !(layout = calloc(1, sizeof(*layout))))
		return layout;
	error = hr_layout_init(layout, map->btf, map->value_type, map->value_size, "value");
	if (!error && !(error = hr_table_put(&hooks->layouts, (uintptr_t)map, layout)))
		return layout;
	hr_layout_deinit(layout);
	free(layout);
	return NULL;
}

bool hr_map_is_own(const struct hr_map *map)
{
	return hr_skip_prefix(map->name, HR_OWN_MAP_PREFIX) || !strcmp(map->name, "__bpf_stdout__");
}
