//! Branch-free arithmetic that the compiler vectorises inside [`simd!`].

/// Runs a block compiled for the widest vectors that this processor has.
macro_rules! simd {
    ($body:expr) => {
        $crate::nn::math::vectorised(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use simd;

/// The bound matters: a closure of another kind is called through a shim that is not inlined, and so has no vectors.
/// A function passed by name has the same fault, which is why [`update_by!`] wraps it.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{Level, Simd};
        let level = Level::new();
        if let Some(avx512) = level.as_avx512() {
            return avx512.vectorize(work);
        } else if let Some(avx2) = level.as_avx2() {
            return avx2.vectorize(work);
        }
    }
    work()
}

/// Applies a function to each value, inlined whatever its size.
macro_rules! update_by {
    ($values:expr, $function:path) => {
        for value in $values.iter_mut() {
            *value = $function(*value);
        }
    };
}
pub(crate) use update_by;

const LANES: usize = 8;

/// Accurate to about one part in 10^7. The floor keeps products of results clear of slow subnormal numbers.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const ROUNDING: f32 = 12_582_912.0;
    let x = x.clamp(-40.0, 80.0);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDING);
    let power = shifted - ROUNDING;
    let rest = power.mul_add(2.121_944_4e-4, power.mul_add(-0.693_359_4, x));
    let mut series = 1.394_858e-3_f32;
    for coefficient in [8.375_129e-3, 4.166_622e-2, 0.166_664_15, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// For `x` from 1 up, accurate to about one part in 10^15. Infinity gives 710.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const ROUNDING: f64 = (1_u64 << 52) as f64;
    let power = (x.to_bits().wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits())) >> 52;
    let rest = f64::from_bits(x.to_bits().wrapping_sub(power << 52));
    let ratio = (rest - 1.0) / (rest + 1.0);
    let mut series = 0.0;
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    (f64::from_bits(ROUNDING.to_bits() | power) - ROUNDING) * std::f64::consts::LN_2 + ratio * series
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x.max(-40.0)))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    sigmoid(2.0 * x).mul_add(2.0, -1.0)
}

/// The standard normal distribution and density at `x` (Abramowitz and Stegun 26.2.17).
#[inline(always)]
pub fn normal(x: f32) -> (f32, f32) {
    let density = 0.398_942_3 * exp(-0.5 * x * x);
    let t = 1.0 / x.abs().mul_add(0.231_641_9, 1.0);
    let mut series = 1.330_274_5_f32;
    for coefficient in [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53] {
        series = series.mul_add(t, coefficient);
    }
    let tail = density * series * t;
    (if x < 0.0 { tail } else { 1.0 - tail }, density)
}

/// The two-class 1.5-entmax and its slope: a sigmoid that reaches 0 and 1 at -2 and 2.
#[inline(always)]
pub fn entmoid(x: f32) -> (f32, f32) {
    let x = x.clamp(-2.0, 2.0);
    let root = x.mul_add(-x, 8.0).sqrt();
    ((0.125 * x).mul_add(root, 0.5), x.mul_add(-0.25 * x, 1.0) / root)
}

#[inline(always)]
pub fn update(values: &mut [f32], change: impl Fn(f32) -> f32) {
    for value in values {
        *value = change(*value);
    }
}

#[inline(always)]
pub fn update_with(values: &mut [f32], others: &[f32], change: impl Fn(f32, f32) -> f32) {
    for (value, &other) in values.iter_mut().zip(others) {
        *value = change(*value, other);
    }
}

#[inline(always)]
pub fn update_with_two(values: &mut [f32], first: &[f32], second: &[f32], change: impl Fn(f32, f32, f32) -> f32) {
    let (first, second) = (&first[..values.len()], &second[..values.len()]);
    for at in 0..values.len() {
        values[at] = change(values[at], first[at], second[at]);
    }
}

/// The sum of `term` over pairs, in separate lanes because the compiler may not reorder a sum.
#[inline(always)]
pub fn sum_pairs(first: &[f32], second: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (first, second) in first.iter().zip(second) {
        for lane in 0..LANES {
            lanes[lane] += term(first[lane], second[lane]);
        }
    }
    let mut total = 0.0;
    for lane in lanes {
        total += lane;
    }
    for (&first, &second) in first_rest.iter().zip(second_rest) {
        total += term(first, second);
    }
    total
}

#[inline(always)]
pub fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    sum_pairs(values, values, |value, _| term(value))
}

#[inline(always)]
pub fn dot(first: &[f32], second: &[f32]) -> f32 {
    sum_pairs(first, second, |first, second| first * second)
}

#[inline(always)]
pub fn add_scaled(values: &mut [f32], others: &[f32], scale: f32) {
    update_with(values, others, |value, other| other.mul_add(scale, value));
}

#[inline(always)]
pub fn column_sums(values: &[f32], columns: usize) -> Vec<f32> {
    let mut sums = vec![0.0; columns];
    for row in values.chunks_exact(columns) {
        update_with(&mut sums, row, |sum, value| sum + value);
    }
    sums
}

#[inline(always)]
pub fn largest(values: &[f32]) -> f32 {
    let larger = |largest: f32, value: f32| if value > largest { value } else { largest };
    let ((chunks, rest), mut lanes) = (values.as_chunks::<LANES>(), [f32::NEG_INFINITY; LANES]);
    for chunk in chunks {
        update_with(&mut lanes, chunk, larger);
    }
    lanes.iter().chain(rest).copied().fold(f32::NEG_INFINITY, larger)
}

/// Turns logits into probabilities and returns the logarithm of the sum of their exponentials.
#[inline(always)]
pub fn softmax(values: &mut [f32]) -> f32 {
    let peak = largest(values);
    update(values, |value| value - peak);
    update_by!(values, exp);
    let total = sum(values, |value| value);
    update(values, |value| value / total);
    peak + total.ln()
}

/// The loss of `logits` for the right `class`. It replaces them with their gradient.
pub fn cross_entropy(logits: &mut [f32], class: usize) -> f32 {
    let logit = logits[class];
    let loss = softmax(logits) - logit;
    logits[class] -= 1.0;
    loss
}
