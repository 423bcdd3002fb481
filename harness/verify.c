/* Has the kernel verify each program as its true type, which the kernel engine does not load. */
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/text.h"
#include "harness/trial.h"

enum {
	SHORTENED_ENTRIES = 4096,
	/* Whether the kernel would make a larger map has to be tried. */
	MAX_SHORTENED_SIZE = 1 << 30,
};

/* The kernel clears a new array, and a shorter one can only make the verifier stricter. */
static void shorten_arrays(struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		uint64_t entries = bpf_map__max_entries(map);

		if (bpf_map__type(map) == BPF_MAP_TYPE_ARRAY && entries > SHORTENED_ENTRIES &&
		    entries * bpf_map__value_size(map) < MAX_SHORTENED_SIZE)
			bpf_map__set_max_entries(map, SHORTENED_ENTRIES);
	}
}

/* With `one_by_one`, a program's failure is its verdict in `object`, and no error. */
static struct hr_error *load(const struct hr_suite *suite, const struct hr_script *script,
			     bool one_by_one, struct hr_object **object)
{
	struct hr_object_options settings = {
		.btf_path = suite->btf_path,
		.no_pinning = true,
		.gives_verdicts = one_by_one,
		.find_inlining = one_by_one ? hr_source_find_inlining : NULL,
		.log = hr_suite_repeat_log(suite),
	};

	hr_object_close_ptr(object);
	*object = NULL;
	HR_TRY(hr_object_open(script, &settings, object));
	if (hr_object_bpf(*object))
		hr_suite_omit_refused_maps(suite, hr_object_bpf(*object));
	if (hr_object_bpf(*object) && !one_by_one)
		shorten_arrays(hr_object_bpf(*object));
	return hr_object_load(*object);
}

/* A machine that lacks a program's type or target says nothing against the program. */
static void excuse(const struct hr_suite *suite, const struct hr_error *error)
{
	hr_warn(suite->log, "not verified as its true type: %s", error->message);
}

/* The map that an error is about, unless that is already left out. */
static const char *blamed_map(const struct hr_suite *suite, const struct hr_error *error)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, hr_object_bpf(suite->object)) {
		HR_AUTO_FREE char *words = hr_format("map '%s'", bpf_map__name(map));

		if (words && strstr(error->message, words) && bpf_map__autocreate(map) &&
		    !bpf_map__is_internal(map))
			return bpf_map__name(map);
	}
	return NULL;
}

static void note_verdict(struct hr_suite *suite, const struct hr_program_verdict *verdict)
{
	struct hr_roster_entry *program = hr_roster_find(&suite->roster, verdict->name);
	const struct hr_error *failure = verdict->failure;

	if (!failure || !program || program->fate == HR_LEFT_OUT)
		return;
	/* A kfunc that this kernel lacks has had its warning, and can still be mocked. */
	if (strstr(failure->message, "wasn't resolved"))
		return;
	if (failure->code != EACCES) {
		excuse(suite, failure);
		return;
	}
	hr_error_free(program->failure);
	program->failure = hr_error_new("%s", failure->message);
	program->fate = HR_LEFT_OUT;
	hr_warn(suite->log, "the tests that run '%s' will fail: %s", program->name,
		failure->message);
}

/* No map, program or symbol that the kernel refuses may keep the others from being verified. */
static struct hr_error *load_one_by_one(struct hr_suite *suite, struct hr_script *script)
{
	HR_AUTO_FREE void *image = HR_OR_NOMEM(hr_object_without_relocations(script, false));
	HR_CLEANUP(hr_object_close_ptr) struct hr_object *object = NULL;
	const struct hr_program_verdict *verdict;

	script->object = image;
	for (;;) {
		HR_AUTO_ERROR struct hr_error *error = load(suite, script, true, &object);
		const char *map = error ? blamed_map(suite, error) : NULL;

		if (error && !map)
			excuse(suite, error);
		if (!map)
			break;
		hr_warn(suite->log, "the kernel engine goes on without a map: %s", error->message);
		HR_VEC_PUSH(&suite->refused_maps, map);
		hr_suite_omit_refused_maps(suite, hr_object_bpf(suite->object));
	}
	for (size_t i = 0; object && (verdict = hr_object_verdict(object, i)); i++)
		note_verdict(suite, verdict);
	return NULL;
}

struct hr_error *hr_suite_verify(struct hr_suite *suite, const struct hr_suite_options *options)
{
	HR_CLEANUP(hr_source_close_ptr) struct hr_script *script = NULL;
	HR_CLEANUP(hr_object_close_ptr) struct hr_object *object = NULL;
	const struct hr_pass passes[] = { { HR_STAGE_WHOLE, hr_roster_apply, &suite->roster } };
	struct hr_source_options source = options->source;
	HR_AUTO_ERROR struct hr_error *error = NULL;

	if (!suite->plan.programs.count)
		return NULL;
	/* Event hooks may hold assertions. */
	source.resolve = hr_trial_resolve;
	/* The first compile has shown the warnings. */
	source.log = NULL;
	source.passes = passes;
	HR_VEC_FOR_EACH(program, &suite->roster.programs)
		if (program->fate == HR_LEFT_OUT)
			source.pass_count = HR_ARRAY_SIZE(passes);
	if ((error = hr_source_open(suite->path, &source, &script))) {
		excuse(suite, error);
		return NULL;
	}
	/* This is quicker, since it asks the verifier for no log and has shorter arrays. */
	if (!(error = load(suite, script, false, &object)))
		return NULL;
	/* From here on an absent symbol counts as 0. */
	if (error->code == ENOLINK)
		excuse(suite, error);
	return load_one_by_one(suite, script);
}
