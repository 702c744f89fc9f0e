//! `sched import`.

use crate::arguments::Import;
use crate::output::{Reported, print};
use crate::reading::import;
use crate::writing::refuse_to_replace;
use sched_system::write_atomically;

pub fn run(arguments: &Import) -> Result<(), Reported> {
    if let Some(path) = &arguments.output {
        refuse_to_replace(path, std::slice::from_ref(&arguments.model))?;
    }
    let payload = import(&arguments.model, &arguments.symbols)?;
    match &arguments.output {
        Some(path) => write_atomically(&[(path, payload.text().as_bytes())])?,
        None => print(payload.text())?,
    }
    Ok(())
}
