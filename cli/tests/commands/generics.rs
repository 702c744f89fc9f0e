//! Random payloads made of `linalg.generic` ops.

use rand::prelude::*;

/// The seeds to test with: these, or those in `SCHED_TEST_SEEDS`, as in `100..400`.
pub fn seeds(default: std::ops::Range<u64>) -> std::ops::Range<u64> {
    let given = std::env::var("SCHED_TEST_SEEDS").ok();
    given
        .as_deref()
        .and_then(|range| range.split_once(".."))
        .map_or(default, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

pub fn shuffled(dims: impl IntoIterator<Item = usize>, random: &mut SmallRng) -> Vec<usize> {
    let mut dims: Vec<_> = dims.into_iter().collect();
    dims.shuffle(random);
    dims
}

pub fn pick<T: Clone>(random: &mut SmallRng, options: &[T]) -> T {
    options.choose(random).unwrap().clone()
}

/// Writes a function one op at a time, over one set of loops.
pub struct Writer {
    pub extents: Vec<i64>,
    arguments: Vec<String>,
    pub body: String,
    count: usize,
}

/// A value, and how the loops index it.
#[derive(Clone)]
pub struct Tensor {
    pub name: String,
    /// For each axis, its index in terms of `d0`, `d1`, ..., and its size.
    pub axes: Vec<(String, i64)>,
    pub dims: Vec<usize>,
    element: &'static str,
}

impl Tensor {
    pub fn ty(&self) -> String {
        format!("tensor<{}{}>", self.axes.iter().map(|(_, size)| format!("{size}x")).collect::<String>(), self.element)
    }
}

impl Writer {
    pub fn new(extents: Vec<i64>) -> Writer {
        Writer { extents, arguments: Vec::new(), body: String::new(), count: 0 }
    }

    pub fn function(self, results: &[Tensor]) -> String {
        let (names, types): (Vec<_>, Vec<_>) = results.iter().map(|result| (result.name.clone(), result.ty())).unzip();
        let (arguments, names, types) = (self.arguments.join(", "), names.join(", "), types.join(", "));
        format!("func.func @random({arguments}) -> ({types}) {{\n{}return {names} : {types}\n}}\n", self.body)
    }

    pub fn fresh(&mut self, dims: &[usize], element: &'static str) -> Tensor {
        self.count += 1;
        let axes = dims.iter().map(|dim| (format!("d{dim}"), self.extents[*dim])).collect();
        Tensor { name: format!("%v{}", self.count), axes, dims: dims.to_vec(), element }
    }

    fn argument(&mut self, tensor: Tensor) -> Tensor {
        self.arguments.push(format!("{}: {}", tensor.name, tensor.ty()));
        tensor
    }

    /// An argument. If `odd`, one axis may have an index that is not just a loop.
    pub fn input(&mut self, dims: &[usize], element: &'static str, odd: bool, random: &mut SmallRng) -> Tensor {
        let mut tensor = self.fresh(dims, element);
        let other = dims.choose(random).map(|dim| (*dim, self.extents[*dim]));
        if let (Some((index, size)), Some((dim, extent))) = (tensor.axes.choose_mut(random).filter(|_| odd), other) {
            (*index, *size) = pick(
                random,
                &[
                    (format!("{index} + 2"), *size + 2),
                    (format!("{index} * 2"), *size * 2 - 1),
                    (format!("{index} + d{dim}"), *size + extent - 1),
                    (format!("{index} floordiv 2"), (*size + 1) / 2),
                    (format!("{index} mod 3"), 3.min(*size)),
                    (format!("{} - {index}", *size - 1), *size),
                ],
            );
        }
        self.argument(tensor)
    }

    pub fn empty(&mut self, dims: &[usize], element: &'static str) -> Tensor {
        let tensor = self.fresh(dims, element);
        self.body += &format!("{} = tensor.empty() : {}\n", tensor.name, tensor.ty());
        tensor
    }

    /// `code` reads `%in0`, `%in1` and `%out`, and defines `%new`.
    pub fn generic(&mut self, loops: &[usize], inputs: &[Tensor], output: &Tensor, code: &str) -> Tensor {
        let join = |items: Vec<String>| items.join(", ");
        let named = join(loops.iter().map(|dim| format!("d{dim}")).collect());
        let map = |tensor: &Tensor| {
            format!("affine_map<({named}) -> ({})>", join(tensor.axes.iter().map(|(index, _)| index.clone()).collect()))
        };
        let kinds =
            loops.iter().map(|dim| if output.dims.contains(dim) { "\"parallel\"" } else { "\"reduction\"" }.to_owned());
        let (names, types) = inputs.iter().map(|input| (input.name.clone(), input.ty())).unzip();
        let ins = if inputs.is_empty() { String::new() } else { format!("ins({} : {})", join(names), join(types)) };
        let scalars: String =
            inputs.iter().enumerate().map(|(at, input)| format!("%in{at}: {}, ", input.element)).collect();
        let (result, ty, element) = (self.fresh(&output.dims, output.element), output.ty(), output.element);
        self.body += &format!(
            "{} = linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}} {ins} outs({} : {ty}) {{
             ^bb0({scalars}%out: {element}):\n{code}\nlinalg.yield %new : {element}\n}} -> {ty}\n",
            result.name,
            join(inputs.iter().chain([output]).map(map).collect()),
            join(kinds.collect()),
            output.name,
        );
        result
    }
}

/// A contraction of any layout, with or without an initial value and an elementwise epilogue.
/// If `odd`, it is small, and its indices and bodies are those that rewrites tend to overlook.
pub fn contraction(random: &mut SmallRng, odd: bool) -> String {
    let (parallel, summed) = (random.random_range(0..=3), random.random_range(1..=2));
    let sizes: &[i64] = match parallel + summed {
        _ if odd => &[1, 4, 4, 5, 6, 8],
        ..=3 => &[1, 2, 5, 16, 17, 48, 67, 100, 131],
        _ => &[1, 2, 3, 7, 16, 19, 33],
    };
    let extents = (0..parallel + summed).map(|_| pick(random, sizes)).collect();
    let mut writer = Writer::new(extents);
    let types = [
        ("f32", "f32", ""),
        ("f32", "f32", ""),
        ("f64", "f64", ""),
        ("i32", "i32", ""),
        ("i8", "i32", "extsi"),
        ("i8", "i32", "extui"),
        ("bf16", "f32", "extf"),
    ];
    let (narrow, wide, widen) = pick(random, &types);
    let (add, subtract, multiply, maximum, one) = match wide {
        "i32" => ("addi", "subi", "muli", "maxsi", "1"),
        _ => ("addf", "subf", "mulf", "maximumf", "1.0"),
    };
    let owners: Vec<_> = (0..parallel + summed)
        .map(|dim| if dim >= parallel && random.random_bool(0.9) { 2 } else { random.random_range(0..3) })
        .collect();
    let inputs = [0, 1].map(|side| {
        let dims = shuffled((0..owners.len()).filter(|dim| owners[*dim] != 1 - side), random);
        // The other input, or the result, still gives each loop its size.
        let bent = odd && side == 0 && random.random_bool(0.3) && (parallel..owners.len()).all(|dim| owners[dim] != 0);
        writer.input(&dims, narrow, bent, random)
    });
    let kept = shuffled(0..parallel, random);
    let initial = if random.random_bool(0.3) {
        writer.input(&kept, wide, false, random)
    } else {
        let empty = writer.empty(&kept, wide);
        writer.generic(&kept, &[], &empty, &format!("%new = arith.constant {one} : {wide}"))
    };
    let (term, fold) = pick(random, &[(multiply, add), (multiply, add), (add, maximum)]);
    let (mut code, mut operands) = (String::new(), ["%in0", "%in1"]);
    if !widen.is_empty() {
        code +=
            &format!("%a = arith.{widen} %in0 : {narrow} to {wide}\n%b = arith.{widen} %in1 : {narrow} to {wide}\n");
        operands = ["%a", "%b"];
    }
    let [a, b] = operands;
    let index = format!(
        "%at = linalg.index {} : index\n%int = arith.index_cast %at : index to i32\n",
        random.random_range(0..owners.len())
    );
    let index = index
        + &if wide == "i32" {
            "%x = arith.muli %int, %int : i32".to_owned()
        } else {
            format!("%x = arith.sitofp %int : i32 to {wide}")
        };
    code += &match random.random_range(if odd { 0..8 } else { 7..8 }) {
        0 => format!("{index}\n%y = arith.{term} {a}, {b} : {wide}\n%term = arith.{add} %x, %y : {wide}"),
        1 => format!("{index}\n%term = arith.{add} %x, %x : {wide}"),
        2 if wide != "i32" => format!("%x = math.exp {a} : {wide}\n%term = arith.{term} %x, {b} : {wide}"),
        3 => format!(
            "%x = arith.constant {one} : {wide}\n%y = arith.{term} {a}, {b} : {wide}\n%term = arith.{subtract} %y, %x : {wide}"
        ),
        _ => format!("%term = arith.{term} {a}, {b} : {wide}"),
    };
    code += &match random.random_range(if odd { 0..12 } else { 11..12 }) {
        0 => format!("\n%new = arith.{subtract} %term, %out : {wide}"),
        _ => format!("\n%new = arith.{fold} %out, %term : {wide}"),
    };
    let loops =
        if odd && random.random_bool(0.5) { (0..owners.len()).collect() } else { shuffled(0..owners.len(), random) };
    let mut results = vec![writer.generic(&loops, &inputs, &initial, &code)];
    for _ in 0..random.random_range(0..3) {
        let (mut last, order) = (results[results.len() - 1].clone(), shuffled(0..parallel, random));
        let some: Vec<_> = shuffled(0..parallel, random).into_iter().filter(|_| random.random_bool(0.6)).collect();
        let bent = odd && random.random_bool(0.2);
        let other = writer.input(&some, wide, bent, random);
        let output = match random.random_range(0..10) {
            0..=2 if odd => initial.clone(),
            0..=6 => writer.empty(&last.dims, wide),
            _ => writer.empty(&order, wide),
        };
        // Read a square result transposed.
        if let ([(_, rows), (_, columns), ..], true) = (&last.axes[..], odd && random.random_bool(0.5))
            && rows == columns
        {
            last.axes.swap(0, 1);
        }
        let result = writer.generic(
            &order,
            &[last, other],
            &output,
            &format!("%new = arith.{} %in0, %in1 : {wide}", pick(random, &[add, subtract])),
        );
        results.truncate(usize::from(odd && random.random_bool(0.2)));
        results.push(result);
    }
    writer.function(&results)
}
