#!/usr/bin/env bats
# Event and sample hooks, and names for addresses.
# shellcheck disable=SC2154,SC2016
load common
load scripts

# Prints how many records came, and how many of them out of order.
COUNTING_HOOKS='static u64 got, disordered, least;
HOOK("event/events") take(void *ctx, u64 *n, unsigned long size)
{ disordered += *n < least || size < 8; least = *n + 1; if (!got++) wait_for_command(); }
HOOK("record_end") end(void) { printf("%llu %llu\n", got, disordered); }'
EAGER='static void wait_for_command(void) {}'
LAZY='static void wait_for_command(void) { while (access("done", 0)) usleep(1000); }'
RESERVE='ON_CALL { u64 *r = bpf_ringbuf_reserve(&events, 8, 0); if (r) { *r = n; bpf_ringbuf_submit(r, 0); } }'
OUTPUT='ON_CALL { bpf_ringbuf_output(&events, &n, 8, 0); }'
PERF='PERF_ARRAY(events); ON_CALL { bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, &n, 8); }'

@test "every record of a ring buffer or a perf event array arrives, in order" {
	local sender
	for sender in "RING(events, 1 << 18); $RESERVE" "$PERF"; do
		script <<<"$sender $EAGER $COUNTING_HOOKS"
		succeeds "$CALLS" numbered 100000
		assert_equal "$output" "100000 0"
		assert_equal "$stderr" ""
	done
}

@test "a record that wraps round the end of its ring arrives whole" {
	script <<-'END'
		RING(events, 1 << 16);
		struct row { u64 words[12]; };
		ON_CALL
		{
			struct row row;
			for (int i = 0; i < 12; i++) row.words[i] = n + i;
			bpf_ringbuf_output(&events, &row, sizeof(row), 0);
		}
		static u64 got, wrong;
		HOOK("event/events") take(void *ctx, struct row *row)
		{
			for (int i = 1; i < 12; i++) wrong += row->words[i] != row->words[0] + i;
			got++;
		}
		HOOK("record_end") end(void) { printf("%d %llu\n", got > 2000, wrong); }
	END
	succeeds sh -c 'for i in 1 2 3 4 5 6 7 8 9 10; do "$0" numbered 500; sleep 0.02; done' "$CALLS"
	assert_equal "$output" "1 0"
}

@test "lost records are counted exactly" {
	local sender sent=400000
	for sender in "RING(events, 4096); $RESERVE" "RING(events, 4096); $OUTPUT" "$PERF"; do
		script <<<"$sender $LAZY $COUNTING_HOOKS"
		rm -f "done"
		succeeds sh -c 'taskset -c 0 "$0" numbered "$1"; touch done' "$CALLS" $sent
		assert_matches "$stderr" "'events' lost ([0-9]+) records; .*make its hook faster"
		assert_equal "$output" "$((sent - BASH_REMATCH[1])) 0"
	done
}

@test "records that a slow hook would not get to soon are counted as lost" {
	script <<<"RING(events, 1 << 16); $RESERVE $EAGER $COUNTING_HOOKS"'
		HOOK("event/events") slower(void) { if (got < 100) usleep(10000); }'
	succeeds "$CALLS" numbered 100000
	assert_matches "$stderr" "'events' lost ([0-9]+) records; raise its max_entries above 65536"
	assert_equal "$output" "$((100000 - BASH_REMATCH[1])) 0"
}

@test "a buffer that nothing reads is named" {
	local sender
	for sender in "RING(events, 4096); $OUTPUT" "$PERF"; do
		script <<<"$sender"
		succeeds "$CALLS" numbered 300
		assert_contains "$stderr" "'events' lost 300 records, as nothing reads it"
	done
}

@test "a lone record is shown while the command still runs, even if it wakes nobody" {
	local sender
	for sender in "RING(events, 1 << 18); $OUTPUT" "RING(events, 4096); ${OUTPUT/8, 0/8, BPF_RB_NO_WAKEUP}" "$PERF"; do
		script <<<"$sender"' HOOK("event/events") take(void) { puts("seen"); }'
		# shellcheck disable=SC2094
		timeout 60 "$HOOKREC" -q -e s.c sh -c '"$0" numbered 1; until grep -q seen out; do sleep 0.01; done' "$CALLS" >out
		assert_equal "$(<out)" seen
	done
}

@test "hooks on one buffer share each record; discarded ones never come; hookrec_exit stops its hook" {
	script <<-'END'
		RING(events, 4096);
		ON_CALL {
			u64 *r = bpf_ringbuf_reserve(&events, 8, 0);
			if (!r) return;
			*r = n;
			if (n % 2) bpf_ringbuf_discard(r, 0); else bpf_ringbuf_submit(r, 0);
		}
		HOOK("event/events") first(void *ctx, u64 *n) { if (*n < 5) printf("a%llu ", *n); }
		HOOK("event/events") second(void *ctx, u64 *n) { printf("b%llu ", *n); if (*n == 4) hookrec_exit(5); }
	END
	hr -q -e s.c "$CALLS" numbered 20
	assert_status 5
	assert_equal "$output" "a0 b0 a2 b2 a4 b4 "
}

@test "a hook whose struct is larger than the record is named" {
	script <<<"RING(events, 4096); $OUTPUT"' struct big { u64 a, b; }; HOOK("event/events") take(void *ctx, struct big *e) { puts("called"); }'
	fails_with "hook 'take' (perfhook:event/events) takes a struct of 16 bytes, which is larger than a record of 8 bytes" "$CALLS" numbered 2
	assert_equal "$output" ""
}

STACKS='struct { __uint(type, BPF_MAP_TYPE_STACK_TRACE); __uint(max_entries, 1024); __uint(key_size, 4); __uint(value_size, 8 * 32); } stacks SEC(".maps");
struct place { u32 pid; int user_stack, kernel_stack; };
MAP(counts, HASH, struct place, u64, 16);
ON_CALL {
	struct place key = { bpf_get_current_pid_tgid() >> 32, bpf_get_stackid(ctx, &stacks, BPF_F_USER_STACK), bpf_get_stackid(ctx, &stacks, 0) };
	bpf_map_update_elem(&counts, &key, &n, BPF_ANY);
}'

@test "stacks are named after their process has gone" {
	script <<-END
		$STACKS
		HOOK("record_end") end(void)
		{
			struct place key;
			bpf_map_get_next_key(&counts, NULL, &key);
			u64 *user = bpf_map_lookup_elem(&stacks, &key.user_stack), *kernel = bpf_map_lookup_elem(&stacks, &key.kernel_stack);
			printf("%s %s %s\n%s\n", hookrec_usym(key.pid, user[0]), hookrec_usym(key.pid, user[1]), hookrec_usym(key.pid, 8), hookrec_ksym(kernel[0]));
			hookrec_print_stack(&stacks, key.user_stack, key.pid);
			hookrec_print_stack(&stacks, -14, key.pid);
		}
	END
	succeeds sh -c '"$0" nested 1; true' "$CALLS"
	assert_equal "${lines[0]}" "inner middle [unknown]"
	grep -qwF "${lines[1]}" /proc/kallsyms
	assert_matches "$output" '    inner\+0x[0-9a-f]+ \([^)]*known_calls\).    middle\+.*    outer\+.*\[no stack\]'
}

@test "dumps show stack ids as stacks" {
	need_tool jq
	script <<<"$STACKS"
	succeeds "$CALLS" nested 3
	assert_matches "$output" '^counts\[pid=[0-9]+, user_stack=[0-9]+, kernel_stack=[0-9]+\]: 2.    inner\+.*    --.*kernel'
	assert_lacks "$output" "stacks["
	succeeds --dump-maps=json "$CALLS" nested 3
	assert_equal "$(jq -r '.counts[0].key.user_stack[:3] | map(split("+")[0]) | join(" ")' <<<"$output")" "inner middle outer"
}

@test "a sample hook sees the same live and, without privilege, from the recording" {
	script <<-'END'
		MAP(per_thread, HASH, int, u64, 4);
		int limit = 100;
		HOOK("sample") sample(void *ctx, const struct hookrec_sample *s)
		{
			u64 *count;
			bpf_map_update_elem(&per_thread, &s->tid, &(u64){ 0 }, BPF_NOEXIST);
			count = bpf_map_lookup_elem(&per_thread, &s->tid);
			printf("%s %s %llu", s->comm, s->event, ((const u64 *)s->raw)[3]);
			for (unsigned long i = 0; i < s->callchain_count; i++)
				if (!strcmp(hookrec_usym(s->pid, s->callchain[i]), "middle"))
					printf(" middle");
			printf(" | %d %d %llu %llx %s %s\n", s->pid, s->cpu, s->time, s->ip, s->sym, s->dso);
			if (++*count == limit)
				hookrec_exit(6);
		}
		HOOK("record_end") end(void) { hookrec_print_map(&per_thread); }
	END
	succeeds -g -e syscalls:sys_enter_getpriority "$CALLS" nested 3
	local live=$output
	assert_matches "${lines[2]}" '^known_calls syscalls:sys_enter_getpriority 2 middle \|'
	assert_matches "${lines[3]}" '^per_thread\[[0-9]+\]: 3$'
	hr script -e s.c
	assert_status 0
	assert_equal "$output" "$live"
	chmod a+r perf.data
	hr_unprivileged script -e s.c --set limit=2
	assert_status 6
	assert_matches "${lines[2]}" '^per_thread\[[0-9]+\]: 2$'
}
