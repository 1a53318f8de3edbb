//! The parts of the default policy, by name, so that what each earns can be measured.

/// A part that [`ClickModel::leave_out`](super::ClickModel::leave_out) can switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The sequence model's log-ratio.
    Sequence,
    /// The user's factors, and so also the diversity bonus.
    Factors,
    /// Friends and segments.
    Peers,
    /// The user's earlier answers to the same item.
    Streaks,
    /// Each item's share of likes among the log's likes and dislikes.
    Dislikes,
    /// Sharing evidence among items of one kind.
    Pooling,
    /// Forgetting old evidence.
    Ageing,
    /// The bonus for what an item would teach about the user.
    Diversity,
    /// The bonus for what would be learned about the item.
    Uncertainty,
}

impl Part {
    /// Every part, with its name.
    pub const ALL: [(Self, &str); 9] = [
        (Self::Sequence, "sequence"),
        (Self::Factors, "factors"),
        (Self::Peers, "peers"),
        (Self::Streaks, "streaks"),
        (Self::Dislikes, "dislikes"),
        (Self::Pooling, "pooling"),
        (Self::Ageing, "ageing"),
        (Self::Diversity, "diversity"),
        (Self::Uncertainty, "uncertainty"),
    ];
}
