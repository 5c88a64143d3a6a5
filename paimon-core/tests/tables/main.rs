//! Whole tables through the public interface, against row-by-row models. One binary, to link once.

mod large;
mod support;
mod writes;
