//! The progress bar.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cancel::lock;
use crate::{Phase, Progress};

/// A job that is done sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const BOUNDED: &str = "{msg:6} {wide_bar} {percent:>3}% {bytes_per_sec:>12}, {eta} left";
const UNBOUNDED: &str = "{msg:6} {bytes} {bytes_per_sec:>12}, {elapsed}";

pub(super) struct Bar {
    started: Instant,
    /// The job's own output would be drawn over.
    shares_terminal: bool,
    shown: Mutex<Option<(Progress, ProgressBar)>>,
}

impl Bar {
    pub(super) fn new(shares_terminal: bool) -> Arc<Self> {
        Arc::new(Self {
            started: Instant::now(),
            shares_terminal,
            shown: Mutex::default(),
        })
    }

    pub(super) fn show(&self, progress: Progress) {
        if self.started.elapsed() < DELAY {
            return;
        }
        let mut shown = lock(&self.shown);
        let is_new_phase = |(first, _): &mut (Progress, _)| {
            (first.phase, first.total) != (progress.phase, progress.total)
        };
        if let Some((_, bar)) = shown.take_if(is_new_phase) {
            bar.finish_and_clear();
        }
        if self.shares_terminal && progress.is_writing {
            return;
        }
        let (_, bar) = shown.get_or_insert_with(|| (progress, new_bar(progress)));
        bar.set_position(progress.done.max(bar.position()));
    }

    pub(super) fn clear(&self) {
        if let Some((_, bar)) = lock(&self.shown).take() {
            bar.finish_and_clear();
        }
    }
}

fn new_bar(progress: Progress) -> ProgressBar {
    let (bar, template) = match progress.total {
        Some(total) => (ProgressBar::new(total), BOUNDED),
        None if progress.phase == Phase::Commit => (ProgressBar::no_length(), "{msg}"),
        None => (ProgressBar::no_length(), UNBOUNDED),
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = bar
        .with_style(style)
        .with_message(progress.phase.to_string())
        .with_position(progress.done);
    // What was done before the bar appeared must not count as its first instant's speed.
    bar.reset_eta();
    bar
}
