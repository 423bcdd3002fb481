#include "base/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/elf_internal.h"

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static struct hr_error *not_elf(const char *path)
{
	return hr_error_code(ENOEXEC, "%s is not an ELF file", path);
}

/* What perf inject writes for JITted code has sections and no program headers. */
static struct hr_error *read_text_section(struct hr_elf *elf)
{
	GElf_Shdr text;

	if (elf->type == ET_REL || !hr_elf_section(elf, ".text", &text) ||
	    text.sh_offset > elf->size || text.sh_size > elf->size - text.sh_offset)
		return NULL;
	elf->segments = HR_OR_NOMEM(malloc(sizeof(*elf->segments)));
	elf->segments[elf->segment_count++] = (struct hr_elf_segment){
		text.sh_addr, text.sh_offset, text.sh_size, text.sh_size, true,
	};
	return NULL;
}

static struct hr_error *read_segments(struct hr_elf *elf)
{
	size_t count;

	if (elf_getphdrnum(elf->handle, &count) || !count || count > elf->size / sizeof(Elf32_Phdr))
		return read_text_section(elf);
	elf->segments = HR_OR_NOMEM(calloc(count, sizeof(*elf->segments)));
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(elf->handle, i, &header) || header.p_type != PT_LOAD)
			continue;
		uint64_t left = header.p_offset < elf->size ? elf->size - header.p_offset : 0;

		elf->segments[elf->segment_count++] = (struct hr_elf_segment){
			.address = header.p_vaddr,
			.offset = header.p_offset,
			.file_size = HR_MIN(header.p_filesz, left),
			.memory_size = header.p_memsz,
			.executable = header.p_flags & PF_X,
		};
	}
	return NULL;
}

static bool take_build_id(struct hr_elf *elf, const Elf_Data *notes)
{
	return notes && notes->d_buf &&
	       hr_build_id_from_notes(notes->d_buf, notes->d_size, &elf->build_id);
}

/* libdw's function for this would bring xz and bzip2 into every stand-alone tool. */
static void read_build_id(struct hr_elf *elf)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(elf->handle, at));) {
		if (gelf_getshdr(at, &section) && section.sh_type == SHT_NOTE &&
		    take_build_id(elf, elf_getdata(at, NULL)))
			return;
	}
	for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
		if (segment.p_type == PT_NOTE &&
		    take_build_id(elf, elf_getdata_rawchunk(elf->handle, segment.p_offset,
							    segment.p_filesz, ELF_T_NHDR)))
			return;
	}
}

/* Takes the mapping over. It is writable because libelf unpacks compressed sections in place. */
static struct hr_error *adopt(const char *path, void *image, size_t size, struct hr_elf **out)
{
	HR_AUTO_ELF struct hr_elf *elf = calloc(1, sizeof(*elf));
	GElf_Ehdr header;

	if (!elf) {
		munmap(image, size);
		return hr_error_nomem();
	}
	elf->image = image;
	elf->size = size;
	elf->path = HR_OR_NOMEM(strdup(path));
	elf_version(EV_CURRENT);
	elf->handle = elf_memory(image, size);
	if (!elf->handle || elf_kind(elf->handle) != ELF_K_ELF ||
	    !gelf_getehdr(elf->handle, &header))
		return not_elf(path);
	elf->machine = header.e_machine;
	elf->type = header.e_type;
	elf->is_64 = header.e_ident[EI_CLASS] == ELFCLASS64;
	HR_TRY(read_segments(elf));
	read_build_id(elf);
	*out = HR_TAKE(elf);
	return NULL;
}

struct hr_error *hr_elf_open_fd(int fd, const char *name, struct hr_elf **elf)
{
	struct stat status;
	long generation = 0;

	if (fstat(fd, &status) || status.st_size < (off_t)sizeof(Elf32_Ehdr))
		return not_elf(name);

	void *image = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_NORESERVE, fd, 0);

	if (image == MAP_FAILED)
		return hr_error_errno(errno, "cannot read %s", name);
	HR_TRY(adopt(name, image, status.st_size, elf));
	(*elf)->device = status.st_dev;
	(*elf)->inode = status.st_ino;
	(*elf)->modified = nanoseconds(status.st_mtim);
	(*elf)->generation = ioctl(fd, FS_IOC_GETVERSION, &generation) ? 0 : generation;
	/*
	 * Only the ctime cannot be set back. But deleting a file moves it too, and so does perf's
	 * linking a file that has a build id into its cache.
	 */
	(*elf)->changed = nanoseconds(status.st_nlink && !(*elf)->build_id.size ? status.st_ctim
										: status.st_mtim);
	return NULL;
}

struct hr_error *hr_elf_open(const char *path, struct hr_elf **elf)
{
	struct stat status;

	/* A recording can name anything, and merely opening a device or a FIFO has effects. */
	if (stat(path, &status))
		return hr_error_errno(errno, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return not_elf(path);

	HR_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? hr_error_errno(errno, "cannot open %s", path)
		      : hr_elf_open_fd(fd, path, elf);
}

struct hr_error *hr_elf_open_memory(const char *name, const void *image, size_t size,
				    struct hr_elf **elf)
{
	if (size < sizeof(Elf32_Ehdr))
		return not_elf(name);

	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		return hr_error_nomem();
	return adopt(name, memcpy(copy, image, size), size, elf);
}

struct hr_error *hr_elf_open_vdso(struct hr_elf **elf)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return hr_error_code(ENOENT, "this process has no vdso");
	/* The section headers come last. */
	return hr_elf_open_memory("[vdso]", header,
				  header->e_shoff + header->e_shnum * header->e_shentsize, elf);
}

void hr_elf_close(struct hr_elf *elf)
{
	if (!elf)
		return;
	hr_elf_debug_destroy(elf->debug);
	elf_end(elf->handle);
	munmap((void *)elf->image, elf->size);
	free(elf->segments);
	free(elf->path);
	free(elf->home);
	free(elf);
}

bool hr_elf_is_stale(const struct hr_elf *elf)
{
	uintptr_t start = (uintptr_t)elf->image;
	struct stat status;
	char mapped[64];

	snprintf(mapped, sizeof(mapped), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start,
		 start + HR_ALIGN_UP(elf->size, getpagesize()));
	return elf->inode && (!stat(mapped, &status) || !stat(elf->path, &status)) &&
	       status.st_ino == elf->inode && nanoseconds(status.st_mtim) != elf->modified;
}

void hr_elf_rest(const struct hr_elf *elf)
{
	if (elf->inode)
		madvise((void *)elf->image, elf->size, MADV_DONTNEED);
}

bool hr_elf_read_build_id(const char *path, struct hr_build_id *id)
{
	HR_AUTO_ELF struct hr_elf *elf = NULL;
	HR_AUTO_ERROR struct hr_error *error = hr_elf_open(path, &elf);

	*id = error ? (struct hr_build_id){ 0 } : elf->build_id;
	return id->size;
}

const struct hr_elf_segment *hr_elf_segment_at_offset(const struct hr_elf *elf, uint64_t offset)
{
	for (size_t i = 0; i < elf->segment_count; i++)
		if (offset - elf->segments[i].offset < elf->segments[i].file_size)
			return &elf->segments[i];
	return NULL;
}

const struct hr_elf_segment *hr_elf_segment_at_address(const struct hr_elf *elf, uint64_t address)
{
	for (size_t i = 0; i < elf->segment_count; i++)
		if (address - elf->segments[i].address < elf->segments[i].file_size)
			return &elf->segments[i];
	return NULL;
}

bool hr_elf_offset_to_address(const struct hr_elf *elf, uint64_t offset, uint64_t *address)
{
	const struct hr_elf_segment *segment = hr_elf_segment_at_offset(elf, offset);

	if (segment)
		*address = offset - segment->offset + segment->address;
	return segment;
}

bool hr_elf_address_to_offset(const struct hr_elf *elf, uint64_t address, uint64_t *offset)
{
	const struct hr_elf_segment *segment = hr_elf_segment_at_address(elf, address);

	if (segment)
		*offset = address - segment->address + segment->offset;
	return segment;
}

static const char *section_name(const struct hr_elf *elf, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (!elf_getshdrstrndx(elf->handle, &names))
		name = elf_strptr(elf->handle, names, header->sh_name);
	return name ?: "";
}

Elf_Scn *hr_elf_section(const struct hr_elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	header = header ?: &unwanted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, header) && !strcmp(section_name(elf, header), name))
			return section;
	return NULL;
}

struct hr_cursor hr_elf_section_bytes(const struct hr_elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = hr_elf_section(elf, name, &header);
	bool is_plain =
		section && (!(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) > 0);
	const Elf_Data *data = is_plain ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ? hr_cursor_of(data->d_buf, data->d_size) : hr_cursor_of("", 0);
}

static Elf_Data *data_of_type(const struct hr_elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

bool hr_elf_has_symtab(const struct hr_elf *elf)
{
	GElf_Shdr header;

	return data_of_type(elf, SHT_SYMTAB, &header);
}

/* Arm and RISC-V mark runs of code and data with "$x", "$d.1" and the like. */
static bool is_mapping_symbol(const struct hr_elf *elf, const char *name)
{
	if (elf->machine != EM_ARM && elf->machine != EM_AARCH64 && elf->machine != EM_RISCV)
		return false;
	return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

/* Most symbols lie in the same section as the one before. */
struct known_section {
	size_t index;
	GElf_Shdr header;
	const char *name; /* NULL until one is known */
};

static bool learn_section(const struct hr_elf *elf, size_t index, struct known_section *known)
{
	if (!known->name || known->index != index) {
		known->index = index;
		known->name = gelf_getshdr(elf_getscn(elf->handle, index), &known->header)
				      ? section_name(elf, &known->header)
				      : NULL;
	}
	return known->name;
}

static bool describe_symbol(const struct hr_elf *elf, size_t names, const GElf_Sym *raw,
			    const struct known_section *section, struct hr_elf_symbol *symbol)
{
	uint8_t type = GELF_ST_TYPE(raw->st_info);
	const char *name = elf_strptr(elf->handle, names, raw->st_name);

	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE)
		return false;
	if (!name || !*name || is_mapping_symbol(elf, name) ||
	    !(section->header.sh_flags & SHF_ALLOC))
		return false;
	*symbol = (struct hr_elf_symbol){
		.name = name,
		.section = section->name,
		.address = raw->st_value & ~(uint64_t)(elf->machine == EM_ARM && type == STT_FUNC),
		.size = raw->st_size,
		.section_end = section->header.sh_addr + section->header.sh_size,
		.type = type,
		.binding = GELF_ST_BIND(raw->st_info),
		.visibility = GELF_ST_VISIBILITY(raw->st_other),
		.executable = section->header.sh_flags & SHF_EXECINSTR,
	};
	return true;
}

typedef HR_VEC(const char *) version_names;

/* Lists the versions that the file defines, by their numbers. The first two stand for none. */
static struct hr_error *read_version_names(const struct hr_elf *elf, version_names *names)
{
	GElf_Shdr header;
	Elf_Data *definitions = data_of_type(elf, SHT_GNU_verdef, &header);
	GElf_Verdef version = { .vd_next = 1 };
	GElf_Verdaux first;

	for (size_t at = 0;
	     version.vd_next && at < elf->size && gelf_getverdef(definitions, at, &version);
	     at += version.vd_next) {
		while (names->count <= version.vd_ndx)
			HR_VEC_PUSH(names, NULL);
		if (version.vd_ndx > 1 && gelf_getverdaux(definitions, at + version.vd_aux, &first))
			names->items[version.vd_ndx] =
				elf_strptr(elf->handle, header.sh_link, first.vda_name);
	}
	return NULL;
}

static void set_version(struct hr_elf_symbol *symbol, uint32_t table, GElf_Versym number,
			const version_names *names)
{
	const char *mark = table == SHT_SYMTAB ? strchr(symbol->name, '@') : NULL;

	symbol->is_old_version = mark ? mark[1] != '@' : number & 0x8000;
	number &= 0x7fff;
	if (mark)
		symbol->version = mark + strspn(mark, "@");
	else if (number < names->count)
		symbol->version = names->items[number];
}

enum {
	NAMES_AHEAD = 24
};

/* Symbols are not in the order of their names, so each name would miss the CPU's cache. */
static const char *name_ahead(const Elf_Data *symbols, size_t at, const Elf_Data *strings)
{
	Elf32_Word name; /* a symbol of either class starts with it */

	if (!strings || !strings->d_buf || at + sizeof(name) > symbols->d_size)
		return NULL;
	memcpy(&name, (const char *)symbols->d_buf + at, sizeof(name));
	return name < strings->d_size ? (const char *)strings->d_buf + name : NULL;
}

struct hr_error *hr_elf_for_each_symbol(const struct hr_elf *elf, uint32_t table,
					hr_elf_symbol_visitor *visit, void *context)
{
	GElf_Shdr header, other;
	Elf_Data *symbols = data_of_type(elf, table, &header);
	Elf_Data *versions = table == SHT_DYNSYM ? data_of_type(elf, SHT_GNU_versym, &other) : NULL;
	Elf_Data *indices =
		table == SHT_SYMTAB ? data_of_type(elf, SHT_SYMTAB_SHNDX, &other) : NULL;
	Elf_Data *strings =
		symbols ? elf_getdata(elf_getscn(elf->handle, header.sh_link), NULL) : NULL;
	size_t size = gelf_fsize(elf->handle, ELF_T_SYM, 1, EV_CURRENT);
	struct known_section section = { 0 };
	Elf32_Word large_index = 0;
	HR_AUTO_VEC version_names names = { 0 };
	GElf_Sym raw;

	if (versions)
		HR_TRY(read_version_names(elf, &names));
	for (int i = 1; symbols && gelf_getsymshndx(symbols, indices, i, &raw, &large_index); i++) {
		bool is_large = raw.st_shndx == SHN_XINDEX;
		struct hr_elf_symbol symbol;
		GElf_Versym version = 0;

		__builtin_prefetch(name_ahead(symbols, (i + NAMES_AHEAD) * size, strings));
		if ((raw.st_shndx >= SHN_LORESERVE && !is_large) ||
		    !learn_section(elf, is_large ? large_index : raw.st_shndx, &section) ||
		    !describe_symbol(elf, header.sh_link, &raw, &section, &symbol))
			continue;
		gelf_getversym(versions, i, &version);
		set_version(&symbol, table, version, &names);
		HR_TRY(visit(context, &symbol));
	}
	return NULL;
}
