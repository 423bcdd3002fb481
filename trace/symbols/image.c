#include "trace/symbols/image.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "trace/symbols/elf_symbols.h"
#include "trace/symbols/generated.h"
#include "trace/symbols/state.h"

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
	/* In a long run, a file may be written over after its names were handed out. */
	image->symbols.copies_names = machine->options.live && kind == HR_DSO_FILE;
	HR_VEC_PUSH(&machine->images, image);
	*out = HR_TAKE(image);
	return NULL;
}

void hr_image_destroy(struct hr_image *image)
{
	hr_line_index_destroy(image->lines);
	hr_frame_rules_destroy(image->frame_rules);
	hr_generated_destroy(image->generated);
	hr_symtab_deinit(&image->symbols);
	hr_elf_close(image->elf);
	hr_elf_close(image->held);
	free(image->path);
	free(image);
}

bool hr_mapping_has_no_file(const struct hr_mmap_record *mmap)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "[stack",
						"/SYSV",  "[heap]",    "[anon" };

	HR_ARRAY_FOR_EACH(prefix, prefixes)
		if (hr_skip_prefix(mmap->path, *prefix))
			return true;
	return mmap->flags & MAP_HUGETLB;
}

bool hr_mapping_may_be_generated(const struct hr_mmap_record *mmap)
{
	if (!(mmap->prot & PROT_EXEC) || mmap->build_id_size)
		return false;
	return hr_mapping_has_no_file(mmap) || hr_skip_prefix(mmap->path, "/memfd:") ||
	       (mmap->flags & MAP_SHARED);
}

/* Finds or makes the image that has this name and the identity of `like`. */
static struct hr_error *intern(struct hr_machine *machine, const char *name,
			       const struct hr_image *like, struct hr_image **out)
{
	uint64_t key = hr_hash_bytes(name, strlen(name)) ^ like->inode ^ (uintptr_t)like->stand_in ^
		       hr_hash_bytes(&like->build_id, sizeof(like->build_id));
	struct hr_image *first = hr_table_get(&machine->images_by_key, key), *image;

	for (image = first; (*out = image); image = image->same_key)
		if (image->inode == like->inode && image->generation == like->generation &&
		    image->stand_in == like->stand_in && image->stamp == like->stamp &&
		    hr_build_id_equal(&image->build_id, &like->build_id) &&
		    hr_build_id_equal(&image->content_id, &like->content_id) &&
		    !strcmp(image->dso.name, name))
			return NULL;
	HR_TRY(hr_image_create(machine, like->dso.kind, name, NULL, &image));
	image->build_id = like->build_id;
	image->content_id = like->content_id;
	image->inode = like->inode;
	image->generation = like->generation;
	image->stamp = like->stamp;
	image->stand_in = like->stand_in;
	image->identity = like->dso.kind == HR_DSO_ANONYMOUS;
	image->same_key = first;
	*out = image;
	return hr_table_put(&machine->images_by_key, key, image);
}

struct hr_error *hr_image_of_generated(struct hr_machine *machine, int32_t pid,
				       struct hr_image **out)
{
	char name[32];

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", pid);
	HR_TRY(intern(machine, name, &(struct hr_image){ .dso.kind = HR_DSO_ANONYMOUS }, out));
	return hr_generated_note(machine, *out, pid);
}

/* During a run, a file without a build id may be written over and run again. */
static int64_t stamp_of(const struct hr_mmap_record *mmap)
{
	struct stat status;

	return !stat(mmap->path, &status) && status.st_ino == mmap->inode
		       ? status.st_mtim.tv_sec * 1000000000ll + status.st_mtim.tv_nsec
		       : 0;
}

struct hr_error *hr_image_of_mapping(struct hr_machine *machine, const struct hr_mmap_record *mmap,
				     uint64_t time, struct hr_image **out)
{
	struct hr_image like = { .build_id = hr_build_id_of(mmap->build_id, mmap->build_id_size) };
	const char *name = mmap->path;

	if (hr_mapping_has_no_file(mmap)) {
		like.dso.kind = HR_DSO_ANONYMOUS;
		return mmap->prot & PROT_EXEC ? hr_image_of_generated(machine, mmap->pid, out)
					      : intern(machine, name, &like, out);
	}
	if (!strcmp(name, "[vdso]")) {
		like.dso.kind = HR_DSO_VDSO;
		/* A 32-bit process on a 64-bit kernel has another vdso, mapped low. */
		if (mmap->start <= UINT32_MAX && machine->arch == EM_X86_64)
			name = "[vdso32]";
	}
	if (!like.build_id.size) {
		struct hr_kept_version version =
			hr_kept_version(&machine->kept, name, mmap->inode, time);

		*(version.is_build_id ? &like.build_id : &like.content_id) = version.id;
		like.inode = mmap->inode;
		like.generation = mmap->generation;
		like.stamp = machine->options.live ? stamp_of(mmap) : 0;
	}
	if (hr_mapping_may_be_generated(mmap))
		HR_TRY(hr_image_of_generated(machine, mmap->pid, &like.stand_in));
	HR_TRY(intern(machine, name, &like, out));
	(*out)->mapped.pid = mmap->pid;
	(*out)->mapped.start = mmap->start;
	(*out)->mapped.end = mmap->start + mmap->size;
	(*out)->mapped_by =
		machine->options.live ? (int64_t)hr_clock_ns(CLOCK_REALTIME) : machine->ended;
	if (machine->options.live && (mmap->prot & PROT_EXEC))
		hr_image_hold(machine, *out);
	return NULL;
}

static void load_symbols(struct hr_machine *machine, struct hr_image *image)
{
	if (machine->options.live)
		hr_image_recheck(machine, image);
	if (hr_image_load(machine, image))
		hr_machine_warn(machine, hr_symtab_load_elf(&image->symbols, image->elf,
							    machine->options.symfs));
}

void hr_image_read_symbols(struct hr_machine *machine, struct hr_image *image)
{
	HR_ONCE(machine, image->has_symbols, load_symbols(machine, image));
}

struct hr_symtab *hr_image_symbols(struct hr_machine *machine, struct hr_image *image)
{
	hr_image_read_symbols(machine, image);
	hr_symtab_finish(&image->symbols);
	return &image->symbols;
}
