//! Whole tables through the public interface, against row-by-row models. One binary, to link once.

mod history;
mod large;
mod support;
mod writes;
