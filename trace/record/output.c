#include "trace/record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "trace/perfdata/appender.h"
#include "trace/perfdata/reader.h"
#include "trace/record/pmu.h"

#define STAGING_NAME "%s/.hookrec-XXXXXX"

enum {
	EMPTY_RECORDING_BYTES = 256 << 10, /* with the BPF programs of a busy machine */
	LOCK_TRIES = 200,
	LOCK_PAUSE_US = 5000
};

bool hr_output_is_stdout(const char *path)
{
	return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

static bool is_part_of_recording(const char *name)
{
	static const char *const parts[] = { "data", "kallsyms", "kcore", "modules" };
	const char *thread = hr_skip_prefix(name, "data.");
	uint64_t number;

	HR_ARRAY_FOR_EACH(part, parts) {
		if (!strcmp(name, *part))
			return true;
	}
	return thread && hr_parse_u64(thread, &number);
}

/* Whether a directory holds a recording and nothing else. With `remove`, it is emptied as well. */
static bool walk_recording(int parent, const char *path, bool remove)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	HR_CLEANUP(closedir_ptr) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;
	struct stat status;

	while (folder && (entry = readdir(folder))) {
		const char *name = entry->d_name;
		bool is_kcore = hr_skip_prefix(name, "kcore_dir");

		if (!strcmp(name, ".") || !strcmp(name, ".."))
			continue;
		if (is_kcore ? !walk_recording(fd, name, remove)
			     : !is_part_of_recording(name) ||
				       fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) ||
				       !S_ISREG(status.st_mode))
			return false;
		if (remove)
			unlinkat(fd, name, is_kcore ? AT_REMOVEDIR : 0);
	}
	return folder;
}

static int remove_recording(const char *path)
{
	if (walk_recording(AT_FDCWD, path, false))
		walk_recording(AT_FDCWD, path, true);
	return remove(path) && errno != ENOENT ? -1 : 0;
}

static struct hr_error *check_replaceable(const char *path, bool may_be_empty)
{
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT ? NULL : hr_error_errno(errno, "cannot write %s", path);
	if (S_ISDIR(status.st_mode) && (!walk_recording(AT_FDCWD, path, false) ||
					(!may_be_empty && !hr_pmu_has(path, "data"))))
		return hr_error_code(
			EISDIR, "%s is a directory and no recording; name a file with -o", path);
	return NULL;
}

static struct hr_error *open_stream(struct hr_output *output, const char *path,
				    const struct hr_recorder_options *options)
{
	bool is_stdout = hr_output_is_stdout(path);

	output->stream = true;
	if (options->self_contained && strcmp(path, "/dev/null") != 0)
		return hr_error_new(
			"--self-contained needs a file; a pipe has no place for the programs");
	if (options->kcore)
		return hr_error_new("--kcore makes a directory, which cannot go to %s",
				    is_stdout ? "standard output" : path);
	output->fd = is_stdout ? fcntl(options->standard_output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
			       : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
						    (options->output ? 0 : O_NOFOLLOW));
	if (output->fd < 0)
		return hr_error_errno(errno, "cannot write %s", output->path);
	if (isatty(output->fd))
		return hr_error_new("a recording is not for a terminal; pipe it, as in "
				    "`hookrec record -o - CMD | hookrec script -i -`");
	return NULL;
}

static struct hr_error *cannot_create(const struct hr_output *output)
{
	int code = errno;

	return hr_error_append(hr_error_errno(code, "cannot write %s", output->path), "%s",
			       code == EMFILE ? "; raise `ulimit -n`"
					      : "; choose another place with -o, or none with "
						"-o /dev/null");
}

static struct hr_error *open_nameless(struct hr_output *output)
{
	output->fd = open(output->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (output->fd < 0) {
		HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format(STAGING_NAME, output->folder));

		output->fd = mkostemp(name, O_CLOEXEC);
		if (output->fd < 0)
			return cannot_create(output);
		output->staged_file = HR_TAKE(name);
	}
	/* The umask can take more away than is wanted. */
	fchmod(output->fd, 0600);
	/* This tells other runs that the file is in use. */
	flock(output->fd, LOCK_EX | LOCK_NB);
	return NULL;
}

/* A symbolic link is followed only if the user named it, and then only to a pipe or a device. */
static bool is_stream(const char *path, bool named)
{
	struct stat status;

	return hr_output_is_stdout(path) ||
	       (!fstatat(AT_FDCWD, path, &status, named ? 0 : AT_SYMLINK_NOFOLLOW) &&
		!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode));
}

static struct hr_error *open_output(struct hr_output *output,
				    const struct hr_recorder_options *options)
{
	const char *path = options->output ?: options->default_output ?: "perf.data";
	const bool as_directory = options->kcore;
	HR_AUTO_FREE char *copy = NULL, *old = NULL, *staged = NULL;
	size_t length = strlen(path);

	while (as_directory && length > 1 && path[length - 1] == '/')
		length--;
	output->path = HR_OR_NOMEM(hr_output_is_stdout(path) ? strdup("standard output")
							     : strndup(path, length));
	if (is_stream(path, options->output))
		return open_stream(output, path, options);
	if (!length || path[length - 1] == '/')
		return hr_error_new("'%s' is no name for a recording; name a file with -o", path);
	copy = HR_OR_NOMEM(strdup(output->path));
	old = HR_OR_NOMEM(hr_format("%s.old", output->path));
	output->folder = HR_OR_NOMEM(strdup(dirname(copy)));
	HR_TRY(check_replaceable(output->path, false));
	HR_TRY(check_replaceable(old, true));
	HR_TRY(open_nameless(output));
	if (!as_directory)
		return NULL;
	staged = HR_OR_NOMEM(hr_format(STAGING_NAME, output->folder));
	if (!mkdtemp(staged))
		return cannot_create(output);
	output->staged_dir = HR_TAKE(staged);
	return NULL;
}

/*
 * Written bytes are only counted until they are flushed. Allocated blocks would have to be freed
 * again, which on some disks takes milliseconds; and ext4 flushes a file that was cut to nothing.
 */
static bool has_room(int fd)
{
	static const char zeros[4096]; /* for more at once, the kernel must find a large page */

	for (off_t at = 0; at < EMPTY_RECORDING_BYTES; at += sizeof(zeros))
		if (hr_pwrite_all(fd, zeros, sizeof(zeros), at))
			return false;
	return !ftruncate(fd, 1);
}

struct hr_error *hr_output_open(struct hr_output *output, const struct hr_recorder_options *options,
				bool yields)
{
	HR_AUTO_ERROR struct hr_error *error = NULL;

	*output = (struct hr_output){ .fd = -1, .yields = yields };
	error = open_output(output, options);
	if (!yields || output->stream || error == hr_error_nomem())
		return HR_TAKE(error);
	if (!error && has_room(output->fd))
		return NULL;
	hr_debug(options->log, "%s cannot be written, and would have no samples", output->path);
	hr_close_ptr(&output->fd);
	output->stream = output->dropped = true;
	output->fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return output->fd < 0 ? hr_error_errno(errno, "cannot open /dev/null") : NULL;
}

/* Gives the file a name of our own. After this, only renames are left, which need no space. */
static struct hr_error *stage(struct hr_output *output)
{
	HR_AUTO_FREE char *name = HR_OR_NOMEM(
		output->staged_dir ? hr_format("%s/data", output->staged_dir)
				   : hr_format("%s/.hookrec-%d-%llx", output->folder, getpid(),
					       (unsigned long long)hr_now_ns()));

	if (output->staged_file ? rename(output->staged_file, name)
				: linkat(AT_FDCWD, hr_fd_path(output->fd).text, AT_FDCWD, name,
					 AT_SYMLINK_FOLLOW))
		return cannot_create(output);
	free(output->staged_file);
	output->staged_file = HR_TAKE(name);
	return NULL;
}

static bool is_being_written(const char *path)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC;
	HR_AUTO_CLOSE int fd = open(path, flags), inner = openat(fd, "data", flags);

	return fd >= 0 && flock(inner >= 0 ? inner : fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

static struct hr_error *stop_at_sample(void *context HR_UNUSED, const struct hr_record *record)
{
	bool found = record->type == PERF_RECORD_SAMPLE || record->type == HR_RECORD_AUXTRACE;

	return found ? hr_error_new("it has samples") : NULL;
}

/* What is closed to us, or damaged, may have some too. What is no recording has none. */
static bool may_have_samples(const char *path)
{
	HR_CLEANUP(hr_reader_close_ptr) struct hr_reader *reader = NULL;
	HR_AUTO_ERROR struct hr_error *error = NULL;
	struct stat status;

	if (stat(path, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return false;
	error = hr_reader_open(path, NULL, &reader);
	if (error)
		return error->code != ENOEXEC;
	error = hr_reader_for_each(reader, HR_FILE_ORDER, stop_at_sample, NULL)
			?: hr_reader_damage(reader);
	return error;
}

/* Frees the name. Returns NULL, or why it cannot be had. */
static const char *make_way(const char *path, bool yields)
{
	HR_AUTO_FREE char *old = hr_format("%s.old", path);
	struct stat status;

	if (lstat(path, &status))
		return NULL;
	if (is_being_written(path))
		return "another run is writing it";
	/* An empty file is no recording, and not worth the one that PATH.old may hold. */
	if (S_ISREG(status.st_mode) && !status.st_size)
		return unlink(path) ? strerror(errno) : NULL;
	if (yields && old && may_have_samples(old))
		return remove_recording(path) ? strerror(errno) : NULL;
	/* ext4 flushes a file that replaces another, and these two hold nothing worth the wait. */
	if (yields && old)
		unlink(old);
	if (old && !rename(path, old))
		return NULL;
	/* One of the two is a directory, which a rename does not replace. */
	if (old && (errno == EISDIR || errno == ENOTDIR || errno == ENOTEMPTY || errno == EEXIST) &&
	    !remove_recording(old) && !rename(path, old))
		return NULL;
	return strerror(errno);
}

static struct hr_error *choose_other_name(struct hr_output *output, const char *reason,
					  const struct hr_log *log)
{
	struct stat status;

	for (unsigned int number = 1;; number++) {
		HR_AUTO_FREE char *name = HR_OR_NOMEM(hr_format("%s.%u", output->path, number));

		if (!lstat(name, &status))
			continue;
		hr_warn(log, "cannot replace %s (%s); recording to %s", output->path, reason, name);
		free(output->path);
		output->path = HR_TAKE(name);
		return NULL;
	}
}

/* Runs that start together take turns. The wait is bounded: the lock may be someone else's. */
static int lock_folder(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (int i = 0; i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
		usleep(LOCK_PAUSE_US);
	return fd;
}

struct hr_error *hr_output_commit(struct hr_output *output, const struct hr_log *log)
{
	HR_AUTO_CLOSE int lock = -1;
	const char *obstacle;

	if (output->stream || output->committed)
		return NULL;
	lock = lock_folder(output->folder);
	output->dropped = output->yields && may_have_samples(output->path);
	if (output->dropped) {
		hr_debug(log, "leaving %s as it is, since this run takes no samples", output->path);
		return NULL;
	}
	HR_TRY(stage(output));
	obstacle = make_way(output->path, output->yields);
	if (obstacle)
		HR_TRY(choose_other_name(output, obstacle, log));
	if (rename(output->staged_dir ?: output->staged_file, output->path))
		return cannot_create(output);
	output->committed = true;
	return NULL;
}

void hr_output_close(struct hr_output *output)
{
	if (output->fd >= 0)
		close(output->fd);
	if (!output->committed && output->staged_file)
		unlink(output->staged_file);
	if (!output->committed && output->staged_dir)
		remove_recording(output->staged_dir);
	free(output->path);
	free(output->folder);
	free(output->staged_file);
	free(output->staged_dir);
}
