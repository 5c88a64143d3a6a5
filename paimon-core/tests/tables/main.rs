//! Whole tables through the public interface, against row-by-row models. One binary, to link once.

mod history;
mod clean_up;
mod large;
mod streams;
mod support;
mod writes;
