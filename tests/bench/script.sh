#!/bin/bash
# `script` and `report` beside perf's on many real samples with call chains, and their memory.
# shellcheck source=tests/bench/common.bash
source "$(dirname "$0")/common.bash"

PERF=$(peer perf)

# Many short processes, in the kernel and out of it, so that addresses do not simply repeat. They
# get 25 seconds of CPU time, and a virtual machine may manage no more than 10,000 samples in each.
cat >work.sh <<-'END'
	until (($(awk '{ print $14 + $15 + $16 + $17 }' /proc/$$/stat) >= 2500)); do
		find /usr/include -type f -exec cat {} + | head -c 3000000 | sort | gzip -1 | sha256sum
		ls -lR /usr/share/doc
	done
END
"$PERF" record -q --no-buildid-cache -g -e cpu-clock -c 100000 -m 1024 -o perf.data bash work.sh &>/dev/null
echo "script: $("$HOOKREC" script -G -F tid 2>/dev/null | wc -l) samples" >&2

race "\`script\` on hundreds of short processes, with call chains" 3 "" quietly script "script --no-inline -i perf.data"
race "\`report\` on the same samples" 3 "" quietly report "report --stdio --no-inline --no-children -i perf.data"

# peak_mib ORDER MEGABYTES; a made-up sample takes 128 bytes.
peak_mib() {
	"$TOOLS/made_up_recording" "$1" $(($2 * 1000000 / 128)) |
		command time -f %M -o peak.txt "$HOOKREC" script -i - >/dev/null
	echo $(($(cat peak.txt) / 1024))
}

for order in rounds shuffled; do
	[[ $order == rounds ]] && how="in rounds, as recorders write" || how="in no order"
	small=$(peak_mib $order 100)
	large=$(peak_mib $order 1000)
	row "peak memory of \`script\` on 1 GB of records $how" "$large MiB" "on 100 MB $small MiB" \
		"$((large - small)) MiB more" flat
done
