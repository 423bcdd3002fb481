#include "trace/symbols/image.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "trace/symbols/elf_symbols.h"
#include "trace/symbols/state.h"

static const char missing[] = "the file is missing";

struct hr_error *hr_image_create(struct hr_machine *machine, enum hr_dso_kind kind,
				 const char *name, const char *short_name, struct hr_image **out)
{
	size_t size = strlen(name) + 1, short_size = short_name ? strlen(short_name) + 1 : 0;
	HR_AUTO_FREE struct hr_image *image =
		HR_OR_NOMEM(calloc(1, sizeof(*image) + size + short_size));
	char *copy = memcpy(image + 1, name, size);

	image->dso = (struct hr_dso){
		.kind = kind,
		.name = copy,
		.short_name =
			short_name ? memcpy(copy + size, short_name, short_size) : basename(copy),
		.name_length = size - 1,
		.in_kernel = kind >= HR_DSO_KERNEL,
	};
	image->symbols.demangle = !machine->options.no_demangle && !image->dso.in_kernel;
	HR_VEC_PUSH(&machine->images, image);
	*out = HR_TAKE(image);
	return NULL;
}

void hr_image_destroy(struct hr_image *image)
{
	hr_line_index_destroy(image->lines);
	hr_frame_rules_destroy(image->frame_rules);
	hr_symtab_deinit(&image->symbols);
	hr_elf_close(image->elf);
	free(image->path);
	free(image);
}

static bool has_no_file(const struct hr_mmap_record *mmap)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "[stack",
						"/SYSV",  "[heap]",    "[anon" };

	HR_ARRAY_FOR_EACH(prefix, prefixes)
		if (hr_skip_prefix(mmap->path, *prefix))
			return true;
	return mmap->flags & MAP_HUGETLB;
}

struct hr_error *hr_image_of_mapping(struct hr_machine *machine, const struct hr_mmap_record *mmap,
				     struct hr_image **out)
{
	struct hr_build_id id = hr_build_id_of(mmap->build_id, mmap->build_id_size);
	bool anonymous = has_no_file(mmap);
	enum hr_dso_kind kind = anonymous ? HR_DSO_ANONYMOUS : HR_DSO_FILE;
	uint64_t inode = anonymous || id.size ? 0 : mmap->inode;
	const char *name = mmap->path;
	char map_name[32];

	if (anonymous && (mmap->prot & PROT_EXEC)) {
		snprintf(map_name, sizeof(map_name), "/tmp/perf-%d.map", mmap->pid);
		name = map_name;
	} else if (!strcmp(name, "[vdso]")) {
		kind = HR_DSO_VDSO;
		/* A 32-bit process on a 64-bit kernel has another vdso, mapped low. */
		if (mmap->start <= UINT32_MAX && machine->arch == EM_X86_64)
			name = "[vdso32]";
	}

	uint64_t key = hr_hash_bytes(name, strlen(name)) ^ hr_hash_bytes(&id, sizeof(id)) ^ inode;
	struct hr_image *first = hr_table_get(&machine->images_by_key, key), *image;

	for (*out = first; *out; *out = (*out)->same_key)
		if ((*out)->inode == inode && hr_build_id_equal(&(*out)->build_id, &id) &&
		    !strcmp((*out)->dso.name, name))
			return NULL;
	HR_TRY(hr_image_create(machine, kind, name, NULL, &image));
	image->build_id = id;
	image->inode = inode;
	image->identity = anonymous;
	image->same_key = first;
	*out = image;
	return hr_table_put(&machine->images_by_key, key, image);
}

struct hr_build_id hr_image_build_id(const struct hr_machine *machine, const struct hr_image *image)
{
	const struct hr_listed_file *listed = hr_machine_listed_file(machine, image->dso.name);

	return image->build_id.size || !listed ? image->build_id : listed->id;
}

static bool runs_on(uint16_t arch, uint16_t file)
{
	return file == arch || (arch == EM_X86_64 && file == EM_386) ||
	       (arch == EM_AARCH64 && file == EM_ARM);
}

struct hr_elf *hr_image_try_file(const struct hr_machine *machine, const char *path,
				 const struct hr_build_id *id, const char **problem)
{
	HR_AUTO_FREE char *whole = path ? hr_format("%s%s", machine->options.symfs, path) : NULL;
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_AUTO_ERROR struct hr_error *error = whole ? hr_elf_open(whole, &elf) : NULL;

	if (error && error->code != ENOENT && error->code != ENOTDIR)
		*problem = error->code == ENOEXEC ? "it is not an ELF file" : "it cannot be read";
	if (!elf)
		return NULL;
	if (id->size && !hr_build_id_equal(id, &elf->build_id))
		*problem = "its build id differs from the recorded one";
	else if (!id->size && machine->arch_known && !runs_on(machine->arch, elf->machine))
		*problem = "it is for another architecture";
	else
		return HR_TAKE(elf);
	return NULL;
}

char *hr_image_cache_path(const struct hr_machine *machine, const struct hr_build_id *id,
			  const char *leaf)
{
	const char *home = *machine->options.symfs ? "" : secure_getenv("HOME");
	char text[HR_BUILD_ID_TEXT_SIZE];

	if (!home || id->size < 2)
		return NULL;
	hr_build_id_format(id, text);
	return hr_format("%s/.debug/.build-id/%.2s/%s/%s", home, text, text + 2, leaf);
}

/* With no build id to go by, another system's /usr/lib/libc.so.6 must not be taken for ours. */
static bool is_namesake(struct hr_machine *machine, const struct hr_image *image,
			const struct hr_elf *elf)
{
	static const char *const folders[] = { "/usr/", "/lib", "/bin/", "/sbin/", "/opt/" };

	if (machine->has_symfs || image->inode == elf->inode)
		return false;
	HR_ARRAY_FOR_EACH(folder, folders)
		if (hr_skip_prefix(elf->path, *folder))
			return hr_machine_is_foreign(machine);
	return false;
}

static struct hr_elf *open_vdso(struct hr_machine *machine, const struct hr_image *image,
				const struct hr_build_id *id)
{
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_AUTO_ERROR struct hr_error *error = hr_elf_open_vdso(&elf);

	if (error)
		return NULL;
	if (id->size ? !hr_build_id_equal(id, &elf->build_id)
		     : strcmp(image->dso.name, "[vdso]") || !hr_kernel_is_running(machine))
		return NULL;
	return HR_TAKE(elf);
}

/* A process in a container has its own files, which can be reached while it runs. */
static struct hr_elf *open_in_container(struct hr_machine *machine, const struct hr_image *image,
					const struct hr_build_id *id)
{
	const char *ignored;

	if (machine->has_symfs || image->pid <= 0 || (!id->size && !machine->options.live))
		return NULL;

	HR_AUTO_FREE char *path = hr_format("/proc/%d/root%s", image->pid, image->dso.name);

	return hr_image_try_file(machine, path, id, &ignored);
}

static struct hr_elf *open_file(struct hr_machine *machine, struct hr_image *image,
				const struct hr_build_id *id)
{
	const char *path = image->path ?: image->dso.name;
	HR_AUTO_FREE char *below = hr_format("%s%s", *path == '/' ? "" : "/", path);
	HR_AUTO_ELF struct hr_elf *elf = hr_image_try_file(
		machine, *machine->options.symfs ? below : path, id, &image->problem);

	if (machine->options.live && !id->size && (!elf || elf->inode != image->inode))
		return open_in_container(machine, image, id) ?: HR_TAKE(elf);
	if (elf && !id->size && is_namesake(machine, image, elf)) {
		image->problem = "the recording is from another system and has no build id for it";
		return NULL;
	}
	return HR_TAKE(elf);
}

/* A recording from elsewhere lacks dozens of files, so only the first gets a warning. */
static void explain(struct hr_machine *machine, const struct hr_image *image)
{
	const char *path = image->path ?: image->dso.name;
	bool is_missing = image->problem == missing;

	if (!strcmp(image->problem, "it is not an ELF file") ||
	    (is_missing && (machine->told_of_missing_file || *path != '/'))) {
		hr_debug(machine->options.log, "no symbols for %s: %s", image->dso.name,
			 image->problem);
		return;
	}
	machine->told_of_missing_file |= is_missing;
	hr_warn(machine->options.log,
		"no symbols for %s%s: %s%s; give a folder with the recorded files as --symfs",
		machine->options.symfs, path, image->problem,
		is_missing ? " (-v names any others)" : "");
}

static void load(struct hr_machine *machine, struct hr_image *image)
{
	struct hr_build_id id = hr_image_build_id(machine, image);
	bool is_vdso = image->dso.kind == HR_DSO_VDSO;
	HR_AUTO_FREE char *cached = hr_image_cache_path(machine, &id, is_vdso ? "vdso" : "elf");
	const char *ignored;

	if (image->dso.kind == HR_DSO_ANONYMOUS || image->dso.kind == HR_DSO_SCRIPT) {
		image->problem = "no file holds this code";
		return;
	}
	image->problem = missing;
	image->elf = (is_vdso ? open_vdso(machine, image, &id) : NULL)
			     ?: open_file(machine, image, &id) ?: open_in_container(machine, image, &id)
			     ?: hr_image_try_file(machine, cached, &id, &ignored);
	if (image->elf)
		image->problem = NULL;
	else
		explain(machine, image);
}

struct hr_elf *hr_image_load(struct hr_machine *machine, struct hr_image *image)
{
	HR_ONCE(machine, image->loaded, load(machine, image));
	return image->elf;
}

static FILE *open_regular(const char *root, const char *path)
{
	HR_AUTO_FREE char *whole = hr_format("%s%s", root, path);
	struct stat status;

	return whole && !stat(whole, &status) && S_ISREG(status.st_mode) ? fopen(whole, "re")
									 : NULL;
}

/* Each line is "START SIZE NAME". */
static struct hr_error *load_perf_map(struct hr_machine *machine, struct hr_image *image)
{
	const char *root = machine->options.symfs;
	HR_AUTO_FCLOSE FILE *file = *root ? open_regular(root, image->dso.name) : NULL;
	HR_AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!file && (file = open_regular("", image->dso.name)) && !machine->has_symfs &&
	    hr_machine_is_foreign(machine))
		return NULL;
	while (file && getline(&line, &capacity, file) > 0) {
		struct hr_symtab_item item = { .binding = STB_GLOBAL };
		char *at;

		item.start = strtoull(line, &at, 16);
		item.size = strtoull(at, &at, 16);
		if (!item.size || *at++ != ' ')
			continue;
		at[strcspn(at, "\r\n")] = '\0';
		item.name = HR_OR_NOMEM(hr_symtab_keep(&image->symbols, at));
		HR_TRY(hr_symtab_add(&image->symbols, &item));
	}
	return NULL;
}

static void load_symbols(struct hr_machine *machine, struct hr_image *image)
{
	struct hr_error *error = NULL;

	if (image->dso.kind == HR_DSO_ANONYMOUS) {
		image->symbols.demangle = false;
		image->symbols.last_wins = true;
		if (hr_skip_prefix(image->dso.name, "/tmp/perf-"))
			error = load_perf_map(machine, image);
		hr_symtab_finish(&image->symbols);
	} else if (hr_image_load(machine, image)) {
		error = hr_symtab_load_elf(&image->symbols, image->elf, machine->options.symfs);
	}
	hr_machine_warn(machine, error);
}

struct hr_symtab *hr_image_symbols(struct hr_machine *machine, struct hr_image *image)
{
	HR_ONCE(machine, image->has_symbols, load_symbols(machine, image));
	return &image->symbols;
}

bool hr_image_refresh(struct hr_machine *machine, struct hr_image *image)
{
	struct hr_image *keeper;
	struct stat status;

	if (image->dso.kind != HR_DSO_ANONYMOUS || stat(image->dso.name, &status) ||
	    (uint64_t)status.st_size == image->map_size)
		return false;
	image->map_size = status.st_size;
	/* Names already handed out must last. */
	if (hr_machine_warn(machine, hr_image_create(machine, HR_DSO_ANONYMOUS, "", NULL, &keeper)))
		return false;
	keeper->symbols = image->symbols;
	image->symbols = (struct hr_symtab){ 0 };
	image->has_symbols = false;
	return true;
}
