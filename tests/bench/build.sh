#!/usr/bin/env bash
# `script` and `report` beside perf's on a recorded build: gcc, in parallel, on some of our own files.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

PERF=$(peer perf)
read -ra FOLDERS <<<"${HOOKREC_BENCH_FOLDERS:-base trace/perfdata trace/symbols trace/record}"

# record FILE OPTION...
record() {
	(cd "$ROOT" && find "${FOLDERS[@]}" -name '*.c' -print0) >sources
	"$HOOKREC" record -q -e cpu-clock -o "$@" -- env -C "$ROOT" xargs -0 -a "$PWD/sources" -n 1 \
		-P "$(($(nproc) * 2))" gcc -O2 -g -D_GNU_SOURCE -DHR_VERSION='""' -iquote . -w -c -o /dev/null
}

# Each sample with its function. The peer is newer than the perf whose text hookrec keeps: it pads
# and demangles otherwise, names PLT stubs otherwise, and shows other addresses in call chains.
# It also prints a sample that reached its ring late out of order.
essence() {
	"$1" script -i "$2" -G --no-demangle -F tid,time,ip,sym |
		awk '{ print $1, $2, $3, $4 ~ /plt$/ ? "[unknown]" : $4 }' | sort | cksum
}

# compare FILE WAY ROUNDS PERF_OPTION: perf finds inlined functions only where hookrec shows them.
compare() {
	if [[ $(essence "$HOOKREC" "$1") != "$(essence "$PERF" "$1")" ]]; then
		echo "build: the samples of $1 differ from perf's" >&2
		exit 1
	fi
	echo "build: $("$HOOKREC" script -i "$1" -G -F tid | wc -l) samples with $2" >&2
	race "\`script\` on a build, with $2" "$3" "12 times" quietly "script -i $1" "script $4 -i $1"
	race "\`report\` on a build, with $2" "$3" "12 times" quietly "report -i $1" \
		"report --stdio --no-children --no-inline -i $1"
}

record pointers.data -g
compare pointers.data "frame pointers" 9 --no-inline
record dwarf.data --call-graph dwarf
compare dwarf.data DWARF 3 --inline
