#!/usr/bin/env bash
# Runs test/windows with the Windows build of Node, under Wine. What it fetches is kept in the user's cache folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sallyport-windows
mkdir -p "$cache"
export WINEPREFIX=$cache/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml='

bash scripts/setup.sh --windows
npm run build

if [[ ! -f $cache/node/node.exe ]]; then
  command -v micromamba >/dev/null || {
    echo "test-windows: install micromamba, which fetches Node for Windows from conda-forge" >&2
    exit 1
  }
  micromamba create -y -q -p "$cache/node" --platform win-64 --no-deps -c conda-forge nodejs=22
fi
if [[ ! -f $WINEPREFIX/ready ]]; then
  wineboot --init </dev/null >"$cache/wine.log" 2>&1
  winecfg -v win10 </dev/null >>"$cache/wine.log" 2>&1
  touch "$WINEPREFIX/ready"
fi

# The package as it is installed there. better-sqlite3 13 brings its Windows binary along.
package=$WINEPREFIX/drive_c/sallyport
mkdir -p "$package"
node -e '
  const { devDependencies, scripts, ...manifest } = require("./package.json");
  const { packages } = require("./package-lock.json");
  for (const name in manifest.dependencies) manifest.dependencies[name] = packages[`node_modules/${name}`].version;
  manifest.dependencies["better-sqlite3"] = "13";
  console.log(JSON.stringify(manifest));' >"$cache/package.json"
if ! cmp -s "$cache/package.json" "$package/installed.json"; then
  cp "$cache/package.json" "$package/"
  (cd "$package" && npm install --os=win32 --cpu=x64 --ignore-scripts --no-package-lock --no-audit --loglevel=error)
  cp "$cache/package.json" "$package/installed.json"
fi
rm -rf "$package/dist" "$package/test"
mkdir "$package/test"
cp -r dist "$package/"
cp -r test/windows "$package/test/"

log=$cache/test.log
server_crashed() { grep -Eq '^wineserver( crashed|: .*Assertion)' "$log"; }

# Wine's programs outlive a crashed server and hang, so a PID namespace ends them together.
# node.exe takes files as its standard streams, and no Linux pipes.
run_tests() {
  : >"$log"
  timeout 600 bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent --chdir "$package" \
    wine "$cache/node/node.exe" --test-reporter=spec test/windows/all.js </dev/null >>"$log" 2>&1 &
  local pid=$!
  while kill -0 "$pid" 2>/dev/null; do
    if server_crashed; then kill "$pid" || true; fi
    sleep 1
  done
  wait "$pid"
}

# The run must start a server of its own, inside the namespace.
wineserver --wait
# Wine 8's server now and then crashes among nested job objects. Only such a run is repeated, and whole.
for attempt in 1 2 3 4; do
  status=0
  run_tests || status=$?
  cat "$log"
  server_crashed || exit "$status"
  echo "test-windows: Wine's server crashed in attempt $attempt" >&2
done
exit 1
