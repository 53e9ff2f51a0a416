# Sourced by scripts/test, after venv.sh. What the `agents` and `languages` lanes need to run other people's code.

find_python_version() {
  local candidate pyenv=${PYENV_ROOT:-$HOME/.pyenv}
  for candidate in python "python$1" "$pyenv/versions/$1".*/bin/python "$(uv python find "$1" 2>/dev/null)"; do
    if [[ $("$candidate" -V 2>/dev/null) == "Python $1".* ]]; then
      echo "$candidate"
      return
    fi
  done
  echo "error: Python $1 was not found. Put python$1 on PATH, or install it with pyenv or uv." >&2
  return 2
}

# A file of pins may begin with the line `# Python 3.13`.
install_python_bot() {
  local pins=$1 home version python=python
  home=$venv/agents/$(basename "$pins" .txt)
  cmp -s "$pins" "$home/pins.txt" && return
  echo "Installing $(basename "$home")" >&2
  version=$(sed -n '1s/^# Python //p' "$pins")
  [ -z "$version" ] || python=$(find_python_version "$version")
  "$python" -m venv --clear "$home"
  "$home/bin/python" -m pip install --quiet -r "$pins" >&2
  cp "$pins" "$home/pins.txt"
}

install_npm_packages() {
  local source=$1 home=$2
  shift 2
  cmp -s "$source/package-lock.json" "$home/installed.json" && return
  echo "Installing the npm packages of ${source#"$root"/}" >&2
  mkdir -p "$home"
  cp "$source/package.json" "$source/package-lock.json" "$home"
  (cd "$home" && npm ci --no-audit --no-fund "$@") >&2
  cp "$source/package-lock.json" "$home/installed.json"
}

install_agents() {
  local pins
  for pins in "$root"/tests/agents/*.txt; do
    install_python_bot "$pins"
  done
  install_npm_packages "$root/tests/agents/tictactoe" "$venv/agents/tictactoe" --ignore-scripts
  install_openclaw
}

# OpenClaw needs a newer Node than most machines have, and trusts its Discord plugin only if it installed that itself.
install_openclaw() {
  local home=$venv/agents/openclaw node=$venv/agents/node
  if [ ! -x "$node/bin/node" ]; then
    command -v micromamba >/dev/null || { echo "error: OpenClaw needs Node 26. Install micromamba, or put Node in $node." >&2 && return 2; }
    micromamba create --yes --quiet --prefix "$node" --channel conda-forge nodejs=26 >&2
  fi
  (
    export PATH=$home/node_modules/.bin:$node/bin:$PATH
    install_npm_packages "$root/tests/agents/openclaw" "$home" --ignore-scripts
    [ -d "$home/home/.openclaw/npm" ] && exit
    # npm fills its cache, so that OpenClaw itself never runs with a network.
    npm install --prefix "$home/cache-filler" --ignore-scripts --no-audit --no-fund --legacy-peer-deps @openclaw/discord@2026.9.6 >&2
    npm view @openclaw/discord@2026.9.6 version >&2
    npm_config_cache=$(npm config get cache) npm_config_registry=$(npm config get registry)
    export npm_config_cache npm_config_registry npm_config_offline=true HOME=$home/home
    mkdir -p "$HOME"
    offline openclaw plugins install npm:@openclaw/discord@2026.9.6 >&2
  )
}

install_languages() {
  local missing=() home=$venv/languages
  command -v go >/dev/null || missing+=(golang-go)
  command -v javac >/dev/null || missing+=(default-jdk-headless)
  command -v npm >/dev/null || missing+=(npm)
  command -v ruby >/dev/null || missing+=(ruby)
  [ -d /usr/share/gocode/src/gopkg.in/telebot.v3 ] || missing+=(golang-gopkg-telebot.v3-dev)
  [ -f /usr/share/java/gson.jar ] || missing+=(libgoogle-gson-java)
  if [ ${#missing[@]} -gt 0 ]; then
    if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
      echo "error: this lane needs Debian packages. Run: sudo apt-get install ${missing[*]}" >&2
      return 2
    fi
    echo "Installing ${missing[*]}" >&2
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  fi
  install_npm_packages "$root/tests/languages" "$home"
  GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=$home/go-cache \
    go build -o "$home/go-bot" "$root/tests/languages/bots/go/main.go"
}

# Runs a command where loopback is the only network. Root needs no user namespace for that, and without one
# the tests can become a real user with no rights.
offline() {
  local flags=(--net)
  unshare --net --mount true 2>/dev/null || flags+=(--map-root-user)
  unshare "${flags[@]}" python "$root/tests/agents/offline.py" "$@"
}

# The page's JavaScript is served as it is written. TypeScript only checks it.
check_javascript() {
  if ! command -v npx >/dev/null; then
    echo "npm is not installed, so the page's JavaScript was not checked." >&2
    return
  fi
  npx --yes --prefer-offline --package typescript@5.9.3 tsc --project "$root/tests/page"
}
