/* Has the kernel verify each program as its true type, which the kernel engine does not load. */
#include <bpf/libbpf.h>
#include <errno.h>

#include "driver/test/suite.h"
#include "hooks/hooks.h"

/* Loads one program, or all of them. Program arrays stay empty, so that one can load alone. */
static struct hr_error *load(const struct hr_script *script, const struct hr_suite_options *options,
			     const char *only)
{
	struct hr_object_options settings = { .btf_path = options->source.btf_path,
					      .no_pinning = true,
					      .log = options->source.log };
	HR_CLEANUP(hr_object_close_ptr) struct hr_object *object = NULL;
	struct bpf_program *program;

	HR_TRY(hr_object_open(script, &settings, &object));
	if (!hr_object_bpf(object))
		return NULL;
	bpf_object__for_each_program(program, hr_object_bpf(object))
		if (only)
			bpf_program__set_autoload(
				program, bpf_program__autoload(program) &&
						 !strcmp(bpf_program__name(program), only));
	return hr_object_load(object);
}

/* A kernel that lacks a program's type or target says nothing against the program. */
static struct hr_error *judge(struct hr_suite *suite, const char *program, struct hr_error *error)
{
	HR_AUTO_ERROR struct hr_error *owned = error;

	if (error && error->code != EACCES) {
		hr_warn(suite->log, "not verified as its true type: %s", error->message);
	} else if (error) {
		HR_VEC_PUSH(&suite->rejections,
			    (struct hr_rejection){ HR_OR_NOMEM(strdup(program)), error });
		owned = NULL;
	}
	return NULL;
}

struct hr_error *hr_suite_verify(struct hr_suite *suite, const struct hr_suite_options *options)
{
	HR_CLEANUP(hr_source_close_ptr) struct hr_script *script = NULL;
	HR_AUTO_ERROR struct hr_error *together = NULL;
	struct hr_source_options source = options->source;
	struct hr_script alone;
	HR_AUTO_FREE void *image = NULL;

	if (!suite->plan.programs.count)
		return NULL;
	source.resolve = hr_hooks_resolve;
	/* The first compile has shown the warnings. */
	source.log = NULL;
	HR_TRY(hr_source_open(suite->path, &source, &script));
	together = load(script, options, NULL);
	if (!together)
		return NULL;
	alone = *script;
	alone.object = image = HR_OR_NOMEM(hr_object_without_relocations(script, false));
	HR_VEC_FOR_EACH(program, &suite->plan.programs)
		HR_TRY(judge(suite, program->name, load(&alone, options, program->name)));
	return NULL;
}
