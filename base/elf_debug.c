/* Finds the files that go with an ELF file, and its DWARF. */
#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "base/elf_internal.h"
#include "base/text.h"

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
	hr_elf_close(debug->mini);
	HR_VEC_FOR_EACH(buffer, &debug->buffers)
		free(*buffer);
	HR_VEC_DEINIT(&debug->buffers);
	free(debug->go);
	free(debug);
}

struct hr_elf_debug *hr_elf_debug_of(struct hr_elf *elf)
{
	if (!elf->debug)
		elf->debug = calloc(1, sizeof(*elf->debug));
	return elf->debug;
}

static bool has_dwarf(const struct hr_elf *elf)
{
	GElf_Shdr header;

	return (hr_elf_section(elf, ".debug_info", &header) ||
		hr_elf_section(elf, ".zdebug_info", &header)) &&
	       header.sh_type != SHT_NOBITS;
}

/* Takes `path` over. */
static struct hr_elf *open_path(char *path)
{
	HR_AUTO_FREE char *owned = path;
	struct hr_elf *file = NULL;

	if (owned)
		hr_error_free(hr_elf_open(owned, &file));
	return file;
}

/* Takes `candidate` over. What dwz shares may be nothing but strings. */
static struct hr_elf *if_useful(const struct identity *wanted, struct hr_elf *candidate)
{
	HR_AUTO_ELF struct hr_elf *file = candidate;

	if (!file || !(hr_elf_has_symtab(file) || has_dwarf(file) ||
		       hr_elf_section(file, ".debug_str", NULL)))
		return NULL;
	if (wanted &&
	    (wanted->build_id.size ? !hr_build_id_equal(&wanted->build_id, &file->build_id)
				   : crc32_z(0, file->image, file->size) != wanted->crc))
		return NULL;
	return HR_TAKE(file);
}

#define TRY_PATH(wanted, ...) if_useful(wanted, open_path(hr_format(__VA_ARGS__)))

static struct hr_elf *find_by_id(const struct identity *wanted, const char *root)
{
	char id[HR_BUILD_ID_TEXT_SIZE];

	if (wanted->build_id.size < 2)
		return NULL;
	hr_build_id_format(&wanted->build_id, id);
	return TRY_PATH(wanted, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2);
}

static int directory_length(const char *path)
{
	return basename(path) - path;
}

/* A file's path is as its own process sees it, or else starts with the root that was given. */
static const char *path_below(const struct hr_elf *elf, const char *root)
{
	return hr_skip_prefix(elf->path, root) ?: elf->path;
}

static struct hr_elf *find_debug_file(const struct hr_elf *elf, const char *root)
{
	const char *inner = path_below(elf, root);
	struct identity wanted = { .build_id = elf->build_id };
	const char *link = dwelf_elf_gnu_debuglink(elf->handle, &wanted.crc);
	struct hr_elf *file = find_by_id(&wanted, root);
	int length = directory_length(inner);

	if (!file && link && strcmp(inner + length, link))
		file = TRY_PATH(&wanted, "%s%.*s%s", root, length, inner, link);
	if (!file && link)
		file = TRY_PATH(&wanted, "%s%.*s.debug/%s", root, length, inner, link)
			       ?: TRY_PATH(&wanted, "%s/usr/lib/debug/%.*s%s", root, length, inner,
					   link);
	if (file || !wanted.build_id.size)
		return file;
	return TRY_PATH(&wanted, "%s/usr/lib/debug/%s.debug", root, inner)
		       ?: TRY_PATH(&wanted, "%s/usr/lib/debug/%s", root, inner);
}

static struct hr_elf *from_store(const struct hr_elf *elf, const struct hr_build_id *id,
				 enum hr_elf_part part)
{
	return elf->store && id->size ? elf->store->open(elf->store->context, id, part) : NULL;
}

struct hr_elf *hr_elf_download(const struct hr_build_id *id, enum hr_elf_part part)
{
	HR_AUTO_ELF struct hr_elf *file = open_path(hr_debuginfod_find(id, part));

	return file && hr_build_id_equal(id, &file->build_id) ? HR_TAKE(file) : NULL;
}

struct hr_elf *hr_elf_find_debug_file(const struct hr_elf *elf, const char *root)
{
	return (elf->home && !access(elf->home, F_OK) ? find_debug_file(elf, elf->home) : NULL)
		       ?: find_debug_file(elf, root ?: "");
}

void hr_elf_hold_debug_file(struct hr_elf *elf)
{
	struct hr_elf_debug *debug =
		elf->home && !hr_elf_has_symtab(elf) ? hr_elf_debug_of(elf) : NULL;

	if (debug && !debug->sought_file && (debug->file = find_debug_file(elf, elf->home))) {
		debug->sought_file = true;
		hr_elf_rest(debug->file);
	}
}

struct hr_elf *hr_elf_debug_file(struct hr_elf *elf, const char *root)
{
	struct hr_elf_debug *debug = hr_elf_debug_of(elf);

	if (!debug || debug->sought_file)
		return debug ? debug->file : NULL;
	debug->sought_file = true;
	debug->file =
		hr_elf_find_debug_file(elf, root) ?: from_store(elf, &elf->stored_id, HR_ELF_DEBUG);
	/* The file may have been stripped since it was stored. */
	if (!debug->file && !hr_elf_has_symtab(elf))
		debug->file = if_useful(NULL, from_store(elf, &elf->stored_id, HR_ELF_PROGRAM));
	if (!debug->file)
		debug->file = if_useful(NULL, hr_elf_download(&elf->build_id, HR_ELF_DEBUG));
	return debug->file;
}

static const char *read_shared_link(const struct hr_elf *holder, struct hr_build_id *id)
{
	struct hr_cursor link = hr_elf_section_bytes(holder, ".gnu_debugaltlink");
	const char *name = hr_cursor_string(&link);

	*id = name ? hr_build_id_of(link.at, hr_cursor_left(&link)) : (struct hr_build_id){ 0 };
	return id->size ? name : NULL;
}

/* libdw would look for the shared file itself, but not below a root. */
static struct hr_elf *find_shared_file(const struct hr_elf *holder, const char *root)
{
	struct identity wanted = { 0 };
	const char *name = read_shared_link(holder, &wanted.build_id);
	struct hr_elf *file = name ? find_by_id(&wanted, root) : NULL;

	if (file || !name)
		return file;
	if (*name == '/')
		return TRY_PATH(&wanted, "%s%s", root, name);

	HR_AUTO_FREE char *real = realpath(holder->path, NULL);
	const char *inner = path_below(holder, root);

	return (real ? TRY_PATH(&wanted, "%.*s%s", directory_length(real), real, name) : NULL)
		       ?: TRY_PATH(&wanted, "%s%.*s%s", root, directory_length(inner), inner, name);
}

struct hr_elf *hr_elf_find_shared_file(const struct hr_elf *elf, const struct hr_elf *holder,
				       const char *root)
{
	return (elf->home ? find_shared_file(holder, elf->home) : NULL)
		       ?: find_shared_file(holder, root ?: "");
}

struct hr_elf *hr_elf_find_package(const struct hr_elf *elf, const char *root)
{
	root = root ?: "";
	return (elf->home ? open_path(hr_format("%s%s.dwp", elf->home, elf->path)) : NULL)
		       ?: open_path(hr_format("%s%s.dwp", root, path_below(elf, root)));
}

static Dwarf *begin_dwarf(struct hr_elf *holder)
{
	hr_elf_unpack_sections(holder);
	return dwarf_begin_elf(holder->handle, DWARF_C_READ, NULL);
}

static void attach_shared(struct hr_elf *elf, const struct hr_elf *holder, const char *root)
{
	struct hr_elf_debug *debug = elf->debug;
	struct hr_build_id id;

	if (!read_shared_link(holder, &id))
		return;
	debug->shared = hr_elf_find_shared_file(elf, holder, root)
				?: from_store(elf, &id, HR_ELF_DEBUG) ?: hr_elf_download(&id, HR_ELF_DEBUG);
	if (debug->shared && hr_elf_debug_of(debug->shared) &&
	    (debug->shared->debug->dwarf = begin_dwarf(debug->shared)))
		dwarf_setalt(debug->dwarf, debug->shared->debug->dwarf);
}

Dwarf *hr_elf_dwarf(struct hr_elf *elf, const char *root)
{
	struct hr_elf_debug *debug = hr_elf_debug_of(elf);

	if (!debug || debug->sought_dwarf)
		return debug ? debug->dwarf : NULL;
	debug->sought_dwarf = true;

	struct hr_elf *holder = has_dwarf(elf) ? elf : hr_elf_debug_file(elf, root);

	if (!holder || !has_dwarf(holder) || !(debug->dwarf = begin_dwarf(holder)))
		return NULL;
	attach_shared(elf, holder, root);

	/* A package has no build id, and the one beside the file may be from a later build. */
	HR_AUTO_ELF struct hr_elf *package =
		from_store(elf, &elf->stored_id, HR_ELF_PACKAGE) ?: hr_elf_find_package(elf, root);

	if (package)
		hr_elf_link_package(holder, debug->dwarf, package);
	return debug->dwarf;
}
