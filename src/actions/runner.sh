# shellcheck shell=sh
# GitHub's runner, as a plain background process of the box. Each workspace has its own.
set -u
own=$CRABBOX_SCRATCH
unset CRABBOX_SCRATCH
runner=$own/runner
export RUNNER_ALLOW_RUNASROOT=1

# A process id may have passed on, so this also looks at where the process is.
is_running() {
    pid=$(cat "$own/runner.pid" 2>/dev/null) && [ -d "$runner" ] &&
        [ "$(readlink "/proc/$pid/cwd")" = "$(cd "$runner" && pwd -P)" ]
}

# Ends the last runner, with all in its process group.
retire() {
    if is_running; then
        group=$(sed 's/.*) //' "/proc/$pid/stat" | cut -d ' ' -f 3)
        kill -TERM "-$group"
        tries=0
        while is_running && [ $((tries += 1)) -le 100 ]; do
            sleep 0.1
        done
        kill -KILL "-$group" 2>/dev/null
    fi
    rm -rf "$runner" "$own/runner.pid"
}

# configure RELEASE ARG...: the runner takes its token from ACTIONS_RUNNER_INPUT_TOKEN.
configure() {
    cp -a "$1" "$runner" && shift && cd "$runner" && ./config.sh --unattended --replace "$@" >&2
}

start() {
    cd "$runner" || exit
    ./run.sh >"$own/runner.log" 2>&1 </dev/null &
    echo $! >"$own/runner.pid"
}

await_marker() {
    stem=$(cat "$own/stem") || exit
    while alive=$(is_running && echo yes); ! grep -qs '^WORKSPACE=.' "$stem.env"; do
        if [ -z "$alive" ]; then
            tail -n 20 "$own/runner.log" >&2
            exit 1
        fi
        sleep 0.05
    done
}

# adopt DIRECTORY: the job worked in the runner's own checkout. What it added there moves into the
# workspace, and its path then leads to the workspace. The files of GitHub's commit stay behind:
# those of the laptop are the ones to test.
adopt() {
    workspace=$PWD
    cd -P "$1" || exit
    case $PWD in
    "$(cd "$runner" && pwd -P)"/?*) ;;
    *) echo "$1 is not the runner's GITHUB_WORKSPACE" >&2 && exit 1 ;;
    esac
    if ! command -v git >/dev/null; then
        echo "the box needs git, to tell what the job made from what it checked out" >&2
        exit 1
    elif [ -e .git ]; then
        git ls-files -z --others --directory
    else
        find . -mindepth 1 -maxdepth 1 -print0
    fi >"$own/made" || exit
    # shellcheck disable=SC2016
    xargs -0 sh -ec '
        for path; do
            path=./${path%/}
            if [ -d "$path" ] && ! [ -L "$path" ] && [ -d "$0/$path" ]; then
                cp -af "$path/." "$0/$path"
            else
                mkdir -p "$0/${path%/*}"
                mv -f "$path" "$0/${path%/*}/"
            fi
        done' "$workspace" <"$own/made" || exit
    mv "$PWD" "$PWD.checkout" && ln -s "$workspace" "$PWD"
}

"$@"
