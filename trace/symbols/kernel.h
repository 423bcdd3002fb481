/* The recorded kernel: which copy of its symbols and code to trust, and its modules. */
#pragma once

#include <pthread.h>

#include "trace/symbols/image.h"
#include "trace/symbols/kallsyms_index.h"

#define HR_KERNEL_NAME "[kernel.kallsyms]"
enum {
	HR_MODULE_NAME_SIZE = 72
};

struct hr_kernel {
	/* From the recording. */
	struct hr_mapping whole; /* maps every address to itself */
	uint64_t start, end;
	uint64_t lowest_address;
	char anchor[32]; /* a symbol, with its address, that tells how far the kernel was moved */
	uint64_t anchor_address;
	struct hr_space modules;
	HR_VEC(uint64_t) module_addresses;
	struct hr_space ksymbols;

	/* Filled on first use. The symbols are in `list`, or if from a vmlinux in `whole.image`. */
	pthread_mutex_t loading; /* not the machine's lock, which would be held for long */
	atomic_bool loaded;
	char *kallsyms;	      /* the file that they are from; NULL if from a vmlinux */
	char *module_list;    /* the list of modules that goes with that, or NULL */
	int kept_files[2];    /* what those two paths lead to, if they were kept; else -1 */
	uint64_t shift;	      /* added to a recorded address, gives that in the table */
	uint64_t first, last; /* the reach of the kernel's own symbols, as recorded */
	bool same_boot;	      /* the table also holds what was loaded while recording */
	struct hr_kallsyms_index list;
	int kcore;
	HR_VEC(struct hr_elf_segment) kcore_segments;

	atomic_bool compared;
	bool has_moved;

	atomic_bool sought_vmlinux; /* it is `whole.image->elf` */
	uint64_t vmlinux_shift;
};

HR_MUST_USE struct hr_error *hr_kernel_init(struct hr_machine *machine);
void hr_kernel_deinit(struct hr_kernel *kernel);

/* Gives "[snd_hda]" for ".../snd-hda.ko.xz" or "[snd_hda]"; false if the path is no module's. */
bool hr_kernel_module_name(const char *path, char name[HR_MODULE_NAME_SIZE]);
/* Takes in a kernel-mode MMAP. */
HR_MUST_USE struct hr_error *hr_kernel_map(struct hr_machine *machine,
					   const struct hr_mmap_record *mmap,
					   struct hr_mapping *mapping);

/* Whether the recorded kernel, if there is one, lies otherwise than the running one. */
bool hr_kernel_has_moved(struct hr_machine *machine);
/* Whether the recorded kernel is the running one, though perhaps from another boot. */
bool hr_kernel_is_running(struct hr_machine *machine);
/* Chooses and reads the symbols, once. */
void hr_kernel_load(struct hr_machine *machine);
/* The recorded kernel's vmlinux, or NULL. Sought once. */
struct hr_elf *hr_kernel_vmlinux(struct hr_machine *machine);

const struct hr_mapping *hr_kernel_locate(struct hr_machine *machine, uint64_t time,
					  uint64_t address, struct hr_validity *valid);
/* Names a place in the kernel or a module. False for a module that the kernel's table lacks. */
bool hr_kernel_name(struct hr_machine *machine, struct hr_image *image, uint64_t address,
		    struct hr_place *place);
/* Reads from kcore or vmlinux, and returns how many bytes it could. */
size_t hr_kernel_read(struct hr_machine *machine, uint64_t address, void *bytes, size_t size);
