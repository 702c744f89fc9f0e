//! The error bounds of `docs/backend.md`, and the `math` ops that are exact.

use crate::support::Sandbox;
use std::f64::consts::FRAC_PI_2;

const COUNT: usize = 1 << 18;
/// How many arguments lie at points where some function is hard to get right.
const HARD_COUNT: usize = 1 << 14;

/// The most lanes that a kernel of these tests takes at once.
const MOST_LANES: usize = 16;

/// Floats of every sign and exponent, a fine grid where the functions bend, and the special values.
fn single_arguments() -> Vec<f32> {
    let special =
        [0.0, f32::INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, 1e-45, 1.0, 88.72283, 88.72284, 103.97, 104.0];
    let spread = (0..COUNT / 2).map(|at| f32::from_bits((at as u32).wrapping_mul(0x9e37_79b1)));
    let grid = (0..COUNT / 4).flat_map(|at| [24.0, 210.0].map(|span| (at as f32 / (COUNT / 4) as f32 - 0.5) * span));
    special.into_iter().flat_map(|value| [value, -value]).chain(spread).chain(grid).take(COUNT).collect()
}

/// The arguments for `f32`, with more digits, and then the same with eight times the range.
fn double_arguments() -> Vec<f64> {
    let special = [f64::MAX, f64::MIN_POSITIVE, 5e-324, 709.78, 709.79, 745.1, 745.2].into_iter().flat_map(|x| [x, -x]);
    let wider = single_arguments().into_iter().map(f64::from).enumerate().map(|(at, x)| match at % 4 {
        1 if at < COUNT / 2 => x.powi(8).copysign(x),
        1 => x * 7.1,
        _ => x * (1.0 + 1e-9),
    });
    special.chain(wider).take(COUNT).collect()
}

/// A number from 0 to 1. Consecutive ones are spread evenly.
fn scattered(at: usize) -> f64 {
    (at as f64 * 0.618_033_988_749_895).fract()
}

/// Numbers beside 1 and beside multiples of π/2, those at which functions overflow, and the special values.
fn hard_arguments() -> impl Iterator<Item = f64> {
    let special = [0.0, f64::INFINITY, 0.5, 1.0, 89.41, 89.42, 710.47, 710.48, 127.999, 128.0, 1023.999, 1024.0];
    let others = (0..).map(|at| match at % 4 {
        0 => 1.0 + (-54.0 * scattered(at)).exp2(),
        1 => 1.0 - (-54.0 * scattered(at)).exp2(),
        2 => (32.0 * scattered(at)).exp2().round() * FRAC_PI_2,
        _ => scattered(at),
    });
    special.into_iter().chain(others).flat_map(|x| [x, -x]).take(HARD_COUNT)
}

/// An element type, as the tests need it.
trait Number: bytemuck::Pod + npyz::AutoSerialize {
    const NAME: &str;
}

impl Number for i32 {
    const NAME: &str = "i32";
}

impl Number for f32 {
    const NAME: &str = "f32";
}

impl Number for f64 {
    const NAME: &str = "f64";
}

trait Float: Number + Into<f64> {
    /// The position of its bound in [`Function::most_ulps`].
    const COLUMN: usize;
    /// The base-2 logarithm of a number that is just too small for it.
    const RANGE: f64;
    fn arguments() -> Vec<Self>;
    fn round(value: f64) -> Self;
    /// The distance to the next number further from zero.
    fn ulp(self) -> f64;
}

impl Float for f32 {
    const COLUMN: usize = 0;
    const RANGE: f64 = 155.0;
    fn arguments() -> Vec<f32> {
        single_arguments().into_iter().chain(hard_arguments().map(|x| x as f32)).collect()
    }
    fn round(value: f64) -> f32 {
        value as f32
    }
    fn ulp(self) -> f64 {
        f64::from(self.abs().next_up() - self.abs())
    }
}

impl Float for f64 {
    const COLUMN: usize = 1;
    const RANGE: f64 = 1080.0;
    fn arguments() -> Vec<f64> {
        double_arguments().into_iter().chain(hard_arguments()).collect()
    }
    fn round(value: f64) -> f64 {
        value
    }
    fn ulp(self) -> f64 {
        self.abs().next_up() - self.abs()
    }
}

/// The arguments of a function of `x` and `y`.
struct Operands<T> {
    xs: Vec<T>,
    ys: Vec<T>,
}

impl<T: Float> Operands<T> {
    /// Every `step`th argument, and all pairs of special values. Most `y` give a power that is in range.
    fn every(step: usize) -> Operands<T> {
        let mut xs: Vec<T> = T::arguments().into_iter().step_by(step).collect();
        let partner = |(at, x): (usize, &T)| {
            let in_range = (2.0 * scattered(at) - 1.0) * T::RANGE / (*x).into().abs().log2();
            match at % 5 {
                0 | 1 => T::round(in_range),
                2 => T::round(in_range.round()),
                3 => T::round(8.0 * scattered(at) - 4.0),
                _ => xs[at * 7919 % xs.len()],
            }
        };
        let mut ys: Vec<T> = xs.iter().enumerate().map(partner).collect();
        let sizes = [0.0, 1e-45, 0.5, 1.0, 2.0, 2.5, 3.0, 8_388_609.0, 3e38, f64::INFINITY, f64::NAN];
        let special: Vec<T> = sizes.into_iter().flat_map(|size| [size, -size]).map(T::round).collect();
        for x in &special {
            xs.extend(vec![*x; special.len()]);
            ys.extend(&special);
        }
        let count = xs.len().next_multiple_of(MOST_LANES);
        xs.resize(count, special[0]);
        ys.resize(count, special[0]);
        Operands { xs, ys }
    }
}

/// A folder that holds the operands of kernels.
struct Bench<T> {
    sandbox: Sandbox,
    operands: Operands<T>,
}

impl<T: Number> Bench<T> {
    fn new(operands: Operands<T>) -> Bench<T> {
        let sandbox = Sandbox::new();
        sandbox.save("x.npy", &[operands.xs.len() as u64], &operands.xs);
        sandbox.save("y.npy", &[operands.ys.len() as u64], &operands.ys);
        Bench { sandbox, operands }
    }

    /// Runs one kernel that evaluates all `bodies`, and gives the results of each.
    fn run(&self, bodies: &[&str], lanes: usize, options: &str) -> Vec<Vec<T>> {
        let count = self.operands.xs.len();
        self.sandbox.write("p.mlir", payload(bodies, T::NAME, count, lanes));
        let files: Vec<_> = (0..bodies.len()).map(|at| format!("{at}.npy")).collect();
        self.sandbox.line(&format!("run p.mlir {options}--input x.npy y.npy --output {}", files.join(" "))).succeeds();
        // The elements are the end of the file. Copying them at once is far quicker than parsing it.
        let load = |file: &String| {
            let bytes = std::fs::read(self.sandbox.path(file)).unwrap();
            let mut results = self.operands.xs.clone();
            bytemuck::cast_slice_mut(&mut results).copy_from_slice(&bytes[bytes.len() - count * size_of::<T>()..]);
            results
        };
        files.iter().map(load).collect()
    }
}

/// A function with one result for each body. A body computes `$r` from `%x` and `%y`, and starts its own names with `$`.
/// The vector types are `!v` for those, `!n` for `i32` and `!b` for `i1`.
fn payload(bodies: &[&str], ty: &str, count: usize, lanes: usize) -> String {
    let list = |item: &str| Vec::from_iter((0..bodies.len()).map(|at| item.replace('@', &at.to_string()))).join(", ");
    let step = |(at, body): (usize, &&str)| {
        let body = body.replace('$', &format!("%f{at}_"));
        format!("{body}\n%next{at} = vector.transfer_write %f{at}_r, %so_far{at}[%at] : !v, !t\n")
    };
    let steps: String = bodies.iter().enumerate().map(step).collect();
    let (types, starts, nexts, results) = (list("!t"), list("%so_far@ = %xs"), list("%next@"), list("%all#@"));
    let result_count = bodies.len();
    format!(
        "!t = tensor<{count}x{ty}>  !v = vector<{lanes}x{ty}>  !n = vector<{lanes}xi32>  !b = vector<{lanes}xi1>
         func.func @f(%xs: !t, %ys: !t) -> ({types}) {{
           %c0 = arith.constant 0 : index  %step = arith.constant {lanes} : index  %end = arith.constant {count} : index
           %pad = ub.poison : {ty}
           %all:{result_count} = scf.for %at = %c0 to %end step %step iter_args({starts}) -> ({types}) {{
             %x = vector.transfer_read %xs[%at], %pad : !t, !v
             %y = vector.transfer_read %ys[%at], %pad : !t, !v
             {steps}
             scf.yield {nexts} : {types}
           }}
           return {results} : {types}
         }}"
    )
}

/// A body for [`payload`], with what it should give.
struct Function {
    body: String,
    exact: Box<dyn Fn(f64, f64) -> f64>,
    /// The bounds in `f32` and in `f64`.
    most_ulps: [f64; 2],
}

fn function(body: impl Into<String>, exact: impl Fn(f64, f64) -> f64 + 'static, most_ulps: [f64; 2]) -> Function {
    Function { body: body.into(), exact: Box::new(exact), most_ulps }
}

fn unary(name: &str, exact: fn(f64) -> f64, most_ulps: [f64; 2]) -> Function {
    function(format!("$r = math.{name} %x : !v"), move |x, _| exact(x), most_ulps)
}

/// The error of `found` in ulps. It is infinite if a special value is not met exactly.
fn error<T: Float>(found: f64, wanted: f64, has_special_operand: bool) -> f64 {
    let nearest = T::round(wanted);
    let rounded: f64 = nearest.into();
    let is_right = if rounded.is_nan() || found.is_nan() {
        rounded.is_nan() && found.is_nan()
    } else if rounded.is_infinite() || found.is_infinite() || has_special_operand || (rounded == 0.0 && found == 0.0) {
        found.to_bits() == rounded.to_bits()
    } else {
        return (found - wanted).abs() / nearest.ulp();
    };
    if is_right { 0.0 } else { f64::INFINITY }
}

/// Holds the functions to their bounds in both types, on all arguments.
fn check(functions: &[Function]) {
    check_on(functions, 1, "");
}

/// The same on every `step`th argument, with further options of `sched run`.
fn check_on(functions: &[Function], step: usize, options: &str) {
    let faults = [faults::<f32>(functions, step, options), faults::<f64>(functions, step, options)].concat();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Describes the worst result of each function that exceeds its bound.
fn faults<T: Float>(functions: &[Function], step: usize, options: &str) -> Vec<String> {
    let bench = Bench::new(Operands::<T>::every(step));
    let Operands { xs, ys } = &bench.operands;
    let bodies: Vec<_> = functions.iter().map(|function| function.body.as_str()).collect();
    let (mut faults, mut checked) = (Vec::new(), vec![Vec::new(); functions.len()]);
    // Full registers may get other instructions than short ones and scalars.
    for lanes in [64 / size_of::<T>(), 4, 1] {
        for ((function, results), checked) in functions.iter().zip(bench.run(&bodies, lanes, options)).zip(&mut checked)
        {
            if bytemuck::cast_slice::<T, u8>(&results) == bytemuck::cast_slice::<T, u8>(checked) {
                continue;
            }
            let Function { body, exact, most_ulps } = function;
            let uses_y = body.contains("%y");
            let (mut worst, mut fault) = (most_ulps[T::COLUMN], None);
            for at in 0..xs.len() {
                let (x, y, found): (f64, f64, f64) = (xs[at].into(), ys[at].into(), results[at].into());
                let has_special_operand = x == 0.0 || x.is_infinite() || (uses_y && (y == 0.0 || y.is_infinite()));
                let wanted = exact(x, y);
                let ulps = error::<T>(found, wanted, has_special_operand);
                if ulps > worst {
                    worst = ulps;
                    let place = format!("`{body}` of {x:e}, {y:e} in {lanes} lanes of {}", T::NAME);
                    fault = Some(format!("{place} is {wanted:e}, not {found:e}: {ulps:.2} ulp"));
                }
            }
            faults.extend(fault);
            *checked = results;
        }
    }
    faults
}

fn exponentials_and_logarithms() -> Vec<Function> {
    vec![
        unary("exp", f64::exp, [3.0, 2.0]),
        unary("exp2", f64::exp2, [2.0, 2.0]),
        unary("expm1", f64::exp_m1, [2.0, 2.0]),
        unary("log", f64::ln, [2.0, 2.0]),
        unary("log2", f64::log2, [3.0, 3.0]),
        unary("log10", f64::log10, [3.0, 3.0]),
        unary("log1p", f64::ln_1p, [2.0, 2.0]),
    ]
}

fn hyperbolic_functions() -> Vec<Function> {
    vec![
        unary("sinh", f64::sinh, [3.0, 3.0]),
        unary("cosh", f64::cosh, [3.0, 3.0]),
        unary("tanh", f64::tanh, [6.0, 6.0]),
        unary("asinh", libm::asinh, [3.0, 3.0]),
        unary("acosh", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }, [3.0, 3.0]),
        unary("atanh", libm::atanh, [3.0, 3.0]),
    ]
}

fn trigonometric_functions() -> Vec<Function> {
    vec![
        unary("sin", f64::sin, [2.0, 2.0]),
        unary("cos", f64::cos, [2.0, 2.0]),
        unary("tan", f64::tan, [4.0, 4.0]),
        unary("asin", f64::asin, [3.0, 3.0]),
        unary("acos", f64::acos, [2.0, 2.0]),
        unary("atan", f64::atan, [2.0, 2.0]),
        function("$r = math.atan2 %x, %y : !v", f64::atan2, [3.0, 3.0]),
    ]
}

fn error_functions_roots_and_powers() -> Vec<Function> {
    vec![
        unary("erf", libm::erf, [6.0, 2.0]),
        unary("erfc", libm::erfc, [4.0, 5.0]),
        unary("rsqrt", |x| x.sqrt().recip(), [2.0, 2.0]),
        unary("cbrt", f64::cbrt, [1.0, 1.0]),
        function("$r = math.powf %x, %y : !v", f64::powf, [2.0, 2.0]),
        fpowi(),
    ]
}

/// `x` to the whole part of `y`, or to 7 if that is no `i32`.
fn fpowi() -> Function {
    let body = "$size = math.absf %y : !v  $limit = arith.constant dense<2.0e9> : !v
        $fits = arith.cmpf olt, $size, $limit : !v  $seven = arith.constant dense<7.0> : !v
        $power = arith.select $fits, %y, $seven : !b, !v  $n = arith.fptosi $power : !v to !n
        $r = math.fpowi %x, $n : !v, !n";
    function(body, |x, y| x.powf(if y.abs() < 2e9 { y.trunc() } else { 7.0 }), [2.0, 2.0])
}

#[test]
fn exponentials_and_logarithms_keep_their_bounds() {
    check(&exponentials_and_logarithms());
}

#[test]
fn hyperbolic_functions_keep_their_bounds() {
    check(&hyperbolic_functions());
}

#[test]
fn trigonometric_functions_keep_their_bounds() {
    check(&trigonometric_functions());
}

#[test]
fn error_functions_roots_and_powers_keep_their_bounds() {
    check(&error_functions_roots_and_powers());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_bounds_hold_without_fused_multiply_adds() {
    let families =
        [exponentials_and_logarithms, hyperbolic_functions, trigonometric_functions, error_functions_roots_and_powers];
    check_on(&Vec::from_iter(families.into_iter().flat_map(|family| family())), 17, "--cpu x86-64-v2 ");
}

#[test]
fn powers_with_constant_exponents_keep_their_bound() {
    let powf = |exponent: f64| {
        let body = format!("$e = arith.constant dense<{exponent:?}> : !v  $r = math.powf %x, $e : !v");
        function(body, move |x, _| x.powf(exponent), [3.0, 3.0])
    };
    let fpowi = |exponent: i32| {
        let body = format!("$e = arith.constant dense<{exponent}> : !n  $r = math.fpowi %x, $e : !v, !n");
        function(body, move |x, _| x.powf(exponent.into()), [3.0, 3.0])
    };
    let powfs = [0.0, 1.0, 2.0, 3.0, 4.0, 11.0, -1.0, -2.0, -3.0, 0.5, -0.5, 1.5, 0.75].map(powf);
    check_on(&Vec::from_iter(powfs.into_iter().chain([3, -2, -25].map(fpowi))), 7, "");
}

#[test]
fn strict_numerics_stay_accurate_where_a_naive_form_is_not() {
    let functions = [unary("expm1", f64::exp_m1, [1.0, 1.0]), unary("log1p", f64::ln_1p, [1.0, 1.0]), fpowi()];
    check_on(&functions, 1, "--numerics strict ");
}

/// The ops that round, classify and clamp.
fn exact_functions() -> Vec<Function> {
    let class = |name: &str, holds: fn(f64) -> bool| {
        let body = format!("$holds = math.{name} %x : !v  $r = arith.uitofp $holds : !b to !v");
        function(body, move |x, _| f64::from(holds(x)), [0.0; 2])
    };
    let clamp = "$low = arith.constant dense<-1.0> : !v  $high = arith.constant dense<2.0> : !v
        $r = math.clampf %x to [$low, $high] : !v";
    vec![
        unary("floor", f64::floor, [0.0; 2]),
        unary("ceil", f64::ceil, [0.0; 2]),
        unary("trunc", f64::trunc, [0.0; 2]),
        unary("round", f64::round, [0.0; 2]),
        unary("roundeven", f64::round_ties_even, [0.0; 2]),
        class("isnan", f64::is_nan),
        class("isinf", f64::is_infinite),
        class("isfinite", f64::is_finite),
        function(clamp, |x, _| x.clamp(-1.0, 2.0), [0.0; 2]),
    ]
}

#[test]
fn rounding_classifying_and_clamping_are_exact() {
    check_on(&exact_functions(), 7, "");
}

const IS_NORMAL: &str = "$holds = math.isnormal %x : !v  $r = arith.uitofp $holds : !b to !v";

#[test]
fn subnormal_numbers_are_not_normal() {
    let bench = Bench::new(Operands::<f32>::every(97));
    let wanted: Vec<f32> = bench.operands.xs.iter().map(|x| x.is_normal().into()).collect();
    assert_eq!(bench.run(&[IS_NORMAL], MOST_LANES, "")[0], wanted);
}

#[test]
fn sincos_gives_the_sine_and_the_cosine() {
    let sine = function("$r, $cos = math.sincos %x : !v", |x, _| x.sin(), [2.0, 2.0]);
    let cosine = function("$sin, $r = math.sincos %x : !v", |x, _| x.cos(), [2.0, 2.0]);
    check_on(&[sine, cosine], 17, "");
}

#[test]
fn narrow_floats_are_computed_in_f32() {
    // These numbers have so few digits that both narrow types hold them.
    let xs: Vec<f32> = (1..=64).map(|step| step as f32 / 16.0).collect();
    let bench = Bench::new(Operands { xs: xs.clone(), ys: xs.clone() });
    for (ty, epsilon) in [("f16", 1.0 / 1024.0), ("bf16", 1.0 / 128.0)] {
        let narrow = format!("vector<4x{ty}>");
        let in_narrow = |op: &str| {
            format!(
                "$x = arith.truncf %x : !v to {narrow}  $three = arith.constant dense<3.0> : {narrow}
                 {op} : {narrow}  $r = arith.extf $y : {narrow} to !v"
            )
        };
        let bodies = ["$y, $cos = math.sincos $x", "$y = math.powf $x, $three", "$y = math.powf $x, $x"].map(in_narrow);
        let exact: [fn(f32) -> f32; 3] = [f32::sin, |x| x.powi(3), |x| x.powf(x)];
        for options in ["", "--numerics strict "] {
            for (results, exact) in bench.run(&bodies.each_ref().map(String::as_str), 4, options).iter().zip(exact) {
                for (x, found) in xs.iter().zip(results) {
                    assert!((found - exact(*x)).abs() <= epsilon * exact(*x).abs(), "{found} at {x} in {ty}");
                }
            }
        }
    }
}

#[test]
fn integer_powers_are_exact() {
    let power = |base: i32, exponent: i32| match base {
        _ if exponent >= 0 => base.wrapping_pow(exponent as u32),
        1 | -1 => base.pow(exponent as u32 % 2),
        _ => 0,
    };
    let numbers = [i32::MIN, -77, -3, -2, -1, 0, 1, 2, 3, 4, 5, 13, 31, 32, 1_000_001, i32::MAX];
    let (xs, ys) = numbers.iter().flat_map(|exponent| numbers.map(|base| (base, *exponent))).unzip();
    let bench = Bench::new(Operands { xs, ys });
    let Operands { xs, ys } = &bench.operands;
    let constants = [0, 1, 13, -3];
    let with_constant = |exponent| format!("$e = arith.constant dense<{exponent}> : !v  $r = math.ipowi %x, $e : !v");
    let constant_bodies = constants.map(with_constant);
    // In the second body, the exponents differ between lanes.
    let mut bodies = vec!["$r = math.ipowi %x, %y : !v", "$r = math.ipowi %y, %x : !v"];
    bodies.extend(constant_bodies.iter().map(String::as_str));

    let powers =
        |bases: &[i32], exponents: &[i32]| Vec::from_iter(bases.iter().zip(exponents).map(|(x, n)| power(*x, *n)));
    let mut wanted = vec![powers(xs, ys), powers(ys, xs)];
    wanted.extend(constants.map(|exponent| powers(xs, &vec![exponent; xs.len()])));
    for (lanes, options) in [(MOST_LANES, ""), (1, ""), (4, "--numerics strict ")] {
        assert_eq!(bench.run(&bodies, lanes, options), wanted, "in {lanes} lanes");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_huge_angles_call_the_c_library() {
    let families = [
        exponentials_and_logarithms,
        hyperbolic_functions,
        trigonometric_functions,
        error_functions_roots_and_powers,
        exact_functions,
    ];
    let functions: Vec<_> = families.into_iter().flat_map(|family| family()).collect();
    let bodies: Vec<_> = functions.iter().map(|function| function.body.as_str()).chain([IS_NORMAL]).collect();
    for (ty, suffix) in [("f32", "f"), ("f64", "")] {
        let sandbox = Sandbox::with(&[("p.mlir", &payload(&bodies, ty, 64, 8))]);
        sandbox.line("export p.mlir --cpu x86-64-v3 --format object -o k.o").succeeds();
        let symbols = sandbox.shell("nm --undefined-only --format=just-symbols k.o").succeeds();
        let is_of_runtime = |symbol: &&str| {
            symbol.starts_with("pthread_") || ["malloc", "aligned_alloc", "free", "memcpy"].contains(symbol)
        };
        let called: Vec<_> = symbols.lines().filter(|symbol| !is_of_runtime(symbol)).collect();
        assert_eq!(called, ["cos", "sin", "tan"].map(|name| format!("{name}{suffix}")));
    }
}
