#!/usr/bin/env bats
# hookrec test: its engines, reports, coverage and errors.
# shellcheck disable=SC2030,SC2031,SC2154 # bats's `run` sets the variables that tests read
load common
load harness

@test "a kfunc that this kernel lacks fails no test that does without it" {
	need_root
	hr test --engine=both "$DATA/other_kernels.c"
	assert_status 0
	assert_equal "$(grep -c '^ok .* (native, kernel)$' <<<"$output")" 3
	assert_contains "$stderr" "kfunc_that_is_needed"
}

@test "tracing programs of each type run alike in both engines" {
	assert_passes_in_both "$DATA/tracing.c"
}

@test "buffers, tail calls and maps of maps work alike in both engines" {
	assert_passes_in_both "$DATA/events.c"
}

@test "reads through CO-RE flavors find the members of the struct that a test builds" {
	assert_passes_in_both "$DATA/flavors.c"
}

@test "a made-up task has the layout that the programs were compiled with" {
	cat >own.c <<-'END'
		struct task_struct { char other[9000]; int tgid, pid; } __attribute__((preserve_access_index));
		SEC("raw_tp/sys_enter") int ids(void *ctx) { struct task_struct *task = bpf_get_current_task_btf(); return task->tgid * 10 + task->pid; }
		SEC("perfhook:test") void reads(void) { hookrec_set_task(7, 8, "dd"); assert_int_equal(hookrec_call(ids), 78); }
	END
	assert_passes_in_both own.c
}

@test "a slip in an assertion is reported itself, and not as an unknown assertion" {
	cat >slip.c <<-'END'
		SEC("perfhook:test") void first(void) { assert_int_equal(1, 1); }
		assert_int_equal(left, right);
		assert_int_equal(left, right); }
	END
	hr test slip.c
	assert_status 1
	assert_equal "$(grep -c -e 'slip.c:3:.*extraneous' -e 'undeclared function' <<<"$stderr")" 1
}

@test "random map operations give the same results in both engines" {
	assert_passes_in_both -DCPUS="$(nproc)" "$DATA/random_maps.c"
}

@test "random calls of packet helpers give the same results in both engines" {
	assert_passes_in_both "$DATA/random_packets.c"
}

@test "every example has tests, and they pass in both engines" {
	for example in "$ROOT"/examples/*.c; do
		[[ -e $ROOT/examples/tests/${example##*/} ]] || fail "$example has no tests"
	done
	assert_passes_in_both "$ROOT"/examples/tests/*.c
}

@test "the manual's example passes, and other subcommands ignore its test" {
	# shellcheck disable=SC2016 # these are Markdown's backquotes
	sed -n '/^```c$/,/^```$/{/^```/!p}' "$ROOT/docs/testing.md" >first.c
	assert_passes_in_both first.c
	hr check first.c
	assert_status 0
}

@test "without privilege the native engine is the default, and the other says what it needs" {
	cp "$DATA/tracing.c" "$DATA/events.c" .
	hr_unprivileged test tracing.c events.c
	assert_status 0
	assert_contains "$output" "ok   events.c: records_reach_the_hooks (native)"
	hr_unprivileged test --engine=kernel events.c
	assert_status 1
	assert_contains "$stderr" "--engine=native needs no privilege"
}

check_failures() {
	cp "$DATA/failing.c" .
	hr test --engine="$1" failing.c
	assert_status 1
	assert_equal "${lines[-1]}" "1 passed, 15 failed, 1 skipped"
	assert_contains "$(section wrong_number)" \
		"failing.c:$(line_of '(answer, 42)' failing.c): assert_int_equal(answer, 42) failed"
	assert_contains "$(section wrong_number)" "41 != 42"
	assert_contains "$(section wrong_string)" '"left" != "right"'
	assert_contains "$(section wrong_string)" '\x1b[2J\xff'
	assert_contains "$(section crashes)" "(SIGSEGV) at address 0x8 in crashes"
	assert_contains "$(section overflows)" "SIGSEGV"
	assert_contains "$(section exits)" "exit(0)"
	assert_contains "$(section small_typed_context)" \
		"the context is too small: it has 4 bytes, and program 'typed' needs 64"
	assert_contains "$(section small_untyped_context)" "it has 8 bytes, and program 'untyped' needs 16"
	assert_contains "$(section no_program)" "is not a BPF program; the script's programs are: typed,"
	assert_contains "$(section unused_mock)" \
		"failing.c:$(line_of '(bpf_ktime_get_ns, 100)' failing.c): unused mock: bpf_ktime_get_ns"
	assert_contains "$(section no_map)" "the test passed something that is no map"
	assert_contains "$(section mistyped_mock)" "did you mean 'bpf_ktime_get_ns'?"
	assert_contains "$(section missing_mock)" "bpf_send_signal is neither built in nor mocked"
	assert_contains "$(section packet_as_context)" "run it with hookrec_run_packet()"
	assert_contains "$(section short_packet)" "the packet is too small"
	assert_contains "$(section small_buffer)" "left a packet of 70 bytes, and the capacity is 64"
	assert_matches "$(section passes)" "^ok "
}

@test "each kind of failure is named, and fails only its own test, natively" {
	check_failures native
}

@test "each kind of failure is named, and fails only its own test, in the kernel" {
	need_root
	check_failures kernel
}

@test "cmocka's state, counts and comparisons of numbers work as its users expect" {
	cp "$DATA/cmocka.c" .
	hr test --engine=native cmocka.c
	assert_equal "${lines[-1]}" "3 passed, 4 failed"
	assert_contains "$(section bad_nan)" "nan != 1.5, within 0.1"
	assert_contains "$(section bad_double)" "16777216 != 16777217"
	assert_contains "$(section bad_code)" "-1 < 0, errno 2: No such file or directory"
	assert_contains "$(section bad_exit)" "cmocka.c:$(line_of 'TEST(bad_exit)' cmocka.c): "
}

@test "a test that hangs times out, with what it printed, and leaves no child" {
	cat >hang.c <<-'END'
		#include <unistd.h>
		SEC("perfhook:test") void hangs(void) { if (fork()) for (;;) pause(); printf("%d\n", getpid()); for (;;) pause(); }
		SEC("perfhook:test") void follows(void) {}
	END
	hr test --engine=native --timeout 2s hang.c
	assert_status 1
	assert_contains "$output" "hang.c:2: the test timed out after 2 s"
	assert_contains "$output" "ok   follows"
	child=${lines[1]##* }
	assert_matches "$child" '^[0-9]+$'
	wait_until bash -c "! grep -qs 'State:.[RS]' /proc/$child/status"
}

@test "a read at a computed offset past the context is caught" {
	cat >far.c <<-'END'
		SEC("raw_tp/sys_enter") int far(u64 *ctx) { return ctx[ctx[0]]; }
		SEC("perfhook:test") void reads_too_far(void) { hookrec_run(far, &(u64){ 3 }, 8); }
	END
	hr test --engine=native far.c
	assert_status 1
	assert_contains "$output" "the context is too small"
}

@test "a program that the verifier rejects as its true type fails, though it runs natively" {
	need_root
	cat >unsafe.c <<-'END'
		SEC("tracepoint/raw_syscalls/sys_enter")
		int header(char *ctx) { return ctx[0]; }
		SEC("tracepoint/raw_syscalls/sys_enter")
		int fine(void *ctx) { return 1; }
		SEC("perfhook:test") void bad(void) { hookrec_run(header, &(u64){ 0 }, 8); }
		SEC("perfhook:test") void good(void) { assert_true(hookrec_run(fine, NULL, 0)); }
	END
	hr test --engine=native unsafe.c
	assert_status 0
	hr test unsafe.c
	assert_status 1
	assert_matches "$(section bad)" "^FAIL.*unsafe.c:2: the verifier rejected program 'header'"
	assert_equal "$(section good)" "ok   good (native, kernel)"
}

@test "a program that does not compile or load fails only the tests that reach it" {
	need_root
	hr test "$DATA/broken.c"
	assert_status 1
	assert_equal "${lines[-1]}" "3 passed, 6 failed"
	assert_equal "$(grep -c disagree <<<"$output")" 0
	assert_equal "$(section runs_sound)" "ok   runs_sound (native, kernel)"
	assert_matches "$(section runs_jumps)" "^ok   runs_jumps \(kernel only\).*does not compile for the host"
	assert_contains "$(section runs_unlinked)" "'defined_nowhere', which is declared but not defined"
	assert_matches "$(section calls_wide)" "^FAIL.*does not compile for BPF"
	assert_matches "$(section reaches_wide)" "^FAIL reaches_wide \(native, kernel\).*does not compile for BPF"
	assert_contains "$(section runs_unsafe)" "the verifier rejected program 'unsafe'"
	assert_contains "$(section reaches_unsafe)" "the verifier rejected program 'unsafe'"
	assert_matches "$(section runs_counts)" "^FAIL.*misshapen"
	assert_contains "$stderr" "the kernel refuses map 'misshapen'"
	for program in unlinked wide unsafe; do
		assert_contains "$stderr" "the tests that run '$program' will fail"
	done
	hr test --engine=native --filter runs_sound --filter runs_counts "$DATA/broken.c"
	assert_equal "$(section runs_sound)" "ok   runs_sound (native)"
	assert_contains "$output" "map 'misshapen': an array's key must have 4 bytes"
}

@test "an error in a function's C fails only the tests that reach it, and one in a test fails all" {
	cat >wrong.c <<-'END'
		static int weight(struct task_struct *task) { if (task) { return task->of_another_kernel; } return 0; }
		SEC("tp_btf/sched_wakeup") int BPF_PROG(weighs, struct task_struct *task) { return weight(task); }
		SEC("raw_tp/sys_enter") int typo(void *ctx) { return bpf_ktime_get_sn() }
		SEC("raw_tp/sys_enter") int sound(void *ctx) { return 7; }
		#define TEST(name, call) SEC("perfhook:test") void name(void) { call; }
		TEST(runs_sound, assert_int_equal(hookrec_call(sound), 7))
		TEST(runs_weighs, hookrec_call(weighs, NULL))
		TEST(runs_typo, hookrec_call(typo))
		TEST(calls_weight, weight(NULL))
		#ifdef SLIP
		TEST(slips, nothing++)
		#endif
	END
	hr test wrong.c
	assert_equal "${lines[-1]}" "1 passed, 3 failed"
	assert_matches "$(section runs_sound)" '^ok   runs_sound \(native(, kernel)?\)$'
	assert_matches "$(section runs_weighs)" "wrong.c:1:.*no member named 'of_another_kernel'"
	assert_matches "$(section calls_weight)" "wrong.c:1:.*no member named 'of_another_kernel'"
	assert_matches "$(section runs_typo)" "wrong.c:3:.*bpf_ktime_get_sn"
	assert_equal "$(grep -c -e 'will fail' -e 'not verified' <<<"$stderr")" 2
	hr test -DSLIP wrong.c
	assert_status 1
	assert_equal "$output" ""
	assert_contains "$stderr" "undeclared identifier 'nothing'"
}

@test "the engines must agree even on what a test does not assert, but not on the time or a pid" {
	need_root
	cat >differ.c <<-'END'
		struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 4); __type(key, u32); __type(value, u64); } seen SEC(".maps");
		struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 1 << 21); __type(key, u32); __type(value, u32); } large SEC(".maps");
		u64 kept;
		SEC("raw_tp/sys_enter") int far(u64 *ctx) { u32 *v = bpf_map_lookup_elem(&large, &(u32){ 2000000 }); if (v) *v = ctx[0]; return 0; }
		SEC("raw_tp/sys_enter") int echo(u64 *ctx) { return ctx[0]; }
		SEC("raw_tp/sys_enter") int store(u64 *ctx) { u64 v = ctx[0]; return bpf_map_update_elem(&seen, &(u32){ 1 }, &v, 0); }
		SEC("raw_tp/sys_enter") int keep(u64 *ctx) { kept = ctx[0]; return 0; }
		SEC("raw_tp/sys_enter") int now(void *ctx) { return bpf_ktime_get_ns(); }
		SEC("raw_tp/sys_enter") int odd(void *ctx) { return bpf_get_current_pid_tgid() % 2; }
		#define RUN(program, value) hookrec_run(program, &(u64){ value }, 8)
		#define TEST(name, call) SEC("perfhook:test") void name(void) { call; }
		TEST(result, RUN(echo, *hookrec_engine() == 'k'))
		TEST(map, RUN(store, *hookrec_engine() == 'k'))
		TEST(global, RUN(keep, *hookrec_engine() == 'k'))
		TEST(array, RUN(far, *hookrec_engine() == 'k'))
		static u8 frame[2000];
		SEC("xdp") int pass(struct xdp_md *ctx) { return bpf_xdp_store_bytes(ctx, 1500, &kept, 1); }
		TEST(packet, (kept = *hookrec_engine(), hookrec_run_packet(pass, frame, &(int){ 2000 }, 2000)))
		TEST(real_time, RUN(now, 0))
		TEST(real_pid, RUN(odd, 0))
		TEST(own_pid, RUN(store, getpid()))
		TEST(heap, RUN(keep, (u64)malloc(5000)))
	END
	hr test differ.c
	assert_status 1
	assert_equal "${lines[-1]}" "4 passed, 5 failed"
	assert_matches "$(section result)" "engines disagree.*native: differ.c:12: 'echo' returns 0.*kernel: .* returns 1"
	assert_contains "$(section map)" "map 'seen' holds"
	assert_matches "$(section array)" "map 'large' holds .*2000000"
	assert_matches "$(section packet)" "native: .* \.\.\. 0+6e00.*kernel: .* \.\.\. 0+6b00"
	assert_contains "$(section global)" "'kept' is"
}

@test "a test's own look at an empty queue, and an assertion in a hook, suit both engines" {
	cat >own.c <<-'END'
		struct { __uint(type, BPF_MAP_TYPE_QUEUE); __uint(max_entries, 2); __type(value, int); } queue SEC(".maps");
		struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 65536); } ring SEC(".maps");
		SEC("raw_tp/sys_enter") int emit(void *ctx) { return bpf_ringbuf_output(&ring, &(int){ 5 }, 4, 0); }
		SEC("perfhook:event/ring") void check(void *ctx, int *value) { assert_int_equal(*value, 5); }
		SEC("perfhook:test") void empty(void)
		{
			int value = 7;

			assert_int_equal(bpf_map_peek_elem(&queue, &value), -2);
			assert_int_equal(bpf_map_pop_elem(&queue, &value), -2);
			assert_int_equal(value, 7);
			assert_int_equal(hookrec_run(emit, NULL, 0), 0);
		}
	END
	assert_passes_in_both own.c
}

@test "what one engine cannot run is said, and the other still runs it" {
	need_root
	cat >limits.c <<-'END'
		struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
		SEC("raw_tp/sys_enter") int reserve(void *ctx) { void *p = bpf_ringbuf_reserve(&ring, 8, 0); if (p) bpf_ringbuf_submit(p, 0); return !!p; }
		SEC("raw_tp/sys_enter") int add(u64 *ctx) { u64 x = ctx[0]; asm volatile("r1 = 2; %0 += r1" : "+r"(x) : : "r1"); return x; }
		SEC("raw_tp/sys_enter") int mask(u64 *ctx) { u64 x = ctx[0]; asm volatile("%0 &= 0xf; if %0 <= %1 goto +1; %0 = %1" : "+r"(x) : "i"(5)); return x; }
		SEC("perfhook:test") void pointer(void) { will_return(bpf_ringbuf_reserve, &(u64){ 0 }); will_return(bpf_ringbuf_submit, 0); hookrec_run(reserve, NULL, 0); }
		SEC("perfhook:test") void masks(void) { assert_int_equal(hookrec_run(mask, &(u64){ 0x123 }, 8) * hookrec_run(mask, &(u64){ 9 }, 8), 15); }
		SEC("perfhook:test") void adds(void) { assert_int_equal(hookrec_run(add, &(u64){ 1 }, 8), 3); }
	END
	hr test limits.c
	assert_matches "$(section pointer)" "^ok   pointer \(native only\).*can only give NULL"
	assert_equal "$(section masks)" "ok   masks (native, kernel)"
	assert_matches "$(section adds)" "^ok   adds \(kernel only\).*inline assembly"
}

@test "a probe's program can be tested where the probed file is missing" {
	cat >probed.c <<-'END'
		SEC("exec=./server;h=handle req->size flags")
		int on_handle(void *ctx, int err, long size, long flags) { return size + flags; }
		SEC("perfhook:test") void adds(void) { assert_int_equal(on_handle(NULL, 0, 3, 4), 7); }
	END
	hr test probed.c
	assert_status 0
	assert_contains "$stderr" "./server"
}

@test "TAP and JUnit reports hold every result, also of a file that does not compile" {
	need_tool xmllint
	cp "$DATA/failing.c" 'a #1 & b.c'
	echo 'int broken(' >broken.c
	hr test --engine=native --format=tap 'a #1 & b.c' broken.c
	assert_status 1
	assert_equal "${lines[1]}" "1..18"
	assert_equal "$(grep -c '^not ok [0-9]' <<<"$output")" 16
	assert_contains "$output" 'ok 16 - a \#1 & b.c: is_skipped # SKIP'
	assert_equal "$(grep -vcE '^(ok|not ok|#|TAP|1\.\.)' <<<"$output")" 0

	hr test --engine=native --format=junit 'a #1 & b.c' broken.c
	assert_status 1
	echo "$output" >report.xml
	assert_equal "$(xmllint --xpath 'concat(/testsuites/@tests, " ", count(//testcase), " ",
		//testsuite[1]/@failures, " ", count(//failure), " ", count(//skipped))' report.xml)" \
		"18 18 15 16 1"
	assert_contains "$(xmllint --xpath 'string(//testcase[@name="wrong_string"]/system-out)' report.xml)" '<&"'
}

@test "--list and --filter choose by name, by part and by glob" {
	for name in parse parse_all print; do
		echo "SEC(\"perfhook:test\") void $name(void) {}"
	done >names.c
	hr test --list names.c
	assert_equal "${lines[*]}" "parse parse_all print"
	hr test --list --filter parse names.c
	assert_equal "${lines[*]}" "parse"
	hr test --list --filter ars names.c
	assert_equal "${lines[*]}" "parse parse_all"
	hr test --engine=native --filter '*t' --filter 'p*l' names.c
	assert_equal "${lines[*]}" "ok   parse_all (native) ok   print (native) 2 passed, 0 failed"
	hr test --filter prnit names.c
	assert_status 1
	assert_contains "$stderr" "no test matches 'prnit'; did you mean 'print'?"
}

@test "a file without tests, a missing file and wrong usage are errors" {
	hr test "$ROOT/examples/xdp_filter.c"
	assert_status 1
	assert_contains "$stderr" "xdp_filter.c has no tests"
	hr test missing.c
	assert_status 1
	assert_contains "$stderr" "missing.c"
	for arguments in "" "--engine=fast a.c" "--format=html a.c" "--timeout=0 a.c" "--coverage a.c b.c"; do
		# shellcheck disable=SC2086 # these are several words
		hr test $arguments
		assert_status 2
	done
}

@test "coverage counts each line and branch, once, and genhtml renders it" {
	need_tool genhtml
	cat >covered.c <<-'END'
		static int size_of(u64 value)
		{
			switch (value) {
			case 1:
				return 10;
			case 2:
				return 20;
			}
			return 30;
		}
		SEC("raw_tp/sys_enter")
		int sort(u64 *ctx)
		{
			u64 value = ctx[0];
			if (value > 100) {
				int half = value / 2;
				return half > 80 ? 1 : 2;
			}
			return size_of(value);
		}
		SEC("perfhook:record_end") void end(void) { puts("hooks are left out"); }
	END
	for values in "1 1" "5"; do
		echo '#include "covered.c"' >"test${values// /}.c"
		echo "SEC(\"perfhook:test\") void run(void) { u64 v[] = { ${values// /,} };
			for (int i = 0; i < sizeof(v) / 8; i++) hookrec_run(sort, v + i, 8); }" >>"test${values// /}.c"
	done
	hr test --coverage out.info test11.c test5.c
	assert_status 0
	assert_equal "${lines[-1]}" \
		"coverage of covered.c: lines 8/11 (72.7%), branches 3/7 (42.8%); lines not run: 7, 16-17"
	assert_equal "$(grep -E '^(SF|FNDA|BRDA|DA):' out.info | xargs)" "SF:$(realpath covered.c) \
FNDA:3,size_of FNDA:3,sort BRDA:3,0,0,2 BRDA:3,0,1,0 BRDA:3,0,2,1 BRDA:15,0,0,0 BRDA:15,0,1,3 \
BRDA:17,0,0,- BRDA:17,0,1,- DA:1,3 DA:3,3 DA:5,2 DA:7,0 DA:9,1 DA:12,3 DA:14,3 DA:15,3 DA:16,0 \
DA:17,0 DA:19,3"
	run genhtml --branch-coverage -o html out.info
	assert_status 0
	assert_contains "$output" "(8 of 11 lines)"
}

@test "another project runs its tests under CTest" {
	need_tool ctest
	mkdir -p project/include
	echo '#define WANTED 4' >project/include/wanted.h
	echo '#include <wanted.h>
		SEC("perfhook:test") void adds(void) { assert_int_equal(2 + TWO, WANTED); }' >project/sum.c
	cat >project/CMakeLists.txt <<-END
		cmake_minimum_required(VERSION 3.20)
		project(other NONE)
		include("$ROOT/cmake/HookrecTest.cmake")
		enable_testing()
		hookrec_add_test(sum.c DEFINITIONS TWO=2 INCLUDE_DIRECTORIES include ENGINE native)
		hookrec_add_test(sum.c NAME wrong DEFINITIONS TWO=3 INCLUDE_DIRECTORIES include)
	END
	cmake -S project -B build -DHOOKREC_EXECUTABLE="$HOOKREC"
	run ctest --test-dir build --output-on-failure
	assert_matches "$output" "#1: sum \.+ +Passed.*#2: wrong \.+\*+Failed.*5 != 4"
}

@test "the XDP example drops real packets" {
	need_root
	need_tool busybox
	# In a network namespace of its own. The datagram that passes is answered with an ICMP error.
	run --separate-stderr unshare -n sh -c 'busybox ip link set lo up && exec "$@"' sh \
		"$HOOKREC" -e "$ROOT/examples/xdp_filter.c" --interface lo --arg 23 -- \
		bash -c 'echo >/dev/udp/127.0.0.1/23; echo >/dev/udp/127.0.0.1/23; echo >/dev/udp/127.0.0.1/24'
	assert_status 0
	assert_equal "$output" "2 passed, 2 dropped"
}

@test "assert_memory_equal takes an address as an integer, without a warning" {
	echo 'SEC("perfhook:test") void t(void) { char b[] = "ab"; assert_memory_equal((long)b, "ab", 2); }' >m.c
	hr test --engine=native m.c
	assert_equal "${lines[-1]}$stderr" "1 passed, 0 failed"
}
