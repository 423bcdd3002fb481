/*
 * A histogram of how long a function takes, in a program, a library or the kernel.
 *
 *     hookrec -e examples/function_latency.c -DFUNCTION='"handle"' -DEXEC='"./server"' ./server
 *     hookrec -e examples/function_latency.c -DFUNCTION='"vfs_read"' --duration 10s
 *
 * By default it times libc's read(). A recursive function is timed at its outermost call.
 */
#ifndef FUNCTION
#define FUNCTION "read"
#define EXEC "libc"
#endif

/* An inlined copy has no return to pair its entry with. */
#ifdef EXEC
#define KEYS "inlines=no;exec=" EXEC ";"
#else
#define KEYS "inlines=no;"
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct call {
	u64 start;
	u64 depth;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, u64); /* thread */
	__type(value, struct call);
} calls SEC(".maps");

u64 slots[64];
u64 count, total_ns;

SEC(KEYS "entry=" FUNCTION)
int on_entry(void *ctx)
{
	if (!hookrec_is_target())
		return 0;

	u64 thread = bpf_get_current_pid_tgid();
	struct call *outer = bpf_map_lookup_elem(&calls, &thread);

	if (outer)
		outer->depth++;
	else
		bpf_map_update_elem(&calls, &thread, &(struct call){ bpf_ktime_get_ns(), 1 },
				    BPF_ANY);
	return 0;
}

SEC(KEYS "exit=" FUNCTION "%return")
int on_return(void *ctx)
{
	u64 thread = bpf_get_current_pid_tgid();
	struct call *call = bpf_map_lookup_elem(&calls, &thread);

	if (!call || --call->depth)
		return 0;

	u64 elapsed = bpf_ktime_get_ns() - call->start;

	bpf_map_delete_elem(&calls, &thread);
	__sync_fetch_and_add(&slots[hookrec_log2(elapsed / 1000)], 1);
	__sync_fetch_and_add(&total_ns, elapsed);
	__sync_fetch_and_add(&count, 1);
	return 0;
}

SEC("perfhook:record_end")
void report(void *ctx)
{
	hookrec_print_hist(slots, 64, "usecs");
	printf("\n%s: %llu calls, %.1f usecs on average\n", FUNCTION, count,
	       count ? total_ns / 1e3 / count : 0);
}
