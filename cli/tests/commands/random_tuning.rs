//! Every candidate that the tuner makes must compile and give the right results.

use crate::generics::{contraction, seeds};
use crate::graphs::graph;
use crate::support::{Sandbox, mlir_files, repository};
use rand::prelude::*;

/// Tunes briefly, with settings that follow from the seed. Returns the first failure, and keeps its payload.
fn first_failure(name: &str, payload: &str, seed: u64, dims: &str) -> Option<String> {
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    let (threads, numerics) =
        (["1", "2", "6"][seed as usize % 3], ["default", "fast", "default", "default", "strict"][seed as usize % 5]);
    let cpu = if seed % 4 == 3 && cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "native" };
    let settings = format!("--threads {threads} --numerics {numerics} --cpu {cpu} --seed {seed}{dims}");
    let ran = sandbox.sched(&format!("tune p.mlir --budget 700ms {settings}").split(' ').collect::<Vec<_>>());
    if ran.code == Some(0) {
        sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    }
    let bands = std::fs::read_dir(sandbox.path("results/p"))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let folders = bands.map(|band| format!("p/{}", band.file_name().display())).chain(["p".to_owned()]);
    let trials: Vec<_> = folders.filter(|_| ran.code == Some(0)).flat_map(|folder| sandbox.trials(&folder)).collect();
    let failed =
        trials.iter().find(|trial| !matches!(trial["outcome"].as_str(), Some("timed" | "timed_out" | "duplicate")));
    let why = failed
        .map(|trial| format!("{} {}", trial["reason"], trial["choices"]))
        .or(trials.is_empty().then_some(ran.err))?;
    let kept = format!("{}/{name}_{seed}.mlir", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&kept, payload).unwrap();
    Some(format!("{kept} {settings}: {why}"))
}

pub fn check_all(name: &str, seeds: std::ops::Range<u64>, payload: impl Fn(u64) -> String) {
    let failures: Vec<_> = seeds.filter_map(|seed| first_failure(name, &payload(seed), seed, "")).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_candidate_for_a_random_contraction_is_right() {
    check_all("contraction", seeds(0..30), |seed| contraction(&mut SmallRng::seed_from_u64(seed), false));
}

#[test]
fn every_candidate_for_a_random_graph_is_right() {
    check_all("graph", seeds(0..30), |seed| graph(&mut SmallRng::seed_from_u64(seed)));
}

#[test]
fn every_candidate_for_each_kind_of_kernel_is_right() {
    let kernels = mlir_files(repository("cli/tests/kernels"));
    check_all("kernel", seeds(0..kernels.len() as u64), |seed| {
        std::fs::read_to_string(&kernels[seed as usize % kernels.len()]).unwrap()
    });
}

/// The payload with one size of its first argument dynamic wherever a type has it, and a range for that size.
fn with_dynamic_size(payload: &str, random: &mut SmallRng) -> Option<(String, String)> {
    let aliases = payload.lines().filter_map(|line| line.split_once(" = ")).filter(|(name, _)| name.starts_with('!'));
    let mut text = payload.lines().filter(|line| !line.starts_with('!')).collect::<Vec<_>>().join("\n");
    let mut aliases: Vec<_> = aliases.collect();
    aliases.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    aliases.into_iter().for_each(|(name, ty)| text = text.replace(name, ty));
    let (argument, rest) = text.split_once("func.func")?.1.split_once('(')?.1.split_once(": tensor<")?;
    let (argument, ty) = (argument.to_owned(), rest.split_once('>')?.0.to_owned());
    let sizes: Vec<i64> = ty.split('x').filter_map(|size| size.parse().ok()).collect();
    let (axis, size) = sizes.into_iter().enumerate().filter(|(_, size)| *size > 3).choose(random)?;
    let open = |text: &str| {
        (0..2).fold(text.replace(&format!("<{size}x"), "<?x"), |text, _| text.replace(&format!("x{size}x"), "x?x"))
    };
    let with_sizes = |rest: &str| {
        let count = rest.split_once('>').map_or(0, |(ty, _)| ty.matches('?').count());
        format!("tensor.empty({}){rest}", vec!["%dynamic"; count].join(", "))
    };
    let text = open(&text);
    let mut parts = text.split("tensor.empty()");
    let text: String = parts.next().map(str::to_owned).into_iter().chain(parts.map(with_sizes)).collect();
    let start = text.find("func.func")? + text[text.find("func.func")?..].find("{\n")? + 2;
    let size_of = format!(
        "%axis = arith.constant {axis} : index\n%dynamic = tensor.dim {argument}, %axis : tensor<{}\n",
        &open(&format!("<{ty}>"))[1..]
    );
    let range = [
        format!("1..{size}"),
        format!("{size}"),
        format!("{}..{}%2", size / 2, 2 * size),
        format!("{size}..{}", size + 20),
    ];
    Some(([&text[..start], &size_of, &text[start..]].concat(), format!(" --dim 0.{axis}={}", range.choose(random)?)))
}

#[test]
fn every_candidate_with_a_dynamic_size_is_right() {
    let (kernels, mut tried) = (mlir_files(repository("cli/tests/kernels")), 0);
    let failure = |seed: u64| {
        let mut random = SmallRng::seed_from_u64(seed);
        let payload = match seed % 3 {
            0 => contraction(&mut random, false),
            1 => graph(&mut random),
            _ => std::fs::read_to_string(&kernels[seed as usize / 3 % kernels.len()]).unwrap(),
        };
        let (payload, dims) = with_dynamic_size(&payload, &mut random)?;
        // Slices, pads and reshapes spell their sizes out, and a size may have stood for several.
        let sandbox = Sandbox::with(&[("p.mlir", &payload)]);
        let export =
            sandbox.sched(&format!("export p.mlir --format object -o k.o{dims}").split(' ').collect::<Vec<_>>());
        let is_unfit = ["no range", "fit each other", "it takes only"].iter().any(|why| export.err.contains(why));
        (sandbox.mlir_opt(&["p.mlir"]).code == Some(0) && !is_unfit).then_some(())?;
        tried += 1;
        first_failure("dynamic", &payload, seed, &dims)
    };
    let failures: Vec<_> = seeds(0..36).filter_map(failure).collect();
    assert!(failures.is_empty() && tried >= 10, "{tried} tried:\n{}", failures.join("\n"));
}
