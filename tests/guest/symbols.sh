# shellcheck shell=bash
# Modules and kcore, which the build machine lacks. The guest's files come through the 9p modules.

record_file_reads() {
	hr record -e cpu-clock -F 500 -g "$@" sh -c 'ls -lR /usr/include/linux >/dev/null'
	assert_status 0
}

test_module_symbols_equal_perfs() {
	need_tool perf
	record_file_reads
	hr script -F ip,sym,symoff,dso
	assert_matches "$output" " p9_client_rpc\+0x"
	assert_equal "$(grep '^.ffff' <<<"$output" | sort -u)" \
		"$(perf script -F ip,sym,symoff,dso </dev/null | grep '^.ffff' | sort -u)"
}

test_module_symbols_follow_a_module_that_has_moved() {
	record_file_reads
	hr script -F ip,sym,symoff
	local wanted=$output
	sed 's/^ffffffffc/ffffffffd/' /proc/kallsyms >kallsyms
	sed 's/0xffffffffc/0xffffffffd/' /proc/modules >modules
	hr script -F ip,sym,symoff --kallsyms kallsyms
	assert_equal "$(grep p9_ <<<"$output")" "$(grep p9_ <<<"$wanted")"
	hr script -F ip,sym,dso --kallsyms kallsyms
	assert_matches "$output" " p9_client_rpc \([^)]*9pnet"
}
