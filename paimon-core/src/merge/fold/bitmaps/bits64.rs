//! The format of Java's `Roaring64Bitmap`.
//!
//! After a byte that says whether the set is empty comes an adaptive radix tree, parents first.
//! Its leaves map six-byte high parts to slots in the table of containers that follows it.

use std::collections::BTreeMap;

use super::container::{Container, Form};
use super::{Bitmap, Input};

const NODE_4: u8 = 0;
const NODE_16: u8 = 1;
const NODE_48: u8 = 2;
const NODE_256: u8 = 3;
const LEAF: u8 = 4;
/// Marks a table of containers that has spare slots.
const UNTRIMMED: u8 = 0xfe;

type Leaf = ([u8; 6], usize);

pub(super) fn read(mut input: Input<'_>) -> Option<Bitmap> {
    let mut bitmap = Bitmap::default();
    match input.u8()? {
        0 => return Some(bitmap),
        1 => {}
        _ => return None,
    }
    let _leaf_count = input.u64()?;
    let mut highs = read_leaves(&mut input)?;
    for table in 0..u64::from(input.u32()?) {
        let _trimmed = input.u8()?;
        for slot in 0..u64::from(input.u32()?) {
            if input.u8()? == 0 {
                continue;
            }
            let form = *[Form::Runs, Form::Bitset, Form::Array].get(usize::from(input.u8()?))?;
            let members = input.u32()? as usize;
            let container = Container::read(&mut input, form, members)?;
            if let Some(high) = highs.remove(&((table << 32) | slot)) {
                bitmap.insert(high, container);
            }
        }
    }
    let _count_and_last_slot = input.bytes(16)?;
    highs.is_empty().then_some(bitmap)
}

/// The high part of each slot.
fn read_leaves(input: &mut Input<'_>) -> Option<BTreeMap<u64, u64>> {
    let (mut highs, mut unread_nodes) = (BTreeMap::new(), 1_u64);
    while unread_nodes > 0 {
        unread_nodes -= 1;
        let (tag, children, prefix) = (input.u8()?, input.u16()?, input.u8()?);
        input.bytes(prefix.into())?;
        if tag == LEAF {
            let high = input.bytes(6)?.iter().fold(0, |high, byte| (high << 8) | u64::from(*byte));
            highs.insert(input.u64()?, high).is_none().then_some(())?;
        } else {
            input.bytes(*[4, 16, 256, 32].get(usize::from(tag))?)?;
            unread_nodes += u64::from(children);
        }
    }
    Some(highs)
}

pub(super) fn write(bitmap: &Bitmap) -> Vec<u8> {
    let count = bitmap.containers.len();
    if count == 0 {
        return vec![0];
    }
    let leaves: Vec<Leaf> = (bitmap.slots.iter())
        .map(|(high, slot)| (std::array::from_fn(|at| high.to_be_bytes()[at + 2]), *slot))
        .collect();
    let mut out = vec![1];
    out.extend((count as u64).to_le_bytes());
    write_node(&leaves, 0, &mut out);

    // Java's table grows by half whenever it is full, and its spare slots are written too.
    let mut capacity = 1;
    while capacity < count {
        capacity += (capacity / 2).max(1);
    }
    out.extend(1_u32.to_le_bytes());
    out.push(UNTRIMMED);
    out.extend((capacity as u32).to_le_bytes());
    for container in &bitmap.containers {
        out.extend([1, container.form() as u8]);
        out.extend((container.members() as u32).to_le_bytes());
        container.write(&mut out);
    }
    out.resize(out.len() + capacity - count, 0);
    out.extend((count as u64).to_le_bytes());
    out.extend([0, count as u32 - 1].map(u32::to_le_bytes).as_flattened());
    out
}

/// Writes the subtree of sorted leaves that agree in their first `depth` bytes.
fn write_node(leaves: &[Leaf], depth: usize, out: &mut Vec<u8>) {
    let ((first, slot), (last, _)) = (leaves[0], leaves[leaves.len() - 1]);
    let Some(fork) = (depth..6).find(|&at| first[at] != last[at]) else {
        out.extend([LEAF, 0, 0, 0]);
        out.extend(first);
        out.extend((slot as u64).to_le_bytes());
        return;
    };
    let children: Vec<&[Leaf]> = leaves.chunk_by(|a, b| a.0[fork] == b.0[fork]).collect();
    let labels: Vec<u8> = children.iter().map(|child| child[0].0[fork]).collect();
    let padded = |length| labels.iter().copied().chain(std::iter::repeat(0)).take(length).collect();
    // Java packs the bytes of these three into big-endian words, and writes those little-endian.
    let flipped = |mut bytes: Vec<u8>, word| {
        bytes.chunks_mut(word).for_each(<[u8]>::reverse);
        bytes
    };
    let (tag, body) = match children.len() {
        ..=4 => (NODE_4, flipped(padded(4), 4)),
        5..=16 => (NODE_16, flipped(padded(16), 8)),
        17..=48 => (NODE_48, flipped(child_index(&children, &labels), 8)),
        _ => {
            let mut mask = vec![0; 32];
            labels.iter().for_each(|label| mask[usize::from(label / 8)] |= 1 << (label % 8));
            (NODE_256, mask)
        }
    };
    out.push(tag);
    out.extend((children.len() as u16).to_le_bytes());
    out.push((fork - depth) as u8);
    out.extend(&first[depth..fork]);
    out.extend(body);
    children.iter().for_each(|child| write_node(child, fork + 1, out));
}

/// Each label's place in a node of up to 48 children: the 16 oldest in order, then the others as
/// they came.
fn child_index(children: &[&[Leaf]], labels: &[u8]) -> Vec<u8> {
    let arrival = |child: &&[Leaf]| child.iter().map(|(_, slot)| *slot).min();
    let mut order: Vec<_> = children.iter().map(arrival).zip(labels).collect();
    order.sort_unstable();
    order[..16].sort_unstable_by_key(|(_, label)| **label);
    let mut index = vec![0xff; 256];
    for (place, (_, label)) in order.into_iter().enumerate() {
        index[usize::from(*label)] = place as u8;
    }
    index
}
