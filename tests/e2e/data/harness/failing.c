/* Tests that each fail in a way of their own, and two that do not. */

SEC("tracepoint/raw_syscalls/sys_enter")
int typed(struct trace_event_raw_sys_enter *ctx)
{
	return ctx->id;
}

SEC("raw_tp/sys_enter")
int untyped(u64 *ctx)
{
	return ctx[1];
}

SEC("raw_tp/sys_enter")
int signals(void *ctx)
{
	return bpf_send_signal(9);
}

SEC("xdp")
int grows(struct xdp_md *ctx)
{
	return bpf_xdp_adjust_tail(ctx, 10);
}

#define TEST(name) SEC("perfhook:test") void name(void *ctx)

TEST(wrong_number)
{
	int answer = 41;

	assert_int_equal(answer, 42);
}

TEST(wrong_string)
{
	puts("<&\"\x1b[2J\xff");
	assert_string_equal("left", "right");
}

TEST(crashes)
{
	*(volatile int *)8 = 1;
}

static int recurse(volatile int depth)
{
	return depth < 0 ? 0 : recurse(depth + 1) + depth;
}

TEST(overflows)
{
	recurse(0);
}

TEST(exits)
{
	exit(0);
}

TEST(small_typed_context)
{
	hookrec_run(typed, &(int){ 0 }, sizeof(int));
}

TEST(small_untyped_context)
{
	hookrec_run(untyped, &(u64){ 0 }, sizeof(u64));
}

TEST(no_program)
{
	hookrec_run(recurse, NULL, 0);
}

TEST(no_map)
{
	u32 key = 0;

	bpf_map_lookup_elem(&key, &key);
}

TEST(unused_mock)
{
	will_return(bpf_ktime_get_ns, 100);
}

TEST(mistyped_mock)
{
	will_return(bpf_ktime_getns, 100);
}

TEST(missing_mock)
{
	hookrec_run(signals, NULL, 0);
}

TEST(packet_as_context)
{
	hookrec_run(grows, &(struct xdp_md){ 0 }, sizeof(struct xdp_md));
}

TEST(short_packet)
{
	hookrec_run_packet(grows, (char[8]){ 0 }, &(int){ 8 }, 8);
}

TEST(small_buffer)
{
	hookrec_run_packet(grows, (char[64]){ 0 }, &(int){ 60 }, 64);
}

TEST(is_skipped)
{
	skip();
}

TEST(passes)
{
	will_return(bpf_send_signal, -EPERM);
	assert_int_equal(hookrec_run(signals, NULL, 0), -EPERM);
}
