#!/usr/bin/env bash
# Installs Sallyport into empty folders, from `npm pack` and from a git URL of the last commit, and uses it.
# Each argument is the bin folder of another Node.js to try, instead of the one on PATH.
# It needs the registry, and takes minutes wherever better-sqlite3 must be compiled.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

try() (
  folder=$(mktemp -d "$scratch/try.XXXXXX")
  cp -r test/package/consumer "$folder/project"
  cd "$folder/project"
  npm install --no-audit --no-fund "$1" typescript "@types/node@$(node -p 'parseInt(process.versions.node)')"
  XDG_STATE_HOME=$folder/state bash use.sh | diff expected.txt -
  echo "ok: Node $(node -v), better-sqlite3 $(node -p 'require("better-sqlite3/package.json").version'), $1"
)

(($# > 0)) || set -- "$(dirname "$(command -v node)")"
npm pack --silent --pack-destination "$scratch"
for bin in "$@"; do
  [[ -x $bin/node ]] || { echo "There is no node in $bin." >&2 && exit 2; }
  for source in "$scratch"/*.tgz "git+file://$checkout"; do
    PATH=$(realpath "$bin"):$PATH try "$source"
  done
done
