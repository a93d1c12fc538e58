//! One pcap or pcapng stream, gzipped or not.

use std::io::{self, Cursor, ErrorKind, Read};

use flate2::read::MultiGzDecoder;
use pcap_file::Endianness;
use pcap_file::pcap::{PcapReadError, PcapReader, PcapTsResolution};
use pcap_file::pcapng::blocks::block_common::RawBlock;
use pcap_file::pcapng::{PcapNgReadError, PcapNgReader, PcapNgState};

use super::{Frame, frame_id};
use crate::SECOND;
use crate::transport::reads_link_type;

/// The largest record or block. Capture tools stop at 256 KiB.
const LARGEST_RECORD: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it is not a pcap or pcapng capture")]
    NotCapture,
    #[error("its header is damaged or cut short")]
    Header,
    #[error("link type {0} is not supported")]
    LinkType(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Stream = Box<dyn Read + Send>;

enum Container {
    Pcap(PcapReader<Stream>),
    PcapNg(Box<PcapNgReader<Stream>>, Option<Interface>),
}

/// What the last frame's interface says, since working it out for each frame takes a 128-bit division.
#[derive(Clone, Copy)]
struct Interface {
    id: u32,
    link_type: u32,
    /// The time of tick 0 and the length of a tick, if that is whole nanoseconds.
    clock: Option<(u128, u128)>,
}

impl Interface {
    fn of(id: u32, state: &PcapNgState) -> Option<Self> {
        let time = |high, low| Some(state.decode_timestamp(id, high, low).ok()?.as_nanos());
        let clock = || {
            let (origin, tick) = (time(0, 0)?, time(0, 1)? - time(0, 0)?);
            (time(1, 0)? == origin + (tick << 32)).then_some((origin, tick))
        };
        Some(Self { id, link_type: state.interfaces().get(id as usize)?.linktype.into(), clock: clock() })
    }
}

/// Why a read gave no frame.
enum Stop {
    End,
    Damaged,
    Io(io::Error),
}

pub struct Reader {
    container: Container,
    source: usize,
    frames: u64,
    /// Set when reading stopped before the end of the file.
    pub note: Option<String>,
}

impl Reader {
    /// `source` goes into the id of every frame.
    pub fn new(stream: Stream, source: usize) -> Result<Self, Error> {
        let (mut magic, mut stream) = peek(stream)?;
        if magic.starts_with(&[0x1f, 0x8b]) {
            (magic, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
        }
        let container = match magic[..] {
            [] => return Err(Error::Empty),
            [0x0a, 0x0d, 0x0d, 0x0a] => Container::PcapNg(
                Box::new(PcapNgReader::with_capacity(stream, LARGEST_RECORD).or(Err(Error::Header))?),
                None,
            ),
            [0xa1, 0xb2, _, _] | [_, _, 0xb2, 0xa1] => {
                Container::Pcap(PcapReader::with_capacity(stream, LARGEST_RECORD).or(Err(Error::Header))?)
            }
            _ => return Err(Error::NotCapture),
        };
        Ok(Self { container, source, frames: 0, note: None })
    }

    /// Reads the next frame into `frame`. Returns false at the end, or where the file is cut or damaged.
    pub fn read(&mut self, frame: &mut Frame) -> Result<bool, Error> {
        let read = match &mut self.container {
            Container::Pcap(reader) => read_record(reader, frame),
            Container::PcapNg(reader, last) => read_block(reader, last, frame, &mut self.frames),
        };
        let fault = match read {
            Ok(()) if !reads_link_type(frame.link_type) => return Err(Error::LinkType(frame.link_type)),
            Ok(()) => {
                self.frames += 1;
                frame.id = frame_id(self.source, self.frames);
                return Ok(true);
            }
            Err(Stop::End) => return Ok(false),
            Err(Stop::Damaged) => "is damaged",
            Err(Stop::Io(error)) => match error.kind() {
                ErrorKind::UnexpectedEof => "is cut short",
                ErrorKind::InvalidInput | ErrorKind::InvalidData => "is damaged",
                _ => return Err(error.into()),
            },
        };
        self.note = Some(format!("{fault} after frame {}, and was read up to there", self.frames));
        Ok(false)
    }
}

fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(SmallReads(stream)))))
}

/// The buffer must hold the largest record, but filling all of it at once would flush the processor's cache.
struct SmallReads(Stream);

impl Read for SmallReads {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(1 << 17);
        self.0.read(&mut buffer[..len])
    }
}

fn read_record(reader: &mut PcapReader<Stream>, frame: &mut Frame) -> Result<(), Stop> {
    let header = reader.header();
    let record = reader.next_raw_packet().ok_or(Stop::End)?.map_err(|error| match error {
        PcapReadError::Io(error) => Stop::Io(error),
        _ => Stop::Damaged,
    })?;
    let tick = if header.ts_resolution == PcapTsResolution::NanoSecond { 1 } else { 1000 };
    frame.time = u64::from(record.ts_sec) * SECOND + u64::from(record.ts_frac) * tick;
    // The upper half says whether frames end in a checksum.
    frame.link_type = u32::from(header.datalink) & 0xffff;
    record.data[..].clone_into(&mut frame.bytes);
    Ok(())
}

/// Blocks are taken raw, so that an odd option or a block of no interest cannot stop the reading.
fn read_block(
    reader: &mut PcapNgReader<Stream>,
    last: &mut Option<Interface>,
    frame: &mut Frame,
    frames: &mut u64,
) -> Result<(), Stop> {
    loop {
        let (block, state) = reader.next_raw_block().ok_or(Stop::End)?.map_err(|error| match error {
            PcapNgReadError::Io(error) => Stop::Io(error),
            _ => Stop::Damaged,
        })?;
        match block.type_ {
            OBSOLETE_PACKET | SIMPLE_PACKET | ENHANCED_PACKET => {
                return unpack(&block, state, last, frame).ok_or(Stop::Damaged);
            }
            // Wireshark numbers journal entries and custom blocks as frames.
            9 | 0xbad | 0x4000_0bad => *frames += 1,
            _ => *last = None,
        }
    }
}

const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;

fn unpack(block: &RawBlock, state: &PcapNgState, last: &mut Option<Interface>, frame: &mut Frame) -> Option<()> {
    let big = state.endianness() == Endianness::Big;
    let word = |index: usize| {
        let bytes = *block.body.get(index * 4..)?.first_chunk()?;
        Some(if big { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    };
    let id = match block.type_ {
        SIMPLE_PACKET => 0,
        OBSOLETE_PACKET if big => word(0)? >> 16,
        OBSOLETE_PACKET => word(0)? & 0xffff,
        _ => word(0)?,
    };
    let interface = match last {
        Some(last) if last.id == id => last,
        _ => last.insert(Interface::of(id, state)?),
    };
    frame.link_type = interface.link_type;
    let bytes = if block.type_ == SIMPLE_PACKET {
        block.body.get(4..block.body.len().min(4 + word(0)? as usize))?
    } else {
        let nanoseconds = match interface.clock {
            Some((origin, tick)) => origin + tick * (u128::from(word(1)?) << 32 | u128::from(word(2)?)),
            None => state.decode_timestamp(id, word(1)?, word(2)?).ok()?.as_nanos(),
        };
        // Kept far below the end of u64, so that adding a time-out cannot overflow.
        frame.time = nanoseconds.min(i64::MAX as u128) as u64;
        block.body.get(20..20 + word(3)? as usize)?
    };
    bytes.clone_into(&mut frame.bytes);
    Some(())
}
