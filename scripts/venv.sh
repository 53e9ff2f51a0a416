# Sourced by the other scripts. `ensure_venv [ARGS]` makes .venv if it is missing, and installs the
# package and ARGS into it whenever the pins or the dependencies have changed.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  for candidate in ${PYTHON:-} python3 python3.13 python3.12 python3.11 python; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$candidate" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo "error: Python 3.11 or newer was not found. Install it, or name it in PYTHON." >&2
  return 2
}

ensure_venv() {
  local name=$1 stamp wanted python
  shift
  stamp=$venv/.installed-$name
  wanted=$( (echo "$root" && cat "$root/pyproject.toml" "$root/requirements-dev.txt") | cksum)
  if "$venv/bin/python" -c '' 2>/dev/null; then
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
  else
    python=$(find_python)
    echo "Making .venv with $python" >&2
    if command -v uv >/dev/null; then
      uv venv --quiet --clear --seed --python "$python" "$venv"
    elif ! "$python" -m venv --clear "$venv"; then
      rm -rf "$venv"
      echo "error: Python could not make a virtual environment. On Debian, install python3-venv." >&2
      return 2
    fi
  fi
  echo "Installing the $name dependencies" >&2
  # From the root, since pip splits some paths at their spaces.
  if command -v uv >/dev/null; then
    (cd "$root" && uv pip install --quiet --compile-bytecode --python "$venv/bin/python" "$@" -e .) >&2
  else
    (cd "$root" && "$venv/bin/python" -m pip install --quiet "$@" -e .) >&2
  fi
  # An editable install is not compiled, and PYTHONDONTWRITEBYTECODE would leave it so for good.
  "$venv/bin/python" -m compileall -q "$root/harness" >&2
  echo "$wanted" >"$stamp"
}
