//! The policies of the REN and ISR papers.
