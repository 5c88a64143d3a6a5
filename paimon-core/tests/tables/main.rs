//! Whole tables through the public interface, against row-by-row models. One binary, to link once.

mod addresses;
mod clean_up;
mod history;
mod large;
mod masks;
mod pins;
mod streams;
mod support;
mod writes;
