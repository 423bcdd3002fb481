# hookrec_is_target() and --only-target count exactly, while another process makes the same calls.
# shellcheck disable=SC2016,SC2154 # single quotes are for inner shells; run.bash sets $subject
# shellcheck disable=SC2030,SC2031 # each test sets its own variables before it reads them
load common
load run

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	start_noise
}

teardown() {
	stop_background_jobs
}

# Six tasks or stages, since "child" has two.
STEPS=(here thread child orphan exec-thread here)

@test "counts equal strace -c's" {
	need_tool strace
	strace -f -c -U name,calls -o strace.txt "$CALL" 1000 here child
	hr -e "$DATA/histogram.c" "$CALL" 1000 here child
	assert_status 0
	# strace counts a call when it returns, which exit_group never does.
	assert_contains "$output" 'exit_group 3'
	assert_equal "$(grep -v exit_group <<<"$output" | sort)" \
		"$(awk '$2 + 0 && $1 != "total" { print $1, $2 }' strace.txt | sort)"
}

@test "threads, descendants, orphans and an exec from a thread are in the target" {
	hr -e "$DATA/count.c" -DTARGET "$CALL" 1000 "${STEPS[@]}"
	assert_equal "$output" $'start\ncalls 6000'
	hr -e "$DATA/count.c" --only-target "$CALL" 1000 "${STEPS[@]}"
	assert_equal "$output" $'start\ncalls 6000'
}

@test "without a target everybody is one" {
	echo 'int seen; SEC("syscalls:sys_enter_getppid") int f(void *c) { seen |= hookrec_is_target(); return 0; }
		SEC("perfhook:interval/10ms") void tick(void) { if (seen) hookrec_exit(5); }' >all.c
	hr -e all.c
	assert_status 5
}

@test "--only-target covers raw tracepoints, BTF tracepoints and probes" {
	local section
	for section in raw_tp/sys_enter tp_btf/sys_enter; do
		hr -e "$DATA/count.c" "-DSECTION=\"$section\"" --only-target "$CALL" 0
		local base=${output##* }
		hr -e "$DATA/count.c" "-DSECTION=\"$section\"" --only-target "$CALL" 1000
		assert_equal "$output" $'start\ncalls '$((base + 1000))
	done
	hr -e "$DATA/count.c" "-DSECTION=\"uprobe/$CALL:here\"" --only-target "$CALL" 1 thread child
	assert_equal "$output" $'start\ncalls 3'
}

@test "-p takes in running threads and later children, and ends with the process" {
	start_subject 1000 wait-thread here child
	hr_start -e "$DATA/count.c" -DTARGET -p "$subject"
	wait_until has_line start
	release_subject
	hr_wait
	assert_status 0
	assert_equal "$output" $'start\ncalls 4000'
}

@test "-p takes in descendants that were there before" {
	mkfifo go
	sh -c '"$0" 1000 wait here; true' "$CALL" <>go >subject 3>&- &
	subject=$!
	wait_until has_line ready subject
	hr_start -e "$DATA/count.c" --only-target -p "$subject"
	wait_until has_line start
	release_subject
	hr_wait
	assert_equal "$output" $'start\ncalls 1000'
}

@test "-t takes in one thread only" {
	start_subject 1000 wait-thread here
	hr_start -e "$DATA/count.c" --only-target -t "$subject"
	wait_until has_line start
	release_subject
	hr_wait
	assert_equal "$output" $'start\ncalls 1000'
}

@test "a command is followed in a pid namespace, with or without its own /proc" {
	local proc
	for proc in --mount-proc --mount; do
		run --separate-stderr unshare -fp "$proc" \
			"$HOOKREC" -e "$DATA/count.c" --only-target "$CALL" 1000 "${STEPS[@]}"
		assert_status 0
		assert_equal "$output" $'start\ncalls 6000'
	done
}

@test "-p is followed in a pid namespace" {
	export -f start_subject release_subject wait_until has_line
	CALL=$CALL run unshare -fp --mount-proc bash -c 'start_subject 1000 wait-thread child
		"$0" -e "$1" -DTARGET -p $subject >out &
		wait_until has_line start && release_subject && wait' "$HOOKREC" "$DATA/count.c"
	assert_equal "$(<out)" $'start\ncalls 3000'
}
