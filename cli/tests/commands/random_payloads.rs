//! Every candidate that the tuner makes for a random payload must compile and give the right results.
//!
//! `SCHED_TEST_SEEDS=100..400` runs other seeds.

use crate::support::Sandbox;
use rand::prelude::*;

pub fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let given = std::env::var("SCHED_TEST_SEEDS").ok();
    given
        .as_deref()
        .and_then(|range| range.split_once(".."))
        .map_or(default, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

/// Writes a function one `linalg.generic` at a time. Operands are described by the loops that index them.
struct Writer {
    extents: Vec<i64>,
    arguments: Vec<String>,
    body: String,
    count: usize,
}

#[derive(Clone)]
struct Tensor {
    name: String,
    dims: Vec<usize>,
    element: &'static str,
}

impl Writer {
    fn ty(&self, tensor: &Tensor) -> String {
        format!(
            "tensor<{}{}>",
            tensor.dims.iter().map(|dim| format!("{}x", self.extents[*dim])).collect::<String>(),
            tensor.element
        )
    }

    fn fresh(&mut self, dims: &[usize], element: &'static str) -> Tensor {
        self.count += 1;
        Tensor { name: format!("%v{}", self.count), dims: dims.to_vec(), element }
    }

    fn argument(&mut self, dims: &[usize], element: &'static str) -> Tensor {
        let tensor = self.fresh(dims, element);
        self.arguments.push(format!("{}: {}", tensor.name, self.ty(&tensor)));
        tensor
    }

    fn empty(&mut self, dims: &[usize], element: &'static str) -> Tensor {
        let tensor = self.fresh(dims, element);
        self.body += &format!("{} = tensor.empty() : {}\n", tensor.name, self.ty(&tensor));
        tensor
    }

    /// `code` reads `%in0`, `%in1` and `%out`, and defines `%new`.
    fn generic(&mut self, loops: &[usize], inputs: &[Tensor], output: &Tensor, code: &str) -> Tensor {
        let join = |items: Vec<String>| items.join(", ");
        let named = |dims: &[usize]| join(dims.iter().map(|dim| format!("d{dim}")).collect());
        let maps = inputs
            .iter()
            .chain([output])
            .map(|tensor| format!("affine_map<({}) -> ({})>", named(loops), named(&tensor.dims)));
        let kinds =
            loops.iter().map(|dim| if output.dims.contains(dim) { "\"parallel\"" } else { "\"reduction\"" }.to_owned());
        let (names, types) = inputs.iter().map(|input| (input.name.clone(), self.ty(input))).unzip();
        let ins = if inputs.is_empty() { String::new() } else { format!("ins({} : {})", join(names), join(types)) };
        let scalars: String =
            inputs.iter().enumerate().map(|(at, input)| format!("%in{at}: {}, ", input.element)).collect();
        let (result, ty, element) = (self.fresh(&output.dims, output.element), self.ty(output), output.element);
        self.body += &format!(
            "{} = linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}} {ins} outs({} : {ty}) {{
             ^bb0({scalars}%out: {element}):\n{code}\nlinalg.yield %new : {element}\n}} -> {ty}\n",
            result.name,
            join(maps.collect()),
            join(kinds.collect()),
            output.name,
        );
        result
    }
}

fn shuffled(dims: impl IntoIterator<Item = usize>, random: &mut SmallRng) -> Vec<usize> {
    let mut dims: Vec<_> = dims.into_iter().collect();
    dims.shuffle(random);
    dims
}

/// A contraction of any layout, with or without an initial value and an elementwise epilogue.
fn contraction(random: &mut SmallRng) -> String {
    let (parallel, summed) = (random.random_range(0..=3), random.random_range(1..=2));
    let sizes: &[i64] =
        if parallel + summed > 3 { &[1, 2, 3, 7, 16, 19, 33] } else { &[1, 2, 5, 16, 17, 48, 67, 100, 131] };
    let extents = (0..parallel + summed).map(|_| *sizes.choose(random).unwrap()).collect();
    let mut writer = Writer { extents, arguments: Vec::new(), body: String::new(), count: 0 };
    let (narrow, wide, widen) = *[
        ("f32", "f32", ""),
        ("f32", "f32", ""),
        ("f64", "f64", ""),
        ("i32", "i32", ""),
        ("i8", "i32", "extsi"),
        ("bf16", "f32", "extf"),
    ]
    .choose(random)
    .unwrap();
    let (add, multiply, maximum, one) =
        if wide == "i32" { ("addi", "muli", "maxsi", "1") } else { ("addf", "mulf", "maximumf", "1.0") };
    let owners: Vec<_> = (0..parallel + summed)
        .map(|dim| if dim >= parallel && random.random_bool(0.9) { 2 } else { random.random_range(0..3) })
        .collect();
    let inputs = [0, 1].map(|side| {
        let dims = shuffled((0..owners.len()).filter(|dim| owners[*dim] != 1 - side), random);
        writer.argument(&dims, narrow)
    });
    let kept = shuffled(0..parallel, random);
    let initial = if random.random_bool(0.3) {
        writer.argument(&kept, wide)
    } else {
        let empty = writer.empty(&kept, wide);
        writer.generic(&kept, &[], &empty, &format!("%new = arith.constant {one} : {wide}"))
    };
    let (term, fold) = *[(multiply, add), (multiply, add), (add, maximum)].choose(random).unwrap();
    let code = match widen {
        "" => format!("%term = arith.{term} %in0, %in1 : {wide}"),
        _ => format!(
            "%a = arith.{widen} %in0 : {narrow} to {wide}\n%b = arith.{widen} %in1 : {narrow} to {wide}\n%term = arith.{term} %a, %b : {wide}"
        ),
    } + &format!("\n%new = arith.{fold} %out, %term : {wide}");
    let mut result = writer.generic(&shuffled(0..parallel + summed, random), &inputs, &initial, &code);
    for _ in 0..random.random_range(0..3) {
        let some: Vec<_> = shuffled(0..parallel, random).into_iter().filter(|_| random.random_bool(0.6)).collect();
        let (other, order) = (writer.argument(&some, wide), shuffled(0..parallel, random));
        let empty = writer.empty(if random.random_bool(0.7) { &result.dims } else { &order }, wide);
        result = writer.generic(&order, &[result, other], &empty, &format!("%new = arith.{add} %in0, %in1 : {wide}"));
    }
    let ty = writer.ty(&result);
    format!(
        "func.func @random({}) -> {ty} {{\n{}return {} : {ty}\n}}\n",
        writer.arguments.join(", "),
        writer.body,
        result.name
    )
}

#[test]
fn every_candidate_for_a_random_contraction_is_right() {
    let mut failures = Vec::new();
    for seed in seeds(0..30) {
        let mut random = SmallRng::seed_from_u64(seed);
        let payload = contraction(&mut random);
        let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
        let (threads, numerics) =
            (["1", "2", "6"][seed as usize % 3], if seed % 5 == 0 { "strict" } else { "default" });
        let ran = sandbox.sched(&[
            "tune",
            "p.mlir",
            "--budget",
            "700ms",
            "--threads",
            threads,
            "--numerics",
            numerics,
            "--seed",
            &seed.to_string(),
        ]);
        let trials = if ran.code == Some(0) { sandbox.trials("p") } else { Vec::new() };
        let failed = trials.iter().find(|trial| trial["outcome"] != "timed" && trial["outcome"] != "timed_out");
        if let Some(why) = failed
            .map(|trial| format!("{} {}", trial["reason"], trial["choices"]))
            .or(trials.is_empty().then_some(ran.err))
        {
            let kept = format!("{}/random_{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, payload).unwrap();
            failures.push(format!("{kept} on {threads} threads, {numerics}: {why}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
