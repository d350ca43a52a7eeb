//! The progress bar.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressState, ProgressStyle};

use crate::cancel::lock;
use crate::{Phase, Progress};

/// A job that is done sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const BOUNDED: &str = "{msg:6} {wide_bar} {percent:>3}% {speed:>12}{left:>11}";
const UNBOUNDED: &str = "{msg:6} {bytes} {speed:>12}, {elapsed}";

pub(super) struct Bar {
    started: Instant,
    /// The job's own output would be drawn over.
    shares_terminal: bool,
    state: Mutex<State>,
}

struct State {
    /// The phase and its total.
    stage: Option<(Phase, Option<u64>)>,
    stage_started: Instant,
    shown: Option<ProgressBar>,
    is_closed: bool,
}

impl Bar {
    pub(super) fn new(shares_terminal: bool) -> Arc<Self> {
        let started = Instant::now();
        Arc::new(Self {
            started,
            shares_terminal,
            state: Mutex::new(State {
                stage: None,
                stage_started: started,
                shown: None,
                is_closed: false,
            }),
        })
    }

    pub(super) fn show(&self, progress: Progress) {
        let state = &mut *lock(&self.state);
        let stage = (progress.phase, progress.total);
        if state.stage.replace(stage) != Some(stage) {
            state.stage_started = Instant::now();
            state.shown.take().inspect(ProgressBar::finish_and_clear);
        }
        let is_in_the_way = self.shares_terminal && progress.is_writing;
        if state.is_closed || is_in_the_way || self.started.elapsed() < DELAY {
            return;
        }
        let new = || new_bar(progress).with_elapsed(state.stage_started.elapsed());
        let bar = state.shown.get_or_insert_with(new);
        bar.set_position(progress.done.max(bar.position()));
    }

    /// Clears the bar for good.
    pub(super) fn close(&self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        state.shown.take().inspect(ProgressBar::finish_and_clear);
    }
}

fn new_bar(progress: Progress) -> ProgressBar {
    let (bar, template) = match progress.total {
        Some(total) => (ProgressBar::new(total), BOUNDED),
        None if progress.phase == Phase::Commit => (ProgressBar::no_length(), "{msg}"),
        None => (ProgressBar::no_length(), UNBOUNDED),
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let style = style.with_key("speed", speed).with_key("left", time_left);
    bar.with_style(style)
        .with_message(progress.phase.to_string())
        .with_position(progress.done)
}

/// The mean since the phase began. indicatif's own estimate would take all that was done before
/// the bar appeared for the work of an instant.
fn bytes_per_second(state: &ProgressState) -> f64 {
    state.pos() as f64 / state.elapsed().as_secs_f64().max(0.001)
}

fn speed(state: &ProgressState, to: &mut dyn Write) {
    let _ = write!(to, "{}/s", HumanBytes(bytes_per_second(state) as u64));
}

fn time_left(state: &ProgressState, to: &mut dyn Write) {
    let bytes = state.len().unwrap_or(0).saturating_sub(state.pos());
    if let Ok(time) = Duration::try_from_secs_f64(bytes as f64 / bytes_per_second(state)) {
        let _ = write!(to, "{:#} left", HumanDuration(time));
    }
}
