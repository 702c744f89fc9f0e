//! The data caches of the host, as Linux describes them.

use serde::{Deserialize, Serialize};
use std::path::Path;

/// The geometry of a data cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheShape {
    /// Its size.
    pub bytes: u64,
    /// Its associativity.
    pub ways: u64,
    /// The size of a line.
    pub line_bytes: u64,
}

impl CacheShape {
    /// The first core's cache at this level, if the system describes it.
    pub fn of_host(level: u64) -> Option<CacheShape> {
        let caches = Path::new("/sys/devices/system/cpu/cpu0/cache");
        (0..8).find_map(|index| CacheShape::read(&caches.join(format!("index{index}")), level))
    }

    /// The cache that a folder of sysfs describes, if it is a data cache at this level.
    fn read(folder: &Path, level: u64) -> Option<CacheShape> {
        let text = |name| std::fs::read_to_string(folder.join(name)).ok();
        let number = |name| text(name)?.trim().trim_end_matches('K').parse::<u64>().ok().filter(|number| *number > 0);
        if number("level")? != level || text("type")?.trim() == "Instruction" {
            return None;
        }
        Some(CacheShape {
            bytes: number("size")? << 10,
            ways: number("ways_of_associativity").unwrap_or(8),
            line_bytes: number("coherency_line_size").unwrap_or(64),
        })
    }
}
