#!/usr/bin/env bash
# Install the two programs that the tests need, unless they are there: mongod and Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }

own_mongod=$(find .venv/lib -path '*/fiftyone/db/bin/mongod' -print -quit)
if [[ -z "$own_mongod${FIFTYONE_DATABASE_URI:-}" && ! -x .venv/mongodb/bin/mongod ]] && ! has mongod; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "The tests need mongod. Put it on the PATH, or install micromamba and run this again." >&2
    exit 1
  }
  "$conda" create --yes --quiet --prefix "$PWD/.venv/mongodb" --override-channels --channel conda-forge 'mongodb=8.0'
fi

if ! { has "${AUGFORGE_TEST_BROWSER:-chromium}" || has chromium-browser || has google-chrome; }; then
  if [[ $(id -u) == 0 && -f /etc/debian_version ]]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium >/dev/null
  else
    .venv/bin/playwright install chromium
  fi
fi
