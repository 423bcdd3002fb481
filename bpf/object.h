/*
 * The BPF half of a script, from ELF bytes to verified programs: open, then load, then (with
 * bpf/attach/attach.h) attach. Between open and load, callers may change it through libbpf.
 */
#pragma once

#include "base/buf.h"
#include "base/code_place.h"
#include "base/log.h"
#include "base/script.h"

/* Maps with this prefix are hookrec's own: dumps and reports leave them out. */
#define HR_OWN_MAP_PREFIX "hookrec_"

struct bpf_object;
struct bpf_program;
struct hr_loader_settings;
struct hr_losses;
struct hr_object;
struct hr_paths;
struct hr_printk;
struct hr_target;

/* With all of these zero, the programs are loaded exactly as they were compiled. */
struct hr_object_options {
	const char *btf_path; /* CO-RE relocates against this; NULL for the running kernel */
	/* Whom hookrec_is_target() is true in; NULL for everybody. */
	struct hr_target *target;
	bool target_is_command; /* that hookrec starts */
	bool only_target;	/* programs return at once outside the target */
	bool system_wide;	/* samples are recorded, and ON() runs, outside the target too */
	/* Any result but 0 keeps the sample, and a program that never keeps one hides none. */
	bool adjust_results;
	/*
	 * The programs are for a live run. Tracing ones run only between hr_attach_start() and
	 * _stop(), and those of a short script get our pid namespace and never see their own
	 * output.
	 */
	bool gated;
	struct hr_printk *printk; /* takes bpf_printk's output; NULL leaves it to the kernel */
	struct hr_losses *losses; /* counts what programs find no room for; may be NULL */
	struct hr_paths *paths;	  /* has programs record their paths; may be NULL */
	struct hr_loader_settings *settings; /* may be NULL */
	bool no_pinning;		     /* maps that ask to be pinned are private instead */
	/* A program's failure fails no call, but is kept with its figures for hr_object_verdict().
	 */
	bool gives_verdicts;
	hr_inlining_finder *find_inlining; /* for the calls that lead to a rejection; may be NULL */
	const struct hr_log *log; /* at HR_DEBUG it gets libbpf's and the verifier's whole logs */
};

/*
 * Reads the object and its section names; perf's dialect gets its program types here. Needs no
 * privilege unless `target`, `gated` or `printk` is set. `script` must outlive the object.
 */
HR_MUST_USE struct hr_error *hr_object_open(const struct hr_script *script,
					    const struct hr_object_options *options,
					    struct hr_object **object);
void hr_object_close(struct hr_object *object);
HR_DEFINE_CLEANUP(struct hr_object, hr_object_close)

/* Appends the script's object in a form that any loader takes. */
HR_MUST_USE struct hr_error *hr_object_export(const struct hr_script *script, struct hr_buf *out);

/* NULL for a script that has no program and no map. */
struct bpf_object *hr_object_bpf(const struct hr_object *object);

/*
 * Creates the maps and has the kernel verify the programs. A rejection's message holds the source
 * line and the reason. Missing privilege gives the code EPERM.
 *
 * If the kernel takes a program only without one of the rewrites, that is left out with a warning.
 * hr_object_bpf() then gives a new object with the settings of the first, which stays open.
 */
HR_MUST_USE struct hr_error *hr_object_load(struct hr_object *object);
/*
 * Before attaching, perhaps during loading: has the programs that print leave out hookrec and what
 * carries its output, whose names it then sets.
 */
HR_MUST_USE struct hr_error *hr_object_leave_out_hookrec(const struct hr_object *object,
							 struct hr_buf *names);

struct hr_program_statistics {
	size_t instructions; /* subprograms included */
	size_t verifier_steps;
	size_t stack_bytes; /* of the program's frame and its subprograms' together */
};

enum hr_program_status {
	HR_PROGRAM_NOT_LOADED, /* it is left out, or the whole object failed */
	HR_PROGRAM_ACCEPTED,
	HR_PROGRAM_UNATTACHABLE, /* its section names no place that this machine has */
	HR_PROGRAM_REJECTED,
};

struct hr_program_verdict {
	const char *name, *section;
	enum hr_program_status status;
	struct hr_error *failure; /* the object's; NULL unless it is unattachable or rejected */
	bool is_verified;	  /* and so has statistics */
	struct hr_program_statistics statistics;
};

/* With the option `gives_verdicts`. NULL past the last program. */
const struct hr_program_verdict *hr_object_verdict(const struct hr_object *object, size_t index);
