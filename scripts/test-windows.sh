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

# node.exe takes files as its standard streams, and no Linux pipes.
status=0
(cd "$package" && timeout 900 wine "$cache/node/node.exe" --test-reporter=spec test/windows/all.js) \
  </dev/null >"$cache/test.log" 2>&1 || status=$?
wineserver --kill || true
cat "$cache/test.log"
exit "$status"
