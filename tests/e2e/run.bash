# Shared by the tests of a run, here and in the guest.
# shellcheck disable=SC2034,SC2154 # tests use these variables, and common.bash sets the others
DATA=$ROOT/tests/e2e/data/run
CALL=$TOOLS/call_getppid

# Starts hookrec in the background, as $pid, with its output in the files `out` and `err`.
hr_start() {
	rm -f out err
	# A shell would have it ignore SIGINT, and the command too.
	env --default-signal=INT "$HOOKREC" "$@" >out 2>err 3>&- &
	pid=$!
}

has_line() {
	grep -qsx -- "$1" "${2:-out}"
}

is_gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# Waits for hr_start's process, and sets what `hr` would.
hr_wait() {
	wait_until is_gone "$pid"
	status=0
	wait "$pid" || status=$?
	output=$(<out) stderr=$(<err)
}

# Starts call_getppid as $subject. It stops at its "wait" step until release_subject.
start_subject() {
	mkfifo go
	"$CALL" "$@" <>go >subject 3>&- &
	subject=$!
	wait_until has_line ready subject
}

release_subject() {
	echo >go
}

# A process outside the target that calls getppid all the time.
start_noise() {
	"$CALL" 50 forever 3>&- &
	noise=$!
}

stop_background_jobs() {
	local job
	for job in $(jobs -p); do
		[[ " ${pid-} ${subject-} ${noise-} " != *" $job "* ]] || { kill -KILL "$job" && wait "$job"; } 2>/dev/null || true
	done
}

count_samples() {
	perf script -i "${2:-perf.data}" -F event | grep -c -- "$1" || true
}

# The run failed with this status and these words, and changed nothing. Its command was
# `touch started`, and perf.data held "earlier".
assert_refused() {
	assert_status "$1"
	shift
	local words
	for words; do
		assert_contains "$stderr" "$words"
	done
	[[ ! -e started && ! -e perf.data.old ]] || fail "the run went ahead:" "$(ls)"
	assert_equal "$(<perf.data)" earlier
}
