//! The macro that defines the handle types.

/// Defines a handle that wraps one of melior's and compares by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($inner:ty), $raw:ident $(, checked by $check:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name($inner);

        impl $name {
            /// The handle as melior has it. This panics for an op that has been erased, and for its values.
            pub(super) fn inner(self) -> $inner {
                $(self.$check();)?
                self.0
            }

            /// The handle as the C API has it, with the same check as `inner`.
            pub(super) fn raw(self) -> mlir_sys::$raw {
                self.inner().to_raw()
            }

            /// Like `raw`, also for what has been erased.
            pub(super) fn address(self) -> mlir_sys::$raw {
                self.0.to_raw()
            }

            /// Wraps what the C API returned, which is null or live.
            pub(super) fn wrap(raw: mlir_sys::$raw) -> Option<Self> {
                // SAFETY: the pointer is not null, and its owner outlives the handle by the module's rule.
                (!raw.ptr.is_null()).then(|| Self(unsafe { <$inner>::from_raw(raw) }))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.address().ptr == other.address().ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.address().ptr.hash(state);
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }
    };
}
pub(super) use handle;
