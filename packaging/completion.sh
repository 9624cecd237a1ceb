# Completes the command line of ranktape in bash. Commands and options come from its help.
# shellcheck shell=bash

_ranktape() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices i
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
    return
  done
  # The shell splits --on-hang=k into three words.
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
  if ((COMP_CWORD == 1)) && [[ $word == -* ]]; then
    choices='--help --version'
  elif ((COMP_CWORD == 1)) || [[ $before == help ]]; then
    choices=$("$1" --help | sed -n '/^Subcommands:/,$s/^  \([a-z][a-z]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^  -[-a-z,]+' | tr , ' ')
  elif [[ $before == demo ]]; then
    choices='vanished-segment stale-mkey stalled-flush'
  elif [[ $before =~ ^--[-a-z]+$ ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n "s/^  $before \([a-z]*|[a-z|]*\).*/\1/p" | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _ranktape ranktape
