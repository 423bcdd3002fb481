/* The compiler pass that gives probe programs their arguments. */
#pragma once

#include "base/buf.h"
#include "clangwrap/pass.h"
#include "jit/source.h"

/* What the code owes to the probed files. */
struct hr_probed_files {
	struct hr_buf states; /* each file's name and then its state, with a NUL after both */
	bool are_not_all;     /* it rests on more, such as the kernel's modules */
};

/* Whether each name still leads to the same file, with the same debug file. */
bool hr_probed_files_are_same(const struct hr_buf *states);

struct hr_probe_pass {
	const struct hr_source_options *options;
	struct hr_probed_files *files; /* to fill in */
};

/*
 * Finds the sites of each probe section, notes them in the BPF object and generates the code that
 * fetches the arguments. It should run before other passes. `setup` must outlive the compilation.
 */
struct hr_pass hr_probe_pass(struct hr_probe_pass *setup);
