#!/usr/bin/env bash
# Compiles scheduled MLIR with LLVM's own tools. A function then takes a pointer for each array, the results last.
#
#   lower.sh IN.mlir OUT.o CPU [OPTION...]
#
#   fused        Fuse multiply-adds, and reorder the sums of a vector's lanes.
#   polynomials  Approximate math functions. This is one of mlir-opt's test passes.
#   flat         Let rows of a tile share registers. This is a test pass too.
#   tight        Order instructions so that few registers are live.
set -euo pipefail
input=$1 output=$2 cpu=$3 options=" ${*:4} "
PATH=${LLVM_BINDIR:-$(llvm-config-22 --bindir)}:$PATH
# A pass option cannot hold every path, so the library is opened here.
exec 3<"$(dirname "$0")/lower.mlir"

passes=(--transform-preload-library=transform-library-paths=/dev/fd/3)
add() { passes+=("$@"); }
run() { add "--transform-interpreter=entry-point=$1"; }
has() { [[ $options == *" $1 "* ]]; }

add --convert-elementwise-to-linalg
run tiles
add --lower-vector-mask --loop-invariant-subset-hoisting --canonicalize --cse --eliminate-empty-tensors
run buffers
add --canonicalize --cse --canonicalize '--buffer-results-to-out-params=hoist-static-allocs modify-public-functions'
add --buffer-loop-hoisting --promote-buffers-to-stack=max-alloc-size-in-bytes=4096
add --buffer-deallocation-pipeline --convert-bufferization-to-memref
run vectors
add --convert-linalg-to-loops --scf-forall-to-parallel --lower-vector-multi-reduction=lowering-strategy=inner-reduction
if has fused; then run fused; fi
if has polynomials; then add --test-math-polynomial-approximation; fi
add --convert-vector-to-scf=full-unroll --canonicalize --cse
if has flat; then run rows && add --test-vector-linearize --canonicalize; fi
add --expand-strided-metadata --affine-expand-index-ops --lower-affine --convert-scf-to-openmp --canonicalize
add "--convert-vector-to-llvm=reassociate-fp-reductions=$(has fused && echo true || echo false)"
add --finalize-memref-to-llvm --convert-scf-to-cf --convert-math-to-llvm --convert-math-to-libm --convert-arith-to-llvm
add --convert-func-to-llvm=use-bare-ptr-memref-call-conv --convert-openmp-to-llvm --convert-to-llvm
add --reconcile-unrealized-casts

# LLVM keeps a vector in registers across a loop only if its length is a power of two. So cut tiles into such vectors.
cut='function(scalarizer<load-store;min-bits=512>,instcombine<no-verify-fixpoint>,vector-combine)'
machine=(-mtriple="$(llvm-config --host-target)" -mcpu="$cpu")
order=()
if has tight; then order=(-enable-misched=false -pre-RA-sched=list-burr); fi
mlir-opt "${passes[@]}" <"$input" | mlir-translate --mlir-to-llvmir |
  opt "${machine[@]}" -passes="function(reg2mem,sroa),default<O1>,$cut,default<O3>" |
  llc "${machine[@]}" "${order[@]}" -O3 -relocation-model=pic -filetype=obj -o "$output"
