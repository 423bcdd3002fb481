/* Single-steps a static x86-64 program, for the path that it really takes. */
#pragma once

#include "base/vec.h"

/*
 * Code that the program runs in these pages is reported as the kernel's: the first stands for a BPF
 * program, and the second for text that gets patched.
 */
#define PATH_PAGES 0x70000000ull
#define PATH_KERNEL_PAGES 0xffffffffc0000000ull
enum {
	PATH_PAGE_SIZE = 4096,
	PATH_CODE_SIZE = 128,
};

enum path_kind {
	PATH_PLAIN, /* also a direct jump */
	PATH_CONDITIONAL,
	PATH_CALL,
	PATH_INDIRECT_CALL,
	PATH_INDIRECT_JUMP,
	PATH_RETURN,
	PATH_SYSCALL,
};

struct path_step {
	uint64_t ip;
	uint8_t kind, size;
	uint8_t new_code; /* one more than an index of `codes` that holds from here on; or zero */
};

struct path_code {
	unsigned int page;
	uint8_t bytes[PATH_CODE_SIZE];
};

struct path_mapping {
	uint64_t start, end, offset;
	char name[512];
};

struct path {
	HR_VEC(struct path_step) steps;
	HR_VEC(struct path_code) codes;
	HR_VEC(struct path_mapping) mappings;
};

/* The program has one thread, gets no signal and ends in a system call. */
HR_MUST_USE struct hr_error *path_trace(struct path *path, char **argv);
