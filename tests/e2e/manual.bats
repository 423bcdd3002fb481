# Runs every example of the manual. tests/guest/manual.sh has those that need a guest.
# shellcheck disable=SC2016 # single quotes are for an inner shell, and for Markdown
load common

try_page() {
	mkdir "${1##*/}" && cd "${1##*/}" && "$ROOT/tests/manual/stage" "$1"
}

@test "each example of the manual does what its page shows" {
	need_root
	export -f try_page
	export ROOT
	printf '%s\n' "$ROOT"/README.md "$ROOT"/docs/*.md | xargs -P 2 -n 1 bash -c 'try_page "$0"'
}

@test "each example of --help runs" {
	need_root
	local command
	for command in '' record report script check build; do
		printf '```console\n%s\n```\n' "$("$HOOKREC" $command --help | sed -n '/^Examples/,/^$/s/^  //p')"
	done >help.md
	assert_equal "$(grep -c hookrec help.md)" 15
	"$ROOT/tests/manual/stage" "$PWD/help.md"
}

@test "a page's lines keep their order within a stream, and may be cut by the other stream" {
	local command='$ printf "an " >&2; echo first; echo error >&2; echo second'
	printf '%s\n' '```console' "$command" first 'an error' second '```' >cut.md
	"$ROOT/tests/manual/run" cut.md
	printf '%s\n' '```console' "$command" second first '```' >swapped.md
	run "$ROOT/tests/manual/run" swapped.md
	assert_contains "$output" 'nothing printed this: first'
}

@test "a page fails if it shows what is not printed, or hides an example from the test" {
	printf '%s\n' '```console' '$ hookrec --version' 'hookrec 0.0.0' '```' >wrong.md
	run "$ROOT/tests/manual/run" wrong.md
	assert_contains "$output" 'wrong.md:1: nothing printed this: hookrec 0.0.0'
	sed -i '1i<!-- figures -->' wrong.md
	"$ROOT/tests/manual/run" wrong.md
	printf '\n    hookrec --version\n' >indented.md
	run "$ROOT/tests/manual/run" indented.md
	assert_contains "$output" 'fenced block'
}

@test "each link of the manual leads to a page and a heading that exist" {
	local page link target
	for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
		while read -r link; do
			target=${page%/*}/${link%%#*}
			[[ $link != \#* ]] || target=$page
			[[ -e $target ]] || fail "$page: there is no $link"
			[[ $link != *\#* ]] || sed -nE '/^#+ /{s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; p}' "$target" |
				grep -qix -- "${link#*#}" || fail "$page: there is no heading $link"
		done < <(grep -oP '\]\(\K[^): ]+(?=\))' "$page")
		[[ $page == */README.md ]] || grep -qF "(docs/${page##*/})" "$ROOT/README.md" ||
			fail "the README does not list $page"
	done
}
