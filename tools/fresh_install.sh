#!/usr/bin/env bash
# Install the last commit from a wheel and from a git URL, each into a new environment, and run the demo and the notebook.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python$(cat "$repository/.python-version")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export AUGFORGE_CACHE="$work/cache"

url="git+file://$repository"
"$python" -m pip wheel --quiet --no-deps "$url"
for package in "$work"/augforge-*.whl "$url"; do
  rm -rf environment runs notebook-yolo
  "$python" -m venv environment
  environment/bin/pip install --quiet "$package" ipykernel nbclient
  environment/bin/augforge run demo
  cp "$repository/examples/tour.ipynb" .
  PATH="$work/environment/bin:$PATH" jupyter execute tour.ipynb
  test -f notebook-yolo/data.yaml
  echo "The demo and the notebook ran from $package"
done
