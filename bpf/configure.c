/* Hands an object to libbpf, and tells it what the bytes leave open. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "bpf/co_re_types.h"
#include "bpf/failure.h"
#include "bpf/libbpf_version.h"
#include "bpf/program.h"
#include "bpf/settings.h"
#include "bpf/target.h"

enum {
	DEFAULT_ENTRIES = 10240,
	DEFAULT_RING_BYTES = 1 << 20,
};

static bool is_by_btf(enum bpf_prog_type type)
{
	return type == BPF_PROG_TYPE_TRACING || type == BPF_PROG_TYPE_LSM;
}

/* Gives libbpf's btf_custom_path, in `room` if it is ours. Any failure only costs time. */
static const char *core_types_path(struct hr_object *object, char *room, size_t size)
{
	HR_AUTO_BUF struct hr_buf types = { 0 };
	HR_AUTO_ERROR struct hr_error *error = NULL;

	if (object->options.btf_path)
		return object->options.btf_path;
	/* For these, libbpf reads it all anyway. */
	HR_VEC_FOR_EACH(program, &object->programs)
		if (is_by_btf(program->section.type) ||
		    program->section.type == BPF_PROG_TYPE_STRUCT_OPS)
			return NULL;
	error = hr_co_re_types_extract(&object->bytecode, &types);
	if (error || !types.size)
		return NULL;
	hr_close_ptr(&object->core_types);
	object->core_types = memfd_create("kernel types", MFD_CLOEXEC);
	snprintf(room, size, "/proc/self/fd/%d", object->core_types);
	return hr_write_all(object->core_types, types.data, types.size) || access(room, R_OK)
		       ? NULL
		       : room;
}

static bool names_left_out(const struct hr_object *object, const Elf64_Rel *relocation)
{
	const struct hr_bytecode *bytecode = &object->bytecode;
	size_t index = ELF64_R_SYM(relocation->r_info);

	HR_VEC_FOR_EACH(program, &object->programs)
		if (program->is_left_out && index < bytecode->symbol_count &&
		    !strcmp(hr_bytecode_symbol_name(bytecode, &bytecode->symbols[index]),
			    program->function->name))
			return true;
	return false;
}

void *hr_object_editable(struct hr_object *object, const void *original)
{
	const struct hr_bytecode *bytecode = &object->bytecode;

	if (!object->edited.size)
		hr_buf_add(&object->edited, bytecode->bytes, bytecode->size);
	return object->edited.size
		       ? object->edited.data + ((const uint8_t *)original - bytecode->bytes)
		       : NULL;
}

/* libbpf insists on each program that a program array or a struct_ops names. */
static struct hr_error *empty_slots_of_left_out(struct hr_object *object)
{
	const struct hr_bytecode *bytecode = &object->bytecode;

	for (size_t i = 0; i < bytecode->section_count; i++) {
		size_t count, target, kept = 0;
		const Elf64_Rel *table = hr_bytecode_relocations(bytecode, i, &count, &target);
		const char *name = hr_bytecode_section_name(bytecode, target);
		Elf64_Shdr *header;

		if (!count || (strcmp(name, ".maps") && !strstr(name, ".struct_ops")))
			continue;
		header = HR_OR_NOMEM(hr_object_editable(object, &bytecode->sections[i]));
		for (size_t j = 0; j < count; j++)
			if (!names_left_out(object, &table[j]))
				((Elf64_Rel *)(object->edited.data + header->sh_offset))[kept++] =
					table[j];
		header->sh_size = kept * sizeof(*table);
	}
	return NULL;
}

struct opening {
	const void *bytes;
	size_t size;
	const struct bpf_object_open_opts *options;
	struct bpf_object *result;
	int code;
};

static void call_open(void *context)
{
	struct opening *opening = context;

	opening->result = bpf_object__open_mem(opening->bytes, opening->size, opening->options);
	opening->code = errno;
}

static struct hr_error *open_with_libbpf(struct hr_object *object,
					 struct hr_libbpf_messages *messages)
{
	const char *file = basename(object->script->path);
	/* It starts the names of the data sections' maps, which the kernel keeps short anyway. */
	char name[BPF_OBJ_NAME_LEN];
	char path[sizeof("/proc/self/fd/2147483647")];
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name,
		    .btf_custom_path = core_types_path(object, path, sizeof(path)));
	struct opening opening = { object->bytecode.bytes, object->bytecode.size, &options, NULL,
				   0 };

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(file, "."), file);
	for (char *c = name; *c; c++)
		if ((unsigned char)*c > 'z')
			*c = '_';
	if (object->edited.size) {
		opening.bytes = object->edited.data;
		opening.size = object->edited.size;
	}
	HR_TRY(hr_libbpf_survive(call_open, &opening));
	object->bpf = opening.result;
	return object->bpf ? NULL
			   : hr_libbpf_failure(messages, opening.code, "libbpf cannot open it");
}

/* Does what libbpf would have done by the section's name. */
static struct hr_error *move_program(const struct hr_program *program)
{
	const struct hr_program_section *section = &program->section;
	const char *slash = strchr(section->name, '/');
	const char *end = slash ?: strchr(section->name, '\0');
	uint32_t flags = hr_skip_prefix(section->name, "xdp.frags") ? BPF_F_XDP_HAS_FRAGS : 0;

	if (section->type == BPF_PROG_TYPE_SYSCALL ||
	    (end - section->name > 2 && hr_skip_prefix(end - 2, ".s")))
		flags |= BPF_F_SLEEPABLE;
	if (is_by_btf(bpf_program__type(program->bpf)) && !is_by_btf(section->type))
		HR_TRY(hr_libbpf_require("moving a program that is attached by BTF", 2));
	bpf_program__set_type(program->bpf, section->type);
	bpf_program__set_expected_attach_type(program->bpf, section->attach_type);
	bpf_program__set_flags(program->bpf, flags);
	bpf_program__set_autoload(program->bpf, !section->optional);
	if (slash && is_by_btf(section->type) &&
	    bpf_program__set_attach_target(program->bpf, 0, slash + 1))
		return hr_section_unknown_target(section->name);
	return NULL;
}

static struct hr_error *configure_programs(struct hr_object *object)
{
	HR_VEC_FOR_EACH(program, &object->programs) {
		program->bpf =
			bpf_object__find_program_by_name(object->bpf, program->function->name);
		if (!program->bpf)
			return hr_error_new("libbpf does not see program '%s'",
					    program->function->name);
		if (program->is_moved)
			HR_TRY(move_program(program));
		if (program->is_left_out)
			bpf_program__set_autoload(program->bpf, false);
		if (program->section.perf_dialect ||
		    bpf_program__type(program->bpf) == BPF_PROG_TYPE_UNSPEC)
			bpf_program__set_type(program->bpf, program->section.type);
	}
	return NULL;
}

/* A libbpf tool's loader often sizes its maps. Here nothing else would, and the kernel refuses. */
static void size_map(const struct hr_object *object, struct bpf_map *map)
{
	static const struct {
		enum bpf_map_type type;
		uint32_t entries;
	} defaults[] = {
		{ BPF_MAP_TYPE_HASH, DEFAULT_ENTRIES },
		{ BPF_MAP_TYPE_PERCPU_HASH, DEFAULT_ENTRIES },
		{ BPF_MAP_TYPE_LRU_HASH, DEFAULT_ENTRIES },
		{ BPF_MAP_TYPE_LRU_PERCPU_HASH, DEFAULT_ENTRIES },
		{ BPF_MAP_TYPE_STACK_TRACE, DEFAULT_ENTRIES },
		{ BPF_MAP_TYPE_RINGBUF, DEFAULT_RING_BYTES },
	};

	if (bpf_map__type(map) == BPF_MAP_TYPE_STACK_TRACE && !bpf_map__value_size(map))
		bpf_map__set_value_size(map, PERF_MAX_STACK_DEPTH * sizeof(uint64_t));
	/* For cilium/ebpf, a buffer's value is the type of its events. */
	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
		bpf_map__set_value_size(map, 0);
	if (bpf_map__type(map) == BPF_MAP_TYPE_PERF_EVENT_ARRAY) {
		bpf_map__set_key_size(map, sizeof(int));
		bpf_map__set_value_size(map, sizeof(int));
	}
	HR_ARRAY_FOR_EACH(size, defaults) {
		if (size->type != bpf_map__type(map) || bpf_map__max_entries(map))
			continue;
		bpf_map__set_max_entries(map, size->entries);
		hr_info(object->refused ? NULL : object->options.log,
			"%s: map '%s' has no max_entries, so it gets %u", object->script->path,
			bpf_map__name(map), size->entries);
	}
}

static struct hr_error *configure_maps(struct hr_object *object)
{
	struct bpf_map *map;
	int fd, result;

	/* Code that is made after loading may test the target, which is being filled by then. */
	if (object->options.target && object->options.only_target)
		HR_TRY(hr_target_map(object->options.target, &fd));
	bpf_object__for_each_map(map, object->bpf) {
		const struct hr_loader_setting *size = hr_loader_setting_for(
			object->options.settings, HR_SET_MAP_SIZE, bpf_map__name(map), NULL);

		if (size && !bpf_map__is_internal(map) && strcmp(bpf_map__name(map), HR_TARGET_MAP))
			bpf_map__set_max_entries(map, size->entries);
		size_map(object, map);
		if (object->options.no_pinning)
			bpf_map__set_pin_path(map, NULL);
		if (!object->options.target || strcmp(bpf_map__name(map), HR_TARGET_MAP))
			continue;
		HR_TRY(hr_target_map(object->options.target, &fd));
		result = bpf_map__reuse_fd(map, fd);
		if (result)
			return hr_bpf_failure(result, "cannot share the target's map");
	}
	return NULL;
}

struct hr_error *hr_object_build(struct hr_object *object)
{
	HR_AUTO_MESSAGES struct hr_libbpf_messages messages = { .log = object->options.log };

	HR_TRY(hr_object_rewrite(object));
	HR_TRY(empty_slots_of_left_out(object));
	HR_TRY(hr_externs_release_unused(object));
	hr_libbpf_listen(&messages);
	return hr_error_prefix(open_with_libbpf(object, &messages)
				       ?: configure_programs(object)
					  ?: configure_maps(object),
			       "%s", object->script->path);
}
