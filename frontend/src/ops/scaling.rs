//! Moves a constant factor for each channel from after a convolution into its filter, where it costs nothing.
//!
//! ```text
//! (conv(x, w) + bias - mean) * scale + shift  =  conv(x, w * scale) + ((bias - mean) * scale + shift)
//! ```

use super::node::Node;
use super::{norms, windows};
use crate::Outcome;
use crate::tensor::{Builder, Tensor, shape};

/// A larger factor might make a filter's terms overflow, though their sum does not.
const LARGEST_SCALE: f64 = 1e18;

/// A convolution, and what its only user does to each channel.
pub struct Scaling<'a> {
    convolution: &'a Node<'a>,
    user: &'a str,
    channels: norms::Channels,
}

impl<'a> Scaling<'a> {
    /// `user` is a product or a batch norm, and lacks the input that `convolution` gives.
    pub fn of(builder: &mut Builder, convolution: &'a Node, user: &'a Node) -> Option<Scaling<'a>> {
        let filter = convolution.ranked(1, 3).ok()?;
        let (filters, element) = (filter.shape()[0], filter.element());
        let all_constant = user.inputs.iter().flatten().chain([filter]).all(|input| input.constant().is_some());
        if !all_constant || user.proto.output.len() != 1 {
            return None;
        }
        let channels = match &user.inputs[..] {
            [None, Some(factor)] | [Some(factor), None] if user.op() == "Mul" => {
                let along_channels = shape::resized(&vec![1; filter.rank()], 1, filters);
                if factor.count() != filters || factor.element() != element {
                    return None;
                }
                let scale = factor.broadcast(&along_channels).ok()?.rearranged(&[Some(1)]);
                let zeros = Tensor::filled(element, &[filters], 0);
                norms::Channels { mean: zeros.clone(), scale, shift: zeros }
            }
            [None, ..] if user.op() == "BatchNormalization" => {
                norms::Channels::of(builder, user, filters, element).ok()?
            }
            _ => return None,
        };
        let is_moderate = channels.scale.constant()?.numbers().iter().all(|scale| scale.float().abs() < LARGEST_SCALE);
        is_moderate.then_some(Scaling { convolution, user: user.proto.label(), channels })
    }

    /// The user's result.
    pub fn convolve(&self, builder: &mut Builder) -> Outcome<Tensor> {
        let norms::Channels { mean, scale, shift } = &self.channels;
        let sums = windows::convolve(builder, self.convolution, Some(scale))?;
        self.user.clone_into(&mut builder.writer.node);
        let zero = Tensor::filled(sums.element(), &[], 0);
        let bias = windows::bias(self.convolution)?.unwrap_or(&zero);
        let offset =
            builder.apply([bias, mean, scale, shift], |[bias, mean, scale, shift]| (bias - mean) * scale + shift)?;
        windows::add_to_channels(builder, sums, Some(&offset))
    }
}
