# shellcheck shell=bash
# Sourced by the scripts that test ONNX models: sets `python` to one with onnx and onnxruntime, and `sched` to the binary.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

python=${PYTHON:-$root/target/onnx-tools/bin/python}
if ! "$python" -c 'import onnx, onnxruntime' 2>/dev/null; then
  say "installing onnx and onnxruntime in target/onnx-tools"
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$root/target/onnx-tools"
  python=$root/target/onnx-tools/bin/python
  grep -E '^onnx(runtime)?==' "$root/scripts/benchmarks/requirements.txt" | xargs "$python" -m pip install --quiet
fi

if [ -z "${SCHED:-}" ]; then
  "$root/scripts/sched" --version >&2
fi
# shellcheck disable=SC2034 # The scripts that source this one use it.
sched=${SCHED:-$root/target/release/sched}
