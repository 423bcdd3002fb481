#include "clangwrap/frontend/kernel_types.h"

#include "base/btf_image.h"
#include "base/table.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/tracefs_format.h"
#include "base/zeros.h"

enum {
	ID_BITS = 24 /* a kernel has 20 */
};

struct name {
	uint32_t offset; /* in the strings */
	uint32_t id : ID_BITS;
	uint32_t tag : 8; /* the namespace and some of the hash, which spares most comparisons */
};

struct hr_kernel_types {
	const char *path;
	struct hr_aside reader;
	struct hr_error *problem;
	struct hr_btf_image image;
	struct name *names; /* open addressing; id 0 is free */
	size_t mask;
};

void hr_kernel_types_destroy(struct hr_kernel_types *types)
{
	hr_kernel_types_load(types);
	hr_btf_image_deinit(&types->image);
	hr_error_free(types->problem);
	free(types->names);
	free(types);
}

const struct btf_type *hr_kernel_type(const struct hr_kernel_types *types, uint32_t id)
{
	return types ? hr_btf_image_type(&types->image, id) : NULL;
}

const char *hr_kernel_string(const struct hr_kernel_types *types, uint32_t offset)
{
	return hr_btf_image_string(&types->image, offset);
}

static struct name *slot_for(const struct hr_kernel_types *types, enum hr_namespace space,
			     const char *text, uint8_t *tag)
{
	uint64_t hash = hr_hash_bytes(text, strlen(text));

	*tag = hash >> 57 << 1 | space;
	for (size_t at = hash;; at++) {
		struct name *name = &types->names[at & types->mask];

		if (!name->id ||
		    (name->tag == *tag && !strcmp(hr_kernel_string(types, name->offset), text)))
			return name;
	}
}

/* Of several types with one name the first keeps it, as in a vmlinux.h. */
static void add_name(struct hr_kernel_types *types, enum hr_namespace space, uint32_t offset,
		     uint32_t id)
{
	uint8_t tag;
	struct name *slot =
		offset ? slot_for(types, space, hr_kernel_string(types, offset), &tag) : NULL;

	if (slot && !slot->id && !(id >> ID_BITS))
		*slot = (struct name){ offset, id, tag };
}

static bool is_enum(const struct btf_type *type)
{
	return BTF_INFO_KIND(type->info) == BTF_KIND_ENUM ||
	       BTF_INFO_KIND(type->info) == BTF_KIND_ENUM64;
}

static struct hr_error *build_index(struct hr_kernel_types *types)
{
	size_t capacity = 16, most = types->image.named_count + types->image.enumerator_count;

	while (capacity < most + most / 2)
		capacity *= 2;
	types->names = HR_OR_NOMEM(hr_touched_zeros(capacity * sizeof(*types->names)));
	types->mask = capacity - 1;
	for (size_t i = 0; i < types->image.named_count; i++) {
		uint32_t id = types->image.named[i];
		const struct btf_type *type = hr_kernel_type(types, id);
		const uint32_t *words = (const uint32_t *)(type + 1);
		unsigned int kind = BTF_INFO_KIND(type->info),
			     stride = kind == BTF_KIND_ENUM ? 2 : 3;

		add_name(types, kind == BTF_KIND_TYPEDEF ? HR_ORDINARY_NAMES : HR_TAG_NAMES,
			 type->name_off, id);
		for (unsigned int j = 0; is_enum(type) && j < BTF_INFO_VLEN(type->info); j++)
			add_name(types, HR_ORDINARY_NAMES, words[j * stride], id);
	}
	return NULL;
}

static struct hr_error *read_types(void *context)
{
	struct hr_kernel_types *types = context;

	return hr_btf_image_init(&types->image, types->path) ?: build_index(types);
}

struct hr_kernel_types *hr_kernel_types_create(const char *path)
{
	struct hr_kernel_types *types = calloc(1, sizeof(*types));

	if (!types)
		return NULL;
	types->path = path;
	hr_aside_begin(&types->reader, read_types, types);
	return types;
}

struct hr_kernel_types *hr_kernel_types_copy(const void *btf, size_t size)
{
	struct hr_kernel_types *types = calloc(1, sizeof(*types));

	if (types)
		types->problem = hr_btf_image_init_copy(&types->image, btf, size);
	return types;
}

const char *hr_kernel_types_load(struct hr_kernel_types *types)
{
	types->problem = types->problem ?: hr_aside_end(&types->reader);
	return types->problem ? types->problem->message : NULL;
}

uint32_t hr_kernel_types_find(struct hr_kernel_types *types, enum hr_namespace space,
			      const char *name)
{
	uint8_t tag;

	return hr_kernel_types_load(types) || !types->names
		       ? 0
		       : slot_for(types, space, name, &tag)->id;
}

void hr_kernel_types_offer(const struct hr_kernel_types *types, struct hr_nearest *nearest)
{
	const struct btf_type *type;

	for (uint32_t id = 1; (type = hr_kernel_type(types, id)); id++)
		if (BTF_INFO_KIND(type->info) == BTF_KIND_STRUCT)
			hr_nearest_offer(nearest, hr_kernel_string(types, type->name_off));
	hr_tracefs_offer_record_struct(nearest, &types->image);
}

static bool is_named(const struct hr_kernel_types *types, const struct btf_type *type,
		     unsigned int kind, const char *name)
{
	return type && BTF_INFO_KIND(type->info) == kind &&
	       !strcmp(hr_kernel_string(types, type->name_off), name);
}

/* Not indexed: only a name that is nothing else gets this far. */
uint32_t hr_kernel_types_find_kfunc(struct hr_kernel_types *types, const char *name)
{
	if (hr_kernel_types_load(types))
		return 0;
	for (uint32_t id = 1; id < types->image.type_count; id++) {
		const struct btf_type *tag = hr_kernel_type(types, id);

		if (is_named(types, tag, BTF_KIND_DECL_TAG, "bpf_kfunc") &&
		    is_named(types, hr_kernel_type(types, tag->type), BTF_KIND_FUNC, name))
			return tag->type;
	}
	return 0;
}
