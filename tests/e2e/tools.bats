#!/usr/bin/env bats
# Each built-in tool, on a job whose answer is known. tests/guest/tools.sh has the rest.
# shellcheck disable=SC2154,SC2016 # hr sets $stderr; the inner shells expand their own words
load common
load tools

setup() {
	need_root
	need_tool jq
	cd "$BATS_TEST_TMPDIR" || return
	PORT=$((10000 + $$ % 20000))
}

teardown() {
	[[ -z ${worker-} ]] || kill "$worker"
	[[ -z ${loop-} ]] || losetup -d "$loop"
}

# in_network JOB: the job, with a loopback interface of its own.
in_network() {
	tool "${@:2}" unshare --net sh -c 'ip link set lo up && exec "$0" "$1" "$2"' "$WORK" "$1" "$PORT"
}

@test "every tool is listed, has help and a source that compiles, and passes its own tests" {
	local name names
	mapfile -t names < <("$HOOKREC" list tools | cut -d ' ' -f 1)
	assert_equal "${names[*]}" "$(basename -s .c "$ROOT"/tools/*.c | LC_ALL=C sort | xargs)"
	for name in "${names[@]}"; do
		grep -qF "| \`$name\` |" "$ROOT/docs/tools.md" || fail "docs/tools.md lacks $name"
		"$HOOKREC" -e "$name" --source | cmp - "$ROOT/tools/$name.c"
		assert_contains "$("$HOOKREC" -e "$name" --help)" "hookrec -e $name"
	done
	hr test -q --engine=both "${names[@]}"
	assert_status 0
	assert_matches "$output" '[0-9]{2} passed, 0 failed$'
}

@test "a tool is compiled once, unless its copy is damaged, open to others or not the same" {
	export XDG_CACHE_HOME=$PWD
	local copy
	# opens WAY OPTION...: only the compiler looks for headers.
	opens() {
		local way=kept
		strace -o calls -e trace=%file "$HOOKREC" -q -e opensnoop --name /none "${@:2}" \
			sh -c ': </none; :' >out 2>log || true
		assert_matches "$(<out)" 'ENOENT +/none'
		! grep -q /usr/include calls || way=compiled
		assert_equal "$way" "$1"
	}
	HOOKREC_CACHE_MB=0 opens compiled
	[[ ! -e hookrec ]]
	opens compiled
	opens kept
	opens compiled -DOTHER
	copy=$(echo hookrec/files/*.tool)
	printf 'damage' | dd of="$copy" bs=1 seek=9000 conv=notrunc status=none
	opens compiled
	chown nobody "$copy"
	opens compiled
	opens kept
	opens compiled -DHOOKREC_PLAIN_STACKS
	opens kept -DHOOKREC_PLAIN_STACKS
}

@test "a tool with uprobes is kept for as long as its options and the probed file stay the same" {
	# build TYPE: only the parser knows from the file how wide a result is.
	build() {
		echo "$1 f(void) { return 0; } $1 g(void) { return 0; } int main(void) { return f() + g(); }" |
			cc -g -x c -o program -
	}
	# timed WAY FUNCTION
	timed() {
		local way=kept
		strace -E XDG_CACHE_HOME="$PWD" -o calls -e trace=%file "$HOOKREC" -q -e funclatency \
			--user "./program:$2" ./program >out
		assert_contains "$(<out)" "uretprobe/./program:${2//[][]/}"
		! grep -q /usr/include calls || way=compiled
		assert_equal "$way" "$1"
	}
	build int
	timed compiled f
	timed kept f
	timed compiled g
	timed kept f
	timed compiled "[f]"
	timed compiled "[f]"
	build long
	timed compiled f
	timed kept f
}

@test "execsnoop and exitsnoop" {
	tool execsnoop --name ch sh -c 'env true; /bin/echo "a  b" $(printf "\033") >/dev/null; :'
	assert_rows .comm,.command '[["echo","/bin/echo a  b \u001b"]]'
	tool exitsnoop --failed sh -c '(exit 3); "$0" threads 1; sh -c "kill -SEGV \$\$"; :' "$WORK"
	assert_rows .comm,.status,.signal '[["sh",3,""],["sh",0,"SIGSEGV"]]'
	assert_json '.[0].ppid == .[1].ppid and .[0].age_s < 60' true
}

@test "killsnoop and threadsnoop" {
	tool killsnoop "$WORK" signals
	assert_rows .signal,.error '[["SIGCONT",""],["SIGTERM",""],["0","ESRCH"]]'
	assert_json '[.[].target] | unique | length' 1
	tool threadsnoop "$WORK" threads 2
	assert_rows .comm,.function '[["tool_work","wait_for_lock"],["tool_work","wait_for_lock"]]'
	assert_json 'map(.thread != .pid and .thread > 0) | all' true
}

@test "syscount equals strace" {
	need_tool strace
	local job=(dd if=/dev/zero of=/dev/null count=100 status=none)
	strace -f -c -U name,calls -o calls "${job[@]}"
	tool syscount "${job[@]}"
	assert_equal "$(jq -r '.calls[] | "\(.key) \(.value)"' <<<"$output" | grep -v exit_group | sort)" \
		"$(awk '$2 + 0 && $1 != "total" { print $1, $2 }' calls | sort)"
	tool syscount --failed "$WORK" signals
	assert_json "$(total_of failures 'kill.*ESRCH')" 1
	tool syscount --latency "$WORK" naps 3
	assert_json '[.[].call_ns[] | select(.key == "clock_nanosleep").value | .count, .min >= 2e7]' '[3,true]'
}

@test "capable" {
	touch file
	tool capable setpriv --reuid=65534 sh -c 'chown 1 /dev/fd/9 2>/dev/null; :' 9<file
	assert_json "$(total_of checks 'chown.*CAP_CHOWN.*false')" 1
	assert_json "$(total_of checks 'setpriv.*CAP_SETUID.*true') > 0" true
}

@test "opensnoop and statsnoop" {
	touch here.x
	tool opensnoop --name .x sh -c 'cat here.x gone.x 2>/dev/null; :'
	assert_rows '.comm,.fd > 2,.error,.path' '[["cat",true,"","here.x"],["cat",false,"ENOENT","gone.x"]]'
	tool statsnoop --failed --name .x sh -c 'stat here.x gone.x >/dev/null 2>&1; :'
	assert_rows .comm,.error,.path '[["stat","ENOENT","gone.x"]]'
}

@test "filetop, fileslower, syncsnoop and cachestat" {
	tool filetop "$WORK" file data.x
	assert_json "[$(total_of bytes 'write.*data.x'), $(total_of bytes 'read.*data.x')]" '[196608,393216]'
	tool fileslower --min-ms 0 "$WORK" file data.x
	assert_json 'map(select(.file == "data.x") | "\(.call) \(.bytes)") | group_by(.) | map([.[0], length])' \
		'[["fdatasync 0",1],["pread64 65536",6],["write 65536",3]]'
	tool syncsnoop "$WORK" file data.x
	assert_rows .comm,.call,.error '[["tool_work","fdatasync",""]]'
	[[ $(stat -fc %T .) != tmpfs ]] || skip "needs a temporary folder on a disk"
	tool cachestat --interval 1h "$WORK" file other.x
	assert_rows '.hits,.misses,.added >= 96,.evicted >= 48' '[[48,48,true,true]]'
}

@test "mountsnoop" {
	tool mountsnoop "$WORK" mounts .
	assert_rows .call,.error,.type,.source,.target \
		'[["mount","","","","/"],["mount","","tmpfs","scratch","."],["umount2","","","","."],["umount2","EINVAL","","","."]]'
}

@test "biolatency, biosnoop and bitesize" {
	truncate -s 1M image
	loop=$(losetup -f --show image) || skip "needs a loop device"
	tool biolatency --device "${loop#/dev/}" "$WORK" disk "$loop"
	assert_json '[.[].usecs[].value[].count] | add' 6
	tool biosnoop --device "${loop#/dev/}" "$WORK" disk "$loop"
	assert_json 'map([.comm, .operation, .sector, .bytes]) | group_by(.) | map(.[0] + [length])' \
		'[["tool_work","read",0,8192,5],["tool_work","write",64,16384,1]]'
	tool bitesize --device "${loop#/dev/}" "$WORK" disk "$loop"
	assert_json '[.[].kib[].value[] | [.low, .count]]' '[[8,5],[16,1]]'
}

@test "profile, offcputime, futexctn and klockstat name the code, with no frame pointers" {
	tool profile --hz 999 "$WORK" spin 100
	assert_json "$(total_of samples 'spin_for.*main') > 0.5 * $(total_of samples .)" true
	tool offcputime "$WORK" naps 5
	assert_json "$(total_of usecs 'nap.*main.*schedule') >= 5 * 19000" true
	tool futexctn "$WORK" threads 2
	assert_json "$(total_of usecs wait_for_lock) > 0" true
	tool klockstat "$WORK" mappings
	assert_json "$(total_of wait_ns 'rwsem_down_.*_slowpath') > 0" true
}

@test "runqlat, runqslower and cpudist see each of the switches that the kernel counts" {
	local job=(/usr/bin/time -o switches -f '%c + %w' "$WORK" compete 300) buckets='[.[].usecs[].count] | add'
	# The tools also see time's own switches, which it does not count. A busy machine adds to those.
	local close='. > -10 and . < 40'
	tool runqlat "${job[@]}"
	assert_json "($buckets) - ($(<switches)) | $close" true
	tool cpudist "${job[@]}"
	assert_json "($buckets) - ($(<switches)) | $close" true
	tool runqslower --min-us 0 "${job[@]}"
	assert_json "length - ($(<switches)) | $close" true
	assert_json 'map(select(.comm == "tool_work").usecs) | add > 30000' true
}

@test "softirqs lies between two readings of /proc/softirqs" {
	local sum='$1 == "NET_RX:" { for (i = 2; i <= NF; i++) n += $i; print n }' before
	before=$(awk "$sum" /proc/softirqs)
	in_network tcp softirqs
	assert_json "$(total_of runs NET_RX) | . >= 5 and . <= $(($(awk "$sum" /proc/softirqs) - before))" true
	assert_json "$(total_of total_ns NET_RX) > 0" true
}

@test "tcpconnect, tcpaccept and tcplife" {
	in_network tcp tcpconnect
	assert_rows .comm,.destination,.port,.result \
		"[[\"tool_work\",\"127.0.0.2\",$PORT,\"connected\"],[\"tool_work\",\"127.0.0.2\",$PORT,\"failed\"]]"
	in_network tcp tcpaccept
	assert_rows .comm,.remote,.local,.port "[[\"tool_work\",\"127.0.0.1\",\"127.0.0.2\",$PORT]]"
	in_network tcp tcplife
	assert_json 'map([.local, .sent, .received]) | sort' '[["127.0.0.1",1000,30],["127.0.0.2",30,1000]]'
}

@test "tcpstates and tcpretrans" {
	in_network tcp tcpstates --with-port "$PORT"
	assert_json 'map(select(.local == "127.0.0.2").to)' \
		'["LISTEN","SYN_RECV","ESTABLISHED","CLOSE_WAIT","LAST_ACK","CLOSE","CLOSE"]'
	in_network retransmit tcpretrans --with-port "$PORT"
	assert_json 'map([.remote, .state]) | unique' '[["127.0.0.2","SYN_SENT"]]'
}

@test "gethostlatency" {
	tool gethostlatency sh -c '"$0" look_up 127.0.0.9; "$0" look_up no.number' "$WORK"
	assert_rows .found,.host '[[true,"127.0.0.9"],[false,"no.number"]]'
}

@test "funccount, funclatency and stackcount" {
	tool funccount --user "$WORK:nap*" --tracepoint 'syscalls:sys_enter_clock_nano*' "$WORK" naps 3
	assert_json "[$(total_of calls ':nap$'), $(total_of calls clock_nanosleep)]" '[3,3]'
	tool funclatency --user "$WORK:nap" "$WORK" naps 3
	assert_json '[.[].latency_ns[].value[] | select(.high >= 2e7).count] | add' 3
	tool stackcount --user libc:usleep "$WORK" naps 3
	assert_json "$(total_of user_stacks 'usleep.*nap.*main')" 3
	hr -e funccount true
	assert_status 125
	assert_contains "$stderr" "--user, --kernel or --tracepoint"
}

@test "memleak finds the target's allocator, and says when it has seen nothing" {
	local jemalloc
	tool memleak "$WORK" memory 10
	assert_json "[$(total_of bytes_not_freed 'leak'), $(total_of bytes_not_freed tidy)]" '[40000,null]'
	jemalloc=$(ldconfig -p | awk '/libjemalloc\.so/ { print $NF; exit }')
	[[ -n $jemalloc ]] || skip "needs libjemalloc2"
	LD_PRELOAD=$jemalloc tool memleak "$WORK" memory 10
	assert_json "[$(total_of bytes_not_freed 'leak'), $(total_of bytes_not_freed tidy)]" '[40000,null]'
	assert_lacks "$stderr" "exception"
	tool memleak "$WORK" naps 0
	assert_contains "$stderr" "saw no allocation"
}

@test "tools run together, beside a recording, and as an executable of their own" {
	hr -q -e opensnoop --failed --name .x -e syscount -e cpu-clock sh -c 'cat gone.x; "$0" spin 20' "$WORK"
	assert_matches "$output" 'cat +-1 +ENOENT +gone.x'
	assert_matches "$output" 'calls\["execve"\]: 3'
	assert_contains "$("$HOOKREC" report)" spin_for
	"$HOOKREC" build -q opensnoop -o opensnoop
	"$HOOKREC" build -q opensnoop -o opensnoop
	assert_matches "$(./opensnoop -q --name .x cat gone.x 2>&1 || true)" 'ENOENT +gone.x'
	"$HOOKREC" build -q funccount --option user=libc:usleep
	assert_equal "$(./funccount -q "$WORK" naps 2)" 'calls["uprobe/libc:usleep"]: 2'
}

@test "a tool follows a running process by its name, and redraws on a terminal" {
	local name=work$$
	cp "$WORK" "$name"
	"./$name" naps 3000 3>&- &
	worker=$!
	wait_until grep -qx "$name" "/proc/$worker/comm"
	tool syscount -p "$name" --by-process sh -c 'n=$(grep ^vol "$0"); while [ "$n" = "$(grep ^vol "$0")" ]; do :; done' \
		"/proc/$worker/status"
	assert_json '[.[].processes[].key]' "[{\"pid\":$worker,\"comm\":\"$name\"}]"
	TERM=xterm script -qec "$HOOKREC -q -e filetop $WORK file data.x" screen </dev/null >/dev/null
	assert_matches "$(<screen)" $'\033\\[H.*data.x'
}

@test "completion knows the tools and their options" {
	# shellcheck source=../../packaging/completion.bash
	source "$ROOT/packaging/completion.bash"
	COMP_WORDS=(hookrec -e tcpc) COMP_CWORD=2
	_hookrec "$HOOKREC" tcpc -e
	assert_equal "${COMPREPLY[*]}" tcpconnect
	COMP_WORDS=(hookrec -e opensnoop --fa) COMP_CWORD=3
	_hookrec "$HOOKREC" --fa opensnoop
	assert_equal "${COMPREPLY[*]}" --failed
}
