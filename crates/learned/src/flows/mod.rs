//! User traffic: learning what is normal, and finding floods while evolving classes for them.

mod episode;
mod sample;
mod watcher;

use cellwitness_detect::Traffic;
use cellwitness_flow::{FlowRow, FlowTable, Tunnel};
pub use sample::Sample;
use serde::{Deserialize, Serialize};
pub use watcher::FloodWatcher;

/// The model's section for [`Scope`].
pub const SCOPE_SECTION: &str = "flow-scope";

/// Which traffic a flow baseline knows. One that was learned in tunnels would find a core's own traffic strange.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    #[default]
    Everything,
    Tunnels,
}

fn count(table: &mut FlowTable, traffic: &Traffic, mut emit: impl FnMut(&FlowRow)) {
    let (envelope, owner) = (traffic.envelope, traffic.subscriber.map(|subscriber| subscriber.key));
    let tunnel = traffic.teid.map(|teid| Tunnel {
        teid,
        source: envelope.ends.source.ip(),
        destination: envelope.ends.destination.ip(),
    });
    table.packet(envelope.time, envelope.frame, traffic.packet, tunnel, || owner, &mut emit);
}
