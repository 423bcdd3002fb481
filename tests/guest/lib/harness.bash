# Runs in the guest, as: harness.bash KERNEL JOB_FOLDER FILTER. Each function named test_* in each
# of the folder's files is a test. bats starts too many processes for an emulated machine, so this
# gives tests/e2e/common.bash the little of it that it needs.
# shellcheck disable=SC2034 # tests use these variables
KERNEL=$1 JOB=$2 FILTER=$3
BATS_RUN_TMPDIR=/tmp/guest-tests
mkdir "$BATS_RUN_TMPDIR"

bats_require_minimum_version() {
	:
}

insmod() {
	/boot/busybox insmod "$@"
}

rmmod() {
	/boot/busybox rmmod "$@"
}

skip() {
	echo "$1" >"$BATS_TEST_TMPDIR.skip"
	exit 0
}

# run [--separate-stderr] COMMAND...: sets $status, $output, $lines and $stderr.
run() {
	local out=$BATS_TEST_TMPDIR.out err=$BATS_TEST_TMPDIR.err
	status=0 stderr=
	if [[ $1 == --separate-stderr ]]; then
		"${@:2}" >"$out" 2>"$err" || status=$?
		stderr=$(<"$err")
	else
		"$@" >"$out" 2>&1 || status=$?
	fi
	output=$(<"$out")
	IFS=$'\n' read -r -d '' -a lines <<<"$output" || true
}

# shellcheck source=../../e2e/common.bash
source "${BASH_SOURCE[0]%/*}/../../e2e/common.bash"

# run_test FILE_NAME FUNCTION
run_test() {
	local BATS_TEST_TMPDIR=$BATS_RUN_TMPDIR/$1.$2 title=${2#test_} start=$SECONDS result report line
	title="$KERNEL $1: ${title//_/ }"
	mkdir "$BATS_TEST_TMPDIR"
	(
		set -eE
		trap 'echo "failed in ${FUNCNAME[0]}, line $LINENO" >&2' ERR
		if declare -F teardown >/dev/null; then trap teardown EXIT; fi
		setup
		"$2"
	) >"$BATS_TEST_TMPDIR.log" 2>&1
	result=$?
	if ((result)); then
		report="not ok $title"
	elif [[ -e $BATS_TEST_TMPDIR.skip ]]; then
		report="ok $title # skip $(<"$BATS_TEST_TMPDIR.skip")"
	else
		report="ok $title in $((SECONDS - start))s"
	fi
	if ((result)) || [[ $FILTER != . ]]; then
		while IFS= read -r line || [[ -n $line ]]; do
			report+=$'\n'"# $line"
		done <"$BATS_TEST_TMPDIR.log"
	fi
	echo "$report"
	rm -rf "$BATS_TEST_TMPDIR"
}

run_file() (
	local name=${1##*/} line
	name=${name%.sh}
	FILES=$JOB/$name
	# shellcheck disable=SC1090 # chosen at run time
	source "$1" || echo "not ok $KERNEL $name: load the file"
	while IFS= read -r -u 8 line; do
		if [[ $line =~ ^(test_[[:alnum:]_]+)\(\) ]] && line=${BASH_REMATCH[1]} &&
			[[ $line =~ $FILTER ]]; then
			run_test "$name" "$line" 8<&-
		fi
	done 8<"$1"
)

read -r uptime _ </proc/uptime
echo "# $KERNEL: booted $(</proc/sys/kernel/osrelease) in ${uptime}s"
shopt -s nullglob
files=("$JOB"/*.sh)
shopt -u nullglob
for file in "${files[@]}"; do
	run_file "$file"
done
echo "# $KERNEL: finished in ${SECONDS}s"
