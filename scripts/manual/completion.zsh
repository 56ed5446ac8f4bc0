#compdef hprof hprofd hprof-annotate
# SPDX-License-Identifier: GPL-2.0-only

# Sets the caller's flags, values, names and dispatches for a command, or fails if there is none.
_hprof_describe() {
	case $1 in
	# COMMANDS
	*) return 1 ;;
	esac
}

_hprof_offer_value() {
	case $1 in
	words*)
		compset -P '*,'
		compadd -- ${=1#words }
		;;
	file) _files ;;
	directory) _files -/ ;;
	process) _pids ;;
	*) _message value ;;
	esac
}

_hprof() {
	local command=$service previous=$words[CURRENT-1] dispatches at value
	local -a flags values names

	_hprof_describe $command || return
	for ((at = 2; at < CURRENT; at++)); do
		if [[ $words[at] == -- ]]; then
			shift $at words
			((CURRENT -= at))
			_normal
			return
		elif [[ -n $dispatches ]] && _hprof_describe "$command $words[at]"; then
			command+=" $words[at]"
		fi
	done

	if [[ $PREFIX == --*=* ]]; then
		previous=${PREFIX%%=*}
		compset -P 1 '*='
	fi
	for value in $values; do
		if [[ $value == "$previous "* && $PREFIX != -* ]]; then
			_hprof_offer_value "${value#* }"
			return
		fi
	done
	if [[ $PREFIX == -* ]]; then
		_describe -t options option flags
	elif [[ -n $dispatches ]]; then
		_describe -t commands command names
	else
		_alternative 'words:word:{_describe word names}' 'files:file:_files'
	fi
}

_hprof "$@"
