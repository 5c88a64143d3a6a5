//! The native module of the `paimon_lake` package.
