//! Results go to stdout; warnings, and progress on a terminal, go to stderr.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use perfloom_analysis::{Style, printable};
use perfloom_input::Progress;
use perfloom_resources::memory;

use crate::escaping::Escaping;

pub type Output = BufWriter<Box<dyn Write>>;

/// When the characters that act on a terminal are escaped on their way to stdout.
#[derive(Clone, Copy)]
pub enum Escape {
    OnTerminal,
    /// For JSON, where an escape changes no value.
    Always,
    /// For text with colours of our own.
    Never,
}

impl From<Style> for Escape {
    fn from(style: Style) -> Self {
        if style == Style::Json { Self::Always } else { Self::OnTerminal }
    }
}

/// 1 lets every message through, 0 only errors, and less than that none.
static MESSAGE_LEVEL: AtomicI32 = AtomicI32::new(1);

pub fn limit_messages(level: i32) {
    MESSAGE_LEVEL.store(level, Ordering::Relaxed);
}

pub fn say(level: &str, text: &str) {
    if MESSAGE_LEVEL.load(Ordering::Relaxed) < i32::from(level != "error") {
        return;
    }
    let lines: Vec<_> = text.split('\n').map(printable).collect();
    // With stderr closed there is nobody left to tell.
    let _ = io::stderr().write_all(format!("perfloom: {level}: {}\n", lines.join("\n")).as_bytes());
}

/// Says in one line why the command failed. A lack of memory is told as that, whatever it broke.
pub fn error(text: &str) {
    match memory::is_out_of_memory(text) {
        true => say("error", &memory::out_of_memory_message()),
        false => say("error", &printable(text)),
    }
}

pub fn warn(text: &str) {
    say("warning", text);
}

pub fn note(text: &str) {
    say("note", text);
}

pub fn stdout(escape: Escape) -> Output {
    let plain = io::stdout().lock();
    let is_escaped = match escape {
        Escape::OnTerminal => plain.is_terminal(),
        Escape::Always => true,
        Escape::Never => false,
    };
    let out: Box<dyn Write> = if is_escaped { Box::new(Escaping::new(plain)) } else { Box::new(plain) };
    BufWriter::with_capacity(1 << 16, out)
}

/// Flushes `out`, unless writing to it has already failed.
pub fn finish(mut out: Output, written: io::Result<()>) -> anyhow::Result<()> {
    written.and_then(|()| out.flush()).context("cannot write to standard output")
}

pub fn to_stdout(write: impl FnOnce(&mut Output) -> io::Result<()>) -> anyhow::Result<()> {
    to_stdout_with(Escape::OnTerminal, write)
}

pub fn to_stdout_with(
    escape: Escape,
    write: impl FnOnce(&mut Output) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = stdout(escape);
    let written = write(&mut out);
    finish(out, written)
}

/// Runs `work` with a bar that follows `progress`. Quick work shows none.
pub fn with_progress<T>(progress: &Progress, total_bytes: u64, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() || MESSAGE_LEVEL.load(Ordering::Relaxed) < 1 {
        return work();
    }
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        // If no thread can be had, the work goes on without a bar.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}");
            let bar = ProgressBar::new(total_bytes)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            while done.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(progress.bytes());
                bar.set_message(if progress.bytes() < total_bytes { "reading" } else { "joining" });
            }
            bar.finish_and_clear();
        });
        let result = work();
        drop(working);
        result
    })
}

/// `word` as it would have to be typed into a shell.
pub fn shell_word(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
