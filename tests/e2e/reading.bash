# Shared by the tests of script and report.
# shellcheck disable=SC2034 # tests use these variables
PROGRAM=$BATS_FILE_TMPDIR/two_callers
PROFILE=$BATS_FILE_TMPDIR/profile.data

# perf mounts tracefs, which must stay its own affair.
perf_record() {
	unshare -m perf record -q "$@"
}

setup_file() {
	cc -O1 -g -fno-omit-frame-pointer -fno-plt -o "$PROGRAM" "$ROOT/tests/e2e/data/two_callers.c"
	if [[ $EUID == 0 ]] && command -v perf >/dev/null; then
		perf_record -g -e cpu-clock:u -c 500000 --sample-cpu --switch-events --namespaces \
			-k CLOCK_MONOTONIC -o "$PROFILE" "$PROGRAM"
	fi
}

need_perf() {
	need_root
	need_tool perf
}
