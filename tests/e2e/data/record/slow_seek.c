/* Makes lseek(-1, ...) slow, within a subprogram, so that samples land in both. */
u64 sum;

static __noinline u64 stir(u64 value)
{
	for (int i = 0; i < 400; i++)
		value = value * 6364136223846793005ull + (value >> 17);
	return value;
}

SEC("tracepoint/syscalls/sys_enter_lseek")
int slow_seek(struct trace_event_raw_sys_enter *ctx)
{
	if ((int)ctx->args[0] != -1)
		return 0;
	for (int i = 0; i < 8; i++)
		sum = stir(sum + 1);
	return 0;
}
