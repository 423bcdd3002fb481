#include "../runqueue_latency.c"

#define SLEEPING 1
#define MICROSECOND 1000

static struct task_struct idle, worker = { .pid = 42 };

static void switch_at(u64 time, struct task_struct *from, u32 state, struct task_struct *to)
{
	u64 event[] = { false, (u64)from, (u64)to };

	from->__state = state;
	will_return(bpf_ktime_get_ns, time * MICROSECOND);
	hookrec_run(on_switch, event, sizeof(event));
}

static u64 waits(void)
{
	u64 sum = 0;

	for (int i = 0; i < SLOTS; i++)
		sum += slots[i];
	return sum;
}

SEC("perfhook:test")
void a_sleeper_waits_from_its_wakeup(void)
{
	u64 event[] = { (u64)&worker };

	switch_at(1, &worker, SLEEPING, &idle);
	will_return(bpf_ktime_get_ns, 5000 * MICROSECOND);
	hookrec_run(on_wakeup, event, sizeof(event));
	switch_at(5010, &idle, TASK_RUNNING, &worker);
	assert_int_equal(slots[3], 1);
	assert_int_equal(waits(), 1);
}

SEC("perfhook:test")
void a_preempted_thread_waits_at_once(void)
{
	switch_at(1, &worker, TASK_RUNNING, &idle);
	switch_at(301, &idle, TASK_RUNNING, &worker);
	assert_int_equal(slots[8], 1);
	assert_int_equal(waits(), 1);
}

SEC("perfhook:test")
void a_thread_is_followed_from_its_birth_to_its_end(void)
{
	u64 event[] = { (u64)&worker };

	will_return(bpf_ktime_get_ns, MICROSECOND);
	hookrec_run(on_new, event, sizeof(event));
	switch_at(3, &idle, TASK_RUNNING, &worker);
	assert_int_equal(slots[1], 1);
	switch_at(9, &worker, TASK_DEAD, &idle);
	assert_null(bpf_map_lookup_elem(&ready, &(u32){ 42 }));
}
