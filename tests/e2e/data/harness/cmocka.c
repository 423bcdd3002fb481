/* What a user of cmocka writes. Each test named bad_* must fail, and the others pass. */
#include <errno.h>
#include <stdlib.h>

#define TEST(name) SEC("perfhook:test") void name(void **state)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, u64);
} times SEC(".maps");

SEC("raw_tp/sys_enter")
int note(void *ctx)
{
	return bpf_map_update_elem(&times, &(int){ 0 }, &(u64){ bpf_ktime_get_ns() }, BPF_NOEXIST);
}

static void start_afresh(void **state)
{
	assert_null(*state);
	*state = &times;
	will_return_int(bpf_ktime_get_ns, 1);
	will_return_count(bpf_ktime_get_ns, cast_to_largest_integral_type(2), WILL_RETURN_ALWAYS);
	will_return_count(bpf_get_prandom_u32, 3, WILL_RETURN_ONCE);
	assert_int_equal(hookrec_run(note, NULL, 0), 0);
	assert_int_equal(hookrec_run(note, NULL, 0), -EEXIST);
}

TEST(first)
{
	start_afresh(state);
}

TEST(second)
{
	start_afresh(state);
}

TEST(numbers)
{
	LargestIntegralType set[] = { 1, 2 };

	assert_in_set(2, set, 2);
	assert_return_code(0, ENOENT);
	assert_float_equal(0.1F, 0.1, 0);
	assert_double_equal(1, 1.05, 0.1);
	assert_double_not_equal(16777216, 16777217, 0.5);
	assert_double_not_equal(__builtin_inf(), 1, 0.5);
}

TEST(bad_nan)
{
	assert_float_equal(__builtin_nan(""), 1.5, 0.1);
}

TEST(bad_double)
{
	assert_double_equal(16777216, 16777217, 0.5);
}

TEST(bad_code)
{
	assert_return_code(-1, ENOENT);
}

TEST(bad_exit)
{
	exit(0);
}
