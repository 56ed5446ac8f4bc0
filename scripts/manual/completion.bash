# SPDX-License-Identifier: GPL-2.0-only
# Completion of hprof, hprofd and hprof-annotate for bash.

# Sets the caller's flags, values, names and dispatches for a command, or fails if there is none.
_hprof_describe() {
	case $1 in
	# COMMANDS
	*) return 1 ;;
	esac
}

_hprof_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_hprof_offer_files() {
	compopt -o filenames 2> /dev/null
	_hprof_offer "$1"
}

_hprof_offer_value() {
	local processes
	case $1 in
	words*)
		local before=${current%"${current##*,}"}
		current=${current##*,}
		_hprof_offer -P "$before" -W "${1#words }"
		;;
	file) _hprof_offer_files -f ;;
	directory) _hprof_offer_files -d ;;
	process)
		processes=(/proc/[0-9]*)
		_hprof_offer -W "${processes[*]#/proc/}"
		;;
	esac
}

_hprof() {
	local command=${COMP_WORDS[0]##*/} current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} flags values names dispatches at value

	COMPREPLY=()
	_hprof_describe "$command" || return
	for ((at = 1; at < COMP_CWORD; at++)); do
		if [[ ${COMP_WORDS[at]} == -- ]]; then
			if declare -F _command_offset > /dev/null; then
				_command_offset $((at + 1))
			elif ((at + 1 == COMP_CWORD)); then
				_hprof_offer_files -c
			else
				_hprof_offer_files -f
			fi
			return
		elif [[ $dispatches ]] && _hprof_describe "$command ${COMP_WORDS[at]}"; then
			command+=" ${COMP_WORDS[at]}"
		fi
	done

	# bash makes three words of --flag=value.
	if [[ $current == = ]]; then
		current=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	for value in "${values[@]}"; do
		if [[ $value == "$previous "* && $current != -* ]]; then
			_hprof_offer_value "${value#* }"
			return
		fi
	done
	if [[ $current == -* ]]; then
		_hprof_offer -W "${flags[*]}"
	else
		_hprof_offer -W "${names[*]}"
		[[ $dispatches ]] || _hprof_offer_files -f
	fi
}

complete -F _hprof hprof hprofd hprof-annotate
