#!/usr/bin/env bash
# Provides python/.tools, the environment that checks and tests the Python client. Given a program of it, runs that.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools=$PWD/python/.tools
# conda-forge and pip agree on these names. Ruff and mypy are pinned because each release finds new faults.
packages=('ruff==0.16.9' 'mypy==1.20.0' 'pytest>=9,<10' 'httpx>=0.28,<1' 'langchain>=1.2,<2' pip 'setuptools>=66')
# An environment cannot be moved, so its place is part of what must match.
wanted="$tools ${packages[*]}"

install() {
  echo "python-tools: installing ${packages[*]} into python/.tools" >&2
  rm -rf "$tools"
  if command -v micromamba >/dev/null; then
    # The oldest Python that the client supports.
    micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge python=3.10 "${packages[@]}"
  else
    python3 -m venv "$tools"
    "$tools/bin/python" -m pip install --quiet "${packages[@]}"
  fi
  echo "$wanted" >"$tools/installed"
}

{
  flock 9
  [[ -f $tools/installed && $(<"$tools/installed") == "$wanted" ]] || install >&2
} 9<scripts/python-tools.sh

(($# == 0)) || exec "$tools/bin/$1" "${@:2}"
