/* Finds an ELF file's separate debug file and its DWARF. */
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/elf.h"
#include "base/text.h"

struct hr_elf_debug {
	bool sought_file;
	bool sought_dwarf;
	struct hr_elf *file;
	Dwarf *dwarf;
	struct hr_elf *shared; /* what dwz moved out of several debug files */
};

/* What a candidate must match: the build id if there is one, else the link's checksum. */
struct identity {
	struct hr_build_id build_id;
	uint32_t crc;
};

void hr_elf_debug_destroy(struct hr_elf_debug *debug)
{
	if (!debug)
		return;
	dwarf_end(debug->dwarf);
	hr_elf_close(debug->shared);
	hr_elf_close(debug->file);
	free(debug);
}

static struct hr_elf_debug *debug_of(struct hr_elf *elf)
{
	if (!elf->debug)
		elf->debug = calloc(1, sizeof(*elf->debug));
	return elf->debug;
}

static bool has_dwarf(const struct hr_elf *elf)
{
	return hr_elf_section(elf, ".debug_info", NULL) ||
	       hr_elf_section(elf, ".zdebug_info", NULL);
}

/* Takes `path` over. */
static struct hr_elf *try_path(const struct identity *wanted, char *path)
{
	HR_AUTO_FREE char *owned = path;
	HR_AUTO_ELF struct hr_elf *file = NULL;
	HR_AUTO_ERROR struct hr_error *error = owned ? hr_elf_open(owned, &file) : NULL;

	if (!file)
		return NULL;
	if (wanted->build_id.size ? !hr_build_id_equal(&wanted->build_id, &file->build_id)
				  : crc32_z(0, file->image, file->size) != wanted->crc)
		return NULL;
	return hr_elf_has_symtab(file) || has_dwarf(file) ? HR_TAKE(file) : NULL;
}

static struct hr_elf *find_by_id(const struct identity *wanted, const char *root)
{
	char id[HR_BUILD_ID_TEXT_SIZE];

	if (wanted->build_id.size < 2)
		return NULL;
	hr_build_id_format(&wanted->build_id, id);
	return try_path(wanted,
			hr_format("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2));
}

static int directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 - path : 0;
}

static struct hr_elf *find_by_link(const struct hr_elf *elf, const struct identity *wanted,
				   const char *root, const char *link)
{
	const char *inner = hr_skip_prefix(elf->path, root) ?: elf->path;
	int length = directory_length(elf->path);
	struct hr_elf *file = NULL;

	if (strcmp(elf->path + length, link))
		file = try_path(wanted, hr_format("%.*s%s", length, elf->path, link));
	return file   ?: try_path(wanted, hr_format("%.*s.debug/%s", length, elf->path, link))
		       ?: try_path(wanted, hr_format("%s/usr/lib/debug/%.*s%s", root,
						     directory_length(inner), inner, link));
}

static struct hr_elf *find_debug_file(const struct hr_elf *elf, const char *root)
{
	const char *inner = hr_skip_prefix(elf->path, root) ?: elf->path;
	struct identity wanted = { .build_id = elf->build_id };
	const char *link = dwelf_elf_gnu_debuglink(elf->handle, &wanted.crc);
	struct hr_elf *file = find_by_id(&wanted, root);

	if (!file && link)
		file = find_by_link(elf, &wanted, root, link);
	if (file || !wanted.build_id.size)
		return file;
	return try_path(&wanted, hr_format("%s/usr/lib/debug/%s.debug", root, inner))
		       ?: try_path(&wanted, hr_format("%s/usr/lib/debug/%s", root, inner));
}

struct hr_elf *hr_elf_debug_file(struct hr_elf *elf, const char *root)
{
	struct hr_elf_debug *debug = debug_of(elf);

	if (!debug)
		return NULL;
	if (!debug->sought_file)
		debug->file = find_debug_file(elf, root ?: "");
	debug->sought_file = true;
	return debug->file;
}

/* libdw would look for the shared file itself, but not below a root. */
static void attach_shared(struct hr_elf_debug *debug, const struct hr_elf *holder, const char *root)
{
	const char *name;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &name, &id);

	if (size <= 0)
		return;

	struct identity wanted = { .build_id = hr_build_id_of(id, size) };
	HR_AUTO_FREE char *real = realpath(holder->path, NULL);

	debug->shared = find_by_id(&wanted, root);
	if (!debug->shared && name[0] == '/')
		debug->shared = try_path(&wanted, hr_format("%s%s", root, name));
	else if (!debug->shared && real)
		debug->shared =
			try_path(&wanted, hr_format("%.*s%s", directory_length(real), real, name));
	if (debug->shared && debug_of(debug->shared)) {
		debug->shared->debug->dwarf =
			dwarf_begin_elf(debug->shared->handle, DWARF_C_READ, NULL);
		if (debug->shared->debug->dwarf)
			dwarf_setalt(debug->dwarf, debug->shared->debug->dwarf);
	}
}

Dwarf *hr_elf_dwarf(struct hr_elf *elf, const char *root)
{
	struct hr_elf_debug *debug = debug_of(elf);

	if (!debug || debug->sought_dwarf)
		return debug ? debug->dwarf : NULL;
	debug->sought_dwarf = true;

	const struct hr_elf *holder = has_dwarf(elf) ? elf : hr_elf_debug_file(elf, root);

	if (holder && has_dwarf(holder))
		debug->dwarf = dwarf_begin_elf(holder->handle, DWARF_C_READ, NULL);
	if (debug->dwarf)
		attach_shared(debug, holder, root ?: "");
	return debug->dwarf;
}
