//! Rejoins the lines that a container runtime cut into pieces.
//!
//! Standard output and standard error are cut apart and share one file, so each has a line of its
//! own under way. A joined line has its first piece's stamp, and comes where its last piece was.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use crate::fields::format::Framing;
use crate::fields::sample::Sample;
use crate::input::{Damage, LineWriter, Rewriter};
use crate::simd::Positions;

/// How a runtime writes pieces.
pub trait Runtime: Send + 'static {
    /// Whether `line` is sure not to be a piece that more will follow. It is asked of every line.
    fn is_whole(line: &[u8]) -> bool;

    /// `None` for a line that breaks the format.
    fn piece(line: &[u8]) -> Option<Piece>;

    /// Changes what comes before a first piece's text to what comes before a whole line's.
    fn mark_whole(front: &mut [u8]);
}

pub struct Piece {
    pub is_stderr: bool,
    pub is_last: bool,
    /// Where the container's own bytes are in the line.
    pub text: Range<usize>,
}

pub struct Rejoiner<R> {
    unfinished: [Option<Unfinished>; 2],
    lines: u64,
    runtime: PhantomData<R>,
}

/// The first piece up to the end of its text, with the text of the later ones.
struct Unfinished {
    joined: Vec<u8>,
    text_start: usize,
    /// What follows the first piece's text.
    back: Vec<u8>,
    lines_before: u64,
}

impl Unfinished {
    fn write(&self, out: &mut LineWriter<'_>) {
        out.mark(self.lines_before);
        out.push(&self.joined);
        out.push(&self.back);
        out.push(b"\n");
    }
}

impl<R: Runtime> Rejoiner<R> {
    pub fn framing(sample: &Sample<'_>) -> Framing {
        let new = |lines_before| -> Box<dyn Rewriter> {
            Box::new(Self {
                unfinished: [None, None],
                lines: lines_before,
                runtime: PhantomData,
            })
        };
        Framing {
            rewriter: (sample.terminator == b'\n').then(|| Arc::new(new) as _),
            ..Framing::default()
        }
    }

    /// The piece that `line` is, unless it is a record by itself.
    #[inline(always)]
    fn piece(&self, line: &[u8]) -> Option<Piece> {
        if matches!(self.unfinished, [None, None]) && R::is_whole(line) {
            return None;
        }
        R::piece(line).filter(|piece| {
            !piece.is_last || self.unfinished[usize::from(piece.is_stderr)].is_some()
        })
    }

    fn add(&mut self, line: &[u8], piece: &Piece, out: &mut LineWriter<'_>) {
        let stream = &mut self.unfinished[usize::from(piece.is_stderr)];
        let unfinished = stream.get_or_insert_with(|| Unfinished {
            joined: line[..piece.text.start].to_vec(),
            text_start: piece.text.start,
            back: line[piece.text.end..].to_vec(),
            lines_before: self.lines,
        });
        unfinished.joined.extend(&line[piece.text.clone()]);
        if let Some(mut whole) = stream.take_if(|_| piece.is_last) {
            R::mark_whole(&mut whole.joined[..whole.text_start]);
            whole.write(out);
        }
    }

    /// A line whose last piece never came is a record as far as it goes.
    fn finish(&mut self, out: &mut LineWriter<'_>) {
        let mut left = std::mem::take(&mut self.unfinished);
        left.sort_by_key(|it| it.as_ref().map(|it| it.lines_before));
        left.iter().flatten().for_each(|it| it.write(out));
    }
}

impl<R: Runtime> Rewriter for Rejoiner<R> {
    fn room_for(&self, input_len: usize) -> usize {
        let held = self.unfinished.iter().flatten();
        input_len
            + 1
            + held
                .map(|it| it.joined.len() + it.back.len() + 1)
                .sum::<usize>()
    }

    fn lines_before_open(&self) -> u64 {
        let longest = self
            .unfinished
            .iter()
            .flatten()
            .max_by_key(|it| it.joined.len());
        longest.map_or(self.lines, |it| it.lines_before)
    }

    fn untouched(&self) -> Option<fn(&[u8], usize) -> Option<u64>> {
        Some(|padded, len| {
            let (mut start, mut count) = (0, 0);
            for end in Positions::new(padded, len, b'\n') {
                let line = &padded[start..end];
                if !R::is_whole(line) && R::piece(line).is_some_and(|piece| !piece.is_last) {
                    return None;
                }
                (start, count) = (end + 1, count + 1);
            }
            (start == len).then_some(count)
        })
    }

    fn pass_over(&mut self, lines: u64) -> Option<u64> {
        let before = self.lines;
        matches!(self.unfinished, [None, None]).then(|| {
            self.lines += lines;
            before
        })
    }

    fn rewrite(
        &mut self,
        input: &[u8],
        is_last: bool,
        out: &mut LineWriter<'_>,
    ) -> Result<usize, Damage> {
        let is_unterminated = is_last && input.last().is_some_and(|&last| last != b'\n');
        let last_end = is_unterminated.then_some(input.len());
        // Lines that are records by themselves are copied in runs.
        let (mut run, mut run_lines, mut start) = (0, self.lines, 0);
        for end in memchr::memchr_iter(b'\n', input).chain(last_end) {
            let (line, next) = (&input[start..end], input.len().min(end + 1));
            if let Some(piece) = self.piece(line) {
                out.copy_lines(&input[run..start], run_lines);
                self.add(line, &piece, out);
                (run, run_lines) = (next, self.lines + 1);
                if out.is_full() && next < input.len() {
                    self.lines += 1;
                    return Ok(next);
                }
            }
            (start, self.lines) = (next, self.lines + 1);
        }
        out.copy_lines(&input[run..start], run_lines);
        if is_last {
            self.finish(out);
        }
        Ok(start)
    }
}
