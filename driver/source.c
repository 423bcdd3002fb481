#include "driver/source.h"

#include <fcntl.h>
#include <malloc.h>

#include "base/file.h"
#include "base/text.h"

struct source {
	struct hr_script script;
	struct hr_buf object;
};

struct hr_error *hr_source_open(const char *path, const struct hr_source_options *options HR_UNUSED,
				struct hr_script **script)
{
	static const struct hr_manifest empty;
	struct source *source = HR_OR_NOMEM(calloc(1, sizeof(*source)));
	HR_CLEANUP(hr_source_close_ptr) struct hr_script *opened = &source->script;

	if (!hr_has_suffix(path, ".o"))
		return hr_error_new("%s: only .o files can be opened", path);
	HR_TRY(hr_file_read(AT_FDCWD, path, &source->object));
	*opened = (struct hr_script){ .path = path,
				      .object = source->object.data,
				      .object_size = source->object.size,
				      .manifest = &empty };
	*script = HR_TAKE(opened);
	return NULL;
}

void hr_source_close(struct hr_script *script)
{
	struct source *source = (struct source *)script;

	hr_buf_deinit(&source->object);
	free(source);
}

void hr_source_release_compiler(void)
{
	malloc_trim(0);
}

const char *hr_source_built_in(void)
{
	return NULL;
}
