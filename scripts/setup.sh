#!/usr/bin/env bash
# Installs whatever Sallyport needs and this machine lacks, and says so. With --tests, --hosts, --windows or --bench, also what those need.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

POSTGRES=/opt/sallyport-postgresql

main() {
  # Each is program:package. Debian, Fedora and Arch agree on these names.
  local needed=(bwrap:bubblewrap nsenter:util-linux setpriv:util-linux git:git)
  case "$*" in
    "") ;;
    --tests)
      needed+=(runsc:runsc strace:strace git-lfs:git-lfs python3:python3 curl:curl chromium:chromium setfacl:acl podman:podman runc:runc busybox:busybox-static systemd-analyze:systemd systemd-socket-activate:systemd systemd-sysusers:systemd)
      # The tools that must work through the proxy, by Debian's names. dropbear-bin starts no service.
      PATH+=:~/.cargo/bin
      needed+=(ip:iproute2 openssl:openssl ssh:openssh-client dropbearkey:dropbear-bin /usr/bin/httpx:python3-httpx pip3:python3-pip cargo:cargo javac:default-jdk-headless mvn:maven)
      needed+=(/usr/bin/pytest-3:python3-pytest)
      ;;
    --hosts)
      # By Debian's names. Docker is only unpacked, by its tests: installing it would start a daemon and add a group.
      needed+=(podman:podman runc:runc newuidmap:uidmap busybox:busybox-static python3:python3 mmdebstrap:mmdebstrap ip:iproute2 iptables:iptables openssl:openssl)
      needed+=(qemu-system-aarch64:qemu-system-arm qemu-system-x86_64:qemu-system-x86 aarch64-linux-gnu-g++:g++-aarch64-linux-gnu mke2fs:e2fsprogs make:make)
      ;;
    --windows) needed+=(wine:wine) ;;
    --bench) needed+=(socat:socat rg:ripgrep podman:podman runc:runc busybox:busybox-static) ;; # the first two for sandbox-runtime
    *) fail "expected no argument, --tests, --hosts, --windows or --bench, got: $*" ;;
  esac
  [[ $OSTYPE == linux* ]] || fail "the sandbox needs Linux, and this is $OSTYPE"
  has npm || fail "install Node.js 20 or later with npm, then run this again"

  provide "${needed[@]}"
  [[ $* != --@(tests|hosts|bench) ]] || has_postgres || unpack_postgres
  if ! node scripts/modules-current.js; then
    say "installing the npm packages in package-lock.json"
    # The one install script that matters runs below, and only if it is needed.
    npm ci --include=dev --ignore-scripts
  fi
  sqlite_loads 2>/dev/null || build_sqlite
  node -e 'require("koffi")' || fail "koffi has no binary for this machine"
  if [[ $* == --tests ]]; then bash scripts/python-tools.sh; fi
}

provide() {
  local pair packages=()
  for pair in "$@"; do
    has "${pair%:*}" || [[ " ${packages[*]} " == *" ${pair#*:} "* ]] || packages+=("${pair#*:}")
  done
  ((${#packages[@]} > 0)) || return 0

  say "installing ${packages[*]}"
  install_packages "${packages[@]}" || fail "could not install: ${packages[*]}. Install by hand, then run this again"
  for pair in "$@"; do
    has "${pair%:*}" || fail "${pair%:*} is still not on PATH after installing ${pair#*:}"
  done
}

has_postgres() { has initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || [[ -d $POSTGRES/usr ]]; }

# Installing the package would add an account, and start a server.
unpack_postgres() {
  has apt-get || fail "install PostgreSQL's server, with initdb on PATH, then run this again"
  say "unpacking PostgreSQL into $POSTGRES"
  local server libraries folder
  as_root apt-get update -qq || true
  server=$(apt-cache depends postgresql | awk '$2 ~ /^postgresql-[0-9]+$/ { print $2 }')
  mapfile -t libraries < <(apt-cache depends "$server" | awk '$1 == "Depends:" && $2 ~ /^lib/ && $2 !~ /llvm/ { print $2 }')
  install_packages "${libraries[@]}"
  folder=$(mktemp -d)
  (cd "$folder" && apt-get download -qq "$server" && as_root dpkg-deb --extract ./*.deb "$POSTGRES")
  rm -r "$folder"
}

install_packages() {
  if has apt-get; then
    # One unreachable source fails the update, though the others may serve.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
  elif has dnf; then
    as_root dnf install -y "$@"
  elif has pacman; then
    as_root pacman -S --needed --noconfirm "$@"
  else
    return 1
  fi
}

as_root() {
  if ((EUID == 0)); then "$@"; else has sudo && sudo "$@"; fi
}

build_sqlite() {
  say "building better-sqlite3, which takes some minutes where no prebuilt binary can be fetched"
  if ! rebuild_sqlite; then
    local compiler=g++
    if has dnf; then compiler=gcc-c++; elif has pacman; then compiler=gcc; fi
    has g++ && has make && has python3 && fail "better-sqlite3 did not build; the cause is above"
    provide "g++:$compiler" make:make python3:python3
    rebuild_sqlite
  fi
  # npm reports success even when its settings made it skip the build.
  sqlite_loads || fail "better-sqlite3 does not load; check npm's allow-scripts setting"
}

rebuild_sqlite() { JOBS=max npm rebuild better-sqlite3 --ignore-scripts=false; }
sqlite_loads() { node -e 'new (require("better-sqlite3"))(":memory:").close()'; }
has() { command -v "$1" >/dev/null; }
say() { echo "setup: $*" >&2; }
fail() {
  say "$*"
  exit 1
}

main "$@"
