//! Numbers as people read them.

/// A number with at least three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|limit| value < **limit * 0.9995).count();
    format!("{value:.decimals$}")
}

/// A time in the unit that suits it, as in `14.7 µs`.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", rounded(seconds / scale))
}
