# What libbpf programs and perf's dialect use: sections, maps, bpf_printk and event terms.
# shellcheck disable=SC2016,SC2154 # single quotes are for inner shells; bats's `run` sets $stderr
load common
load run

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_background_jobs
}

assert_libbpf_results() {
	hr -e "$1" --only-target --dump-maps=csv "$CALL" 3
	assert_status 0
	assert_lacks "$stderr" warning
	assert_equal "$(head -3 <<<"$output")" $'callback 0\ncallback 1\nsubprogram -1 2'
	assert_equal "$(tr -d '"\r' <<<"$output" | grep '^results,' | sort | cut -d, -f3 | xargs)" '3 6 3 3 3 3'
}

@test "subprograms, callbacks, tail calls, inner maps, kconfig and CO-RE work from source" {
	assert_libbpf_results "$DATA/libbpf.bpf.c"
}

# compile_object SOURCE [FLAG...] writes x.o.
compile_object() {
	local clang
	clang=$(command -v clang-19 clang-22 clang | head -1)
	[[ $clang ]] || skip "needs clang"
	"$clang" -O2 -target bpf "-I/usr/include/$(uname -m)-linux-gnu" -c "$@" -o x.o
}

@test "they work from clang's object too" {
	compile_object "$DATA/libbpf.bpf.c" -g
	assert_libbpf_results x.o
}

@test "clang's object may have the old SEC(\"maps\"), with or without BTF" {
	local flag
	for flag in -g0 -g -DFLAGS=0; do
		compile_object "$DATA/legacy.bpf.c" "$flag"
		hr -e 'x.o/map:wide.value=1/' --only-target "$CALL" 3
		assert_status 0
		assert_contains "$output" 'narrow[0]: 0x3'
		assert_contains "$output" $'wide[0]: 0x1\nwide[1]: 0x7'
	done
	compile_object "$DATA/legacy.bpf.c" -g -DMIXED
	hr -e x.o --only-target "$CALL" 3
	assert_contains "$output" 'narrow[0]: 0x3'
	assert_contains "$output" 'apart[0]: 0x3'
	assert_contains "$output" 'modern[0]: 0x3'
	compile_object "$DATA/legacy.bpf.c" -DFLAGS=0,1
	hr -e x.o true
	assert_status 125
	assert_contains "$stderr" "map 'wide' sets a member after map_flags"
}

@test "a struct_ops is registered for as long as the run lasts" {
	local section name=test_$BASHPID list=/proc/sys/net/ipv4/tcp_available_congestion_control
	for section in .struct_ops .struct_ops.link; do
		hr -e "$DATA/congestion.c" "-DNAME=\"$name\"" "-DOPERATIONS=\"$section\"" cat "$list"
		assert_status 0
		assert_contains "$output" "$name"
		assert_lacks "$stderr" warning
		assert_lacks "$(<"$list")" "$name"
	done
	hr -e "$DATA/congestion.c" '-DNAME=""' true
	assert_status 125
	assert_matches "$stderr" "struct_ops 'control': .* a bad name"
}

@test "a section with a wildcard takes each tracepoint that matches" {
	hr -e "$DATA/count.c" -DTARGET -DRESULT=1 '-DSECTION="syscalls:sys_e*_getppid"' "$TOOLS/call_getppid" 7
	assert_equal "$output" $'start\ncalls 14'
	assert_equal "$("$HOOKREC" script -F event | tr -d ' ' | sort | uniq -c | awk '{ print $1, $2 }')" \
		$'7 syscalls:sys_enter_getppid:\n7 syscalls:sys_exit_getppid:'
}

@test "--filter after a script chooses among its samples, and leaves earlier events alone" {
	local writes=(sh -c 'exec >/dev/null; echo a; echo bb; echo ccc')
	hr -e syscalls:sys_exit_write -e "$DATA/count.c" --filter 'count > 2' --filter 'count < 4' \
		-DTARGET -DRESULT=1 '-DSECTION="syscalls:sys_enter_write"' "${writes[@]}"
	assert_equal "$output" $'start\ncalls 3'
	assert_equal "$("$HOOKREC" script -F event | cut -d _ -f 2 | xargs)" "exit enter exit exit"
	hr -e "$DATA/count.c" --filter 'count > 2' true
	assert_status 125
	assert_contains "$stderr" "keeps none"
}

@test "likely mistakes in a section's or a script's name are explained" {
	hr -e "$DATA/count.c" '-DSECTION="tracepoint:sched:sched_switch"' true
	assert_contains "$stderr" "did you mean 'sched:sched_switch'?"
	hr -e "$DATA/count.c" '-DSECTION="kprobe:vfs_read"' true
	assert_contains "$stderr" "did you mean 'kprobe/vfs_read'?"
	hr -e "$DATA/count.c" '-DSECTION="syscalls:enter_*"' true
	assert_contains "$stderr" "no tracepoint matches 'syscalls:enter_*'"
	hr -e "$DATA/count.c" '-DSECTION="raw_tp/sys_enter_getppid"' true
	assert_contains "$stderr" "did you mean 'tp/syscalls/sys_enter_getppid'?"
	hr -e "$DATA/count.c" '-DSECTION="fentry.multi/vfs_*"' true
	assert_contains "$stderr" "needs libbpf 1.8"
	mkdir folder.c
	cp "$DATA/count.c" folder.c/count.C
	hr -e "$PWD/folder.c/count.C" true
	assert_status 125
	assert_equal "$stderr" "hookrec: '$PWD/folder.c/count.C' is no event, and a script's name must end in .c or .o"
}

@test "a kfunc is called" {
	cat >kfunc.c <<-'EOF'
		extern struct task_struct *bpf_task_from_pid(int pid) __ksym;
		extern void bpf_task_release(struct task_struct *task) __ksym;
		int found;
		SEC("tp_btf/sched_process_exec") int look(void *ctx)
		{
			struct task_struct *task = bpf_task_from_pid(bpf_get_current_pid_tgid());
			if (task) {
				found = task == bpf_get_current_task_btf();
				bpf_task_release(task);
			}
			return 0;
		}
		SEC("perfhook:record_end") void end(void) { printf("%d\n", found); }
		char LICENSE[] SEC("license") = "GPL";
	EOF
	grep -qw bpf_task_from_pid /proc/kallsyms || skip "needs Linux 6.2"
	hr -e kfunc.c true
	assert_equal "$output" 1
}

@test "a kconfig value that the kernel lacks is named" {
	hr -e "$DATA/count.c" '-DRESULT=({ extern int CONFIG_NO_SUCH __kconfig; CONFIG_NO_SUCH; })' true
	assert_status 125
	assert_contains "$stderr" CONFIG_NO_SUCH
	assert_lacks "$stderr" 'No such process'
}

@test "a pinned map outlives the run, and check pins nothing" {
	cat >pin.c <<-'EOF'
		struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(max_entries, 1);
			__type(key, int);
			__type(value, long);
			__uint(pinning, LIBBPF_PIN_BY_NAME);
		} runs SEC(".maps");
		SEC("perfhook:record_end") void end(void)
		{
			printf("%ld\n", ++*(long *)bpf_map_lookup_elem(&runs, &(int){ 0 }));
		}
	EOF
	run --separate-stderr unshare -m sh -c 'mount -t bpf bpf /sys/fs/bpf && "$0" check -q pin.c &&
		! ls /sys/fs/bpf/runs && "$0" -e pin.c true && "$0" -e pin.c true' "$HOOKREC"
	assert_equal "$output" $'1\n2'
	run unshare -m sh -c 'mount -t tmpfs none /sys/fs/bpf && "$0" -e pin.c true' "$HOOKREC"
	assert_status 125
	assert_contains "$output" 'mount -t bpf'
}

@test "a perf_event program runs on the sampling event, and decides what is recorded" {
	need_tool perf
	local busy=("$CALL" 1000000)
	hr -e "$DATA/count.c" '-DSECTION="perf_event"' -DRESULT=1 -e cpu-clock "${busy[@]}"
	((${output##* } > 0))
	assert_equal "$(count_samples cpu-clock)" "${output##* }"
	hr -e "$DATA/count.c" '-DSECTION="perf_event"' "${busy[@]}"
	((${output##* } > 0))
	assert_equal "$(count_samples .)" 0
}

@test "several perf_event programs take one event each" {
	cat >two.c <<-'EOF'
		long faults, switches;
		SEC("perf_event") int on_fault(void *ctx) { faults++; return 1; }
		SEC("perf_event") int on_switch(void *ctx) { switches++; return 1; }
		SEC("perfhook:record_end") void end(void) { printf("%ld %ld\n", faults, switches); }
	EOF
	hr -e two.c -e page-faults,context-switches -c 1 sleep 0.01
	assert_equal "$output" "$(count_samples page-faults) $(count_samples context-switches)"
	hr -e two.c true
	assert_status 125
	assert_contains "$stderr" 'needs a sampling event'
}

@test "a map without a size gets one, or is named" {
	echo 'struct { __uint(type, TYPE); __type(key, int); __type(value, int); } m SEC(".maps");' >m.c
	hr -e m.c -DTYPE=BPF_MAP_TYPE_HASH true
	assert_status 0
	hr -e m.c -DTYPE=BPF_MAP_TYPE_ARRAY true
	assert_status 125
	assert_matches "$stderr" "map 'm' has no max_entries.* --map-size m=ENTRIES"
}

@test "a lasting probe can be deleted as soon as a run on it has ended" {
	local name=run_test_$BASHPID
	"$HOOKREC" probe -x "$CALL" "$name:here=here"
	hr -e "$DATA/count.c" "-DSECTION=\"$name:here\"" -e "$name:here" --only-target "$CALL" 1
	"$HOOKREC" probe -d "$name:here"
	assert_equal "$output" $'start\ncalls 1'
}

@test "a program that cannot be attached is said to be so, unless it asked for that" {
	hr -e "$DATA/count.c" '-DSECTION="tc"' true
	assert_status 0
	assert_contains "$stderr" "program 'count_getppid' is loaded but not attached"
	hr -e "$DATA/count.c" '-DSECTION="!syscalls:sys_enter_getppid"' "$CALL" 5
	assert_equal "$output" $'start\ncalls 0'
	assert_lacks "$stderr" warning
}

@test "an XDP program sees the packets of its --interface" {
	need_tool ip
	run --separate-stderr unshare -n sh -c 'ip link set lo up && exec "$@"' sh "$HOOKREC" \
		-e "$DATA/count.c" '-DSECTION="xdp"' -DRESULT=XDP_DROP --interface lo \
		bash -c 'for i in 1 2 3; do echo >/dev/udp/127.0.0.1/9; done'
	assert_equal "$output" $'start\ncalls 3'
	hr -e "$DATA/count.c" '-DSECTION="xdp"' --interface no-such0 true
	assert_contains "$stderr" "unknown interface 'no-such0'"
	hr -e "$DATA/count.c" --interface lo true
	assert_status 125
}

@test "an iterator runs once, and its text is shown" {
	cat >iter.c <<-'EOF'
		SEC("iter/task") int show(struct bpf_iter__task *ctx)
		{
			if (!ctx->task)
				BPF_SEQ_PRINTF(ctx->meta->seq, "after the last task\n");
			return 0;
		}
		char LICENSE[] SEC("license") = "GPL";
	EOF
	hr -e iter.c echo command
	assert_equal "$output" $'after the last task\ncommand'
}

@test "many tracepoints all count" {
	local i
	for i in 1 2 3 4 5 6; do
		echo "long n$i; SEC(\"syscalls:sys_enter_getppid\") int f$i(void *c) { n$i++; return 0; }"
	done >many.c
	echo 'SEC("perfhook:record_end") void end(void) { printf("%ld", n1+n2+n3+n4+n5+n6); }' >>many.c
	hr -e many.c --only-target "$CALL" 10
	assert_equal "$output" 60
}

@test "bpf_printk is shown, safely, and the kernel's own helper is never loaded" {
	need_tool bpftool
	hr -e "$DATA/printk.c" --only-target "$CALL" 1
	assert_equal "$output" "constant -5 call_getppid 10.0.0.1
many 1 2 3 4 5
long $(printf %200d 7)|
escape \\x1b[2J
stack -5 call_getppid 10000000000 %
constant 10.0.0.1 010.000.000.001 0a000001000000000000000000000000
stack 10.0.0.1 010.000.000.001 0a000001000000000000000000000000
no arguments"
	hr -e "$DATA/printk.c" --only-target "-Dprint=print_$$" sh -c \
		'bpftool prog dump xlated name "$0" >listing' "print_$$"
	grep -q 'call bpf_ringbuf_reserve' listing
	run ! grep 'call bpf_trace_v\?printk' listing
}

@test "bpf_printk prints the same whether hookrec or the kernel formats" {
	cat >both.c <<-'END'
		#define BOTH(...) (bpf_printk(__VA_ARGS__), total += bpf_printk(__VA_ARGS__))
		long total;
		SEC("tp/syscalls/sys_enter_chdir") int f(struct trace_event_raw_sys_enter *call) {
			char text[] = "0123456789012345678901234567890123456789";
			BOTH("%d %u %lld", -1, -1, 1ull << 63);
			BOTH("%llu %i %lx", -1ull, 5ull << 32, -2l);
			BOTH("%5d|%-5u|%05X 100%%", -3, 4, 0xab);
			BOTH("%-05d|%020lld|%03s", -3, -4ll, "a");
			BOTH("%s|%8s|%-8s|", "", "right", "left");
			BOTH("%s %d", text + 10, 30);
			BOTH("%s %d", text + 9, 31);
			BOTH("%d %s %s", 40, text, "after");
			BOTH("user %s", call->args[0]);
			BOTH("bad %s|%s", 0, -4096l);
			BOTH("%1500d", 1);
			BOTH("none");
			return 0;
		}
	END
	hr -q --dump-maps=none -e both.c --only-target env -C /usr/bin true
	assert_status 0
	assert_equal "${#lines[@]}" 24
	assert_equal "$(sed -n 'p;n' <<<"$output")" "$(sed -n 'n;p' <<<"$output")"
	assert_equal "${lines[0]}, ${lines[16]}" '-1 4294967295 -9223372036854775808, user /usr/bin'
}

@test "bpf_printk messages are shown or counted as lost" {
	echo 'SEC("syscalls:sys_enter_getppid") int f(void *c) {
			bpf_printk("%+900d", 1); /* which the kernel formats */
			bpf_printk("%d", 1);
			return 0;
		}
		char LICENSE[] SEC("license") = "GPL";' >flood.c
	mkfifo go
	hr_start -e flood.c --only-target sh -c 'exec "$0" 10000 wait here wait <>go >subject' "$CALL"
	wait_until has_line ready subject
	kill -STOP "$pid"
	release_subject
	wait_until awk 'END { exit NR != 2 }' subject
	kill -CONT "$pid"
	release_subject
	hr_wait
	[[ $stderr =~ ([0-9]+)\ bpf_printk\ messages\ were\ lost ]]
	# The shell asks for its parent once.
	assert_equal $((BASH_REMATCH[1] + $(wc -l <out))) 20002
}

@test "map terms fill an array" {
	hr -e "$DATA/terms.c/map:numbers.value=7,map:numbers.value[1,3...4]=0x10,map:numbers.value[5]=-2/" true
	assert_equal "$output" '7 16 7 16 16 -2'
}

@test "a bad term is named" {
	local bad
	echo earlier >perf.data
	for bad in "map:numbrs.value=1|did you mean 'numbers'" 'map:numbers.value=65536|does not fit' \
		'map:numbers.value[6]=1|out of range' 'map:numbers.value[3...1]=1|bad indices' \
		'map:channel.value=1|not an array' "map:channel.event=evt|no event is named 'evt'" \
		'map:numbers.size=1|write map:NAME.value' 'no-such-term|no-such-term'; do
		hr -e "$DATA/terms.c/${bad%|*}/" touch started
		assert_refused 125 "${bad#*|}"
	done
}

@test "an .event term and __bpf_stdout__ reach the recording" {
	need_tool perf
	hr -e bpf-output/no-inherit,name=evt/ -e "$DATA/terms.c/map:channel.event=evt/" --only-target "$CALL" 4
	assert_status 0
	assert_equal "$(count_samples evt)" 4
	hr -e bpf-output/name=evt/ -e "$DATA/terms.c/map:channel.event=evt/" --only-target "$CALL" 4 child
	assert_equal "$(count_samples evt)" 8
	hr -e "$DATA/terms.c" -DSTDOUT --only-target "$CALL" 1 child
	assert_equal "$output" $'hello there\nhello there\n0 0 0 0 0 0'
	assert_equal "$(perf script | grep -c 'BPF string: "hello there"')" 2
}

@test "--btf is what CO-RE relocates against" {
	echo 'struct task_struct { char pad[24]; int tgid; } other SEC(".data");
		SEC("raw_tp") int f(void *c) { return other.tgid; }' >types.c
	"$HOOKREC" build types.c -o types.bpf.o
	cat >offset.c <<-'EOF'
		struct task_struct___mine { int tgid; } __attribute__((preserve_access_index));
		int at;
		SEC("syscalls:sys_enter_getppid") int f(void *c)
		{
			at = __builtin_preserve_field_info(((struct task_struct___mine *)0)->tgid, 0);
			return 0;
		}
		SEC("perfhook:record_end") void end(void) { printf("%d\n", at); }
	EOF
	hr -e offset.c --btf types.bpf.o --only-target "$CALL" 1
	assert_equal "$output" 24
}
