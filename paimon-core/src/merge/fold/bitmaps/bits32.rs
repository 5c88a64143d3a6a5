//! The portable Roaring format.

use super::container::{Container, Form};
use super::{Bitmap, Input};

const COOKIE_WITHOUT_RUNS: u32 = 12346;
const COOKIE_WITH_RUNS: u32 = 12347;
/// With runs, fewer containers than this get no table of offsets.
const OFFSETS_FROM: usize = 4;

pub(super) fn read(mut input: Input<'_>) -> Option<Bitmap> {
    let (count, run_flags) = match input.u32()? {
        COOKIE_WITHOUT_RUNS => (input.u32()? as usize, None),
        cookie if cookie & 0xffff == COOKIE_WITH_RUNS => {
            let count = (cookie >> 16) as usize + 1;
            (count, Some(input.bytes(count.div_ceil(8))?))
        }
        _ => return None,
    };
    let mut headers = Input(input.bytes(count.checked_mul(4)?)?);
    if run_flags.is_none() || count >= OFFSETS_FROM {
        input.bytes(4 * count)?;
    }
    let mut bitmap = Bitmap::default();
    for index in 0..count {
        let (high, members) = (headers.u16()?, usize::from(headers.u16()?) + 1);
        let has_runs = run_flags.is_some_and(|flags| flags[index / 8] & (1 << (index % 8)) != 0);
        let form = if has_runs { Form::Runs } else { Form::without_runs(members) };
        let container = Container::read(&mut input, form, members)?;
        (container.members() == members).then(|| bitmap.insert(high.into(), container))?;
    }
    Some(bitmap)
}

pub(super) fn write(bitmap: &Bitmap) -> Vec<u8> {
    let count = bitmap.slots.len();
    let (mut run_flags, mut headers) = (vec![0_u8; count.div_ceil(8)], Vec::new());
    let (mut offsets, mut bodies) = (Vec::new(), Vec::new());
    for (index, (&high, &slot)) in bitmap.slots.iter().enumerate() {
        let container = &bitmap.containers[slot];
        run_flags[index / 8] |= u8::from(container.form() == Form::Runs) << (index % 8);
        headers.extend([high as u16, (container.members() - 1) as u16].map(u16::to_le_bytes));
        offsets.push(bodies.len());
        container.write(&mut bodies);
    }
    let has_runs = run_flags.iter().any(|flags| *flags != 0);
    let mut out = Vec::new();
    if has_runs {
        out.extend((COOKIE_WITH_RUNS | ((count as u32 - 1) << 16)).to_le_bytes());
        out.extend(run_flags);
    } else {
        out.extend([COOKIE_WITHOUT_RUNS, count as u32].map(u32::to_le_bytes).as_flattened());
    }
    out.extend(headers.as_flattened());
    if !has_runs || count >= OFFSETS_FROM {
        let start = out.len() + 4 * count;
        out.extend(offsets.iter().flat_map(|offset| ((start + offset) as u32).to_le_bytes()));
    }
    out.extend(bodies);
    out
}
