//! NGAP, S1AP and F1AP, which share their outer form: a kind of message, a procedure code and a list of IEs.

use std::sync::{LazyLock, OnceLock};

use super::asn1::per::{CRITICALITY, Per};
use super::asn1::{self, Member, Schema};
use super::by_id::ById;
use super::reader::{Damage, Decoded, Reader};
use super::tree::{EncodeError, Encoded, Entries, Tree};
use super::writer::Writer;
use crate::{Format, Spec};

static PDU_TYPE: Spec = Spec::new("pdu-type", Format::Number).labels(&[
    (0, "initiatingMessage"),
    (1, "successfulOutcome"),
    (2, "unsuccessfulOutcome"),
]);
static PROCEDURE_CODE: Spec = Spec::new("procedure-code", Format::Number);

pub static NGAP: Application = Application::new("ngap", &asn1::NGAP);
pub static S1AP: Application = Application::new("s1ap", &asn1::S1AP);
pub static F1AP: Application = Application::new("f1ap", &asn1::F1AP);

pub struct Application {
    root: Spec,
    schema: &'static LazyLock<Schema>,
    /// For each kind of PDU, by procedure code.
    messages: OnceLock<Vec<ById<&'static Member>>>,
}

impl Application {
    const fn new(name: &'static str, schema: &'static LazyLock<Schema>) -> Self {
        Self { root: Spec::new(name, Format::Root), schema, messages: OnceLock::new() }
    }

    fn message(&self, kind: u64, code: u64) -> Option<&'static Member> {
        let of_kind = |root: &Member| self.schema.keyed(root.ty).iter().map(|it| (it.id.into(), it)).collect();
        self.messages.get_or_init(|| self.schema.roots().iter().map(of_kind).collect()).get(kind as usize)?.get(code)
    }

    pub fn decode(&'static self, reader: &mut Reader) -> Decoded {
        let per = Per { schema: self.schema, is_aligned: true };
        reader.layer(&self.root, |reader| {
            // In F1AP's PDU a fourth alternative stands where the others have an extension bit.
            let kind = reader.field(&PDU_TYPE, self.kind_bits())?;
            reader.align();
            let code = reader.field(&PROCEDURE_CODE, 8)?;
            reader.field(&CRITICALITY, 2)?;
            let message = self.message(kind, code).ok_or(Damage::UnknownMessage)?;
            reader.message.name = message.title;
            per.open(reader, |reader| per.decode(reader, message.spec, message.ty))
        })
    }

    pub fn encode(&self, tree: &Tree) -> Encoded<Vec<u8>> {
        let (per, mut writer) = (Per { schema: self.schema, is_aligned: true }, Writer::default());
        Entries::all(tree, |entries| {
            let (_, _, criticality) =
                (entries.take(PDU_TYPE.name), entries.take(PROCEDURE_CODE.name), entries.take(CRITICALITY.name));
            let name = entries.next_name().ok_or(EncodeError::Missing("message"))?;
            let found = (0..).zip(per.schema.roots()).find_map(|(kind, root)| {
                Some((kind, per.schema.keyed(root.ty).iter().find(|message| message.name() == name)?))
            });
            let (kind, message) = found.ok_or(EncodeError::Unexpected(name))?;
            writer.bits(kind, self.kind_bits());
            writer.align();
            writer.bits(message.id.into(), 8);
            writer.bits(criticality.map_or(Ok(message.criticality.into()), |value| value.number(&CRITICALITY))?, 2);
            per.put_open(&mut writer, |writer| per.encode(writer, message.spec, message.ty, entries))
        })?;
        Ok(writer.bytes)
    }

    fn kind_bits(&self) -> u32 {
        if self.root.key == F1AP.root.key { 2 } else { 3 }
    }
}
