//! Performance counters. One that the machine lacks is absent, never zero.

use perf_event::events::{Cache, CacheOp, CacheResult, Event, Hardware, WhichCache};
use perf_event::{Builder, Counter};
use sched_ir::Diagnostic;

/// The names of the counters that are read where the machine has them.
pub const HARDWARE_COUNTERS: [&str; 4] = ["cycles", "instructions", "l1d_misses", "llc_misses"];

/// Open counters of this process, and of the threads that it starts from now on.
pub struct Counters {
    open: Vec<(&'static str, Counter)>,
    /// Why the first counter that is absent could not be opened.
    pub absent: Option<String>,
}

impl Counters {
    pub fn hardware() -> Counters {
        let l1d = Cache { which: WhichCache::L1D, operation: CacheOp::READ, result: CacheResult::MISS };
        let events =
            [Hardware::CPU_CYCLES.into(), Hardware::INSTRUCTIONS.into(), l1d.into(), Hardware::CACHE_MISSES.into()];
        Counters::open(HARDWARE_COUNTERS.into_iter().zip(events))
    }

    fn open(events: impl IntoIterator<Item = (&'static str, Event)>) -> Counters {
        let mut counters = Counters { open: Vec::new(), absent: None };
        for (name, event) in events {
            let mut builder = Builder::new().kind(event);
            builder.inherit(true);
            match builder.build() {
                Ok(counter) => counters.open.push((name, counter)),
                Err(error) => {
                    counters.absent.get_or_insert_with(|| explain(&error));
                }
            }
        }
        counters
    }

    /// Runs `work`, and returns what each counter saw of it.
    pub fn count(
        &mut self,
        work: impl FnOnce() -> Result<(), Diagnostic>,
    ) -> Result<Vec<(&'static str, f64)>, Diagnostic> {
        let start = |(_, counter): &mut (_, Counter)| {
            counter.read_count_and_time().and_then(|before| counter.enable().map(|()| before)).ok()
        };
        let before: Vec<_> = self.open.iter_mut().map(start).collect();
        work()?;
        let mut counts = Vec::new();
        for ((name, counter), before) in self.open.iter_mut().zip(before) {
            let Some(before) = before else { continue };
            let Ok(after) = counter.disable().and_then(|()| counter.read_count_and_time()) else { continue };
            // A counter that shared its hardware with others ran for only part of the time.
            let enabled = after.time_enabled - before.time_enabled;
            let running = after.time_running - before.time_running;
            if running > 0 {
                counts.push((*name, (after.count - before.count) as f64 * enabled as f64 / running as f64));
            }
        }
        Ok(counts)
    }
}

fn explain(error: &std::io::Error) -> String {
    match error.kind() {
        std::io::ErrorKind::PermissionDenied => "reading them is forbidden; see kernel.perf_event_paranoid".to_owned(),
        std::io::ErrorKind::NotFound | std::io::ErrorKind::Unsupported => "this machine does not offer them".to_owned(),
        _ => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perf_event::events::{Breakpoint, Software};

    /// Touches fresh pages. The allocation is too large for the allocator to reuse memory.
    fn touch(pages: usize) {
        let mut memory = vec![0_u8; 64 << 20];
        memory.iter_mut().step_by(2 << 20).take(pages).for_each(|byte| *byte = 1);
        std::hint::black_box(&memory);
    }

    #[test]
    fn counts_only_the_work_and_all_of_its_threads() {
        let mut counters = Counters::open([("faults", Software::PAGE_FAULTS.into())]);
        let mut faults = |work: fn()| {
            let counts = counters.count(|| {
                work();
                Ok(())
            });
            counts.unwrap().first().map(|(_, count)| *count)
        };
        let on_thread = faults(|| std::thread::spawn(|| touch(30)).join().unwrap());
        touch(30);
        let idle = faults(|| ());
        match (on_thread, idle) {
            (Some(on_thread), Some(idle)) => assert!(on_thread >= 30.0 && idle < 10.0, "{on_thread} and {idle}"),
            // Some containers forbid even software events.
            _ => assert!(counters.absent.is_some()),
        }
    }

    #[test]
    fn an_event_that_cannot_be_opened_is_absent_with_a_reason() {
        let mut counters = Counters::open([("impossible", Breakpoint::read(1, 3).into())]);
        assert_eq!(counters.count(|| Ok(())).unwrap(), []);
        assert!(counters.absent.is_some());
    }
}
