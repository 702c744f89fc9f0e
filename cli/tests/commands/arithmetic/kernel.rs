//! Puts cases into one payload, exports it, and calls it from C.

use super::numbers::{Number, Type, bytes};
use super::table::Case;
use crate::support::{Ran, Sandbox};

/// The number of results of each case. It is prime, so that every vector size leaves a rest.
pub const LENGTH: usize = 499;

/// Reads each array into memory that ends at a forbidden page, calls the kernel, and writes them all.
const CALLER: &str = r#"
#include "k.h"
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
  enum { COUNT = sizeof sizes / sizeof *sizes, ROOM = 1 << 20 };
  void *arrays[COUNT];
  FILE *in = fopen("in.bin", "rb"), *out = fopen("out.bin", "wb");
  for (int at = 0; at < COUNT; at++) {
    char *start = mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    arrays[at] = start + ROOM - sizes[at];
    if (mprotect(start + ROOM, ROOM, PROT_NONE) || fread(arrays[at], sizes[at], 1, in) != 1) return 1;
  }
  if (f(ARGUMENTS)) return 2;
  for (int at = 0; at < COUNT; at++) fwrite(arrays[at], sizes[at], 1, out);
  return fclose(out);
}
"#;

/// A payload, with the arrays to call it on.
pub struct Kernel<'a> {
    pub sandbox: Sandbox,
    cases: &'a [Case],
    input_bytes: usize,
}

impl Case {
    fn row(&self, at: usize) -> &(Vec<Number>, Vec<Number>) {
        &self.rows[at % self.rows.len()]
    }

    fn result_type(&self) -> Type {
        self.rows[0].1[0].ty
    }

    fn column(&self, operand: usize) -> Vec<Number> {
        (0..LENGTH).map(|at| self.row(at).0[operand]).collect()
    }
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

/// The ops of all cases, with the number of its case after each name.
fn body(cases: &[Case]) -> String {
    let numbered = |(at, case): (usize, &Case)| {
        let name = |rest: &str| {
            let end = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
            format!("%{}{at}{}", &rest[..end], &rest[end..])
        };
        case.text.split('%').skip(1).map(name).collect::<String>() + "\n"
    };
    cases.iter().enumerate().map(numbered).collect()
}

impl<'a> Kernel<'a> {
    /// One elementwise op with a result for each case.
    pub fn elementwise(cases: &'a [Case]) -> Kernel<'a> {
        let (mut names, mut inputs) = (Vec::new(), Vec::new());
        for (at, case) in cases.iter().enumerate() {
            for (operand, name) in (0..case.rows[0].0.len()).zip(["a", "b", "c"]) {
                names.push(format!("{name}{at}"));
                inputs.push(case.column(operand));
            }
        }
        let (count, tensor) = (cases.len(), |ty| format!("tensor<{LENGTH}x{ty}>"));
        let results = list(count, |at| tensor(cases[at].result_type()));
        let empty = |at: usize| format!("%empty{at} = tensor.empty() : {}\n", tensor(cases[at].result_type()));
        let payload = format!(
            "func.func @f({}) -> ({results}) {{
               {} %all:{count} = linalg.generic {{indexing_maps = [{}], iterator_types = [\"parallel\"]}}
                   ins({} : {}) outs({} : {results}) {{
               ^bb0({}, {}):
                 {} linalg.yield {} : {}
               }} -> ({results})
               return {} : {results}
             }}",
            list(names.len(), |at| format!("%in{at}: {}", tensor(inputs[at][0].ty))),
            (0..count).map(empty).collect::<String>(),
            list(names.len() + count, |_| "affine_map<(i) -> (i)>".to_owned()),
            list(names.len(), |at| format!("%in{at}")),
            list(names.len(), |at| tensor(inputs[at][0].ty)),
            list(count, |at| format!("%empty{at}")),
            list(names.len(), |at| format!("%{}: {}", names[at], inputs[at][0].ty)),
            list(count, |at| format!("%old{at}: {}", cases[at].result_type())),
            body(cases),
            list(count, |at| format!("%r{at}")),
            list(count, |at| cases[at].result_type().to_owned()),
            list(count, |at| format!("%all#{at}")),
        );
        Kernel::new(&payload, cases, &inputs)
    }

    /// One reduction with a result for each case. A row's first operand starts `%a`, and the others are its `%b`s.
    /// They lie side by side in memory if the reduction is `along_rows`.
    pub fn reduction(cases: &'a [Case], along_rows: bool) -> Kernel<'a> {
        let (count, terms) = (cases.len(), cases[0].rows[0].0.len() - 1);
        let (shape, loops, kinds) = match along_rows {
            true => (format!("{LENGTH}x{terms}"), "(i, k)", r#""parallel", "reduction""#),
            false => (format!("{terms}x{LENGTH}"), "(k, i)", r#""reduction", "parallel""#),
        };
        let matrix = |case: &Case| match along_rows {
            true => (0..LENGTH).flat_map(|at| case.row(at).0[1..].to_vec()).collect(),
            false => (1..=terms).flat_map(|term| case.column(term)).collect(),
        };
        let inputs: Vec<Vec<_>> = cases.iter().map(matrix).chain(cases.iter().map(|case| case.column(0))).collect();
        let tensor = |at: usize| match at < count {
            true => format!("tensor<{shape}x{}>", inputs[at][0].ty),
            false => format!("tensor<{LENGTH}x{}>", inputs[at][0].ty),
        };
        let results = list(count, |at| tensor(count + at));
        let payload = format!(
            "func.func @f({}) -> ({results}) {{
               %all:{count} = linalg.generic {{indexing_maps = [{}], iterator_types = [{kinds}]}}
                   ins({} : {}) outs({} : {results}) {{
               ^bb0({}):
                 {} linalg.yield {} : {}
               }} -> ({results})
               return {} : {results}
             }}",
            list(2 * count, |at| format!("%in{at}: {}", tensor(at))),
            list(2 * count, |at| format!("affine_map<{loops} -> {}>", if at < count { loops } else { "(i)" })),
            list(count, |at| format!("%in{at}")),
            list(count, tensor),
            list(count, |at| format!("%in{}", count + at)),
            list(2 * count, |at| format!("%{}{}: {}", ["b", "a"][at / count], at % count, inputs[at][0].ty)),
            body(cases),
            list(count, |at| format!("%r{at}")),
            list(count, |at| cases[at].result_type().to_owned()),
            list(count, |at| format!("%all#{at}")),
        );
        Kernel::new(&payload, cases, &inputs)
    }

    fn new(payload: &str, cases: &'a [Case], inputs: &[Vec<Number>]) -> Kernel<'a> {
        assert!(cases.iter().all(|case| case.rows.len() <= LENGTH));
        let encode = |number: &Number| number.bits.to_le_bytes().into_iter().take(bytes(number.ty));
        let mut arrays: Vec<Vec<u8>> = inputs.iter().map(|input| input.iter().flat_map(encode).collect()).collect();
        let input_bytes = arrays.iter().map(Vec::len).sum();
        arrays.extend(cases.iter().map(|case| vec![0x5a; LENGTH * bytes(case.result_type())]));
        let sizes = list(arrays.len(), |at| arrays[at].len().to_string());
        let caller = CALLER.replace("ARGUMENTS", &list(arrays.len(), |at| format!("arrays[{at}]")));
        let caller = format!("static const int sizes[] = {{{sizes}}};{caller}");
        let sandbox = Sandbox::with(&[("p.mlir", payload), ("main.c", &caller)]);
        sandbox.write("in.bin", arrays.concat());
        Kernel { sandbox, cases, input_bytes }
    }

    /// Checks the tuner's first choice, which must be vectorized.
    pub fn check_tuned(&self, flags: &[&str]) {
        self.sandbox
            .sched(&[&["tune", "p.mlir", "--budget", "0", "--threads", "1", "--out", "tuned"], flags].concat())
            .succeeds();
        self.check(&["tuned/p/best.mlir", "p.mlir"], &format!("tuned with {flags:?}"));
        let schedule = self.sandbox.read("tuned/p/best.mlir");
        assert!(schedule.contains("vector"), "{schedule}");
        std::fs::remove_dir_all(self.sandbox.path("tuned")).unwrap();
    }

    /// Checks a schedule of these steps, which start from `%op`.
    pub fn check_scheduled(&self, steps: &str, flags: &[&str]) {
        let schedule = format!(
            r#"!op = !transform.any_op
            module attributes {{transform.with_named_sequence}} {{
              transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
                %op = transform.structured.match ops{{["linalg.generic"]}} in %root : (!op) -> !op
                {steps}
                transform.yield
              }}
            }}"#
        );
        self.sandbox.write("s.mlir", schedule);
        self.check(&[&["s.mlir", "p.mlir"], flags].concat(), &format!("with {flags:?} under\n{steps}"));
    }

    fn check(&self, arguments: &[&str], how: &str) {
        let sandbox = &self.sandbox;
        let run = |mut command: std::process::Command| {
            let ran = Ran::from(command.env("OMP_WAIT_POLICY", "passive").output().unwrap());
            assert_eq!(ran.code, Some(0), "{:?} fails, {how}\n{}", command.get_program(), ran.err);
        };
        run(sandbox.sched_command(&[&["export", "--format", "shared-lib", "-o", "k.so"], arguments].concat()));
        if !sandbox.path("main").exists() {
            run(sandbox.command("cc", &["main.c", "./k.so", "-o", "main"]));
        }
        run(sandbox.command(sandbox.path("main"), &[]));
        let mut written = std::fs::read(sandbox.path("out.bin")).unwrap().into_iter().skip(self.input_bytes);
        let first_fault = |case: &Case| {
            let ty = case.result_type();
            let mut next = || (0..bytes(ty)).map(|byte| u64::from(written.next().unwrap()) << (8 * byte)).sum();
            let results: Vec<_> = (0..LENGTH).map(|_| Number { ty, bits: next() }).collect();
            results.into_iter().enumerate().find_map(|(at, found)| {
                let (operands, right) = case.row(at);
                let agrees = right.iter().any(|right| *right == found || right.is_nan() && found.is_nan());
                (!agrees).then(|| format!("{}\n  element {at} of {operands:?} is {found:?}, not {right:?}", case.text))
            })
        };
        let faults: Vec<_> = self.cases.iter().filter_map(first_fault).collect();
        assert!(faults.is_empty(), "{how}:\n{}", faults.join("\n"));
    }
}
