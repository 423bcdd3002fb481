# Shared by the tests of what scripts can do.
# shellcheck disable=SC2034 # tests use these variables

CALLS=$TOOLS/known_calls

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

# Writes standard input to s.c, below a few abbreviations. ON_CALL { ... } is a program that runs
# for each call of `known_calls numbered`, whose number is `n`.
script() {
	cat >s.c <<-'END'
		#define MAP(name, kind, key_type, value_type, size) struct { __uint(type, BPF_MAP_TYPE_##kind); \
			__uint(max_entries, size); __type(key, key_type); __type(value, value_type); } name SEC(".maps")
		#define LIST(name, kind, size) struct { __uint(type, BPF_MAP_TYPE_##kind); \
			__uint(max_entries, size); __type(value, u64); } name SEC(".maps")
		#define RING(name, size) struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, size); } name SEC(".maps")
		#define PERF_ARRAY(name) struct { __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); __uint(key_size, 4); \
			__uint(value_size, 4); } name SEC(".maps")
		#define ON_CALL static __always_inline void on_call(void *ctx, u64 n); \
			SEC("tp/syscalls/sys_enter_getpriority") int program(u64 *ctx) \
			{ if (hookrec_is_target() && (int)ctx[2] == -1) on_call(ctx, ctx[3]); return 0; } \
			static __always_inline void on_call(void *ctx, u64 n)
		#define HOOK(point) SEC("perfhook:" point) void
		#line 1
	END
	cat >>s.c
}

# Runs s.c quietly, with these options and command, and expects success.
succeeds() {
	hr -q -e s.c "$@"
	assert_status 0
}

# Expects a failure of hookrec's whose message holds the text; the rest are options and command.
fails_with() {
	hr -q -e s.c "${@:2}"
	assert_status 125
	# shellcheck disable=SC2154 # bats's `run` sets it
	assert_contains "$stderr" "$1"
}

# Compares the output with standard input.
assert_output() {
	# shellcheck disable=SC2154
	assert_equal "$output" "$(cat)"
}

# The sum of a histogram's rows that start at or above a value.
histogram_total() {
	awk -v from="$1" '$2 == "->" && $1 >= from { sum += $5 } END { print sum + 0 }' <<<"$output"
}
