//! Summaries of lists of numbers.

/// The value with at least `share` of the others at or below it; 0 if there are none.
pub fn quantile(values: impl IntoIterator<Item = f32>, share: f64) -> f32 {
    let mut values: Vec<_> = values.into_iter().collect();
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((last as f64 * share).ceil() as usize, f32::total_cmp).1
}

pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count().max(1) as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, (values.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

/// The position of the first of the largest values.
pub fn position_of_largest(values: impl IntoIterator<Item = f32>) -> usize {
    values.into_iter().enumerate().min_by(|(_, a), (_, b)| b.total_cmp(a)).map_or(0, |(at, _)| at)
}

/// The entropy of counts in nats, times their total.
pub fn total_entropy(counts: impl IntoIterator<Item = f32>) -> f32 {
    let spread = |count: f32| if count > 0.0 { count * count.ln() } else { 0.0 };
    let (total, parts) =
        counts.into_iter().fold((0.0, 0.0), |(total, parts), count| (total + count, parts + spread(count)));
    spread(total) - parts
}

/// Cuts that divide a column into runs of about equal size.
pub struct Bins(pub Vec<f32>);

impl Bins {
    /// At most `count` bins, cut halfway between neighbouring values.
    pub fn new(values: impl IntoIterator<Item = f32>, count: usize) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_unstable_by(f32::total_cmp);
        let (mut cuts, mut next) = (Vec::new(), 0);
        for at in 1..values.len() {
            if at >= next && values[at - 1] < values[at] && cuts.len() + 1 < count {
                cuts.push(between(values[at - 1], values[at]));
                next = at + (values.len() - at) / (count - cuts.len());
            }
        }
        Self(cuts)
    }

    pub fn of(&self, value: f32) -> usize {
        self.0.partition_point(|&cut| cut < value)
    }
}

/// A cut that `low` does not exceed and `high` does, even when they are neighbouring numbers.
pub fn between(low: f32, high: f32) -> f32 {
    Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low)
}
