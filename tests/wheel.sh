#!/usr/bin/env bash
# Builds the wheel, and runs a search with it outside the checkout. Only the dependencies are borrowed
# from the Python that is given.
set -euo pipefail
python=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$python" -m pip wheel --quiet --no-deps --wheel-dir "$work" .
"$python" -m venv --without-pip "$work/venv"
"$python" -m pip --python "$work/venv/bin/python" install --quiet --no-deps "$work"/*.whl
site='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -c "$site" > "$("$work/venv/bin/python" -c "$site")/dependencies.pth"

cd "$work"
venv/bin/python -c 'import policysearch, sys; assert policysearch.__file__.startswith(sys.prefix)'
venv/bin/policysearch search problem.reaches=3 optimizer.evaluations=20 max_steps=200000
test -s outputs/*/gp_ei-*/result.json
