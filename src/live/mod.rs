//! Input that does not end: its sources, the loop that analyses it, checkpoints and metrics.

mod checkpoint;
mod folder;
#[cfg(target_os = "linux")]
mod interface;
mod metrics;
mod monitor;

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};

use anyhow::{Context, Result};
use cellwitness_wire::capture::{Frame, Reader};
pub use metrics::Metrics;
pub use monitor::{Monitor, Options};

use self::folder::{Position, Stamp};

const FRAMES_IN_FLIGHT: usize = 8192;

#[derive(clap::Args)]
#[group(id = "source", required = true, multiple = false)]
pub struct Source {
    /// Read a capture from standard input, as from `tcpdump -U -w -`
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    stdin: Option<String>,
    /// Listen on a network interface (Linux; needs CAP_NET_RAW)
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    /// Follow the captures in a folder as they are written and rotated
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
}

/// What a source's thread tells the monitor.
enum Input {
    /// The frames that follow are from the capture with this index and name.
    Opened(usize, String),
    Frame(Frame),
    /// A file has been read to its end, with a note if it could not all be read.
    Closed(String, Stamp, Option<String>),
    /// The kernel has dropped this many packets in all.
    Dropped(u64),
    Note(String),
    Failed(anyhow::Error),
}

type Outlet = SyncSender<Input>;

impl Source {
    /// Reads on its own thread, so that time can pass while nothing arrives. The channel closes at the end.
    fn start(&self, position: &Position) -> Receiver<Input> {
        let (outlet, inputs) = mpsc::sync_channel(FRAMES_IN_FLIGHT);
        let (interface, folder, position) = (self.interface.clone(), self.folder.clone(), position.clone());
        std::thread::spawn(move || {
            let result = match (interface, folder) {
                (Some(name), _) => {
                    listen(&name, position.next_index, &outlet).with_context(|| format!("cannot listen on {name}"))
                }
                (_, Some(path)) => folder::follow(&path, position, &outlet)
                    .with_context(|| format!("cannot follow {}", path.display())),
                _ => read_stdin(position.next_index, &outlet).context("cannot read standard input"),
            };
            result.err().map(|error| outlet.send(Input::Failed(error)))
        });
        inputs
    }
}

#[cfg(target_os = "linux")]
use interface::listen;

#[cfg(not(target_os = "linux"))]
fn listen(name: &str, _: usize, _: &Outlet) -> Result<()> {
    anyhow::bail!("that needs Linux; pipe `tcpdump -U -i {name} -w -` into `watch -`")
}

fn read_stdin(index: usize, outlet: &Outlet) -> Result<()> {
    outlet.send(Input::Opened(index, "-".into()))?;
    let (mut reader, mut frame) = (Reader::new(Box::new(io::stdin()), index)?, Frame::default());
    while reader.read(&mut frame)? {
        outlet.send(Input::Frame(std::mem::take(&mut frame)))?;
    }
    Ok(reader.note.map_or(Ok(()), |note| outlet.send(Input::Note(format!("standard input {note}"))))?)
}
