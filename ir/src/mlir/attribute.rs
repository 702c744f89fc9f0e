//! Attributes.

use super::{AffineMap, Type, context, handle, interned};
use melior::ir::attribute::{self as melior_attribute, AttributeLike};
use melior::ir::{Attribute, TypeLike};
use mlir_sys as sys;

handle! {
    /// A compile-time constant.
    Attr(Attribute<'static>), MlirAttribute
}

impl Attr {
    pub(super) fn melior(self) -> Attribute<'static> {
        self.0
    }

    fn made(raw: sys::MlirAttribute) -> Attr {
        Attr::wrap(raw).expect("the attribute is well formed")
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
        Attr(melior_attribute::IntegerAttribute::new(ty.melior(), value).into())
    }

    /// A float, rounded to `ty`.
    pub fn float(ty: Type, value: f64) -> Attr {
        Attr(melior_attribute::FloatAttribute::new(context(), ty.melior(), value).into())
    }

    /// A string.
    pub fn string(text: &str) -> Attr {
        Attr(melior_attribute::StringAttribute::new(context(), text).into())
    }

    /// A reference to a symbol.
    pub fn symbol(name: &str) -> Attr {
        Attr(melior_attribute::FlatSymbolRefAttribute::new(context(), name).into())
    }

    /// A type as an attribute.
    pub fn of_type(ty: Type) -> Attr {
        Attr(melior_attribute::TypeAttribute::new(ty.melior()).into())
    }

    /// A list of attributes.
    pub fn array(items: &[Attr]) -> Attr {
        let items: Vec<_> = items.iter().map(|item| item.0).collect();
        Attr(melior_attribute::ArrayAttribute::new(context(), &items).into())
    }

    /// Attributes by name.
    pub fn dictionary(entries: &[(&str, Attr)]) -> Attr {
        let named = |(name, value): &(&str, Attr)| (melior::ir::Identifier::new(context(), name), value.melior());
        let entries: Vec<_> = entries.iter().map(named).collect();
        Attr(melior::ir::attribute::DictionaryAttribute::new(context(), &entries).into())
    }

    /// `array<i64: ...>`.
    pub fn i64s(values: &[i64]) -> Attr {
        Attr(melior_attribute::DenseI64ArrayAttribute::new(context(), values).into())
    }

    /// `array<i32: ...>`.
    pub fn i32s(values: &[i32]) -> Attr {
        Attr(melior_attribute::DenseI32ArrayAttribute::new(context(), values).into())
    }

    /// A vector or tensor constant with these elements, or filled with a single one.
    pub fn dense(ty: Type, elements: &[Attr]) -> Attr {
        let elements: Vec<_> = elements.iter().map(|element| element.raw()).collect();
        // SAFETY: the elements outlive the call.
        Attr::made(unsafe { sys::mlirDenseElementsAttrGet(ty.raw(), elements.len() as isize, elements.as_ptr()) })
    }

    /// The type of a typed attribute, and `none` for any other.
    pub fn ty(self) -> Type {
        Type::wrap(self.0.r#type().to_raw()).unwrap_or_else(|| Type::parse("none"))
    }

    /// The value of an integer of up to 64 bits, an enum or a boolean. True is 1.
    pub fn as_int(self) -> Option<i64> {
        if self.0.is_bool() {
            // SAFETY: the attribute is a boolean.
            return Some(unsafe { sys::mlirBoolAttrGetValue(self.raw()) }.into());
        }
        // SAFETY: the attribute is an integer.
        self.0.is_integer().then(|| unsafe { sys::mlirIntegerAttrGetValueInt(self.raw()) })
    }

    /// The value of a float.
    pub fn as_float(self) -> Option<f64> {
        // SAFETY: the attribute is a float.
        self.0.is_float().then(|| unsafe { sys::mlirFloatAttrGetValueDouble(self.raw()) })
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
        // SAFETY: the attribute holds a type.
        self.0.is_type().then(|| Type::wrap(unsafe { sys::mlirTypeAttrGetValue(self.raw()) }))?
    }

    /// The map that an affine map attribute holds.
    pub fn as_map(self) -> Option<AffineMap> {
        // SAFETY: the attribute holds a map, which the context owns.
        let map = || unsafe { melior::ir::AffineMap::from_raw(sys::mlirAffineMapAttrGetValue(self.raw())) };
        self.0.is_affine_map().then(|| AffineMap::read(map()))
    }

    /// The items of an array, or the elements of a dense constant.
    pub fn as_list(self) -> Option<Vec<Attr>> {
        if let Ok(array) = melior_attribute::ArrayAttribute::try_from(self.0) {
            return (0..array.len()).map(|index| array.element(index).ok().map(Attr)).collect();
        }
        let count: i64 = self.ty().static_shape().filter(|_| self.0.is_dense_elements())?.iter().product();
        Some((0..count).map(|index| self.dense_element(index)).collect())
    }

    /// The entries of a dictionary. Anything else has none.
    pub fn entries(self) -> Vec<(&'static str, Attr)> {
        if !self.0.is_dictionary() {
            return Vec::new();
        }
        // SAFETY: the attribute is a dictionary.
        let count = unsafe { sys::mlirDictionaryAttrGetNumElements(self.raw()) };
        // SAFETY: each position is in range. The context owns the names.
        let entry = |position| unsafe {
            let entry = sys::mlirDictionaryAttrGetElement(self.raw(), position);
            (interned(sys::mlirIdentifierStr(entry.name)), Attr::made(entry.attribute))
        };
        (0..count).map(entry).collect()
    }

    /// The element that fills a dense constant, if a single one does.
    pub fn as_splat(self) -> Option<Attr> {
        // SAFETY: the attribute is dense.
        let splat = self.0.is_dense_elements() && unsafe { sys::mlirDenseElementsAttrIsSplat(self.raw()) };
        splat.then(|| self.dense_element(0))
    }

    /// The integers of an array, a dense array or a dense constant.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        if let Ok(array) = melior_attribute::DenseI64ArrayAttribute::try_from(self.0) {
            (0..array.len()).map(|index| array.element(index).ok()).collect()
        } else if let Ok(array) = melior_attribute::DenseI32ArrayAttribute::try_from(self.0) {
            (0..array.len()).map(|index| array.element(index).ok().map(i64::from)).collect()
        } else {
            self.as_list()?.into_iter().map(Attr::as_int).collect()
        }
    }
}
