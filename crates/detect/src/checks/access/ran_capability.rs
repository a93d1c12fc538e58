use cellwitness_track::{
    Spot,
    access::{Generation, Signalling},
};
use cellwitness_wire::key;

use crate::checks::{ACCESS, Check, Needs, Run};
use crate::{Blame, Finding, Severity};

pub static CHECK: Check = Check {
    id: "ran-capability-mismatch",
    summary: "The algorithms that NGAP or S1AP gives for a device lack one that the device offered in NAS, so the \
              radio link may get weaker protection than it could.",
    reference: "TS 33.501 6.7.3; TS 33.512 4.2.2.6.2",
    look_alikes: &["a core that always lists more algorithms than the device did, or none (reported as low)"],
    advice: "Find which node dropped the algorithm: compare the message before and after each hop on N2.",
    fight: Some("FGT1562.501"),
    needs: Needs::Nothing,
    protocols: ACCESS,
    run: &[Run::Signalling(run)],
};

/// Algorithms 1 to 3. The bitmaps leave out the null algorithm, so they start one bit earlier than NAS's.
const DEFINED: u8 = 0b1110_0000;

fn run(step: &Signalling) -> Option<Finding> {
    let (offer, listed) = (step.connection.offer.as_ref()?, step.body.child(key!("ue-security-capabilities"))?);
    let names = match step.connection.generation {
        Generation::Five => [key!("nr-encryption-algorithms"), key!("nr-integrity-protection-algorithms")],
        Generation::Four => [key!("encryption-algorithms"), key!("integrity-protection-algorithms")],
    };
    let (mut fields, mut lacks, mut lists_any) = (Vec::new(), false, false);
    for (name, offered) in names.into_iter().zip(offer.octets) {
        let bitmap = listed.child(name)?;
        let (seen, expected) = (bitmap.bytes().first()? & DEFINED, offered << 1 & DEFINED);
        (lacks, lists_any) = (lacks || expected & !seen != 0, lists_any || seen != 0);
        if seen != expected {
            let wrong_bits = (0..3)
                .filter(|bit| (seen ^ expected) << bit >= 0x80)
                .map(|bit| bitmap.place().bit_offset + bit)
                .collect();
            fields.push(Blame {
                spot: Spot::public(bitmap),
                expected: Some(format!("{expected:02x}00").into()),
                wrong_bits,
            });
        }
    }
    let name = step.seen.message.name;
    let finding = match () {
        () if fields.is_empty() => return None,
        () if lacks && lists_any => {
            CHECK.raise(&step.seen, Severity::High, format!("{name} leaves out algorithms that the device offered"))
        }
        () if lacks => {
            CHECK.raise(&step.seen, Severity::Low, format!("{name} lists no algorithms for the device")).once_per_node()
        }
        () => CHECK
            .raise(&step.seen, Severity::Low, format!("{name} lists algorithms that the device did not offer"))
            .once_per_node(),
    };
    Some(Finding { fields, ..finding }.citing([&offer.cite]))
}
