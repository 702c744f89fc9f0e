//! `sched plugin`.

use crate::output::{Reported, print};
use sched_ir::{Diagnostic, Place};

/// The file that is built and installed beside the binary.
const FILE: &str = "sched-plugin";

pub fn run() -> Result<(), Reported> {
    let path = crate::tune::own_path()?.with_file_name(FILE);
    if !path.exists() {
        let error = Diagnostic::error(Place::start_of(path.display()), "the plugin is missing");
        return Err(error.with_help(format!("keep `{FILE}` in the same folder as `sched`")).into());
    }
    Ok(print(&format!("{}\n", path.display()))?)
}
