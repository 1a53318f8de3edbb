//! `forage import`.
