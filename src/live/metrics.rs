//! Prometheus counters. Labels come from fixed lists, never from traffic.

use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use anstream::eprintln;
use anyhow::{Result, anyhow};
use cellwitness_engine::Summary;
use cellwitness_report::Findings;
use tiny_http::{Header, Response, Server};

pub struct Metrics(Arc<Mutex<String>>);

impl Metrics {
    /// A bare port is served on loopback.
    pub fn serve(address: &str) -> Result<Self> {
        let port = address.trim_start_matches(':').parse::<u16>();
        let address = port.map_or(address.into(), |port| format!("127.0.0.1:{port}"));
        let server = Server::http(&address).map_err(|error| anyhow!("cannot serve metrics on {address}: {error}"))?;
        eprintln!("serving metrics on http://{}/metrics", server.server_addr());
        let (page, format) =
            (Arc::<Mutex<String>>::default(), "Content-Type: text/plain; version=0.0.4".parse::<Header>().ok());
        let served = page.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let response = Response::from_string(served.lock().unwrap_or_else(PoisonError::into_inner).clone());
                _ = request.respond(format.iter().cloned().fold(response, Response::with_header));
            }
        });
        Ok(Self(page))
    }

    pub fn update(&self, summary: &Summary, findings: &Findings, dropped: u64) {
        let mut page = String::new();
        let mut family = |name: &str, help: &str, label: &str, values: Vec<(&str, u64)>| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(page, "# HELP cellwitness_{name} {help}\n# TYPE cellwitness_{name} {kind}");
            for (value, count) in values {
                let labels = if label.is_empty() { String::new() } else { format!("{{{label}={value:?}}}") };
                _ = writeln!(page, "cellwitness_{name}{labels} {count}");
            }
        };
        let messages = summary.messages.iter().map(|(protocol, &count)| (protocol.name(), count));
        family("frames_total", "Frames read.", "", vec![("", summary.frames)]);
        family("messages_total", "Messages decoded.", "protocol", messages.collect());
        family("skipped_total", "Frames and chunks that gave no message.", "reason", summary.skipped.ranked());
        family("coverage_total", "What could and could not be verified.", "what", summary.coverage.ranked());
        family("damaged_total", "Messages that were decoded only in part.", "", vec![("", summary.damaged)]);
        family(
            "dropped_packets_total",
            "Packets that the kernel dropped before they were read.",
            "",
            vec![("", dropped)],
        );
        family("overflowed_total", "Entries lost to a full table.", "", vec![("", summary.overflowed)]);
        family("alerts_total", "Findings of medium severity or worse.", "", vec![("", findings.alerts())]);
        family(
            "findings",
            "Findings by their present severity.",
            "severity",
            findings.by_severity().map(|(severity, count)| (severity.name(), count)).collect(),
        );
        family("subscribers", "Subscribers with a timeline.", "", vec![("", summary.subscribers as u64)]);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = page;
    }
}
