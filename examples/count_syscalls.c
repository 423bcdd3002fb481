/*
 * Counts the system calls of a command, or of the whole machine.
 *
 *   hookrec -e examples/count_syscalls.c echo Haha
 */
#define SYSCALLS 1024

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SYSCALLS);
	__type(key, u32);
	__type(value, u64);
} counts SEC(".maps");

SEC("raw_tp/sys_enter")
int count(u64 *args)
{
	u32 id = args[1];
	u64 *calls;

	if (hookrec_is_target() && (calls = bpf_map_lookup_elem(&counts, &id)))
		++*calls;
	return 0;
}

SEC("perfhook:record_start")
void start(void)
{
	printf("Counting system calls...\n");
}

static u64 totals[SYSCALLS];

static int most_first(const void *a, const void *b)
{
	u32 left = *(const u32 *)a, right = *(const u32 *)b;

	return totals[left] == totals[right] ? left - right : totals[left] < totals[right] ? 1 : -1;
}

SEC("perfhook:record_end")
void report(void)
{
	u32 ids[SYSCALLS], used = 0;

	for (u32 id = 0; id < SYSCALLS; id++)
		if (!hookrec_map_sum(&counts, &id, &totals[id]) && totals[id])
			ids[used++] = id;
	qsort(ids, used, sizeof(*ids), most_first);
	printf("%-24s %10s\n", "SYSCALL", "COUNT");
	for (u32 i = 0; i < used; i++)
		printf("%-24s %10llu\n", hookrec_syscall_name(ids[i]), totals[ids[i]]);
}
