//! Where to draw the line, judged on rows that the detector was not trained on.

use crate::statistics::between;

pub(crate) const DEFAULT_FALSE_ALARMS: f64 = 0.01;
/// Fewer held-out attacks say too little about F1 to raise a threshold by.
const ENOUGH_ATTACKS: usize = 10;

#[derive(Default)]
pub(crate) struct HeldOut {
    pub normal: Vec<f32>,
    pub attacks: Vec<f32>,
}

impl HeldOut {
    /// The threshold, and how it was set. If the normal rows are only `presumed` so, attacks hide among them.
    pub fn threshold(&self, stated_rate: Option<f64>, presumed: bool) -> (f32, String) {
        let (rate, normal, attacks) =
            (stated_rate.unwrap_or(DEFAULT_FALSE_ALARMS), self.normal.len(), self.attacks.len());
        let counted = format!("on {normal} normal and {attacks} attack rows held out");
        let capped = format!("for at most {}% false alarms", percent(rate));
        let f1 = |caught: f64, flagged: f64| caught / (flagged + attacks as f64);
        if presumed && attacks > 0 && stated_rate.is_none() {
            // Lee and Liu's measure, which peaks near the best F1 without knowing which unlabelled rows are attacks.
            let threshold = self.best(f32::NEG_INFINITY, |caught, flagged| caught * caught / flagged);
            return (threshold, format!("for the best F1 that unlabelled rows can show, {counted}"));
        }
        let floor = false_alarm_threshold(self.normal.iter().copied(), rate);
        if normal as f64 * rate < 2.0 && attacks > 0 {
            (self.best(f32::NEG_INFINITY, f1), format!("for the best F1 {counted}, too few to set {capped}"))
        } else if stated_rate.is_none() && attacks >= ENOUGH_ATTACKS {
            (self.best(floor, f1), format!("{capped} and then the best F1, {counted}"))
        } else {
            (floor, format!("{capped}, {counted}"))
        }
    }

    /// The cut above `floor` with the highest `merit`, given the attacks caught and all rows flagged.
    fn best(&self, floor: f32, merit: impl Fn(f64, f64) -> f64) -> f32 {
        let marked = |scores: &[f32], attack: f64| scores.iter().map(|&score| (score, attack)).collect::<Vec<_>>();
        let mut rows = [marked(&self.normal, 0.0), marked(&self.attacks, 1.0)].concat();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut caught, mut best) = (0.0, (0.0, floor.max(rows[0].0)));
        for (at, pair) in rows.windows(2).enumerate().take_while(|(_, pair)| pair[0].0 > floor) {
            caught += pair[0].1;
            let merit = merit(caught, (at + 1) as f64);
            if pair[0].0 > pair[1].0 && merit > best.0 {
                best = (merit, between(pair[1].0, pair[0].0));
            }
        }
        best.1
    }
}

/// The lowest of the normal scores that a fresh normal row exceeds no more often than `rate`, else the highest.
pub(crate) fn false_alarm_threshold(normal: impl IntoIterator<Item = f32>, rate: f64) -> f32 {
    let mut scores: Vec<_> = normal.into_iter().collect();
    scores.sort_by(|a, b| b.total_cmp(a));
    let above = (((scores.len() + 1) as f64 * rate) as usize).saturating_sub(1);
    scores.get(above).or(scores.last()).copied().unwrap_or(0.0)
}

pub(crate) fn percent(share: f64) -> f64 {
    (share * 1e8).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_kept_where_rows_suffice_and_f1_decides_otherwise() {
        let normal: Vec<_> = (0..1000).map(|at| at as f32).collect();
        let many = HeldOut { normal: normal.clone(), attacks: vec![2001.0; 20] };
        assert_eq!(many.threshold(Some(0.05), false).0, 950.0);
        assert_eq!(many.threshold(None, false).0, 1500.0);
        assert_eq!(HeldOut { normal, attacks: vec![5.0; 20] }.threshold(None, false).0, 999.0);
        assert_eq!(HeldOut { normal: vec![1.0, 2.0, 7.0], attacks: vec![4.0, 6.0, 9.0] }.threshold(None, false).0, 3.0);
    }
}
