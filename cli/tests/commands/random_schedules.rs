//! A random step on a random payload gives the right result or a located refusal. What the static checks call
//! legal must never fail the run check.

use crate::generics::{contraction, pick, seeds, shuffled};
use crate::support::Sandbox;
use rand::prelude::*;
use serde_json::Value;

/// One named op on arguments.
fn named_op(random: &mut SmallRng) -> String {
    let [a, b, c, window] = [&[1, 4, 6][..], &[4, 5, 8], &[1, 3, 4], &[1, 2, 3]].map(|sizes| pick(random, sizes));
    let (stride, dilation) = (pick(random, &[1, 1, 2, 3]), pick(random, &[1, 1, 2]));
    let reach = |size: i64| (size - 1) * stride + (window - 1) * dilation + 1;
    let sliding = |rank| {
        format!(
            "{{strides = dense<{stride}> : tensor<{rank}xi64>, dilations = dense<{dilation}> : tensor<{rank}xi64>}}"
        )
    };
    let (narrow, wide) = pick(random, &[("f32", "f32"), ("i8", "i32")]);
    let unsigned = pick(random, &["", "{cast = #linalg.type_fn<cast_unsigned>}"]);
    let pool = pick(random, if wide == "f32" { &["sum", "max", "min"] } else { &["sum", "max", "max_unsigned"] });
    let (op, shapes) = pick(
        random,
        &[
            (format!("matmul {unsigned}"), [vec![a, c], vec![c, b], vec![a, b]]),
            (format!("batch_matmul {unsigned}"), [vec![2, a, c], vec![2, c, b], vec![2, a, b]]),
            ("matvec".to_owned(), [vec![a, b], vec![b], vec![a]]),
            ("conv_1d".to_owned(), [vec![b + window - 1], vec![window], vec![b]]),
            (format!("conv_1d_nwc_wcf {}", sliding(1)), [vec![1, reach(b), c], vec![window, c, a], vec![1, b, a]]),
            (format!("conv_1d_ncw_fcw {}", sliding(1)), [vec![2, c, reach(b)], vec![a, c, window], vec![2, a, b]]),
            (
                format!("depthwise_conv_1d_nwc_wc {}", sliding(1)),
                [vec![1, reach(b), c], vec![window, c], vec![1, b, c]],
            ),
            (format!("pooling_nwc_{pool} {}", sliding(1)), [vec![1, reach(b), c], vec![window], vec![1, b, c]]),
            (
                format!("conv_2d_nhwc_hwcf {}", sliding(2)),
                [vec![1, reach(a), reach(b), c], vec![window, window, c, 2], vec![1, a, b, 2]],
            ),
            (
                format!("conv_2d_nhwc_fhwc {}", sliding(2)),
                [vec![2, reach(a), reach(b), c], vec![3, window, window, c], vec![2, a, b, 3]],
            ),
            (
                format!("conv_2d_nchw_fchw {}", sliding(2)),
                [vec![1, c, reach(a), reach(b)], vec![2, c, window, window], vec![1, 2, a, b]],
            ),
            (
                format!("depthwise_conv_2d_nhwc_hwc {}", sliding(2)),
                [vec![1, reach(a), reach(b), c], vec![window, window, c], vec![1, a, b, c]],
            ),
            (
                format!("pooling_nhwc_{pool} {}", sliding(2)),
                [vec![1, reach(a), reach(b), c], vec![window, window], vec![1, a, b, c]],
            ),
        ],
    );
    let kind = pick(random, &["tensor", "tensor", "tensor", "memref"]);
    let [x, y, z] = [0, 1, 2].map(|at| {
        format!(
            "{kind}<{}{}>",
            shapes[at].iter().map(|size| format!("{size}x")).collect::<String>(),
            if at < 2 { narrow } else { wide }
        )
    });
    let (header, op) = (
        format!("func.func @named(%x: {x}, %y: {y}, %z: {z})"),
        format!("linalg.{op} ins(%x, %y : {x}, {y}) outs(%z : {z})"),
    );
    if kind == "memref" {
        format!("{header} {{\n{op}\nreturn\n}}")
    } else {
        format!("{header} -> {z} {{\n%r = {op} -> {z}\nreturn %r : {z}\n}}")
    }
}

/// Two loop nests that read and write neighbouring elements of two buffers.
fn loop_nests(random: &mut SmallRng) -> String {
    let mut nest = || {
        let [read, written, other] = [(); 3].map(|()| {
            let shift = |random: &mut SmallRng, variable: &str| {
                format!("%{}", pick(random, &[variable, variable, &format!("{variable}_next"), "c1"]))
            };
            format!("%{}[{}, {}] : memref<8x8xf32>", pick(random, &["a", "b"]), shift(random, "i"), shift(random, "j"))
        });
        format!(
            "scf.for %i = %c0 to %c6 step %c1 {{
               %i_next = arith.addi %i, %c1 : index
               scf.for %j = %c0 to %c6 step %c1 {{
                 %j_next = arith.addi %j, %c1 : index
                 %x = memref.load {read}\n%y = memref.load {other}
                 %sum = arith.subf %x, %y : f32
                 memref.store %sum, {written}
               }}
             }}\n"
        )
    };
    let constants = [0, 1, 6].map(|number| format!("%c{number} = arith.constant {number} : index\n")).concat();
    format!("func.func @loops(%a: memref<8x8xf32>, %b: memref<8x8xf32>) {{\n{constants}{}{}return\n}}", nest(), nest())
}

pub fn schedule(steps: &str) -> String {
    format!(
        "!op = !transform.any_op\nmodule attributes {{transform.with_named_sequence}} {{
           transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{\n{steps}\ntransform.yield\n}}\n}}"
    )
}

/// The matches that steps take their targets from.
const KINDS: [&str; 6] = [
    "interface{LinalgOp}",
    r#"ops{["scf.for"]}"#,
    r#"ops{["scf.for", "scf.forall"]}"#,
    r#"ops{["tensor.pad"]}"#,
    r#"ops{["linalg.pack", "linalg.unpack"]}"#,
    r#"ops{["func.func"]}"#,
];

/// For each of [`KINDS`], the first few ops of the payload, each with its name and number of sizes.
pub fn survey(sandbox: &Sandbox) -> Vec<Vec<(String, usize)>> {
    let matches = KINDS
        .iter()
        .enumerate()
        .map(|(at, kind)| format!("%m{at} = transform.structured.match {kind} in %root : (!op) -> !op\n"));
    sandbox.write("survey.mlir", schedule(&matches.collect::<String>()));
    sandbox.sched(&["apply", "survey.mlir", "p.mlir", "--trace-json", "trace"]).succeeds();
    let describe = |op: &Value| {
        let what = op["what"].as_str().unwrap();
        what.split_once(' ').map_or((what.to_owned(), 0), |(name, sizes)| (name.to_owned(), sizes.split('x').count()))
    };
    let found = |line| {
        serde_json::from_str::<Value>(line).unwrap()["made"][0]["payload"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect()
    };
    sandbox.read("trace").lines().map(found).collect()
}

/// Makes `%name` point to one op of a kind, and returns what is known of it.
fn choose(
    name: &str,
    kind: usize,
    ops: &[Vec<(String, usize)>],
    steps: &mut String,
    random: &mut SmallRng,
) -> Option<(String, usize)> {
    let at = *Vec::from_iter(0..ops[kind].len()).choose(random)?;
    *steps += &format!(
        "%all_{name} = transform.structured.match {} in %root : (!op) -> !op
         {}%{name}, %after_{name} = transform.split_handle %all_{name} {{overflow_result = {}, fail_on_payload_too_small = false}} : (!op) -> ({})\n",
        KINDS[kind],
        (0..at).map(|skipped| format!("%{name}{skipped}, ")).collect::<String>(),
        at + 1,
        vec!["!op"; at + 2].join(", "),
    );
    Some(ops[kind][at].clone())
}

/// One step on `%t`, or `None` if the payload has no target for the kind that was drawn.
pub fn random_step(ops: &[Vec<(String, usize)>], random: &mut SmallRng) -> Option<String> {
    let (mut steps, kind) = (String::new(), pick(random, &[0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5]));
    let (name, rank) = choose("t", kind, ops, &mut steps, random)?;
    let mut numbers = |options: &[i64]| (0..rank).map(|_| pick(random, options)).collect::<Vec<_>>();
    let (sizes, multiples, vectors) =
        (numbers(&[0, 0, 1, 2, 3, 4]), numbers(&[1, 1, 3, 4]), numbers(&[2, 4, 6, 8, 8, 8, 8]));
    let (loops, order, dims) =
        (sizes.iter().filter(|size| **size != 0).count(), shuffled(0..rank, random), Vec::from_iter(0..rank));
    let (small, dim) = (random.random_range(2..5), random.random_range(0..rank.max(1)));
    let one_cut: Vec<_> = (0..rank).map(|at| if at == dim { small } else { 0 }).collect();
    let giving = |count: usize, op: String| {
        format!("%r:{count} = transform.{op} : (!op) -> ({})", vec!["!op"; count].join(", "))
    };
    let typed = |op: &str| {
        format!(
            "%typed = transform.cast %t : !op to !transform.op<\"{name}\">\n{}",
            op.replace("!typed", &format!("!transform.op<\"{name}\">"))
        )
    };
    let mut maybe = |text: &str| if random.random_bool(0.4) { text.to_owned() } else { String::new() };
    let patterns = |names: &[&str]| {
        format!(
            "transform.apply_patterns to %t {{\n{}}} : !op",
            names.iter().map(|name| format!("transform.apply_patterns.{name}\n")).collect::<String>()
        )
    };
    let options = match kind {
        0 => vec![
            giving(loops + 1, format!("structured.tile_using_for %t tile_sizes {sizes:?} {}", maybe(&format!("interchange = {order:?}")))),
            giving(loops + 1, format!("structured.fuse %t tile_sizes {sizes:?}")),
            giving(2, format!("structured.tile_using_for %t tile_sizes {one_cut:?}")),
            giving(2, format!("structured.tile_using_forall %t {} {one_cut:?}", if small == 3 { "num_threads" } else { "tile_sizes" })),
            giving(2, format!("structured.fuse %t tile_sizes {sizes:?} {{use_forall}}")),
            giving(4, format!("structured.tile_reduction_using_for %t {} by tile_sizes = {:?}", maybe(&format!("reduction_dims = [{dim}]")), if small == 2 { &sizes } else { &one_cut })),
            giving(4, format!("structured.tile_reduction_using_forall %t {} by {} = {one_cut:?}", maybe(&format!("reduction_dims = [{dim}]")), if small == 3 { "num_threads" } else { "num_threads = [] tile_sizes" })),
            giving(4, format!("structured.split_reduction %t {{split_factor = 2, insert_split_dimension = {dim} {}{}}}", maybe(", inner_parallel"), maybe(", use_scaling_algorithm"))),
            giving(1, format!("structured.split %t after {small} {{dimension = {dim}}}")).replace("(!op) -> (!op)", "!op"),
            giving(3, format!("structured.pad %t {} {{padding_dimensions = {dims:?}, copy_back_op = \"none\" {}}}", maybe(&format!("pad_to_multiple_of {multiples:?}")), maybe(", nofold_flags = [1, 1, 1]"))),
            giving(2, format!("structured.pad_tiling_interface %t to padding_sizes {one_cut:?} pad_to_multiple_of")),
            giving(1, format!("structured.pack %t packed_sizes = {sizes:?}")),
            giving(1, format!("structured.pack_greedily %t matmul_packed_sizes = [2, {small}, 4] matmul_inner_dims_order = [1, 2, 0]")),
            giving(1, format!("structured.promote %t {}", maybe("{use_full_tiles_by_default}"))),
            giving(1, format!("structured.interchange %t iterator_interchange = {order:?}")),
            giving(2, "structured.convert_conv2d_to_img2col %t".to_owned()),
            format!("transform.structured.vectorize %t {} {} : !op", maybe(&format!("vector_sizes {vectors:?}")), maybe("{create_named_contraction}")),
            "transform.structured.vectorize %t : !op".to_owned(),
            format!("%b, %n = transform.structured.bufferize_to_allocation %t {{bufferize_destination_only {}}} : !op", maybe(", emit_dealloc")),
        ]
        .into_iter()
        .chain(["generalize", "specialize", "decompose", "transpose_matmul", "transpose_conv2d", "flatten_elementwise", "scalarize"].map(|op| giving(1, format!("structured.{op} %t"))))
        .collect(),
        1 => vec![
            format!("transform.loop.unroll %t {{factor = {small}}} : !op"),
            format!("transform.loop.unroll_and_jam %t {{factor = {}}} : !op", small.min(3)),
            "transform.loop.hoist_loop_invariant_subsets %t : !op".to_owned(),
            typed(&format!("%r:2 = transform.loop.peel %typed {} : (!typed) -> (!op, !op)", maybe("{peel_front = true}"))),
            typed("%r = transform.loop.coalesce %typed : (!typed) -> !op"),
            typed(&format!("%r = transform.loop.pipeline %typed {{iteration_interval = {}}} : (!typed) -> !op", small - 1)),
        ],
        2 if small > 2 => {
            choose("p", 0, ops, &mut steps, random)?;
            vec!["%r:2 = transform.structured.fuse_into_containing_op %p into %t : (!op, !op) -> (!op, !op)".to_owned()]
        }
        2 => {
            choose("s", 2, ops, &mut steps, random)?;
            vec!["%r = transform.loop.fuse_sibling %t into %s : (!op, !op) -> !op".to_owned()]
        }
        3 => vec![
            giving(1, format!("structured.hoist_pad %t by {} loops {}", small - 1, maybe(&format!(", transpose by {order:?}")))),
            giving(1, "structured.rewrite_in_destination_passing_style %t".to_owned()),
            giving(2, format!("structured.tile_using_for %t tile_sizes {one_cut:?}")),
            format!("transform.structured.vectorize %t vector_sizes {vectors:?} : !op"),
        ],
        4 => vec![
            giving(2, format!("structured.tile_using_for %t tile_sizes [{small}]")),
            "transform.structured.vectorize %t : !op".to_owned(),
            typed(if name == "linalg.pack" {
                r#"%r:3 = transform.structured.lower_pack %typed : (!typed) -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)"#
            } else {
                r#"%r:4 = transform.structured.lower_unpack %typed : (!typed) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)"#
            }),
        ],
        _ => vec![
            patterns(&["canonicalization"]),
            patterns(&["linalg.fold_unit_extent_dims_via_slices"]),
            patterns(&["tensor.fold_tensor_subset_ops", "memref.fold_memref_alias_ops", "vector.lower_masked_transfers"]),
            giving(1, format!("structured.vectorize_children_and_apply_patterns %t {}", maybe("{vectorize_padding}"))),
            giving(1, "structured.hoist_redundant_vector_transfers %t".to_owned()),
        ],
    };
    Some(steps + &pick(random, &options))
}

/// Applies up to a dozen steps, each to what the last one left. Returns how many were applied, or what went wrong.
fn walk(seed: u64) -> Result<usize, String> {
    let mut random = SmallRng::seed_from_u64(seed);
    let payload = match seed % 8 {
        0 => loop_nests(&mut random),
        1..=3 => named_op(&mut random),
        _ => contraction(&mut random, true),
    };
    let (sandbox, mut applied) = (Sandbox::with(&[("p.mlir", &payload)]), 0);
    let mut ops = survey(&sandbox);
    for _ in 0..12 {
        let step = std::iter::repeat_with(|| random_step(&ops, &mut random)).flatten().next().unwrap();
        sandbox.write("s.mlir", schedule(&step));
        let checked = |level| sandbox.sched(&["apply", "s.mlir", "p.mlir", "--checks", level]);
        let first = checked("static");
        let ran = if first.code == Some(0) { checked("run") } else { first };
        if ran.code == Some(0) && !ran.err.contains("no run check") {
            sandbox.write("p.mlir", ran.out);
            (ops, applied) = (survey(&sandbox), applied + 1);
        } else if ran.code != Some(1)
            || !ran.err.contains("s.mlir:")
            || ran.err.contains("panicked")
            || ran.err.contains("changes the result of")
        {
            let kept = format!("{}/step_{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, sandbox.read("p.mlir") + "\n" + &sandbox.read("s.mlir")).unwrap();
            return Err(format!("{kept}: {}", ran.err.lines().next().unwrap_or_default()));
        }
    }
    Ok(applied)
}

#[test]
fn random_steps_are_right_or_refused_by_the_static_checks() {
    let seeds = seeds(0..48);
    let half = |parity| seeds.clone().filter(move |seed| seed / 8 % 2 == parity).map(walk).collect::<Vec<_>>();
    let outcomes = std::thread::scope(|scope| {
        [scope.spawn(|| half(0)), scope.spawn(|| half(1))].map(|thread| thread.join().unwrap())
    })
    .concat();
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.clone().err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(outcomes.iter().flatten().sum::<usize>() > outcomes.len(), "hardly any step applied");
}
