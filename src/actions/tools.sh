# shellcheck shell=sh
# Finds and installs tools. Crabbox chooses the version; this fetches, checks and unpacks.
set -u

die() {
    echo "$1" >&2
    exit 1
}

# fetch URL
fetch() {
    if command -v curl >/dev/null; then
        curl --fail --silent --show-error --location --globoff --retry 2 --url "$1"
    elif command -v wget >/dev/null; then
        wget -q -O - "$1"
    else
        die "the box has neither curl nor wget; install one, or the tool itself, in its image"
    fi
}

# contents FILE: nothing if there is none.
contents() {
    [ ! -f "$1" ] || cat -- "$1"
}

# survey CACHE PROGRAM ARG: a line with the version that PROGRAM gives, which may be empty, and one
# for each version in CACHE. Version managers must not start a download to answer.
survey() {
    said=$(cd / && GOTOOLCHAIN=local COREPACK_ENABLE_NETWORK=0 "$2" "$3" 2>/dev/null | head -n 1)
    echo "$said"
    ls "$1" 2>/dev/null || true
}

# unpack URL sha256|sha512 SUM DIRECTORY STRIP [NAME FILE]...: the directory appears whole or not
# at all. Each FILE of it becomes the program NAME in its .bin.
unpack() {
    target=$4
    mkdir -p "${target%/*}" && work=$(mktemp -d "${target%/*}/.part.XXXXXX") || exit
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' INT TERM
    fetch "$1" >"$work/.archive" || exit
    found=$("$2sum" <"$work/.archive") || exit
    [ "${found%% *}" = "$3" ] || die "the checksum of $1 is ${found%% *}, but its makers give $3"
    new=$work/${target##*/}
    mkdir "$new" && tar -xzf "$work/.archive" -C "$new" --no-same-owner --strip-components="$5" || exit
    shift 5
    while [ $# -gt 0 ]; do
        mkdir -p "$new/.bin" && chmod +x "$new/$2" && ln -s "../$2" "$new/.bin/$1" || exit
        shift 2
    done
    # Another workspace may have been quicker.
    mv "$new" "${target%/*}/" 2>/dev/null || [ -d "$target" ]
}

python_is_whole() {
    python3 -c 'import ensurepip, venv' 2>/dev/null
}

# The rest run as steps of the job.

# Gives `python` and a `pip` that needs no root and touches nobody else's packages.
python_environment() {
    place=$(mktemp -d "$RUNNER_TEMP/python.XXXXXX") && python3 -m venv "$place" || exit
    echo "$place/bin" >>"$GITHUB_PATH"
    echo "python-path=$place/bin/python" >>"$GITHUB_OUTPUT"
}

uv_environment() {
    uv venv --allow-existing .venv || exit
    echo "$PWD/.venv/bin" >>"$GITHUB_PATH"
    echo "VIRTUAL_ENV=$PWD/.venv" >>"$GITHUB_ENV"
    echo "venv=$PWD/.venv" >>"$GITHUB_OUTPUT"
}

go_programs() {
    places=$(cd / && GOTOOLCHAIN=local go env GOPATH) && echo "${places%%:*}/bin" >>"$GITHUB_PATH"
}

pnpm_install() {
    pnpm recursive install
}

"$@"
