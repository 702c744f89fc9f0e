//! The nodes that combine many elements into one: products, reductions, softmax, pools and convolutions.

use crate::nodes::{Outcome, Translator};
use crate::scalars::Element;
use crate::views::View;
use crate::windows::Slide;
use crate::writer::{Loops, dim, tensor_type};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::change_axes::InOut;
use tract_onnx::tract_core::ops::einsum::EinSum;
use tract_onnx::tract_core::ops::nn::{DataFormat, Reducer, SoftmaxKind};
use tract_onnx::tract_core::ops::{cnn, nn};

impl Translator<'_> {
    pub fn reduction(
        &mut self,
        node: &TypedNode,
        inputs: &[View],
        (shape, element): (&[i64], Element),
    ) -> Option<View> {
        let input = &inputs[0];
        if let Some(product) = node.op_as::<EinSum>().filter(|product| !product.quantized) {
            Some(self.product(product, inputs, (shape, element)))
        } else if let Some(nn::Reduce { axes, reducer }) = node.op_as() {
            Some(self.reduce(input, axes, *reducer))
        } else if let Some(softmax) = node.op_as::<nn::Softmax>() {
            Some(self.softmax(input, &softmax.axes, matches!(softmax.kind, SoftmaxKind::LogSoftmax)))
        } else if let Some(norm) = node.op_as::<nn::GroupNorm>().filter(|norm| norm.groups as i64 == shape[norm.axis]) {
            let mean = self.reduce(input, &norm.reduced_axes, Reducer::Mean);
            let centered = self.combine("Sub", [input, &mean]);
            let (variance, least) = (
                self.reduce(&centered, &norm.reduced_axes, Reducer::MeanOfSquares),
                self.constant(&norm.eps, &[]).ok()?,
            );
            let variance = self.combine("Add", [&variance, &least]);
            let deviation = self.function("math.sqrt", &variance);
            Some(self.combine("Div", [&centered, &deviation]))
        } else if let Some(pool) = node.op_as::<cnn::MaxPool>() {
            let slides =
                (pool.pool_spec.data_format == DataFormat::NCHW).then(|| Slide::all(&pool.pool_spec, &input.shape))?;
            Some(self.writer.pool(input, &slides, shape, ("Max", f64::NEG_INFINITY)))
        } else {
            let pool = node.op_as::<cnn::SumPool>().filter(|pool| pool.pool_spec.data_format == DataFormat::NCHW)?;
            let slides = Slide::all(&pool.pool_spec, &input.shape);
            let sums = self.writer.pool(input, &slides, shape, ("Add", 0.0));
            let each = slides.iter().map(|slide| slide.counts(pool.count_include_pad)).filter(|_| pool.normalize);
            let counts =
                each.reduce(|outer, inner| outer.iter().flat_map(|a| inner.iter().map(move |b| a * b)).collect());
            let Some(counts) = counts else { return Some(sums) };
            let sizes: Vec<_> = shape[2..].iter().map(|size| *size as usize).collect();
            let counts = tensor1(&counts)
                .into_shape(&sizes)
                .ok()?
                .cast_to_dt(self.fact(node.id.into()).datum_type)
                .ok()?
                .into_owned();
            let counts = self.constant(&counts, &Vec::from_iter(0..sizes.len())).ok()?;
            Some(self.combine("Div", [&sums, &counts]))
        }
    }

    /// One of tract's ops of two operands that every type has. The second is broadcast.
    fn combine(&mut self, name: &str, [left, right]: [&View; 2]) -> View {
        let (inputs, element) = ([left.clone(), right.clone()], left.element);
        self.writer.map(&inputs, &left.shape, element, |body, x| body.binary(name, &[&x[0], &x[1]], element))
    }

    fn function(&mut self, name: &str, input: &View) -> View {
        let element = input.element;
        self.writer
            .map(std::slice::from_ref(input), &input.shape, element, |body, x| body.call(name, &[&x[0]], element))
    }

    fn product(&mut self, op: &EinSum, inputs: &[View], (shape, element): (&[i64], Element)) -> View {
        // A loop's length must show in some operand.
        let inputs: Vec<_> = inputs
            .iter()
            .map(|input| {
                if input.order().iter().all(|axis| input.axes[*axis].is_some()) {
                    input.clone()
                } else {
                    self.writer.dense(input, &input.order())
                }
            })
            .collect();
        let extent = |label: char| {
            let sizes = (0..inputs.len()).flat_map(|slot| op.axes.axes(InOut::In(slot)).zip(&inputs[slot].shape));
            sizes.filter(|(axis, _)| axis.repr == label).map(|(_, size)| *size).max().unwrap_or(1)
        };
        let labels = |slot| op.axes.axes(slot).map(|axis| axis.repr).collect::<Vec<_>>();
        let (own, order) = (labels(InOut::Out(0)), Vec::from_iter((0..shape.len()).filter(|axis| shape[*axis] > 1)));
        let summed =
            op.axes.iter_all_axes().map(|axis| axis.repr).filter(|label| !own.contains(label) && extent(*label) > 1);
        let all: Vec<_> = order.iter().map(|axis| own[*axis]).chain(summed).collect();
        let read = |(slot, input): (usize, &'_ View)| {
            let index = |(label, size): (char, &i64)| {
                all.iter().position(|other| *other == label && *size > 1).map_or("0".to_owned(), dim)
            };
            labels(InOut::In(slot)).into_iter().zip(&input.shape).map(index).collect()
        };
        let long = |input: &View| Vec::from_iter(input.order().into_iter().filter(|axis| input.shape[*axis] > 1));
        let trimmed: Vec<_> = inputs
            .iter()
            .map(|input| if input.sizes.is_some() { self.writer.dense(input, &long(input)) } else { input.clone() })
            .collect();
        let operands: Vec<_> = trimmed.iter().zip(inputs.iter().enumerate().map(read)).collect();
        let loops = Loops { extents: all.iter().map(|label| extent(*label)).collect(), parallel: order.len() };
        let name = self.writer.generic(&loops, &operands, (element, Some(&element.literal(0.0))), |body, x| {
            let factors: Vec<_> =
                inputs.iter().zip(x).map(|(input, factor)| body.cast(factor, input.element, element)).collect();
            let term = factors.into_iter().reduce(|term, factor| body.binary("Mul", &[&term, &factor], element));
            body.binary("Add", &[&x[inputs.len()], &term.unwrap_or_default()], element)
        });
        View::new(name, element, shape, &order)
    }

    fn reduce(&mut self, input: &View, axes: &[usize], reducer: Reducer) -> View {
        let (element, count) = (input.element, axes.iter().map(|axis| input.shape[*axis]).product::<i64>() as f64);
        let (name, neutral) = match reducer {
            Reducer::Sum | Reducer::Mean | Reducer::MeanOfSquares => ("Add", 0.0),
            Reducer::Prod => ("Mul", 1.0),
            Reducer::Max | Reducer::Any | Reducer::ArgMax(_) => ("Max", f64::NEG_INFINITY),
            Reducer::Min | Reducer::All | Reducer::ArgMin(_) => ("Min", f64::INFINITY),
        };
        let terms = if reducer == Reducer::MeanOfSquares { &self.combine("Mul", [input, input]) } else { input };
        let total = self
            .writer
            .reduce(terms, axes, &element.literal(neutral), |body, x| body.binary(name, &[&x[1], &x[0]], element));
        match reducer {
            Reducer::Mean | Reducer::MeanOfSquares => {
                self.writer.map(std::slice::from_ref(&total), &total.shape, element, |body, x| {
                    body.with("Div", &x[0], count, element)
                })
            }
            Reducer::ArgMax(takes_last) | Reducer::ArgMin(takes_last) => {
                let (index, order, inputs) =
                    (Element::Signed(64), input.order(), [input.clone(), total.broadcast(&input.shape)]);
                let places = self.writer.map_in_order(&inputs, (&input.shape, &order), index, |body, x| {
                    let own = body.indices(&order, input.shape.len()).swap_remove(axes[0]);
                    let own = body.op(&format!("arith.index_cast {own} : index to i64"));
                    // A NaN is the extreme, but equals nothing.
                    let (is_equal, is_nan) =
                        (body.binary("Eq", &[&x[0], &x[1]], element), body.binary("NE", &[&x[0], &x[0]], element));
                    let (found, none) = (
                        body.call("arith.ori", &[&is_equal, &is_nan], "i1"),
                        body.number(if takes_last { 0.0 } else { count }, index),
                    );
                    body.binary("Select", &[&found, &own, &none], index)
                });
                self.reduce(&places, axes, if takes_last { Reducer::Max } else { Reducer::Min })
            }
            _ => total,
        }
    }

    fn softmax(&mut self, input: &View, axes: &[usize], is_logarithm: bool) -> View {
        let order = input.order();
        if let (false, [axis]) = (is_logarithm, axes)
            && let Some(own) = order.iter().position(|other| other == axis)
        {
            let source = self.writer.dense(input, &order);
            let sizes = source.sizes.clone().unwrap_or_default();
            let (ty, empty) = (tensor_type(&sizes, input.element), self.writer.blank(&sizes, input.element, None));
            let text =
                format!("linalg.softmax dimension({own}) ins({} : {ty}) outs({empty} : {ty}) -> {ty}", source.name);
            return View { name: self.writer.op(&text), ..source };
        }
        let largest = self.reduce(input, axes, Reducer::Max);
        let shifted = self.combine("Sub", [input, &largest]);
        let powers = self.function("math.exp", &shifted);
        let sum = self.reduce(&powers, axes, Reducer::Sum);
        if !is_logarithm {
            return self.combine("Div", [&powers, &sum]);
        }
        let logarithm = self.function("math.log", &sum);
        self.combine("Sub", [&shifted, &logarithm])
    }

    pub fn convolution(&mut self, node: &TypedNode, conv: &cnn::Conv, shape: &[i64]) -> Outcome<View> {
        let [input, filter, bias] = node.inputs[..] else { return Err(" that is quantized".to_owned()) };
        if conv.pool_spec.data_format != DataFormat::NCHW || conv.kernel_fmt != cnn::KernelFormat::OIHW {
            return Err(" in this layout".to_owned());
        }
        let folded = self.scaling(node, shape).filter(|_| self.fact(filter).konst.is_some());
        let scales = folded.map(|(_, scales)| self.view(scales)).transpose()?;
        let mut filter = match self.fact(filter).konst.clone() {
            Some(weights) => self.constant(&weights, &crate::windows::channels_last(shape.len()))?,
            None => self.view(filter)?,
        };
        let on_axis = |view: &View, from: usize, to: usize| {
            view.rearranged(&Vec::from_iter(
                (0..shape.len()).map(|axis| (axis == to && from < view.shape.len()).then_some(from)),
            ))
        };
        if let Some(scales) = &scales {
            filter = self.combine("Mul", [&filter, &on_axis(scales, 1, 0)]);
        }
        let input = self.view(input)?;
        let mut sums = self.writer.convolve(
            [&input, &filter],
            &Slide::all(&conv.pool_spec, &input.shape),
            conv.group as i64,
            shape,
        );
        if !self.fact(bias).konst.as_ref().is_some_and(|bias| bias.as_bytes().iter().all(|byte| *byte == 0)) {
            let bias = on_axis(&self.view(bias)?, 0, 1);
            let bias = scales.map_or(bias.clone(), |scales| self.combine("Mul", [&scales, &bias]));
            sums = self.combine("Add", [&sums, &bias]);
        }
        self.views.extend(folded.map(|(product, _)| (product, sums.clone())));
        Ok(sums)
    }

    /// The product of a convolution with a constant for each channel, and those constants, if that is its only use.
    /// A batch norm begins so.
    fn scaling(&self, node: &TypedNode, shape: &[i64]) -> Option<(OutletId, OutletId)> {
        let [only] = node.outputs[0].successors[..] else { return None };
        let user =
            Some(self.graph.node(only.node)).filter(|user| user.op_is::<TypedBinOp>() && user.op.name() == "Mul")?;
        let scales = user.inputs[1 - only.slot];
        let along_channels = shape.iter().enumerate().map(|(axis, size)| if axis == 1 { *size as usize } else { 1 });
        let fits = self.fact(scales).konst.as_ref()?.shape().iter().copied().eq(along_channels);
        (fits && !self.graph.outputs.contains(&node.id.into())).then_some((user.id.into(), scales))
    }
}
