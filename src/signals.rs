//! Ctrl-C and SIGTERM: the first asks the work to wind up, and the second ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 2, STOP.clone())?;
        flag::register(signal, STOP.clone())?;
    }
    Ok(())
}

pub fn is_stopping() -> bool {
    STOP.load(Ordering::Relaxed)
}
