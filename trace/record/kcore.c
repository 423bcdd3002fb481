/* Copies the code of the running kernel, its modules and its BPF programs out of /proc/kcore. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/kallsyms.h"
#include "base/text.h"
#include "base/vec.h"
#include "trace/perfdata/appender.h"
#include "trace/record/output.h"

#define KCORE_PATH "/proc/kcore"

enum {
	BLOCK_BYTES = 64 << 10,
	/* kallsyms has no sizes, so this much is taken from each function's start on. */
	FUNCTION_BYTES = 256 << 10,
};

struct range {
	uint64_t start, end;
};

struct kcore {
	int fd;
	ElfW(Ehdr) header;
	ElfW(Phdr) * segments;
	struct range text;
	HR_VEC(struct range) ranges;
	HR_VEC(ElfW(Phdr)) pieces; /* whose offsets are still those in /proc/kcore */
	bool out_of_memory;
};

static void kcore_deinit(struct kcore *kcore)
{
	hr_close_ptr(&kcore->fd);
	free(kcore->segments);
	HR_VEC_DEINIT(&kcore->ranges);
	HR_VEC_DEINIT(&kcore->pieces);
}

static struct hr_error *open_kcore(int *fd)
{
	*fd = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);
	if (*fd >= 0)
		return NULL;
	if (errno == ENOENT)
		return hr_error_code(ENOENT,
				     "--kcore needs " KCORE_PATH ", which this kernel lacks "
				     "(CONFIG_PROC_KCORE); record without it");
	return hr_error_append(hr_error_errno(errno, "--kcore cannot read " KCORE_PATH),
			       "; it needs root, and a kernel that is not locked down");
}

struct hr_error *hr_kcore_check(void)
{
	HR_AUTO_CLOSE int fd = -1;

	return open_kcore(&fd);
}

static struct hr_error *read_segments(struct kcore *kcore)
{
	ssize_t size;

	HR_TRY(open_kcore(&kcore->fd));
	if (pread(kcore->fd, &kcore->header, sizeof(kcore->header), 0) != sizeof(kcore->header) ||
	    kcore->header.e_phentsize != sizeof(*kcore->segments))
		return hr_error_new(KCORE_PATH " is not of this program's ELF class");
	size = kcore->header.e_phnum * sizeof(*kcore->segments);
	kcore->segments = HR_OR_NOMEM(malloc(size));
	if (pread(kcore->fd, kcore->segments, size, kcore->header.e_phoff) != size)
		return hr_error_errno(errno, "cannot read " KCORE_PATH);
	return NULL;
}

/* A kernel without modules has no list of them, but perf wants the file. */
static struct hr_error *copy_list(const char *from, const char *to)
{
	HR_AUTO_CLOSE int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	HR_AUTO_FREE char *block = HR_OR_NOMEM(malloc(BLOCK_BYTES));
	int result = out < 0 ? errno : 0;
	HR_AUTO_CLOSE int in = open(from, O_RDONLY | O_CLOEXEC);
	ssize_t size;

	if (in < 0 && errno != ENOENT)
		result = errno;
	while (!result && in >= 0 && (size = read(in, block, BLOCK_BYTES)))
		result = size < 0 ? errno : hr_write_all(out, block, size);
	return result ? hr_error_errno(result, "--kcore cannot copy %s", from) : NULL;
}

static bool note_symbol(void *context, const struct hr_kallsym *symbol)
{
	struct kcore *kcore = context;
	struct range *range;

	if (!symbol->module && !strcmp(symbol->name, "_stext"))
		kcore->text.start = symbol->address;
	if (!symbol->module && !strcmp(symbol->name, "_etext"))
		kcore->text.end = symbol->address;
	if (!symbol->module || !hr_kallsym_is_code(symbol))
		return true;
	range = HR_VEC_ADD(&kcore->ranges);
	if (range)
		*range = (struct range){ symbol->address, symbol->address + FUNCTION_BYTES };
	kcore->out_of_memory = !range;
	return range;
}

static int compare_ranges(const void *a, const void *b)
{
	return HR_COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static struct hr_error *add_pieces(struct kcore *kcore, struct range range)
{
	uint64_t page = getpagesize();

	for (int i = 0; i < kcore->header.e_phnum; i++) {
		ElfW(Phdr) piece = kcore->segments[i];
		uint64_t start = HR_MAX(range.start / page * page, (uint64_t)piece.p_vaddr);
		uint64_t end = HR_MIN(HR_ALIGN_UP(range.end, page), piece.p_vaddr + piece.p_filesz);

		if (piece.p_type != PT_LOAD || start >= end)
			continue;
		piece.p_offset += start - piece.p_vaddr;
		piece.p_vaddr = start;
		piece.p_paddr = 0;
		piece.p_filesz = piece.p_memsz = end - start;
		HR_VEC_PUSH(&kcore->pieces, piece);
		/* On arm64, the kernel's image lies within another segment as well. */
		range.start = end;
	}
	return NULL;
}

static struct hr_error *choose_pieces(struct kcore *kcore, const char *kallsyms)
{
	struct range run;

	HR_TRY(hr_kallsyms_for_each(kallsyms, note_symbol, kcore));
	if (kcore->out_of_memory)
		return hr_error_nomem();
	if (!kcore->text.start || !kcore->text.end)
		return hr_error_new("--kcore needs the kernel's addresses, which " HR_KALLSYMS_PATH
				    " hides; set kernel.kptr_restrict to 0 or 1");
	HR_VEC_PUSH(&kcore->ranges, kcore->text);
	HR_VEC_SORT(&kcore->ranges, compare_ranges);
	run = kcore->ranges.items[0];
	HR_VEC_FOR_EACH(range, &kcore->ranges) {
		if (range->start > run.end + FUNCTION_BYTES) {
			HR_TRY(add_pieces(kcore, run));
			run.start = range->start;
		}
		run.end = HR_MAX(run.end, range->end);
	}
	return add_pieces(kcore, run);
}

static int copy_piece(int in, const ElfW(Phdr) * piece, int out, uint64_t offset)
{
	HR_AUTO_FREE char *block = malloc(BLOCK_BYTES);
	int result = block ? 0 : -ENOMEM;

	for (uint64_t done = 0; !result && done < piece->p_filesz;) {
		ssize_t size =
			pread(in, block, HR_MIN(piece->p_filesz - done, (uint64_t)BLOCK_BYTES),
			      piece->p_offset + done);

		if (size <= 0)
			return size ? -errno : -EIO;
		result = hr_pwrite_all(out, block, size, offset + done);
		done += size;
	}
	return result;
}

static int write_core(struct kcore *kcore, const char *path)
{
	HR_AUTO_CLOSE int out = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	size_t table_size = kcore->pieces.count * sizeof(*kcore->pieces.items);
	uint64_t offset = HR_ALIGN_UP(sizeof(kcore->header) + table_size, getpagesize());

	if (out < 0)
		return -errno;
	HR_VEC_FOR_EACH(piece, &kcore->pieces) {
		int result = copy_piece(kcore->fd, piece, out, offset);

		if (result)
			return result;
		piece->p_offset = offset;
		offset += piece->p_filesz;
	}
	kcore->header.e_phoff = sizeof(kcore->header);
	kcore->header.e_phnum = kcore->pieces.count;
	return hr_write_all(out, &kcore->header, sizeof(kcore->header))
		       ?: hr_write_all(out, kcore->pieces.items, table_size);
}

struct hr_error *hr_kcore_copy(const char *directory)
{
	HR_CLEANUP(kcore_deinit) struct kcore kcore = { .fd = -1 };
	HR_AUTO_FREE char *folder = HR_OR_NOMEM(hr_format("%s/kcore_dir", directory));
	HR_AUTO_FREE char *kallsyms = HR_OR_NOMEM(hr_format("%s/kallsyms", folder));
	HR_AUTO_FREE char *modules = HR_OR_NOMEM(hr_format("%s/modules", folder));
	HR_AUTO_FREE char *core = HR_OR_NOMEM(hr_format("%s/kcore", folder));
	int result;

	if (mkdir(folder, 0700))
		return hr_error_errno(errno, "cannot create kcore_dir");
	HR_TRY(read_segments(&kcore));
	HR_TRY(copy_list(HR_KALLSYMS_PATH, kallsyms));
	HR_TRY(copy_list(HR_MODULES_PATH, modules));
	HR_TRY(choose_pieces(&kcore, kallsyms));
	result = write_core(&kcore, core);
	return result ? hr_error_errno(result, "--kcore cannot copy the kernel's code") : NULL;
}
