#!/bin/sh
# Sets each real host up with `turnfold setup` from the wheel, and runs it against a scripted model on loopback.
# Arguments name test files in hosts/. The default is all of them.
set -eu
cd "$(dirname "$0")"
root=$(cd ../.. && pwd)

[ -x hosts/.venv/bin/pip ] || "${PYTHON:-python3}" -m venv hosts/.venv
rm -rf hosts/.venv/wheel
hosts/.venv/bin/pip wheel --quiet --no-deps --wheel-dir hosts/.venv/wheel "$root"
wheel=$(echo hosts/.venv/wheel/*.whl)
hosts/.venv/bin/pip install --quiet --no-deps --force-reinstall "$wheel"
hosts/.venv/bin/pip install --quiet --constraint "$root/constraints.txt" "$wheel[gateway]"
PATH="$PWD/hosts/.venv/bin:$PATH"

node_will_do() {
  node -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a > 22 || (a === 22 && b >= 19) ? 0 : 1)' 2>/dev/null
}

if ! node_will_do; then
  PATH="$PWD/hosts/.node/bin:$PATH"
  if ! node_will_do; then
    if ! command -v micromamba >/dev/null; then
      echo "test-hosts.sh: pi needs Node 22.19 or later. Install that, or micromamba to fetch it from conda-forge." >&2
      exit 1
    fi
    micromamba create -y -q -p "$PWD/hosts/.node" -c conda-forge nodejs=22
    hash -r
  fi
fi

install() {
  npm install --no-package-lock --no-save --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error "$@"
}

[ -x node_modules/.bin/tsc ] || install
tarball=$(npm pack --silent --pack-destination hosts)
cd hosts
rm -rf node_modules/turnfold # the version is the same, so npm would keep an older build
install "./$tarball"
../node_modules/.bin/tsc

[ $# -gt 0 ] || set -- *.test.ts
node --test --test-concurrency=2 --test-timeout=1800000 --test-reporter=spec "$@"
