//! The checks that need no training. Each has its own file, and one line in the list below.

use cellwitness_track::Attempt;
use cellwitness_track::Seen;
use cellwitness_track::access::{IdMismatch, NasStep, RrcStep, Signalling};
use cellwitness_track::roaming::{Operation, UserPacket};
use cellwitness_wire::Node;
use cellwitness_wire::protocols::Protocol::{self, Diameter, F1ap, Gtpu, Gtpv1, Gtpv2, Map, Ngap, S1ap};

use crate::categories::Category;
use crate::networks::{Network, Networks};
use crate::peers::{Lookups, Registrations};
use crate::timeline::Timeline;
use crate::{Finding, Origin, Severity};

macro_rules! checks {
    ($($group:ident { $($check:ident,)* })*) => {
        $(pub mod $group { $(pub mod $check;)* })*

        static LISTED: &[&Check] = &[$($(&$group::$check::CHECK,)*)*];
    };
}

checks! {
    access {
        answer_mismatch,
        bad_mac,
        capability_echo,
        capability_stripped,
        count_reuse,
        downgrade,
        id_mismatch,
        null_integrity,
        plain_identity_request,
        posture,
        ran_capability,
        replayed_authentication,
        unprotected,
    }
    radio {
        capability_before_security,
        null_algorithms,
        service_after_failure,
    }
    roaming {
        address_mismatch,
        encoding,
        forbidden_operation,
        impossible_travel,
        not_from_home,
        not_from_serving,
        polling,
        session_elsewhere,
        sms_interception,
        tunnel_abuse,
    }
    peer {
        registration_storm,
        sweep,
    }
    learned {
        flood,
        prediction,
        update,
    }
}

pub fn all() -> impl Iterator<Item = &'static Check> {
    LISTED.iter().copied().chain([&crate::baseline::CHECK, &crate::rules::CHECK])
}

pub fn find(id: &str) -> Option<&'static Check> {
    all().find(|check| check.id == id)
}

pub const ACCESS: &[Protocol] = &[Ngap, S1ap];
pub const RADIO: &[Protocol] = &[F1ap];
pub const ROAMING: &[Protocol] = &[Map, Diameter, Gtpv1, Gtpv2];
pub const USER_PLANE: &[Protocol] = &[Gtpu];

pub struct Check {
    pub id: &'static str,
    pub summary: &'static str,
    pub reference: &'static str,
    /// Harmless traffic that looks the same.
    pub look_alikes: &'static [&'static str],
    pub advice: &'static str,
    /// The technique in MITRE FiGHT.
    pub fight: Option<&'static str>,
    pub needs: Needs,
    /// Empty for a check that reads any protocol.
    pub protocols: &'static [Protocol],
    pub run: &'static [Run],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Profile,
    Keys,
    Rules,
    Model,
    PredictorModel,
    UpdateModel,
    FlowModel,
}

impl Needs {
    pub fn words(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Profile => "--profile",
            Self::Keys => "--keys",
            Self::Rules => "--rules",
            Self::Model => "--model from `learn`",
            Self::PredictorModel => "--model from `learn --neural`",
            Self::UpdateModel => "--model trained on `features roaming`",
            Self::FlowModel => "--model from `learn` on user traffic",
        }
    }
}

/// When a check is called, and with what.
#[derive(Clone, Copy)]
pub enum Run {
    Nas(fn(&NasStep) -> Option<Finding>),
    Signalling(fn(&Signalling) -> Option<Finding>),
    Ids(fn(&IdMismatch) -> Option<Finding>),
    Rrc(fn(&RrcStep) -> Option<Finding>),
    /// With the request's message at hand, and the part of it that holds the request.
    Request(fn(&Request, &Seen, Node) -> Option<Finding>),
    Packet(fn(&UserPacket) -> Option<Finding>),
    /// With the subscriber's timeline, which does not hold the request yet.
    Subscriber(fn(&Request, &mut Timeline) -> Option<Finding>),
    /// The same, once the request has been accepted.
    Accepted(fn(&Request, &mut Timeline) -> Option<Finding>),
    Registration(fn(&Attempt, &mut Registrations) -> Option<Finding>),
    Lookup(fn(&Attempt, &mut Lookups) -> Option<Finding>),
}

/// The functions of every check that runs at one point, gathered once.
macro_rules! run_at {
    ($point:ident, $input:ty) => {{
        static CHECKS: std::sync::LazyLock<Vec<$input>> = std::sync::LazyLock::new(|| {
            let runs = $crate::checks::all().flat_map(|check| check.run);
            runs.filter_map(|run| if let $crate::checks::Run::$point(run) = run { Some(*run) } else { None }).collect()
        });
        CHECKS.iter()
    }};
}
pub(crate) use run_at;

impl Check {
    pub fn raise(&self, origin: &impl Origin, severity: Severity, title: impl Into<String>) -> Finding {
        Finding { check: smol_str::SmolStr::new_static(self.id), severity, title: title.into(), ..origin.finding() }
    }
}

/// A roaming request, with what the profile says of it.
pub struct Request<'a> {
    pub operation: &'a Operation,
    pub networks: &'a Networks,
    pub category: Category,
    pub sender: Network,
    /// The profile says that the sender is not the home network.
    pub is_foreign: bool,
    /// The subscriber's own network, where the IMSI is known.
    pub owner: Option<Network>,
    /// Where the request puts the subscriber.
    pub place: Network,
}

impl<'a> Request<'a> {
    pub fn new(operation: &'a Operation, networks: &'a Networks) -> Self {
        let link = cellwitness_track::Address::Ip(operation.ends.source.ip());
        let mut sender = networks.of(&operation.sender.address);
        let mut is_foreign = networks.knows_home(&operation.sender.address) && !sender.is_home();
        if !sender.is_listed() && !networks.knows_home(&operation.sender.address) && networks.of(&link).is_listed() {
            sender = networks.of(&link);
            is_foreign = !sender.is_home();
        }
        let owner = operation.home.as_ref().map(|home| networks.of(&home.address));
        let category = match networks.categories.of(operation) {
            _ if operation.solicited && matches!(operation.code, 7 | 38 | 50) => Category::Open,
            Category::Session if owner.is_some_and(Network::is_home) => Category::FromServingNetwork,
            Category::Session if is_foreign => Category::FromVisitorsHome,
            category => category,
        };
        let place = operation.claims.first().map_or(sender, |claim| networks.of(&claim.address));
        Self { operation, networks, category, sender, is_foreign, owner, place }
    }

    pub fn name(&self) -> &str {
        &self.operation.cite.name
    }

    pub fn sender_in_words(&self) -> String {
        self.networks.describe(self.sender)
    }

    /// Findings about one subscriber are kept apart by sender.
    pub fn raise(&self, check: &Check, severity: Severity, title: String) -> Finding {
        check.raise(self.operation, severity, title).about(self.operation.sender.address.network_key())
    }

    /// Adds a finding to `found`, unless the profile allows the sender what it reports.
    #[inline]
    pub(crate) fn keep(&self, finding: Option<Finding>, found: &mut Vec<Finding>) {
        if let Some(finding) = finding
            && !self.networks.allows(self.sender, &finding.check, Some(self.operation))
        {
            found.push(finding);
        }
    }
}
