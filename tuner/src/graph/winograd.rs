//! Winograd's algorithm for 3x3 convolutions, as structured ops that the generator schedules like any others.
//!
//! MLIR's own form takes one layout, and its transforms work on one channel at a time.

use sched_interpreter::ir::{Attr, Op};
use serde::{Deserialize, Serialize};

/// The ops that qualify, with the axes of their images and of their filters.
pub const LAYOUTS: [(&str, &str, &str); 3] = [
    ("linalg.conv_2d_nhwc_hwcf", "nhwc", "hwcf"),
    ("linalg.conv_2d_nhwc_fhwc", "nhwc", "fhwc"),
    ("linalg.conv_2d_nchw_fchw", "nchw", "fchw"),
];
/// With fewer channels, the transforms cost more than they save.
const FEWEST_CHANNELS: i64 = 8;

/// A convolution of `f32` with a 3x3 filter, no stride and no dilation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Convolution {
    /// A position in [`LAYOUTS`].
    layout: usize,
    batch: i64,
    /// The height and the width of the result.
    size: [i64; 2],
    channels: i64,
    filters: i64,
    /// The height and the width of the results that are made together: 2 or 4.
    pub tile: i64,
}

impl Convolution {
    pub fn of(op: Op, tile: i64) -> Option<Convolution> {
        let layout = LAYOUTS.iter().position(|(name, ..)| op.is(name))?;
        let shapes: Vec<_> = op.operands().iter().map(|operand| operand.ty().static_shape()).collect::<Option<_>>()?;
        let size = |operand: usize, axis: char| {
            let (_, image, filter) = LAYOUTS[layout];
            shapes[operand][if operand == 1 { filter } else { image }.find(axis).expect("it has that axis")]
        };
        let is_dense = |name| op.attr(name).is_none_or(|steps| steps.as_splat().and_then(Attr::as_int) == Some(1));
        let fits =
            op.operands().iter().all(|operand| operand.ty().is_tensor() && operand.ty().element().to_string() == "f32")
                && ["strides", "dilations"].into_iter().all(is_dense)
                && ['h', 'w'].into_iter().all(|axis| size(1, axis) == 3 && size(0, axis) == size(2, axis) + 2)
                && size(1, 'c').min(size(1, 'f')) >= FEWEST_CHANNELS;
        let (batch, channels, filters) = (size(0, 'n'), size(1, 'c'), size(1, 'f'));
        fits.then_some(Convolution { layout, batch, size: [size(2, 'h'), size(2, 'w')], channels, filters, tile })
    }

    fn tiles(&self) -> [i64; 2] {
        self.size.map(|size| (size + self.tile - 1) / self.tile)
    }

    /// A private function that takes the convolution's operands, and gives its result.
    pub fn function(&self, name: &str) -> String {
        let Convolution { batch, channels, filters, tile, size: [height, width], .. } = *self;
        let ([rows, columns], points, (_, image, filter)) = (self.tiles(), tile + 2, LAYOUTS[self.layout]);
        let [spread, lift, gather] = matrices(tile);
        // Lower-case `p` and `q` count tiles, `a` and `b` points, `y` and `x` results in a tile. `H` and `W` span all tiles.
        let sizes = [
            ('n', batch),
            ('c', channels),
            ('f', filters),
            ('p', rows),
            ('q', columns),
            ('a', points),
            ('b', points),
            ('i', points),
            ('y', tile),
            ('x', tile),
            ('r', 3),
            ('s', 3),
            ('u', height + 2),
            ('v', width + 2),
            ('U', rows * tile + 2),
            ('w', columns * tile + 2),
            ('h', height),
            ('k', width),
            ('H', rows * tile),
            ('W', columns * tile),
        ];
        let mut writer = Writer { sizes: sizes.to_vec(), tile, text: String::new() };
        let image_of = |h: &str, w: &str, c: &str| -> String {
            image
                .chars()
                .map(|axis| match axis {
                    'h' => h,
                    'w' => w,
                    'c' => c,
                    _ => "n",
                })
                .collect()
        };
        let (input, result) = (image_of("u", "v", "c"), image_of("h", "k", "f"));
        let filter = filter.replace('h', "r").replace('w', "s");
        let header = format!(
            "func.func private @{name}(%input: {}, %filter: {}, %initial: {2}) -> {2} {{\n",
            writer.ty(&input),
            writer.ty(&filter),
            writer.ty(&result)
        );
        writer.line("%zero = arith.constant 0.0 : f32".to_owned());
        for (name, matrix, axes) in [("spread", spread, "ai"), ("lift", lift, "ar"), ("gather", gather, "ya")] {
            writer.line(format!("%{name} = arith.constant dense<{matrix:?}> : {}", writer.ty(axes)));
        }
        let (whole, covered, tiled) = (image_of("U", "w", "c"), image_of("H", "W", "f"), image_of("py", "qx", "f"));
        let (source, start) = (writer.pad("input", &input, &whole), writer.pad("initial", &result, &covered));
        writer.contract(["lifted_rows", "ascf"], ["lift", "ar"], ["filter", &filter], None);
        writer.contract(["lifted", "abcf"], ["lift", "bs"], ["lifted_rows", "ascf"], None);
        writer.contract(["spread_rows", "npawc"], ["spread", "ai"], [&source, &image_of("U", "w", "c")], None);
        writer.contract(["points", "npabqc"], ["spread", "bi"], ["spread_rows", "npaVc"], None);
        writer.contract(["products", "npabqf"], ["points", "npabqc"], ["lifted", "abcf"], None);
        writer.contract(["gathered_rows", "npyqbf"], ["gather", "ya"], ["products", "npabqf"], None);
        let groups: Vec<Vec<_>> = (image.chars().scan(0..0, |group, axis| {
            *group = group.end..group.end + 1 + usize::from("hw".contains(axis));
            Some(group.clone().collect())
        }))
        .collect();
        let (shape, [flat, split]) = (writer.shape(&tiled), [&covered, &tiled].map(|axes| writer.ty(axes)));
        writer.line(format!(
            "%start = tensor.expand_shape %{start} {groups:?} output_shape {shape:?} : {flat} into {split}"
        ));
        writer.contract(["tiles", &tiled], ["gather", "xb"], ["gathered_rows", "npyqbf"], Some("start"));
        writer.line(format!("%all = tensor.collapse_shape %tiles {groups:?} : {split} into {flat}"));
        let (shape, ty) = (writer.shape(&result), writer.ty(&result));
        writer.line(format!("%result = tensor.extract_slice %all[0, 0, 0, 0] {shape:?} [1, 1, 1, 1] : {flat} to {ty}"));
        writer.line(format!("return %result : {ty}"));
        format!("{header}{}}}", writer.text)
    }
}

/// The transforms of the input, of the filter and of the products, for the points 0, ±1, ±2 and infinity, or without ±2.
fn matrices(tile: i64) -> [Vec<Vec<f32>>; 3] {
    let points = &[0.0, 1.0, -1.0, 2.0, -2.0][..tile as usize + 1];
    // The coefficients of the polynomial that is zero at all points but one, lowest first.
    let vanishing = |except: Option<f64>| {
        let mut coefficients = vec![0.0; points.len() + 1];
        coefficients[0] = 1.0;
        for root in points.iter().filter(|root| Some(**root) != except) {
            let shifted = [&[0.0], &coefficients[..]].concat();
            coefficients = coefficients.iter().zip(shifted).map(|(own, lower)| lower - root * own).collect();
        }
        coefficients
    };
    let powers = |count: usize| {
        let finite = points.iter().map(|point: &f64| (0..count).map(|power| point.powi(power as i32)).collect());
        finite.chain([(0..count).map(|power| f64::from(power + 1 == count)).collect()]).collect::<Vec<Vec<_>>>()
    };
    let spread = points.iter().copied().map(Some).chain([None]).map(vanishing).collect();
    let mut lift = powers(3);
    for (row, point) in lift.iter_mut().zip(points) {
        let scale: f64 = points.iter().filter(|other| *other != point).map(|other| point - other).product();
        row.iter_mut().for_each(|entry| *entry /= scale);
    }
    let gather = (0..tile as usize).map(|power| powers(tile as usize).iter().map(|row| row[power]).collect()).collect();
    [spread, lift, gather]
        .map(|matrix: Vec<Vec<f64>>| matrix.iter().map(|row| row.iter().map(|entry| *entry as f32).collect()).collect())
}

/// Writes ops whose operands have a letter for each axis.
struct Writer {
    sizes: Vec<(char, i64)>,
    tile: i64,
    text: String,
}

impl Writer {
    fn line(&mut self, text: String) {
        self.text += &format!("  {text}\n");
    }

    fn shape(&self, axes: &str) -> Vec<i64> {
        let size = |axis| self.sizes.iter().find(|(known, _)| *known == axis).expect("each axis has a size").1;
        axes.chars().map(|axis| size(if axis == 'V' { 'w' } else { axis })).collect()
    }

    fn ty(&self, axes: &str) -> String {
        self.shape(axes).iter().fold("tensor<".to_owned(), |text, size| format!("{text}{size}x")) + "f32>"
    }

    /// The name of a value with zeros after its ends, where it has to be larger.
    fn pad(&mut self, name: &str, own: &str, larger: &str) -> String {
        let high: Vec<_> = self.shape(larger).iter().zip(self.shape(own)).map(|(larger, own)| larger - own).collect();
        if high == [0; 4] {
            return name.to_owned();
        }
        self.line(format!("%whole_{name} = tensor.pad %{name} low[0, 0, 0, 0] high{high:?} {{"));
        self.line("^bb0(%i: index, %j: index, %k: index, %l: index):".to_owned());
        self.line("  tensor.yield %zero : f32".to_owned());
        self.line(format!("}} : {} to {}", self.ty(own), self.ty(larger)));
        format!("whole_{name}")
    }

    /// Sums products over the axis that the result lacks. `U` and `V` are point `i` of tile `p` and of tile `q`.
    fn contract(&mut self, result: [&str; 2], left: [&str; 2], right: [&str; 2], start: Option<&str>) {
        let ([name, axes], ty) = (result, self.ty(result[1]));
        let term = left[1].chars().find(|axis| !axes.contains(*axis)).expect("there is an axis to sum over");
        let loops: Vec<_> = axes.chars().chain([term]).map(String::from).collect();
        let index = |axis| match axis {
            'U' => format!("{} * p + i", self.tile),
            'V' => format!("{} * q + i", self.tile),
            _ => axis.to_string(),
        };
        let map = |[_, axes]: [&str; 2]| {
            format!("affine_map<({}) -> ({})>", loops.join(", "), Vec::from_iter(axes.chars().map(index)).join(", "))
        };
        let (maps, kinds) = ([left, right, result].map(map).join(", "), "\"parallel\", ".repeat(axes.len()));
        let start = start.map_or_else(|| format!("zeros_{name}"), str::to_owned);
        if start.starts_with("zeros") {
            self.line(format!("%empty_{name} = tensor.empty() : {ty}"));
            self.line(format!("%{start} = linalg.fill ins(%zero : f32) outs(%empty_{name} : {ty}) -> {ty}"));
        }
        self.line(format!(
            "%{name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}\"reduction\"]}}"
        ));
        self.line(format!(
            "    ins(%{}, %{} : {}, {}) outs(%{start} : {ty}) {{",
            left[0],
            right[0],
            self.ty(left[1]),
            self.ty(right[1])
        ));
        self.line("^bb0(%left: f32, %right: f32, %sum: f32):".to_owned());
        self.line("  %term = arith.mulf %left, %right : f32".to_owned());
        self.line("  %next = arith.addf %sum, %term : f32".to_owned());
        self.line("  linalg.yield %next : f32".to_owned());
        self.line(format!("}} -> {ty}"));
    }
}
