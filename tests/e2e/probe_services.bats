#!/usr/bin/env bats
# Probes on programs as they are deployed: in containers, upgraded, stripped, and not written in C.
# shellcheck disable=SC2016,SC2154 # $arg1 is a probe's; bats's `run` sets $stderr
load common

DATA=$ROOT/tests/e2e/data

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	echo 'int tick(int n) { return n + 1; }' | gcc -O1 -shared -fPIC -xc - -o libtick.so.1
	gcc -xc - -o user -L. -l:libtick.so.1 -pthread <<-'END'
		#include <pthread.h>
		#include <stdlib.h>
		#include <unistd.h>
		int tick(int);
		void *work(void *count) { for (long n = (long)count; n--; usleep(2000)) tick(n); return 0; }
		int main(int argc, char **argv)
		{
			pthread_t thread;
			pthread_create(&thread, 0, work, (void *)atol(argv[1]));
			pthread_exit(0);
		}
	END
}

setup() {
	need_root
	cd "$BATS_TEST_TMPDIR" || return
	mkdir lib
	cp "$BATS_FILE_TMPDIR/user" .
	cp "$BATS_FILE_TMPDIR/libtick.so.1" lib
}

teardown() {
	[[ -z ${pid-} ]] || kill "$pid" 2>/dev/null || true
}

counter() {
	local section number=0
	for section; do
		echo "long hits$number; SEC(\"$section\") int on$number(void *ctx) { hits$number++; return 0; }"
		number=$((number + 1))
	done
}

has_mapped() {
	cat /proc/"$pid"/task/*/maps | grep -q "$1"
}

# Every section must fire in the process $pid.
assert_all_fire() {
	counter "$@" >x.c
	hr --only-target -e x.c -p "$pid" --duration 300ms
	assert_status 0
	assert_equal "$(grep -c ': [1-9]' <<<"$output")" $#
	assert_lacks "$stderr" warning
}

@test "a short name or a path means the file that a running process maps, though it be replaced" {
	LD_LIBRARY_PATH=$PWD/lib ./user 100000 &
	pid=$!
	wait_until has_mapped libtick
	rm lib/libtick.so.1 user
	cp "$BATS_FILE_TMPDIR/libtick.so.1" lib
	assert_all_fire uprobe/tick:tick uretprobe/lib/libtick.so.1:tick 'uprobe/*:tick' \
		'uprobe/./user:tick@plt' 'exec=libtick;t=tick'
	hr -e 'exec=libtick;tick' -p "$pid" --duration 300ms
	hr script
	assert_contains "$output" probe_libtick:tick
}

@test "a container's files and a memfd can be probed" {
	cp lib/libtick.so.1 inner.so
	LD_LIBRARY_PATH=$PWD/lib unshare -m sh -c \
		'mount --bind inner.so lib/libtick.so.1 && exec ./user 100000' &
	pid=$!
	wait_until has_mapped libtick
	assert_all_fire uprobe/libtick:tick "uprobe/$PWD/lib/libtick.so.1:tick" \
		"uprobe//proc/$pid/root$PWD/lib/libtick.so.1:tick"
	kill "$pid"

	gcc -xc - -o hidden -D_GNU_SOURCE <<-'END'
		#include <fcntl.h>
		#include <sys/mman.h>
		#include <sys/sendfile.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			int fd = memfd_create("plugin", 0);
			sendfile(fd, open("inner.so", O_RDONLY), 0, 1 << 20);
			dup2(fd, 9);
			return execv(argv[1], argv + 1);
		}
	END
	./hidden /usr/bin/env LD_LIBRARY_PATH=lib LD_PRELOAD=/proc/self/fd/9 ./user 100000 &
	pid=$!
	wait_until has_mapped memfd:plugin
	assert_all_fire uprobe/memfd:plugin:tick uprobe/plugin:tick
}

@test "a command's libraries are found as its loader finds them, and a miss gets a warning" {
	echo 'int tick(int); int main(void) { return tick(tick(-2)); }' |
		gcc -xc - -o own -Llib -l:libtick.so.1 -Wl,-rpath,'$ORIGIN/lib'
	counter uprobe/libtick:tick >x.c
	hr -e x.c ./own
	assert_equal "$output" "hits0: 2"
	assert_lacks "$stderr" warning

	counter uprobe/lib/libtick.so.1:tick >x.c
	hr -e x.c true
	assert_contains "$stderr" "the target never mapped $PWD/lib/libtick.so.1"
	hr -e x.c sh -c './own; true'
	assert_equal "$output" "hits0: 2"
	assert_lacks "$stderr" warning

	counter uprobe/libtick:tick >x.c
	LD_LIBRARY_PATH=lib hr -e x.c env LD_LIBRARY_PATH="$BATS_FILE_TMPDIR" ./user 1
	assert_contains "$stderr" "missed another file that the target mapped as $BATS_FILE_TMPDIR/"
}

@test "symbol versions, stubs and indirect functions are counted" {
	cat >v.c <<-'END'
		__attribute__((symver("work@V1"))) int old(int x) { return x + 1; }
		__attribute__((symver("work@@V2"))) int new(int x) { return x + 2; }
		static int slow(int x) { return x; }
		static int fast(int x) { return x * 1; }
		static void *choose(void) { static volatile int which; return which ? slow : fast; }
		int chosen(int) __attribute__((ifunc("choose")));
	END
	echo 'V1 { global: work; chosen; local: *; }; V2 { global: work; } V1;' >v.map
	gcc -s -shared -fPIC -Wl,--version-script=v.map v.c -o libv.so
	gcc -xc - -xnone ./libv.so -o prog <<-'END'
		int work(int), early(int), chosen(int);
		__asm__(".symver early, work@V1");
		int main(void) { return chosen(chosen(chosen(early(work(work(-5)))))); }
	END
	counter uprobe/libv:work@@V2 uprobe/libv:work@V1 'exec=libv;p=work@V1' \
		uprobe/./prog:chosen@plt uprobe/libv:chosen >x.c
	hr -e x.c ./prog
	assert_equal "$(xargs <<<"$output")" "hits0: 2 hits1: 1 hits2: 1 hits3: 3 hits4: 3"
	hr probe -n -x ./libv.so work@V3
	assert_status 1
	hr probe -n -x libc gettimeofday
	assert_contains "$stderr" vdso
}

@test "each form of a marker's operand is read, and one that cannot be is reported" {
	cat >x.c <<-'END'
		#include <bpf/usdt.bpf.h>
		SEC("usdt/./prog:app:*") int BPF_USDT(on, long a, long b, long c, long d)
		{
			bpf_printk("%d: %ld %ld %ld %ld", bpf_usdt_arg_cnt(ctx), a, b, c, d);
			return 0;
		}
	END
	for flags in -pie '-no-pie -fno-pie'; do
		# shellcheck disable=SC2086
		gcc -O1 $flags "$DATA/probe_operands.c" -o prog
		hr --dump-maps=none -e x.c ./prog
		assert_equal "$output" "4: 42 -42 -42 42
4: 42 -42 42 -42
4: 42 -42 42 -42
4: 42 0 42 -42"
		assert_contains "$stderr" "arg1 of the marker app:others (8f@%xmm0) read as 0 1 time"
	done
	hr -E 'ON("usdt/./prog:app:symbols") { printf("%ld %ld\n", (long)arg0, (long)arg1); }' ./prog
	assert_equal "$output" "42 -42"
	hr list -v -x ./prog registers
	assert_matches "$output" "usdt/./prog:app:registers.*unsigned char arg0;.*short arg2;"
}

# tests/guest/user_code.sh has new processes, for which a program must write to them.
@test "a semaphore that lld placed is set in a running process, and a lasting probe warns" {
	need_tool ld.lld
	echo 'void ping(long); int usleep(int); int main(void) { for (;;) ping(usleep(2000)); }' >main.c
	gcc -O2 -fuse-ld=lld main.c "$DATA/probe_marker.c" -o whole
	./whole &
	pid=$!
	wait_until grep -q '^State:.S' /proc/$pid/status
	assert_all_fire usdt/./whole:demo:ping
	hr probe -n -x ./whole sdt_demo:ping
	assert_contains "$stderr" "the kernel misses its semaphore"
}

@test "a return probe warns only where an exception may pass" {
	g++ -O1 -xc++ - -o prog <<-'END'
		#include <unistd.h>
		#define OWN extern "C" __attribute__((noinline))
		OWN int inner(int bad) { if (bad) throw 1; return 0; }
		OWN int outer(int bad) { return inner(bad) + 1; }
		OWN int calm(int n) { return getpid() + n; }
		int main(int argc, char **) { return outer(argc - 1) + calm(argc); }
	END
	hr probe -n -x ./prog outer%return
	assert_contains "$stderr" "if an exception or a panic passes through outer"
	hr probe -n -x ./prog -a calm%return -a outer -a 'exec=libc;malloc%return'
	assert_status 0
	assert_lacks "$stderr" exception
}

@test "Go's arguments and results are right, and its stacks may grow" {
	need_tool go
	cat >main.go <<-'END'
		package main
		type T struct{ n int }
		//go:noinline
		func deep(n int) int { var pad [64]int; pad[n%64] = n; if n == 0 { return 7 }; return deep(n-1) + pad[0]*0 }
		//go:noinline
		func (t *T) Greet(s string, k int) int { if k > 1 { return len(s) }; return t.n }
		func main() { deep(499); t := &T{9}; t.Greet("hello", 2); t.Greet("hi", 1) }
	END
	GOCACHE=$PWD/cache go build -o prog main.go
	cat >x.c <<-'END'
		ON("uprobe/./prog:main.deep") { count(calls); sum(depths, arg0); }
		ON("uretprobe/./prog:main.deep") { sum(results, retval); }
		ON("uprobe/./prog:main.(*T).Greet") { printf("%ld %ld %ld", args->t->n, args->s.len, (long)arg3); }
		ON("uretprobe/./prog:main.(*T).Greet") { printf(" %ld\n", (long)retval); }
	END
	hr -e x.c ./prog
	assert_status 0
	assert_equal "$(xargs <<<"$output")" "9 5 2 5 9 2 1 9 calls: 500 depths: 124750 results: 3500"
}

@test "a generic Go function goes by its plain name, and each instance by the listed one" {
	need_tool go
	cat >main.go <<-'END'
		package main
		type S[K any] struct{ v []K }
		//go:noinline
		func (s *S[K]) Push(k K, n int) { s.v = append(s.v, k) }
		//go:noinline
		func Id[K any](k K) K { return k }
		var wrapped interface{ Push(string, int) } = &S[string]{}
		func main() { Id(3); Id([]int{1}); Id(struct{ a, b int }{}); (&S[int]{}).Push(1, 3); wrapped.Push("a", 4) }
	END
	GOCACHE=$PWD/cache go build -o prog main.go
	hr list 'uprobe/./prog:main.Id*'
	one=$(grep -o 'uprobe/[^ ]*shape.int[^ ]*' <<<"$output")
	hr list "$one"
	assert_contains "$output" "$one"
	cat >x.c <<-END
		ON("uprobe/./prog:main.Id") { count(plain); }
		ON("uprobe/./prog:main.Id[...]") { count(dotted); }
		ON("$one") { count(one); }
		ON("uprobe/./prog:main.(*S).Push") { count(pushes); sum(pushed, args->n); }
	END
	hr -e x.c ./prog
	assert_status 0
	assert_equal "$(xargs <<<"$output")" "plain: 3 dotted: 3 one: 1 pushes: 2 pushed: 7"
}

@test "args has a user function's parameters, and leads through their pointers" {
	cat >p.c <<-'END'
		enum colour { RED, GREEN };
		struct node { struct node *next; int value; unsigned low : 3; int high : 5; char name[8]; enum colour colour; };
		struct pair { long a; short b; };
		#define OWN __attribute__((noipa))
		volatile long sink;
		OWN int fn_one(struct node *node, signed char small, const char *text, struct pair pair, long e, long late)
		{ return sink = node->value + small + *text + pair.a + pair.b + e + late, -3; }
		OWN int fn_two(long pad, long small) { return sink = pad + small; }
		int main(void)
		{
			struct node last = { 0, 8, 5, -2, "end", GREEN }, first = { &last, 7 };
			char text[] = "words";
			fn_one(&first, -4, text, (struct pair){ 11, -12 }, sink, 99);
			return !fn_two(sink, 1L << 40);
		}
	END
	cat >x.c <<-'END'
		ON("uprobe/./prog:fn_one")
		{
			printf("%d %d %d %s %d %s %ld %d %ld\n", args->node->next->value, args->node->next->low,
			       args->node->next->high, args->node->next->name, args->node->next->colour == 1,
			       str(args->text), args->pair.a, args->pair.b, args->late);
		}
		ON("uretprobe/./prog:fn_one") { printf("%ld\n", (long)retval); }
		ON("uprobe/./prog:fn_*") { count(seen, probe, args->small); }
	END
	for level in -O0 -O2; do
		gcc -g $level p.c -o prog
		hr -e x.c ./prog
		assert_status 0
		assert_equal "${lines[0]}" "8 5 -2 end 1 words 11 -12 99"
		assert_equal "${lines[1]}" -3
		assert_matches "$output" 'uprobe/./prog:fn_one", small=-4\]: 1'
		assert_matches "$output" 'uprobe/./prog:fn_two", small=1099511627776\]: 1'
	done
	hr list -v -x ./prog fn_one
	assert_matches "$output" 'struct node \*node;.*struct pair pair;.*int retval;'
}
