//! Sizes as people write them, and as GNU sort reads them.

use crate::platform;

/// A size whose bare number is bytes.
pub(super) fn bytes(text: &str) -> Result<usize, String> {
    parse(text, 1.0)
}

/// A size whose bare number is KiB, as in `sort -S`.
pub(super) fn memory(text: &str) -> Result<usize, String> {
    parse(text, 1024.0)
}

fn parse(text: &str, bare_unit: f64) -> Result<usize, String> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(digits.unwrap_or(text.len()));
    let unit = match unit.trim().to_ascii_uppercase().as_bytes() {
        b"" => Some(bare_unit),
        b"B" => Some(1.0),
        b"%" => Some(platform::usable_memory() as f64 / 100.0),
        [prefix] | [prefix, b'B'] | [prefix, b'I', b'B'] => {
            let power = b"KMGTPE".iter().position(|known| known == prefix);
            power.map(|power| 1024f64.powi(power as i32 + 1))
        }
        _ => None,
    };
    let size = number
        .parse::<f64>()
        .ok()
        .zip(unit)
        .map(|(number, unit)| (number * unit) as usize);
    size.ok_or_else(|| "expected a size such as 64K, 512M, 2G or 25%".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_powers_of_1024() {
        let sizes =
            ["512M", "1.5g", "2 KiB", "3kb", "100b", "100"].map(|text| bytes(text).unwrap());
        assert_eq!(sizes, [512 << 20, 3 << 29, 2048, 3072, 100, 100]);
        assert_eq!(memory("100"), Ok(102_400));
        assert!(
            ["lots", "", "M", "-1M", "1X", "1..2"]
                .iter()
                .all(|text| bytes(text).is_err())
        );
    }
}
