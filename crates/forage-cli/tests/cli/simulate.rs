//! `forage simulate`.
