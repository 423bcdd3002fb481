#!/usr/bin/env bash
# A file of 100 tests in the native engine, from source to exit, against bpftrace doing nothing.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

{
	cat <<-'END'
		struct {
			__uint(type, BPF_MAP_TYPE_HASH);
			__uint(max_entries, 1024);
			__type(key, u32);
			__type(value, u64);
		} started SEC(".maps");

		SEC("tracepoint/raw_syscalls/sys_enter")
		int on_enter(struct trace_event_raw_sys_enter *event)
		{
			u32 id = event->id;
			u64 now = bpf_ktime_get_ns();

			return bpf_map_update_elem(&started, &id, &now, BPF_NOEXIST) != 0;
		}
	END
	for i in $(seq 100); do
		cat <<-END
			SEC("perfhook:test")
			void test_$i(void *ctx)
			{
				struct trace_event_raw_sys_enter event = { .id = $i };
				u32 id = $i;
				u64 *time;

				will_return(bpf_ktime_get_ns, $i * 1000);
				assert_int_equal(hookrec_run(on_enter, &event, sizeof(event)), 0);
				time = bpf_map_lookup_elem(&started, &id);
				assert_non_null(time);
				assert_int_equal(*time, $i * 1000);
			}
		END
	done
} >hundred.c

"$HOOKREC" test --engine=native hundred.c | grep -qx '100 passed, 0 failed'
ours=$(median_seconds 10 "$HOOKREC test --engine=native hundred.c")
theirs=$(median_seconds 10 "unshare -m bpftrace -e 'BEGIN { exit(); }'")
speed_row "100 tests, natively" "$ours" "bpftrace's start" "$theirs" "faster"
