//! Convolutions and pools. Their channels come last, where the lanes of a vector can run along them.

use super::views::{View, pick};
use super::writer::{Indices, Loops, Writer, dim, tensor_type};
use crate::scalar::{Binary, Number};

/// How a window slides along one axis.
pub struct Slide {
    pub length: i64,
    pub window: i64,
    pub stride: i64,
    pub dilation: i64,
    pub before: i64,
    /// The border after the end that the model asks for. The last window may reach further.
    pub after: i64,
    pub positions: i64,
}

impl Slide {
    fn borders(&self) -> [i64; 2] {
        let reach = (self.positions - 1) * self.stride + (self.window - 1) * self.dilation + 1;
        [self.before, (reach - self.before - self.length).max(0)]
    }

    /// How many elements of the window at a position count towards a mean.
    pub fn count(&self, position: i64, with_borders: bool) -> i64 {
        let counted = if with_borders { -self.before..self.length + self.after } else { 0..self.length };
        let start = position * self.stride - self.before;
        (0..self.window).filter(|at| counted.contains(&(start + at * self.dilation))).count() as i64
    }
}

/// The batch, the axes of the image, and the channels.
pub fn channels_last(rank: usize) -> Vec<usize> {
    [0].into_iter().chain(2..rank).chain([1]).collect()
}

/// The indices on the axes of an image, whose positions are the loops from 1 on and whose window those from `first`.
fn sliding(slides: &[Slide], first: usize) -> Indices {
    let index = |(axis, slide): (usize, &Slide)| {
        format!("{} * {} + {} * {}", dim(1 + axis), slide.stride, dim(first + axis), slide.dilation)
    };
    slides
        .iter()
        .enumerate()
        .map(index)
        .map(|index| index.replace(" * 1 +", " +").trim_end_matches(" * 1").to_owned())
        .collect()
}

impl Writer {
    fn with_borders(&mut self, input: &View, slides: &[Slide], value: Number) -> View {
        let borders: Vec<_> = [[0, 0]; 2].into_iter().chain(slides.iter().map(Slide::borders)).collect();
        let input = self.dense(input, &channels_last(input.shape.len()));
        self.pad(&input, &borders, value)
    }

    /// Combines the elements of each window by `op`, whose result `neutral` does not change.
    pub fn pool(&mut self, input: &View, slides: &[Slide], shape: &[i64], op: Binary, neutral: Number) -> View {
        let (element, rank, order) = (input.element, shape.len(), channels_last(shape.len()));
        let sizes: Vec<_> = slides.iter().map(|slide| slide.window).collect();
        let padded = self.with_borders(input, slides, neutral);
        // Only its sizes matter: they end the loops.
        let window = View::new(self.blank(&sizes, element, None), element, &sizes, &Vec::from_iter(0..sizes.len()));
        let loops = Loops { extents: [pick(shape, &order), sizes].concat(), parallel: rank };
        let read = [vec![dim(0), dim(rank - 1)], sliding(slides, rank)].concat();
        let inputs = [(&padded, read), (&window, (rank..loops.extents.len()).map(dim).collect())];
        let name =
            self.generic(&loops, &inputs, (element, Some(neutral)), |body, x| body.binary(op, [&x[2], &x[0]], element));
        View::new(name, element, shape, &order)
    }

    /// The axes of `filter` are its results' channels, a group's input channels, and the window.
    pub fn convolve(&mut self, [input, filter]: [&View; 2], slides: &[Slide], groups: i64, shape: &[i64]) -> View {
        let (element, order) = (input.element, channels_last(shape.len()));
        let zero = Number::Integer(0);
        let (padded, filter) = (self.with_borders(input, slides, zero), self.dense(filter, &order));
        if let (1, [rows, columns]) = (groups, slides) {
            let [image, weights, ty] =
                [&padded.shape[..], &filter.shape, shape].map(|shape| tensor_type(&pick(shape, &order), element));
            let start = self.blank(&pick(shape, &order), element, Some(zero));
            let text = format!(
                "linalg.conv_2d_nhwc_fhwc {{strides = dense<{:?}> : tensor<2xi64>, dilations = dense<{:?}> : tensor<2xi64>}}\n      \
                 ins({}, {} : {image}, {weights}) outs({start} : {ty}) -> {ty}",
                [rows.stride, columns.stride],
                [rows.dilation, columns.dilation],
                padded.name,
                filter.name
            );
            return View::new(self.op(&text), element, shape, &order);
        }
        // The loops: the batch, the image, the groups and the filters of one; the window, and the channels of a group.
        let (channels, filters, image) = (filter.shape[1], shape[1] / groups, slides.len());
        let split =
            |shape: &[i64], axis: usize, inner: i64| [&shape[..axis], &[groups, inner], &shape[axis + 1..]].concat();
        let padded = self.regroup(&padded, 1..2, &split(&padded.shape, 1, channels));
        let filter = self.regroup(&filter, 0..1, &split(&filter.shape, 0, filters));
        let mut extents = [&shape[..1], &shape[2..]].concat();
        let add = |extents: &mut Vec<i64>, extent: i64| {
            extents.extend((extent > 1).then_some(extent));
            if extent > 1 { dim(extents.len() - 1) } else { "0".to_owned() }
        };
        let [group, own] = [groups, filters].map(|extent| add(&mut extents, extent));
        let parallel = extents.len();
        extents.extend(slides.iter().map(|slide| slide.window));
        let channel = add(&mut extents, channels);
        let read = [vec![dim(0), group.clone(), channel.clone()], sliding(slides, parallel)].concat();
        let weights = [group, own, channel].into_iter().chain((parallel..parallel + image).map(dim)).collect();
        let sizes = extents[..parallel].to_vec();
        let name = self.generic(
            &Loops { extents, parallel },
            &[(&padded, read), (&filter, weights)],
            (element, Some(zero)),
            |body, x| {
                let term = body.binary(Binary::Mul, [&x[0], &x[1]], element);
                body.binary(Binary::Add, [&x[2], &term], element)
            },
        );
        View::new(self.reshape(&name, element, &sizes, &pick(shape, &order)), element, shape, &order)
    }
}
