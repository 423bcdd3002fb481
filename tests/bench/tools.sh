#!/usr/bin/env bash
# Built-in tools beside libbpf-tools' precompiled ones, from their start until they take events.
# Each says so in a line that it prints once its programs are attached.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

RUNS=${HOOKREC_BENCH_ROUNDS:-5}

# until_line FILE PATTERN COMMAND...: appends the time until the command prints such a line to FILE.
until_line() {
	local tool
	mkfifo output
	stdbuf -oL "${@:3}" &>output </dev/null &
	tool=$!
	exec 3<output
	timed "$1" timeout 30 grep -qm 1 "$2" <&3
	kill -KILL $tool
	wait $tool 2>/dev/null || true
	exec 3<&-
	rm output
	sleep 0.2 # the kernel detaches programs after their process has gone
}

# start FILE TOOL [OPTION]
start() {
	local options=("${@:3}")
	[[ $2 != funclatency ]] || options=(--user libc:read)
	# Through a shell, as the peers are started.
	until_line "$1" 'running; Ctrl-C' sh -c 'exec "$@"' - "$HOOKREC" -e "$2" "${options[@]}" -p $target
}

sleep 600 >/dev/null &
target=$!
trap 'kill $target; rm -rf "$SCRATCH"' EXIT

for tool in opensnoop execsnoop biolatency runqlat syscount profile offcputime cpudist statsnoop \
	mountsnoop exitsnoop killsnoop runqslower funclatency gethostlatency futexctn memleak; do
	case $tool in
	execsnoop) filter=(-u 65533) ;; # it has none by process
	biolatency) filter=() ;;
	funclatency) filter=(-p "$target" c:read) ;;
	*) filter=(-p "$target") ;;
	esac
	start $tool.first $tool
	for ((run = 0; run < RUNS; run++)); do
		start $tool.ours $tool
		[[ $tool != futexctn && $tool != memleak ]] || start $tool.plain $tool -DHOOKREC_PLAIN_STACKS
		until_line $tool.theirs '^PID\|^P\?COMM\|^TIME\|^Tracing\|^Sampling\|^Summarize\|^Attaching' \
			"$(peer $tool-libbpf)" "${filter[@]}"
	done
	cost_row "\`$tool\`, from its start until it takes events" "$(median $tool.ours)" libbpf-tools \
		"$(median $tool.theirs)" "at most 1"
	[[ ! -e $tool.plain ]] || cost_row "the same by frame pointers, as the peer takes its stacks" \
		"$(median $tool.plain)" libbpf-tools "$(median $tool.theirs)" "at most 1"
done
cat ./*.first >first
cat ./*.theirs >theirs
cost_row "a tool's first start after booting, the median of those" "$(median first)" libbpf-tools \
	"$(median theirs)" ""
