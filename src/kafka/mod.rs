//! Scale-out: taps publish the first stage's items, and a group of workers runs the later stages on them.

mod publisher;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, Result, bail, ensure};
use cellwitness_detect::Item;
pub use publisher::Publisher;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};
use serde::{Deserialize, Serialize};
pub use worker::work;

const PATIENCE: Duration = Duration::from_secs(30);
/// Of [`Record`]. It comes first in every message.
const VERSION: u8 = 1;

#[derive(clap::Args)]
#[group(id = "kafka-settings")]
pub struct Options {
    /// A librdkafka setting, such as security.protocol=SASL_SSL
    #[arg(short = 'X', long = "kafka-set", value_name = "NAME=VALUE", requires = "kafka")]
    settings: Vec<String>,
    /// A file of such settings, one to a line. Put passwords here, not on the command line
    #[arg(long, value_name = "FILE", requires = "kafka")]
    kafka_config: Option<PathBuf>,
    /// For topics that do not exist yet. It is the most workers that can share the work
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(i32).range(1..))]
    partitions: i32,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// Of the pseudonym key, which must be the same at every tap and worker.
    fingerprint: u64,
    source: String,
    item: Item,
}

/// Passes librdkafka's complaints on, since they alone say why TLS or SASL failed.
struct Complaints;

impl ClientContext for Complaints {
    fn log(&self, _: RDKafkaLogLevel, _: &str, message: &str) {
        eprintln!("kafka: {message}");
    }

    fn error(&self, _: KafkaError, reason: &str) {
        eprintln!("kafka: {reason}");
    }
}

impl ConsumerContext for Complaints {}

pub struct Cluster {
    brokers: String,
    prefix: String,
    settings: Vec<(String, String)>,
}

impl Cluster {
    /// `url` is `[kafka://]HOST:PORT[,HOST:PORT...][/PREFIX]`. Topics that are missing are made.
    pub fn connect(url: &str, options: &Options) -> Result<Self> {
        let address = url.trim_start_matches("kafka://").trim_end_matches('/');
        let (brokers, prefix) = address.split_once('/').unwrap_or((address, "cellwitness"));
        let filed = options
            .kafka_config
            .as_ref()
            .map(|path| crate::files::parse(path, "Kafka settings", |text| settings(text.lines())));
        let settings =
            [filed.transpose()?.unwrap_or_default(), settings(options.settings.iter().map(String::as_str))?].concat();
        let cluster = Self { brokers: brokers.into(), prefix: prefix.into(), settings };
        cluster.make_topics(options.partitions).with_context(|| format!("cannot use Kafka at {brokers}"))?;
        Ok(cluster)
    }

    /// The user's settings win over `defaults`.
    fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let given = self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let all =
            [("bootstrap.servers", self.brokers.as_str())].into_iter().chain(defaults.iter().copied()).chain(given);
        let mut config: ClientConfig = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let is_debugging = config.get("debug").is_some();
        config.set_log_level(if is_debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
        config
    }

    fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    fn make_topics(&self, partitions: i32) -> Result<()> {
        // A consumer hands its complaints over only when it is polled.
        let probe: BaseConsumer<Complaints> = self.config(&[]).create_with_context(Complaints)?;
        let known = probe
            .fetch_metadata(None, PATIENCE / 3)
            .inspect_err(|_| (0..4).for_each(|_| _ = probe.poll(Duration::from_millis(10))))?;
        let mut names = ["subscribers", "peers", "findings"].map(|name| self.topic(name)).to_vec();
        names.retain(|name| known.topics().iter().all(|topic| topic.name() != name));
        if names.is_empty() {
            return Ok(());
        }
        let admin: AdminClient<Complaints> = self.config(&[]).create_with_context(Complaints)?;
        // A replication factor of -1 is the broker's default.
        let topics: Vec<_> =
            names.iter().map(|name| NewTopic::new(name, partitions, TopicReplication::Fixed(-1))).collect();
        for result in futures_executor::block_on(
            admin.create_topics(&topics, &AdminOptions::new().request_timeout(Some(PATIENCE))),
        )? {
            match result {
                Ok(_) | Err((_, rdkafka::types::RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((topic, cause)) => bail!("cannot make the topic {topic}: {cause}"),
            }
        }
        Ok(())
    }
}

/// An error never quotes a line, which may hold a password.
fn settings<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<(String, String)>> {
    let lines = lines.map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let split = |(at, line): (usize, &str)| {
        let (name, value) = line.split_once('=').with_context(|| format!("setting {} is not NAME=VALUE", at + 1))?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    lines.map(split).collect()
}

impl Record {
    fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![VERSION];
        rmp_serde::encode::write(&mut bytes, self)?;
        Ok(bytes)
    }

    /// `None` for bytes that are no record.
    fn decode(bytes: &[u8]) -> Result<Option<Self>> {
        let Some((&version, rest)) = bytes.split_first() else { return Ok(None) };
        ensure!(
            !(VERSION + 1..b' ').contains(&version),
            "a tap publishes records of version {version}; upgrade this worker"
        );
        Ok(rmp_serde::from_slice(rest).ok().filter(|_| version == VERSION))
    }
}
