use crate::arrays::linear_relu;
use crate::support::{Sandbox, mlir_files, repository};

const COPY: &str = "func.func @copy(%x: tensor<2x3xf32>) -> tensor<2x3xf32> { return %x : tensor<2x3xf32> }";

/// A `.npy` file with this header and data.
fn npy(header: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{header:<117}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()]
        .concat()
        .into_iter()
        .chain(data)
        .collect()
}

#[test]
fn every_lesson_and_stage_gives_the_exact_result() {
    let (sandbox, payload) = (Sandbox::new(), repository("payloads/linear_relu.mlir"));
    let ([x, w, bias], expected) = linear_relu();
    sandbox.save("x.npy", &[64, 128], &x);
    sandbox.save("w.npy", &[128, 256], &w);
    sandbox.save("bias.npy", &[256], &bias);
    let (lessons, last) = (mlir_files(repository("schedules")), repository("schedules/07_naive_to_peak.mlir"));
    let stages = ["naive", "fused", "vectorized", "in_registers"].map(|stage| vec![&*last, "--entry-point", stage]);
    for schedule in lessons.iter().map(|lesson| vec![&**lesson]).chain(stages).chain([vec![]]) {
        let files = ["--threads", "3", "--input", "x.npy", "w.npy", "bias.npy", "--output", "y.npy"];
        sandbox.sched(&[&["run", &payload], &schedule[..], &files].concat()).succeeds();
        assert!(sandbox.load::<f32>("y.npy") == (vec![64, 256], expected.clone()), "{schedule:?}");
    }
}

#[test]
fn buffers_scalars_and_several_results_pass_through_files() {
    let sandbox = Sandbox::with(&[(
        "p.mlir",
        "func.func @mixed(%by: i32, %read: memref<3xi32>, %written: memref<3xi32>, %t: tensor<2xi8>) -> (i32, tensor<2xi8>) {
           linalg.add ins(%read, %written : memref<3xi32>, memref<3xi32>) outs(%written : memref<3xi32>)
           %square = arith.muli %by, %by : i32
           %twice = arith.addi %t, %t : tensor<2xi8>
           return %square, %twice : i32, tensor<2xi8>
         }",
    )]);
    sandbox.save("by.npy", &[], &[-7]);
    sandbox.save("v.npy", &[3], &[1, 2, 3]);
    sandbox.save("t.npy", &[2], &[100_i8, -3]);
    sandbox
        .sched(&[
            "run", "p.mlir", "--input", "by.npy", "v.npy", "v.npy", "t.npy", "--output", "a.npy", "b.npy", "c.npy",
        ])
        .succeeds();
    assert_eq!(sandbox.load::<i32>("a.npy"), (vec![3], vec![2, 4, 6]));
    assert_eq!(sandbox.load::<i32>("b.npy"), (vec![], vec![49]));
    assert_eq!(sandbox.load::<i8>("c.npy"), (vec![2], vec![-56, -6]));
}

#[test]
fn column_major_and_big_endian_files_read_as_their_values() {
    let sandbox = Sandbox::with(&[("p.mlir", COPY)]);
    let values = [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let by_column = [0, 3, 1, 4, 2, 5].into_iter().flat_map(|at| values[at].to_le_bytes());
    sandbox.write("column.npy", npy("{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3), }", by_column));
    sandbox.write(
        "big.npy",
        npy("{'descr': '>f4', 'fortran_order': False, 'shape': (2, 3), }", values.map(f32::to_be_bytes).concat()),
    );
    for file in ["column.npy", "big.npy"] {
        sandbox.sched(&["run", "p.mlir", "--input", file, "--output", "y.npy"]).succeeds();
        assert_eq!(sandbox.load::<f32>("y.npy").1, values);
    }
}

#[test]
fn a_file_that_does_not_fit_is_refused_with_the_cause() {
    let sandbox = Sandbox::with(&[("p.mlir", COPY), ("text.npy", "1,2,3")]);
    sandbox.save("double.npy", &[2, 3], &[0.0_f64; 6]);
    sandbox.save("turned.npy", &[3, 2], &[0.0_f32; 6]);
    sandbox.write("cut.npy", npy("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }", [0; 20]));
    let run = |file| sandbox.sched(&["run", "p.mlir", "--input", file, "--output", "y.npy"]);
    run("double.npy").refuses(&["double.npy:1:1", "float64", "2x3xf32", "astype(\"float32\")"]);
    run("turned.npy").refuses(&["[3, 2]", "argument 0 is 2x3xf32"]);
    run("cut.npy").refuses(&["20 bytes"]);
    run("text.npy").refuses(&["not a .npy file"]);
    run("absent.npy").refuses(&["absent.npy:1:1"]);
    sandbox.sched(&["run", "p.mlir", "--output", "y.npy"]).refuses(&["p.mlir:1:1", "--input", "argument 0 (2x3xf32)"]);
    assert!(!sandbox.path("y.npy").exists());
}

#[test]
fn a_kernel_that_crashes_is_an_error_at_its_function() {
    let sandbox = Sandbox::with(&[(
        "p.mlir",
        "// Reads far outside its argument.
         func.func @lookup(%table: tensor<1xi64>, %at: index) -> i64 {
           %found = tensor.extract %table[%at] : tensor<1xi64>
           return %found : i64
         }",
    )]);
    sandbox.save("table.npy", &[1], &[1_i64]);
    sandbox.save("far.npy", &[], &[1_i64 << 50]);
    sandbox
        .sched(&["run", "p.mlir", "--input", "table.npy", "far.npy", "--output", "y.npy"])
        .refuses(&["p.mlir:2:", "crashed"]);
}
