/* What is probed: a user's file, or the running kernel or one of its modules. */
#pragma once

#include "base/elf.h"
#include "base/log.h"
#include "probe/spec.h"
#include "probe/variable.h"

/* Addresses are link-time ones in a file, and run-time ones in the kernel. */
struct hr_function {
	const char *name;
	const char *module;  /* NULL outside modules */
	const char *version; /* of its symbol, or NULL */
	uint64_t address;
	uint64_t size;	/* 0 if it is not known */
	uint64_t reach; /* the highest end of it and of those before it */
	bool is_indirect;
	bool is_old_version;
	bool is_stub; /* it leads to another file's function, and is named NAME@plt */
};

struct hr_module_btf {
	const char *module;
	struct btf *btf;
};

struct hr_binary {
	const struct hr_binary_ops *ops;
	struct hr_binaries *set;
	char *key;	    /* what it was asked for by */
	char *name;	    /* a file's real path, a module's name, or "the kernel" */
	struct hr_elf *elf; /* NULL in the kernel */
	int fd;		    /* of `elf` */
	HR_VEC(struct hr_function) functions; /* sorted by address */
	HR_VEC(char *) blocks;		      /* hold the functions' names */
	size_t block_used;

	/* Only in a file. */
	Dwarf_CFI *eh_frame; /* may be NULL */
	bool has_exceptions;
	bool is_go;
	bool go_uses_registers; /* for arguments, as it does since 1.17 */

	/* Only in the kernel. */
	bool is_module;
	uint64_t text; /* _text; 0 if addresses are hidden */
	HR_VEC(struct hr_module_btf) btfs;

	struct hr_debug *debug; /* the inspector's */
};

/* A place in the code. */
struct hr_point {
	uint64_t address;
	const char *function; /* NULL if it is not known */
	bool is_inlined;
	Dwarf_Die scope; /* zeroed if debug info did not find the point */
	/* gcc numbers the statements that share an address, and this is one of them. */
	unsigned int view;
};

typedef HR_VEC(struct hr_point) hr_points;

struct hr_site;

/* What differs between a file and the kernel. */
struct hr_binary_ops {
	const char *events_file; /* in tracefs */
	const char *pmu;
	/* The address that a spec's number stands for. */
	struct hr_error *(*interpret)(struct hr_binary *image, uint64_t number, uint64_t *address);
	bool (*is_code)(const struct hr_binary *image, uint64_t address);
	/* Checks that the site's address can be probed, and says where it is to the kernel. */
	struct hr_error *(*place)(struct hr_binary *image, const struct hr_spec *spec,
				  const struct hr_point *point, struct hr_site *site);
	/* Fills the scope where debug info has not. May be NULL. */
	struct hr_error *(*scope)(struct hr_binary *image, const char *function, const char *module,
				  struct hr_scope *scope);
};

extern const struct hr_binary_ops hr_user_ops, hr_kernel_ops;

/* Images are slow to read, so the probes of one run share them. Start with the first four set. */
struct hr_binaries {
	const struct hr_inspector *inspector; /* NULL in a stand-alone tool */
	const struct hr_log *log;
	const char *btf_path; /* plans for the kernel that this describes, not the running one */
	const char *vmlinux;  /* the kernel's debug file; NULL to look for it */
	bool has_missed;      /* an image was asked for in vain */
	bool needs_no_hints;  /* nobody will read why a function was not found */
	HR_VEC(struct hr_binary *) images;
	struct btf *btf; /* the kernel's, once it has been read */
};

void hr_binaries_deinit(struct hr_binaries *images);
#define HR_AUTO_IMAGES HR_CLEANUP(hr_binaries_deinit)

/* A file if `exec` is given, else a module, else the kernel. `images` owns the result. */
HR_MUST_USE struct hr_error *hr_binaries_get(struct hr_binaries *images, const char *exec,
					     const char *module, struct hr_binary **image);

static inline bool hr_binary_is_user(const struct hr_binary *image)
{
	return image->ops == &hr_user_ops;
}

/* The function that holds an address, or NULL. */
const struct hr_function *hr_binary_function_at(const struct hr_binary *image, uint64_t address);
/* False for padding, stubs and the cold parts that compilers split off. */
bool hr_function_is_callable(const struct hr_function *function);
/* Adds to an error that the file's separate debug file was not found, if it names one. */
HR_MUST_USE struct hr_error *hr_binary_explain_debug_link(const struct hr_binary *image,
							  struct hr_error *error);
HR_MUST_USE struct hr_error *hr_binary_lacks_debug_info(const struct hr_binary *image,
							const char *purpose, const char *otherwise);

/* For each kind's own file. The strings are copied. */
HR_MUST_USE struct hr_error *hr_binary_add_function(struct hr_binary *image,
						    struct hr_function function);
HR_MUST_USE struct hr_error *hr_binary_sort_functions(struct hr_binary *image);
HR_MUST_USE struct hr_error *hr_user_image_read(struct hr_binary *image);
HR_MUST_USE struct hr_error *hr_kernel_image_read(struct hr_binary *image);

static inline bool hr_elf_is_go(const struct hr_elf *elf)
{
	return hr_elf_section(elf, ".go.buildinfo", NULL);
}

/* The bytes from an address to the end of its segment. */
struct hr_cursor hr_user_bytes_at(const struct hr_elf *elf, uint64_t address);
/* Whether a symbol or the unwind tables show that a function starts at an address. */
bool hr_user_starts_function(const struct hr_binary *image, uint64_t address);
/* How the function at an address is called. */
enum hr_calling hr_user_calling(const struct hr_binary *image, uint64_t address);
/* Whether a file leaves a function to its libraries. */
bool hr_user_image_imports(const struct hr_binary *image, const char *function);

/* Whether the kernel's BTF has a function. That takes a tenth of the time that kallsyms does. */
bool hr_kernel_describes(struct hr_binaries *images, const char *function);
