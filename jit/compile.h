/* Compiles a script into its two objects, for running here and for `hookrec build`. */
#pragma once

#include "base/buf.h"
#include "jit/probe_pass.h"

struct hr_objects {
	struct hr_buf bpf;    /* empty without programs and maps */
	struct hr_buf native; /* empty without hooks */
	struct hr_probed_files probed;
	bool is_debugged;
};

/* `path` is a .c file, or a BPF object, which is taken as it is. */
HR_MUST_USE struct hr_error *hr_objects_init(struct hr_objects *objects, const char *path,
					     const struct hr_source_options *options);
/* Also after a failure. */
void hr_objects_deinit(struct hr_objects *objects);

/* Those of a script from hr_source_open(). */
const struct hr_objects *hr_source_objects(const struct hr_script *script);

/* The address of something that native code may use; `options` is a struct hr_source_options. */
void *hr_resolve_native(void *options, const char *name);
