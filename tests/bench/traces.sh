#!/usr/bin/env bash
# Decodes generated Intel PT beside perf. HOOKREC_BENCH_INSTRUCTIONS sets the trace's length.
# Every process in it has its code at another address, so no text with an address serves twice.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

COUNT=${HOOKREC_BENCH_INSTRUCTIONS:-50000000}
PERF=$(peer perf)

# The peer is newer than the perf whose text hookrec keeps: it pads otherwise, and names the stubs of
# a static program's PLT.
essence() {
	"$@" | tr -s ' ' | sed -E 's/([^[:space:]]*@plt|_init)(\+0x[0-9a-f]+)?/STUB/g' | cksum
}

into_pipe() {
	"$@" | cksum >/dev/null
}

# compare VIEW N ROUNDS TARGET: on trace.N.
compare() {
	if [[ $(essence "$HOOKREC" script -i trace "$1") != "$(essence "$PERF" script -i trace "$1")" ]]; then
		echo "traces: the output of $1 differs from perf's" >&2
		exit 1
	fi
	race "script $1, $((COUNT * 10 ** $2 / 100000000)) million instructions, into a pipe" "$3" "$4" \
		into_pipe "script -i trace.$2 $1" "script -i trace.$2 $1"
}

peak_mib() {
	command time -f %M -o peak "$HOOKREC" script -i "$1" --itrace=b >/dev/null
	echo "$(($(<peak) / 1024)) MiB"
}

cc -O2 -static -o workload "$ROOT/tests/e2e/data/pt_workload.c"
# trace.2 has COUNT instructions, and each of trace and trace.1 to trace.3 ten times the one before.
"$TOOLS/pt_generate" "instructions=$((COUNT / 100))" longer=3 cpus=2 moving=1 mtc=1 trace ./workload 150
compare --insn-trace 1 1 "10 times"
compare --itrace=b 2 3 "8 times"
compare --call-trace 2 9 "15 times"
race "the same, with the text thrown away" 9 "15 times" quietly "script -i trace.2 --call-trace" \
	"script -i trace.2 --call-trace"
row "peak memory of script --itrace=b" "$(peak_mib trace.2)" "" \
	"$(peak_mib trace.3) at ten times the length" flat
