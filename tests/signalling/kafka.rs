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
    let feed = |part| {
        bench.write("part.pcapng", capture(part));
        passes(
            bench
                .command(&format!("feed - --state tap {common}"))
                .stdin(File::open(bench.path("part.pcapng")).unwrap()),
        );
    };
    let (first, rest) = all.split_at(all.len() / 2);
    feed(&first[..1]);
    let mut workers =
        ["a", "b", "c"].map(|name| Running::start(&bench, name, &format!("watch {common} --metrics 0 --format jsonl")));
    feed(&first[1..]);
    wait_until("every worker to hold subscribers", || workers.iter().all(|worker| worker.holds_subscribers()));
    workers[0].kill();
    feed(rest);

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
