#include "driver/run/tool_cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/linux.h"
#include "base/text.h"
#include "base/tracefs.h"
#include "clangwrap/passes/user_stacks.h"
#include "driver/compile_options.h"
#include "driver/script_files.h"
#include "jit/compile.h"
#include "trace/symbols/cache.h"

/* A file holds the key, each object and the probed files' states after their size, and a checksum
 * of all that. */
struct entry {
	struct hr_buf key;
	struct hr_build_id name;
	struct hr_cache cache;
};

static void entry_deinit(struct entry *entry)
{
	hr_buf_deinit(&entry->key);
	hr_cache_deinit(&entry->cache);
}

/* These are the only flags that are known to read nothing from outside. */
static bool is_always_the_same(const char *path, const struct hr_source_options *options)
{
	for (size_t i = 0; i < options->flag_count; i++)
		if (!hr_skip_prefix(options->flags[i], HR_OPTION_FLAG) &&
		    strcmp(options->flags[i], HR_PLAIN_STACKS_FLAG))
			return false;
	return hr_script_text(path) && !options->btf_path && !options->marks &&
	       !options->project.file_count && !options->project.place && !options->project.finish;
}

static bool has_tracefs(void)
{
	HR_AUTO_CLOSE int fd = -1;
	HR_AUTO_ERROR struct hr_error *error = hr_tracefs_open(&fd);

	return !error;
}

/* All that the compiler learns from outside. The boot stands for the kernel's types and events. */
static struct hr_error *write_key(struct hr_buf *key, const char *path,
				  const struct hr_source_options *options)
{
	struct stat self;

	if (stat("/proc/self/exe", &self))
		return hr_error_new("hookrec cannot find itself");
	HR_TRY(hr_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", key));
	hr_buf_printf(key, "%s %ju %ju %jd.%ld %u %ld %d %d", path, (uintmax_t)self.st_dev,
		      (uintmax_t)self.st_ino, (intmax_t)self.st_ctim.tv_sec, self.st_ctim.tv_nsec,
		      hr_kernel_version(), sysconf(_SC_NPROCESSORS_CONF), has_tracefs(),
		      access("/sys/kernel/btf/vmlinux", R_OK));
	for (size_t i = 0; i < options->flag_count; i++)
		hr_buf_printf(key, "\n%s", options->flags[i]);
	hr_buf_add_char(key, '\0');
	return hr_buf_check(key);
}

static uint32_t checksum(const void *bytes, size_t size)
{
	return crc32_z(0, bytes, size);
}

static bool entry_init(struct entry *entry, const char *path,
		       const struct hr_source_options *options)
{
	HR_AUTO_ERROR struct hr_error *error = NULL;
	uint32_t sum;

	*entry = (struct entry){ .cache.folder = -1 };
	if (!is_always_the_same(path, options) ||
	    (error = hr_cache_init(&entry->cache) ?: write_key(&entry->key, path, options)))
		return false;
	sum = checksum(entry->key.data, entry->key.size);
	entry->name = hr_build_id_of(&sum, sizeof(sum));
	return entry->cache.folder >= 0;
}

static void read_object(struct hr_cursor *cursor, struct hr_buf *object)
{
	struct hr_cursor bytes = hr_cursor_sub(cursor, hr_cursor_u64(cursor));

	if (hr_cursor_left(&bytes))
		hr_buf_add(object, bytes.at, hr_cursor_left(&bytes));
	cursor->failed |= object->failed;
}

static bool unpack(const struct entry *entry, const struct hr_buf *file, struct hr_objects *objects)
{
	struct hr_cursor cursor = hr_cursor_of(file->data, file->size);
	const char *key = hr_cursor_string(&cursor);
	uint32_t sum;

	read_object(&cursor, &objects->bpf);
	read_object(&cursor, &objects->native);
	read_object(&cursor, &objects->probed.states);
	sum = checksum(file->data, hr_cursor_offset(&cursor));
	return hr_cursor_u32(&cursor) == sum && !cursor.failed && !strcmp(key, entry->key.data);
}

/* What is read here will run, so nobody else may have been able to write it. */
static bool is_private(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool find(const char *path, const struct hr_source_options *options,
		 struct hr_objects *objects)
{
	HR_CLEANUP(entry_deinit) struct entry entry;
	HR_AUTO_CLOSE int fd =
		entry_init(&entry, path, options)
			? hr_cache_open(entry.cache.folder, &entry.name, HR_KEPT_TOOL)
			: -1;
	HR_AUTO_ERROR struct hr_error *error = NULL;
	HR_AUTO_BUF struct hr_buf file = { 0 };

	if (fd < 0)
		return false;
	if (is_private(fd) && !(error = hr_read_all(fd, path, &file)) &&
	    unpack(&entry, &file, objects))
		return true;
	hr_cache_remove(&entry.cache, &entry.name, HR_KEPT_TOOL);
	return false;
}

static void add_object(struct hr_buf *file, const struct hr_buf *object)
{
	hr_buf_add_u64(file, object->size);
	hr_buf_add(file, object->data, object->size);
}

/* A failure costs only the next start's time. */
static void keep(const char *path, const struct hr_source_options *options,
		 const struct hr_objects *objects)
{
	HR_CLEANUP(entry_deinit) struct entry entry;
	HR_AUTO_CLOSE int fd = entry_init(&entry, path, options) && !objects->probed.are_not_all
				       ? memfd_create("tool", MFD_CLOEXEC)
				       : -1;
	HR_AUTO_BUF struct hr_buf file = { 0 };

	if (fd < 0)
		return;
	/* One for other probed files may be there. */
	hr_cache_remove(&entry.cache, &entry.name, HR_KEPT_TOOL);
	hr_buf_add(&file, entry.key.data, entry.key.size);
	add_object(&file, &objects->bpf);
	add_object(&file, &objects->native);
	add_object(&file, &objects->probed.states);
	hr_buf_add_u32(&file, checksum(file.data, file.size));
	if (!file.failed && !hr_write_all(fd, file.data, file.size))
		hr_error_free(hr_cache_add(&entry.cache, &entry.name, HR_KEPT_TOOL, fd, NULL));
}

const struct hr_object_store hr_tool_cache = { find, keep };
