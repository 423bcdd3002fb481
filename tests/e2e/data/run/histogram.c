/* Prints "NAME COUNT" for each system call of the target. */
unsigned long counts[512];

SEC("raw_syscalls:sys_enter")
int count_all(struct trace_event_raw_sys_enter *ctx)
{
	unsigned long id = ctx->id;

	if (hookrec_is_target() && id < 512)
		__sync_fetch_and_add(&counts[id], 1);
	return 0;
}

SEC("perfhook:record_end")
void end(void)
{
	for (int id = 0; id < 512; id++)
		if (counts[id])
			printf("%s %lu\n", hookrec_syscall_name(id), counts[id]);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
