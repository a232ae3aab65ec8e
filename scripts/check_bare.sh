#!/usr/bin/env bash
# Takes a newcomer's first steps in a bare Debian 12, which debootstrap makes in build/bare.
# `./dev test --bare` runs this as root, and names any of these stages:
#
#   wheel   the wheel in dist/, with nothing but Python beside it
#   demo    ./dev demo, in a clone of what is committed
#   test    ./dev test, there too
set -euo pipefail

cd -P "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD
bare=$checkout/build/bare
compiled=$(ccache --get-config cache_dir)
export PATH=$PATH:/usr/sbin:/sbin

# The mounts and the processes of a command end with it.
isolated() { unshare --mount --pid --fork --kill-child "$@"; }

# Runs a line of shell in the root. Of the environment it sees only the way to the network.
inside() {
  local name kept=(HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin)
  for name in $(compgen -e); do
    case $name in
      *_proxy | *_PROXY | PIP_INDEX_URL | SSL_CERT_FILE | HF_ENDPOINT | HF_HUB_*)
        kept+=("$name=${!name}")
        ;;
    esac
  done
  # shellcheck disable=SC2016
  isolated bash -euc '
    mount -t proc proc "$1/proc"
    mount --rbind /sys "$1/sys"
    mount --rbind /dev "$1/dev"
    mount --bind "$2" "$1/root/.cache/ccache"
    exec chroot "$1" env -i "${@:3}"' - "$bare" "$compiled" "${kept[@]}" bash -euo pipefail -c "$1"
}

make_root() {
  local mirror path
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  rm -rf --one-file-system "$bare"
  isolated debootstrap --variant=minbase bookworm "$bare" ${mirror:+"$mirror"} >"$bare.log" ||
    { tail "$bare.log" && exit 1; }
  mkdir -p "$compiled" "$bare/root/.cache/ccache"
  apt-config dump | sed -En '/^Acquire::(Check-|https?::)/p' >"$bare/etc/apt/apt.conf.d/99host"
  for path in /etc/hosts /etc/pip.conf /usr/local/share/ca-certificates; do
    [[ ! -e $path ]] || cp --recursive --dereference --parents "$path" "$bare"
  done
}

check_wheel() {
  cp dist/*.whl "$bare/root"
  .venv/bin/python examples/generated_model.py "$bare/root/net.onnx"
  cp scripts/use_wheel.py "$bare/root"
  inside 'cd
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3-venv >apt.log
    python3 -m venv clean
    clean/bin/pip install --quiet ./*.whl
    clean/bin/python use_wheel.py --alone'
  .venv/bin/python scripts/use_wheel.py --judge "$bare/root"
}

# At the checkout's own path, since ccache knows a batch of sources by their full paths.
run_dev() {
  [[ -d $bare$checkout ]] || git -c safe.directory='*' clone --quiet . "$bare$checkout"
  inside "cd ${checkout@Q} && ./dev $1"
}

stages=("$@")
((${#stages[@]})) || stages=(wheel demo test)
for stage in "${stages[@]}"; do
  [[ $stage =~ ^(wheel|demo|test)$ ]] || { echo "error: no stage is called $stage" >&2 && exit 2; }
done

make_root
for stage in "${stages[@]}"; do
  printf '\n== In the bare root: %s\n' "$stage" >&2
  if [[ $stage == wheel ]]; then check_wheel; else run_dev "$stage"; fi
done
rm -rf --one-file-system "$bare" "$bare.log"
