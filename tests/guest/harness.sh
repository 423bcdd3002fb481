# shellcheck shell=bash
# hookrec test on other kernels: the same files pass in both engines there.

test_tests_pass_in_both_engines() {
	hr test --engine=both --timeout 100s "$ROOT"/tests/e2e/data/harness/{tracing,events}.c
	assert_status 0
	assert_equal "$stderr" ""
	assert_lacks "$output" "native only"
}
