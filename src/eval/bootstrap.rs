//! Means over requests, and how far they could move with another sample of requests.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const RESAMPLES: usize = 2000;
/// Fixed, so that the same run always gives the same report and the same verdict.
const SEED: u64 = 1;

/// The mean, or 0 for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

/// A figure as reports show it, with one decimal.
pub fn rounded(value: f64) -> f64 {
    // Formatting rounds the exact value, where `(value * 10.0).round()` would round twice. The sum drops a -0.
    format!("{value:.1}").parse().unwrap_or(value) + 0.0
}

/// The plain mean of the sets' means, in percent.
pub fn percent(sets: &[Vec<f64>]) -> f64 {
    mean(sets.iter().map(|shares| 100.0 * shares.iter().sum::<f64>() / shares.len() as f64))
}

/// The 95% percentile interval of `percent`, resampling each set's requests on their own.
pub fn interval(sets: &[Vec<f64>]) -> [f64; 2] {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED);
    let mut resample = |set: &Vec<f64>| mean(set.iter().map(|_| set[random.random_range(0..set.len())]));
    let mut means: Vec<f64> = (0..RESAMPLES).map(|_| 100.0 * mean(sets.iter().map(&mut resample))).collect();
    means.sort_by(f64::total_cmp);
    [means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coin_gets_the_textbook_interval() {
        let flips = [(0..400).map(|flip| f64::from(flip % 2)).collect()];
        let [low, high] = interval(&flips);
        assert!((low - 45.1).abs() < 0.6 && (high - 54.9).abs() < 0.6, "{low} to {high}");
        assert_eq!(interval(&flips), [low, high]);
    }

    #[test]
    fn every_set_weighs_the_same() {
        let sets = [vec![1.0], vec![0.0; 99]];
        assert_eq!((percent(&sets), interval(&sets)), (50.0, [50.0, 50.0]));
    }
}
