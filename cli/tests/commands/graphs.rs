//! Random graphs of ops that share, slice, pad, reduce and slide over each other's results.

use crate::generics::{Tensor, Writer, pick, shuffled};
use rand::prelude::*;

const SIZES: [i64; 9] = [1, 3, 8, 13, 16, 24, 35, 64, 70];

pub fn graph(random: &mut SmallRng) -> String {
    let rank = random.random_range(1..=3);
    let mut writer = Writer::new((0..rank).map(|_| pick(random, &SIZES[..if rank == 3 { 7 } else { 9 }])).collect());
    let mut made = vec![writer.input(&(0..rank).collect::<Vec<_>>(), "f32", false, random)];
    let mut graph = Graph { writer: &mut writer, random, zeros: Vec::new() };
    for _ in 0..graph.random.random_range(2..7) {
        let shaped: Vec<_> = made.iter().filter(|tensor| !tensor.dims.is_empty()).collect();
        let last =
            if graph.random.random_bool(0.15) { pick(graph.random, &shaped) } else { &made[made.len() - 1] }.clone();
        let axis = graph.random.random_range(0..last.dims.len());
        let next = match graph.random.random_range(0..9) {
            0 => graph.map(&[last], "%new = math.tanh %in0 : f32"),
            1 | 2 => {
                let within: Vec<_> =
                    made.iter().filter(|other| other.dims.iter().all(|dim| last.dims.contains(dim))).collect();
                let other = pick(graph.random, &within).clone();
                graph.map(&[last, other], "%new = arith.addf %in0, %in1 : f32")
            }
            3 | 4 => {
                made.push(graph.reduce(&last, axis));
                if graph.random.random_bool(0.4) {
                    made.push(graph.map(&made[made.len() - 1..], "%new = math.tanh %in0 : f32"));
                }
                graph.map(&[last, made.last().unwrap().clone()], "%new = arith.subf %in0, %in1 : f32")
            }
            5 => graph.multiply(&last, axis),
            6 => graph.slide(&last, axis),
            7 => graph.neighbours(&last, axis),
            _ => graph.pad(&last, axis),
        };
        made.push(next);
    }
    let mut results = vec![made.pop().unwrap()];
    let more = pick(random, &[0, 0, 0, 1, 1, 2, 3]);
    results.extend(made[1..].sample(random, more).cloned());
    writer.function(&results)
}

struct Graph<'a> {
    writer: &'a mut Writer,
    random: &'a mut SmallRng,
    zeros: Vec<Tensor>,
}

impl Graph<'_> {
    fn new_loop(&mut self, extent: i64) -> usize {
        self.writer.extents.push(extent);
        self.writer.extents.len() - 1
    }

    /// The loops of `tensor`, with a new one of this extent on `axis`.
    fn resized(&mut self, tensor: &Tensor, axis: usize, extent: i64) -> Vec<usize> {
        let mut dims = tensor.dims.clone();
        dims[axis] = self.new_loop(extent);
        dims
    }

    /// Reductions of one shape share their initial value.
    fn zeros(&mut self, dims: &[usize]) -> Tensor {
        self.zeros.iter().find(|known| known.dims == dims).cloned().unwrap_or_else(|| {
            let empty = self.writer.empty(dims, "f32");
            self.zeros.push(self.writer.generic(dims, &[], &empty, "%new = arith.constant 0.0 : f32"));
            self.zeros.last().unwrap().clone()
        })
    }

    fn map(&mut self, inputs: &[Tensor], code: &str) -> Tensor {
        let dims = &inputs[0].dims;
        let output = match self.random.random_range(0..10) {
            0 => inputs[0].clone(),
            1 | 2 => self.writer.empty(&shuffled(dims.iter().copied(), self.random), "f32"),
            _ => self.writer.empty(dims, "f32"),
        };
        self.writer.generic(&output.dims, inputs, &output, code)
    }

    fn reduce(&mut self, tensor: &Tensor, axis: usize) -> Tensor {
        let mut kept = tensor.dims.clone();
        kept.drain(axis..if self.random.random_bool(0.3) { kept.len() } else { axis + 1 });
        let bodies = [
            "%new = arith.addf %in0, %out : f32",
            "%new = arith.maximumf %in0, %out : f32",
            "%more = arith.cmpf ogt, %in0, %out : f32\n%new = arith.select %more, %in0, %out : f32",
        ];
        let zeros = self.zeros(&kept);
        self.writer.generic(&tensor.dims, std::slice::from_ref(tensor), &zeros, pick(self.random, &bodies))
    }

    /// Sums the products of `tensor` and a new argument over the loop `summed`.
    fn contract(&mut self, tensor: Tensor, weights: &[usize], kept: &[usize], summed: usize) -> Tensor {
        let weights = self.writer.input(&shuffled(weights.iter().copied(), self.random), "f32", false, self.random);
        let (zeros, code) =
            (self.zeros(kept), "%term = arith.mulf %in0, %in1 : f32\n%new = arith.addf %out, %term : f32");
        self.writer.generic(&[kept, &[summed]].concat(), &[tensor, weights], &zeros, code)
    }

    fn multiply(&mut self, tensor: &Tensor, axis: usize) -> Tensor {
        let extent = pick(self.random, &SIZES);
        let kept = self.resized(tensor, axis, extent);
        self.contract(tensor.clone(), &[tensor.dims[axis], kept[axis]], &kept, tensor.dims[axis])
    }

    fn slide(&mut self, tensor: &Tensor, axis: usize) -> Tensor {
        let (size, stride, dilation) =
            (tensor.axes[axis].1, self.random.random_range(1..=2), self.random.random_range(1..=2));
        let width = 3.min((size - 1) / dilation + 1);
        let (kept, window) =
            (self.resized(tensor, axis, (size - 1 - (width - 1) * dilation) / stride + 1), self.new_loop(width));
        let mut slid = tensor.clone();
        slid.axes[axis].0 = format!("d{} * {stride} + d{window} * {dilation}", kept[axis]);
        self.contract(slid, &[window], &kept, window)
    }

    fn neighbours(&mut self, tensor: &Tensor, axis: usize) -> Tensor {
        let shift = 2.min(tensor.axes[axis].1 - 1);
        let dims = self.resized(tensor, axis, tensor.axes[axis].1 - shift);
        let slices = [0, shift].map(|start| {
            let slice = self.writer.fresh(&dims, "f32");
            let (starts, sizes) =
                (on_axis(dims.len(), axis, start), slice.axes.iter().map(|(_, size)| *size).collect::<Vec<_>>());
            let (name, from, steps) = (&slice.name, &tensor.name, vec![1; dims.len()]);
            self.writer.body += &format!(
                "{name} = tensor.extract_slice {from}{starts:?} {sizes:?} {steps:?} : {} to {}\n",
                tensor.ty(),
                slice.ty()
            );
            slice
        });
        self.map(&slices, "%new = arith.addf %in0, %in1 : f32")
    }

    fn pad(&mut self, tensor: &Tensor, axis: usize) -> Tensor {
        let dims = self.resized(tensor, axis, tensor.axes[axis].1 + 3);
        let (padded, [low, high]) =
            (self.writer.fresh(&dims, "f32"), [1, 2].map(|amount| on_axis(dims.len(), axis, amount)));
        let indices: Vec<_> = (0..dims.len()).map(|axis| format!("%at{axis}: index")).collect();
        self.writer.body += &format!(
            "{} = tensor.pad {} low{low:?} high{high:?} {{\n^bb0({}):\n%half = arith.constant 0.5 : f32\ntensor.yield %half : f32\n}} : {} to {}\n",
            padded.name,
            tensor.name,
            indices.join(", "),
            tensor.ty(),
            padded.ty()
        );
        padded
    }
}

fn on_axis(rank: usize, axis: usize, amount: i64) -> Vec<i64> {
    (0..rank).map(|other| if other == axis { amount } else { 0 }).collect()
}
