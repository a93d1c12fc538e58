//! Listens on a Linux network interface. The socket is only ever read.

use std::io::IoSliceMut;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use cellwitness_wire::SECOND;
use cellwitness_wire::capture::{ETHERNET, Frame, frame_id};
use nix::errno::Errno;
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::{
    self, AddressFamily, ControlMessageOwned, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType, sockopt,
};

use super::{Input, Outlet};

const RAW_IP: u32 = 101;
const RECEIVE_BUFFER: usize = 64 << 20;
const PACKET_OUTGOING: u8 = 4;

pub fn listen(name: &str, index: usize, outlet: &Outlet) -> Result<()> {
    let mut addresses = nix::ifaddrs::getifaddrs()?.filter(|entry| entry.interface_name == name);
    let (link, flags) = addresses
        .find_map(|entry| Some((*entry.address?.as_link_addr()?, entry.flags)))
        .context("there is no such interface")?;
    let socket = socket::socket(AddressFamily::Packet, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::EthAll)
        .context("it needs CAP_NET_RAW")?;
    socket::bind(socket.as_raw_fd(), &link)?;
    socket::setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
    socket::setsockopt(&socket, sockopt::RxqOvfl, &1)?;
    socket::setsockopt(&socket, sockopt::RcvBufForce, &RECEIVE_BUFFER)
        .or_else(|_| socket::setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER))?;
    let is_loopback = flags.contains(InterfaceFlags::IFF_LOOPBACK);
    let link_type = if link.halen() == 6 { ETHERNET } else { RAW_IP };
    outlet.send(Input::Opened(index, name.into()))?;
    if !is_loopback && link_type == ETHERNET && !flags.contains(InterfaceFlags::IFF_PROMISC) {
        outlet.send(Input::Note(format!(
            "{name} is not promiscuous; on a mirror port, run `ip link set {name} promisc on`"
        )))?;
    }

    let (mut buffer, mut control) = (vec![0; 1 << 18], nix::cmsg_space!(nix::sys::time::TimeSpec, u32));
    let (mut number, mut dropped) = (0, 0);
    loop {
        let mut slices = [IoSliceMut::new(&mut buffer)];
        let packet =
            match socket::recvmsg::<LinkAddr>(socket.as_raw_fd(), &mut slices, Some(&mut control), MsgFlags::empty()) {
                Err(Errno::EINTR | Errno::ENETDOWN) => continue,
                packet => packet?,
            };
        // Other interfaces' packets can arrive before the bind, and loopback shows each packet in both directions.
        if packet
            .address
            .is_some_and(|from| from.ifindex() != link.ifindex() || is_loopback && from.pkttype() == PACKET_OUTGOING)
        {
            continue;
        }
        let (len, mut time) = (packet.bytes, 0);
        for message in packet.cmsgs()? {
            match message {
                ControlMessageOwned::ScmTimestampns(stamp) => {
                    time = stamp.tv_sec() as u64 * SECOND + stamp.tv_nsec() as u64
                }
                ControlMessageOwned::RxqOvfl(total) if total != std::mem::replace(&mut dropped, total) => {
                    outlet.send(Input::Dropped(total.into()))?
                }
                _ => {}
            }
        }
        number += 1;
        outlet.send(Input::Frame(Frame {
            id: frame_id(index, number),
            time,
            link_type,
            bytes: buffer[..len].into(),
        }))?;
    }
}
