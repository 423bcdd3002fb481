/* perf's dialect: maps for event terms to fill. Each getppid writes to the two event arrays. */
struct bpf_map_def SEC("maps") numbers = { BPF_MAP_TYPE_ARRAY, 4, 2, 6 };
struct bpf_map_def SEC("maps") channel = { BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, __NR_CPUS__ };
#ifdef STDOUT
struct bpf_map_def SEC("maps") __bpf_stdout__ = { BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4,
						  __NR_CPUS__ };
#endif

SEC("syscalls:sys_enter_getppid")
int output(void *ctx)
{
	char text[12] = "hello there";

	bpf_perf_event_output(ctx, &channel, BPF_F_CURRENT_CPU, text, sizeof(text));
#ifdef STDOUT
	bpf_perf_event_output(ctx, &__bpf_stdout__, BPF_F_CURRENT_CPU, text, sizeof(text));
#endif
	return 0;
}

SEC("perfhook:record_end")
void end(void)
{
	for (int i = 0; i < 6; i++)
		printf("%d%c", *(short *)bpf_map_lookup_elem(&numbers, &i), i < 5 ? ' ' : '\n');
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
