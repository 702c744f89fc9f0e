//! Ops that only move elements: slices, pads, concatenations and gathers.

use crate::scalars::Body;
use crate::views::{View, along, pick};
use crate::writer::{Writer, tensor_type};

impl Body {
    pub fn index(&mut self, number: i64) -> String {
        self.op(&format!("arith.constant {number} : index"))
    }

    /// An op of `arith` on an index and a constant.
    pub fn shift(&mut self, name: &str, index: &str, number: i64) -> String {
        let number = self.index(number);
        self.call(&format!("arith.{name}"), &[index, &number], "index")
    }

    /// An element of `indices` as an index on an axis of this size. A negative one counts from the end.
    /// One that is out of range reads no other memory, and spoils the result.
    pub fn position(&mut self, value: &str, indices: &View, size: i64) -> String {
        let index = self.op(&format!("arith.index_cast {value} : {} to index", indices.element));
        let (is_negative, wrapped) = (self.shift("cmpi slt,", &index, 0), self.shift("addi", &index, size));
        let own = self.call("arith.select", &[&is_negative, &wrapped, &index], "index");
        self.is_in_range = Some(self.shift("cmpi ult,", &own, size));
        self.shift("minui", &own, size - 1)
    }

    /// Where an index of a padded axis lies on the axis itself: at its nearer end, or mirrored at that.
    pub fn inside(&mut self, index: &str, border: i64, size: i64, mirrors: bool) -> String {
        let own = self.shift("subi", index, border);
        if !mirrors || size == 1 {
            let above = self.shift("maxsi", &own, 0);
            return self.shift("minsi", &above, size - 1);
        }
        let period = 2 * (size - 1);
        let positive = self.shift("addi", &own, border * period);
        let (phase, end) = (self.shift("remui", &positive, period), self.index(period));
        let back = self.call("arith.subi", &[&end, &phase], "index");
        self.call("arith.minui", &[&phase, &back], "index")
    }

    /// The index on each of `rank` axes, under loops that run over those in `order`.
    pub fn indices(&mut self, order: &[usize], rank: usize) -> Vec<String> {
        let index = |index: String| match index.strip_prefix('d') {
            Some(number) => self.op(&format!("linalg.index {number} : index")),
            None => self.index(0),
        };
        along(order, rank).into_iter().map(index).collect()
    }
}

impl Writer {
    /// Takes `shape[axis]` elements along `axis`, from `start` on and `step` apart.
    pub fn slice(&mut self, input: &View, shape: &[i64], axis: usize, [start, step]: [i64; 2]) -> View {
        let Some((own, sizes)) = input.axes[axis].zip(input.sizes.as_ref()) else {
            return View { shape: shape.to_vec(), ..input.clone() };
        };
        if step < 0 {
            return self.look_up(input, shape, &[], |body, _, mut at| {
                let back = body.shift("muli", &at[axis], step);
                at[axis] = body.shift("addi", &back, start);
                at
            });
        }
        let [mut starts, mut part, mut steps] = [vec![0; sizes.len()], sizes.clone(), vec![1; sizes.len()]];
        (starts[own], part[own], steps[own]) = (start, shape[axis], step);
        let [whole, ty] = [sizes, &part].map(|sizes| tensor_type(sizes, input.element));
        let name =
            self.op(&format!("tensor.extract_slice {}{starts:?} {part:?} {steps:?} : {whole} to {ty}", input.name));
        View { name, sizes: Some(part), shape: shape.to_vec(), ..input.clone() }
    }

    /// Adds borders of `literal`: for each axis, one before and one after.
    pub fn pad(&mut self, input: &View, borders: &[[i64; 2]], literal: &str) -> View {
        if borders.iter().all(|border| *border == [0, 0]) {
            return input.clone();
        }
        let shape: Vec<_> = input.shape.iter().zip(borders).map(|(size, [low, high])| low + size + high).collect();
        let order = View { shape: shape.clone(), ..input.clone() }.order();
        let (source, value, element) = (self.dense(input, &order), self.scalar(literal, input.element), input.element);
        let [low, high] = [0, 1].map(|side| Vec::from_iter(order.iter().map(|axis| borders[*axis][side])));
        let [old, new] = [&input.shape, &shape].map(|shape| tensor_type(&pick(shape, &order), element));
        let arguments = Vec::from_iter((0..order.len()).map(|axis| format!("%{axis}: index"))).join(", ");
        let text = format!(
            "tensor.pad {} low{low:?} high{high:?} {{\n  ^bb0({arguments}):\n    tensor.yield {value} : {element}\n  }} : {old} to {new}",
            source.name
        );
        View::new(self.op(&text), element, &shape, &order)
    }

    pub fn concat(&mut self, parts: &[View], shape: &[i64], axis: usize) -> View {
        let (order, element) = (View { shape: shape.to_vec(), ..parts[0].clone() }.order(), parts[0].element);
        let Some(own) = order.iter().position(|other| *other == axis) else { return parts[0].clone() };
        let (names, types): (Vec<_>, Vec<_>) = parts
            .iter()
            .map(|part| (self.dense(part, &order).name, tensor_type(&pick(&part.shape, &order), element)))
            .unzip();
        let ty = tensor_type(&pick(shape, &order), element);
        let text = format!("tensor.concat dim({own}) {} : ({}) -> {ty}", names.join(", "), types.join(", "));
        View::new(self.op(&text), element, shape, &order)
    }

    /// Reads each element of a result from `table`. `locate` gets an element of each of `inputs`, which have the
    /// result's shape, and the result's indices. It returns those of the table.
    pub fn look_up(
        &mut self,
        table: &View,
        shape: &[i64],
        inputs: &[View],
        locate: impl FnOnce(&mut Body, &[String], Vec<String>) -> Vec<String>,
    ) -> View {
        let order: Vec<_> = (0..shape.len()).filter(|axis| shape[*axis] > 1).collect();
        self.map_in_order(inputs, (shape, &order), table.element, |body, elements| {
            let Some(sizes) = &table.sizes else { return table.name.clone() };
            let own = body.indices(&order, shape.len());
            let (found, zero) = (locate(body, elements, own), body.index(0));
            let at: Vec<_> =
                table.stored(&found).into_iter().map(|index| if index == "0" { zero.clone() } else { index }).collect();
            let element = body.op(&format!(
                "tensor.extract {}[{}] : {}",
                table.name,
                at.join(", "),
                tensor_type(sizes, table.element)
            ));
            let Some(is_in_range) = body.is_in_range.take() else { return element };
            let spoiled =
                body.number(table.element.choose([f64::NAN, f64::NEG_INFINITY, f64::INFINITY]), table.element);
            body.binary("Select", &[&is_in_range, &element, &spoiled], table.element)
        })
    }
}
