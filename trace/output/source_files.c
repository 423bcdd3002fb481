#include "trace/output/source_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
	SOURCE_SIZE_LIMIT = 64 << 20
};

struct source_file {
	char *path;
	struct hr_buf text;
	HR_VEC(const char *) lines;
};

static void destroy_file(struct source_file *file)
{
	free(file->path);
	hr_buf_deinit(&file->text);
	HR_VEC_DEINIT(&file->lines);
	free(file);
}

HR_DEFINE_CLEANUP(struct source_file, destroy_file)

static struct hr_error *read_lines(struct source_file *file)
{
	struct stat status;
	char *rest;

	/* The path comes from a recording, and could name a device or a FIFO. */
	if (stat(file->path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > SOURCE_SIZE_LIMIT)
		return NULL;
	HR_TRY(hr_file_read(AT_FDCWD, file->path, &file->text));
	for (rest = file->text.data; rest && *rest;)
		HR_VEC_PUSH(&file->lines, strsep(&rest, "\n"));
	return NULL;
}

static struct hr_error *add_file(struct hr_source_files *files, uint64_t key, const char *path)
{
	HR_CLEANUP(destroy_file_ptr)
	struct source_file *file = HR_OR_NOMEM(calloc(1, sizeof(*file)));

	file->path = HR_OR_NOMEM(strdup(path));
	HR_TRY(hr_table_put(&files->by_path, key, file));
	return read_lines(HR_TAKE(file));
}

const char *hr_source_text(struct hr_source_files *files, const struct hr_source_line *line)
{
	const struct source_file *file;
	uint64_t key;

	if (line->text || !line->file)
		return line->text;
	key = hr_hash_bytes(line->file, strlen(line->file));
	if (!hr_table_get(&files->by_path, key))
		hr_error_free(add_file(files, key, line->file));
	file = hr_table_get(&files->by_path, key);
	if (!file || strcmp(file->path, line->file) || !line->line ||
	    line->line > file->lines.count)
		return NULL;
	return file->lines.items[line->line - 1];
}

void hr_source_files_deinit(struct hr_source_files *files)
{
	HR_TABLE_FOR_EACH(slot, &files->by_path)
		destroy_file(slot->value);
	hr_table_deinit(&files->by_path);
}
