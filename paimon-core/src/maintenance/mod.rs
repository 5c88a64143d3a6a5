//! Jobs that write a table's rows again in another arrangement.

mod curve;
mod rearrange;
mod sort;

pub(crate) use curve::Curve;
pub(crate) use rearrange::rescale;
pub(crate) use sort::sort;
