# The language of short scripts, against workloads whose answers are known.
# shellcheck disable=SC2016,SC2153,SC2154 # single quotes hold C; others set $CALLS and $stderr
load common
load scripts

WORK=$BATS_FILE_TMPDIR/work
# Each call of `known_calls numbered`; its number is args->who.
CALL='"syscalls:sys_enter_getpriority"'

setup_file() {
	gcc -g -O2 -pthread "$ROOT/tests/e2e/data/short/work.c" -o "$WORK"
}

# short COMMAND...: runs the script on standard input, and expects success.
short() {
	sed "s|WORK|$WORK|g; s|KNOWN|$CALLS|g; s|CALL|$CALL|g" >s.c
	LC_ALL=C succeeds "$@"
}

# refused CODE PART...: the code does not compile, and the message has each part.
refused() {
	local part
	hr check -E "${1//CALL/$CALL}"
	assert_status 1
	for part in "${@:2}"; do
		assert_contains "$stderr" "$part"
	done
	assert_lacks "$stderr" hookrec-built-in
	[[ $stderr == *"starts as zero"* ]] || assert_matches "$stderr" $'\n +\\| [ ~]*\\^'
}

squeezed() {
	sed -E 's/ *\|.*//; s/^ +//; s/ +/ /g; /^$/d; /^value : count/d' <<<"$output"
}

@test "each kind of aggregation keeps what it should" {
	short "$CALLS" numbered 10 <<-'END'
		ON(CALL) {
			int n = args->who;
			count(calls); sum(total, n - 7, n % 2 ? "odd" : "even"); stats(spread, n);
			hist(powers, n - 2); lhist(steps, n, 2, 8, 3);
			put(last, n, comm); if (n == 9) sum(taken, take(last, comm) + get(last, comm));
		}
	END
	assert_equal "$(squeezed)" "$(
		cat <<-'END'
			calls: 10
			total["odd"]: -10
			total["even"]: -15
			spread: {count=10, mean=4.5, min=0, max=9, p50=4, p90=8, p99=9}
			powers:
			-3 -> -2 : 1
			-1 -> -1 : 1
			0 -> 0 : 1
			1 -> 1 : 1
			2 -> 3 : 2
			4 -> 7 : 4
			steps:
			... -> 1 : 2
			2 -> 4 : 3
			5 -> 7 : 3
			8 -> ... : 2
			taken: 9
		END
	)"
}

@test "threads lose no update, and each has its own variables" {
	short "$WORK" threads <<-'END'
		__thread long number;
		__thread struct { char text[600]; int calls; } own;
		ON(CALL) {
			if (args->which == -1) { number = args->who; strcpy(own.text, comm); own.calls++; return; }
			count(by_thread, number, own.text); sum(all, number);
			if (own.calls == 20000) count(finished);
		}
	END
	assert_output <<-'END'
		by_thread[number=1, text="work"]: 20000
		by_thread[number=2, text="work"]: 20000
		by_thread[number=3, text="work"]: 20000
		by_thread[number=4, text="work"]: 20000

		all: 200000
		finished: 4
	END
}

@test "a name of any length is the same with and without __thread" {
	for name in a 1234567 12345678 123456789 123456789012345; do
		cp "$CALLS" "$name"
		calls+="./$name numbered 1; "
	done
	short sh -c "$calls" <<<'ON(CALL) { count(names, comm); }'
	plain=$output
	short sh -c "$calls" <<<'__thread int n; ON(CALL) { n++; count(names, comm); }'
	assert_equal "$output" "$plain"
	assert_equal "$(cut -d '"' -f 2 <<<"$output" | xargs)" "1234567 12345678 123456789 123456789012345 a"
}

@test "a user function's parameters and a marker's arguments, and pointers in them" {
	short "$WORK" calls <<-'END'
		static long depth(const void *link) { return **(short *const *)link; }
		ON("uprobe/WORK:measure") {
			printf("%d %ld %s %u %d %ld\n", args->scale, args->point->next->y, args->point->name,
			       args->point->level, (int)arg1, depth(&args->point->next));
			if (memcmp(args->point->name, "near", 4)) puts("differs");
			count(keys, args->color, args->point->next->name, args->point->flag);
		}
		ON("usdt/WORK:work:measured") { printf("%ld %s\n", arg0, str(arg1)); }
		ON("uretprobe/WORK:measure") { printf("%ld\n", retval); }
		ON("uretprobe/WORK:label") { printf("%s %s\n", str(retval), str(retval, 2)); }
	END
	assert_output <<-'END'
		-3 1099511627776 near 17 -3 -7
		-3 near
		-8
		hello he
		keys[color=BLUE, name="eightchr", flag=1]: 1
	END
}

@test "the kernel's parameters, located text and built-in values" {
	short sh -c 'echo $$ $PPID' <<-'END'
		ON("tp_btf/sched_process_exec", "raw_tp/sched_process_exec") {
			struct task_struct *task = args->p;
			printf("%s %d %d %s %d\n", probe, hookrec_pid_of(task), curtask->real_parent->tgid,
			       task->comm, !strcmp(args->bprm->filename, str(args->bprm->interp)));
		}
		ON("sched:sched_process_exec") { printf("%s %d %d %u\n", basename(args->filename), pid, tid, uid); }
	END
	read -r process parent < <(grep -E '^[0-9]+ [0-9]+$' <<<"$output")
	assert_contains "$output" "tp_btf/sched_process_exec $process $parent sh 1"
	assert_contains "$output" "raw_tp/sched_process_exec $process $parent sh 1"
	assert_contains "$output" "sh $process $process 0"
}

@test "ids are those of hookrec's pid namespace, also in a namespace below it" {
	run --separate-stderr unshare --pid --fork --mount-proc "$HOOKREC" -q -E \
		"ON($CALL) { printf(\"%d %d\n\", pid, tid); }" \
		unshare --pid --fork sh -c 'grep NSpid /proc/self/status; exec "$0" numbered 1' "$CALLS"
	assert_status 0
	read -r _ child _ < <(grep NSpid <<<"$output")
	assert_contains "$output" "$((child - 1)) $((child - 1))"
}

@test "long, unreadable and missing text is shown as such, and reported" {
	short "$WORK" paths <<-'END'
		ON("syscalls:sys_enter_openat") {
			if (args->dfd != -1) return;
			const char *path = str(args->filename), *whole = str(args->filename, 4000);
			printf("%zu %zu %s\n", strlen(path), strlen(whole), strlen(path) > 99 ? path + 299 + 700 * (*path == 'b') : path);
			put(large, 1, path, whole, comm); if (get(large, path, whole, comm) != 1) puts("lost");
		}
	END
	assert_output <<-'END'
		300 300 a
		1030 3000 bbbbbbbbbbbbbbbbbbbbbbbbbbbb...
		12 12 (unreadable)
		6 6 (null)
	END
	assert_matches "$stderr" 'cut.*str\('
	assert_matches "$stderr" 'read'
}

@test "text functions agree with libc" {
	short --wanted own_c "$CALLS" numbered 1 <<-'END'
		OPTION(const char *, wanted, NULL, "text");
		OPTION(const char *, unset, NULL, "text");
		ON(CALL) {
			char padded[8] = "xxxxxxx";
			strncpy(padded, "ab", 4);
			count(order, strcmp(comm, "known") > 0, strcmp(comm, "known_calls_") < 0, strcmp(curtask->comm, comm),
			      strncmp(comm, "knot", 3), strncmp(comm, "knot", 4) > 0);
			count(found, strstr(comm, wanted), !strstr(comm, "callsx"), strstr(comm, "") == NULL, !unset);
			count(copied, (int)padded[3], &padded[4]);
		}
	END
	assert_equal "$(grep -oE '=("[^"]*"|-?[0-9]+)[],]' <<<"$output" | tr -d '\n')" \
		'=1,=1,=0,=0,=1]="own_calls",=1,=0,=1]=0,="xxx"]'
}

@test "a key has no padding and no leftovers" {
	short "$CALLS" numbered 100 <<-'END'
		struct key { char flag; long number; char name[12]; struct { short a[2]; } inner; };
		static struct key make(int n) {
			struct key key;
			__builtin_memset(&key, n, sizeof(key));
			key.flag = 'y'; key.number = 7; key.name[0] = 'a'; key.name[1] = 0; key.inner.a[0] = key.inner.a[1] = -1;
			return key;
		}
		ON(CALL) { struct { const char *name; } own = { comm }; count(same, make(args->who)); put(named, 1, own); }
	END
	assert_output <<<"same[flag=\"y\", number=7, name=\"a\", inner.a[0]=-1, inner.a[1]=-1]: 100"
}

@test "stacks and names are keys and text" {
	short "$CALLS" nested 3 <<-'END'
		ON(CALL) { put(seen, ustack, 1); count(stacks, (hookrec_stack_t)get(seen, 1)); count(kernel, kstack); }
		ON("uprobe/KNOWN:inner") { count(callers, usym(*(u64 *)PT_REGS_SP(ctx))); }
	END
	assert_matches "$output" 'stacks[^:]*: 3.*inner.*middle.*outer.*main.*kernel[^:]*: 3.*do_syscall_64'
	assert_contains "$output" 'callers["middle"]: 3'
}

@test "syscall_name knows a 32-bit call" {
	[[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
	"$WORK" compat || skip "needs a kernel with 32-bit calls"
	short "$WORK" compat <<<'ON("raw_syscalls:sys_enter") { if (args->id == 64) count(calls, syscall_name(args->id)); }'
	assert_output <<<'calls["getppid"]: 3'
}

@test "wildcards, optional sections and sections from options" {
	short --call getpriority "$CALLS" numbered 3 <<-'END'
		OPTION(const char *, call, "setpriority", "a system call");
		OPTION(const char *, none, NULL, "no section");
		ON("syscalls:sys_*_getpriority", "?syscalls:sys_enter_no_such_call", "${none}") { count(fired, probe); }
		ON("syscalls:sys_exit_?etpriority") { count(results, args->ret, retval); }
		ON("syscalls:sys_enter_${call}") { sum(second, arg1); }
	END
	assert_output <<-'END'
		fired["syscalls:sys_enter_getpriority"]: 3
		fired["syscalls:sys_exit_getpriority"]: 3

		results[ret=-22, retval=-22]: 3

		second: 3
	END
}

@test "a section may name files and functions in any language" {
	mkdir 'mü l'
	gcc -xc -o 'mü l/pré' - <<<'void é(void) {} int main(void) { é(); }'
	short --file './mü l/pré' './mü l/pré' <<-'END'
		OPTION(const char *, file, NULL, "a program");
		ON("uprobe/./mü l/pré:é", "uprobe/${file}:main") { count(fired, probe); }
	END
	assert_contains "$output" 'fired["uprobe/./mü l/pré:é"]: 1'
	assert_contains "$output" 'fired["uprobe/./mü l/pré:main"]: 1'
}

@test "probe names a section that only looks as if it had a wildcard" {
	g++ -xc++ -o 'a[1]' - <<<'struct A { void operator[](char *) {} }; int main() { A()[0]; }'
	cp 'a[1]' plain
	short sh -c '"./a[1]"; ./plain' <<-'END'
		ON("uprobe/./a[1]:main", "uprobe/./plain:A::operator[](char*)") { count(fired, probe); }
	END
	assert_contains "$output" 'fired["uprobe/./a[1]:main"]: 1'
	assert_contains "$output" 'fired["uprobe/./plain:A::operator[](char*)"]: 1'
}

@test "a name that the kernel refuses is shown" {
	hr -E 'int größe; __thread int n; ON("raw_syscalls:sys_enter") { größe += ++n; }' true
	assert_status 125
	assert_contains "$stderr" "only names of ASCII letters"
	assert_contains "$stderr" "VAR größe"
}

@test "a script's own names win, and the forms mix" {
	echo 'static inline int sum(int a, int b) { return a + b; } struct own { int count, pid, args, print; };' >own.h
	short --only-target --dump-maps "$CALLS" numbered 4 <<-'END'
		#include "own.h"
		#define OPTION(x) ((x) * 2)
		#define to 1
		#define word 2
		enum { ON_ALL = 5 };
		int pid = 1000;
		static long print(struct own *args) { return args->count + args->pid; }
		SEC(CALL) int long_form(void *context) {
			struct own own = { .count = to, .pid = word };
			{ int count = 3; own.count += count; }
			count(long_form, sum(pid, ON_ALL) + OPTION(print(&own)), args->which);
			return 0;
		}
		SEC("tp_btf/sched_process_exec") int BPF_PROG(typed) { count(named, args->p->comm); return 0; }
		ON(CALL) { int args = 7, comm = 1; count(pid, args + comm); }
	END
	assert_matches "$output" 'long_form\[[^]]*=1017, which=-1\]: 4'
	assert_contains "$output" 'pid[8]: 4'
	assert_contains "$output" 'named["known_calls"]: 1'
}

@test "a test makes up events, in both engines" {
	cat >s.c <<-'END'
		__thread u64 since;
		ON("syscalls:sys_enter_opena*") { since = nsecs; count(paths, str(args->filename), probe); }
		ON("tp_btf/sched_switch") { sum(left, args->prev->pid, args->prev->real_parent->comm); }
		ON("kretprobe/vfs_read") { sum(spent, nsecs - since, pid, retval); }
		ON("perfhook:test") {
			struct task_struct parent = { .comm = "init" }, task = { .pid = 9, .real_parent = &parent };
			hookrec_set_task(5, 6, "dd");
			hookrec_set_nsecs(100);
			hookrec_fire("syscalls:sys_enter_openat", .filename = "/etc/passwd");
			hookrec_set_nsecs(130);
			hookrec_fire("kretprobe/vfs_read", .retval = -2);
			hookrec_fire("tp_btf/sched_switch", .prev = &task);
			assert_int_equal(get(paths, "/etc/passwd", "syscalls:sys_enter_openat"), 1);
			assert_int_equal(get(spent, 5, -2), 30);
			assert_int_equal(get(left, "init"), WANTED);
		}
	END
	hr test -DWANTED=9 s.c
	assert_status 0
	hr test -DWANTED=8 s.c
	assert_status 1
}

@test "aggregations over the samples of a recording" {
	hr record -q -o calls.data -g -e syscalls:sys_enter_getpriority "$CALLS" nested 6
	hr script -i calls.data -E 'ON("perfhook:sample") { count(seen, comm, probe, pid == args->pid); count(stacks, ustack); }'
	assert_status 0
	assert_matches "$output" 'seen\[comm="known_calls", probe="syscalls:sys_enter_getpriority", [^]]*=1\]: 6'
	assert_matches "$output" 'stacks[^:]*: 6.*middle.*outer'
}

@test "a mistake is shown in the script's own text, with the remedy" {
	refused 'ON(CALL) { count(x, args->whom); }' ":1:55: error" "did you mean 'who'? It has int which, int who"
	refused $'ON(CALL) { count(x);\nhist(x, 1); }' ":2:6: error: 'x' is used with hist() here, but with count() at line 1" ":1:46: note"
	refused $'ON(CALL) { count(x, pid);\ncount(x, comm); }' "'x' has the key (text) here, but the key (number) at line 1"
	refused 'ON(CALL) { count(calls); } ON("perfhook:record_end") { print(call); }' "did you mean 'calls'?"
	refused 'ON(CALL) { hist(args->who); }' "write hist(NAME, VALUE, KEY...)"
	refused 'ON(CALL) { lhist(x, 1, 0, 9, 0); }' "STEP 1 or more"
	refused 'ON(CALL) { if (comm == "dd") count(x); }' '!strcmp(comm, "dd")'
	refused 'ON(CALL) { count(x); if (get(x)) count(y); }' "read it in a hook"
	refused 'ON(CALL) { count(x, retval); }' "the result in a return probe"
	refused 'ON("kretprobe/vfs_read") { count(x, args->count); }' "keep them in a __thread variable"
	refused 'static void f(void) { count(x, arg0); } ON(CALL) { f(); }' "pass it what it needs"
	refused 'ON("perfhook:interval/1s") { count(x, pid); }' "'pid' belongs to a traced event"
	refused '__thread const char *name; ON(CALL) { name = comm; }' "strcpy() it"
	refused '__thread int n = 1; ON(CALL) { n++; }' "starts as zero"
	refused 'ON(kprobe/vfs_read) { }' "a section is text in quotes"
	refused 'ON(CALL) count(x);' "expected '{'"
	refused 'ON(CALL) { return 0; }' "write 'return;'"
	refused 'ON(CALL) { count(x, args.who); }' "write '->'"
	refused 'tracepoint:sched:sched_switch { @[comm] = count(); }' 'count(x, comm)'
	refused 'ON(CALL) { avg(x, args->who); }' 'stats(NAME, VALUE, KEY...) keeps the mean'
	refused 'ON("BEGIN") { }' perfhook:record_start
	refused 'OPTION(int, n, 3);' 'write OPTION(TYPE, name, DEFAULT, "help")'
}
