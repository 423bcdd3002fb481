/* Saves the trace that led up to a rare event: here, lseek(-1, ...). */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} alarms SEC(".maps");

SEC("tracepoint/syscalls/sys_enter_lseek")
int watch(struct trace_event_raw_sys_enter *ctx)
{
	int fd = ctx->args[0];

	if (fd == -1)
		bpf_ringbuf_output(&alarms, &fd, sizeof(fd), 0);
	return 0;
}

SEC("perfhook:event/alarms")
void on_alarm(void)
{
	hookrec_snapshot();
}
