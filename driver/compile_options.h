/* The flags that say how to compile a script, which all commands that take a script share. */
#pragma once

#include "driver/options.h"
#include "jit/source.h"

/* Starts the flag that gives one of a script's options its value. */
#define HR_OPTION_FLAG "-D__hookrec_option_"

/* Zeroed is the default. */
struct hr_compile_options {
	HR_VEC(char *) flags;
	const char *btf_path;
	bool marks;		      /* as in hr_source_options */
	bool is_quiet;		      /* the warnings have been shown */
	HR_VEC(const char *) scripts; /* of the commands that take them as operands */
	HR_VEC(const char *) linked;
	struct hr_project project;	     /* but for its files, which are `linked` */
	struct hr_editor *editor;	     /* to fill in, or NULL */
	const struct hr_object_store *store; /* or NULL */
};

/* Both are for a struct hr_compile_options. A stand-alone tool has only the second. */
extern const struct hr_option hr_compiler_flags[], hr_btf_option[];

/* A row for -E, at a struct hr_compile_options. */
hr_option_handler hr_option_code;
#define HR_CODE_OPTION(place) { NULL, 'E', "CODE", hr_option_code, place, "a script, as text" }

/* Gives an OPTION its value while compiling, as one that stands in a section's name needs. */
HR_MUST_USE struct hr_error *hr_compile_set_option(struct hr_compile_options *options,
						   const char *name, const char *value);

/* Adds a file, a pipe or a tool to `scripts`; with `tests`, a tool's name means its tests. */
HR_MUST_USE struct hr_error *hr_compile_add_script(struct hr_compile_options *options,
						   const char *word, bool tests);
/* The same for each operand. It is an error if there is no script then. */
HR_MUST_USE struct hr_error *hr_compile_add_scripts(struct hr_compile_options *options,
						    char **operands, bool tests);
void hr_compile_options_deinit(struct hr_compile_options *options);

/* It points into `options`. */
struct hr_source_options hr_compile_source_options(const struct hr_compile_options *options);
HR_MUST_USE struct hr_error *hr_compile_script(const struct hr_compile_options *options,
					       const char *path, struct hr_script **script);
