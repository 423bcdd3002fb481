#include "../function_latency.c"

SEC("perfhook:test")
void a_call_falls_into_the_slot_of_its_length(void)
{
	will_return(bpf_ktime_get_ns, 1000);
	will_return(bpf_ktime_get_ns, 1000 + 40000);
	hookrec_run(on_entry, NULL, 0);
	hookrec_run(on_return, NULL, 0);
	assert_memory_equal(slots, ((u64[64]){ [5] = 1 }), sizeof(slots));
	report(NULL);
	assert_non_null(strstr(hookrec_output(), "read: 1 calls, 40.0 usecs on average"));
}

SEC("perfhook:test")
void recursion_is_timed_once(void)
{
	will_return(bpf_ktime_get_ns, 100);
	will_return(bpf_ktime_get_ns, 700);
	hookrec_run(on_entry, NULL, 0);
	hookrec_run(on_entry, NULL, 0);
	hookrec_run(on_return, NULL, 0);
	assert_int_equal(count, 0);
	hookrec_run(on_return, NULL, 0);
	assert_int_equal(count, 1);
	assert_int_equal(total_ns, 600);
}

SEC("perfhook:test")
void a_return_without_its_call_is_ignored(void)
{
	hookrec_run(on_return, NULL, 0);
	assert_int_equal(count, 0);
}
