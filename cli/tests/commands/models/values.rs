//! What single ops give where their specification is easy to miss. Each expected value is worked out from it.

use super::case::{BOOL, Case, F16, F32, F64, I32, I64, U8, U32, both_ways};
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

const INFINITY: f64 = f64::INFINITY;

#[test]
fn a_remainder_has_the_sign_of_the_divisor_unless_fmod_is_set() {
    for (fmod, expected) in [(0, [4.0, 1.0, -1.0, -4.0, 0.0]), (1, [-1.0, 1.0, -1.0, 1.0, 0.0])] {
        both_ways(|case| {
            let narrow = case.vector(I32, &[-11.0, 11.0, -11.0, 11.0, -10.0]);
            let (wide, divisor) = (case.cast(&narrow, I64), case.vector(I64, &[5.0, 5.0, -5.0, -5.0, 5.0]));
            case.net.node("Mod", &[&wide, &divisor], &[("fmod=", &[fmod])]);
            case.gives(I64, &[5], &expected);
        });
    }
}

#[test]
fn the_least_integer_has_a_remainder_by_minus_one() {
    both_ways(|case| {
        let (least, divisor) = (case.vector(I32, &[i32::MIN.into()]), case.vector(I32, &[-1.0]));
        case.net.op("Mod", &[&least, &divisor]);
        case.gives(I32, &[1], &[0.0]);
    });
}

#[test]
fn an_integer_divisor_of_zero_is_an_error() {
    for (op, ty) in [("Div", I32), ("Mod", U8)] {
        both_ways(|case| {
            let (x, divisor) = (case.vector(ty, &[7.0, 7.0]), case.vector(ty, &[2.0, 0.0]));
            case.net.op(op, &[&x, &divisor]);
            assert_eq!(case.run().code, Some(1));
        });
    }
}

#[test]
fn powers_of_integers_are_exact() {
    both_ways(|case| {
        let base = case.vector(I64, &[3.0, -2.0, 0.0, -1.0, -1.0, 5.0]);
        let exponent = case.vector(I32, &[39.0, 5.0, 0.0, 1001.0, -2.0, -1.0]);
        let power = case.net.op("Pow", &[&base, &exponent]);
        // The last digits of 3^39 are beyond a float.
        let thousand = case.weight(I64, &[], &[1000.0]);
        case.net.node("Mod", &[&power, &thousand], &[("fmod=", &[1])]);
        case.gives(I64, &[6], &[267.0, -32.0, 1.0, -1.0, 1.0, 0.0]);
    });
}

#[test]
fn log_sum_exp_holds_at_both_ends_of_the_range() {
    both_ways(|case| {
        let rows = [500.0, 500.0, -500.0, -500.0, -INFINITY, -INFINITY, INFINITY, 1.0, 0.0, -30.0];
        let (x, axes) = (case.operand(F32, &[5, 2], &rows), case.net.ints(&[1]));
        case.net.op("ReduceLogSumExp", &[&x, &axes]);
        case.gives(F32, &[5, 1], &[500.0 + LN_2, LN_2 - 500.0, -INFINITY, INFINITY, (-30_f64).exp()]);
    });
}

#[test]
fn functions_keep_their_precision_near_zero() {
    let tiny = (-25_f64).exp();
    let table = [
        ("Erf", [1e-7, -1e-20], [1e-7 * FRAC_2_SQRT_PI, -1e-20 * FRAC_2_SQRT_PI]),
        ("Sigmoid", [-25.0, 0.0], [tiny, 0.5]),
        ("Tanh", [1e-9, -40.0], [1e-9, -1.0]),
        ("Softplus", [-25.0, 200.0], [tiny, 200.0]),
        ("Elu", [-1e-9, -200.0], [-1e-9, -1.0]),
        ("LogSoftmax", [0.0, -25.0], [-tiny, -25.0]),
    ];
    for (op, x, expected) in table {
        both_ways(|case| {
            let x = case.vector(F32, &x);
            case.net.op(op, &[&x]);
            case.gives(F32, &[2], &expected);
        });
    }
}

#[test]
fn float16_is_rounded_only_in_results_and_casts() {
    both_ways(|case| {
        let image = case.operand(F16, &[1, 1, 300, 300], &vec![0.75; 90_000]);
        case.net.op("GlobalAveragePool", &[&image]);
        case.gives(F16, &[1, 1, 1, 1], &[0.75]);

        let x = case.vector(F32, &[2049.0, 1e5]);
        let rounded = case.cast(&x, F16);
        case.cast(&rounded, F32);
        case.gives(F32, &[2], &[2048.0, INFINITY]);
    });
}

#[test]
fn a_batch_norm_gives_its_shift_at_a_large_mean() {
    for (ty, mean) in [(F16, 1000.0), (F32, 1e6)] {
        both_ways(|case| {
            let x = case.operand(ty, &[1, 1, 2], &[mean, mean + 4.0]);
            let [scale, shift, mean, variance] = [1.5, 0.125, mean, 1e4].map(|value| case.weight(ty, &[1], &[value]));
            case.net.op("BatchNormalization", &[&x, &scale, &shift, &mean, &variance]);
            case.gives(ty, &[1, 1, 2], &[0.125, 0.185]);
        });
    }
}

#[test]
fn a_constant_of_a_shape_is_float32_zeros_by_default() {
    let mut case = Case::new();
    let x = case.operand(I32, &[1, 2], &[5.0, 6.0]);
    let shape = case.net.op("Shape", &[&x]);
    case.net.op("ConstantOfShape", &[&shape]);
    case.gives(F32, &[1, 2], &[0.0, 0.0]);
}

#[test]
fn unsigned_integers_keep_their_upper_half() {
    both_ways(|case| {
        let (x, listed) = (case.vector(U32, &[4e9, 1.0]), case.weight(U32, &[2], &[]));
        case.net.graph.initializer.last_mut().unwrap().uint64_data = vec![2, 3_500_000_000];
        let larger = case.net.op("Max", &[&x, &listed]);
        case.cast(&larger, F64);
        case.gives(F64, &[2], &[4e9, 3.5e9]);

        let x = case.vector(F32, &[130.0, 255.0]);
        let bytes = case.cast(&x, U8);
        assert!(case.import().succeeds().contains("-> (tensor<2xi8> {sched.unsigned})"));
        case.gives(U8, &[2], &[130.0, 255.0]);
        case.cast(&bytes, I32);
        case.gives(I32, &[2], &[130.0, 255.0]);
    });
}

#[test]
fn a_weight_may_hold_flags() {
    let mut case = Case::new();
    let (flags, x) = (case.weight(BOOL, &[3], &[0.0, 1.0, 1.0]), case.vector(F32, &[1.0, 2.0, 3.0]));
    let other = case.weight(F32, &[], &[9.0]);
    case.net.op("Where", &[&flags, &x, &other]);
    case.gives(F32, &[3], &[9.0, 2.0, 3.0]);
}

#[test]
fn the_ends_of_a_slice_are_clamped() {
    let table: [([i64; 3], &[f64]); 5] = [
        ([-9, -12, -1], &[0.0]),
        ([i64::MAX, i64::MIN, -2], &[4.0, 2.0, 0.0]),
        ([3, -5, -1], &[3.0, 2.0, 1.0]),
        ([-9, i64::MAX, 3], &[0.0, 3.0]),
        ([4, 2, 1], &[]),
    ];
    for ([start, end, step], part) in table {
        both_ways(|case| {
            let (x, last) = (case.vector(F32, &[0.0, 1.0, 2.0, 3.0, 4.0]), case.vector(F32, &[7.0]));
            let [start, end, axis, step] = [start, end, 0, step].map(|number| case.net.ints(&[number]));
            let slice = case.net.op("Slice", &[&x, &start, &end, &axis, &step]);
            case.net.node("Concat", &[&slice, &last], &[("axis=", &[0])]);
            case.gives(F32, &[part.len() as u64 + 1], &[part, &[7.0]].concat());
        });
    }
}

#[test]
fn a_pad_has_four_modes_and_may_crop() {
    let table: [(&str, [i64; 2], &[f64]); 5] = [
        ("wrap", [4, 1], &[3.0, 1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0]),
        ("reflect", [3, 2], &[2.0, 3.0, 2.0, 1.0, 2.0, 3.0, 2.0, 1.0]),
        ("edge", [-1, 2], &[2.0, 3.0, 3.0, 3.0]),
        ("wrap", [-1, 2], &[2.0, 3.0, 2.0, 3.0]),
        ("constant", [2, -2], &[0.0, 0.0, 1.0]),
    ];
    for (mode, pads, expected) in table {
        both_ways(|case| {
            let (x, pads) = (case.vector(F32, &[1.0, 2.0, 3.0]), case.net.ints(&pads));
            case.net.op("Pad", &[&x, &pads]);
            case.with_text("mode", mode);
            case.gives(F32, &[expected.len() as u64], expected);
        });
    }
}

#[test]
fn an_implicit_einsum_sorts_the_letters_of_its_result() {
    let table: [(&str, &[u64], &[f64]); 4] = [
        ("ba", &[2, 2], &[1.0, 3.0, 2.0, 4.0]),
        ("aB", &[2, 2], &[1.0, 3.0, 2.0, 4.0]),
        ("a...", &[2, 2], &[1.0, 3.0, 2.0, 4.0]),
        ("aa", &[], &[5.0]),
    ];
    for (equation, shape, expected) in table {
        both_ways(|case| {
            let x = case.operand(F32, &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
            case.net.op("Einsum", &[&x]);
            case.with_text("equation", equation);
            case.gives(F32, shape, expected);
        });
    }
}

#[test]
fn a_short_mask_hides_the_other_keys_from_opset_24_on() {
    // All scores are equal, so a query gets the mean of the values that it sees. The second sees none.
    for (opset, mean) in [(23, 5.0), (24, 2.0)] {
        both_ways(|case| {
            case.net.opset = opset;
            let (queries, keys) =
                (case.operand(F32, &[1, 1, 2, 1], &[1.0; 2]), case.operand(F32, &[1, 1, 3, 1], &[1.0; 3]));
            let values = case.operand(F32, &[1, 1, 3, 1], &[2.0, 4.0, 9.0]);
            let mask = case.operand(BOOL, &[2, 1], &[1.0, 0.0]);
            case.net.op("Attention", &[&queries, &keys, &values, &mask]);
            case.gives(F32, &[1, 1, 2, 1], &[mean, 0.0]);
        });
    }
}

#[test]
fn an_old_softmax_covers_all_axes_from_its_own_on() {
    for (opset, share) in [(11, 0.25), (13, 0.5)] {
        both_ways(|case| {
            case.net.opset = opset;
            let x = case.operand(F32, &[1, 2, 2], &[3.0; 4]);
            case.net.op("Softmax", &[&x]);
            case.gives(F32, &[1, 2, 2], &[share; 4]);
        });
    }
}

#[test]
fn optional_operands_may_be_left_out() {
    let mut case = Case::new();
    case.net.opset = 11;
    let (x, filter) = (case.operand(F32, &[1, 1, 3], &[1.0, 2.0, 4.0]), case.weight(F32, &[1, 1, 2], &[10.0, 1.0]));
    let sums = case.net.op("Conv", &[&x, &filter, ""]);
    case.net.op("Squeeze", &[&sums]);
    case.gives(F32, &[2], &[12.0, 24.0]);
}

#[test]
fn a_range_may_count_in_floats() {
    let mut case = Case::new();
    let [start, limit, step] = [1.0, -0.25, -0.5].map(|value| case.weight(F32, &[], &[value]));
    case.net.op("Range", &[&start, &limit, &step]);
    case.gives(F32, &[3], &[1.0, 0.5, 0.0]);
}

#[test]
fn an_input_may_be_an_output() {
    let mut case = Case::new();
    let x = case.vector(F32, &[-1.0, 2.0]);
    case.net.op("Neg", &[&x]);
    case.net.graph.output = case.net.graph.input.clone();
    case.gives(F32, &[2], &[-1.0, 2.0]);
}

/// A lookup in a table of three integers.
fn gather(case: &mut Case, op: &str, indices: &[f64]) {
    let table = case.weight(I32, &[3], &[10.0, 20.0, 30.0]);
    let shape = if op == "GatherND" { vec![indices.len() as i64, 1] } else { vec![indices.len() as i64] };
    let indices = case.operand(I64, &shape, indices);
    case.net.op(op, &[&table, &indices]);
}

#[test]
fn an_index_out_of_range_is_an_error() {
    for op in ["Gather", "GatherElements", "GatherND"] {
        both_ways(|case| {
            gather(case, op, &[-3.0, 2.0, -1.0]);
            case.gives(I32, &[3], &[10.0, 30.0, 30.0]);
        });
        for outside in [3.0, -4.0, 2_f64.powi(40)] {
            both_ways(|case| {
                gather(case, op, &[0.0, outside]);
                assert_eq!(case.run().code, Some(1));
                assert!(!case.sandbox.path("y.npy").exists());
            });
        }
    }
}

#[test]
fn seeded_inputs_satisfy_the_assertions() {
    let mut case = Case::new();
    let (ids, offset) = (case.vector(I64, &[0.0; 64]), case.net.ints(&[7]));
    let (shifted, table) = (case.net.op("Add", &[&ids, &offset]), case.net.weights(&[40, 8], -1.0..1.0));
    let (rows, divisors) = (case.net.op("Gather", &[&table, &shifted]), case.vector(I32, &[0.0; 8]));
    let whole = case.cast(&rows, I32);
    case.net.op("Div", &[&whole, &divisors]);
    assert_eq!(case.import().succeeds().matches("\n  cf.assert").count(), 2);
    case.sandbox.line("tune m.onnx --budget 0 --threads 1").succeeds();
}
