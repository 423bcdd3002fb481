#!/usr/bin/env bash
# Streaming: many events beside a plain libbpf tool, a lone event's delay, an idle run's cost, and
# the dump of a large map.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

COUNT=${HOOKREC_BENCH_EVENTS:-2000000}
CALLS=$TOOLS/known_calls

cat >events.c <<'END'
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct event { __u64 number; __u32 pid; char comm[16]; };
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 256 << 10); } events SEC(".maps");

SEC("raw_tp/sys_enter")
int send(long *args)
{
	struct event *event;

	if (args[1] != GETPRIORITY || !(event = bpf_ringbuf_reserve(&events, sizeof(*event), 0)))
		return 0;
	event->number = NUMBER;
	event->pid = bpf_get_current_pid_tgid() >> 32;
	bpf_get_current_comm(event->comm, sizeof(event->comm));
	bpf_ringbuf_submit(event, 0);
	return 0;
}

SEC("perfhook:event/events")
void show(void *ctx, const struct event *event)
{
	printf("%u %s %llu\n", event->pid, event->comm, SHOWN);
}
END
call=-DGETPRIORITY=$(cc -E -P -include asm/unistd.h - <<<__NR_getpriority | tail -n 1)
plain=("$call" '-DNUMBER=args[1]' '-DSHOWN=event->number')
sed '/perfhook/,$d' events.c >events.bpf.c
clang-19 -O2 -g -target bpf -I "/usr/include/$(cc -dumpmachine)" "${plain[@]}" -c events.bpf.c

# stream COMMAND...: sets SECONDS_TAKEN to the median of three runs, and LOST to the most lines that
# one left out.
stream() {
	local missing
	LOST=0
	rm -f times
	for _ in 1 2 3; do
		timed times "$@" "$CALLS" "$mode" "$COUNT" >lines 2>/dev/null
		missing=$((COUNT - $(grep -c ' known_calls ' lines)))
		LOST=$((missing > LOST ? missing : LOST))
	done
	SECONDS_TAKEN=$(median times)
}

# A reader that keeps up is woken for each event. One that does not is spared that, and loses events.
for mode in working numbered; do
	[[ $mode == working ]] && pace="among other calls" || pace="back to back"
	stream "$TOOLS/plain_ring_reader" events.bpf.o
	peer_seconds=$SECONDS_TAKEN peer_lost=$LOST
	stream "$HOOKREC" "${plain[@]}" -e events.c
	speed_row "$((COUNT / 1000000)) million events $pace, each printed" "$SECONDS_TAKEN" libbpf "$peer_seconds" "2 times"
	row "events lost, $pace" "$LOST" "libbpf $peer_lost" "" "none"
done

"$HOOKREC" -q "$call" '-DNUMBER=bpf_ktime_get_ns()' '-DSHOWN=bpf_ktime_get_ns() - event->number' \
	-e events.c "$CALLS" numbered 100 20000 | awk '$2 == "known_calls" { print $3 / 1e6 }' | sort -g >delays
row "delay of a lone event, median and worst of 100" \
	"$(printf '%.2f ms, %.2f ms' "$(sed -n 50p delays)" "$(tail -n 1 delays)")" "" "" "10 ms"

# shellcheck disable=SC2016 # the command reads the running time of hookrec, its parent
idle=$("$HOOKREC" -q "${plain[@]}" -e events.c sh -c \
	'used() { cat /proc/$PPID/task/*/schedstat | awk "{ n += \$1 } END { print n }"; }
	 before=$(used); sleep 3; echo "idle $before $(used)"' | awk '$1 == "idle" { print ($3 - $2) / 3e7 }')
row "an idle run's share of a core" "$(printf '%.2f%%' "$idle")" "" "" "under 1%"

cat >big.c <<'END'
struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 1000000); __type(key, u64); __type(value, u64); } big SEC(".maps");

SEC("tp/syscalls/sys_enter_getpriority")
int fill(u64 *ctx)
{
	u64 key = ctx[3], value = key % 1000;

	if (hookrec_is_target())
		bpf_map_update_elem(&big, &key, &value, BPF_ANY);
	return 0;
}
END
with=$(median_seconds 3 "$HOOKREC -q -e big.c $CALLS numbered 1000000")
without=$(median_seconds 3 "$HOOKREC -q --dump-maps=none -e big.c $CALLS numbered 1000000")
row "dump of a million entries" "$(awk "BEGIN { printf \"%.2f s\", $with - $without }")" "" "" "a few seconds"
