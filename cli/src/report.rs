//! `sched report`.

use crate::arguments::Report;
use crate::output::{Reported, print};

pub fn run(arguments: &Report) -> Result<(), Reported> {
    let pages = sched_tuner::write_reports(&arguments.folder)?;
    Ok(print(&pages.iter().map(|page| format!("{}\n", page.display())).collect::<String>())?)
}
