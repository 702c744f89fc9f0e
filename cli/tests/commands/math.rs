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

/// A float type, as the tests need it.
trait Float: Copy + Into<f64> + npyz::AutoSerialize + npyz::Deserialize {
    const NAME: &str;
    fn round(value: f64) -> Self;
    /// The distance to the next number further from zero.
    fn ulp(self) -> f64;
}

impl Float for f32 {
    const NAME: &str = "f32";
    fn round(value: f64) -> f32 {
        value as f32
    }
    fn ulp(self) -> f64 {
        f64::from(self.abs().next_up() - self.abs())
    }
}

impl Float for f64 {
    const NAME: &str = "f64";
    fn round(value: f64) -> f64 {
        value
    }
    fn ulp(self) -> f64 {
        self.abs().next_up() - self.abs()
    }
}

/// The arguments for `f32`, with more digits, and then the same with eight times the range.
fn double_arguments() -> Vec<f64> {
    let special = [f64::MAX, f64::MIN_POSITIVE, 5e-324, 709.78, 709.79, 745.1, 745.2].into_iter().flat_map(|x| [x, -x]);
    let wider = arguments().into_iter().map(f64::from).enumerate().map(|(at, x)| match at % 4 {
        1 if at < COUNT / 2 => x.powi(8).copysign(x),
        1 => x * 7.1,
        _ => x * (1.0 + 1e-9),
    });
    special.chain(wider).take(COUNT).collect()
}

fn check(function: &str, exact: fn(f64) -> f64, most_ulps: f64) {
    check_on(&arguments(), function, exact, most_ulps);
}

fn check_on<T: Float>(arguments: &[T], function: &str, exact: fn(f64) -> f64, most_ulps: f64) {
    check_with("default", arguments, function, exact, most_ulps);
}

fn check_with<T: Float>(numerics: &str, arguments: &[T], function: &str, exact: fn(f64) -> f64, most_ulps: f64) {
    let (sandbox, ty) = (Sandbox::new(), T::NAME);
    sandbox.save("x.npy", &[COUNT as u64], arguments);
    // Full registers may get other instructions than short ones and scalars.
    for lanes in [64 / size_of::<T>(), 4, 1] {
        let payload = format!(
            "!t = tensor<{COUNT}x{ty}>
             func.func @f(%x: !t) -> !t {{
               %c0 = arith.constant 0 : index  %step = arith.constant {lanes} : index  %end = arith.constant {COUNT} : index
               %pad = ub.poison : {ty}
               %y = scf.for %at = %c0 to %end step %step iter_args(%so_far = %x) -> !t {{
                 %in = vector.transfer_read %x[%at], %pad : !t, vector<{lanes}x{ty}>
                 %out = math.{function} %in : vector<{lanes}x{ty}>
                 %next = vector.transfer_write %out, %so_far[%at] : vector<{lanes}x{ty}>, !t
                 scf.yield %next : !t
               }}
               return %y : !t
             }}"
        );
        sandbox.write("p.mlir", payload);
        sandbox.sched(&["run", "p.mlir", "--numerics", numerics, "--input", "x.npy", "--output", "y.npy"]).succeeds();
        for (x, found) in arguments.iter().zip(sandbox.load::<T>("y.npy").1) {
            let (x, found): (f64, f64) = ((*x).into(), found.into());
            let (wanted, nearest) = (exact(x), T::round(exact(x)));
            let rounded: f64 = nearest.into();
            let right = if rounded.is_nan() {
                found.is_nan()
            } else if rounded.is_infinite() || x.is_infinite() || x == 0.0 {
                found.to_bits() == rounded.to_bits()
            } else {
                (found - wanted).abs() <= most_ulps * nearest.ulp()
            };
            assert!(right, "{function}({x:e}) is {wanted:e}, not {found:e}, in {lanes} lanes");
        }
    }
}

#[test]
fn exp() {
    check("exp", f64::exp, 3.0);
    check_on(&double_arguments(), "exp", f64::exp, 2.0);
}

#[test]
fn log() {
    check("log", f64::ln, 2.0);
    check_on(&double_arguments(), "log", f64::ln, 2.0);
}

#[test]
fn log1p() {
    check("log1p", f64::ln_1p, 2.0);
    check_on(&double_arguments(), "log1p", f64::ln_1p, 2.0);
}

#[test]
fn log1p_from_the_c_library_stays_accurate_near_zero() {
    check_with("strict", &arguments(), "log1p", f64::ln_1p, 1.0);
}

#[test]
fn erf() {
    check("erf", libm::erf, 6.0);
}

#[test]
fn tanh() {
    check("tanh", f64::tanh, 6.0);
    check_on(&double_arguments(), "tanh", f64::tanh, 6.0);
}

#[test]
fn rsqrt() {
    check("rsqrt", |x| x.sqrt().recip(), 2.0);
}

#[test]
fn functions_that_cancel_near_zero_stay_accurate() {
    check("expm1", f64::exp_m1, 1.0);
}
