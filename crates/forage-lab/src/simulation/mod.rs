//! Policies played against simulated users.
