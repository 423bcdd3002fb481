# hookrec check, list and doctor.
# shellcheck disable=SC2154 # bats's `run` sets $stderr
load common
load run

@test "check reports instructions, steps and stack, and runs nothing" {
	need_root
	cat >frame.c <<-'EOF'
		SEC("raw_tp/sched_switch") int none(void *ctx) { return 0; }
		SEC("sched:sched_switch") int framed(void *ctx) { char comm[96]; return bpf_get_current_comm(comm, 96); }
		SEC("perfhook:setup") void setup(void) { fopen("ran", "w"); }
	EOF
	hr check frame.c
	assert_status 0
	assert_matches "$output" 'none +2 +2 +0 +raw_tp/sched_switch'
	assert_matches "$output" 'framed +5 +5 +96 +sched:sched_switch'
	[[ ! -e ran && ! -e perf.data ]]
}

@test "check goes on after a script fails, and its status is 1" {
	need_root
	hr check "$DATA/rejected.c" "$DATA/count.c"
	assert_status 1
	assert_contains "$stderr" rejected.c:15:
	assert_contains "$output" 'count.c: ok'
	local section
	for section in sched:sched_swich raw_tp/sched_swich; do
		hr check "$DATA/count.c" "-DSECTION=\"$section\""
		assert_status 1
		assert_contains "$stderr" 'did you mean'
	done
}

@test "--compile-only needs no privilege, and takes -D, -U and -I" {
	mkdir headers
	echo '#define FROM_HEADER 1' >headers/mine.h
	printf '%s\n' '#include <mine.h>' '#if A != 2 || defined(B) || !FROM_HEADER' '#error flags' '#endif' \
		'SEC("no_such:event") int f(void *ctx) { return 0; }' >flags.c
	hr_unprivileged check --compile-only -DA=2 -D B -UB -I headers flags.c
	assert_status 0
	hr_unprivileged check --compile-only -DA=3 -Iheaders flags.c
	assert_status 1
	hr_unprivileged check -DA=2 -Iheaders flags.c
	assert_status 1
	assert_contains "$stderr" --compile-only
}

@test "wrong usage gives 2" {
	local words
	for words in check 'check --compile-onyl x.c' 'list --nonsense' 'doctor extra'; do
		# shellcheck disable=SC2086
		hr $words
		assert_status 2
		assert_contains "$stderr" --help
	done
}

@test "list shows the tracepoints that perf does" {
	need_root
	need_tool perf
	hr list 'sched:*'
	assert_equal "$(awk '{ print $1 }' <<<"$output")" \
		"$(unshare -m perf list 'sched:*' | awk '/Tracepoint/ { print $1 }' | LC_ALL=C sort)"
}

@test "list finds parts of names, kinds, fields and functions" {
	need_root
	hr list -v sched_switch
	assert_matches "$output" 'sched:sched_switch .*pid_t next_pid;.*raw_tp/sched_switch'
	hr list sw
	assert_contains "$output" cpu-clock
	assert_lacks "$output" sched
	hr list -x "$CALL" 'wait_th*'
	assert_matches "$output" "^ +uprobe/[^ ]*:wait_thread "
	hr list no-such-thing
	assert_status 1
}

@test "list shows what it can without privilege" {
	hr_unprivileged list
	assert_status 0
	assert_contains "$output" cpu-clock
}

@test "doctor agrees with the machine, and says how to mend it" {
	hr_unprivileged doctor
	assert_status 1
	assert_matches "$output" 'privilege +missing: .*sudo'
	need_root
	hr doctor
	assert_status 0
	assert_matches "$output" 'BPF programs +ok'
	if [[ -e /sys/bus/event_source/devices/kprobe ]]; then
		assert_matches "$output" 'kprobes +ok'
	else
		assert_matches "$output" 'kprobes +missing: [^.]*CONFIG_KPROBE_EVENTS'
	fi
}
