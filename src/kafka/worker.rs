//! One worker of the group: a shard for each partition that Kafka gives it.
//!
//! The committed offset says how far findings have been published. A worker that gains a partition reads it from the
//! start to rebuild the shard, and publishes nothing until it has passed that offset.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anstream::eprintln;
use anyhow::{Context as _, Result, ensure};
use cellwitness_detect::{Context, Finding, Shard};
use cellwitness_engine::Summary;
use cellwitness_report::json;
use cellwitness_wire::capture::frame_source;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::{Cluster, Complaints, PATIENCE, Publisher, Record};
use crate::live::Metrics;
use crate::results::Results;
use crate::signals;

const POLL: Duration = Duration::from_millis(100);
const COMMIT_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Partition {
    shard: Shard,
    next: i64,
    /// Findings from before this offset are out already.
    published: i64,
    committed: i64,
    /// We asked to go back, so the next offset is the earliest that the log still has.
    has_rewound: bool,
}

struct Worker<'a> {
    consumer: BaseConsumer<Complaints>,
    publisher: Publisher,
    partitions: HashMap<(String, i32), Partition>,
    context: &'a Context,
    results: &'a mut Results,
    summary: Summary,
    revisions: Vec<Finding>,
}

pub fn work(cluster: &Cluster, context: &Context, results: &mut Results, metrics: Option<Metrics>) -> Result<Summary> {
    let group = cluster.topic("workers");
    let mut config = cluster.config(&[
        ("group.id", &group),
        ("auto.offset.reset", "earliest"),
        // Partitions that need not move stay where their state is.
        ("partition.assignment.strategy", "cooperative-sticky"),
        ("session.timeout.ms", "10000"),
        ("fetch.wait.max.ms", "100"),
    ]);
    let consumer: BaseConsumer<_> = config.set("enable.auto.commit", "false").create_with_context(Complaints)?;
    consumer.subscribe(&[&cluster.topic("subscribers"), &cluster.topic("peers")])?;
    let (publisher, partitions, summary) = (Publisher::new(cluster)?, HashMap::new(), Summary::default());
    let mut worker = Worker { consumer, publisher, partitions, context, results, summary, revisions: Vec::new() };
    let mut committed_at = Instant::now();
    while !signals::is_stopping() {
        worker.step()?;
        if committed_at.elapsed() >= COMMIT_EVERY {
            worker.commit()?;
            metrics.iter().for_each(|metrics| metrics.update(&worker.summary, &worker.results.findings, 0));
            committed_at = Instant::now();
        }
    }
    worker.commit()?;
    Ok(worker.summary)
}

impl Worker<'_> {
    fn step(&mut self) -> Result<()> {
        let message = match self.consumer.poll(POLL) {
            None => return Ok(()),
            Some(Ok(message)) => message,
            // The client reconnects by itself from anything that is not fatal.
            Some(Err(error)) => {
                eprintln!("kafka: {error}");
                return self
                    .consumer
                    .client()
                    .fatal_error()
                    .map_or(Ok(()), |(_, cause)| Err(anyhow::anyhow!("Kafka failed: {cause}")));
            }
        };
        let partition = self.partitions.entry((message.topic().into(), message.partition())).or_default();
        if !partition.admits(&message, &self.consumer)? {
            return Ok(());
        }
        let Some(record) = Record::decode(message.payload().unwrap_or_default())? else {
            self.summary.skipped.count("Kafka message that is no record");
            return Ok(());
        };
        ensure!(
            record.fingerprint == self.context.pseudonyms.fingerprint(),
            "a tap uses another pseudonym key; give every tap and worker the same CELLWITNESS_KEY"
        );
        self.summary.coverage.count("events read from Kafka");
        self.summary.analysed = true;
        self.results.sources.set(frame_source(record.item.cite().frame), record.source);
        partition.shard.take(&record.item, self.context, &mut self.revisions);
        if message.offset() < partition.published {
            self.revisions.clear();
        }
        drop(message);
        self.publish()
    }

    fn publish(&mut self) -> Result<()> {
        if !self.revisions.is_empty() {
            self.results.print(&self.revisions)?;
        }
        for finding in self.revisions.drain(..) {
            self.publisher.finding(finding.id, &json::finding(&finding, &self.results.sources).to_string())?;
            self.results.add(finding);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        // During a rebalance nothing is assigned, and most partitions then come back.
        let assigned = self.consumer.assignment()?;
        self.partitions
            .retain(|(topic, number), _| assigned.count() == 0 || assigned.find_partition(topic, *number).is_some());
        let mut offsets = TopicPartitionList::new();
        for ((topic, number), partition) in
            self.partitions.iter_mut().filter(|(_, it)| it.next > it.published.max(it.committed))
        {
            partition.shard.flush(&mut self.revisions);
            offsets.add_partition_offset(topic, *number, Offset::Offset(partition.next))?;
        }
        self.publish()?;
        self.publisher.settle(true)?;
        // A commit that a rebalance refuses only means that some findings are published twice.
        if offsets.count() > 0 && self.consumer.commit(&offsets, CommitMode::Sync).is_ok() {
            self.partitions.values_mut().for_each(|partition| partition.committed = partition.next);
        }
        let shards = || self.partitions.values().map(|partition| &partition.shard);
        (self.summary.subscribers, self.summary.overflowed) =
            (shards().map(Shard::subscribers).sum(), shards().map(Shard::overflowed).sum());
        Ok(())
    }
}

impl Partition {
    /// Whether `message` is the next one for the shard. If some are missing before it, the consumer is sent back for them.
    fn admits(&mut self, message: &BorrowedMessage, consumer: &BaseConsumer<Complaints>) -> Result<bool> {
        let offset = message.offset();
        if offset > self.next && !std::mem::replace(&mut self.has_rewound, true) {
            self.published = self.published.max(offset);
            let start = if self.next == 0 { Offset::Beginning } else { Offset::Offset(self.next) };
            consumer
                .seek(message.topic(), message.partition(), start, PATIENCE)
                .context("cannot go back in the log")?;
            return Ok(false);
        }
        let is_next = offset >= self.next;
        if is_next {
            (self.next, self.has_rewound) = (offset + 1, false);
        }
        Ok(is_next)
    }
}
