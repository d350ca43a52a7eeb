//! Syslog files: `STAMP HOST PROGRAM[PID]: MESSAGE`, where the pid is optional.

use super::{Line, Slot};
use crate::fields::time::Clock;

pub const NAMES: &[&str] = &["time", "host", "program", "pid", "message"];
const TIME: usize = 0;
pub const HOST: usize = 1;
pub const PROGRAM: usize = 2;
const PID: usize = 3;
const MESSAGE: usize = 4;

#[inline]
pub fn scan(line: Line<'_>, clock: &Clock, slots: &mut [Slot]) -> bool {
    let slots = slots.first_chunk_mut();
    slots.is_some_and(|slots| fields(line, clock, slots).is_some())
}

#[inline]
fn fields(line: Line<'_>, clock: &Clock, slots: &mut [Slot; NAMES.len()]) -> Option<()> {
    // As sent over the wire, a priority such as `<34>` comes first.
    let start = match line.byte(0) {
        b'<' => line.len().min(line.digits_end(1) + 1),
        _ => 0,
    };
    let stamp_end = start + clock.stamp_len(&line.text[start..], false)?;
    slots[TIME] = Slot::plain(start, stamp_end);
    let host = after_spaces(line, stamp_end)?;
    let host_end = line.find(host, |block| block.eq(b' '));
    slots[HOST] = Slot::plain(host, host_end);
    let program = after_spaces(line, host_end)?;
    slots[MESSAGE] = Slot::plain(program, line.len());
    let program_end = line.find(program, |block| block.any_of(*b" [:"));
    let (mut pid, mut colon) = (Slot::default(), program_end);
    if line.byte(program_end) == b'[' {
        pid = Slot::plain(program_end + 1, line.digits_end(program_end + 1));
        colon = (line.byte(pid.end) == b']').then_some(pid.end + 1)?;
    }
    if line.byte(colon) != b':' || program_end == program {
        return None;
    }
    let message = colon + 1 + usize::from(line.byte(colon + 1) == b' ');
    slots[PROGRAM] = Slot::plain(program, program_end);
    slots[PID] = pid;
    slots[MESSAGE] = Slot::plain(message, line.len());
    Some(())
}

#[inline]
fn after_spaces(line: Line<'_>, at: usize) -> Option<usize> {
    let spaces = line.text[at..].iter().take_while(|&&byte| byte == b' ');
    Some(at + spaces.count()).filter(|&end| end > at)
}
