/*
 * Seeded sequences of map operations, made by a BPF program. With --engine=both, every return value
 * and what the maps hold at the end must be the same in the native engine as in the kernel.
 */
#include <stdlib.h>

#ifndef CPUS
#define CPUS 1
#endif

struct key {
	u32 prefix_length;
	u8 data[4];
};

#define MAP(name, kind, entries, ...)                                                              \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__type(value, u32);                                                                \
		__VA_ARGS__;                                                                       \
	} name SEC(".maps")

MAP(hash, HASH, 6, __type(key, u32));
MAP(cpu_hash, PERCPU_HASH, 6, __type(key, u32));
MAP(lru, LRU_HASH, 65536, __type(key, u32));
MAP(cpu_lru, LRU_PERCPU_HASH, 65536, __type(key, u32));
MAP(array, ARRAY, 8, __type(key, u32));
MAP(cpu_array, PERCPU_ARRAY, 8, __type(key, u32));
MAP(trie, LPM_TRIE, 30, __type(key, struct key); __uint(map_flags, BPF_F_NO_PREALLOC));
MAP(queue, QUEUE, 3, __uint(key_size, 0));
MAP(stack, STACK, 3, __uint(key_size, 0));

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

enum {
	MAPS = 10
};

struct operation {
	u32 map;
	u32 verb;
	u32 value;
	u32 flags;
	struct key key;
};

char payload[1024];

static __always_inline int keyed(void *map, struct operation *op)
{
	u32 *value;

	if (op->verb == 0)
		return bpf_map_delete_elem(map, &op->key);
	if (op->verb < 3)
		return bpf_map_update_elem(map, &op->key, &op->value, op->flags);
	value = bpf_map_lookup_elem(map, &op->key);
	return value ? ++*value : -1;
}

static __always_inline int unkeyed(void *map, struct operation *op)
{
	if (op->verb < 2)
		return bpf_map_push_elem(map, &op->value, op->flags);
	return (op->verb == 2 ? bpf_map_peek_elem(map, &op->value)
			      : bpf_map_pop_elem(map, &op->value)) +
	       op->value;
}

#define CASE(number, how, name)                                                                    \
	static __noinline int on_##name(struct operation *op)                                      \
	{                                                                                          \
		return op->map == number ? how(&name, op) : 0;                                     \
	}
CASE(0, keyed, hash)
CASE(1, keyed, cpu_hash)
CASE(2, keyed, lru)
CASE(3, keyed, cpu_lru)
CASE(4, keyed, array)
CASE(5, keyed, cpu_array)
CASE(6, keyed, trie)
CASE(7, unkeyed, queue)
CASE(8, unkeyed, stack)

SEC("raw_tp/sys_enter")
int apply(struct operation *ctx)
{
	struct operation op = *ctx;

	if (op.map == 9)
		return op.verb ? bpf_ringbuf_output(&ring, payload, op.value & 1023, op.flags + 1)
			       : bpf_ringbuf_query(&ring, op.flags);
	return on_hash(&op) + on_cpu_hash(&op) + on_lru(&op) + on_cpu_lru(&op) + on_array(&op) +
	       on_cpu_array(&op) + on_trie(&op) + on_queue(&op) + on_stack(&op);
}

static void apply_many(unsigned int seed)
{
	int failures = 0;

	for (int i = 0; i < 2000; i++) {
		struct operation op;

		op.map = rand_r(&seed) % MAPS;
		op.verb = rand_r(&seed) % 5;
		op.value = rand_r(&seed) % 100000;
		op.flags = rand_r(&seed) % 4;
		op.key = (struct key){ rand_r(&seed) % 11, { rand_r(&seed) & 0xc1 } };
		if (i % 100 == 0)
			hookrec_set_cpu(rand_r(&seed) % CPUS);
		if (i % 300 == 0)
			while (hookrec_next_event(&ring, NULL, 0) >= 0)
				;
		failures += hookrec_run(apply, &op, sizeof(op)) < 0;
	}
	assert_in_range(failures, 400, 1600);
}

#define SEED(number)                                                                               \
	SEC("perfhook:test") void seed_##number(void)                                              \
	{                                                                                          \
		apply_many(number);                                                                \
	}
SEED(1)
SEED(2)
SEED(3)
SEED(4)
