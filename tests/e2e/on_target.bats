# Whose events ON() and ON_ALL() see: the target's, either task of a scheduler event, never their own output.
# shellcheck disable=SC2016,SC2154 # single quotes are for inner shells; bats's `run` sets $stderr
# shellcheck disable=SC2030,SC2031 # each test sets its own variables before it reads them
load common
load run

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background_jobs
	[[ ! -d ${GROUP-} ]] || wait_until rmdir "$GROUP"
}

@test "ON keeps to the target unless -a is given, and ON_ALL never does" {
	cat >x.c <<-END
		int on, all;
		ON("syscalls:sys_enter_getppid") { if (!strcmp(comm, "call$$")) on++; }
		ON_ALL("syscalls:sys_enter_getppid") { if (!strcmp(comm, "call$$")) all++; }
	END
	cp "$CALL" "call$$"
	CALL=./call$$ start_subject 5 wait here wait here
	hr -e x.c sh -c 'echo >go; until [ "$(wc -l <subject)" = 2 ]; do sleep 0.01; done; "$0" 1' "./call$$"
	assert_equal "$(sort <<<"$output" | xargs)" 'all: 6 on: 1'
	hr -e x.c -a sh -c 'echo >go; while grep -qs "^State:.[^Z]" "/proc/$0/status"; do sleep 0.01; done' "$subject"
	assert_equal "$(sort <<<"$output" | xargs)" 'all: 5 on: 5'
}

# The command sleeps five times, and is woken by an interrupt in whichever task is running.
sleeps_are_seen_whole() {
	cat >sched.c <<-'END'
		#define SEEN(name, slot) if (!strcmp(name, "napper")) __sync_fetch_and_add(&seen[slot], 1)
		int seen[5];
		ON("sched:sched_switch") { SEEN(args->prev_comm, 0); SEEN(args->next_comm, 1); }
		ON("tp_btf/sched_switch") { SEEN(str(args->next->comm), 2); }
		ON("sched:sched_wakeup") { SEEN(str(args->comm), 3); }
		ON("raw_tp/sched_waking") { SEEN(str(args->p->comm), 4); }
		ON("perfhook:record_end") { for (int i = 0; i < 5; i++) printf("%d", seen[i] >= 5); }
	END
	cp "$(command -v bash)" napper
	hr -e sched.c "$@" -c "${ENTER-} for i in 1 2 3 4 5; do sleep 0.01; done; true"
	assert_equal "$output" 11111
}

@test "a scheduler event belongs to the target if either of its tasks does" {
	sleeps_are_seen_whole ./napper
}

@test "and so it does for a cgroup" {
	GROUP=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[[ -w $GROUP ]] || skip "needs cgroup2"
	GROUP+=/hookrec-on-$BASHPID
	mkdir "$GROUP"
	ENTER="echo \$\$ >$GROUP/cgroup.procs;" sleeps_are_seen_whole --cgroup "$GROUP" ./napper
	hr -e sched.c --cgroup "$GROUP" ./napper -c 'for i in 1 2 3 4 5; do sleep 0.01; done; true'
	assert_equal "$output" 00000
}

@test "--only-target says that it hides half of a scheduler event" {
	hr -e "$DATA/count.c" '-DSECTION="tp_btf/sched_wakeup"' --only-target true
	assert_contains "$stderr" "--only-target hides from 'count_getppid' each sched_wakeup that another task fires"
	hr -e "$DATA/count.c" '-DSECTION="sched:sched_process_exit"' --only-target true
	assert_lacks "$stderr" warning
}

# Every program that may write has a name of this test's own, and only those are looked at.
feedback_script() {
	cp "$HOOKREC" "t$$-self" && cp "$(command -v cat)" "t$$-cat" && cp "$(type -P echo)" "t$$-echo"
	cat >loop.c <<-END
		ON("syscalls:sys_enter_write") { if (!strncmp(comm, "t$$-", sizeof("t$$-") - 1)) { printf("%s\n", comm); MORE; } }
	END
}

@test "printing does not trace hookrec, the readers of its pipe, or what its hooks start" {
	feedback_script
	run --separate-stderr sh -c '"./$0-self" -a -e loop.c "-DMORE=system(\"./$0-echo child\")" \
		sh -c "./$0-echo >/dev/null; sleep 0.2" | "./$0-cat" | "./$0-cat"' "t$$"
	assert_equal "$(sort <<<"$output")" "child"$'\n'"t$$-echo"
	assert_matches "$stderr" "leave out what carries their output: t$$-cat \([0-9]+\), t$$-cat"
}

@test "nor in a pid namespace" {
	feedback_script
	run --separate-stderr unshare -fp --mount-proc sh -c '"./$0-self" -a -e loop.c -DMORE= \
		sh -c "./$0-echo >/dev/null; sleep 0.2" | "./$0-cat"' "t$$"
	assert_equal "$output" "t$$-echo"
}

@test "printing does not trace the holder of its terminal" {
	need_tool script
	feedback_script
	cp "$(command -v script)" "t$$-script"
	run "./t$$-script" -qc "./t$$-self -q -a -e loop.c -DMORE= sh -c './t$$-echo >/dev/null; sleep 0.2'" /dev/null </dev/null
	assert_equal "$output" "t$$-echo"$'\r'
}

@test "a place that is missing is left out if its section starts with a question mark" {
	hr -E 'int n; ON("?uprobe/./absent:f", "?fentry/vfs_read", "?kprobe/no_such_function", "syscalls:sys_enter_getppid")
		{ n += !strncmp(probe, "syscalls", 8); }' "$CALL" 3
	assert_status 0
	assert_equal "$output" 'n: 3'
}

@test "probe names the place where a wildcard's program fired" {
	hr -E 'ON("syscalls:sys_enter_getp*id") { printf("%s\n", probe); }' "$CALL" 2
	assert_equal "$output" $'syscalls:sys_enter_getppid\nsyscalls:sys_enter_getppid'
}

@test "one program serves a list of choices, and those that the kernel lacks are left out" {
	hr -E 'ON("syscalls:sys_?(enter_getppid|exit_getppid|no_such)") { printf("%s\n", probe); }' "$CALL" 1
	assert_equal "$output" $'syscalls:sys_enter_getppid\nsyscalls:sys_exit_getppid'
	hr -E 'ON("syscalls:sys_?(no|such)") { count(n); }' true
	assert_contains "$stderr" "no tracepoint matches 'syscalls:sys_?(no|such)'"
}
