/* The verifier rejects the line marked below. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, long);
} table SEC(".maps");

SEC("syscalls:sys_enter_getppid")
int careless(void *ctx)
{
	int key = 0;
	long *value = bpf_map_lookup_elem(&table, &key);

	*value = 42; /* unchecked */
	return 0;
}
