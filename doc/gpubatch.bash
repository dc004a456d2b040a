# Bash completion for gpubatch. The flags and the ops come from the program's own help.
# shellcheck shell=bash

# Adds the lines of standard input that start with $1.
_gpubatch_offer() {
    local line
    while IFS= read -r line; do
        if [[ -n $line && $line == "$1"* ]]; then
            COMPREPLY+=("$line")
        fi
    done
}

# Adds the folders that start with $1, and the files that also match the glob $2.
_gpubatch_offer_paths() {
    compopt -o filenames 2>/dev/null
    local path
    while IFS= read -r path; do
        # shellcheck disable=SC2053 # a glob on purpose
        if [[ -d ${path/#\~\//$HOME/} || $path == $2 ]]; then
            COMPREPLY+=("$path")
        fi
    done < <(compgen -f -- "$1")
}

_gpubatch() {
    local program=${1/#\~\//$HOME/} word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} joined=
    COMPREPLY=()

    # Bash cuts --flag=value into three words.
    if [[ $word == = ]]; then
        word='' joined=yes
    elif [[ $flag == = ]]; then
        flag=${COMP_WORDS[COMP_CWORD - 2]} joined=yes
    fi

    local help='' form=''
    if [[ $word == -* || $flag == -* ]]; then
        help=$("$program" --help 2>/dev/null)
    fi
    if [[ $flag =~ ^--[a-z-]+$ && $help =~ $'\n  '"$flag"=([^[:space:]]+) ]]; then
        form=${BASH_REMATCH[1]}
    fi
    # A yes-or-no flag takes a value only after "=".
    if [[ $form == 'yes|no' && -z $joined ]]; then
        form=''
    fi

    if [[ $word == -* ]]; then
        _gpubatch_offer "$word" < <(sed -n 's/^  \(--[a-z-]*\).*/\1/p' <<<"$help")
    elif [[ $flag == --help || $flag == -h ]]; then
        _gpubatch_offer "$word" < <(sed -n '/^Ops:/,/^$/s/^  \([a-z0-9_]*\) .*/\1/p' <<<"$help")
    elif [[ $form =~ ^[a-z0-9|]+$ ]]; then
        _gpubatch_offer "$word" <<<"${form//|/$'\n'}"
    elif [[ $form == FOLDER ]]; then
        _gpubatch_offer_paths "$word" ''
    elif [[ $form == FILE || $form == GLOB || (-z $form && -n $joined) ]]; then
        _gpubatch_offer_paths "$word" '*'
    elif [[ -z $form ]]; then
        _gpubatch_offer_paths "$word" '*.ini'
    fi
}

complete -F _gpubatch gpubatch
