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
tsc -p .
node use.js
