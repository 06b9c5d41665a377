#!/usr/bin/env bash
# Uses the package that is installed in this folder, and prints what expected.txt holds.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
PATH=$PWD/node_modules/.bin:$PATH

sallyport run -- echo from the CLI
job=$(sallyport run --background -- echo from a job)
sallyport wait "$job" >&2
sallyport logs "$job"
sallyport run -c 'echo > node_modules/sallyport/dist/bundle/cli/main.entry.js.cache' 2>&1 | grep -o 'Read-only file system' || true
sallyport audit ship --to postgres:///none?host=/nowhere 2>&1 | grep -o 'ENOENT' || true

SALLYPORT_TOKEN=$(sallyport token create --name consumer --role agent)
export SALLYPORT_TOKEN SALLYPORT_URL=unix:$PWD/../gate.sock
coproc sallyport serve --json --listen "$SALLYPORT_URL"
trap 'kill "$COPROC_PID"; wait' EXIT
read -r _ <&"${COPROC[0]}"
tsc -p .
node use.js
