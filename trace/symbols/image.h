/* What lies behind an hr_dso: where its file is, whether that is the right one, and its symbols. */
#pragma once

#include "base/elf.h"
#include "trace/symbols/symtab.h"

/*
 * A container's files can be reached only while its processes run. So for a while after any has
 * started or mapped code, the rings are looked at often. A wake-up for each record would slow them.
 */
enum {
	HR_BUSY_LOOK_MS = 15,
	HR_BUSY_NS = 1000 * 1000 * 1000,
};

struct hr_image {
	struct hr_dso dso; /* first, so that a pointer to either serves for both */
	char *path;
	struct hr_build_id build_id; /* from the mapping's own record; else the table has it */
	/* Without one, a file is known by these. Each is zero where it is not known. */
	struct hr_build_id content_id;
	uint64_t inode;
	uint32_t generation;
	int64_t stamp;	   /* its mtime, during a run */
	int64_t mapped_by; /* a time of day by which it had been mapped, in nanoseconds */
	struct {
		int32_t pid;
		uint64_t start, end;
	} mapped;			/* where it was last seen */
	struct hr_generated *generated; /* of "/tmp/perf-PID.map" */
	struct hr_image *stand_in; /* that image, for a memfd or the like that is no ELF file */
	bool identity;		   /* offsets are addresses */
	struct hr_image *same_key;

	/* Filled by hr_image_load(). */
	atomic_bool loaded;
	struct hr_elf *elf;
	const char *problem; /* why there is no `elf` */
	atomic_bool has_symbols;
	struct hr_symtab symbols;
	struct hr_elf *held; /* during a run: opened early, in case it is needed */
	bool needs_no_hold;

	/* An image that is one function has this symbol and no table. */
	struct hr_symbol function;
	uint64_t address;
	uint64_t registered, unregistered; /* as counts of records fed */
	struct hr_stored_code stored;

	/* A module's symbols may be in the kernel's table, under this number and so far away. */
	atomic_bool matched;
	uint16_t module;
	uint64_t module_shift;

	/* Made on first use, under the machine's lock. */
	struct hr_bpf_symbol *bpf;
	struct hr_line_index *lines;
	struct hr_frame_rules *frame_rules;
};

static inline struct hr_image *hr_image_of(const struct hr_dso *dso)
{
	return (struct hr_image *)dso;
}

/* A new image that the machine owns. The strings are copied; `short_name` may be NULL. */
HR_MUST_USE struct hr_error *hr_image_create(struct hr_machine *machine, enum hr_dso_kind kind,
					     const char *name, const char *short_name,
					     struct hr_image **image);
void hr_image_destroy(struct hr_image *image);

/* The image "/tmp/perf-PID.map". */
HR_MUST_USE struct hr_error *hr_image_of_generated(struct hr_machine *machine, int32_t pid,
						   struct hr_image **image);
bool hr_mapping_has_no_file(const struct hr_mmap_record *mmap);
/* Whether a JIT may have made it: anonymous memory, or a file that it maps twice. */
bool hr_mapping_may_be_generated(const struct hr_mmap_record *mmap);
/* The image of a user mapping; mappings of one file share it. */
HR_MUST_USE struct hr_error *hr_image_of_mapping(struct hr_machine *machine,
						 const struct hr_mmap_record *mmap, uint64_t time,
						 struct hr_image **image);

/* The id that the image's file must have; its size is 0 if the recording does not say. */
struct hr_build_id hr_image_build_id(const struct hr_machine *machine,
				     const struct hr_image *image);

/*
 * Opens `path` below the symfs if it is for the recorded architecture and has that id, if any. Else
 * it gives NULL and, unless the file is merely missing, sets `*problem`.
 */
struct hr_elf *hr_image_try_file(const struct hr_machine *machine, const char *path,
				 const struct hr_build_id *id, const char **problem);
/* The path of `leaf` in perf's build id cache, as hr_image_try_file() takes it; or NULL. */
char *hr_image_cache_path(const struct hr_machine *machine, const struct hr_build_id *id,
			  const char *leaf);

/* Opens the file, once. Returns it, or NULL with `problem` set. Safe in several threads at once. */
struct hr_elf *hr_image_load(struct hr_machine *machine, struct hr_image *image);
/* Likewise for the symbols. The first leaves putting them in order to the second. */
void hr_image_read_symbols(struct hr_machine *machine, struct hr_image *image);
struct hr_symtab *hr_image_symbols(struct hr_machine *machine, struct hr_image *image);
/* During a run: opens the file now, if it may be out of reach once its process has gone. */
void hr_image_hold(struct hr_machine *machine, struct hr_image *image);
/* During a run: has the file sought again if it was written over after it was loaded. */
void hr_image_recheck(struct hr_machine *machine, struct hr_image *image);
