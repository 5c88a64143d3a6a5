//! The URL and `--kafka_conf`, whose keys are those of Flink's Kafka connector.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::client::Access;
use super::http::Endpoint;
use super::security;
use crate::sync::SyncRequest;
use crate::{Format, TablePattern};

const DEFAULT_PORT: u16 = 9092;
const FORMATS: &str = "debezium-json, debezium-avro, canal-json or maxwell-json";

#[derive(Clone)]
pub(super) struct Settings {
    pub brokers: Vec<String>,
    pub access: Access,
    pub topics: Topics,
    /// Where Debezium marks its transactions, if not in `PREFIX.transaction`.
    pub transaction_topic: Option<String>,
    pub format: Format,
    /// For Avro, which is turned into Debezium's JSON.
    pub registry: Option<Vec<Endpoint>>,
    pub startup: Startup,
    /// `None` never looks for new topics and partitions.
    pub discovery: Option<Duration>,
    /// Names the position from which lost records are passed over.
    pub skips_lost: Option<String>,
}

#[derive(Clone)]
pub(super) enum Topics {
    Named(Vec<String>),
    Matching(TablePattern),
}

/// Where the very first run begins.
#[derive(Clone)]
pub(super) enum Startup {
    Earliest,
    Latest,
    Time(i64),
    /// By partition.
    Offsets(BTreeMap<usize, i64>),
    /// With what to do where the group has no offset; `None` fails.
    Group(String, Option<Box<Startup>>),
}

/// The keys that nothing has taken yet, each with its spelling and its value.
pub(super) struct Conf(BTreeMap<String, (String, String)>);

impl Conf {
    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key).map(|(_, value)| value)
    }

    fn number<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|_| anyhow!("'{key}' must be a number"));
        self.take(key).map(parse).transpose()
    }

    /// A key that is taken with only one value.
    pub(super) fn fixed(&mut self, key: &str, value: &str, why: &str) -> Result<()> {
        let is_other = self.take(key).is_some_and(|given| !given.eq_ignore_ascii_case(value));
        ensure!(!is_other, "'{key}' can only be {value}: {why}");
        Ok(())
    }
}

impl Settings {
    pub(super) fn of(request: &SyncRequest) -> Result<Self> {
        let entry = |(key, value): (&String, &String)| {
            let prefixes = ["properties.", "value.", "debezium-avro-confluent."];
            let bare = prefixes.iter().fold(&**key, |key, it| key.strip_prefix(it).unwrap_or(key));
            (bare.to_owned(), (key.clone(), value.clone()))
        };
        let mut conf = Conf(request.source_conf.iter().map(entry).collect());
        let address = request.source.split_once("://").map_or("", |(_, rest)| rest);
        ensure!(
            !address.contains('@'),
            "a Kafka URL takes no login; give --kafka_conf properties.sasl.jaas.config=..."
        );
        let (brokers, topics) = address.split_once('/').unwrap_or((address, ""));
        let brokers = either("brokers", brokers, conf.take("bootstrap.servers"))?;
        let topics = Topics::of(topics, &mut conf)?;
        let format = request.format.as_deref().unwrap_or_default();
        ensure!(!format.is_empty() || conf.0.contains_key("format"), "give --format {FORMATS}");
        let (format, registry) = match &*either("format", format, conf.take("format"))? {
            "debezium-json" => (Format::DebeziumJson, None),
            "canal-json" => (Format::CanalJson, None),
            "maxwell-json" => (Format::MaxwellJson, None),
            "debezium-avro" | "debezium-avro-confluent" => {
                (Format::DebeziumJson, Some(security::registry(&mut conf)?))
            }
            other => bail!("the format {other} is not supported; it can be {FORMATS}"),
        };
        let discovery = conf.take("scan.topic-partition-discovery.interval");
        let discovery = discovery.as_deref().map(paimon_core::parse_duration);
        let fault = "'scan.topic-partition-discovery.interval' must be a time, such as 10s";
        let discovery = discovery.map(|time| time.context(fault)).transpose()?;
        let (tls, login) = security::of_brokers(&mut conf)?;
        let client_id = conf.take("client.id").unwrap_or_else(|| "paimon-sync".into());
        let timeout = Duration::from_millis(conf.number("request.timeout.ms")?.unwrap_or(30_000));
        let settings = Self {
            brokers: brokers.split(',').map(|broker| with_port(broker.trim())).collect(),
            access: Access { tls, login, client_id, timeout },
            startup: Startup::of(&mut conf, &topics)?,
            topics,
            transaction_topic: conf.take("transaction-topic"),
            format,
            registry,
            discovery: Some(discovery.unwrap_or(Duration::from_secs(5))).filter(|it| !it.is_zero()),
            skips_lost: conf.take("skip-lost-records"),
        };
        conf.fixed("isolation.level", "read_committed", "aborted records are never applied")?;
        for key in ["enable.auto.commit", "commit.offsets.on.checkpoint"] {
            conf.fixed(key, "false", "offsets are kept in the tables")?;
        }
        conf.fixed("allow.auto.create.topics", "false", "nothing is created in Kafka")?;
        if let Some((key, _)) = conf.0.into_values().next() {
            bail!(
                "--kafka_conf '{key}' is not supported, or has no effect with the other settings"
            );
        }
        Ok(settings)
    }

    /// Where Debezium would mark the transactions of a topic's events.
    pub(super) fn transaction_topic_of(&self, topic: &str) -> Option<String> {
        let usual = || Some(format!("{}.transaction", topic.split_once('.')?.0));
        self.transaction_topic
            .clone()
            .or_else(usual)
            .filter(|_| self.format == Format::DebeziumJson)
    }
}

/// What the URL or a flag says, or else `--kafka_conf`.
fn either(what: &str, first: &str, second: Option<String>) -> Result<String> {
    match second {
        None if first.is_empty() => bail!("name the {what}, as in kafka://broker:9092/topic"),
        None => Ok(first.into()),
        Some(second) if first.is_empty() || first == second => Ok(second),
        Some(second) => bail!("both {first} and {second} are given as the {what}"),
    }
}

fn with_port(broker: &str) -> String {
    let has_port = broker.contains(':') && !broker.ends_with(']');
    if has_port { broker.into() } else { format!("{broker}:{DEFAULT_PORT}") }
}

impl Topics {
    /// In the URL, what cannot be a list of names is a pattern.
    fn of(in_url: &str, conf: &mut Conf) -> Result<Self> {
        let (names, pattern) = (conf.take("topic"), conf.take("topic-pattern"));
        ensure!(names.is_none() || pattern.is_none(), "give 'topic' or 'topic-pattern', not both");
        let is_pattern = pattern.is_some();
        let text = either("topic", in_url, names.or(pattern))?;
        if is_pattern || !text.chars().all(|c| c.is_ascii_alphanumeric() || "._-,;".contains(c)) {
            return text.parse().map(Self::Matching).context("the pattern of topics");
        }
        let names = text.split([',', ';']).filter(|name| !name.is_empty()).map(String::from);
        Ok(Self::Named(names.collect()))
    }

    pub(super) fn has(&self, topic: &str) -> bool {
        match self {
            Self::Named(names) => names.iter().any(|name| name == topic),
            Self::Matching(pattern) => pattern.matches(topic),
        }
    }
}

impl Startup {
    fn of(conf: &mut Conf, topics: &Topics) -> Result<Self> {
        let group = conf.take("group.id");
        let reset = match conf.take("auto.offset.reset").map(|it| it.to_lowercase()).as_deref() {
            None | Some("earliest") => Some(Self::Earliest),
            Some("latest") => Some(Self::Latest),
            Some("none") => None,
            Some(_) => bail!("'auto.offset.reset' must be earliest, latest or none"),
        };
        Ok(match (conf.take("scan.startup.mode").as_deref(), group) {
            (None | Some("group-offsets"), Some(group)) => Self::Group(group, reset.map(Box::new)),
            (Some("group-offsets"), None) => bail!("group-offsets needs 'properties.group.id'"),
            (None, None) => reset.unwrap_or(Self::Earliest),
            (Some("earliest-offset"), _) => Self::Earliest,
            (Some("latest-offset"), _) => Self::Latest,
            (Some("timestamp"), _) => {
                let time = conf.number::<i64>("scan.startup.timestamp-millis")?;
                Self::Time(time.context("give 'scan.startup.timestamp-millis'")?.max(0))
            }
            (Some("specific-offsets"), _) => {
                let is_one = matches!(topics, Topics::Named(names) if names.len() == 1);
                ensure!(is_one, "specific-offsets needs a single topic");
                let pair = |pair: &str| {
                    let (number, offset) =
                        pair.strip_prefix("partition:")?.split_once(",offset:")?;
                    Some((number.parse().ok()?, offset.parse().ok()?))
                };
                let text = conf.take("scan.startup.specific-offsets").unwrap_or_default();
                Self::Offsets(text.split(';').map(pair).collect::<Option<_>>().context(
                    "'scan.startup.specific-offsets' must look like \
                     'partition:0,offset:42;partition:1,offset:300'",
                )?)
            }
            (Some(other), _) => bail!(
                "'scan.startup.mode' is {other}, and not earliest-offset, latest-offset, \
                 group-offsets, timestamp or specific-offsets"
            ),
        })
    }
}
