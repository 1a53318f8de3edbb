//! Rates with their intervals, where observations come in groups that are independent only of one another.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A figure and its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The figure.
    pub value: f64,
    /// Its standard error.
    pub error: f64,
    groups: usize,
}

impl Estimate {
    /// `Σ a / Σ b` over groups `(a, b)`, such as each user's clicks and impressions. `None` with fewer than two.
    pub fn ratio(groups: impl Iterator<Item = (f64, f64)> + Clone) -> Option<Self> {
        let (count, above, below) =
            groups.clone().fold((0, 0.0, 0.0), |sums, (a, b)| (sums.0 + 1, sums.1 + a, sums.2 + b));
        let value = above / below;
        let squares: f64 = groups.map(|(a, b)| (a - value * b).powi(2)).sum();
        let error = (squares * count as f64 / (count as f64 - 1.0)).sqrt() / below;
        (count > 1 && below > 0.0).then_some(Self { value, error, groups: count })
    }

    /// Half the width of the 95% interval, by Student's t.
    pub fn margin(self) -> f64 {
        // Beyond this many degrees of freedom t is normal to four digits, and its quantile only gets slower to find.
        let freedom = (self.groups as f64 - 1.0).min(1e5);
        self.error * StudentsT::new(0.0, 1.0, freedom).expect("there are two groups or more").inverse_cdf(0.975)
    }

    /// The 95% interval of a rate. It reaches further up than down, since a rate that rests on few clicks is likelier
    /// to have missed some than to have had too many.
    pub fn rate_interval(self) -> [f64; 2] {
        let (value, margin) = (self.value, self.margin());
        if margin < value {
            [value * (-margin / value).exp(), value * (margin / value).exp()]
        } else {
            [0.0, value.max(0.0) + (std::f64::consts::E - 1.0) * margin]
        }
    }
}
