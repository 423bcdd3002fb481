#include "clangwrap/llvm_life.h"

#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

typedef void constructor(void);

/* From cmake/llvm_constructors.ld. A shared LLVM leaves the lists empty. */
extern constructor *const hr_llvm_linker_constructors[], *const hr_llvm_constructors[],
								 *const hr_llvm_constructors_end[];

static int advise_on_code(struct dl_phdr_info *object, size_t size HR_UNUSED, void *advice)
{
	uintptr_t page = getpagesize();

	if (*object->dlpi_name && !strstr(object->dlpi_name, "libLLVM") &&
	    !strstr(object->dlpi_name, "libclang"))
		return 0;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr;
	     segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
		uintptr_t start = object->dlpi_addr + segment->p_vaddr,
			  first = HR_ALIGN_UP(start, page);
		uintptr_t end = (start + segment->p_filesz) / page * page;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end)
			madvise((void *)first, end - first, *(int *)advice);
	}
	return 0;
}

static void call_each(constructor *const *each, constructor *const *end)
{
	while (each < end)
		(*each++)();
}

static void construct_linker(void)
{
	call_each(hr_llvm_linker_constructors, hr_llvm_constructors);
}

void hr_llvm_start_linker(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, construct_linker);
}

static void construct(void)
{
	/* Where the kernel can, it then caches the file in huge pages, which spares a sixth of a
	 * compile. */
	dl_iterate_phdr(advise_on_code, &(int){ MADV_HUGEPAGE });
	hr_llvm_start_linker();
	call_each(hr_llvm_constructors, hr_llvm_constructors_end);
}

void hr_llvm_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, construct);
}

void hr_llvm_rest(void)
{
	dl_iterate_phdr(advise_on_code, &(int){ MADV_NOHUGEPAGE });
	dl_iterate_phdr(advise_on_code, &(int){ MADV_DONTNEED });
}
