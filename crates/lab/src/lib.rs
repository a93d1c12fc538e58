//! Evidence about how RRC and NAS behave, as plain data.
//!
//! [`Lab`] runs a device and a network in one process, with a relay between them that disturbs one message. Nothing
//! leaves the process. [`Observer`] gathers what real captures show.

mod device;
mod experiment;
mod network;
mod observe;
mod pdu;
mod probe;
mod run;
mod security;

pub use experiment::{Action, Experiment, Finding, Lab, Outcome};
pub use observe::{Observation, Observer};
pub use pdu::{Check, Protocol};
