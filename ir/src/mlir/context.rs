//! The thread's context, and the diagnostics that it emits.

use super::interned;
use crate::diagnostic::{Diagnostic, Place, Severity};
use melior::diagnostic::{DiagnosticHandlerId, DiagnosticSeverity};
use melior::dialect::DialectRegistry;
use melior::ir::Location;
use melior::{Context, utility};
use std::cell::{Cell, RefCell};

thread_local! {
    /// Made on its first use, unless another tool has lent its own.
    static CONTEXT: Cell<Option<&'static Context>> = const { Cell::new(None) };
    static EMITTED: RefCell<Vec<Diagnostic>> = const { RefCell::new(Vec::new()) };
}

fn create() -> Context {
    let registry = DialectRegistry::new();
    utility::register_all_dialects(&registry);
    utility::register_all_passes();
    // Without threads, a process that holds a context can fork.
    let context = Context::new_with_registry(&registry, false);
    utility::register_all_llvm_translations(&context);
    super::queries::omit_ops_from_diagnostics(&context);
    collect_diagnostics(&context);
    context
}

fn collect_diagnostics(context: &Context) -> DiagnosticHandlerId {
    context.attach_diagnostic_handler(|diagnostic| {
        let converted = convert(&diagnostic);
        EMITTED.with_borrow_mut(|emitted| emitted.push(converted));
        true
    })
}

/// Runs `work` with `lent` as the thread's context. No handle may outlive that.
pub(super) fn borrow<T>(lent: mlir_sys::MlirContext, work: impl FnOnce() -> T) -> T {
    let own = CONTEXT.get();
    if own.is_some_and(|own| own.to_raw().ptr == lent.ptr) {
        return work();
    }
    // SAFETY: the tool that runs a pass keeps its context alive until that ends. The wrapper is leaked, so it frees nothing.
    let context = unsafe { Box::leak(Box::new(melior::ContextRef::from_raw(lent))).to_ref() };
    let handler = collect_diagnostics(context);
    CONTEXT.set(Some(context));
    let result = work();
    CONTEXT.set(own);
    context.detach_diagnostic_handler(handler);
    result
}

pub(crate) fn context() -> &'static Context {
    CONTEXT.get().unwrap_or_else(|| {
        let context = &*Box::leak(Box::new(create()));
        CONTEXT.set(Some(context));
        context
    })
}

/// Sets whether ops of unknown dialects may be parsed.
pub fn allow_unregistered_dialects(allowed: bool) {
    context().set_allow_unregistered_dialects(allowed);
}

/// Whether ops of unknown dialects may be parsed.
pub fn allows_unregistered_dialects() -> bool {
    context().allow_unregistered_dialects()
}

/// Loads dialects, so that their ops can be built.
pub fn load_dialects(names: &[&str]) {
    for name in names {
        context().get_or_load_dialect(name);
    }
}

/// Runs `action`, and returns the diagnostics that MLIR emitted meanwhile.
pub fn capture<T>(action: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
    let earlier = EMITTED.take();
    let result = action();
    (result, EMITTED.replace(earlier))
}

fn convert(diagnostic: &melior::diagnostic::Diagnostic) -> Diagnostic {
    let severity = match diagnostic.severity() {
        DiagnosticSeverity::Error => Severity::Error,
        DiagnosticSeverity::Warning => Severity::Warning,
        DiagnosticSeverity::Note | DiagnosticSeverity::Remark => Severity::Remark,
    };
    let notes = (0..diagnostic.note_count()).filter_map(|index| diagnostic.note(index).ok());
    let main = Diagnostic::new(severity, place(diagnostic.location()), diagnostic.to_string());
    notes.fold(main, |main, note| main.with_note(place(note.location()), note.to_string()))
}

/// The first position in a file that `location` holds.
pub(super) fn place(location: Location) -> Option<Place> {
    if location.is_file_line_col_range() {
        // Line 0 stands for a whole file, as in the location of an implicit module.
        Some(Place {
            file: interned(location.file_line_col_range_filename().as_string_ref().to_raw()).to_owned(),
            line: location.file_line_col_range_start_line().max(1),
            column: location.file_line_col_range_start_column().max(1),
        })
    } else if location.is_name() {
        place(location.name_child_location())
    } else if location.is_call_site() {
        place(location.call_site_callee())
    } else if location.is_fused() {
        (0..location.fused_num_locations()).find_map(|index| place(location.fused_location(index)))
    } else {
        None
    }
}

/// The first name that `location` holds.
pub(super) fn label(location: Location) -> Option<&'static str> {
    if location.is_name() {
        Some(interned(location.name_value().as_string_ref().to_raw()))
    } else if location.is_call_site() {
        label(location.call_site_callee())
    } else if location.is_fused() {
        (0..location.fused_num_locations()).find_map(|index| label(location.fused_location(index)))
    } else {
        None
    }
}
