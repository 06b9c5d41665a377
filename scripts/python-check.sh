#!/usr/bin/env bash
# Lints or formats all the Python of the project, or checks the types of the client and its example.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tool() { bash scripts/python-tools.sh "$@"; }
ruff() { tool ruff "$@" --config python/pyproject.toml --no-cache .; }

case "$*" in
  lint)
    ruff check
    ruff format --check
    ;;
  format)
    ruff check --fix-only
    ruff format
    ;;
  types) tool mypy --config-file python/pyproject.toml --cache-dir python/.tools/mypy-cache python/src python/examples test/python/typed_use.py ;;
  *)
    echo "python-check: expected lint, format or types, got: $*" >&2
    exit 2
    ;;
esac
