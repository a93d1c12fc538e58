//! Decoded messages as `decode` shows them.

use std::io::{self, Write};

use cellwitness_wire::capture::frame_number;
use cellwitness_wire::transport::{Ends, Envelope};
use cellwitness_wire::{Format, Message, Node, Privacy};

use crate::{printable, timestamp};

/// Holds the buffers that are reused from message to message.
#[derive(Default)]
pub struct Printer {
    /// The current path, and for each group so far where its own shown path starts and ends in it.
    path: String,
    bounds: Vec<(usize, usize)>,
    text: String,
}

impl Printer {
    /// Written by hand because a serialiser would escape every path, and this is most of `decode`'s time.
    pub fn json(&mut self, out: &mut Vec<u8>, source: &str, envelope: &Envelope, message: &Message) -> io::Result<()> {
        number(out, br#"{"type":"message","frame":"#, frame_number(envelope.frame));
        out.extend_from_slice(br#","source":"#);
        serde_json::to_writer(&mut *out, source)?;
        write!(out, r#","time":"{}","protocol":"{}","name":"#, timestamp(envelope.time), message.protocol.name())?;
        serde_json::to_writer(&mut *out, message.name)?;
        if envelope.ends != Ends::NONE {
            write!(out, r#","from":"{}","to":"{}""#, envelope.ends.source, envelope.ends.destination)?;
        }
        number(out, br#","chunk":"#, envelope.chunk);
        if envelope.duplicate {
            out.extend_from_slice(br#","duplicate":true"#);
        }
        if let Some(damage) = message.damage {
            out.extend_from_slice(br#","damage":"#);
            serde_json::to_writer(&mut *out, damage)?;
        }
        out.extend_from_slice(br#","fields":["#);
        self.bounds.clear();
        for node in message.nodes() {
            let start = self.enter(node);
            if is_shown(node) {
                out.extend_from_slice(br#"{"path":""#);
                out.extend_from_slice(&self.path.as_bytes()[start..]);
                self.json_field(out, node)?;
            }
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"]}\n");
        Ok(())
    }

    fn json_field(&mut self, out: &mut Vec<u8>, node: Node) -> io::Result<()> {
        let (place, spec) = (node.place(), node.spec());
        number(out, br#"","frame":"#, frame_number(place.frame));
        number(out, br#","bit_offset":"#, place.bit_offset);
        number(out, br#","bit_len":"#, place.bit_len);
        out.extend_from_slice(br#","value":"#);
        match spec.format {
            _ if spec.privacy == Privacy::Secret => out.extend_from_slice(b"null"),
            Format::Group | Format::Root => out.extend_from_slice(br#""""#),
            Format::Signed => number(out, b"", node.number() as i64),
            Format::Number => {
                number(out, b"", node.number());
                if let Some(label) = spec.label(node.number()) {
                    out.extend_from_slice(br#","label":"#);
                    serde_json::to_writer(&mut *out, label)?;
                }
            }
            _ => serde_json::to_writer(&mut *out, self.spell(node))?,
        }
        out.extend_from_slice(b"},");
        Ok(())
    }

    pub fn text(
        &mut self,
        out: &mut Vec<u8>,
        source: Option<&str>,
        envelope: &Envelope,
        message: &Message,
    ) -> io::Result<()> {
        if let Some(source) = source {
            write!(out, "{} ", printable(source))?;
        }
        write!(out, "frame {}  {}  ", frame_number(envelope.frame), timestamp(envelope.time))?;
        if envelope.ends != Ends::NONE {
            write!(out, "{} -> {}  ", envelope.ends.source, envelope.ends.destination)?;
        }
        write!(
            out,
            "{} {}{}",
            message.protocol.name(),
            message.name,
            if envelope.duplicate { " (duplicate)" } else { "" }
        )?;
        match message.damage {
            Some(damage) => writeln!(out, " (damaged: {damage})")?,
            None => writeln!(out)?,
        }
        self.bounds.clear();
        for node in message.nodes() {
            let (start, place, spec) = (self.enter(node), node.place(), node.spec());
            if !is_shown(node) {
                continue;
            }
            write!(out, "  {:>6}+{:<4} {}", place.bit_offset, place.bit_len, &self.path[start..])?;
            match spec.format {
                _ if spec.privacy == Privacy::Secret => write!(out, " = (secret)")?,
                Format::Group | Format::Root => {}
                _ => write!(out, " = {}", printable(self.spell(node)))?,
            }
            if let Some(label) = spec.label(node.number()).filter(|_| spec.format == Format::Number) {
                write!(out, " ({label})")?;
            }
            if place.frame != envelope.frame {
                write!(out, "  [frame {}]", frame_number(place.frame))?;
            }
            writeln!(out)?;
        }
        writeln!(out)
    }

    /// Makes `path` end with this node, and returns where its shown part starts.
    fn enter(&mut self, node: Node) -> usize {
        let (mut start, end) = self.bounds.get(node.field().parent as usize).copied().unwrap_or((0, 0));
        self.path.truncate(end);
        if node.spec().format == Format::Root {
            start = end;
        } else if end > start {
            self.path.push('.');
        }
        self.path.push_str(node.spec().name);
        self.bounds.push((start, self.path.len()));
        start
    }

    fn spell(&mut self, node: Node) -> &str {
        self.text.clear();
        node.write_text(&mut self.text);
        &self.text
    }
}

/// A group shows through its fields' paths, unless it has none.
fn is_shown(node: Node) -> bool {
    node.inside().is_empty()
}

#[inline]
fn number(out: &mut Vec<u8>, prefix: &[u8], value: impl itoa::Integer) {
    out.extend_from_slice(prefix);
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}
