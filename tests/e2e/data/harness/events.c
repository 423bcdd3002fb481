/* Buffers, tail calls and maps of maps, with tests that must pass in both engines. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct event {
	u64 id;
	char filler[1000];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} hooked SEC(".maps"), unhooked SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} samples SEC(".maps");

static u64 ring_sum, perf_sum;

static __noinline int send_sample(void *ctx, u64 id)
{
	return bpf_perf_event_output(ctx, &samples, BPF_F_CURRENT_CPU, &id, sizeof(id));
}

SEC("tracepoint/raw_syscalls/sys_enter")
int emit(struct trace_event_raw_sys_enter *ctx)
{
	struct event *event = bpf_ringbuf_reserve(&hooked, sizeof(*event), 0);

	if (!event)
		return -1;
	event->id = ctx->id;
	if (ctx->id)
		bpf_ringbuf_submit(event, 0);
	else
		bpf_ringbuf_discard(event, 0);
	return send_sample(ctx, ctx->id * 100);
}

SEC("perfhook:event/hooked")
void on_event(void *ctx, struct event *event)
{
	ring_sum += event->id;
}

SEC("perfhook:event/samples")
void on_sample(void *ctx, u64 *id)
{
	perf_sum += *id;
}

#define RUN(program, number)                                                                       \
	hookrec_run(program, &(struct trace_event_raw_sys_enter){ .id = number },                  \
		    sizeof(struct trace_event_raw_sys_enter))

SEC("perfhook:test")
void records_reach_the_hooks(void)
{
	u64 id;

	for (int i = 0; i <= 10; i++)
		assert_int_equal(RUN(emit, i), 0);
	assert_int_equal(ring_sum, 55);
	assert_int_equal(perf_sum, 5500);
	assert_int_equal(hookrec_next_event(&hooked, &id, sizeof(id)), sizeof(struct event));
	assert_int_equal(id, 1);
	assert_int_equal(hookrec_next_event(&samples, &id, sizeof(id)), 12);
	assert_int_equal(id, 0);
}

SEC("perfhook:test")
void a_failed_reservation_can_be_mocked(void)
{
	will_return(bpf_ringbuf_reserve, NULL);
	assert_int_equal(RUN(emit, 1), -1);
	assert_int_equal(RUN(emit, 2), 0);
	assert_int_equal(ring_sum, 2);
}

struct event staged;

SEC("raw_tp/sys_enter")
int fill(void *ctx)
{
	staged.id = bpf_ringbuf_query(&unhooked, BPF_RB_AVAIL_DATA);
	return bpf_ringbuf_output(&unhooked, &staged, sizeof(staged), 0);
}

SEC("perfhook:test")
void a_ring_without_a_hook_fills_up(void)
{
	u64 waiting;

	for (int i = 0; i < 4; i++)
		assert_int_equal(hookrec_run(fill, NULL, 0), 0);
	assert_int_equal(hookrec_run(fill, NULL, 0), -EAGAIN);
	for (int i = 0; i < 4; i++) {
		hookrec_next_event(&unhooked, &waiting, sizeof(waiting));
		assert_int_equal(waiting, i * (sizeof(struct event) + 8));
	}
	assert_int_equal(hookrec_next_event(&unhooked, NULL, 0), -1);
	assert_int_equal(hookrec_run(fill, NULL, 0), 0);
}

int jump(struct trace_event_raw_sys_enter *ctx);
int land(struct trace_event_raw_sys_enter *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__type(key, u32);
	__array(values, int(struct trace_event_raw_sys_enter *));
} targets SEC(".maps") = { .values = { [1] = land, [2] = jump } };

int jumps;

SEC("tracepoint/raw_syscalls/sys_enter")
int jump(struct trace_event_raw_sys_enter *ctx)
{
	u32 index = ctx->id;

	jumps++;
	if (index == 100)
		bpf_tail_call_static(ctx, &targets, 1);
	bpf_tail_call(ctx, &targets, index);
	return -1;
}

SEC("tracepoint/raw_syscalls/sys_enter")
int land(struct trace_event_raw_sys_enter *ctx)
{
	return 1000 + ctx->id;
}

SEC("perfhook:test")
void tail_calls_do_not_return(void)
{
	assert_int_equal(RUN(jump, 1), 1001);
	assert_int_equal(RUN(jump, 100), 1100);
	assert_int_equal(RUN(jump, 3), -1);
	assert_int_equal(RUN(jump, 9), -1);
	hookrec_set_tail_call(&targets, 3, land);
	assert_int_equal(RUN(jump, 3), 1003);
	assert_int_equal(bpf_map_delete_elem(&targets, &(u32){ 1 }), 0);
	assert_int_equal(RUN(jump, 1), -1);
}

SEC("perfhook:test")
void tail_calls_stop_at_the_limit(void)
{
	assert_int_equal(RUN(jump, 2), -1);
	assert_int_equal(jumps, 34);
}

struct inner {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, int);
} first SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, u32);
	__array(values, struct inner);
} outer SEC(".maps") = { .values = { [1] = &first } };

SEC("tracepoint/raw_syscalls/sys_enter")
int look_inside(struct trace_event_raw_sys_enter *ctx)
{
	void *inner = bpf_map_lookup_elem(&outer, &(u32){ ctx->id });
	int *value = inner ? bpf_map_lookup_elem(inner, &(u32){ 0 }) : NULL;

	return value ? *value : -1;
}

SEC("perfhook:test")
void maps_hold_maps(void)
{
	bpf_map_update_elem(&first, &(u32){ 0 }, &(int){ 9 }, BPF_ANY);
	assert_int_equal(RUN(look_inside, 1), 9);
	assert_int_equal(RUN(look_inside, 0), -1);
}
