//! Next-item accuracy on held-out events.
