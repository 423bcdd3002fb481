#include "jit/source.h"

#include <malloc.h>

#include "base/proc.h"
#include "clangwrap/llvm_life.h"
#include "jit/compile.h"
#include "jit/inlining.h"
#include "jit/jit.h"
#include "jit/lines.h"

struct source {
	struct hr_script script;
	struct hr_objects objects;
	struct hr_jit *jit;
	/* Only a rejection needs DWARF, so the script is compiled for that when it comes to one. */
	struct hr_source_options options;
	HR_VEC(char *) words; /* the options' flags and files */
	struct hr_objects described;
};

static struct hr_error *keep_options(struct source *source, const struct hr_source_options *options)
{
	for (size_t i = 0; i < options->flag_count; i++)
		HR_VEC_PUSH(&source->words, HR_OR_NOMEM(strdup(options->flags[i])));
	for (size_t i = 0; i < options->project.file_count; i++)
		HR_VEC_PUSH(&source->words, HR_OR_NOMEM(strdup(options->project.files[i])));
	source->options = *options;
	source->options.flags = (const char *const *)source->words.items;
	source->options.project.files =
		source->words.count ? source->options.flags + options->flag_count : NULL;
	source->options.project.keeps_dwarf = true;
	source->options.project.finish = NULL; /* libbpf's linker drops DWARF */
	source->options.log = NULL;
	source->options.editor = NULL;
	return NULL;
}

struct hr_error *hr_source_find_inlining(const struct hr_script *script,
					 struct hr_code_address address, hr_code_places *places)
{
	struct source *source = (struct source *)script;

	/* A pass has state, and cannot run twice. */
	if (!source->described.bpf.size && !source->options.pass_count) {
		hr_objects_deinit(&source->described);
		HR_TRY(hr_objects_init(&source->described, script->path, &source->options));
	}
	return hr_inlining_find(&source->described.bpf, address, places);
}

static char *line_at(const struct hr_script *script, uintptr_t instruction)
{
	const struct source *source = (const struct source *)script;

	return hr_native_line(&source->objects.native, instruction - hr_jit_code(source->jit));
}

static struct hr_error *get_objects(struct hr_objects *objects, const char *path,
				    const struct hr_source_options *options)
{
	const struct hr_object_store *store = options->store;

	if (!store || hr_proc_is_debugged())
		return hr_objects_init(objects, path, options);
	if (store->find(path, options, objects) &&
	    hr_probed_files_are_same(&objects->probed.states))
		return NULL;
	hr_objects_deinit(objects);
	HR_TRY(hr_objects_init(objects, path, options));
	store->keep(path, options, objects);
	return NULL;
}

struct hr_error *hr_source_open(const char *path, const struct hr_source_options *options,
				struct hr_script **script)
{
	static const struct hr_manifest empty;
	struct source *source = HR_OR_NOMEM(calloc(1, sizeof(*source)));
	HR_CLEANUP(hr_source_close_ptr) struct hr_script *opened = &source->script;
	struct hr_objects *objects = &source->objects;

	HR_TRY(keep_options(source, options));
	HR_TRY(get_objects(objects, path, options));
	*opened = (struct hr_script){ .path = path,
				      .object = objects->bpf.data,
				      .object_size = objects->bpf.size,
				      .manifest = &empty };
	if (objects->native.size) {
		HR_TRY(hr_error_prefix(hr_jit_create(&objects->native, objects->is_debugged,
						     hr_resolve_native, (void *)options,
						     &source->jit),
				       "%s", path));
		hr_jit_describe(source->jit, opened);
		opened->line_at = line_at;
	}
	*script = HR_TAKE(opened);
	return NULL;
}

const struct hr_objects *hr_source_objects(const struct hr_script *script)
{
	return &((const struct source *)script)->objects;
}

void hr_source_close(struct hr_script *script)
{
	struct source *source = (struct source *)script;

	if (source->jit)
		hr_jit_destroy(source->jit);
	hr_objects_deinit(&source->objects);
	hr_objects_deinit(&source->described);
	HR_VEC_FOR_EACH(word, &source->words)
		free(*word);
	HR_VEC_DEINIT(&source->words);
	free(source);
}

void hr_source_release_compiler(void)
{
	malloc_trim(0);
	hr_llvm_rest();
}

const char *hr_source_built_in(void)
{
	return NULL;
}
