/*
 * An ordinary libbpf program, for clang as well as for hookrec. Each getppid adds to `results`
 * through a subprogram, a callback, a map in a map and a tail call.
 */
#include <linux/bpf.h>
/* libbpf's headers need the kernel's types first. */
#include <bpf/bpf_helpers.h>

enum {
	SUBPROGRAM,
	CALLBACK,
	TAIL_CALL,
	INNER_MAP,
	KCONFIG,
	CORE,
	RESULT_COUNT
};

struct task_struct___mine {
	int tgid;
} __attribute__((preserve_access_index));

extern int LINUX_KERNEL_VERSION __kconfig;

struct counters {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RESULT_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} results SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct counters);
} outer SEC(".maps") = { .values = { &results } };

int second(void *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, int(void *));
} jumps SEC(".maps") = { .values = { (void *)second } };

static __always_inline int add(void *map, __u32 key)
{
	__u64 *value = bpf_map_lookup_elem(map, &key);

	if (value)
		__sync_fetch_and_add(value, 1);
	return 0;
}

static __noinline int subprogram(__u32 key, long a, long b)
{
	bpf_printk("subprogram %ld %ld", a, b);
	return add(&results, key);
}

static long callback(__u64 index, void *context)
{
	bpf_printk("callback %d", index);
	return add(&results, CALLBACK);
}

SEC("tp/syscalls/sys_enter_getppid")
int second(void *ctx)
{
	return add(&results, TAIL_CALL);
}

SEC("tp/syscalls/sys_enter_getppid")
int first(void *ctx)
{
	bpf_tail_call(ctx, &jumps, 0);
	return 0;
}

SEC("tracepoint/syscalls/sys_exit_getppid")
int on_exit(void *ctx)
{
	struct task_struct___mine *task = (void *)bpf_get_current_task_btf();
	void *inner = bpf_map_lookup_elem(&outer, &(__u32){ 0 });

	if (task->tgid == bpf_get_current_pid_tgid() >> 32)
		add(&results, CORE);
	if (inner)
		add(inner, INNER_MAP);
	if (LINUX_KERNEL_VERSION > KERNEL_VERSION(5, 0, 0))
		add(&results, KCONFIG);
	bpf_loop(2, callback, NULL, 0);
	return subprogram(SUBPROGRAM, -1, 2);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
