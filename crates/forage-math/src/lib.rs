//! Forage's numeric kernels.
