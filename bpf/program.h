/* The inside of an hr_object, which the files of bpf/ share. */
#pragma once

#include "bpf/object.h"
#include "bpf/rewrite/bytecode.h"
#include "bpf/rewrite/stand_ins.h"
#include "bpf/section.h"

/* The most that any kernel takes. Only the pages that the verifier writes cost anything. */
#define HR_VERIFIER_LOG_SIZE (UINT32_MAX >> 8)

/* Where a program runs, if the run has a target. */
enum hr_program_scope {
	HR_SCOPE_SECTION, /* SEC(): wherever its event fires */
	HR_SCOPE_ON,
	HR_SCOPE_ON_ALL,
};

/* How much of a function's rewriting is left out, since the kernel would not take it. */
enum hr_restraint {
	HR_REWRITE_ALL,
	HR_WITHOUT_PRINTK,
	HR_WITHOUT_LOSSES,
	HR_AS_COMPILED,
	HR_AS_COMPILED_BUT_MUTE, /* for a trial: loading bpf_printk switches a global event on */
};

/* How much of a path is recorded, since the kernel would not take more. */
enum hr_path_detail {
	HR_PATH_WHOLE,
	HR_PATH_UNTIMED,
	HR_PATH_UNTRACED,
};

struct hr_function_limits {
	enum hr_restraint restraint;
	enum hr_path_detail path_detail;
	bool keeps_printk; /* one of its calls cannot be replaced, whatever the restraint */
};

struct hr_program {
	const struct hr_bpf_function *function;
	hr_bpf_functions reach; /* itself first */
	struct hr_program_section section;
	enum hr_program_scope scope;
	struct bpf_program *bpf;
	bool is_dispensable; /* ON("?..."): it is left out if its place cannot be had */
	bool is_left_out;
	bool is_moved; /* `section` is not the one that it lies in */
	bool returns_only_zero;
	char *log; /* the verifier's */
	struct hr_program_verdict verdict;
};

struct hr_object {
	const struct hr_script *script;
	struct hr_object_options options;
	struct hr_bytecode bytecode;
	struct hr_function_limits *limits; /* for each function */
	struct hr_buf edited;		   /* what libbpf reads, if it differs from the bytecode */
	struct bpf_object *bpf;
	struct bpf_object *refused; /* the first, if `bpf` has taken its place */
	HR_VEC(struct hr_program) programs;
	struct hr_stand_ins stand_ins;
	int core_types;		    /* a file of the kernel types that it names, or -1 */
	int gate;		    /* a map that gated programs test before all else, or -1 */
	uint32_t first_site;	    /* of its paths; 0 until it has one */
	struct hr_target *feedback; /* the threads whose events printing programs leave out */
};

/* Whether the kernel takes the program's result for "record this event". */
static inline bool hr_program_filters_samples(const struct hr_program *program)
{
	return program->section.type == BPF_PROG_TYPE_TRACEPOINT || program->section.perf_dialect;
}

static inline struct hr_function_limits *hr_limits_of(const struct hr_object *object,
						      const struct hr_bpf_function *function)
{
	return &object->limits[function - object->bytecode.functions.items];
}

/* Puts "FILE:LINE: program 'NAME'" before the message. */
HR_MUST_USE struct hr_error *hr_program_blame(const struct hr_object *object,
					      const struct hr_program *program,
					      struct hr_error *error);
/* Logs such an error as a warning, and frees it. */
void hr_program_warn(const struct hr_object *object, const struct hr_program *program,
		     struct hr_error *warning);

/* Hands `error` back, unless the object gives verdicts: then the program keeps it. */
HR_MUST_USE struct hr_error *hr_program_fail(struct hr_object *object,
					     const struct hr_program *program,
					     enum hr_program_status status, struct hr_error *error);

/* Whether it holds a sched_ext scheduler. */
bool hr_object_is_scheduler(const struct hr_object *object);

/* configure.c: rewrites the bytecode and has libbpf open it, as `bpf`, which must be NULL. */
HR_MUST_USE struct hr_error *hr_object_build(struct hr_object *object);
/* The place in `edited` that stands for one in the bytecode's tables. NULL without memory. */
void *hr_object_editable(struct hr_object *object, const void *original);

/* externs.c: makes those weak, in `edited`, that no program still to be loaded uses. */
HR_MUST_USE struct hr_error *hr_externs_release_unused(struct hr_object *object);
/* The error, and a program to blame, if libbpf's warnings say that the kernel lacks one. */
HR_MUST_USE struct hr_error *hr_externs_explain(const struct hr_object *object,
						const char *messages, struct hr_program **user);

/* rewrite/rewrite.c: makes the changes that the options and restraints ask for, in `edited`. */
HR_MUST_USE struct hr_error *hr_object_rewrite(struct hr_object *object);
/* Leaves one more rewrite out of a program and its subprograms. False if none is left. */
bool hr_program_restrain(const struct hr_object *object, const struct hr_program *program);
/* Warns of all that was left out. */
void hr_object_report_restraints(const struct hr_object *object);

/* rewrite/guard.c: the tests at a program's start, which may be none. */
HR_MUST_USE struct hr_error *hr_guard_emit(struct hr_object *object,
					   const struct hr_program *program, struct hr_asm *code);
bool hr_guard_is_needed(const struct hr_object *object, const struct hr_program *program);
/* Warns where --only-target does not do what it seems to. */
void hr_guard_explain(const struct hr_object *object, const struct hr_program *program);

/* False if the log holds nothing but statistics: then the verifier was not who refused. */
bool hr_verifier_gave_reason(const char *log);
/* Explains a program's rejection from the verifier's log. */
HR_MUST_USE struct hr_error *hr_verifier_failure(const struct hr_object *object,
						 const struct hr_program *program, const char *log);
/* verifier_path.c: the place of the log's last instruction, and the calls that lead there. */
HR_MUST_USE struct hr_error *hr_verifier_path(const struct hr_object *object,
					      const struct hr_program *program, const char *log,
					      hr_code_places *places);
bool hr_verifier_statistics(const char *log, struct hr_program_statistics *statistics);
