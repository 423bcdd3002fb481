#include "trace/decode/code.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "bpf/assemble.h"
#include "trace/decode/x86.h"

enum {
	READ_SIZE = 256,
	ARM_BLOCK_MAX = 32,
};

/* The block follows. Patched code leaves several at one place. */
struct stored_block {
	struct stored_block *next;
	const struct hr_dso *dso;
	uint64_t offset;
};

struct hr_block_store {
	struct hr_machine *machine;
	pthread_mutex_t lock;
	struct hr_table chains;
};

struct hr_error *hr_block_store_create(struct hr_machine *machine, struct hr_block_store **store)
{
	*store = HR_OR_NOMEM(calloc(1, sizeof(**store)));
	(*store)->machine = machine;
	/* At the start all threads want it at once, for less time than a sleep takes. */
	(*store)->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	return NULL;
}

void hr_block_store_destroy(struct hr_block_store *store)
{
	if (!store)
		return;
	HR_TABLE_FOR_EACH(slot, &store->chains) {
		for (struct stored_block *stored = slot->value, *next; stored; stored = next) {
			next = stored->next;
			free(stored);
		}
	}
	hr_table_deinit(&store->chains);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

struct hr_code_cache *hr_code_cache_create(struct hr_block_store *store)
{
	/* Zeroed and aligned, and only what is used takes memory. */
	struct hr_code_cache *code = mmap(NULL, sizeof(*code), PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return NULL;
	/* A page that is read before it is written faults twice, and interrupts the other threads.
	 */
	memset(code->index, 0, sizeof(code->index));
	code->store = store;
	return code;
}

void hr_code_cache_destroy(struct hr_code_cache *code)
{
	if (code)
		munmap(code, sizeof(*code));
}

static void scan_arm(const uint8_t *bytes, size_t size, struct hr_block *block, uint16_t *starts)
{
	while (block->count < ARM_BLOCK_MAX && block->size + 2u <= size) {
		bool narrow = block->isa == HR_ISA_T32 && bytes[block->size + 1] < 0xe8;
		size_t end = block->size + (narrow ? 2 : 4);

		if (end > size)
			break;
		starts[block->count++] = block->size;
		block->size = end;
	}
}

static void scan_bpf(const uint8_t *bytes, size_t size, struct hr_block *block, uint16_t *starts)
{
	while (block->size < size) {
		size_t end = block->size +
			     sizeof(struct bpf_insn) * (1 + (bytes[block->size] == HR_WIDE_LOAD));

		if (end > size)
			break;
		starts[block->count++] = block->size;
		block->size = end;
	}
}

static struct hr_block *block_of(struct stored_block *stored)
{
	return (struct hr_block *)(stored + 1);
}

/* NULL if the bytes start with no instruction, or without memory. */
static struct stored_block *build_block(struct hr_code_cache *code, enum hr_isa isa,
					const uint8_t *bytes, size_t size)
{
	struct hr_block head = { .isa = isa };
	uint16_t starts[HR_BLOCK_MAX + 1];

	(isa == HR_ISA_BPF   ? scan_bpf
	 : isa >= HR_ISA_A64 ? scan_arm
			     : hr_x86_scan)(bytes, size, &head, starts);
	if (!head.count)
		return NULL;
	starts[head.count] = head.size;

	size_t starts_size = (head.count + 1) * sizeof(*starts);
	struct stored_block *stored =
		malloc(sizeof(*stored) + sizeof(head) + starts_size + head.size);

	if (!stored) {
		code->failed = true;
		return NULL;
	}
	*block_of(stored) = head;
	memcpy(block_of(stored)->starts, starts, starts_size);
	memcpy(&block_of(stored)->starts[head.count + 1], bytes, head.size);
	return stored;
}

/* The store is locked. */
static const struct hr_block *intern_block(struct hr_code_cache *code, const struct hr_code *where,
					   enum hr_isa isa, const uint8_t *bytes, size_t size)
{
	struct hr_table *chains = &code->store->chains;
	uint64_t key = where->dso_offset ^ (uintptr_t)where->dso << 20;
	struct stored_block *first = hr_table_get(chains, key), *stored;

	for (stored = first; stored; stored = stored->next) {
		const struct hr_block *block = block_of(stored);

		if (stored->dso == where->dso && stored->offset == where->dso_offset &&
		    block->isa == isa && block->size <= size &&
		    !memcmp(hr_block_bytes(block), bytes, block->size))
			return block;
	}
	if (!(stored = build_block(code, isa, bytes, size)))
		return NULL;
	*stored = (struct stored_block){ first, where->dso, where->dso_offset };

	HR_AUTO_ERROR struct hr_error *error = hr_table_put(chains, key, stored);

	if (error) {
		code->failed = true;
		free(stored);
		return NULL;
	}
	return block_of(stored);
}

static void use_mapping(struct hr_code_cache *code, size_t index, struct hr_code_mapping mapping)
{
	memmove(&code->mappings[1], &code->mappings[0], index * sizeof(mapping));
	code->mappings[0] = mapping;
}

static bool recall_mapping(struct hr_code_cache *code, int32_t pid, uint64_t ns, uint64_t ip)
{
	for (size_t i = 0; i < HR_CODE_MAPPINGS; i++) {
		const struct hr_code_mapping *mapping = &code->mappings[i];

		if (mapping->pid == pid && hr_validity_holds(&mapping->valid, ns, ip)) {
			use_mapping(code, i, *mapping);
			return true;
		}
	}
	return false;
}

static struct hr_code_slot *add_slot(struct hr_code_cache *code, const struct hr_code_slot *place)
{
	struct hr_code_slot slot = *place;

	slot.displacement = slot.block->displacement;
	slot.size = slot.block->size;
	slot.flags = slot.block->flags;
	slot.pushes = slot.block->pushes;
	slot.soft_write = slot.block->soft_write;
	slot.count = slot.block->count;
	slot.exit = slot.block->exit;
	slot.isa = slot.block->isa;
	*hr_code_index(code, slot.dso, slot.offset) = ++code->newest;
	code->slots[code->newest] = slot;
	return &code->slots[code->newest];
}

struct hr_code_slot *hr_code_find(struct hr_code_cache *code, int32_t pid, uint64_t ns,
				  enum hr_isa isa, uint64_t ip)
{
	struct hr_block_store *store = code->store;
	int32_t space = hr_machine_space(store->machine, pid, ip);
	bool known = space != HR_KERNEL_PID && recall_mapping(code, pid, ns, ip);
	struct hr_code_window window = hr_code_window(code, pid, ns, isa, ip);
	struct hr_code_slot *slot =
		known ? hr_code_recall(code, &window, ip, &(uint16_t){ 0 }) : NULL;

	if (slot)
		return slot;

	uint8_t bytes[READ_SIZE];
	struct hr_code where;
	size_t size =
		hr_machine_read_code(store->machine, space, ns, ip, bytes, sizeof(bytes), &where);

	if (!size)
		return NULL;
	pthread_mutex_lock(&store->lock);
	const struct hr_block *block = intern_block(code, &where, isa, bytes, size);
	pthread_mutex_unlock(&store->lock);
	if (!block)
		return NULL;
	if (space == HR_KERNEL_PID)
		return add_slot(code,
				&(struct hr_code_slot){ block, NULL, ip, .from = where.valid.from,
							.until = where.valid.until });
	if (!known)
		use_mapping(code, HR_CODE_MAPPINGS - 1,
			    (struct hr_code_mapping){ where.valid, where.dso, where.dso_offset - ip,
						      pid });
	slot = &code->slots[*hr_code_index(code, where.dso, where.dso_offset)];
	/* Another process has been here. */
	if (slot->block == block)
		return slot;
	return add_slot(code,
			&(struct hr_code_slot){ block, where.dso, .offset = where.dso_offset });
}

bool hr_code_add_range(struct hr_code_cache *code, int32_t pid, uint64_t ns, enum hr_isa isa,
		       uint64_t start, uint64_t end, const struct hr_step *last,
		       struct hr_flow *flow)
{
	ns = HR_MIN(ns, HR_TIME_LATEST);
	while (start < end) {
		const struct hr_block *block = hr_code_block(code, pid, ns, isa, start);

		if (!block)
			return false;

		struct hr_step *step = hr_flow_add(flow);
		bool final = block->size >= end - start;
		unsigned int count = final ? 1 : block->count;

		while (final && block->starts[count] < end - start)
			count++;
		*step = final ? *last : (struct hr_step){ .time = last->time, .pace = last->pace };
		step->block = block;
		step->ip = start;
		step->first = 0;
		step->count = count;
		flow->instructions += count;
		if (final)
			break;
		start += block->size;
	}
	return true;
}
