//! The statistics of a series of whole numbers, in constant space.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Summary {
    pub count: u64,
    pub sum: u64,
    /// Exact, so that a steady series has no deviation at all.
    squares: u128,
    min: u64,
    max: u64,
}

/// A [`Summary`] in the unit that it is shown in.
#[derive(Clone, Copy)]
pub struct Statistics {
    pub sum: f64,
    pub mean: f64,
    /// Of a sample.
    pub deviation: f64,
    pub min: f64,
    pub max: f64,
}

/// A quotient that is 0 where it would not be finite.
pub fn ratio(dividend: f64, divisor: f64) -> f64 {
    if divisor == 0.0 { 0.0 } else { dividend / divisor }
}

impl Summary {
    #[inline]
    pub fn add(&mut self, value: u64) {
        self.min = if self.count == 0 { value } else { self.min.min(value) };
        self.max = self.max.max(value);
        self.count += 1;
        self.sum += value;
        self.squares += u128::from(value).pow(2);
    }

    pub fn merged(&self, other: &Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            min: [self, other].into_iter().filter(|part| part.count > 0).map(|part| part.min).min().unwrap_or(0),
            max: self.max.max(other.max),
        }
    }

    pub fn scaled(&self, factor: f64) -> Statistics {
        let (count, sum) = (self.count as f64, self.sum as f64 * factor);
        let deviation = match self.count {
            0 | 1 => 0.0,
            _ => ((self.squares * u128::from(self.count) - u128::from(self.sum).pow(2)) as f64
                / (count * (count - 1.0)))
                .sqrt(),
        };
        Statistics {
            sum,
            mean: ratio(sum, count),
            deviation: deviation * factor,
            min: self.min as f64 * factor,
            max: self.max as f64 * factor,
        }
    }
}
