#include "trace/symbols/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

enum {
	DEFAULT_MEGABYTES = 1024,
	/* A file of more than this share of the limit is kept without its DWARF. */
	WHOLE_SHARE = 8,
	/* The cache never takes the last of this share of a disk. */
	FREE_SHARE = 50,
	/* The size of a file in /proc is not known beforehand. */
	UNKNOWN_SIZE = 16 << 20,
	CHUNK = 128 << 10,
};

/* A copy has its original's mtime, and its atime is that of its last use. */
static const struct timespec used_now[] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } };

struct name {
	char text[HR_BUILD_ID_TEXT_SIZE + 32];
};

static struct name name_of(const struct hr_build_id *id, enum hr_kept_part part)
{
	static const char *const suffixes[] = {
		[HR_KEPT_PROGRAM] = "elf",     [HR_KEPT_DEBUG] = "debug",
		[HR_KEPT_PACKAGE] = "dwp",     [HR_KEPT_KALLSYMS] = "kallsyms",
		[HR_KEPT_MODULES] = "modules", [HR_KEPT_TOOL] = "tool",
	};
	char text[HR_BUILD_ID_TEXT_SIZE];
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s.%s", hr_build_id_format(id, text),
		 suffixes[part]);
	return name;
}

/* Takes `folder` over. Under sudo, $HOME may be that of a user who could steer root's writing. */
static int if_ours(int folder)
{
	HR_AUTO_CLOSE int owned = folder;
	struct stat status;

	return owned >= 0 && !fstat(owned, &status) && status.st_uid == geteuid() &&
			       !(status.st_mode & S_IWOTH)
		       ? HR_TAKE_FD(owned)
		       : -1;
}

/* Takes `parent` over. */
static int descend(int parent, const char *name, bool create)
{
	HR_AUTO_CLOSE int owned = parent;

	if (owned >= 0 && create)
		mkdirat(owned, name, 0700);
	return owned < 0 ? -1 : if_ours(openat(owned, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

#define IN_HOME ".cache"
#define OURS "hookrec"
#define FILES "files"

enum place {
	XDG,
	HOME,
	SYSTEM,
	PLACE_COUNT
};

static const char *path_of(enum place place)
{
	return place == SYSTEM ? "/var/cache"
			       : secure_getenv(place == XDG ? "XDG_CACHE_HOME" : "HOME");
}

static int open_place(enum place place, bool create)
{
	const char *path = path_of(place);
	int folder =
		path && *path == '/' ? if_ours(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) : -1;

	if (place == HOME)
		folder = descend(folder, IN_HOME, create);
	return descend(descend(folder, OURS, create), FILES, create);
}

int hr_cache_open(int folder, const struct hr_build_id *id, enum hr_kept_part part)
{
	int fd = openat(folder, name_of(id, part).text,
			O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd >= 0)
		futimens(fd, used_now);
	return fd;
}

int hr_cache_find(const struct hr_build_id *id, enum hr_kept_part part)
{
	int fd = -1;

	for (enum place place = 0; place < PLACE_COUNT && fd < 0 && id->size; place++) {
		/* Most files are not there, which is quicker to learn than whose the folders are.
		 */
		HR_AUTO_FREE char *path =
			hr_format("%s/%s/" OURS "/" FILES "/%s", path_of(place) ?: "",
				  place == HOME ? IN_HOME : "", name_of(id, part).text);
		HR_AUTO_CLOSE int folder = path && !faccessat(AT_FDCWD, path, F_OK, AT_EACCESS)
						   ? open_place(place, false)
						   : -1;

		if (folder >= 0)
			fd = hr_cache_open(folder, id, part);
	}
	return fd;
}

struct hr_error *hr_cache_init(struct hr_cache *cache)
{
	const char *setting = secure_getenv("HOOKREC_CACHE_MB");
	uint64_t megabytes = DEFAULT_MEGABYTES;

	*cache = (struct hr_cache){ .folder = -1, .total = UINT64_MAX };
	if (setting && *setting && !hr_parse_u64(setting, &megabytes))
		return hr_error_new(
			"HOOKREC_CACHE_MB is '%s'; give a number of MiB, or 0 for no cache",
			setting);
	cache->limit = HR_MIN(megabytes, UINT32_MAX) << 20;
	for (enum place place = 0; place < PLACE_COUNT && cache->folder < 0 && megabytes; place++)
		cache->folder = open_place(place, true);
	return NULL;
}

void hr_cache_deinit(const struct hr_cache *cache)
{
	hr_close_ptr(&cache->folder);
}

struct copy {
	struct name name;
	uint64_t size;
	struct timespec used;
};

static int compare_times(const struct timespec *a, const struct timespec *b)
{
	return HR_COMPARE(a->tv_sec, b->tv_sec) ?: HR_COMPARE(a->tv_nsec, b->tv_nsec);
}

static int compare_uses(const void *left, const void *right)
{
	return compare_times(&((const struct copy *)left)->used,
			     &((const struct copy *)right)->used);
}

static uint64_t room_of(const struct stat *status)
{
	return status->st_blocks * 512ull;
}

/* Counts afresh, since other runs write too, and drops copies until `size` more would fit. */
static struct hr_error *make_room(struct hr_cache *cache, uint64_t size)
{
	HR_CLEANUP(closedir_ptr)
	DIR *list = fdopendir(openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	HR_AUTO_VEC HR_VEC(struct copy) copies = { 0 };
	struct stat status;

	cache->total = 0;
	for (const struct dirent *entry; list && (entry = readdir(list));) {
		if (strlen(entry->d_name) >= sizeof(struct name) ||
		    fstatat(cache->folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		HR_VEC_PUSH(&copies,
			    (struct copy){ .size = room_of(&status), .used = status.st_atim });
		strcpy(copies.items[copies.count - 1].name.text, entry->d_name);
		cache->total += room_of(&status);
	}
	HR_VEC_SORT(&copies, compare_uses);
	HR_VEC_FOR_EACH(copy, &copies)
		if (cache->total + size > cache->limit &&
		    !unlinkat(cache->folder, copy->name.text, 0))
			cache->total -= copy->size;
	return NULL;
}

/* Copies [start, end) to the same place, or as much of it as there is. Gives 0 or an errno value.
 */
static int copy_range(int from, int to, off_t start, off_t end)
{
	HR_AUTO_FREE char *chunk = NULL;
	ssize_t size = 1;

	/* This shares the blocks where the file system can, but copies only within one. */
	for (off_t other = start; start < end && size > 0;)
		size = copy_file_range(from, &start, to, &other, end - start, 0);
	while (start < end && (chunk || (chunk = malloc(CHUNK))) &&
	       (size = pread(from, chunk, HR_MIN(end - start, (off_t)CHUNK), start)) > 0) {
		int result =
			lseek(to, start, SEEK_SET) < 0 ? -errno : hr_write_all(to, chunk, size);

		if (result)
			return -result;
		start += size;
	}
	return start < end && (size < 0 || !chunk) ? errno : 0;
}

/* Where a section of DWARF lies, and where the section table gives its type. */
struct gap {
	off_t start, end, type;
};

typedef HR_VEC(struct gap) gaps;

/* Call frame information stays, for unwinding. */
static struct hr_error *find_dwarf(const struct hr_elf *elf, gaps *found, uint64_t *size)
{
	uint64_t end = 0;
	GElf_Ehdr file;
	GElf_Shdr header;

	gelf_getehdr(elf->handle, &file);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		const char *name =
			gelf_getshdr(section, &header)
				? elf_strptr(elf->handle, file.e_shstrndx, header.sh_name)
				: NULL;

		if (!name || !hr_skip_prefix(name, ".debug_") || !strcmp(name, ".debug_frame") ||
		    header.sh_offset < end || header.sh_offset > elf->size ||
		    header.sh_size > elf->size - header.sh_offset)
			continue;
		end = header.sh_offset + header.sh_size;
		*size -= header.sh_size;
		HR_VEC_PUSH(found,
			    (struct gap){ header.sh_offset, end,
					  file.e_shoff + elf_ndxscn(section) * file.e_shentsize +
						  offsetof(Elf64_Shdr, sh_type) });
	}
	return NULL;
}

static int copy_around(int from, int to, off_t size, const gaps *left_out)
{
	const Elf64_Word empty = SHT_NOBITS;
	off_t at = 0;
	int result = 0;

	HR_VEC_FOR_EACH(gap, left_out) {
		result = result ?: copy_range(from, to, at, gap->start);
		at = gap->end;
	}
	result = result ?: copy_range(from, to, at, size);
	HR_VEC_FOR_EACH(gap, left_out)
		if (!result && pwrite(to, &empty, sizeof(empty), gap->type) < 0)
			result = errno;
	return result;
}

/* Others see the copy only once it is whole. */
static struct hr_error *write_copy(struct hr_cache *cache, const char *name, int fd,
				   const struct stat *original, const gaps *left_out)
{
	HR_AUTO_FREE char *temporary = HR_OR_NOMEM(hr_format("%s.%d", name, getpid()));
	HR_AUTO_CLOSE int copy =
		openat(cache->folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int result =
		copy < 0 ? errno : copy_around(fd, copy, original->st_size ?: INT32_MAX, left_out);
	struct stat status;

	futimens(copy, (struct timespec[]){ used_now[0], original->st_mtim });
	if (!result && !fstat(copy, &status) &&
	    !renameat(cache->folder, temporary, cache->folder, name)) {
		cache->total += room_of(&status);
		cache->ours += room_of(&status);
		return cache->total > cache->limit ? make_room(cache, 0) : NULL;
	}
	result = result ?: errno;
	unlinkat(cache->folder, temporary, 0);
	return hr_error_errno(result, "cannot write to the cache");
}

/* Stripping leaves a build id as it was, and with GNU ld so does renaming a function. */
static bool is_better(const struct stat *original, const struct stat *copy, bool by_build_id)
{
	if (original->st_size != copy->st_size || !by_build_id)
		return original->st_size > copy->st_size;
	return compare_times(&original->st_mtim, &copy->st_mtim) > 0;
}

struct hr_error *hr_cache_add(struct hr_cache *cache, const struct hr_build_id *id,
			      enum hr_kept_part part, int fd, const struct hr_elf *elf)
{
	struct name name = name_of(id, part);
	HR_AUTO_VEC gaps left_out = { 0 };
	struct stat original, known;
	struct statvfs disk;
	uint64_t size;

	if (cache->folder < 0 || fstat(fd, &original))
		return NULL;
	if (!fstatat(cache->folder, name.text, &known, AT_SYMLINK_NOFOLLOW) &&
	    !is_better(&original, &known, elf && hr_build_id_equal(&elf->build_id, id))) {
		utimensat(cache->folder, name.text, used_now, AT_SYMLINK_NOFOLLOW);
		cache->ours += room_of(&known);
		return NULL;
	}
	size = original.st_size ?: part == HR_KEPT_KALLSYMS ? UNKNOWN_SIZE : 0;
	if (elf && size > cache->limit / WHOLE_SHARE)
		HR_TRY(find_dwarf(elf, &left_out, &size));
	if (cache->ours + size > cache->limit)
		return hr_error_new("the cache is too small; raise HOOKREC_CACHE_MB");
	if (cache->total > cache->limit - size)
		HR_TRY(make_room(cache, size));
	if (!fstatvfs(cache->folder, &disk) && disk.f_blocks &&
	    disk.f_bavail < disk.f_blocks / FREE_SHARE + size / (disk.f_frsize ?: 1))
		return hr_error_new("the cache's disk is nearly full");
	return write_copy(cache, name.text, fd, &original, &left_out);
}

void hr_cache_remove(const struct hr_cache *cache, const struct hr_build_id *id,
		     enum hr_kept_part part)
{
	unlinkat(cache->folder, name_of(id, part).text, 0);
}
