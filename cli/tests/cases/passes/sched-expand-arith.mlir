// check: passes sched-expand-arith{cpu=x86-64-v3}
// A division of vectors divides by 1 where it would trap, and bf16 is added as f32.
// expect: arith.select
// expect: arith.divui
// expect: arith.shli
// expect: arith.addf
// absent: arith.addf %arg0, %arg1
func.func @divide(%a: vector<8xi32>, %b: vector<8xi32>) -> vector<8xi32> {
  %quotient = arith.divui %a, %b : vector<8xi32>
  return %quotient : vector<8xi32>
}

func.func @add(%a: vector<8xbf16>, %b: vector<8xbf16>) -> vector<8xbf16> {
  %sum = arith.addf %a, %b : vector<8xbf16>
  return %sum : vector<8xbf16>
}
