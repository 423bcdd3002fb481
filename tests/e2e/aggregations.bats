#!/usr/bin/env bats
# Aggregations while programs run: exact totals, print and clear, limits, and the dumps' formats.
# shellcheck disable=SC2154,SC2016
load common
load scripts

# Writes s.c. ON_NUMBER(CODE) runs for each call of `known_calls numbered`, whose number is `n`.
short_script() {
	{
		echo '#define ON_NUMBER(...) ON("syscalls:sys_enter_getpriority") { long n = args->who; __VA_ARGS__ }'
		cat
	} >s.c
}

# A command that makes this many numbered calls on each of two CPUs at once.
ON_TWO_CPUS='taskset -c 0 "$0" numbered $1 & taskset -c $(($(nproc) - 1)) "$0" numbered $1; wait'

total_of() {
	awk -v name="$1" 'index($0, name) == 1 { sum += $NF } END { print sum + 0 }' <<<"$output"
}

@test "each kind has its form, with negative values and no empty ends" {
	short_script <<<'ON_NUMBER(int none = 0; count(calls); sum(total, n - 6, n % 2); stats(spread, n - 3, comm, none);
		hist(powers, n - 3); lhist(steps, n, 2, 7, 3); put(hidden, n); if (n < 0) count(never, n);)'
	succeeds "$CALLS" numbered 10
	assert_equal "$(tr -s ' ' <<<"$output" | sed 's/ |.*//; s/^ //' | head -n 6)" 'calls: 10

total[1]: -5
total[0]: -10

spread[comm="known_calls", none=0]: {count=10, mean=1.5, min=-3, max=6, p50=1, p90=5, p99=6}'
	assert_equal "$(awk '$2 == "->" { printf "%s..%s:%s ", $1, $3, $5 }' <<<"$output")" \
		'-3..-2:2 -1..-1:1 0..0:1 1..1:1 2..3:2 4..7:3 .....1:2 2..4:3 5..6:2 7.....:3 '
	assert_lacks "$output" never
	assert_lacks "$output" hidden
	succeeds --dump-maps=json "$CALLS" numbered 10
	assert_equal "$(jq -c '[.hidden, .steps[1], .spread[0].value.mean]' <<<"$output")" '[9,{"low":2,"high":4,"count":3},1.5]'
	succeeds true
	assert_contains "$output" $'calls: 0\n\ntotal: empty\n'
}

@test "print then clear shows each event once, from two CPUs, to the very end" {
	short_script <<<'ON_NUMBER(count(calls, n % 3); hist(sizes, n);)
		ON("perfhook:interval/5ms") { print(calls); print(sizes); clear(calls); clear(sizes); }'
	succeeds sh -c "$ON_TWO_CPUS" "$CALLS" 600000
	assert_equal "$(total_of 'calls[0]') $(total_of 'calls[1]') $(total_of 'calls[2]')" "400000 400000 400000"
	assert_equal "$(histogram_total 0)$stderr" 1200000
	(($(grep -c '^calls\[0\]' <<<"$output") > 1))
}

@test "updates from an interrupt that lands inside an update are kept" {
	short_script <<<'u64 ticks;
		ON("raw_tp/sys_enter") { count(all); stats(values, 1); }
		ON("raw_syscalls:sys_enter") { count(calls); }
		ON("profile/20000") { count(all); stats(values, 1); __sync_fetch_and_add(&ticks, 1); }'
	succeeds --dump-maps=json "$CALLS" numbered 300000
	assert_equal "$(jq -c '[.ticks > 0, .all - .ticks - .calls, .values.count - .all]' <<<"$output")" '[true,0,0]'
}

@test "print takes the largest, and what a hook printed is not dumped again" {
	short_script <<<'ON_NUMBER(sum(big, n, n); count(rest);)
		ON("perfhook:record_end") { sum(big, 100, 1L); print(big, 2); }'
	succeeds "$CALLS" numbered 10
	assert_output <<<$'big[1]: 101\nbig[9]: 9\nrest: 10'
	succeeds --format=json "$CALLS" numbered 10
	assert_output <<<$'{"big": [{"key": 1, "value": 101},{"key": 9, "value": 9}]}\n{"rest": 10}'
}

@test "emit's rows are followed by no scratch data and no empty aggregation" {
	short_script <<<'u64 scratch; ON_NUMBER(scratch++; emit(n); if (n < 0) count(never, n); count(seen);)'
	succeeds --format=json "$CALLS" numbered 1
	assert_equal "$(jq -c . <<<"$output")" $'{"n":0}\n{"seen":1}'
}

@test "an aggregation outgrows its map" {
	short_script <<<'ON_NUMBER(count(keys, pid, n);)'
	succeeds sh -c 'for i in 1 2 3 4 5 6 7 8; do "$0" numbered 6000; sleep 0.1; done' "$CALLS"
	assert_equal "$(total_of keys)$stderr" 48000
}

@test "an aggregation that an option turns off gets no room, and one that may be used does" {
	short_script <<-'END'
		OPTION(bool, by_pid, false, "");
		OPTION(int, mode, 0, "");
		ON_NUMBER(if (by_pid) count(aa, pid); else count(bb, n); if (mode == -2 || n < 0) count(cc, n);
			  if (mode == -2) count(dd, n);)
	END
	# Those of its own maps that have room.
	local roomy='for id in $(sed -n "s/^map_id:\s*//p" /proc/$PPID/fdinfo/* 2>/dev/null); do bpftool -j map show id $id; done |
		jq -r "select(.max_entries > 1000) | .name" | sed -n "s/^hookrec_of_//p" | sort -u | xargs; "$0" numbered 500'
	succeeds sh -c "$roomy" "$CALLS"
	assert_equal "${lines[0]} $(total_of bb)$stderr" "bb cc 500"
	succeeds --by-pid --mode=-2 sh -c "$roomy" "$CALLS"
	assert_equal "${lines[0]} $(total_of aa) $(total_of dd)$stderr" "aa cc dd 500 500"
}

@test "a full aggregation is named with its count, and --max-keys mends it" {
	short_script <<<'ON_NUMBER(put(kept, n, n); sum(found, get(kept, n) == n);)'
	succeeds "$CALLS" numbered 40000
	assert_matches "$stderr" "aggregation 'kept' was full and lost ([0-9]+) updates; raise --max-keys"
	assert_equal "$output" "found: $((40000 - BASH_REMATCH[1]))"
	succeeds --max-keys 40000 "$CALLS" numbered 40000
	assert_equal "$output$stderr" "found: 40000"
}

@test "a cut string and an unreadable one are reported with the remedy" {
	short_script <<<'ON("syscalls:sys_enter_chdir") { count(paths, str(args->filename)); } ON_NUMBER(count(bad, str((char *)n + 1));)'
	succeeds sh -c 'cd "$(printf %02000d 0)" 2>/dev/null; "$0" numbered 2' "$CALLS"
	assert_matches "$stderr" "[12] strings? (was|were) too long and cut.*str\(POINTER, LENGTH\)"
	assert_contains "$stderr" "strings could not be read"
}

@test "stacks of different processes merge by their names, in every format" {
	short_script <<<'ON_NUMBER(count(paths, kstack, ustack, comm); count(other);)'
	succeeds sh -c '"$0" nested 3; "$0" nested 4' "$CALLS"
	assert_equal "$(grep -c '^paths' <<<"$output") $(total_of paths)" "1 7"
	assert_matches "$output" $'\n    --\n    inner [^\n]*\n    middle '
	succeeds --dump-maps=folded sh -c '"$0" nested 3; "$0" nested 4' "$CALLS"
	assert_matches "$output" '^known_calls;[^ ]*main;outer;middle;inner;[^ ]*do_syscall_64[^ ]* 7$'
}

@test "stacks of a stripped program merge, wherever it was loaded" {
	strip -o stripped "$CALLS"
	short_script <<<'ON_NUMBER(count(paths, ustack);)'
	succeeds sh -c './stripped nested 3; ./stripped nested 4'
	assert_equal "$(grep -c '^paths' <<<"$output") $(total_of paths)" "1 7"
}

@test "a kernel stack does not start with the script's own program" {
	short_script <<<'ON("raw_tp/sched_process_exit") { count(paths, kstack); }'
	succeeds --dump-maps=folded true
	assert_matches "$output" ';do_exit 1$'
}

@test "aggregations over a recording's samples count them all" {
	hr record -q -g -e syscalls:sys_enter_getpriority "$CALLS" nested 25
	assert_status 0
	hr script -E 'ON("perfhook:sample") { count(paths, comm, ustack); }' --dump-maps=folded
	assert_matches "$output" '^known_calls;[^ ]*main;outer;middle;inner 25$'
}

@test "host code that crashes in a key is named" {
	short_script <<<'static const char *bad(long n) { return strdup((char *)n); } ON_NUMBER(count(broken, bad(n));)'
	fails_with "a key of 'broken' crashed" "$CALLS" numbered 1
}

@test "promtool accepts every kind, and node_exporter serves them" {
	need_tool promtool
	need_tool prometheus-node-exporter
	short_script <<<'ON_NUMBER(count(calls, "\"\n\xff", n % 2); sum(total, -n); stats(wait_ms, n); hist(sizes, n, n < 2); lhist(steps, n, 0, 4, 2);)'
	mkdir metrics
	succeeds --dump-to metrics/hookrec.prom "$CALLS" numbered 6
	promtool check metrics <metrics/hookrec.prom
	# In a network namespace of its own, where the port is free.
	run unshare -n bash -c 'ip link set lo up
		prometheus-node-exporter --web.listen-address=127.0.0.1:9100 --collector.disable-defaults \
			--collector.textfile --collector.textfile.directory=metrics 2>log 3>&- &
		curl -sS --noproxy "*" --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:9100/metrics; kill $!'
	assert_contains "$output" $'\nnode_textfile_scrape_error 0\n'
	assert_matches "$output" 'calls_total\{[^}]*="\\"\\n\\\\xff"[^}]*\} 3'
	assert_contains "$output" $'\ntotal -15\n'
	assert_contains "$output" 'wait_seconds{quantile="1"} 0.005'
	assert_contains "$output" $'steps_bucket{le="3"} 4\nsteps_bucket{le="+Inf"} 6\nsteps_sum 15\n'
}
