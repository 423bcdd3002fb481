# bash completion for hookrec. Subcommands and options come from its own --help.

_hookrec() {
	local program=$1 word=${COMP_WORDS[COMP_CWORD]} previous=$3 command=record commands
	commands=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')
	if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
		command=${COMP_WORDS[1]}
	fi
	if [[ $word == -* ]]; then
		mapfile -t COMPREPLY < <(compgen -W "$("$program" "$command" --help 2>/dev/null |
			grep -E '^ +-' | grep -oE -- '(^| )--?[A-Za-z][A-Za-z0-9-]*' | sort -u)" -- "$word")
	elif ((COMP_CWORD == 1)); then
		mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$word")
	elif [[ $previous == -e || $command =~ ^(check|test|build)$ && $previous != -* ]]; then
		mapfile -t COMPREPLY < <(compgen -o plusdirs -f -X '!*.[co]' -- "$word")
	fi
}

complete -o default -o filenames -F _hookrec hookrec
