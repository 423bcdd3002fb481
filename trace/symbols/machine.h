/*
 * The recorded machine: fed side-band records, it says what was at an address in a process at a
 * time, and keeps the past.
 *
 * Feed in time order. Any number of threads may look up at once, but not while one feeds. DSOs,
 * symbols and strings never move, and last until the machine is destroyed, so their addresses can
 * serve as cache keys. Files are opened when first needed.
 */
#pragma once

#include "base/landmarks.h"
#include "base/log.h"
#include "trace/perfdata/header.h"

/* As a process: the kernel's address space. */
#define HR_KERNEL_PID INT32_MIN
/* As a time: after everything fed so far. */
#define HR_TIME_LATEST (UINT64_MAX - 1)

struct hr_machine;

/* All may be zero. The strings are copied. */
struct hr_machine_options {
	const char *symfs;     /* --symfs: files are sought below it and nowhere else */
	const char *kallsyms;  /* --kallsyms */
	const char *vmlinux;   /* --vmlinux */
	const char *kcore_dir; /* a directory recording's kcore_dir; may be missing on disk */
	bool no_demangle;
	bool live; /* the records come from the running kernel, as they happen */
	const struct hr_log *log;
};

HR_MUST_USE struct hr_error *hr_machine_create(const struct hr_machine_options *options,
					       struct hr_machine **machine);
void hr_machine_destroy(struct hr_machine *machine);

HR_DEFINE_CLEANUP(struct hr_machine, hr_machine_destroy)
#define HR_AUTO_MACHINE HR_CLEANUP(hr_machine_destroy_ptr)

/* Feeding. These fail only without memory: what is malformed gets a warning and is left out. */

/*
 * Takes the host's architecture and release, the build ids, and the BPF programs and their BTF.
 * Call it again whenever the header has grown, as a pipe's does: what is known already is skipped.
 */
HR_MUST_USE struct hr_error *hr_machine_add_header(struct hr_machine *machine,
						   const struct hr_header *header);
/*
 * Takes any record, and uses MMAP, MMAP2, COMM, FORK, EXIT, KSYMBOL, TEXT_POKE and a HEADER_FEATURE
 * with BPF programs or BTF. A KSYMBOL in user mode names a JITted function of its process.
 */
HR_MUST_USE struct hr_error *hr_machine_feed(struct hr_machine *machine,
					     const struct hr_record *record);
/* Frees all but the last `keep` tasks that have exited, for callers that never look far back. */
void hr_machine_forget(struct hr_machine *machine, size_t keep);

/* A counter that moves whenever feeding may have changed an answer. The address is stable. */
const uint64_t *hr_machine_generation(const struct hr_machine *machine);

/* Looking up. */

/*
 * Where and when an answer holds: addresses [start, end) at times [from, until). `until` is
 * UINT64_MAX if nothing fed so far ends it; feeding more can, so watch the generation.
 */
struct hr_validity {
	uint64_t start, end;
	uint64_t from, until;
};

static inline bool hr_validity_holds(const struct hr_validity *valid, uint64_t time,
				     uint64_t address)
{
	return address - valid->start < valid->end - valid->start &&
	       time - valid->from < valid->until - valid->from;
}

struct hr_task {
	int32_t pid; /* -1 if the thread is unknown */
	int32_t tid;
	char comm[24]; /* as perf names them: "swapper" for 0, ":TID" if unknown */
	uint64_t from, until;
};

/* Returns whether the thread is known; `task` is filled either way. */
bool hr_machine_task(const struct hr_machine *machine, int32_t tid, uint64_t time,
		     struct hr_task *task);

enum hr_dso_kind {
	HR_DSO_FILE,
	HR_DSO_VDSO,
	HR_DSO_ANONYMOUS, /* named by /tmp/perf-PID.map, if at all */
	HR_DSO_SCRIPT,	  /* a JITted function of a script */
	HR_DSO_KERNEL,
	HR_DSO_MODULE,
	HR_DSO_BPF,	/* one BPF program or subprogram, from one load */
	HR_DSO_KSYMBOL, /* a trampoline or a page of kprobe slots */
	HR_DSO_HELPER,	/* what a recorded path calls, of which only the name is known */
};

/* A file, or something that stands for one. */
struct hr_dso {
	enum hr_dso_kind kind;
	const char *name;	/* as perf script prints it */
	const char *short_name; /* as perf report does */
	size_t name_length;
	bool in_kernel;
};

struct hr_symbol {
	uint64_t start, end; /* in the DSO's own terms; see hr_place.symbol_offset */
	const char *name;    /* demangled */
	uint32_t name_length;
};

struct hr_place {
	const struct hr_dso *dso;	/* NULL where nothing is mapped */
	const struct hr_symbol *symbol; /* NULL where no name is known */
	uint64_t symbol_offset;
	/* The offset in a file, module or BPF function; else the address itself. */
	uint64_t dso_offset;
	/* Over this, `dso` and `symbol` stay the same and both offsets move with the address. */
	struct hr_validity valid;
};

/* The ELF machine (EM_X86_64...) of the recording host: this host's until it is set. */
uint16_t hr_machine_arch(const struct hr_machine *machine);
bool hr_machine_is_kernel(const struct hr_machine *machine, uint64_t address);

/* The space to look in when only the address says whether it is the kernel's. */
static inline int32_t hr_machine_space(const struct hr_machine *machine, int32_t pid,
				       uint64_t address)
{
	return hr_machine_is_kernel(machine, address) ? HR_KERNEL_PID : pid;
}

/* Looks in the maps of process `pid`, or in the kernel's for HR_KERNEL_PID. Always fills `place`.
 */
void hr_machine_find(struct hr_machine *machine, int32_t pid, uint64_t time, uint64_t address,
		     struct hr_place *place);

/* The address of a kernel symbol, such as __switch_to, in the recorded kernel. */
bool hr_machine_kernel_symbol(struct hr_machine *machine, const char *name, uint64_t *address);

struct hr_code {
	const struct hr_dso *dso; /* NULL where nothing is mapped */
	const char *problem;	  /* why there are no bytes, such as "the file is missing" */
	uint64_t dso_offset;
	bool is_32_bit;
	struct hr_validity valid; /* of the bytes given, or of their absence */
};

/*
 * Copies up to `size` bytes of code as they were at `time`, and returns how many: fewer at the end
 * of a mapping, and 0 if there are none. A patch elsewhere does not shorten `code->valid`.
 */
size_t hr_machine_read_code(struct hr_machine *machine, int32_t pid, uint64_t time,
			    uint64_t address, void *bytes, size_t size, struct hr_code *code);

struct hr_source_line {
	const char *function; /* NULL if unknown */
	const char *file;     /* the whole path; NULL if unknown */
	uint32_t line;
	uint32_t column;
	const char *text; /* the line itself, where the recording holds it (BPF); else NULL */
	bool inlined;
};

/*
 * The source of a place: the innermost inlined function first, the real function last. Returns how
 * many, 0 without line information. Answers are cached.
 */
size_t hr_machine_source(struct hr_machine *machine, const struct hr_place *place,
			 const struct hr_source_line **lines);

/* A run of a BPF function's machine code that comes from one source line. */
struct hr_bpf_line {
	uint64_t start, end; /* offsets in the function */
	struct hr_source_line source;
	const struct hr_landmark *landmark; /* at `start`, if the function's path was recorded */
};

/* What a recording of paths holds of a function. All of it must last while the machine is used. */
struct hr_stored_code {
	const void *bytes;
	const struct hr_bpf_line *lines;
	size_t line_count;
};

/* Feeds a function that was always in the kernel: an HR_DSO_BPF, or without code a helper. */
HR_MUST_USE struct hr_error *hr_machine_add_function(struct hr_machine *machine, const char *name,
						     uint64_t address, uint64_t size,
						     const struct hr_stored_code *code);

/* All lines of an HR_DSO_BPF, in address order, for annotating; 0 if the recording has none. */
size_t hr_machine_bpf_lines(struct hr_machine *machine, const struct hr_dso *dso,
			    const struct hr_bpf_line **lines);

/* Takes every sample in time order, before any is unwound, so that stacks pass return probes. */
HR_MUST_USE struct hr_error *hr_machine_note_return(struct hr_machine *machine,
						    const struct hr_sample *sample);
/*
 * Unwinds a sample's user registers and stack by DWARF into at most `limit` addresses, innermost
 * first, and returns how many. As in perf, a caller's address is one less than its return address,
 * so that it lies in the call.
 */
size_t hr_machine_unwind(struct hr_machine *machine, const struct hr_sample *sample, uint64_t time,
			 uint64_t *addresses, size_t limit);
/*
 * On arm64 a function at `pc` may have no frame, and a chain of frame pointers then skips its
 * caller. This gives that return address, or 0.
 */
uint64_t hr_machine_leaf_caller(struct hr_machine *machine, const struct hr_sample *sample,
				uint64_t time, uint64_t pc);
