//! `sched worker`, which `sched tune` starts.

use crate::output::Reported;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub fn run(is_session: bool) -> Result<(), Reported> {
    sched_system::die_with_parent();
    let served = if is_session {
        sched_tuner::serve(std::io::stdin().lock(), std::io::stdout().lock())
    } else {
        // Unlike its path, this still names the same program after an upgrade.
        sched_tuner::relay(Command::new("/proc/self/exe").arg0("sched").args(["worker", "--session"]))
    };
    // An error here means that the tuner has gone, and has said why if it could.
    served.map_err(|_| Reported)
}
