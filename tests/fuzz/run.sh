#!/usr/bin/env bash
# usage: run.sh BUILD_FOLDER [SECONDS [TARGET...]]
# Without SECONDS: a fixed number of inputs from a fixed seed and a fresh corpus.
set -euo pipefail

cd "$1"
if [[ $# -eq 1 ]]; then
  corpus=short
  flags=(-seed=1 -runs=6000 -reload=0)
  rm -rf "$corpus"
elif [[ $2 =~ ^[1-9][0-9]*$ ]]; then
  corpus=corpus
  flags=(-max_total_time="$2")
else
  echo "usage: ./dev fuzz [SECONDS [TARGET...]]" >&2
  exit 2
fi
targets=("${@:3}")
[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets < <(./parka_fuzz)

# The sanitizer sees only what comes from malloc.
export ARROW_DEFAULT_MEMORY_POOL=system
fuzz() {
  local corpus=$1 target=$2
  if ! ./parka_fuzz "$corpus/$target" "${@:3}" -max_len=4096 -timeout=30 \
    -malloc_limit_mb=600 -artifact_prefix="$PWD/$corpus/$target/" >"$target.log" 2>&1; then
    tail -n 60 "$target.log" >&2
    echo "$target failed. Replay with: $PWD/parka_fuzz FILE" >&2
    return 1
  fi
  echo "$target: $(tail -n 1 "$target.log")"
}
export -f fuzz
printf '%s\n' "${targets[@]}" |
  xargs -P "${PARKA_JOBS:-1}" -I TARGET bash -c 'fuzz "$@"' fuzz "$corpus" TARGET "${flags[@]}"
