!packed = tensor<3x2x8x16xf32>
func.func @packed_layout(%x: tensor<20x32xf32>) -> tensor<20x32xf32> {
  %zero = arith.constant 0.0 : f32
  %tiles = tensor.empty() : !packed
  %packed = linalg.pack %x padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [8, 16]
      into %tiles : tensor<20x32xf32> -> !packed
  %mapped = linalg.exp ins(%packed : !packed) outs(%tiles : !packed) -> !packed
  %rows = tensor.empty() : tensor<20x32xf32>
  %plain = linalg.unpack %mapped inner_dims_pos = [0, 1] inner_tiles = [8, 16] into %rows : !packed -> tensor<20x32xf32>
  return %plain : tensor<20x32xf32>
}
