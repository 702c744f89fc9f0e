//! Attributes.

use super::{AffineMap, Type, context, handle, interned};
use melior::ir::attribute::{
    ArrayAttribute, AttributeLike, BoolAttribute, DenseElementsAttribute, DenseI32ArrayAttribute,
    DenseI64ArrayAttribute, DictionaryAttribute, FlatSymbolRefAttribute, FloatAttribute, IntegerAttribute,
    StringAttribute, TypeAttribute,
};
use melior::ir::{Attribute, Identifier, TypeLike};
use mlir_sys as sys;

handle! {
    /// A compile-time constant.
    Attr(Attribute<'static>), MlirAttribute
}

impl Attr {
    /// The attribute as one of melior's subtypes. Test for the subtype first: a failed conversion prints the attribute.
    fn downcast<T: TryFrom<Attribute<'static>, Error = melior::Error>>(self) -> T {
        T::try_from(self.0).expect("the attribute has been tested")
    }

    /// Parses an attribute that the program spelled, and so must be well formed.
    pub fn parse(text: &str) -> Attr {
        Attr(Attribute::parse(context(), text).unwrap_or_else(|| panic!("{text} is not an attribute")))
    }

    /// Parses a user's text as a constant of type `ty`.
    pub fn parse_as(text: &str, ty: Type) -> Option<Attr> {
        super::capture(|| Attribute::parse(context(), &format!("{text} : {ty}")).map(Attr)).0
    }

    /// The attribute that is only present or absent.
    pub fn unit() -> Attr {
        Attr(Attribute::unit(context()))
    }

    /// An integer or index.
    pub fn int(ty: Type, value: i64) -> Attr {
        Attr(IntegerAttribute::new(ty.inner(), value).into())
    }

    /// A float, rounded to `ty`.
    pub fn float(ty: Type, value: f64) -> Attr {
        Attr(FloatAttribute::new(context(), ty.inner(), value).into())
    }

    /// A string.
    pub fn string(text: &str) -> Attr {
        Attr(StringAttribute::new(context(), text).into())
    }

    /// A reference to a symbol.
    pub fn symbol(name: &str) -> Attr {
        Attr(FlatSymbolRefAttribute::new(context(), name).into())
    }

    /// A type as an attribute.
    pub fn of_type(ty: Type) -> Attr {
        Attr(TypeAttribute::new(ty.inner()).into())
    }

    /// A list of attributes.
    pub fn array(items: &[Attr]) -> Attr {
        let items: Vec<_> = items.iter().map(|item| item.0).collect();
        Attr(ArrayAttribute::new(context(), &items).into())
    }

    /// Attributes by name.
    pub fn dictionary(entries: &[(&str, Attr)]) -> Attr {
        let named = |(name, value): &(&str, Attr)| (Identifier::new(context(), name), value.inner());
        let entries: Vec<_> = entries.iter().map(named).collect();
        Attr(DictionaryAttribute::new(context(), &entries).into())
    }

    /// `array<i64: ...>`.
    pub fn i64s(values: &[i64]) -> Attr {
        Attr(DenseI64ArrayAttribute::new(context(), values).into())
    }

    /// `array<i32: ...>`.
    pub fn i32s(values: &[i32]) -> Attr {
        Attr(DenseI32ArrayAttribute::new(context(), values).into())
    }

    /// A vector or tensor constant with these elements, or filled with a single one.
    pub fn dense(ty: Type, elements: &[Attr]) -> Attr {
        let elements: Vec<_> = elements.iter().map(|element| element.0).collect();
        Attr(DenseElementsAttribute::new(ty.inner(), &elements).expect("the type is shaped").into())
    }

    /// The type of a typed attribute, and `none` for any other.
    pub fn ty(self) -> Type {
        Type::wrap(self.0.r#type().to_raw()).unwrap_or_else(Type::none)
    }

    /// The value of an integer of up to 64 bits, an enum or a boolean. True is 1.
    pub fn as_int(self) -> Option<i64> {
        if self.0.is_bool() {
            return Some(self.downcast::<BoolAttribute>().value().into());
        }
        self.0.is_integer().then(|| self.downcast::<IntegerAttribute>().value())
    }

    /// The value of a float.
    pub fn as_float(self) -> Option<f64> {
        self.0.is_float().then(|| self.downcast::<FloatAttribute>().value())
    }

    /// The text of a string, or the name in a flat symbol reference.
    pub fn as_str(self) -> Option<&'static str> {
        if self.0.is_string() {
            // SAFETY: the attribute is a string.
            return Some(interned(unsafe { sys::mlirStringAttrGetValue(self.raw()) }));
        }
        // SAFETY: the attribute is a flat symbol reference.
        self.0.is_flat_symbol_ref().then(|| interned(unsafe { sys::mlirFlatSymbolRefAttrGetValue(self.raw()) }))
    }

    /// The type that a type attribute holds.
    pub fn as_type(self) -> Option<Type> {
        if !self.0.is_type() {
            return None;
        }
        Type::wrap(self.downcast::<TypeAttribute>().value().to_raw())
    }

    /// The map that an affine map attribute holds.
    pub fn as_map(self) -> Option<AffineMap> {
        // SAFETY: the attribute holds a map, which the context owns.
        let map = || unsafe { melior::ir::AffineMap::from_raw(sys::mlirAffineMapAttrGetValue(self.raw())) };
        self.0.is_affine_map().then(|| AffineMap::read(map()))
    }

    /// The items of an array, or the elements of a dense constant.
    pub fn as_list(self) -> Option<Vec<Attr>> {
        if self.0.is_array() {
            let array: ArrayAttribute = self.downcast();
            return (0..array.len()).map(|index| array.element(index).ok().map(Attr)).collect();
        }
        if !self.0.is_dense_elements() {
            return None;
        }
        let count: i64 = self.ty().static_shape()?.iter().product();
        Some((0..count).map(|index| self.dense_element(index)).collect())
    }

    /// The entries of a dictionary. Anything else has none.
    pub fn entries(self) -> Vec<(&'static str, Attr)> {
        if !self.0.is_dictionary() {
            return Vec::new();
        }
        let dictionary: DictionaryAttribute = self.downcast();
        let entries = (0..dictionary.len()).filter_map(|position| dictionary.element(position).ok());
        entries.map(|(name, value)| (interned(name.as_string_ref().to_raw()), Attr(value))).collect()
    }

    /// The element that fills a dense constant, if a single one does.
    pub fn as_splat(self) -> Option<Attr> {
        let is_splat = self.0.is_dense_elements() && self.downcast::<DenseElementsAttribute>().is_splat();
        is_splat.then(|| self.dense_element(0))
    }

    /// The integers of an array, a dense array or a dense constant.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        if self.0.is_dense_i64_array() {
            let array: DenseI64ArrayAttribute = self.downcast();
            (0..array.len()).map(|index| array.element(index).ok()).collect()
        } else if self.0.is_dense_i32_array() {
            let array: DenseI32ArrayAttribute = self.downcast();
            (0..array.len()).map(|index| array.element(index).ok().map(i64::from)).collect()
        } else {
            self.as_list()?.into_iter().map(Attr::as_int).collect()
        }
    }
}
