//! Forage's database.
