//! logfmt: `key=value` pairs between blanks. A value may be quoted, and a key may stand alone.

use super::keys::Keys;
use super::{Line, Marks, Slot};

/// A record keeps to the format if it has a pair, and closes its quotes.
#[inline]
pub fn scan(line: Line<'_>, mut keys: impl Keys, slots: &mut [Slot]) -> bool {
    let mut marks = Marks::new(line, |block| block.at_most(b' ') | block.any_of(*b"=\"\\"));
    let (mut start, mut has_pair) = (0, false);
    while start < line.len() {
        let key_end = marks.next().unwrap_or(line.len());
        let (value, end) = match line.byte(key_end) {
            b'=' if line.byte(key_end + 1) == b'"' => {
                let Some((end, form)) = marks.next().and_then(|_| marks.closing_quote()) else {
                    return false;
                };
                let start = key_end + 2;
                (Slot { start, end, form }, end)
            }
            b'=' => loop {
                let end = marks.next().unwrap_or(line.len());
                if line.byte(end) <= b' ' {
                    break (Slot::plain(key_end + 1, end), end);
                }
            },
            b'"' if key_end == start => match marks.closing_quote() {
                Some((end, _)) => (Slot::default(), end),
                None => return false,
            },
            b'"' | b'\\' => continue,
            _ => (Slot::plain(key_end, key_end), key_end),
        };
        if key_end > start {
            has_pair |= end > key_end;
            if let Some(slot) = keys.interest_at(0, line, start, key_end).slot
                // A word in free text does not wipe out the pair of that name.
                && (end > key_end || slots[slot].end == 0)
            {
                slots[slot] = value;
            }
        }
        start = end + 1;
    }
    has_pair
}

/// Whether `line` opens with a pair, as free text that only holds one does not.
pub fn starts_with_pair(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    let in_key =
        |byte: &u8| byte.is_ascii_alphanumeric() || *byte > 127 || b"_-.@/:".contains(byte);
    let key_len = line.iter().take_while(|byte| in_key(byte)).count();
    key_len > 0 && line.get(key_len) == Some(&b'=')
}
