#include "clangwrap/llvm_start.h"

#include <pthread.h>

typedef void constructor(void);

/* From cmake/llvm_constructors.ld. A shared LLVM leaves the list empty. */
extern constructor *const hr_llvm_constructors[], *const hr_llvm_constructors_end[];

static void construct(void)
{
	for (constructor *const *each = hr_llvm_constructors; each < hr_llvm_constructors_end;
	     each++)
		(*each)();
}

void hr_llvm_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, construct);
}
