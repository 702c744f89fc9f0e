//! The files of an exported pass.

use super::case::Case;
use super::support;
use super::text::{comment, literal, upper_camel, words};
use super::writer::{Members, PassOption, Writer};
use sched_interpreter::{Names, Template};
use sched_ir::{Builder, Diagnostic, Module, Op, Place, load_dialects, ops};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const PASS_FORM: &str = include_str!("files/Pass.cpp.in");
/// The header and the class of each dialect whose ops a schedule may make.
const DIALECTS: [(&str, &str); 11] = [
    ("Affine/IR/AffineOps.h", "affine::AffineDialect"),
    ("Arith/IR/Arith.h", "arith::ArithDialect"),
    ("Bufferization/IR/Bufferization.h", "bufferization::BufferizationDialect"),
    ("Func/IR/FuncOps.h", "func::FuncDialect"),
    ("Linalg/IR/Linalg.h", "linalg::LinalgDialect"),
    ("Math/IR/Math.h", "math::MathDialect"),
    ("MemRef/IR/MemRef.h", "memref::MemRefDialect"),
    ("SCF/IR/SCF.h", "scf::SCFDialect"),
    ("Tensor/IR/Tensor.h", "tensor::TensorDialect"),
    ("UB/IR/UBOps.h", "ub::UBDialect"),
    ("Vector/IR/VectorOps.h", "vector::VectorDialect"),
];
/// How many ops of each function the test expects.
const CHECKED_OPS: usize = 40;

/// All of an exported pass but its README.
#[derive(Serialize, Deserialize)]
pub struct PassFiles {
    /// The name and the text of each file.
    pub files: Vec<(String, String)>,
    /// What the files and the C++ names begin with.
    pub stem: String,
    /// The name of the pass in a pipeline.
    pub name: String,
    /// The function of each case.
    pub functions: Vec<String>,
    /// The sizes that a user of the pass can change.
    pub options: Vec<PassOption>,
}

/// The name of the pass: `chosen` if it can be one, or else one after the function.
fn pass_name(cases: &[Case], chosen: Option<&str>) -> Result<String, Diagnostic> {
    let Some(name) = chosen else {
        let subject = if let [case] = cases { case.function } else { "winners" };
        return Ok(["schedule"].into_iter().chain(words(subject)).collect::<Vec<_>>().join("-"));
    };
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !is_name || sched_ir::is_registered_pass(name) {
        let why = if is_name {
            "MLIR has a pass of that name"
        } else {
            "it takes letters, digits, `-` and `_`, and begins with a letter"
        };
        let error = Diagnostic::error(
            Place::start_of(cases[0].program.payload.name()),
            format!("{name:?} cannot be the name of a pass: {why}"),
        );
        return Err(error.with_help("choose another with `--name`"));
    }
    Ok(name.to_owned())
}

/// A pass that gives each function with the structure of a case that case's schedule.
pub fn cpp_pass(cases: &[Case], name: Option<&str>) -> Result<PassFiles, Diagnostic> {
    let name = pass_name(cases, name)?;
    let stem = upper_camel(&name);
    let mut members = Members::default();
    let (mut originals, mut entries, mut tests) = (String::new(), String::new(), Vec::new());
    for case in cases {
        let [before, after] = case.payloads()?;
        let (sources, template) = (case.program.sources(), Template::read(case.program, false)?);
        let (_schedules, entry) = case.load_schedule()?;
        let prefix = if cases.len() > 1 { case.function } else { "" };
        let function = Writer::new(&mut members, Names(&sources), &template, prefix).sequence(entry, case.function)?;
        let original = members.identifiers.fresh(&format!("textOf{}", upper_camel(case.function)));
        originals += &original_text(case, &before, &original)?;
        entries += &format!(
            "        {{{}, {original}, [&](const Handle &root) {{ {function}(root); }}}},\n",
            literal(case.function)
        );
        tests.push(format!("{}\n{before}", expectations(case.function_in(&after)?)));
    }
    let functions = members.functions.join("\n");
    let (step_includes, steps) = support::needed_by(&[&functions, PASS_FORM].concat());
    let mut includes: BTreeSet<_> = step_includes.into_iter().map(str::to_owned).collect();
    includes.extend(DIALECTS.map(|(header, _)| format!("#include \"mlir/Dialect/{header}\"")));
    let if_plugin = |text: &str| if members.needs_sched_plugin { text.to_owned() } else { String::new() };
    let fields = [
        ("NAME", name.clone()),
        ("STEM", stem.clone()),
        ("GUARD", stem.to_uppercase()),
        ("INCLUDES", Vec::from_iter(includes).join("\n")),
        ("STEPS", steps),
        ("ORIGINALS", originals),
        ("CASES", entries),
        ("OPTIONS", members.options.iter().map(declaration).collect()),
        ("FUNCTIONS", functions),
        ("SIZES", members.options.iter().map(|option| format!("\n        &{},", option.member)).collect()),
        ("DIALECTS", DIALECTS.map(|(_, dialect)| dialect).join(",\n                    ")),
        ("TESTS", tests.join("\n// -----\n\n")),
        ("FIND_SCHED_PLUGIN", if_plugin(include_str!("files/sched_plugin.cmake"))),
        ("LOAD_SCHED_PLUGIN", if_plugin(r#" --load-pass-plugin="$3""#)),
        ("SCHED_PLUGIN", if_plugin(r#" "${SCHED_PLUGIN}""#)),
    ];
    let forms = [
        (format!("{stem}Pass.cpp"), PASS_FORM),
        (format!("{stem}Pass.h"), include_str!("files/Pass.h.in")),
        ("Plugin.cpp".to_owned(), include_str!("files/Plugin.cpp.in")),
        ("CMakeLists.txt".to_owned(), include_str!("files/CMakeLists.txt.in")),
        ("test.mlir".to_owned(), include_str!("files/test.mlir.in")),
    ];
    let files = forms.map(|(file, form)| (file, fill(form, &fields))).into();
    let functions = cases.iter().map(|case| case.function.to_owned()).collect();
    Ok(PassFiles { files, stem, name, functions, options: members.options })
}

/// A form with each `@FIELD@` filled in. It is read once, so nothing that is filled in is taken for a field.
fn fill(form: &str, fields: &[(&str, String)]) -> String {
    let value = |field: &str| &fields.iter().find(|(known, _)| *known == field).expect("the form names a field").1;
    let mut text = String::new();
    for (position, part) in form.split('@').enumerate() {
        text += if position % 2 == 1 { value(part) } else { part };
    }
    text
}

/// The definition of a C++ array called `identifier`, with the lines of the function that a schedule was made for.
/// The pass compares other functions with that one. Weights play no part in this, so they become empty tensors.
fn original_text(case: &Case, payload: &Module, identifier: &str) -> Result<String, Diagnostic> {
    let copy = payload.clone();
    let function = case.function_in(&copy)?;
    load_dialects(&["tensor"]);
    for constant in function.find_all(ops::ARITH_CONSTANT) {
        let ty = constant.result(0).ty();
        if ty.is_tensor() {
            constant.replace_with(&[Builder::before(constant).value(ops::TENSOR_EMPTY, &[], ty, &[])]);
        }
    }
    let title = comment(&format!("@{} before its schedule, without its weights.", case.function));
    let lines: String = function.print_alone().lines().map(|line| format!("    {},\n", literal(line))).collect();
    Ok(format!("{title}\nconst char *const {identifier}[] = {{\n{lines}}};\n\n"))
}

/// The declaration of an option, as a member of the pass.
fn declaration(PassOption { member, flag, knob, default }: &PassOption) -> String {
    let description = literal(&format!("The schedule's {knob}"));
    format!(
        "  Option<int64_t> {member}{{\n      *this, \"{flag}\", llvm::cl::desc({description}), llvm::cl::init({default})}};\n"
    )
}

/// FileCheck's lines for the loops of a scheduled function and the work in them.
fn expectations(function: Op) -> String {
    let is_telling = |op: &Op| {
        matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL | ops::VECTOR_TRANSFER_WRITE) || op.structure().is_some()
    };
    let ops = function.walk().into_iter().filter(is_telling).take(CHECKED_OPS);
    ops.fold("// CHECK-LABEL: func.func\n".to_owned(), |lines, op| lines + &format!("// CHECK: {}\n", op.name()))
}
