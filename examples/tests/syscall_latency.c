#include "../syscall_latency.c"

static void enter(long id)
{
	u64 event[] = { 0, id };

	hookrec_run(on_enter, event, sizeof(event));
}

SEC("perfhook:test")
void a_call_falls_into_the_slot_of_its_length(void)
{
	will_return(bpf_ktime_get_ns, 1000000);
	will_return(bpf_ktime_get_ns, 1000000 + 1500000);
	enter(0);
	hookrec_run(on_return, NULL, 0);
	hookrec_run(on_return, NULL, 0);
	assert_memory_equal(slots, ((u64[SLOTS]){ [10] = 1 }), sizeof(slots));
}

SEC("perfhook:test")
void only_the_named_call_is_timed(void)
{
	choose(NULL, 2, (char *[]){ "script", (char *)hookrec_syscall_name(7) });
	will_return_count(bpf_ktime_get_ns, 5, 2);
	enter(8);
	hookrec_run(on_return, NULL, 0);
	assert_int_equal(slots[0], 0);
	enter(7);
	hookrec_run(on_return, NULL, 0);
	assert_int_equal(slots[0], 1);
}

SEC("perfhook:test")
void a_thread_that_ends_is_forgotten(void)
{
	will_return_always(bpf_get_current_pid_tgid, 9);
	enter(0);
	assert_non_null(bpf_map_lookup_elem(&entered, &(u32){ 9 }));
	hookrec_run(on_thread_end, NULL, 0);
	assert_null(bpf_map_lookup_elem(&entered, &(u32){ 9 }));
}
