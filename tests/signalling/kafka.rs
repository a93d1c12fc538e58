//! A tap and three workers on a real broker.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::learning::{capture, frames};
use crate::live::{Running, mixed_attacks};
use crate::{Bench, ids, passes, wait_until};

struct Broker(Child);

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.0.kill();
    }
}

#[test]
#[ignore = "needs the tansu broker"]
fn three_workers_give_the_ids_that_scan_gives_though_one_is_killed() {
    let bench = Bench::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("tcp://{address}");
    let mut broker = bench.program("tansu");
    let _broker = Broker(
        broker
            .args(["broker", "--listener-url", &url, "--advertised-listener-url", &url])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let (expected, all) = (mixed_attacks(&bench), frames(bench.read("all.pcapng")));
    wait_until("the broker", || TcpStream::connect(address).is_ok());

    let common = format!("--kafka {address} --partitions 6 --profile roaming/profile.toml");
    let feed = |part: &[_]| {
        bench.write("part.pcapng", capture(part));
        passes(
            bench
                .command(&format!("feed - --state tap {common}"))
                .stdin(File::open(bench.path("part.pcapng")).unwrap()),
        );
    };
    let mut parts = all.chunks(all.len() / 200);
    feed(parts.next().unwrap());
    let mut workers =
        ["a", "b", "c"].map(|name| Running::start(&bench, name, &format!("watch {common} --metrics 0 --format jsonl")));
    // Traffic trickles in until the group has formed, so that the one who dies has state to lose.
    while parts.len() > 150 || !workers.iter().all(Running::holds_subscribers) {
        feed(parts.next().expect("the workers never all got partitions"));
        std::thread::sleep(std::time::Duration::from_millis(if parts.len() > 150 { 0 } else { 400 }));
    }
    workers[0].kill();
    feed(&parts.flatten().cloned().collect::<Vec<_>>());

    let consumer: BaseConsumer =
        ClientConfig::new().set("bootstrap.servers", address.to_string()).set("group.id", "test").create().unwrap();
    let (mut partitions, mut published) = (TopicPartitionList::new(), BTreeSet::new());
    (0..6)
        .for_each(|number| partitions.add_partition_offset("cellwitness.findings", number, Offset::Beginning).unwrap());
    consumer.assign(&partitions).unwrap();
    wait_until("every finding", || {
        while let Some(message) = consumer.poll(std::time::Duration::ZERO) {
            published.extend(ids([&serde_json::from_slice(message.unwrap().payload().unwrap()).unwrap()]));
        }
        published.is_superset(&expected)
    });
    workers[1..]
        .iter_mut()
        .for_each(|worker| assert!(matches!(worker.terminate(), Some(0 | 1)), "{}", worker.printed("err")));
    assert_eq!(
        (&published, &ids(&workers.iter().flat_map(Running::records).collect::<Vec<_>>())),
        (&expected, &expected)
    );
}

impl Running<'_> {
    fn holds_subscribers(&self) -> bool {
        self.metrics().lines().any(|line| line.starts_with("cellwitness_subscribers ") && !line.ends_with(" 0"))
    }
}
