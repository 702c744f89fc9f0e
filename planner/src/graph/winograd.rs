//! The convolutions that MLIR can compute by Winograd's algorithm: three transforms around a batch of products.

use sched_ir::{Attr, Constants, Op, OpName, ops};
use serde::{Deserialize, Serialize};

/// The only op that MLIR's rewrite takes.
pub const CONVOLUTION: OpName = ops::LINALG_CONV_2D_NHWC_FHWC;
/// The last of the ops that the rewrite makes.
pub const OUTPUT_TRANSFORM: OpName = ops::LINALG_WINOGRAD_OUTPUT_TRANSFORM;
/// With fewer channels, the transforms cost more than they save.
const FEWEST_CHANNELS: i64 = 8;
/// The instructions that a transform takes for one point of one channel, with its way through memory.
const POINT_COST: f64 = 24.0;

/// Those that are lost while a point of a filter that is already transformed comes from memory.
const STREAM_COST: f64 = 12.0;

/// A convolution of `f32` with a 3x3 filter, no stride and no dilation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Convolution {
    /// The height and the width of the results that are made together: 2 or 4.
    pub tile: i64,
    /// The batch, and the rows and the columns of such tiles.
    tiles: [i64; 3],
    channels: i64,
    filters: i64,
    threads: i64,
    /// Whether the filter is known, and so is transformed at compile time.
    is_constant: bool,
}

impl Convolution {
    /// Describes `op`, if Winograd's algorithm in tiles of this size suits it.
    pub fn of(op: Op, tile: i64, threads: usize, constants: &Constants) -> Option<Convolution> {
        let shapes: Vec<_> = op.operands().iter().map(|operand| operand.ty().static_shape()).collect::<Option<_>>()?;
        let [input, filter, result] = &shapes[..] else { return None };
        let is_dense = |name| op.attr(name).is_none_or(|steps| steps.as_splat().and_then(Attr::as_int) == Some(1));
        let fits =
            op.operands().iter().all(|operand| operand.ty().is_tensor() && operand.ty().element().to_string() == "f32")
                && ["strides", "dilations"].into_iter().all(is_dense)
                && [1, 2].into_iter().all(|axis| filter[axis] == 3 && input[axis] == result[axis] + 2)
                && filter[0].min(filter[3]) >= FEWEST_CHANNELS;
        let [rows, columns] = [1, 2].map(|axis| (result[axis] + tile - 1) / tile);
        let (tiles, threads) = ([result[0], rows, columns], threads as i64);
        let is_constant = constants.is_worth_keeping(op.operand(1));
        fits.then_some(Convolution { tile, tiles, channels: filter[3], filters: filter[0], threads, is_constant })
    }

    /// What its transforms add to [`super::Graph::cost`].
    pub fn cost(&self) -> f64 {
        let image = POINT_COST * (self.tiles.iter().product::<i64>() * (self.channels + self.filters)) as f64;
        let filter = if self.is_constant { STREAM_COST } else { POINT_COST } * (self.channels * self.filters) as f64;
        (image + filter) * (self.tile + 2).pow(2) as f64
    }

    /// For each transform that can be cut into equal parts for the threads: its name, and the size of a part.
    pub fn shares(&self) -> Vec<(OpName, Vec<i64>)> {
        let share = |loops: &[(usize, i64)]| {
            let (position, length) = loops.iter().find(|(_, length)| self.threads > 1 && length % self.threads == 0)?;
            Some([vec![0; *position], vec![length / self.threads]].concat())
        };
        let [batch, rows, columns] = self.tiles;
        let image = |channels| share(&[(4, batch), (2, rows), (3, columns), (5, channels)]);
        let all = [
            (ops::LINALG_WINOGRAD_FILTER_TRANSFORM, share(&[(3, self.channels)]).filter(|_| !self.is_constant)),
            (ops::LINALG_WINOGRAD_INPUT_TRANSFORM, image(self.channels)),
            (OUTPUT_TRANSFORM, image(self.filters)),
        ];
        all.into_iter().filter_map(|(name, sizes)| Some((name, sizes?))).collect()
    }
}
