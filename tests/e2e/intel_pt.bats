#!/usr/bin/env bats
# Intel PT, generated from a single-stepped program: against the executed path, and against perf.
# shellcheck disable=SC2154 # bats's `run` sets $stderr
load common

setup_file() {
	[[ $(uname -m) == x86_64 ]] || skip "needs an x86-64 machine"
	cc -O2 -g -static -o "$BATS_FILE_TMPDIR/workload" "$ROOT/tests/e2e/data/pt_workload.c"
}

# generate SETTING...: writes perf.data and truth. $KERNEL adds the code that gets replaced,
# and $SEED gives other traces.
generate() {
	cp "$BATS_FILE_TMPDIR/workload" .
	"$TOOLS/pt_generate" seed="${SEED:-1}" truth=truth "$@" perf.data ./workload 2 ${KERNEL:+kernel}
}

# Leaves the messages in $stderr.
assert_path_is_true() {
	"$HOOKREC" script --itrace=i1i -F tid,ip "$@" >decoded 2>messages
	stderr=$(<messages)
	awk '{ print $1, $2 }' decoded | sort -s -n -k 1,1 >got
	sort -s -n -k 1,1 truth | diff - got | head >difference
	[[ -s got && ! -s difference ]] || fail "the path differs:" "$(<difference)"
}

# assert_as_perf OPTION...
assert_as_perf() {
	need_tool perf
	perf script -f -i "${INPUT:-perf.data}" "$@" >theirs 2>/dev/null </dev/null
	"$HOOKREC" script -i "${INPUT:-perf.data}" "$@" >ours 2>/dev/null
	diff theirs ours | head >difference
	[[ -s ours && ! -s difference ]] || fail "$* differs from perf:" "$(<difference)"
}

assert_views_as_perf() {
	assert_as_perf --itrace=i0nsbewp --ns -F +flags
	assert_as_perf --call-trace
	assert_as_perf --call-ret-trace
	assert_as_perf --itrace=g16l64i100
}

# Unpacks the captured kretprobe, and sets $FIXTURE to the options that read it.
unpack_fixture() {
	need_shared traces/pt-kretprobe-bpf.tar.xz
	local folder=$BATS_FILE_TMPDIR/pt-kretprobe-bpf
	[[ -d $folder ]] || tar -xf "$SHARED/traces/pt-kretprobe-bpf.tar.xz" -C "$BATS_FILE_TMPDIR"
	cd "$folder" || return
	FIXTURE=(-i untouched.data --symfs "$folder")
}

@test "every view of a plain trace is perf's" {
	generate psb=200
	assert_path_is_true
	assert_equal "$stderr" ""
	assert_as_perf
	assert_as_perf --insn-trace
	assert_as_perf --itrace=b
	assert_as_perf --itrace=r --show-task-events --show-mmap-events
	assert_as_perf --itrace=i1us --reltime
	assert_as_perf --itrace=i100t -S compare,strtod,descend
	assert_as_perf --itrace=i50il8s20 -F +brstacksym
	assert_views_as_perf
	assert_contains "$("$HOOKREC" script --itrace=w)" "payload: 0x6f6c6c6568 hello"
}

@test "--line-trace shows the lines that addr2line gives for the executed path" {
	need_tool addr2line
	generate
	local tid
	read -r tid _ <truth
	awk -v tid="$tid" '$1 == tid { print $2 }' truth | addr2line -s -e workload |
		grep -o '^pt_workload.c:[1-9][0-9]*' | uniq >wanted
	hr script --line-trace --tid "$tid"
	assert_status 0
	assert_matches "$output" 'descend +pt_workload.c:[0-9]+ +descend\(depth - 1, leaps\);'
	grep -o 'pt_workload.c:[0-9]*' <<<"$output" | uniq | diff wanted -
	strip -g workload
	hr script --line-trace
	assert_status 1
	assert_contains "$stderr" "compile it with -g"
}

@test "MTC, CYC and changes of frequency give perf's times" {
	generate mtc=1 cyc=1 ratio_changes=2000 psb=700
	assert_path_is_true
	assert_views_as_perf
}

@test "uncompressed returns, and CYC without MTC" {
	generate noretcomp=1 cyc=1
	assert_path_is_true
	assert_views_as_perf
}

@test "long TNTs and deferred TIPs" {
	generate deferred=1
	assert_path_is_true
	assert_views_as_perf
}

@test "processes that take turns on three CPUs come in order, on any number of threads" {
	generate cpus=3 processes=4 slice=3000 moving=1 mtc=1 interrupts=400 psb=500
	for threads in 1 5; do
		assert_path_is_true --threads "$threads"
	done
	assert_as_perf --itrace=b --tid 1002
	assert_views_as_perf
}

@test "a BPF program replaced at one address, patched text and interrupts" {
	KERNEL=1 generate kernel=1 cpu_wide=1 mtc=1 interrupts=500
	assert_path_is_true
	assert_equal "$("$HOOKREC" script --itrace=i1i -F ip,sym | awk '/bpf_prog/ { print $2 }' | uniq)" \
		"$(printf 'bpf_prog_0000000000000000_version%d\n' 1 2 3)"
	assert_views_as_perf
}

@test "G and L give recorded samples their call chains and last branches" {
	generate samples=1 interrupts=100 mtc=1 kernel=1
	assert_as_perf --itrace=G4L4 -F +brstack
	assert_as_perf --itrace=GLi1000i -F +brstacksym
	assert_contains "$(<ours)" "descend+0x"
	generate samples=1 interrupts=100 mtc=1
	assert_as_perf --itrace=L4 -F +brstack
}

@test "interrupts, PSB packets and the ends of records may fall anywhere" {
	generate interrupts=10 psb=40 buffer=100 split=3 mtc=1 anywhere=1
	assert_path_is_true
	assert_equal "$stderr" ""
}

@test "call chains are the same whether or not interrupts are traced, also in a recursion" {
	generate samples=1 interrupts=10 mtc=1 psb=100 anywhere=1
	"$HOOKREC" script --itrace=G -F ip,sym >chains
	generate samples=1 interrupts=10 mtc=1 psb=100 anywhere=1 kernel=1
	"$HOOKREC" script --itrace=G -F ip,sym | diff - chains
	assert_contains "$(<chains)" " main"
}

@test "per-thread recordings, with time and without" {
	generate per_thread=1 cpus=2 processes=2 slice=5000
	assert_path_is_true
	assert_views_as_perf
	generate per_thread=1 timeless=1 psb=300 cyc=1
	assert_path_is_true
	assert_views_as_perf
}

@test "snapshots that overlap are joined, and those that do not start afresh" {
	generate snapshots=1 buffer=400 psb=300 losses=600
	assert_path_is_true
	assert_equal "$stderr" ""
	assert_as_perf --itrace=cr -F +callindent
}

@test "a packet may be split between two records" {
	generate split=3 buffer=100
	assert_path_is_true
}

# assert_gaps PERF_TEXT SUMMARY_TEXT
assert_gaps() {
	local marked
	assert_path_is_true
	marked=$("$HOOKREC" script --itrace=e 2>/dev/null | grep -c "$1")
	assert_contains "$stderr" " $marked from $2"
}

@test "overflows are marked and counted" {
	generate overflows=200 mtc=1
	assert_gaps "Overflow packet" "overflow"
	assert_views_as_perf
}

@test "lost data is marked and counted" {
	generate losses=300
	assert_gaps "Lost trace data" "lost data"
}

@test "after garbage, decoding resumes at the next sync point" {
	generate garbage=300 mtc=1
	assert_gaps "Bad packet" "bytes that are no trace"
}

@test "missing code is named, and a trace with nothing else fails" {
	KERNEL=1 generate kernel=1
	mv workload elsewhere
	hr script --insn-trace
	assert_status 0
	assert_contains "$output" "Failed to get instruction"
	assert_contains "$output" "bpf_prog_0000000000000000_version1+0x0"
	assert_contains "$stderr" "/workload: the file is missing"
	generate
	rm workload
	hr script
	assert_status 1
	assert_contains "$stderr" "decodes to nothing"
	assert_contains "$stderr" "/workload: the file is missing"
	hr report --timeline calls.json
	assert_status 1
	[[ ! -e calls.json ]]
	hr script --no-itrace
	assert_status 0
}

@test "an instruction that cannot be decoded is not taken for missing code" {
	generate
	local start
	start=$(nm workload | awk '$3 == "descend" { print $1 }')
	# `push %es` is no instruction in 64-bit code.
	printf '\x06' | dd of=workload bs=1 seek=$((0x$start - 0x400000)) conv=notrunc status=none
	hr script --itrace=be
	assert_status 0
	assert_contains "$output" "ip $(printf %#x "0x$start") code 5"
	assert_contains "$stderr" "/workload: hookrec cannot decode the instruction"
}

@test "a recording that is cut short gives what it has" {
	generate buffer=300
	truncate -s "$(($(stat -c %s perf.data) * 2 / 3))" perf.data
	hr script --itrace=i1i -F ip
	((${#lines[@]} > 1000)) || fail "only ${#lines[@]} instructions"
	assert_equal "$(tr -d ' ' <<<"$output")" "$(head -n "${#lines[@]}" truth | cut -d ' ' -f 2)"
	assert_contains "$stderr" "offset"
}

@test "disassembly, packets, hooks and report" {
	generate mtc=1 cyc=1
	hr script --insn-trace --xed -S through_retpoline
	assert_matches "${lines[0]}" $'through_retpoline\\+0x0 .*\t\tcallq? 0x[0-9a-f]+$'
	assert_matches "${lines[1]}" 'movq? %rdi, \(%rsp\)$'

	local packets='^\.  [0-9a-f]{8}: |Intel Processor Trace'
	diff <(perf script -D -i perf.data | grep -aE "$packets") <("$HOOKREC" script -D | grep -aE "$packets")

	hr script -e "$ROOT/tests/e2e/data/pt_count.c" --itrace=i1i
	assert_matches "$output" "^$(wc -l <truth) samples, [1-9][0-9]+ with a target"

	hr report --itrace=i1ig --folded
	assert_equal "$(awk '{ sum += $NF } END { print sum }' <<<"$output")" "$(wc -l <truth)"
	assert_matches "$output" ';main;through_retpoline;[a-z_;]*leaf [0-9]+'
}

@test "the timeline nests calls, through retpolines and into BPF programs" {
	need_tool jq
	KERNEL=1 generate kernel=1 interrupts=3000
	echo earlier >calls.json
	hr report --timeline calls.json
	assert_status 0
	jq -e '[.traceEvents[] | .ts // empty] | . == unique' calls.json
	jq -r '.traceEvents[] | "\(.ph) \(.name)"' calls.json |
		awk '$1 == "B" { path[++depth] = $2; print path[depth - 1] ">" $2 } $1 == "E" { depth-- }
		     END { exit depth }' >edges
	# Of the first 301 calls, those beyond a depth of 250 are left out. Six more follow.
	local above
	above=$(awk -F '"' '$4 == "B" { depth++ } $4 == "E" { depth-- } /"descend"/ { print depth; exit }' calls.json)
	assert_equal "$(grep -c '^descend>descend$' edges)" $((250 - above + 5))
	assert_equal "$(grep -c '"left out: deeper calls"' calls.json)" 1
	assert_equal "$(grep -c '^main>descend$' edges)" 2
	assert_equal "$(grep -c '^main>leaf$' edges)" 1
	assert_equal "$(grep -c '^run_code>bpf_prog_' edges)" 3
}

@test "wrong options are refused, and a reader that has had enough is no failure" {
	hr script --itrace=k
	assert_status 2
	assert_contains "$stderr" "'k' is unknown"
	generate processes=20
	hr report --timeline perf.data
	assert_status 2
	assert_equal "$("$HOOKREC" script --insn-trace 2>messages | head -n 1 | wc -l)$(<messages)" 1
	run bash -c '"$0" script --insn-trace >/dev/full' "$HOOKREC"
	assert_status 1
	assert_contains "$output" "No space left"
}

@test "the captured kretprobe decodes to its true path, with source lines in BPF" {
	unpack_fixture
	"$HOOKREC" script "${FIXTURE[@]}" --itrace=i1ie -F ip | tr -d ' ' | cmp - truth.txt
	"$HOOKREC" script "${FIXTURE[@]}" --insn-trace -F +srcline | grep -A 1 ' bpf_prog_.*trace_return+' |
		grep -q '^  trace-a.bpf.c:[0-9]'
	for view in --insn-trace --call-trace --call-ret-trace --itrace=b --itrace=g16l64i100; do
		INPUT=perf.data assert_as_perf --symfs "$PWD" "$view"
	done
}

@test "real captures: packets as perf lists them, also from a pipe" {
	local name packets='^\.  [0-9a-f]{8}: |Intel Processor Trace'
	need_shared traces/public
	need_tool perf
	for name in quipper.intel_pt-4.14 lldb-core45.wrapped; do
		perf script -f -D -i "$SHARED/traces/public/$name.data" | grep -aE "$packets" >theirs
		"$HOOKREC" script -D -i "$SHARED/traces/public/$name.data" | grep -aE "$packets" | cmp - theirs
	done
	run bash -c 'cat "$1" | "$0" script -i - --itrace=e' "$HOOKREC" \
		"$SHARED/traces/public/quipper.piped.intel_pt-4.14.data"
	assert_status 1
	assert_contains "$output" "/lib64/ld-2.23.so: the file is missing"
}
