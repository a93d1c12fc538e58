//! Publishes items and findings, and fails rather than lose one.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cellwitness_detect::Item;
use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode;

use super::{Cluster, PATIENCE, Record};

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

pub struct Publisher {
    producer: BaseProducer<FirstFailure>,
    subscribers: String,
    peers: String,
    findings: String,
}

impl Publisher {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        // With one request in flight, a retry cannot put a subscriber's events out of order.
        let config =
            cluster.config(&[("acks", "all"), ("max.in.flight.requests.per.connection", "1"), ("linger.ms", "20")]);
        let [subscribers, peers, findings] = ["subscribers", "peers", "findings"].map(|name| cluster.topic(name));
        Ok(Self { producer: config.create_with_context(FirstFailure::default())?, subscribers, peers, findings })
    }

    pub fn item(&self, item: Item, source: &str, fingerprint: u64) -> Result<()> {
        let (topic, key) = (if item.spans_subscribers() { &self.peers } else { &self.subscribers }, item.key());
        self.send(topic, &key.to_be_bytes(), &Record { fingerprint, source: source.into(), item }.encode()?)
    }

    pub fn finding(&self, id: u64, json: &str) -> Result<()> {
        self.send(&self.findings, format!("{id:016x}").as_bytes(), json.as_bytes())
    }

    /// Reports a failed delivery. With `wait`, it first waits until the brokers hold everything.
    pub fn settle(&self, wait: bool) -> Result<()> {
        self.producer.poll(Duration::ZERO);
        if wait {
            self.producer.flush(10 * PATIENCE).context("Kafka did not confirm what was published")?;
        }
        self.producer.context().0.get().map_or(Ok(()), |error| bail!("cannot publish to Kafka: {error}"))
    }

    fn send(&self, topic: &str, key: &[u8], payload: &[u8]) -> Result<()> {
        loop {
            match self.producer.send(BaseRecord::to(topic).key(key).payload(payload)) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => {
                    self.producer.poll(Duration::from_millis(50))
                }
                Err((error, _)) => bail!("cannot publish to {topic}: {error}"),
            }
            self.settle(false)?;
        }
    }
}
