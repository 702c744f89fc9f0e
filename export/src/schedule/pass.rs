//! The files of an exported pass.

use super::body::{Members, PassOption, Writer};
use super::text::{comment, literal, upper_camel, words};
use super::{Case, structure, support};
use sched_interpreter::{Names, Template};
use sched_ir::{Diagnostic, Op, Place, ops};
use serde::{Deserialize, Serialize};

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
    /// Its name in a pass pipeline.
    pub name: String,
    /// The function of each case.
    pub functions: Vec<String>,
    /// The sizes that its user can change.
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
    let (stem, mut members) = (upper_camel(&name), Members::default());
    let (mut structures, mut entries, mut tests) = (String::new(), String::new(), Vec::new());
    for case in cases {
        let [before, after] = case.payloads()?;
        let (sources, template) = (case.program.sources(), Template::read(case.program, false)?);
        let (_schedules, entry) = case.load_schedule()?;
        let prefix = if cases.len() > 1 { case.function } else { "" };
        let function = Writer::new(&mut members, Names(&sources), &template, prefix).sequence(entry, case.function)?;
        let table = members.identifiers.fresh(&format!("structureOf{}", upper_camel(case.function)));
        let lines: String = structure::describe(case.function_in(&before)?)
            .iter()
            .map(|line| format!("    {},\n", literal(line)))
            .collect();
        structures += &format!(
            "{}\nconst char *const {table}[] = {{\n{lines}}};\n\n",
            comment(&format!("@{} before its schedule.", case.function))
        );
        entries += &format!(
            "        {{{}, {table}, [&](const Handle &root) {{ {function}(root); }}}},\n",
            literal(case.function)
        );
        tests.push(format!("{}\n{before}", expectations(case.function_in(&after)?)));
    }
    let option = |PassOption { member, flag, knob, default }: &PassOption| {
        format!(
            "  Option<int64_t> {member}{{\n      *this, \"{flag}\", llvm::cl::desc({}), llvm::cl::init({default})}};\n",
            literal(&format!("The schedule's {knob}"))
        )
    };
    let fields = [
        ("STRUCTURES", structures),
        ("CASES", entries),
        ("OPTIONS", members.options.iter().map(option).collect()),
        ("FUNCTIONS", members.functions.join("\n")),
        ("SIZES", members.options.iter().map(|option| format!("\n        &{},", option.member)).collect()),
        ("DIALECTS", DIALECTS.map(|(_, dialect)| dialect).join(",\n                    ")),
        ("TESTS", tests.join("\n// -----\n\n")),
    ];
    let used: String =
        fields.iter().take(4).map(|(_, text)| &**text).chain([include_str!("files/Pass.cpp.in")]).collect();
    let (includes, steps) = support::needed_by(&used);
    let dialects = DIALECTS.map(|(header, _)| format!("#include \"mlir/Dialect/{header}\""));
    let includes =
        std::collections::BTreeSet::from_iter(includes.into_iter().chain(dialects.iter().map(String::as_str)));
    let more = [
        ("INCLUDES", Vec::from_iter(includes).join("\n")),
        ("STEPS", steps),
        ("NAME", name.to_owned()),
        ("STEM", stem.clone()),
        ("GUARD", stem.to_uppercase()),
    ];
    // One pass over each form, so that nothing which is filled in is taken for a field.
    let fill = |form: &str| {
        let value =
            |field: &str| fields.iter().chain(&more).find(|(known, _)| *known == field).map(|(_, text)| text.clone());
        form.split('@')
            .enumerate()
            .map(|(at, part)| if at % 2 == 1 { value(part).expect("the form names a field") } else { part.to_owned() })
            .collect()
    };
    let files = [
        (format!("{stem}Pass.cpp"), include_str!("files/Pass.cpp.in")),
        (format!("{stem}Pass.h"), include_str!("files/Pass.h.in")),
        ("Plugin.cpp".to_owned(), include_str!("files/Plugin.cpp.in")),
        ("CMakeLists.txt".to_owned(), include_str!("files/CMakeLists.txt.in")),
        ("test.mlir".to_owned(), include_str!("files/test.mlir.in")),
    ];
    let functions = cases.iter().map(|case| case.function.to_owned()).collect();
    Ok(PassFiles {
        files: files.map(|(file, form)| (file, fill(form))).into(),
        stem,
        name,
        functions,
        options: members.options,
    })
}

/// FileCheck's lines for the loops of a scheduled function and the work in them.
fn expectations(function: Op) -> String {
    let is_telling = |op: &Op| {
        matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL | ops::VECTOR_TRANSFER_WRITE) || op.structure().is_some()
    };
    let ops = function.walk().into_iter().filter(is_telling).take(CHECKED_OPS);
    ops.fold("// CHECK-LABEL: func.func\n".to_owned(), |lines, op| lines + &format!("// CHECK: {}\n", op.name()))
}
