//! Writes pcapng with nanosecond times.

use std::io::{self, Write};
use std::time::Duration;

use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::{PcapNgWriteError, PcapNgWriter};
use pcap_file::{DataLink, Endianness};

pub struct Writer<W: Write>(PcapNgWriter<W>);

impl<W: Write> Writer<W> {
    pub fn new(sink: W) -> io::Result<Self> {
        PcapNgWriter::with_endianness(sink, Endianness::Little).map(Self).map_err(io_error)
    }

    /// Wireshark shows each of `comments` with the frame.
    pub fn write(&mut self, time: u64, link_type: u32, bytes: &[u8], comments: &[String]) -> io::Result<()> {
        let comment = |text: &String| EnhancedPacketOption::Common(CommonOption::Comment(text.clone().into()));
        let packet = EnhancedPacketBlock {
            interface_id: self.interface(link_type.into())? as u32,
            timestamp: Duration::from_nanos(time),
            original_len: bytes.len() as u32,
            data: bytes.into(),
            options: comments.iter().map(comment).collect(),
        };
        self.0.write_pcapng_block(packet).map(drop).map_err(io_error)
    }

    pub fn finish(self) -> W {
        self.0.into_inner()
    }

    fn interface(&mut self, linktype: DataLink) -> io::Result<usize> {
        if let Some(known) = self.0.interfaces().iter().position(|interface| interface.linktype == linktype) {
            return Ok(known);
        }
        let nanoseconds = InterfaceTsResolution::new(false, 9).map_err(io::Error::other)?;
        let options = vec![InterfaceDescriptionOption::IfTsResol(nanoseconds)];
        self.0.write_pcapng_block(InterfaceDescriptionBlock { linktype, snaplen: 0, options }).map_err(io_error)?;
        Ok(self.0.interfaces().len() - 1)
    }
}

fn io_error(error: PcapNgWriteError) -> io::Error {
    match error {
        PcapNgWriteError::Io(error) => error,
        other => io::Error::other(other),
    }
}
