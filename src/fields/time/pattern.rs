//! Rules out text that a strptime pattern cannot match, as jiff allocates for each mismatch.

/// False only if `text` does not start with a match. It stops at a directive that it does not know.
pub fn may_start(pattern: &str, mut text: &[u8]) -> bool {
    let mut pattern = pattern.bytes();
    while let Some(byte) = pattern.next() {
        if byte.is_ascii_whitespace() {
            text = text.trim_ascii_start();
            continue;
        }
        let len = match byte {
            b'%' => {
                let width = match pattern.next() {
                    Some(b'Y') if !matches!(text, [b'+' | b'-', ..]) => 4,
                    Some(b'y' | b'm' | b'd' | b'H' | b'M' | b'S') => 2,
                    Some(b'a' | b'A' | b'b' | b'B') => {
                        return text.first().is_some_and(u8::is_ascii_alphabetic);
                    }
                    _ => return true,
                };
                text = text.trim_ascii_start();
                let start = text.iter().take(width);
                start.take_while(|byte| byte.is_ascii_digit()).count()
            }
            literal => usize::from(text.first() == Some(&literal)),
        };
        if len == 0 {
            return false;
        }
        text = &text[len..];
    }
    true
}

#[cfg(test)]
mod tests {
    use jiff::fmt::strtime::BrokenDownTime;

    use super::may_start;

    #[test]
    fn no_match_is_ruled_out() {
        let samples = [
            ("%Y-%m-%d %H:%M:%S", "2026-03-01 10:05:09"),
            ("%Y%m%d%H%M", "202603011005"),
            ("[%d.%m.%y] %S", "[01.03.26] 09"),
            ("%d %b %Y", "01 Mar 2026"),
            ("%a é%H", "Sun é10"),
        ];
        for (pattern, stamp) in samples {
            let edits = |text: Vec<u8>| {
                let mut edited = vec![text.clone()];
                for at in 0..text.len() {
                    let (before, after) = text.split_at(at);
                    edited.push([before, &after[1..]].concat());
                    edited.extend(b"01 \t\x0b+-a".map(|byte| [before, &[byte], after].concat()));
                }
                edited
            };
            for text in edits(stamp.into()).into_iter().flat_map(edits) {
                let matches = BrokenDownTime::parse_prefix(pattern, &text).is_ok();
                let shown = text.escape_ascii();
                assert!(may_start(pattern, &text) || !matches, "{pattern}: {shown}");
            }
            assert!(!may_start(pattern, b"\tat Main.run"), "{pattern}");
        }
    }
}
