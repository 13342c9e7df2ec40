//! Removing the file that is being written when a signal ends the process.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tempfile::TempPath;

/// The file being written. A signal removes it, and leaves `None`.
static PENDING_FILE: Mutex<Option<TempPath>> = Mutex::new(None);

/// No signal is acted on while this lock is held.
pub fn lock_pending_file() -> MutexGuard<'static, Option<TempPath>> {
    PENDING_FILE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes SIGINT, SIGTERM and SIGHUP remove the pending file, and then have the effect that the parent process chose.
///
/// The process thus dies by the signal, which stops a shell's loop too, or ignores it, as `nohup` asks for SIGHUP.
/// Call this before any thread starts, since threads inherit the signal mask.
#[cfg(unix)]
pub fn install_handler() -> Result<()> {
    use nix::sys::signal::{SigSet, Signal, raise};

    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block()?;
    let handle_signal = move || -> nix::Result<()> {
        let signal = signals.wait()?;
        let mut pending_file = lock_pending_file();
        *pending_file = None;
        // The first process of a container cannot die by a signal's default action.
        if std::process::id() == 1 {
            std::process::exit(128 + signal as i32);
        }
        signals.thread_unblock()?;
        raise(signal)?;
        signals.thread_block()
    };
    std::thread::Builder::new().spawn(move || while handle_signal().is_ok() {})?;
    Ok(())
}

/// Makes Ctrl-C remove the pending file and end the process.
#[cfg(not(unix))]
pub fn install_handler() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        let mut pending_file = lock_pending_file();
        *pending_file = None;
        std::process::exit(130);
    })?)
}
