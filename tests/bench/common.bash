# Shared by every benchmark. A benchmark starts in an empty folder and prints rows of one table.
# shellcheck disable=SC2034 # benchmarks use these variables
set -euo pipefail
shopt -s inherit_errexit

# The peers need these mounted, and would otherwise leave them so.
if [[ -z ${HOOKREC_BENCH_MOUNTED-} ]]; then
	HOOKREC_BENCH_MOUNTED=1 exec unshare --mount bash "$0" "$@"
fi
mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=${HOOKREC_BUILD:-$ROOT/build}
HOOKREC=$BUILD/hookrec
TOOLS=$BUILD/tests

SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
cd "$SCRATCH"
# Both perf and hookrec keep copies of recorded files there.
export HOME=$SCRATCH XDG_CACHE_HOME=$SCRATCH

# median_seconds RUNS COMMAND [OPTION...]: the median wall time of a command line, run without a shell.
median_seconds() {
	hyperfine --shell=none "${@:3}" --warmup "$(($1 > 3))" --runs "$1" --style none \
		--export-json time.json "$2" >/dev/null 2>time.log || {
		cat time.log >&2
		return 1
	}
	jq '.results[0].median' time.json
}

# timed FILE COMMAND...: appends the command's wall time to FILE.
timed() {
	local began=$EPOCHREALTIME
	"${@:2}"
	awk "BEGIN { print $EPOCHREALTIME - $began }" >>"$1"
}

# median FILE: of its numbers, one a line.
median() {
	sort -g "$1" | awk '{ all[NR] = $1 } END { print all[int(NR / 2) + 1] }'
}

# quietly COMMAND...
quietly() {
	"$@" >/dev/null 2>log || {
		cat log >&2
		return 1
	}
}

# race WORK ROUNDS TARGET RUNNER OURS PERFS: a row with the medians of two command lines of hookrec
# and perf. They take turns, so that a busy machine slows both.
race() {
	local round
	rm -f ours theirs
	for ((round = 0; round < $2; round++)); do
		# shellcheck disable=SC2086 # the lines are split into words
		{
			timed ours "$4" "$HOOKREC" $5
			timed theirs "$4" "$PERF" $6
		}
	done
	speed_row "$1" "$(median ours)" perf "$(median theirs)" "$3"
}

# row WORK OURS THEIRS RESULT TARGET
row() {
	printf '| %s | %s | %s | %s | %s |\n' "$@"
}

# duration SECONDS: as text, in a unit that suits it.
duration() {
	awk "BEGIN { if ($1 < 1) printf \"%.0f ms\", $1 * 1000; else printf \"%.2f s\", $1 }"
}

# speed_row WORK OUR_SECONDS PEER PEER_SECONDS TARGET
speed_row() {
	row "$1" "$(duration "$2")" "$3 $(duration "$4")" \
		"$(awk "BEGIN { printf \"%.1f times as fast\", $4 / $2 }")" "$5"
}

# cost_row WORK OUR_SECONDS OTHER OTHER_SECONDS TARGET
cost_row() {
	row "$1" "$(duration "$2")" "$3 $(duration "$4")" \
		"$(awk "BEGIN { printf \"%.2f times as long\", $2 / $4 }")" "$5"
}

# compare_printing WORK SCRIPT OTHER OTHER_SCRIPT UNIT: both scripts print a line for each of $COUNT
# calls. They take turns, so that a busy machine slows both.
compare_printing() {
	local runs=3 run script lost=0
	for ((run = 0; run < runs; run++)); do
		for script in "$4" "$2"; do
			timed "$script.times" "$HOOKREC" -q -e "$script.c" "$TOOLS/known_calls" numbered "$COUNT" >lines
		done
		lost=$((lost + COUNT - $(grep -c ' known_calls ' lines)))
	done
	cost_row "$((COUNT / 1000000)) million $1" "$(median "$2.times")" "$3" "$(median "$4.times")" "at most 1.3"
	row "$5 lost, in $runs such runs" "$lost" "" "" "none"
}

# peer PROGRAM: the path of a script that runs Debian testing's PROGRAM here, through that root's
# loader. ./dev bench makes the root.
peer() {
	local root=${HOOKREC_PEERS:-$BUILD/peers} libraries program
	libraries=$root/usr/lib/$(uname -m)-linux-gnu
	program=$(PATH=$root/usr/bin:$root/usr/sbin command -v "$1") || {
		echo "$root has no $1; run ./dev bench" >&2
		return 1
	}
	mkdir -p "$SCRATCH/peers"
	# perf puts the folder in its first argument on the PATH, where the root's programs cannot run.
	printf '#!/bin/sh\nexec %q --library-path %q --argv0 %q %q "$@"\n' "$libraries"/ld-linux-*.so.? \
		"$libraries" "$1" "$program" >"$SCRATCH/peers/$1"
	chmod +x "$SCRATCH/peers/$1"
	echo "$SCRATCH/peers/$1"
}
