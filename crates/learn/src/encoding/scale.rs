//! How one column's numbers are scaled.

use serde::{Deserialize, Serialize};

use crate::nn::math::{ln, simd};
use crate::statistics::mean_and_deviation;

/// Encoded values stay within this, so that one absurd cell cannot overflow a network.
const LIMIT: f64 = 100.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Scaling {
    /// Standard scores, with the tails drawn in.
    Standard,
    /// Standard scores of logarithms, for counts and times that span many orders of magnitude.
    Logarithmic,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scale {
    scaling: Scaling,
    centre: f64,
    spread: f64,
    /// What stands for an infinity: the ends of the range seen.
    range: (f64, f64),
    /// The code of a missing value. Where many were missing it lies outside the range, since absence is a fact too.
    missing: f32,
}

impl Scale {
    pub fn fit(values: &[f64], scaling: Scaling) -> Self {
        // Any larger value would overflow when squared.
        let finite = values.iter().filter(|value| value.abs() < 1e150).copied();
        let range = (finite.clone().reduce(f64::min).unwrap_or(0.0), finite.clone().reduce(f64::max).unwrap_or(0.0));
        let (centre, spread) = match scaling {
            Scaling::Standard if range.0 == range.1 => (range.0, 1.0),
            Scaling::Standard => mean_and_deviation(finite),
            Scaling::Logarithmic => {
                let (centre, spread) = mean_and_deviation(finite.map(signed_log).collect::<Vec<_>>().into_iter());
                // A change of a few percent is no event, however steady the column was.
                (centre, spread.max(0.25))
            }
        };
        let mut scale = Self { scaling, centre, spread: spread.max(f64::MIN_POSITIVE), range, missing: 0.0 };
        if values.iter().filter(|value| value.is_nan()).count() * 100 > values.len() {
            scale.missing = scale.encode(range.0) - 1.0;
        }
        scale
    }

    pub fn is_sound(&self) -> bool {
        [self.centre, self.spread, self.range.0, self.range.1].iter().all(|number| number.is_finite())
            && self.spread > 0.0
            && self.range.0 <= self.range.1
            && is_encoded(&[self.missing])
    }

    /// It has no branch on the value, so that [`encode_all`](Self::encode_all) is vectorised.
    #[inline(always)]
    pub fn encode(&self, value: f64) -> f32 {
        let end = if value > 0.0 { self.range.1 } else { self.range.0 };
        let finite = if value.is_infinite() { end } else { value };
        let scaled = match self.scaling {
            Scaling::Standard => signed_log((finite - self.centre) / self.spread / 2.0) * 2.0,
            Scaling::Logarithmic => (signed_log(finite) - self.centre) / self.spread,
        };
        if value.is_nan() { self.missing } else { scaled.clamp(-LIMIT, LIMIT) as f32 }
    }

    pub fn encode_all(&self, values: &[f64], codes: &mut [f32]) {
        let scale = self.clone();
        simd!(for (code, &value) in codes.iter_mut().zip(values) {
            *code = scale.encode(value);
        });
    }

    pub fn decode(&self, code: f32) -> f64 {
        let signed_exp = |value: f64| value.abs().exp_m1().copysign(value);
        match self.scaling {
            _ if code == self.missing && code != 0.0 => f64::NAN,
            _ if code == self.encode(0.0) => 0.0,
            Scaling::Standard => signed_exp(f64::from(code) / 2.0) * 2.0 * self.spread + self.centre,
            Scaling::Logarithmic => signed_exp(f64::from(code) * self.spread + self.centre),
        }
    }
}

/// Whether all are values that encoding can give. That of a missing value may lie 1 beyond the limit.
pub fn is_encoded(values: &[f32]) -> bool {
    values.iter().all(|value| value.abs() <= LIMIT as f32 + 1.0)
}

#[inline(always)]
fn signed_log(value: f64) -> f64 {
    ln(1.0 + value.abs()).copysign(value)
}
