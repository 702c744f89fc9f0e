//! The canonical form must keep the results of random programs that are written as PyTorch prints them.

use crate::generics::{pick, seeds, shuffled};
use crate::random_tuning::check_all;
use crate::support::Sandbox;
use rand::prelude::*;
use std::fmt::Write;

#[derive(Clone)]
struct Tensor {
    name: String,
    shape: Vec<i64>,
}

fn type_of(shape: &[i64]) -> String {
    format!("tensor<{}f32>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// The indices of a tensor that is broadcast along its axes of one element.
fn broadcast(shape: &[i64]) -> String {
    list(shape.iter().enumerate().map(|(dim, size)| if *size == 1 { "0".to_owned() } else { format!("d{dim}") }))
}

/// Writes a function one op at a time. Every tensor has four axes, of which the first is the batch.
struct Program {
    random: SmallRng,
    arguments: Vec<String>,
    body: String,
}

impl Program {
    fn argument(&mut self, shape: &[i64]) -> Tensor {
        let name = format!("%in{}", self.arguments.len());
        self.arguments.push(format!("{name}: {}", type_of(shape)));
        Tensor { name, shape: shape.to_vec() }
    }

    fn op(&mut self, shape: &[i64], text: String) -> Tensor {
        let name = format!("%v{}", self.body.len());
        writeln!(self.body, "{name} = {text}").unwrap();
        Tensor { name, shape: shape.to_vec() }
    }

    fn filled(&mut self, shape: &[i64], element: &str) -> Tensor {
        let ty = type_of(shape);
        let empty = self.op(shape, format!("tensor.empty() : {ty}")).name;
        self.op(shape, format!("linalg.fill ins({element} : f32) outs({empty} : {ty}) -> {ty}"))
    }

    /// A `linalg.generic` on four loops, whose body makes `%r` of the elements `%a0`, `%a1` and so on, and of `%out`.
    fn generic(&mut self, inputs: &[(&Tensor, String)], start: &Tensor, reduced: &[usize], body: &str) -> Tensor {
        let indices = inputs.iter().map(|(_, indices)| indices.clone()).chain([broadcast(&start.shape)]);
        // The output names each parallel loop, since no other operand may.
        let mut maps: Vec<_> = indices.collect();
        maps[inputs.len()] =
            list((0..4).map(|dim| if reduced.contains(&dim) { "0".to_owned() } else { format!("d{dim}") }));
        let maps = list(maps.iter().map(|indices| format!("affine_map<(d0, d1, d2, d3) -> ({indices})>")));
        let loops = list((0..4).map(|dim| if reduced.contains(&dim) { "\"reduction\"" } else { "\"parallel\"" }));
        let (names, types) =
            (list(inputs.iter().map(|(x, _)| &x.name)), list(inputs.iter().map(|(x, _)| type_of(&x.shape))));
        let (elements, ty) = (list((0..inputs.len()).map(|at| format!("%a{at}: f32"))), type_of(&start.shape));
        let text = format!(
            "linalg.generic {{indexing_maps = [{maps}], iterator_types = [{loops}]}} ins({names} : {types}) outs({} : {ty}) {{
             ^bb0({elements}, %out: f32):\n{body}\nlinalg.yield %r : f32\n}} -> {ty}",
            start.name
        );
        self.op(&start.shape, text)
    }

    fn combine(&mut self, x: &Tensor, y: &Tensor) -> Tensor {
        let start = self.filled(&x.shape, "%one");
        let body = pick(
            &mut self.random,
            &[
                "%r = arith.subf %a0, %a1 : f32",
                "%r = arith.maximumf %a0, %a1 : f32",
                "%s = arith.addf %a0, %out : f32\n%r = arith.mulf %s, %a1 : f32",
                "%i = linalg.index 2 : index\n%n = arith.index_cast %i : index to i32\n%f = arith.sitofp %n : i32 to f32\n%r = arith.addf %a0, %f : f32",
            ],
        );
        self.generic(&[(x, broadcast(&x.shape)), (y, broadcast(&y.shape))], &start, &[], body)
    }

    /// Combines `x` with its sums or maxima along some axes, as a norm does.
    fn normalize(&mut self, x: &Tensor) -> Tensor {
        let reduced = pick(&mut self.random, &[&[1][..], &[3], &[2, 3], &[1, 2, 3], &[0, 2]]);
        let shape: Vec<_> = (0..4).map(|dim| if reduced.contains(&dim) { 1 } else { x.shape[dim] }).collect();
        let (start, op) = (self.filled(&shape, "%zero"), pick(&mut self.random, &["addf", "maximumf"]));
        let totals = self.generic(
            &[(x, "d0, d1, d2, d3".to_owned())],
            &start,
            reduced,
            &format!("%r = arith.{op} %a0, %out : f32"),
        );
        if self.random.random_bool(0.2) { totals } else { self.combine(x, &totals) }
    }

    fn reshape(&mut self, x: &Tensor) -> Tensor {
        let (mut shape, axes) = (x.shape.clone(), shuffled(0..4, &mut self.random));
        let factor = (2..6).find(|factor| shape[axes[0]] % factor == 0).unwrap_or(shape[axes[0]]);
        (shape[axes[0]], shape[axes[1]]) = (shape[axes[0]] / factor, shape[axes[1]] * factor);
        let (flat, from, to) = ([x.shape.iter().product()], type_of(&x.shape), type_of(&shape));
        let line =
            self.op(&flat, format!("tensor.collapse_shape {} [[0, 1, 2, 3]] : {from} into {}", x.name, type_of(&flat)));
        self.op(
            &shape,
            format!(
                "tensor.expand_shape {} [[0, 1, 2, 3]] output_shape {shape:?} : {} into {to}",
                line.name,
                type_of(&flat)
            ),
        )
    }

    fn transpose(&mut self, x: &Tensor) -> Tensor {
        let order = shuffled(0..4, &mut self.random);
        let mut shape = [0; 4];
        order.iter().zip(&x.shape).for_each(|(dim, size)| shape[*dim] = *size);
        let start = self.filled(&shape, "%zero");
        self.generic(&[(x, list(order.iter().map(|dim| format!("d{dim}"))))], &start, &[], "%r = arith.negf %a0 : f32")
    }

    fn slice(&mut self, x: &Tensor) -> Tensor {
        let (axis, step) = (self.random.random_range(0..4), self.random.random_range(1..3));
        let (mut offsets, mut shape, mut steps) = ([0; 4], x.shape.clone(), [1; 4]);
        offsets[axis] = self.random.random_range(0..=shape[axis] / 2);
        (shape[axis], steps[axis]) = ((shape[axis] - offsets[axis] - 1) / step + 1, step);
        let types = format!("{} to {}", type_of(&x.shape), type_of(&shape));
        self.op(&shape, format!("tensor.extract_slice {}{offsets:?} {shape:?} {steps:?} : {types}", x.name))
    }

    fn concatenate(&mut self, x: &Tensor) -> Tensor {
        let (axis, other, mut shape) = (self.random.random_range(0..4), self.normalize(x), x.shape.clone());
        let other = self.combine(x, &other);
        shape[axis] *= 2;
        let (part, whole) = (type_of(&x.shape), type_of(&shape));
        self.op(&shape, format!("tensor.concat dim({axis}) {}, {} : ({part}, {part}) -> {whole}", x.name, other.name))
    }

    /// A convolution over a padded tensor, which may also have zeros between its elements.
    fn convolve(&mut self, x: &Tensor) -> Tensor {
        let (mut offsets, mut steps, mut spread) = ([0; 4], [1; 4], x.shape.clone());
        let mut filter = [self.random.random_range(1..5), x.shape[1], 1, 1];
        let (mut shape, dilation) = ([x.shape[0], filter[0], 0, 0], self.random.random_range(1..3));
        for axis in 2..4 {
            (offsets[axis], steps[axis]) = (self.random.random_range(0..3), self.random.random_range(1..4));
            filter[axis] = self.random.random_range(1..4);
            let reach = (filter[axis] - 1) * dilation;
            spread[axis] =
                (offsets[axis] + (x.shape[axis] - 1) * steps[axis] + self.random.random_range(1..4)).max(reach + 1);
            shape[axis] = spread[axis] - reach;
        }
        let (zeros, types) =
            (self.filled(&spread, "%zero"), format!("{} into {}", type_of(&x.shape), type_of(&spread)));
        let input = self.op(
            &spread,
            format!("tensor.insert_slice {} into {}{offsets:?} {:?} {steps:?} : {types}", x.name, zeros.name, x.shape),
        );
        let (weights, start, ty) = (self.argument(&filter), self.filled(&shape, "%one"), type_of(&shape));
        let operands = format!(
            "ins({}, {} : {}, {}) outs({} : {ty})",
            input.name,
            weights.name,
            type_of(&spread),
            type_of(&filter),
            start.name
        );
        self.op(
            &shape,
            format!("linalg.conv_2d_nchw_fchw {{dilations = dense<{dilation}> : vector<2xi64>}} {operands} -> {ty}"),
        )
    }

    fn pool(&mut self, x: &Tensor) -> Tensor {
        let window = [x.shape[2].min(2), x.shape[3].min(self.random.random_range(2..4))];
        let shape = [x.shape[0], x.shape[1], (x.shape[2] - window[0]) / 2 + 1, (x.shape[3] - window[1]) / 2 + 1];
        let (unread, start, ty) = (self.filled(&window, "%zero"), self.filled(&shape, "%zero"), type_of(&shape));
        let operands = format!(
            "ins({}, {} : {}, {}) outs({} : {ty})",
            x.name,
            unread.name,
            type_of(&x.shape),
            type_of(&window),
            start.name
        );
        self.op(&shape, format!("linalg.pooling_nchw_max {{strides = dense<2> : vector<2xi64>}} {operands} -> {ty}"))
    }

    fn step(&mut self, x: &Tensor) -> Tensor {
        let is_small = x.shape.iter().product::<i64>() < 3000;
        match self.random.random_range(0..10) {
            0 | 1 => self.reshape(x),
            2 => self.transpose(x),
            3 => self.slice(x),
            4 if is_small => self.concatenate(x),
            5 if is_small => self.convolve(x),
            6 => self.pool(x),
            7 => {
                let scales = self.argument(&[1, x.shape[1], 1, 1]);
                self.combine(x, &scales)
            }
            _ => self.normalize(x),
        }
    }
}

fn program(seed: u64) -> String {
    let mut program = Program { random: SmallRng::seed_from_u64(seed), arguments: Vec::new(), body: String::new() };
    let shape = [&[1, 4, 6][..], &[1, 3, 4], &[2, 5, 6], &[4, 9, 16]].map(|sizes| pick(&mut program.random, sizes));
    let mut tensors = vec![program.argument(&shape)];
    for _ in 0..program.random.random_range(2..7) {
        tensors.push(program.step(&tensors[tensors.len() - 1]));
    }
    let mut results = vec![tensors.pop().unwrap()];
    if seed.is_multiple_of(3) {
        results.push(pick(&mut program.random, &tensors));
    }
    let (names, types) = (list(results.iter().map(|x| &x.name)), list(results.iter().map(|x| type_of(&x.shape))));
    format!(
        "func.func @f({}) -> ({types}) {{\n%zero = arith.constant 0.0 : f32\n%one = arith.constant 1.0 : f32\n{}return {names} : {types}\n}}\n",
        list(&program.arguments),
        program.body
    )
}

/// `apply` refuses a schedule that changes a result. The parts are far smaller than the tuner would make them.
#[test]
fn the_pass_keeps_the_results_of_random_programs() {
    let mut with_parts = 0;
    for seed in seeds(0..20) {
        let schedule = format!(
            r#"module attributes {{transform.with_named_sequence}} {{
                 transform.named_sequence @__transform_main(%root: !transform.any_op) {{
                   %f = transform.structured.match ops{{["func.func"]}} in %root : (!transform.any_op) -> !transform.any_op
                   %g = transform.apply_registered_pass "sched-canonicalize" with options = {{"part-bytes" = 256, "threads" = {}}} to %f
                     : (!transform.any_op) -> !transform.any_op
                   transform.yield
                 }}
               }}"#,
            1 + seed % 2
        );
        let payload = program(seed);
        let sandbox = Sandbox::with(&[("p.mlir", &payload), ("s.mlir", &schedule)]);
        let ran = sandbox.line("apply s.mlir p.mlir");
        assert!(ran.code == Some(0) && ran.err.is_empty(), "seed {seed}: {}\n{payload}", ran.err);
        with_parts += usize::from(ran.out.contains("sched.parts"));
    }
    assert!(with_parts > 0);
}

#[test]
fn every_candidate_for_a_random_program_is_right() {
    check_all("program", seeds(0..8), program);
}
