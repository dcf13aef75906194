//! Figures as people read them.

use super::Standing;

/// `None` if there are none.
pub(super) fn listed<'a>(contenders: impl IntoIterator<Item = &'a Standing>) -> Option<String> {
    let labels = Vec::from_iter(contenders.into_iter().map(|it| it.label.as_str()));
    (!labels.is_empty()).then(|| labels.join(", "))
}

/// With two digits that matter, so that no cost reads as nothing.
pub fn dollars(usd: f64) -> String {
    if usd <= 0.0 {
        return "free".to_owned();
    }
    format!("${usd:.*}", (1.0 - usd.log10().floor()).clamp(2.0, 12.0) as usize)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..9.95 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
