//! A random function on matrices, as text and as bounds on its results.

use super::bounds::Bounds;
use crate::generics::pick;
use rand::prelude::*;

const DIVISORS: [f32; 8] = [41.0, 3.0, -7.0, 0.1, 2e38, 1e-40, 255.0, 1e-20];
const FACTORS: [f32; 5] = [0.3, -1.7, 1e10, 0.5, 1e-12];

/// A tensor of the function.
#[derive(Clone)]
struct Matrix {
    name: String,
    shape: [usize; 2],
    elements: Vec<Bounds>,
    /// If it is a product, which a sum may take unrounded: the factors of each element.
    factors: Option<Vec<[Bounds; 2]>>,
}

impl Matrix {
    fn ty(&self) -> String {
        tensor(self.shape)
    }

    /// An axis of size one is broadcast.
    fn position(&self, row: usize, column: usize) -> usize {
        row % self.shape[0] * self.shape[1] + column % self.shape[1]
    }

    fn at(&self, row: usize, column: usize) -> Bounds {
        self.elements[self.position(row, column)]
    }
}

fn tensor([rows, columns]: [usize; 2]) -> String {
    format!("tensor<{rows}x{columns}xf32>")
}

fn constant(value: f32) -> String {
    format!("arith.constant {:#010X} : f32", value.to_bits())
}

fn maximum([a, b]: [f32; 2]) -> f32 {
    if a.is_nan() || b.is_nan() { f32::NAN } else { std::cmp::max_by(a, b, f32::total_cmp) }
}

pub struct Program {
    random: SmallRng,
    /// The shape and the elements of each argument.
    pub arguments: Vec<([usize; 2], Vec<f32>)>,
    body: String,
    count: usize,
}

impl Program {
    /// The program, its text, and the bounds of its result.
    pub fn random(seed: u64) -> (Program, String, Vec<Bounds>) {
        let random = SmallRng::seed_from_u64(seed);
        let mut program = Program { random, arguments: Vec::new(), body: String::new(), count: 0 };
        let shape = [&[1, 3, 4, 9][..], &[2, 7, 16, 19, 32]].map(|sizes| pick(&mut program.random, sizes));
        let mut result = program.argument(shape);
        for _ in 0..program.random.random_range(1..4) {
            result = program.layer(&result);
        }
        let arguments =
            program.arguments.iter().enumerate().map(|(at, (shape, _))| format!("%a{at}: {}", tensor(*shape)));
        let (arguments, ty) = (Vec::from_iter(arguments).join(", "), result.ty());
        let text = format!("func.func @f({arguments}) -> {ty} {{\n{}return {} : {ty}\n}}", program.body, result.name);
        (program, text, result.elements)
    }

    /// A new argument, with awkward values of one kind or another in each row.
    fn argument(&mut self, shape: [usize; 2]) -> Matrix {
        let (random, mut values) = (&mut self.random, Vec::new());
        let usual_kind = random.random_range(0..8);
        for _ in 0..shape[0] {
            let kind = if random.random_bool(0.7) { usual_kind } else { random.random_range(0..8) };
            let divisor = pick(random, &DIVISORS);
            for _ in 0..shape[1] {
                let whole = random.random_range(-9..10) as f32;
                values.push(match kind {
                    0 => whole,
                    1 => whole + 0.5,
                    2 => whole * divisor,
                    3 => -1e12,
                    4 => pick(random, &[whole, whole, -1e9, f32::NEG_INFINITY]),
                    5 => whole * pick(random, &[1e30, 1e-30, 1e-42, 3e37]),
                    _ => random.random_range(-2.0..2.0),
                });
            }
        }
        let (name, elements) =
            (format!("%a{}", self.arguments.len()), values.iter().copied().map(Bounds::Exactly).collect());
        self.arguments.push((shape, values));
        Matrix { name, shape, elements, factors: None }
    }

    /// Adds a `linalg.generic`. `body` makes `%y` of `%x0`, `%x1` and `%out`, which starts as `start`.
    fn generic(
        &mut self,
        inputs: &[(&Matrix, &str)],
        (shape, reduces, start): ([usize; 2], bool, f32),
        body: &str,
        element: impl Fn(usize, usize) -> Bounds,
    ) -> Matrix {
        self.count += 1;
        let (number, ty) = (self.count, tensor(shape));
        let (loops, kinds) = if reduces { ("i, j, k", r#", "reduction""#) } else { ("i, j", "") };
        let indices = inputs.iter().map(|(_, indices)| *indices).chain(["i, j"]);
        let maps = Vec::from_iter(indices.map(|indices| format!("affine_map<({loops}) -> ({indices})>"))).join(", ");
        let names = Vec::from_iter(inputs.iter().map(|(input, _)| input.name.clone())).join(", ");
        let types = Vec::from_iter(inputs.iter().map(|(input, _)| input.ty())).join(", ");
        let elements: String = (0..inputs.len()).map(|at| format!("%x{at}: f32, ")).collect();
        self.body += &format!("%empty{number} = tensor.empty() : {ty}\n");
        let mut destination = format!("%empty{number}");
        if reduces {
            self.body += &format!(
                "%start{number} = {}\n%filled{number} = linalg.fill ins(%start{number} : f32) outs({destination} : {ty}) -> {ty}\n",
                constant(start)
            );
            destination = format!("%filled{number}");
        }
        self.body += &format!(
            r#"%m{number} = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"{kinds}]}}
                 ins({names} : {types}) outs({destination} : {ty}) {{
               ^bb0({elements}%out: f32):
                 {body}
                 linalg.yield %y : f32
               }} -> {ty}
            "#
        );
        let elements = (0..shape[0] * shape[1]).map(|at| element(at / shape[1], at % shape[1])).collect();
        Matrix { name: format!("%m{number}"), shape, elements, factors: None }
    }

    fn unary(&mut self, x: &Matrix, body: &str, bound: impl Fn(Bounds) -> Bounds) -> Matrix {
        self.generic(&[(x, "i, j")], (x.shape, false, 0.0), body, |row, column| bound(x.at(row, column)))
    }

    /// `b` has the shape of `a`, or one column.
    fn binary(&mut self, [a, b]: [&Matrix; 2], body: &str, element: impl Fn(usize, usize) -> Bounds) -> Matrix {
        let indices = if b.shape == a.shape { "i, j" } else { "i, 0" };
        self.generic(&[(a, "i, j"), (b, indices)], (a.shape, false, 0.0), body, element)
    }

    fn exact(&mut self, pair @ [a, b]: [&Matrix; 2], name: &str, function: fn([f32; 2]) -> f32) -> Matrix {
        let body = format!("%y = arith.{name} %x0, %x1 : f32");
        self.binary(pair, &body, |row, column| {
            let is_pole = name == "divf" && b.at(row, column).may_be_zero();
            if is_pole { Bounds::Unknown } else { Bounds::through([a.at(row, column), b.at(row, column)], function) }
        })
    }

    /// A sum, which may take either term unrounded.
    fn add(&mut self, pair @ [a, b]: [&Matrix; 2]) -> Matrix {
        self.binary(pair, "%y = arith.addf %x0, %x1 : f32", |row, column| {
            let mut bounds = Bounds::through([a.at(row, column), b.at(row, column)], |[a, b]| a + b);
            for (product, other) in [(a, b), (b, a)] {
                if let Some([x, y]) = product.factors.as_ref().map(|factors| factors[product.position(row, column)]) {
                    bounds = bounds.union(Bounds::through([x, y, other.at(row, column)], |[x, y, z]| x.mul_add(y, z)));
                }
            }
            bounds
        })
    }

    fn scale(&mut self, x: &Matrix) -> Matrix {
        let factor = pick(&mut self.random, &FACTORS);
        let body = format!("%c = {}\n%y = arith.mulf %x0, %c : f32", constant(factor));
        let scaled = self.unary(x, &body, |x| Bounds::through([x], |[x]| x * factor));
        Matrix { factors: Some(x.elements.iter().map(|x| [*x, Bounds::Exactly(factor)]).collect()), ..scaled }
    }

    fn row_maxima(&mut self, x: &Matrix) -> Matrix {
        let greatest = |row, _| {
            let elements = (0..x.shape[1]).map(|column| x.at(row, column));
            elements.fold(Bounds::Exactly(f32::NEG_INFINITY), |a, b| match (a, b) {
                (Bounds::Exactly(f32::NEG_INFINITY), other) | (other, Bounds::Exactly(f32::NEG_INFINITY)) => other,
                _ => Bounds::through([a, b], maximum),
            })
        };
        let result = ([x.shape[0], 1], true, f32::NEG_INFINITY);
        self.generic(&[(x, "i, k")], result, "%y = arith.maximumf %out, %x0 : f32", greatest)
    }

    fn row_sums(&mut self, x: &Matrix) -> Matrix {
        let sum = |row, _| Bounds::sum(&Vec::from_iter((0..x.shape[1]).map(|column| x.at(row, column))));
        self.generic(&[(x, "i, k")], ([x.shape[0], 1], true, 0.0), "%y = arith.addf %out, %x0 : f32", sum)
    }

    fn product(&mut self, x: &Matrix) -> Matrix {
        let columns = pick(&mut self.random, &[1, 5, 16]);
        let weights = self.argument([x.shape[1], columns]);
        let sum = |row, column| {
            let term = |k| Bounds::through([x.at(row, k), weights.at(k, column)], |[a, b]| a * b);
            Bounds::sum(&Vec::from_iter((0..x.shape[1]).map(term)))
        };
        let body = "%term = arith.mulf %x0, %x1 : f32\n%y = arith.addf %out, %term : f32";
        self.generic(&[(x, "i, k"), (&weights, "k, j")], ([x.shape[0], columns], true, 0.0), body, sum)
    }

    fn softmax(&mut self, x: &Matrix) -> Matrix {
        let scaled = self.scale(x);
        let maxima = self.row_maxima(&scaled);
        let shifted = self.exact([&scaled, &maxima], "subf", |[a, b]| a - b);
        let powers =
            self.unary(&shifted, "%y = math.exp %x0 : f32", |x| Bounds::through([x], |[x]| x.exp()).approximately());
        let sums = self.row_sums(&powers);
        self.exact([&powers, &sums], "divf", |[a, b]| a / b)
    }

    /// A few ops that are applied to `x`.
    fn layer(&mut self, x: &Matrix) -> Matrix {
        let other_shape = pick(&mut self.random, &[x.shape, [x.shape[0], 1]]);
        match self.random.random_range(0..10) {
            0 => self.product(x),
            1 => self.softmax(x),
            2 => {
                let divisor = pick(&mut self.random, &DIVISORS);
                let roundings =
                    [("floor", f32::floor as fn(f32) -> f32), ("ceil", f32::ceil), ("roundeven", f32::round_ties_even)];
                let (name, round) = pick(&mut self.random, &roundings);
                let body =
                    format!("%c = {}\n%q = arith.divf %x0, %c : f32\n%y = math.{name} %q : f32", constant(divisor));
                self.unary(x, &body, |x| Bounds::through([x], |[x]| round(x / divisor)))
            }
            3 => {
                let divisors = self.argument(other_shape);
                self.exact([x, &divisors], "divf", |[a, b]| a / b)
            }
            4 => {
                let (scaled, mask) = (self.scale(x), self.argument(other_shape));
                self.add([&scaled, &mask])
            }
            5 => {
                let maxima = self.row_maxima(x);
                self.exact([x, &maxima], "divf", |[a, b]| a / b)
            }
            6 => {
                let other = self.argument(other_shape);
                let body = "%is = arith.cmpf oge, %x0, %x1 : f32\n%y = arith.uitofp %is : i1 to f32";
                self.binary([x, &other], body, |row, column| {
                    Bounds::through([x.at(row, column), other.at(row, column)], |[a, b]| f32::from(a >= b))
                })
            }
            7 => self.unary(x, "%y = math.tanh %x0 : f32", |x| Bounds::through([x], |[x]| x.tanh()).approximately()),
            8 => {
                let turned = ([x.shape[1], x.shape[0]], false, 0.0);
                self.generic(&[(x, "j, i")], turned, "%y = arith.negf %x0 : f32", |row, column| {
                    Bounds::through([x.at(column, row)], |[x]| -x)
                })
            }
            _ => {
                let other = self.argument(other_shape);
                self.exact([x, &other], "maximumf", maximum)
            }
        }
    }
}
