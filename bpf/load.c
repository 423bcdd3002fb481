/* Loads an object, leaves out what the kernel does not take of our rewrites, and explains the rest.
 */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/linux.h"
#include "base/text.h"
#include "bpf/failure.h"
#include "bpf/kernel_btf.h"
#include "bpf/libbpf_version.h"
#include "bpf/program.h"
#include "bpf/rewrite/turned_off.h"
#include "bpf/support.h"
#include "bpf/target.h"
#include "bpf/tasks.h"
#include "probe/stacks/unwinder.h"

/* What include/hookrec/short.h declares. */
#define PID_NAMESPACE "hookrec_pid_namespace"
#define NO_TARGET "failed to find kernel BTF type ID"
#define REJECTED "BPF program load failed"

enum {
	LOG_INSTRUCTIONS = 1,
	LOG_STATISTICS = 4,
	UNUSED_ENTRIES = 64,
};

static struct hr_error *check_pinning(const struct hr_object *object)
{
	const struct bpf_map *map;

	bpf_object__for_each_map(map, object->bpf) {
		const char *path = bpf_map__pin_path(map);

		if (path && hr_skip_prefix(path, "/sys/fs/bpf/"))
			HR_TRY(hr_error_prefix(hr_try_pinning(), "%s: map '%s' asks to be pinned",
					       object->script->path, bpf_map__name(map)));
	}
	return NULL;
}

/* At level 0, libbpf asks for a log only when it tries a rejected program again. */
static struct hr_error *prepare_logs(struct hr_object *object)
{
	HR_VEC_FOR_EACH(program, &object->programs) {
		char *pages = program->log
				      ?: mmap(NULL, HR_VERIFIER_LOG_SIZE, PROT_READ | PROT_WRITE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (pages == MAP_FAILED)
			return hr_error_nomem();
		if (program->log)
			pages[0] = '\0';
		program->log = pages;
		bpf_program__set_log_buf(program->bpf, pages, HR_VERIFIER_LOG_SIZE);
		if (object->options.gives_verdicts)
			bpf_program__set_log_level(program->bpf, LOG_INSTRUCTIONS | LOG_STATISTICS);
	}
	return NULL;
}

/* The program that libbpf's warnings speak of, in a line that holds `words`. */
static struct hr_program *program_with(const struct hr_object *object, const char *messages,
				       const char *words)
{
	HR_VEC_FOR_EACH(program, &object->programs) {
		HR_AUTO_FREE char *line =
			hr_format("prog '%s': %s", program->function->name, words);

		if (line && strstr(messages, line))
			return program;
	}
	return NULL;
}

/* libbpf's words for these name functions of its own. */
static struct hr_error *explain_open_target(const struct hr_object *object, const char *messages)
{
	const struct hr_program *program =
		program_with(object, messages, "no BTF-based attach target")
			?: program_with(object, messages, "attach program FD is not set");

	if (!program)
		return NULL;
	if (program->section.type == BPF_PROG_TYPE_EXT)
		return hr_program_blame(object, program,
					hr_error_new("hookrec cannot replace a function of another "
						     "program; --skip it, or give it a --section"));
	return hr_program_blame(
		object, program,
		hr_error_new("its section does not say where it runs; add --section "
			     "%s=%s/NAME",
			     program->function->name, program->section.name));
}

/* Sets `culprit` if the program at fault is not one that libbpf names. */
static struct hr_error *explain(const struct hr_object *object, struct hr_libbpf_messages *messages,
				int code, struct hr_program **culprit)
{
	const char *text = hr_buf_str(&messages->text);
	const struct hr_program *program = program_with(object, text, REJECTED);
	const struct bpf_map *map;

	if (program && hr_verifier_gave_reason(program->log))
		return hr_verifier_failure(object, program, program->log);
	if (program)
		return hr_program_blame(object, program,
					hr_bpf_failure(code, "the kernel refuses section '%s'",
						       program->section.name));
	if (strstr(text, "failed to find valid kernel BTF"))
		return hr_error_new("%s: it uses kernel types, and this kernel has no BTF; name a "
				    "file that has them with --btf",
				    object->script->path);
	if (hr_object_is_scheduler(object) && access("/sys/kernel/sched_ext", F_OK))
		return hr_error_new("%s: this kernel has no sched_ext; that needs Linux 6.12 with "
				    "CONFIG_SCHED_CLASS_EXT",
				    object->script->path);
	HR_TRY(hr_externs_explain(object, text, culprit));
	HR_TRY(explain_open_target(object, text));
	if (strstr(text, "can't create jump table") && code == -EINVAL)
		return hr_error_new(
			"%s: this kernel refuses jump tables, which came with Linux 6.19; "
			"compile it with -fno-jump-tables",
			object->script->path);
	program = program_with(object, text, NO_TARGET);
	if (program)
		return hr_program_blame(object, program,
					hr_section_unknown_target(program->section.name));
	bpf_object__for_each_map(map, object->bpf) {
		HR_AUTO_FREE char *line =
			HR_OR_NOMEM(hr_format("map '%s': failed to create", bpf_map__name(map)));
		unsigned int since = hr_linux_since_map_type(bpf_map__type(map));

		if (strstr(text, line) && code == -EINVAL && hr_kernel_version() < since)
			return hr_error_new(
				"%s: map '%s' is of the type %s, which needs Linux %u.%u",
				object->script->path, bpf_map__name(map),
				libbpf_bpf_map_type_str(bpf_map__type(map)) ?: "arena",
				HR_LINUX_PARTS(since));
		if (strstr(text, line) && code == -EINVAL && !bpf_map__max_entries(map) &&
		    !strstr(libbpf_bpf_map_type_str(bpf_map__type(map)) ?: "", "storage"))
			return hr_error_new("%s: map '%s' has no max_entries; give it some with "
					    "--map-size %s=ENTRIES",
					    object->script->path, bpf_map__name(map),
					    bpf_map__name(map));
		if (strstr(text, line))
			return hr_bpf_failure(code,
					      "%s: the kernel refuses map '%s' (%s, keys of %u "
					      "bytes, values of %u, max_entries %u, flags %#x)",
					      object->script->path, bpf_map__name(map),
					      libbpf_bpf_map_type_str(bpf_map__type(map))
						      ?: "unknown type",
					      bpf_map__key_size(map), bpf_map__value_size(map),
					      bpf_map__max_entries(map), bpf_map__map_flags(map));
	}
	return hr_error_prefix(hr_libbpf_failure(messages, code, "cannot load it"), "%s",
			       object->script->path);
}

/* One bad name costs the kernel all of an object's types, which maps and callbacks may need. */
static struct hr_error *mention_bad_name(struct hr_error *error, const char *messages)
{
	const char *end = strstr(messages, " Invalid name\n");
	const char *line = end ? memrchr(messages, '\n', end - messages) : NULL;

	if (!line)
		return error;
	return hr_error_append(error,
			       "\nThe kernel takes only names of ASCII letters, digits and '_', so "
			       "rename this:\n  %.*s",
			       (int)(end - line - 1), line + 1);
}

/* Gives a global its first value, unless it has one. */
static void set_constant(const struct hr_object *object, const Elf64_Sym *symbol, uint64_t value)
{
	struct bpf_map *map = bpf_object__find_map_by_name(
		object->bpf, hr_bytecode_section_name(&object->bytecode, symbol->st_shndx));
	size_t size = 0;
	char *data = map ? (char *)bpf_map__initial_value(map, &size) : NULL;

	if (data && symbol->st_size <= sizeof(value) && symbol->st_value < size &&
	    symbol->st_size <= size - symbol->st_value &&
	    !memcmp(data + symbol->st_value, &(uint64_t){ 0 }, symbol->st_size))
		memcpy(data + symbol->st_value, &value, symbol->st_size);
}

bool hr_object_is_scheduler(const struct hr_object *object)
{
	return object->bytecode.btf &&
	       btf__find_by_name_kind(object->bytecode.btf, "sched_ext_ops", BTF_KIND_STRUCT) > 0;
}

/*
 * Sets the constants that hookrec's headers declare. sched_ext's headers have one called __SCX_NAME
 * for each of the kernel's SCX_NAME, and leave those to the loader too.
 */
static struct hr_error *set_constants(const struct hr_object *object)
{
	const struct hr_bytecode *bytecode = &object->bytecode;
	HR_AUTO_BTF struct hr_btf_image kernel = { 0 };

	for (const Elf64_Sym *symbol = bytecode->symbols;
	     symbol < bytecode->symbols + bytecode->symbol_count; symbol++) {
		const char *name = hr_bytecode_symbol_name(bytecode, symbol);

		if (!strcmp(name, HR_TARGET_CGROUP))
			set_constant(object, symbol, hr_target_cgroup_id(object->options.target));
		if (!strcmp(name, PID_NAMESPACE) && object->options.gated)
			set_constant(object, symbol, hr_inner_pid_namespace());
		if (hr_stand_in_constant(name))
			set_constant(object, symbol, true);
		if (!hr_skip_prefix(name, "__SCX_"))
			continue;
		if (!kernel.types)
			HR_TRY(hr_btf_image_init(&kernel, object->options.btf_path));
		set_constant(object, symbol,
			     hr_kernel_btf_enumerator(&kernel, name + strlen("__")));
	}
	return NULL;
}

/* An aggregation's map is allocated whole, which takes milliseconds and megabytes. */
static struct hr_error *shrink_unused_aggregations(const struct hr_object *object)
{
	const struct hr_manifest *manifest = object->script->manifest;
	HR_AUTO_VEC hr_map_names used = { 0 };

	/* A lone one is nearly always used. */
	if (manifest->aggregation_count < 2)
		return NULL;
	HR_TRY(hr_list_used_maps(&object->bytecode, object->bpf, &used));
	for (size_t i = 0; i < manifest->aggregation_count; i++) {
		const struct hr_aggregation *about = &manifest->aggregations[i];
		struct bpf_map *map =
			about->map ? bpf_object__find_map_by_name(object->bpf, about->map) : NULL;
		bool is_used = !map || about->kind == HR_AGGREGATION_PUT; /* hooks may put */

		HR_VEC_FOR_EACH(name, &used)
			is_used = is_used || !strcmp(*name, about->map);
		if (!is_used)
			bpf_map__set_max_entries(map, UNUSED_ENTRIES);
	}
	return NULL;
}

static void *first_values(struct bpf_map *map, size_t *size)
{
	void *data = bpf_map__is_internal(map) ? (void *)bpf_map__initial_value(map, size) : NULL;

	*size = data ? *size : 0;
	return data;
}

/* Loading frees the first values of a data section that cannot be mapped. */
static struct hr_error *save_values(const struct bpf_object *bpf, struct hr_buf *values)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, bpf) {
		size_t size = 0;
		const void *data = first_values(map, &size);

		if (!(bpf_map__map_flags(map) & BPF_F_MMAPABLE))
			hr_buf_add(values, data, size);
	}
	return hr_buf_check(values);
}

/* Callers have set up the first object, and the new one has the same maps and programs. */
static void copy_settings(const struct bpf_object *from, const struct hr_buf *saved,
			  struct bpf_object *to)
{
	struct hr_cursor values = hr_cursor_of(saved->data, saved->size);
	struct bpf_program *program, *old_program = NULL;
	struct bpf_map *map, *old = NULL;

	bpf_object__for_each_map(map, to) {
		size_t size = 0, old_size = 0;
		void *data = first_values(map, &size);
		const void *kept;

		old = bpf_object__next_map(from, old);
		bpf_map__set_max_entries(map, bpf_map__max_entries(old));
		bpf_map__set_map_flags(map, bpf_map__map_flags(old));
		bpf_map__set_autocreate(map, bpf_map__autocreate(old));
		kept = bpf_map__map_flags(old) & BPF_F_MMAPABLE ? first_values(old, &old_size)
								: hr_cursor_bytes(&values, size);
		if (data && kept)
			memcpy(data, kept, size);
	}
	bpf_object__for_each_program(program, to) {
		old_program = bpf_object__next_program(from, old_program);
		bpf_program__set_type(program, bpf_program__type(old_program));
		bpf_program__set_expected_attach_type(
			program, bpf_program__expected_attach_type(old_program));
		if (!bpf_program__autoload(old_program))
			bpf_program__set_autoload(program, false);
	}
}

struct loading {
	struct bpf_object *object;
	int result;
};

static void call_load(void *context)
{
	struct loading *loading = context;

	loading->result = bpf_object__load(loading->object);
}

/* The program at which a load has failed, if it is one program's failure. */
struct culprit {
	struct hr_program *program;
	bool is_refused; /* by the kernel, as against libbpf */
	bool lacks_target;
};

static struct culprit find_culprit(const struct hr_object *object, const char *messages)
{
	struct hr_program *rejected = program_with(object, messages, REJECTED);
	struct hr_program *homeless = rejected ? NULL : program_with(object, messages, NO_TARGET);

	return (struct culprit){ rejected ?: homeless ?: program_with(object, messages, "failed"),
				 rejected || homeless, homeless };
}

static struct hr_error *try_load(struct hr_object *object, struct culprit *culprit)
{
	HR_AUTO_MESSAGES struct hr_libbpf_messages messages = { .log = object->options.log };
	struct loading loading = { object->bpf, 0 };
	struct hr_error *crash;

	*culprit = (struct culprit){ 0 };
	HR_TRY(prepare_logs(object));
	hr_unwinder_adapt(object->bpf);
	hr_stand_ins_change_maps(object->bpf);
	hr_libbpf_listen(&messages);
	crash = hr_libbpf_survive(call_load, &loading);
	if (crash) {
		object->bpf = NULL;
		return hr_error_prefix(hr_libbpf_explain_crash(&object->bytecode, crash), "%s",
				       object->script->path);
	}
	HR_VEC_FOR_EACH(program, &object->programs)
		if (program->log[0])
			hr_debug(object->options.log, "the verifier's log of '%s':\n%s",
				 program->function->name, program->log);
	if (!loading.result)
		return NULL;
	*culprit = find_culprit(object, hr_buf_str(&messages.text));
	return mention_bad_name(explain(object, &messages, loading.result, &culprit->program),
				hr_buf_str(&messages.text));
}

/* libbpf loads an object only once. */
static struct hr_error *try_again(struct hr_object *object, const struct hr_buf *values,
				  struct culprit *culprit)
{
	if (object->refused)
		bpf_object__close(HR_TAKE(object->bpf));
	else
		object->refused = HR_TAKE(object->bpf);
	*culprit = (struct culprit){ 0 };
	HR_TRY(hr_object_build(object));
	copy_settings(object->refused, values, object->bpf);
	return try_load(object, culprit);
}

/* Fails if the kernel rejects a program even as it was compiled. */
static struct hr_error *try_as_compiled(struct hr_object *object, const struct hr_buf *values,
					struct culprit *culprit)
{
	size_t count = object->bytecode.functions.count;
	HR_AUTO_FREE struct hr_function_limits *trial = HR_OR_NOMEM(calloc(count, sizeof(*trial)));
	struct hr_function_limits *limits = object->limits;
	struct hr_error *error;

	for (size_t i = 0; i < count; i++)
		trial[i].restraint = HR_AS_COMPILED_BUT_MUTE;
	object->limits = trial;
	error = try_again(object, values, culprit);
	object->limits = limits;
	return error;
}

/* Those that the kernel took before it came to the culprit need not be verified again. */
static void note_verified(struct hr_object *object, const struct culprit *culprit)
{
	HR_VEC_FOR_EACH(program, &object->programs) {
		struct hr_program_verdict *verdict = &program->verdict;

		if (!object->options.gives_verdicts || !object->bpf || !program->log ||
		    program == culprit->program || program->is_left_out ||
		    !hr_verifier_statistics(program->log, &verdict->statistics))
			continue;
		verdict->statistics.instructions = bpf_program__insn_cnt(program->bpf);
		verdict->status = verdict->status ?: HR_PROGRAM_ACCEPTED;
		verdict->is_verified = true;
	}
}

/* Leaves rewrites out until the kernel takes the programs, or rejects one even without them. */
static struct hr_error *load_restrained(struct hr_object *object, const struct hr_buf *values,
					bool is_first, struct culprit *culprit)
{
	struct hr_error *error =
		is_first ? try_load(object, culprit) : try_again(object, values, culprit);
	bool is_valid = false;

	note_verified(object, culprit);
	while (culprit->is_refused) {
		struct hr_program *rejected = culprit->program;

		rejected->is_left_out =
			rejected->is_dispensable && !hr_verifier_gave_reason(rejected->log);
		if (!rejected->is_left_out && !hr_program_restrain(object, rejected))
			break;
		hr_error_free(error);
		if (!rejected->is_left_out && !is_valid)
			HR_TRY(try_as_compiled(object, values, culprit));
		is_valid |= !rejected->is_left_out;
		error = try_again(object, values, culprit);
		if (!error)
			note_verified(object, culprit);
	}
	return error;
}

struct hr_error *hr_object_load(struct hr_object *object)
{
	size_t limits_size = (object->bytecode.functions.count + 1) * sizeof(*object->limits);
	HR_AUTO_FREE void *limits = HR_OR_NOMEM(malloc(limits_size));
	HR_AUTO_BUF struct hr_buf values = { 0 };

	if (!object->bpf)
		return NULL;
	HR_TRY(hr_bpf_check_privilege());
	HR_TRY(check_pinning(object));
	HR_TRY(set_constants(object));
	HR_TRY(shrink_unused_aggregations(object));
	HR_TRY(save_values(object->bpf, &values));
	memcpy(limits, object->limits, limits_size);
	for (bool is_first = true;; is_first = false) {
		struct culprit culprit;
		struct hr_error *error = load_restrained(object, &values, is_first, &culprit);

		if (!error)
			break;
		if (!culprit.program || culprit.program->is_left_out)
			return error;
		HR_TRY(hr_program_fail(object, culprit.program,
				       culprit.lacks_target ? HR_PROGRAM_UNATTACHABLE
							    : HR_PROGRAM_REJECTED,
				       error));
		memcpy(object->limits, limits, limits_size);
		HR_VEC_FOR_EACH(program, &object->programs)
			program->is_left_out |=
				program == culprit.program || program->verdict.is_verified;
	}
	hr_object_report_restraints(object);
	return object->options.gated ? hr_stand_ins_start(&object->stand_ins, object->bpf) : NULL;
}
