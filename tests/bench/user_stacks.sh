#!/usr/bin/env bash
# What whole user stacks cost: the target at 999 Hz, each stack, and the start of a run.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

gcc -O2 -fomit-frame-pointer -D_GNU_SOURCE -rdynamic -pthread "$ROOT/tests/e2e/data/stacks.c" -o work
profile='ON("profile/999") { count(samples, ustack); }'

# seconds WAY ROUNDS [PREFIX...]: how long the command itself runs.
seconds() {
	quietly "${@:3}" bash -c "TIMEFORMAT=%3R; { time ./work $1 $2; } 2>seconds"
	cat seconds
}

# Runs alternate, so that a change in the machine's load falls on both. The stacks have 35 frames.
for _ in 1 2 3 4 5 6 7 8 9; do
	echo "$(seconds tower 12000 "$HOOKREC" -q -E "$profile") $(seconds tower 12000)" \
		"$(seconds tower 12000 "$HOOKREC" -q -E "${profile/, ustack/}")"
done | awk '{ print 100 * ($1 / $2 - 1) >"costs"; print 100 * ($3 / $2 - 1) >"bare" }'
row "profiling at 999 Hz with whole user stacks, for the target" \
	"$(printf '%.1f%%' "$(median costs)")" "$(printf 'with no stacks %.1f%%' "$(median bare)")" "" "under 3%"

with=$(seconds sorting 100000 "$HOOKREC" -q -E 'ON("uprobe/./work:leaf") { count(calls, ustack); }')
without=$(seconds sorting 100000 "$HOOKREC" -q -E 'ON("uprobe/./work:leaf") { count(calls); }')
row "a user stack of 9 frames, at a uprobe" \
	"$(awk "BEGIN { printf \"%.1f µs\", ($with - $without) / 0.1 }")" "" "" ""

for _ in {1..21}; do
	timed whole quietly "$HOOKREC" -q -E "$profile" true
	timed plain quietly "$HOOKREC" -q -DHOOKREC_PLAIN_STACKS -E "$profile" true
done
row "what user stacks add to the start of a run" \
	"$(awk "BEGIN { printf \"%.0f ms\", ($(median whole) - $(median plain)) * 1000 }")" "" "" ""
