#!/usr/bin/env bats
# Probes in user code. Kernel probes are tested in tests/guest/probe.sh.
# shellcheck disable=SC2016,SC2154 # $retval is a probe's; bats's `run` sets $stderr
load common

DATA=$ROOT/tests/e2e/data
SOURCE=$DATA/probe_target.c

# Every test has its own copy of the program, so no other process meets its probes.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	gcc -g -O2 "$SOURCE" -o pie
	gcc -g -O2 -no-pie -fno-pie "$SOURCE" -o fixed
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	NAME=t$$_$BATS_TEST_NUMBER
	cp "$BATS_FILE_TMPDIR/pie" target
	cp target "$NAME"
}

teardown() {
	[[ $EUID != 0 ]] || "$HOOKREC" probe -q -d "probe_$NAME:*" 2>/dev/null || true
}

# perf mounts tracefs if it is not there.
private_perf() {
	unshare -m perf "$@"
}

address_of() {
	nm "$1" | awk -v name="$2" '$3 == name { sub(/^0+/, "", $1); print $1 }'
}

line_of() {
	grep -n "mark: $1" "$SOURCE" | cut -d: -f1
}

# counter SECTION...: a script that counts the hits of its sections.
counter() {
	local section number=0
	printf '%s\n' 'long hits; SEC("perfhook:record_end") void end(void) { printf("%ld\n", hits); }'
	for section; do
		echo "SEC(\"$section\") int count$((number++))(void *ctx) { hits++; return 0; }"
	done
}

# refuses MESSAGE ARGUMENT...
refuses() {
	hr probe "${@:2}"
	assert_status 1
	assert_contains "$stderr" "$1"
}

check_arguments() {
	need_root
	need_tool "$1"
	"$@" -g "$SOURCE" -o target
	hr -e "$DATA/probe_arguments.c" ./target
	assert_status 0
	# Probes at one address run in any order.
	assert_equal "$(sort <<<"$output")" "$(sort "$DATA/probe_arguments.txt")"
}

@test "arguments by name: gcc -O0" {
	check_arguments gcc -O0
	check_arguments gcc -O0 -no-pie -fno-pie -gdwarf-4 -fstack-protector-all -fcf-protection
}

@test "arguments by name: gcc -O2" {
	check_arguments gcc -O2
	check_arguments gcc -O2 -no-pie -fno-pie -gdwarf-4 -gz
}

@test "arguments by name: clang -O0" {
	check_arguments clang-19 -O0
	check_arguments clang-19 -O0 -no-pie -fno-pie -fomit-frame-pointer
}

@test "arguments by name: clang -O2" {
	check_arguments clang-19 -O2
	check_arguments clang-19 -O2 -no-pie -fno-pie -gdwarf-4
}

@test "strings arrive as copies, through a separate debug file" {
	need_root
	objcopy --only-keep-debug target target.debug
	objcopy --strip-all --add-gnu-debuglink=target.debug target
	cat >x.c <<-'END'
		SEC("exec=./target;h=handle req->name:string req->path:string")
		int f(void *ctx, int err, const char *name, const char *path)
		{
			bpf_printk("%d <%s> <%s>", err, name, path);
			return 0;
		}
	END
	hr -e x.c ./target
	assert_status 0
	assert_matches "$output" '0 <alpha> </some/path>.*-14 <> <>'
}

@test "every kind of point counts exactly" {
	need_root
	local point
	for point in "4 handle" "4 handle@probe_target.c%return" "4 data/probe_target.c:$(line_of body)" \
		"2 scale" "2 probe_target.c:$(line_of inlined)" "2 *_user" "4 handle+0" \
		"4 +0x$(address_of target handle)" "4 0x$(address_of target handle)%return"; do
		counter "exec=./target;p=${point#* }" >x.c
		hr -e x.c ./target 3
		assert_equal "$output ${point#* }" "$point"
	done
}

@test "a list of choices probes each function once, and its inlined copies too in perf's form" {
	need_root
	local case
	for case in '3 uprobe/./target:?(handle|many|missing)' '2 uretprobe/./target:?(first|second)_user' \
		'3 uprobe/./target:?(*_user|first_user|sp?(in|oon))' '1 uprobe/./target:?(je_)many?(2)' \
		'3 exec=./target;p=?(scale|many)'; do
		counter "${case#* }" >x.c
		hr -e x.c ./target
		assert_equal "$output ${case#* }" "$case"
	done
	hr -E 'ON("uprobe/./target:?(many|spin)") { printf("%s\n", probe); }' ./target
	assert_equal "$output" $'uprobe/./target:many\nuprobe/./target:spin'
	hr -E 'ON("uprobe/./target:?(no|such)") { count(n); }' ./target
	assert_contains "$stderr" "has no function that matches '?(no|such)'"
	hr -E 'ON("uprobe/./target:?(many|spin") { count(n); }' ./target
	assert_contains "$stderr" "has no function that matches '?(many|spin'"
}

# values_at PROBE: the fields that it records in ./classes.
values_at() {
	"$HOOKREC" -q -e "exec=./classes;$1" ./classes || return
	"$HOOKREC" script | sed 's/.*) //' | xargs
}

@test "C++ functions go by their names in the source, and references by their values" {
	need_root
	need_tool g++
	g++ -g -O1 -fno-ipa-sra "$DATA/probe_classes.cc" -o classes
	assert_equal "$(values_at 'add count')" "count=1 count=2 count=3"
	assert_equal "$(values_at 'shop::Cart::add count')" "count=1 count=2"
	assert_equal "$(values_at 'Cart::add(int) this->items')" "items=-3"
	assert_equal "$(values_at 'Shelf::* count')" "count=3"
	assert_equal "$(values_at 'weigh amount')" "amount=-4 amount=-5"
	assert_equal "$(values_at 'shop::weigh<long> amount')" "amount=-5"
	assert_equal "$(values_at 'Till::ring price')" "price=1"
	refuses "did you mean 'shop::Cart::add'" -n ./classes shop::Kart::add

	strip -g classes
	assert_equal "$(values_at 'Shelf::add n=%si:s32')" "n=3"
	hr probe -x classes -D Shelf::add%return
	assert_contains "$output" "r:probe_classes/add__return "
	hr probe -x classes -F 'shop::*'
	assert_equal "$output" $'shop::Cart::add\nshop::Shelf::add\nshop::weigh'
	hr probe -x classes -F '_Z*Shelf*'
	assert_equal "$output" _ZN4shop5Shelf3addEi
}

@test "an integer in a vector register is missing from that inlined copy alone" {
	[[ $(uname -m) == x86_64 ]] || skip "the test names an x86 register"
	cat >vector.c <<-'END'
		volatile int sink;
		static inline void note(int value) { sink++; __asm__ volatile("" : : "X"(value)); }
		void plain(int n) { note(n); }
		void vector(void) { int n; __asm__ volatile("" : "=x"(n)); note(n); }
	END
	gcc -g -O2 -shared -fPIC vector.c -o vector.so
	hr probe -n ./vector.so 'note value'
	assert_status 0
	assert_contains "$stderr" "optimized out at 1 of 2 sites"
}

@test "a named return probe has perf's name" {
	need_tool perf
	need_root
	hr probe -x ./target -D named=handle%return
	assert_equal "$output" "$(private_perf probe -x ./target -D named=handle%return)"
}

@test "a signed bit field in a sample gets a warning" {
	echo 'struct s { int low : 5; unsigned high : 3; }; int f(struct s *p) { return p->low; }' |
		gcc -g -shared -xc - -o bits.so
	hr probe -n ./bits.so 'f p->low p->high'
	assert_status 0
	assert_contains "$stderr" "'low' as 5 bits without a sign"
	assert_lacks "$stderr" high
}

@test "libbpf's uprobe and usdt sections take short names" {
	need_root
	gcc -O2 -shared -fPIC "$DATA/probe_marker.c" -o "lib$NAME.so.1"
	echo 'void ping(long); int main(void) { ping(20); ping(30); }' |
		gcc -xc - -o user -L. "-l:lib$NAME.so.1"
	export LD_LIBRARY_PATH=$PWD
	counter "uprobe/lib$NAME:ping" "uretprobe/$NAME.so:ping" "usdt/lib$NAME.so:demo:ping" >x.c
	hr -e x.c ./user
	assert_equal "$output" 6
	counter "uprobe.multi/lib$NAME:pin*" "uretprobe.multi/lib$NAME:ping" >x.c
	hr -e x.c ./user
	assert_equal "$output" 4

	counter >y.c
	cat >>y.c <<-END
		#include <bpf/usdt.bpf.h>
		SEC("usdt/lib$NAME:demo:ping") int BPF_USDT(add, long value) { hits += value; return 0; }
	END
	hr -e y.c -e "usdt/lib$NAME:demo:ping" ./user
	assert_equal "$output" 50
	hr script
	assert_equal "$(grep -c sdt_demo:ping <<<"$output")" 2
	counter "exec=lib$NAME;sdt_demo:ping" >z.c
	hr -e z.c ./user
	assert_equal "$output" 2
	hr probe -n -x "lib$NAME" %sdt_demo:ping
	assert_contains "$output" "p:sdt_demo/ping $PWD/lib$NAME.so.1:"
	refuses "name the file" -n sdt_demo:ping
	refuses "did you mean 'demo:ping'" "usdt/lib$NAME:demo:pong"
}

@test "a program's non-zero return records a sample with its arguments, in children too" {
	need_root
	need_tool perf
	mkdir 'a b' && mv target 'a b'
	cat >x.c <<-'END'
		SEC("exec=./a b/target;odd=handle flags")
		int f(void *ctx, int err, long flags) { return flags < 0 && flags % 2; }
	END
	hr -e x.c './a b/target' 4 fork
	assert_status 0
	run private_perf script -F event,trace
	assert_equal "$(grep -o 'perf_bpf_probe:odd\|flags=.*' <<<"$output" | xargs)" \
		"$(printf 'perf_bpf_probe:odd flags=%d ' -5 -7 -5 -7 | xargs)"
}

@test "-e takes a probe, and leaves none behind" {
	need_root
	hr -e "exec=./$NAME;scale amount" "./$NAME"
	assert_status 0
	hr script
	assert_matches "$output" "probe_$NAME:scale: .* amount=100.*probe_$NAME:scale: .* amount=200"
	hr probe -l
	assert_lacks "$output" "$NAME"
}

is_listed() {
	"$HOOKREC" probe -l | grep -qF "$NAME"
}

is_gone() {
	! is_listed
}

@test "a script's probes vanish on SIGKILL" {
	need_root
	cat >x.c <<-END
		SEC("exec=./$NAME;kept=handle") int kept(void *ctx) { return 1; }
		SEC("exec=./$NAME;dropped=many") int dropped(void *ctx) { return 0; }
		SEC("perfhook:record_start") void start(void) { fclose(fopen("started", "w")); }
	END
	setsid "$HOOKREC" -e x.c >/dev/null 2>&1 3>&- &
	local pid=$!
	wait_until test -e started
	is_listed
	kill -KILL -- "-$pid"
	wait_until is_gone
	"./$NAME"
}

@test "an absolute probe in a stripped file works in perf, and perf's works in hookrec" {
	need_root
	need_tool perf
	local offset
	offset=$(address_of target handle)
	strip "$NAME"
	hr probe "./$NAME" "+0x$offset"
	assert_contains "$output" "probe_$NAME:abs_$offset (on 0x$offset in $PWD/$NAME)"
	private_perf record -q -N -B --no-bpf-event -e "probe_$NAME:abs_$offset" "./$NAME" 5
	assert_equal "$(private_perf script -F event | wc -l)" 6

	private_perf --buildid-dir "$PWD/cache" probe -q -x "./$NAME" "theirs=0x$offset flags=%si:s32"
	hr -e "probe_$NAME:theirs" "./$NAME" 2
	hr script
	assert_equal "$(grep -o 'flags=.*' <<<"$output" | xargs)" "flags=-5 flags=-6 flags=9"
}

@test "probes are listed with function and line, and deleted by pattern" {
	need_root
	local line offset
	line=$(line_of body)
	offset=$("$HOOKREC" probe -x target -D "probe_target.c:$line" | sed 's/.*://')
	hr probe -x "./$NAME" -a "named=$offset" -a 'handle%return $retval' -a 'scale amount'
	assert_status 0
	hr probe -l "probe_$NAME:*"
	assert_matches "$output" "named +\(on handle:5@.*probe_target.c in $PWD/$NAME\) .*probe_target.c:$line]"
	assert_matches "$output" "handle__return +\(on handle%return@"
	assert_equal "$(grep -c ":scale .* with amount)" <<<"$output")" 2

	refuses "already exists" "./$NAME" named=many
	hr probe -f "./$NAME" named=many
	assert_contains "$output" "probe_$NAME:named_1"
	hr probe -d "probe_$NAME:named*"
	assert_equal "$output" "Removed event: probe_$NAME:named
Removed event: probe_$NAME:named_1"
	refuses "did you mean 'probe_$NAME:scale'" -d "probe_$NAME:scal"
}

@test "a lasting probe may be in a path with a blank" {
	need_root
	mkdir 'a b' && mv "$NAME" 'a b'
	hr probe "a b/$NAME" many
	assert_status 0
	hr -e "probe_$NAME:many" "a b/$NAME"
	hr script
	assert_equal "${#lines[@]}" 1
}

@test "nothing is added by a dry run, or if any probe is bad" {
	need_root
	hr probe --dry-run "./$NAME" 'handle req->size'
	assert_status 0
	assert_contains "$output" "size=+8(%di):s32"
	refuses "no function 'nothing'" -x "./$NAME" -a handle -a nothing
	is_gone
}

@test "a non-PIE program's address is taken as one, with a word" {
	local address
	cp "$BATS_FILE_TMPDIR/fixed" .
	address=$(address_of fixed handle)
	strip fixed
	hr probe -x fixed -D "0x$address"
	assert_status 0
	assert_contains "$stderr" "taking it as an address"
	assert_equal "$output" "p:probe_fixed/abs_$address $PWD/fixed:$(printf 0x%x $((0x$address - 0x400000)))"
}

@test "a number that is both an offset and an address is an offset, with a word" {
	gcc -O2 -static -Wl,-Ttext-segment=0x10000 "$SOURCE" -o low
	hr probe -x low -D "0x$(address_of low exit)"
	assert_contains "$stderr" "if it is an address"
	assert_contains "$stderr" "give $("$HOOKREC" probe -x low -D exit | sed 's/.*://')"
}

@test "a stripped file's instruction boundaries are objdump's" {
	local start boundaries offset
	start=$((0x$(address_of target handle)))
	boundaries=$(objdump -d --no-show-raw-insn --disassemble=handle target)
	strip target
	objcopy -R .eh_frame -R .eh_frame_hdr target bare 2>/dev/null
	refuses "middle of an instruction" -n ./bare "$(printf 0x%x $((start + 1)))"
	for ((offset = start; offset < start + 12; offset++)); do
		hr probe -x target -D "$(printf 0x%x $offset)"
		if [[ $boundaries == *" $(printf %x $offset):"* ]]; then
			assert_equal "$status $stderr" "0 "
		else
			assert_contains "$stderr" "middle of an instruction"
		fi
	done
}

@test "functions and variables are listed" {
	hr probe -x target -F '*_user'
	assert_equal "$output" $'first_user\nsecond_user'
	hr probe -x target -F '*_user & !first* | handle'
	assert_equal "$output" $'handle\nsecond_user'
	hr probe -F -x libc --filter 'mallo?'
	assert_equal "$output" malloc
	hr probe ./target -V "probe_target.c:$(line_of body)"
	assert_matches "$output" 'struct request\* +req.*int +flags.*int +doubled'
	hr probe ./target -V "probe_target.c:$(line_of forgotten)"
	assert_lacks "$output" lost
}

@test "an indirect function is probed where it really runs" {
	hr probe -x libc -D strlen
	assert_status 0
	local library=${output#* }
	assert_lacks "$(nm -D "${library%:*}" | grep -w strlen)" "${library##*0x}"
}

@test "a function that loops to its first instruction gets a warning" {
	echo 'void f(volatile int *p) { while (*p); }' | gcc -O2 -shared -xc - -o loop.so
	hr probe -n ./loop.so f
	assert_status 0
	assert_contains "$stderr" "each turn of that loop"
}

@test "each bad probe has its own message" {
	cp target stripped && strip stripped
	cp target bare && strip -g bare
	refuses "must not be zero" -n ./target 0x0
	refuses "outside the executable code" -n ./target 0x10
	refuses "outside the executable code" -n ./target "0x$(address_of target generation)"
	refuses "middle of an instruction" -n ./target handle+1
	refuses "is outside it" -n ./target handle+9999
	refuses "would corrupt the stack" -n ./target \
		"$("$HOOKREC" probe -x target -D "probe_target.c:$(line_of forgotten)" | sed 's/.*://')%return"
	refuses "entry point" -n ./target _start%return
	refuses "did you mean 'handle'" -n ./target handel
	refuses "it is stripped" -n ./stripped handle
	refuses "from a library" -n -x ls malloc
	objcopy --only-keep-debug target only.debug && objcopy --add-gnu-debuglink=only.debug stripped
	refuses "holds only debug info" -n ./only.debug handle
	cp "$BATS_FILE_TMPDIR/fixed" only.debug
	refuses "only.debug is missing, or is of another build" -n ./stripped handle
	refuses "always inlined" -n ./target scale%return
	refuses "inlines=no" -n --no-inlines ./target scale
	refuses "'lost' is optimized out" -n ./target "probe_target.c:$(line_of forgotten) lost"
	refuses "no debug info" -n ./bare handle flags
	refuses "no debug info" -n ./bare probe_target.c:50
	refuses "did you mean 'flags'" -n ./target handle flag
	refuses "no member 'sise'; did you mean 'size'" -n ./target 'handle req->sise'
	refuses "only 8 elements" -n ./target 'handle req->name[8]'
	refuses "floating-point" -n ./target many ratio
	refuses "gone when it returns" -n ./target handle%return flags
	refuses "the next line that has some" -n ./target probe_target.c:2
	refuses "did you mean 'probe_target.c'" -n ./target probe_targt.c:50
	refuses "No such file" -n ./missing handle
	refuses "not an ELF" -n "$SOURCE" handle
	hr probe --list --funcs
	assert_status 2
}

kernel_address() {
	grep -m 1 " $1\$" /proc/kallsyms | cut -d' ' -f1
}

# The stand-in has the kernel's build id, and one function where the kernel has it.
@test "a vmlinux's source lines follow the kernel to where it was loaded" {
	need_root
	local id offset
	id=$(od -An -v -tx1 /sys/kernel/notes | tr -d ' \n' |
		sed -nE 's/.*040000001400000003000000474e5500(.{40}).*/\1/p')
	offset=$((0x$(kernel_address vfs_read) - 0x$(kernel_address _text)))
	printf 'long vfs_read(void *f, char *b, long n)\n{\n\treturn n;\n}\n' >read.c
	printf '%s\n' '__attribute__((section(".head"))) void _text(void) {}' >>read.c
	gcc -g -O0 -static -nostdlib -fno-asynchronous-unwind-tables read.c -o vmlinux \
		-Wl,-e,vfs_read,--section-start=.head=0x1000000 \
		"-Wl,--build-id=0x$id,-Ttext=$(printf %x $((0x1000000 + offset)))"
	hr probe -k vmlinux -D 'read.c:3 n'
	assert_matches "$output" '^p:probe/vfs_read vfs_read\+[1-9][0-9]* n=-24\(%bp\):s64$'
	refuses "another build" -k target -D read.c:3
}

@test "a kernel without kprobes says so" {
	[[ ! -e /sys/bus/event_source/devices/kprobe ]] || {
		hr probe -n vfs_read
		assert_status 0
		return
	}
	need_root
	refuses "has no kprobes" vfs_read
	local section
	for section in r=vfs_read kprobe/vfs_read ksyscall/read; do
		counter "$section" >x.c
		hr -e x.c touch started
		assert_status 125
		assert_contains "$stderr" "has no kprobes"
	done
	[[ ! -e started ]]
}

@test "a program whose parameters do not fit its section is refused at its line" {
	printf '\nSEC("exec=./target;h=handle flags") int f(void *ctx, long flags) { return 0; }' >x.c
	hr check --compile-only x.c
	assert_status 1
	assert_matches "$stderr" 'x.c:2.*must take 3 parameters'
}

@test "a stand-alone tool needs no debug info, and refuses another build" {
	need_root
	hr build "$DATA/probe_arguments.c" -o tool
	assert_status 0
	strip target
	run ./tool ./target
	assert_contains "$output" "scale 0 200"
	cp "$BATS_FILE_TMPDIR/fixed" target
	run ./tool ./target
	assert_status 125
	assert_contains "$output" "build id"
}

@test "the leaks example finds what was not freed, by stack" {
	need_root
	gcc -g -O0 -static "$DATA/probe_allocator.c" -o allocator
	hr -e "$ROOT/examples/leaks.c" -DALLOCATOR='"./allocator"' ./allocator
	assert_status 0
	assert_matches "$output" $'\n21000 bytes in 7 blocks[^\n]*\n[^\n]*leak_often[^\n]*\n[^\n]*main'
	assert_matches "$output" $'\n5000 bytes in 1 blocks[^\n]*\n[^\n]*leak_once'
	assert_matches "$output" '2048 +-> +4095 +: +7 '
	assert_lacks "$output" stay_tidy
}

@test "the latency example times the outermost calls" {
	need_root
	gcc -O0 "$DATA/probe_allocator.c" -o allocator
	hr -e "$ROOT/examples/function_latency.c" -DFUNCTION='"nap"' -DEXEC='"./allocator"' ./allocator
	assert_status 0
	assert_matches "$output" 'nap: 3 calls, ([0-9]+)\.'
	((BASH_REMATCH[1] >= 20000))
}
