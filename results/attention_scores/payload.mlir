// The scores of four attention heads: q * transpose(k) / 8. Both operands are contiguous along the
// reduction, so a schedule must either transpose one or add up the lanes of its vectors.
#each = affine_map<(head, query, key) -> (head, query, key)>
!operand = tensor<4x96x64xf32>
!result = tensor<4x96x96xf32>

func.func @attention_scores(%q: !operand, %k: !operand) -> !result {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.125 : f32
  %empty = tensor.empty() : !result
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !result) -> !result
  %products = linalg.contract indexing_maps = [
        affine_map<(head, query, key, feature) -> (head, query, feature)>,
        affine_map<(head, query, key, feature) -> (head, key, feature)>,
        affine_map<(head, query, key, feature) -> (head, query, key)>]
      ins(%q, %k : !operand, !operand) outs(%zeros : !result) -> !result
  %scores = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%products : !result) outs(%empty : !result) {
  ^bb0(%product: f32, %unused: f32):
    %scaled = arith.mulf %product, %scale : f32
    linalg.yield %scaled : f32
  } -> !result
  return %scores : !result
}
