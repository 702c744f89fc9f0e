//! The error bounds of `docs/backend.md`.

use crate::support::Sandbox;

const COUNT: usize = 1 << 18;

/// Floats of every sign and exponent, a fine grid where the functions bend, and the special values.
fn arguments() -> Vec<f32> {
    let special =
        [0.0, f32::INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, 1e-45, 1.0, 88.72283, 88.72284, 103.97, 104.0];
    let spread = (0..COUNT / 2).map(|at| f32::from_bits((at as u32).wrapping_mul(0x9e37_79b1)));
    let grid = (0..COUNT / 4).flat_map(|at| [24.0, 210.0].map(|span| (at as f32 / (COUNT / 4) as f32 - 0.5) * span));
    special.into_iter().flat_map(|value| [value, -value]).chain(spread).chain(grid).take(COUNT).collect()
}

fn check(function: &str, exact: fn(f64) -> f64, most_ulps: f64) {
    let (sandbox, arguments) = (Sandbox::new(), arguments());
    sandbox.save("x.npy", &[COUNT as u64], &arguments);
    // Full registers may get other instructions than short ones and scalars.
    for lanes in [16, 4, 1] {
        let payload = format!(
            "!t = tensor<{COUNT}xf32>
             func.func @f(%x: !t) -> !t {{
               %c0 = arith.constant 0 : index  %step = arith.constant {lanes} : index  %end = arith.constant {COUNT} : index
               %pad = ub.poison : f32
               %y = scf.for %at = %c0 to %end step %step iter_args(%so_far = %x) -> !t {{
                 %in = vector.transfer_read %x[%at], %pad : !t, vector<{lanes}xf32>
                 %out = math.{function} %in : vector<{lanes}xf32>
                 %next = vector.transfer_write %out, %so_far[%at] : vector<{lanes}xf32>, !t
                 scf.yield %next : !t
               }}
               return %y : !t
             }}"
        );
        sandbox.write("p.mlir", payload);
        sandbox.sched(&["run", "p.mlir", "--input", "x.npy", "--output", "y.npy"]).succeeds();
        for (x, found) in arguments.iter().zip(sandbox.load::<f32>("y.npy").1) {
            let wanted = exact(f64::from(*x));
            let rounded = wanted as f32;
            let right = if rounded.is_nan() {
                found.is_nan()
            } else if rounded.is_infinite() || x.is_infinite() || *x == 0.0 {
                found.to_bits() == rounded.to_bits()
            } else {
                (f64::from(found) - wanted).abs() <= most_ulps * f64::from(rounded.abs().next_up() - rounded.abs())
            };
            assert!(right, "{function}({x:e}) is {wanted:e}, not {found:e}, in {lanes} lanes");
        }
    }
}

#[test]
fn exp() {
    check("exp", f64::exp, 3.0);
}

#[test]
fn log() {
    check("log", f64::ln, 2.0);
}

#[test]
fn erf() {
    check("erf", libm::erf, 6.0);
}

#[test]
fn tanh() {
    check("tanh", f64::tanh, 6.0);
}

#[test]
fn functions_that_cancel_near_zero_stay_accurate() {
    check("expm1", f64::exp_m1, 1.0);
    check("log1p", f64::ln_1p, 1.0);
}
