//! The progress bar. It appears on a terminal once the work has taken a second, and leaves no trace.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::settings::Settings;
use crate::support::progress::Progress;

const DELAY: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
const TEMPLATE: &str = "{msg:<16} [{wide_bar}] {percent:>3}% {elapsed:>3}";

/// Shows the progress in `settings` while `work` runs, unless the log does. To print, suspend the bar.
pub fn during<T>(settings: &Settings, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = &ProgressBar::hidden();
    if settings.verbose || !io::stderr().is_terminal() {
        return work(bar);
    }
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel();
        // Where no thread can be made, the work is done without a bar.
        let _ = thread::Builder::new().spawn_scoped(scope, move || draw(bar, &settings.progress, &finished));
        work(bar)
    })
}

/// Keeps `bar` up to date until the other end of `finished` is dropped.
fn draw(bar: &ProgressBar, progress: &Progress, finished: &Receiver<()>) {
    let lasts = |time| finished.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !lasts(DELAY) {
        return;
    }
    bar.set_style(ProgressStyle::with_template(TEMPLATE).expect("it is well formed").progress_chars("=> "));
    bar.set_draw_target(ProgressDrawTarget::stderr());
    while lasts(REFRESH) {
        let (stage, done) = progress.read();
        bar.set_message(stage.activity);
        bar.update(|state| {
            state.set_len(stage.steps as u64);
            state.set_pos(done as u64);
        });
    }
    bar.finish_and_clear();
}
