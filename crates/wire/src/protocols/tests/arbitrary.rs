//! Random values of the ASN.1 tables' types.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::protocols::asn1::{Bounds, Content, Member, Schema, Type};
use crate::protocols::nested::Nested;
use crate::protocols::{Tree, Value};
use crate::{Spec, tree};

pub struct Arbitrary<'r> {
    pub schema: &'static Schema,
    pub rng: &'r mut ChaCha8Rng,
    /// How many more optional parts may be added, which keeps recursive types finite.
    pub budget: u32,
}

impl Arbitrary<'_> {
    /// `None` if it came upon a part that has no value to give, such as an empty set of IEs.
    pub fn tree(&mut self, spec: Option<&'static Spec>, ty: usize) -> Option<Tree> {
        let (mut tree, schema) = (Tree::default(), self.schema);
        match (schema.get(ty), spec) {
            (Type::List(size, item), Some(_)) => {
                for _ in 0..self.size(*size).max(1) {
                    tree = tree.and(self.tree(spec, item.ty)?);
                }
            }
            (Type::List(size, item), None) => {
                let members = schema.keyed(item.ty).iter().filter_map(|member| self.optional(member));
                tree = Some(members.fold(tree, Tree::and)).filter(|tree| size.low == 0 || !tree.0.is_empty())?;
            }
            (Type::Octets(_, Content::Holds(inner)), _) => tree = self.tree(spec, *inner)?,
            (_, Some(spec)) => tree = tree.with(spec.name, self.value(spec, ty)?),
            (Type::Sequence(members), None) => {
                for (index, member) in members.all.iter().enumerate() {
                    let is_required = !member.is_optional && (index < members.root || member.tag.is_some());
                    tree = tree.and(if is_required {
                        self.tree(member.spec, member.ty)?
                    } else {
                        self.optional(member).unwrap_or_default()
                    });
                }
            }
            (Type::Choice(members), None) => {
                let member = members.all.choose(self.rng)?;
                tree = self.tree(member.spec, member.ty).filter(|tree| !tree.0.is_empty())?;
            }
            (Type::Keyed(members), None) => {
                let member = members.choose(self.rng)?;
                tree = self.tree(member.spec, member.ty)?;
            }
            _ => return None,
        }
        Some(tree)
    }

    fn optional(&mut self, member: &Member) -> Option<Tree> {
        self.budget = self.budget.checked_sub(1)?;
        if self.rng.random() { self.tree(member.spec, member.ty) } else { None }
    }

    fn value(&mut self, spec: &'static Spec, ty: usize) -> Option<Value> {
        Some(match self.schema.get(ty) {
            Type::Null => 1.into(),
            Type::Boolean => self.rng.random::<bool>().into(),
            Type::Integer(bounds) => {
                self.rng.random_range(0..=bounds.span.unwrap_or(1000)).wrapping_add_signed(bounds.low).into()
            }
            Type::Enumerated { .. } => spec.labels.choose(self.rng)?.0.into(),
            Type::Bits(size) => {
                let len = self.size(*size);
                let mut bytes = self.bytes(len.div_ceil(8));
                bytes.iter_mut().last().into_iter().for_each(|last| *last &= 0xff << (len.next_multiple_of(8) - len));
                Value::Bits(bytes, len)
            }
            Type::Octets(size, Content::Plain) => {
                let len = self.size(*size);
                self.bytes(len).into()
            }
            Type::Octets(_, Content::Nested(Nested::Nas)) => [0x7e, 0, 0x43].into(),
            Type::Octets(_, Content::Layout(_)) => [0x84, 0x21, 0x43, 0x65, 0x87].into(),
            Type::Oid => [4, 0, 0, 1].into(),
            Type::Octets(..) | Type::Any(_) => return None,
            _ => self.tree(None, ty)?.into(),
        })
    }

    fn size(&mut self, size: Bounds) -> usize {
        size.low as usize + self.rng.random_range(0..=size.span.unwrap_or(2).min(2)) as usize
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.rng.random()).collect()
    }
}

/// A TCAP message with one component.
pub fn tcap(component: &'static str, code: &'static str, id: u32, parameter: Vec<u8>) -> Tree {
    let component = Tree::default().with(component, tree! { "invoke-id": 1 }.with(code, id).with("map", parameter));
    tree! { "begin": { "otid": [0, 0, 0, 1], "components": component } }
}
