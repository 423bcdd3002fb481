#include "jit/compile.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/vec.h"
#include "clangwrap/compiler.h"
#include "clangwrap/passes/landmarks.h"
#include "jit/libc.h"
#include "jit/object.h"

void *hr_resolve_native(void *options, const char *name)
{
	const struct hr_source_options *source = options;
	void *address = source->resolve ? source->resolve(name) : NULL;

	return address ? address : hr_libc_symbol(name);
}

static bool provides(void *options, const char *name)
{
	return hr_resolve_native(options, name);
}

static bool is_debugged(const struct hr_source_options *options)
{
	for (size_t i = 0; i < options->flag_count; i++)
		if (!strcmp(options->flags[i], "-g"))
			return true;
	return hr_proc_is_debugged();
}

static struct hr_error *compile(struct hr_objects *objects, const char *path,
				const struct hr_source_options *options)
{
	HR_CLEANUP(hr_compiled_deinit) struct hr_compiled compiled = { 0 };
	HR_AUTO_VEC HR_VEC(struct hr_pass) passes = { 0 };
	struct hr_probe_pass probing = { options, &objects->probed };

	HR_VEC_PUSH(&passes, hr_probe_pass(&probing));
	if (options->marks)
		HR_VEC_PUSH(&passes, (struct hr_pass){ HR_STAGE_BPF, hr_mark_landmarks, NULL });
	for (size_t i = 0; i < options->pass_count; i++)
		HR_VEC_PUSH(&passes, options->passes[i]);

	struct hr_compiler_options compile_options = {
		.flags = options->flags,
		.flag_count = options->flag_count,
		.files = options->files,
		.btf_path = options->btf_path,
		.testing = options->testing,
		.provides = provides,
		.context = (void *)options,
		.passes = passes.items,
		.pass_count = passes.count,
		.log = options->log,
		.project = options->project,
		.editor = options->editor,
	};

	HR_TRY(hr_compiler_run(path, &compile_options, &compiled));
	if (!compiled.object.size && !compiled.native)
		hr_warn(options->log,
			"%s has no BPF program and no hook to run; each is a function with a "
			"SEC(\"...\")",
			path);
	objects->bpf = compiled.object;
	compiled.object = (struct hr_buf){ 0 };
	if (!compiled.native)
		return NULL;
	objects->is_debugged = is_debugged(options);
	return hr_native_emit(compiled.native,
			      objects->is_debugged		     ? HR_NATIVE_DEBUGGED
			      : compiled.is_hot && !options->testing ? HR_NATIVE_HOT
								     : HR_NATIVE_QUICK,
			      &objects->native);
}

/* With an object as the script, a linked C file takes its place, and it is linked to that. */
struct hr_error *hr_objects_init(struct hr_objects *objects, const char *path,
				 const struct hr_source_options *options)
{
	HR_AUTO_VEC HR_VEC(const char *) files = { 0 };
	struct hr_source_options own = *options;

	*objects = (struct hr_objects){ 0 };
	for (size_t i = 0; i < options->project.file_count; i++) {
		const char *file = options->project.files[i];
		bool swaps = hr_is_object_path(path) && !hr_is_object_path(file);

		HR_VEC_PUSH(&files, swaps ? path : file);
		path = swaps ? file : path;
	}
	own.project.files = files.items;
	if (!hr_is_object_path(path))
		return compile(objects, path, &own);
	HR_TRY(hr_file_read(AT_FDCWD, path, &objects->bpf));
	if (!objects->bpf.size)
		return hr_error_new("%s is empty, and no BPF object", path);
	return own.project.finish ? own.project.finish(&own.project, &objects->bpf) : NULL;
}

void hr_objects_deinit(struct hr_objects *objects)
{
	hr_buf_deinit(&objects->bpf);
	hr_buf_deinit(&objects->native);
	hr_buf_deinit(&objects->probed.states);
}
